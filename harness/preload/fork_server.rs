//! Stops a tool just before `main`, and forks it once for each launch.
//!
//! Loading `mlir-translate` and running its static constructors takes ten times as long as a fork.
//! `src/base/process/fork.rs` is the other side of the protocol.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::{Arguments, Main, Opaque, RTLD_NEXT, dlsym};

/// `Dl_info`, which is only copied here.
type Symbol = [usize; 4];
type Lookup = unsafe extern "C" fn(usize, *mut Symbol) -> c_int;

unsafe extern "C" {
    static environ: Arguments;
    fn mmap(at: Opaque, size: usize, access: c_int, flags: c_int, fd: c_int, from: isize)
    -> Opaque;
    fn waitpid(child: c_int, status: &mut c_int, options: c_int) -> c_int;
    fn on_exit(handler: extern "C" fn(c_int, Opaque), argument: Opaque) -> c_int;
    fn fflush(stream: Opaque) -> c_int;
    fn putenv(variable: *mut c_char) -> c_int;
    fn fork() -> c_int;
    safe fn dup2(from: c_int, to: c_int) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

pub const VARIABLE: &str = "SPVTRIP_FORK_SERVER";
const PROT_READ_WRITE: c_int = 0x3;
const MAP_SHARED_ANONYMOUS: c_int = 0x21;
/// A prime, well above the frames of a few crashes.
const REMEMBERED_SYMBOLS: usize = 1021;

pub static MAIN: OnceLock<Main> = OnceLock::new();
/// Shared by the forks, which run one at a time and have the same addresses.
static SYMBOLS: AtomicPtr<(usize, Symbol)> = AtomicPtr::new(ptr::null_mut());

/// The C library scans every symbol for each frame of a stack dump: 50 ms a crash in MLIR 22.
#[unsafe(no_mangle)]
unsafe extern "C" fn dladdr(address: usize, symbol: *mut Symbol) -> c_int {
    let table = SYMBOLS.load(Ordering::Relaxed);
    // SAFETY: the next definition has this signature, the caller owns `symbol`, and the table is
    // null or `REMEMBERED_SYMBOLS` long.
    unsafe {
        let next: Lookup = std::mem::transmute(dlsym(RTLD_NEXT, c"dladdr".as_ptr()));
        if table.is_null() || address == 0 {
            return next(address, symbol);
        }
        let slot = table.add(address % REMEMBERED_SYMBOLS);
        if (*slot).0 != address {
            if next(address, symbol) == 0 {
                return 0;
            }
            *slot = (address, *symbol);
        }
        *symbol = (*slot).1;
    }
    1
}

/// Returns only in a fork, with the status of the tool's own `main`.
pub unsafe extern "C" fn serve(count: c_int, arguments: Arguments, _: Arguments) -> c_int {
    let size = size_of::<[(usize, Symbol); REMEMBERED_SYMBOLS]>();
    // SAFETY: no other thread runs before `main`, and the mapping is a new one.
    let table = unsafe {
        std::env::remove_var(VARIABLE);
        mmap(
            ptr::null_mut(),
            size,
            PROT_READ_WRITE,
            MAP_SHARED_ANONYMOUS,
            -1,
            0,
        )
    };
    if table as isize != -1 {
        SYMBOLS.store(table.cast(), Ordering::Relaxed);
    }
    let (Ok(requested), Some(main)) = (fork_on_request(), MAIN.get()) else {
        _exit(0)
    };
    // SAFETY: `arguments` has `count` strings. Those that `main` is given live until the exit.
    unsafe {
        // The last one is there for a tool into which this library cannot be loaded.
        let own = std::slice::from_raw_parts(arguments, (count as usize).saturating_sub(1));
        let mut all = own.to_vec();
        all.extend(requested.into_iter().map(|it| it.into_raw().cast_const()));
        let count = all.len() as c_int;
        all.push(ptr::null());
        on_exit(skip_static_destructors, ptr::null_mut());
        main(count, all.leak().as_ptr(), environ)
    }
}

/// Runs after the handlers that `main` registered, and before those from loading the tool.
extern "C" fn skip_static_destructors(status: c_int, _: Opaque) {
    // SAFETY: null stands for every stream.
    unsafe { fflush(ptr::null_mut()) };
    _exit(status)
}

/// Gives a fork its arguments. In the server, it ends only with an error, as when its pipe closes.
fn fork_on_request() -> io::Result<Vec<CString>> {
    loop {
        let (mark, input) = (read_field()?, read_field()?);
        let (arguments, variables) = (read_list()?, read_list()?);
        let input = File::open(OsStr::from_bytes(input.as_bytes()))?;
        let mut status = 0;
        // SAFETY: this process has one thread.
        match unsafe { fork() } {
            0 => {
                dup2(input.as_raw_fd(), 0);
                for variable in variables {
                    // SAFETY: so has the fork, and the string is never freed.
                    unsafe { putenv(variable.into_raw()) };
                }
                return Ok(arguments);
            }
            // SAFETY: `status` is ours to write.
            child if child > 0 && unsafe { waitpid(child, &mut status, 0) } == child => {
                report(&mark, status)?;
            }
            _ => return Err(io::Error::last_os_error()),
        }
    }
}

fn read_field() -> io::Result<CString> {
    let mut field = Vec::new();
    io::stdin().lock().read_until(0, &mut field)?;
    CString::from_vec_with_nul(field).map_err(io::Error::other)
}

fn read_list() -> io::Result<Vec<CString>> {
    let length: usize = (read_field()?.to_string_lossy().parse()).map_err(io::Error::other)?;
    (0..length).map(|_| read_field()).collect()
}

fn report(mark: &CStr, status: c_int) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(&[&status.to_le_bytes(), mark.to_bytes()].concat())?;
    output.flush()
}
