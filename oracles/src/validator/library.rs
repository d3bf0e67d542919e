//! The foreign boundary. The `spirv-tools` wrapper cannot turn friendly names off, and building
//! them costs a second parse of every module.
#![expect(unsafe_code, reason = "calls the C interface of SPIRV-Tools")]

use std::ffi::CStr;
use std::ptr;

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
        // SAFETY: `words` outlives the call. A diagnostic is null, or ours to destroy and holds a
        // terminated string, which is copied first.
        unsafe {
            let result =
                val::validate_with_options(self.context, self.options, &binary, &mut diagnostic);
            let message = diagnostic.as_ref().map(|found| {
                CStr::from_ptr(found.error)
                    .to_string_lossy()
                    .trim_end()
                    .to_owned()
            });
            diagnostics::diagnostic_destroy(diagnostic);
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
