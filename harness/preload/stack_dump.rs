//! Prints the stack of a fatal signal as files and offsets, which `src/tool/stack.rs` gives names.
//!
//! The handler allocates nothing, since the heap may be what is broken.

use std::ffi::{CStr, c_char, c_int};
use std::io::{Cursor, Write};
use std::ptr;

use crate::Opaque;

/// `struct sigaction` of glibc.
#[repr(C)]
#[derive(Default)]
struct Action {
    handler: usize,
    mask: [u64; 16],
    flags: c_int,
    restorer: usize,
}

/// The start of `siginfo_t`.
#[repr(C)]
struct Origin {
    signal: c_int,
    error: c_int,
    code: c_int,
}

/// `stack_t`.
#[repr(C)]
struct Stack {
    start: *mut u8,
    flags: c_int,
    size: usize,
}

/// The start of `struct dl_phdr_info`.
#[repr(C)]
struct Object {
    bias: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    physical_address: u64,
    file_size: u64,
    size: u64,
    alignment: u64,
}

type Visit<T> = unsafe extern "C" fn(*mut T, usize, *mut Frame) -> c_int;
type Unwind = unsafe extern "C" fn(Opaque, *mut usize) -> c_int;

unsafe extern "C" {
    fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int;
    fn sigaltstack(new: *const Stack, old: *mut Stack) -> c_int;
    fn dl_iterate_phdr(visit: Visit<Object>, frame: *mut Frame) -> c_int;
    fn readlink(path: *const c_char, buffer: *mut u8, size: usize) -> isize;
    fn write(file: c_int, bytes: *const u8, count: usize) -> isize;
    fn _Unwind_Backtrace(visit: Unwind, count: *mut usize) -> c_int;
    fn _Unwind_GetIPInfo(context: Opaque, is_exact: *mut c_int) -> usize;
    fn getenv(name: *const c_char) -> *const c_char;
    fn exit(status: c_int) -> !;
    safe fn raise(signal: c_int) -> c_int;
}

/// `SIGILL`, `SIGTRAP`, `SIGABRT`, `SIGBUS`, `SIGFPE` and `SIGSEGV`.
const FATAL_SIGNALS: [c_int; 6] = [4, 5, 6, 7, 8, 11];
/// `SA_SIGINFO`, `SA_ONSTACK`, `SA_NODEFER` and `SA_RESETHAND`.
const HANDLER_FLAGS: c_int = 0xc800_0004_u32.cast_signed();
const SI_USER: c_int = 0;
const PT_LOAD: u32 = 1;
const HANDLER_STACK_BYTES: usize = 128 << 10;
/// A stack that fills this many is taken to have overflowed.
const MOST_FRAMES: usize = 256;

/// Its own stack lets the handler run after the tool's has overflowed.
static mut HANDLER_STACK: [u8; HANDLER_STACK_BYTES] = [0; HANDLER_STACK_BYTES];

#[repr(C)]
struct Frame {
    number: usize,
    address: usize,
}

/// Takes the signals that nothing has taken yet, so a sanitizer keeps its own.
pub fn install() {
    let action = Action {
        handler: dump as extern "C" fn(c_int, &Origin) as usize,
        flags: HANDLER_FLAGS,
        ..Action::default()
    };
    let stack = Stack {
        start: (&raw mut HANDLER_STACK).cast(),
        flags: 0,
        size: HANDLER_STACK_BYTES,
    };
    for signal in FATAL_SIGNALS {
        let mut old = Action::default();
        // SAFETY: the structs have glibc's layout, and only the handler uses the stack.
        unsafe {
            if sigaction(signal, ptr::null(), &raw mut old) == 0 && old.handler == 0 {
                sigaction(signal, &raw const action, ptr::null_mut());
                if signal == FATAL_SIGNALS[5] {
                    sigaltstack(&raw const stack, ptr::null_mut());
                }
            }
        }
    }
}

extern "C" fn dump(signal: c_int, origin: &Origin) {
    // A signal from `kill`, as when a shell passes one on, says nothing of the code that it stopped.
    if origin.code != SI_USER {
        let mut count = 0;
        // SAFETY: `count` outlives the walk.
        unsafe { _Unwind_Backtrace(visit_frame, &raw mut count) };
    }
    // `spvtrip locate` needs the coverage profile, which is written at exit.
    // SAFETY: the name is terminated. If the exit handlers crash too, the process ends as it would have.
    unsafe {
        if !getenv(c"SPVTRIP_EXIT_ON_CRASH".as_ptr()).is_null() {
            exit(128 + signal);
        }
    }
    raise(signal);
}

unsafe extern "C" fn visit_frame(context: Opaque, count: *mut usize) -> c_int {
    let mut is_exact = 0;
    // SAFETY: the unwinder owns `context`, and `count` is the one from `dump`.
    unsafe {
        let address = _Unwind_GetIPInfo(context, &raw mut is_exact);
        let mut frame = Frame {
            number: *count,
            // A return address may belong to the next line, or even the next function.
            address: address.saturating_sub(usize::from(is_exact == 0)),
        };
        dl_iterate_phdr(print_if_inside, &raw mut frame);
        *count += 1;
        c_int::from(*count >= MOST_FRAMES)
    }
}

unsafe extern "C" fn print_if_inside(object: *mut Object, _: usize, frame: *mut Frame) -> c_int {
    let (mut own_path, mut line) = ([0; 4096], Cursor::new([0; 4200]));
    // SAFETY: the loader gives a valid object, with its segments and a terminated name.
    unsafe {
        let (object, frame) = (&*object, &*frame);
        let offset = frame.address.wrapping_sub(object.bias) as u64;
        let segments = std::slice::from_raw_parts(object.segments, object.segment_count.into());
        let holds = |it: &Segment| it.kind == PT_LOAD && offset.wrapping_sub(it.address) < it.size;
        if !segments.iter().any(holds) {
            return 0;
        }
        let mut path = CStr::from_ptr(object.name).to_bytes();
        if path.is_empty() {
            let length = readlink(c"/proc/self/exe".as_ptr(), own_path.as_mut_ptr(), 4096);
            path = &own_path[..length.max(0).cast_unsigned()];
        }
        let _ = write!(line, "\nspvtrip-frame {} {offset:x} ", frame.number);
        let _ = line.write_all(path).and_then(|()| line.write_all(b"\n"));
        write(2, line.get_ref().as_ptr(), line.position() as usize);
    }
    1
}
