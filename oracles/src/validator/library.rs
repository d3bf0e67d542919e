//! The foreign boundary: SPIRV-Tools, as `build.rs` compiles it.
#![expect(unsafe_code, reason = "calls the C interface of SPIRV-Tools")]

use std::ffi::CStr;
use std::{ptr, slice};

use spirv_tools_sys::assembler::{self, BinaryOptions, DisassembleOptions};
use spirv_tools_sys::shared::{self, SpirvResult, TargetEnv};
use spirv_tools_sys::{diagnostics, val};

unsafe extern "C" {
    fn spvValidatorOptionsSetFriendlyNames(options: *mut val::ValidatorOptions, on: bool);
    fn spvValidatorOptionsSetAllowLocalSizeId(options: *mut val::ValidatorOptions, on: bool);
    fn spvValidatorOptionsSetWorkgroupScalarBlockLayout(
        options: *mut val::ValidatorOptions,
        on: bool,
    );
}

/// What the library has against its input.
pub(crate) struct Complaint {
    /// Counted from 0, as is the column.
    pub line: usize,
    pub column: usize,
    message: String,
}

impl Complaint {
    fn new(message: String) -> Self {
        Self {
            line: 0,
            column: 0,
            message,
        }
    }

    /// Copies and destroys a diagnostic.
    ///
    /// # Safety
    /// It is null, or the library gave it to the caller, who does not use it again.
    unsafe fn take(diagnostic: *mut diagnostics::Diagnostic) -> Option<Self> {
        // SAFETY: a diagnostic holds a terminated string, which is copied first.
        unsafe {
            let complaint = diagnostic.as_ref().map(|found| Self {
                line: found.position.line,
                column: found.position.column,
                message: CStr::from_ptr(found.error).to_string_lossy().into_owned(),
            });
            diagnostics::diagnostic_destroy(diagnostic);
            complaint
        }
    }

    pub fn first_line(&self) -> String {
        self.message.lines().next().unwrap_or_default().to_owned()
    }
}

/// A context with its options. Both pointers are owned, and live until the drop.
pub(super) struct Validator {
    context: *mut shared::ToolContext,
    options: *mut val::ValidatorOptions,
}

impl Validator {
    pub fn new(target: TargetEnv, extended: bool) -> Self {
        // SAFETY: the setters get the options object that was created just before.
        unsafe {
            let options = val::validator_options_create();
            // Building them costs a second parse of every module.
            spvValidatorOptionsSetFriendlyNames(options, false);
            val::validator_options_set_scalar_block_layout(options, extended);
            spvValidatorOptionsSetWorkgroupScalarBlockLayout(options, extended);
            spvValidatorOptionsSetAllowLocalSizeId(options, extended);
            Self {
                context: shared::context_create(target),
                options,
            }
        }
    }

    pub fn validate(&self, words: &[u32]) -> Result<(), String> {
        match self.run(words) {
            (SpirvResult::Success, _) => Ok(()),
            (failure, message) => Err(message.unwrap_or_else(|| failure.to_string())),
        }
    }

    /// The result, and the last error or warning.
    pub fn run(&self, words: &[u32]) -> (SpirvResult, Option<String>) {
        let binary = shared::Binary {
            code: words.as_ptr(),
            size: words.len(),
        };
        let mut diagnostic = ptr::null_mut();
        // SAFETY: `words` outlives the call, and the diagnostic is ours.
        unsafe {
            let result =
                val::validate_with_options(self.context, self.options, &binary, &mut diagnostic);
            let message = Complaint::take(diagnostic).map(|it| it.message.trim_end().to_owned());
            (result, message)
        }
    }
}

impl Drop for Validator {
    fn drop(&mut self) {
        // SAFETY: both were created in `new` and are destroyed only here.
        unsafe {
            val::validator_options_destroy(self.options);
            shared::context_destroy(self.context);
        }
    }
}

/// A context for text. The pointer is owned, and lives until the drop.
pub(crate) struct Assembler(*mut shared::ToolContext);

impl Assembler {
    pub fn new() -> Self {
        // SAFETY: it takes any environment.
        Self(unsafe { shared::context_create(TargetEnv::Universal_1_6) })
    }

    /// Numeric ids are kept.
    pub fn assemble(&self, text: &str) -> Result<Vec<u32>, Complaint> {
        // The library reads one byte past the length that it is given.
        let terminated = format!("{text}\n\0");
        let (mut binary, mut diagnostic) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the text outlives the call. The diagnostic is ours, and so is the binary, which
        // is null or points at `size` words.
        unsafe {
            let result = assembler::assemble(
                self.0,
                terminated.as_ptr().cast(),
                text.len() + 1,
                BinaryOptions::PreserveNumberIds as u32,
                &mut binary,
                &mut diagnostic,
            );
            let complaint = Complaint::take(diagnostic);
            let words =
                (binary.as_ref()).map(|it| slice::from_raw_parts(it.code, it.size).to_vec());
            shared::binary_destroy(binary);
            outcome(result, words, complaint)
        }
    }

    /// The instructions, indented, with no header.
    pub fn disassemble(&self, words: &[u32], friendly_names: bool) -> Result<String, Complaint> {
        let mut options = DisassembleOptions::Indent as u32 | DisassembleOptions::NoHeader as u32;
        if friendly_names {
            options |= DisassembleOptions::FriendlyNames as u32;
        }
        let (mut text, mut diagnostic) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: `words` outlives the call. The diagnostic is ours, and so is the text, which is
        // null or points at `length` bytes.
        let bytes = unsafe {
            let result = assembler::disassemble(
                self.0,
                words.as_ptr(),
                words.len(),
                options,
                &mut text,
                &mut diagnostic,
            );
            let complaint = Complaint::take(diagnostic);
            let bytes =
                (text.as_ref()).map(|it| slice::from_raw_parts(it.data.cast(), it.length).to_vec());
            assembler::text_destroy(text);
            outcome(result, bytes, complaint)?
        };
        String::from_utf8(bytes)
            .map_err(|error| Complaint::new(format!("a string is not UTF-8: {error}")))
    }
}

impl Drop for Assembler {
    fn drop(&mut self) {
        // SAFETY: it was created in `new` and is destroyed only here.
        unsafe { shared::context_destroy(self.0) }
    }
}

fn outcome<T>(
    result: SpirvResult,
    output: Option<T>,
    complaint: Option<Complaint>,
) -> Result<T, Complaint> {
    (output.filter(|_| result == SpirvResult::Success))
        .ok_or_else(|| complaint.unwrap_or_else(|| Complaint::new(result.to_string())))
}
