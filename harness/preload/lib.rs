//! Preloaded into a tool, this prints the stack of a crash, and on request serves forks of the tool.
//!
//! `build.rs` compiles it.
#![expect(unsafe_code, reason = "stands between a C program and its C library")]

mod fork_server;
mod stack_dump;

use std::ffi::{c_char, c_int, c_void};

type Arguments = *const *const c_char;
type Main = unsafe extern "C" fn(c_int, Arguments, Arguments) -> c_int;
type Opaque = *mut c_void;
type StartMain =
    unsafe extern "C" fn(Main, c_int, Arguments, Opaque, Opaque, Opaque, Opaque) -> c_int;

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> Opaque;
}

const RTLD_NEXT: isize = -1;

/// Runs after a sanitizer has set itself up, and before the tool's `main`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __libc_start_main(
    main: Main,
    count: c_int,
    arguments: Arguments,
    init: Opaque,
    fini: Opaque,
    loader_fini: Opaque,
    stack: Opaque,
) -> c_int {
    stack_dump::install();
    fork_server::MAIN.get_or_init(|| main);
    let main = match std::env::var_os(fork_server::VARIABLE) {
        Some(_) => fork_server::serve,
        None => main,
    };
    // SAFETY: the next definition is the C library's, which has this function's signature.
    unsafe {
        let next: StartMain = std::mem::transmute(dlsym(RTLD_NEXT, c"__libc_start_main".as_ptr()));
        next(main, count, arguments, init, fini, loader_fini, stack)
    }
}
