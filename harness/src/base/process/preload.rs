//! Loads the library of `harness/preload/` into a tool.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::process::Command;
use std::sync::LazyLock;

use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::base::text::pattern;

const VARIABLE: &str = "LD_PRELOAD";

/// In memory, since the scratch folder may forbid execution. `None` if the user preloads something.
static LIBRARY: LazyLock<Option<File>> = LazyLock::new(|| {
    let bytes: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
    if bytes.is_empty() || std::env::var_os(VARIABLE).is_some() {
        return None;
    }
    let mut file = File::from(memfd_create("preload.so", MFdFlags::MFD_CLOEXEC).ok()?);
    file.write_all(bytes).ok()?;
    Some(file)
});

pub(super) fn is_available() -> bool {
    LIBRARY.is_some()
}

pub(super) fn attach(command: &mut Command) {
    if let Some(library) = &*LIBRARY {
        command.env(VARIABLE, path_of(library));
    }
}

/// AddressSanitizer insists on being the first library, lest another one replace `malloc`. Ours does not.
pub(super) fn reassure_sanitizer(command: &mut Command) {
    let mut options = std::ffi::OsString::from("verify_asan_link_order=0:");
    options.extend(std::env::var_os("ASAN_OPTIONS"));
    command.env("ASAN_OPTIONS", options);
}

/// A program of another word size, or in a sandbox, runs without the library, and its loader says so.
pub(super) fn without_complaints(stderr: String) -> String {
    if !stderr.contains("cannot be preloaded") {
        return stderr;
    }
    let complaint = pattern!(r"(?m)^ERROR: ld\.so: object '/proc/.* cannot be preloaded.*\n");
    complaint.replace_all(&stderr, "").into_owned()
}

/// The name by which another process can open our file.
pub(super) fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}
