//! Names the kernel that ends the process.
//!
//! A kernel's panic comes back as an error, but Rust cannot recover from a stack overflow, from a destructor that panics
//! during another panic, or from any panic under `panic = "abort"`. Each ends in a signal. The handlers here say which kernel
//! the thread was running, if any, and pass the signal on.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

/// Each signal, and what it says of a kernel.
const SIGNALS: [(c_int, &str); 2] = [
    (libc::SIGSEGV, "` overflowed its stack of 8 MiB on the CPU device, or made a bad access in unsafe code\n"),
    (libc::SIGABRT, "` ended the process on the CPU device, by a panic that cannot unwind\n"),
];

static PREVIOUS: [OnceLock<libc::sigaction>; SIGNALS.len()] = [const { OnceLock::new() }; _];

thread_local! {
    static KERNEL: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// The name of the kernel that this OS thread is running.
#[inline]
pub fn running_kernel() -> Option<&'static str> {
    KERNEL.get()
}

/// Runs `blocks`, which must not unwind, as those of the kernel with this `name`.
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
        // SAFETY: zeros are a valid action, and the handler does only what a signal handler may.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &raw mut action);
            previous.get_or_init(|| action);
            action.sa_sigaction = handle as *const () as usize;
            // The other flags stay, so a handler that was to run once still does.
            action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &raw const action, ptr::null_mut());
        }
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let index = usize::from(signal != SIGNALS[0].0);
    let Some(previous) = PREVIOUS[index].get() else { return };
    // SAFETY: `write`, `sigaction` and `raise` may be called in a handler, and the flags give the type of the previous one.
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
