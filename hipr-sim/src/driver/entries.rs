//! The driver's entry points: the C functions that an [`Api`] points at.
//!
//! A C function has no way to tell which machine it was called for. So there is a separate set of the functions for
//! each of a fixed number of *slots*, and a machine takes a slot for as long as it lives.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::{Duration, Instant};

use hip_sys::*;

use super::{Call, DELAY, Driver, Status};
use crate::Error;

/// Returns the address of one slot's C function with this name, or null if there is none.
type Lookup = fn(&str) -> *const c_void;

macro_rules! slots {
    ($($slot:literal)*) => { [$(lookup::<$slot> as Lookup),*] };
}

const LOOKUPS: [Lookup; 32] =
    slots!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
/// The driver that owns each slot. A slot is free once its driver has been dropped.
static SLOTS: RwLock<[Weak<Driver>; LOOKUPS.len()]> = RwLock::new([const { Weak::new() }; LOOKUPS.len()]);

/// How long a new machine waits for a slot.
const SLOT_TIMEOUT: Duration = Duration::from_secs(60);

thread_local! {
    /// Whether this thread is running a function from `hipLaunchHostFunc`, which must not call HIP.
    pub(super) static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// Waits for a free slot, and gives it to the driver that `make` returns for that slot.
pub(super) fn claim(make: impl FnOnce(usize) -> Arc<Driver>) -> Result<Arc<Driver>, Error> {
    let start = Instant::now();
    while start.elapsed() < SLOT_TIMEOUT {
        let mut slots = SLOTS.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) = slots.iter().position(|driver| driver.strong_count() == 0) {
            let driver = make(slot);
            slots[slot] = Arc::downgrade(&driver);
            return Ok(driver);
        }
        drop(slots);
        std::thread::sleep(DELAY);
    }
    Err(Error::TooManyMachines(LOOKUPS.len()))
}

impl Driver {
    pub fn api(self: &Arc<Self>) -> Api {
        // SAFETY: the functions have the signatures that `Api` expects, since both are made from `with_functions!`. The
        // `Api` holds a clone of the driver, which keeps the slot.
        unsafe { Api::from_lookup(self.clone(), |driver, name| LOOKUPS[driver.slot](name)) }
            .expect("the simulator has every function")
    }

    pub fn has_function(&self, name: &str) -> bool {
        !LOOKUPS[self.slot](name).is_null()
    }
}

/// Converts a method's `Status<T>` to the return type of its C function.
trait Reply<T> {
    fn new(status: hipError_t, value: Option<T>) -> Self;
}

impl Reply<()> for hipError_t {
    fn new(status: hipError_t, _: Option<()>) -> Self {
        status
    }
}

impl Reply<*const c_char> for *const c_char {
    fn new(_: hipError_t, text: Option<*const c_char>) -> Self {
        text.unwrap_or(c"".as_ptr())
    }
}

/// Locks the driver in `slot` and calls `body`, with the steps that all calls share: counting the call, injecting a
/// failure, refusing it once the devices are lost, and waking the background thread.
fn enter(slot: usize, name: &'static str, body: &mut dyn FnMut(&mut Call) -> Status) -> Status {
    let driver = SLOTS.read().unwrap_or_else(PoisonError::into_inner)[slot].upgrade().ok_or(hipErrorDeinitialized)?;
    let mut call = driver.lock();
    if matches!(name, "hipGetErrorName" | "hipGetErrorString" | "hipRuntimeGetVersion") {
        return body(&mut call);
    }
    call.function = name;
    if IN_HOST_FUNCTION.get() {
        return call.misuse(hipErrorNotSupported, "it was called from a host function");
    }
    let status = match call.count(name).or(call.lost) {
        None => body(&mut call),
        Some(failure) => {
            // A failing wait or release is still carried out, since no program could recover from one that did not
            // happen.
            if ["Synchronize", "Free", "Destroy", "Unload", "EndCapture"].iter().any(|part| name.contains(part)) {
                call.is_failing = true;
                let _ = body(&mut call);
                call.is_failing = false;
            }
            Err(failure)
        }
    };
    if call.background_is_parked && !call.is_idle() {
        call.background_is_parked = false;
        driver.background.unpark();
    }
    status
}

/// Defines the C functions and `lookup`, from `hip-sys`'s table of HIP's functions.
macro_rules! define_entries {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// Holds the body of each C function, which is compiled once and takes the slot as an extra argument.
        struct Shared;

        impl Shared {$(
            #[inline(never)]
            unsafe extern "C" fn $name($($argument: $type,)* slot: usize) -> $result {
                let mut value = None;
                let status = enter(slot, stringify!($name), &mut |call| {
                    #[allow(unused_unsafe, reason = "only some of the methods are unsafe")]
                    // SAFETY: the caller of this C function must follow HIP's rules for its arguments, and the method
                    // has the same contract.
                    unsafe { call.$name($($argument),*) }.map(|result| value = Some(result))
                });
                Reply::new(status.err().unwrap_or(hipSuccess), value)
            }
        )*}

        fn lookup<const SLOT: usize>(name: &str) -> *const c_void {
            $(unsafe extern "C" fn $name<const SLOT: usize>($($argument: $type),*) -> $result {
                // SAFETY: the shared function has the same contract as this one, and gets the same arguments.
                unsafe { Shared::$name($($argument,)* SLOT) }
            })*
            find(name, const { &[$($name::<SLOT> as *const c_void),*] })
        }

        #[inline(never)]
        fn find(name: &str, functions: &[*const c_void]) -> *const c_void {
            [$(stringify!($name)),*].iter().position(|known| *known == name).map_or(std::ptr::null(), |index| functions[index])
        }
    };
}

hip_sys::with_functions!(define_entries);
