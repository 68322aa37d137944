//! Prints the name of a kernel that ends the process.
//!
//! A kernel's panic comes back as an error, but Rust cannot recover from a stack overflow, from a destructor that
//! panics during another panic, or from any panic under `panic = "abort"`. Each ends in a signal. The handler here
//! prints which kernel the OS thread was running, if any, and passes the signal on.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

/// Each signal that is handled, and the text that is printed after the kernel's name.
const SIGNALS: [(c_int, &str); 2] = [
    (libc::SIGSEGV, "` overflowed its stack of 8 MiB on the CPU device, or made a bad access in unsafe code\n"),
    (libc::SIGABRT, "` ended the process on the CPU device, by a panic that cannot unwind\n"),
];

/// The action that each of [`SIGNALS`] had before [`install`] replaced it.
static PREVIOUS: [OnceLock<libc::sigaction>; SIGNALS.len()] = [const { OnceLock::new() }; _];

thread_local! {
    static KERNEL: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// Returns the name of the kernel that this OS thread is running, if any.
#[inline]
pub fn running_kernel() -> Option<&'static str> {
    KERNEL.get()
}

/// Calls `blocks`, which must not unwind, with `name` as this OS thread's [`running_kernel`]. The first call installs
/// the signal handler.
pub fn as_kernel<R>(name: &'static str, blocks: impl FnOnce() -> R) -> R {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(install);
    let outer = KERNEL.replace(Some(name));
    let result = blocks();
    KERNEL.set(outer);
    result
}

fn install() {
    for ((signal, _), previous) in SIGNALS.into_iter().zip(&PREVIOUS) {
        // SAFETY: all zeros is a valid `sigaction`, and `handle` calls only async-signal-safe functions.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &raw mut action);
            previous.get_or_init(|| action);
            action.sa_sigaction = handle as *const () as usize;
            // The previous action's other flags are kept, so a handler that was to run only once still does.
            action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &raw const action, ptr::null_mut());
        }
    }
}

/// The signal handler: names the running kernel, if any, and then does what the previous action would have done.
extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let index = usize::from(signal != SIGNALS[0].0);
    let Some(previous) = PREVIOUS[index].get() else { return };
    // SAFETY: `write`, `sigaction` and `raise` are async-signal-safe. The `SA_SIGINFO` flag of the previous action says
    // which of the two signatures its handler has.
    unsafe {
        for text in KERNEL.get().into_iter().flat_map(|name| ["hipr: kernel `", name, SIGNALS[index].1]) {
            libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        }
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, ptr::null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
