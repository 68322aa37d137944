//! Reports accesses and fences to the race checker, while any launch in the process has it on.

use core::panic::Location;
use core::sync::atomic::Ordering::Relaxed;

use crate::abi::executor::{self, Access, CHECKED_LAUNCHES, Effect, Executor};
use crate::{Ordering, Scope};

/// Calls `f` with the executor if any launch in the process has the checker on.
#[inline(always)]
fn tell(f: impl FnOnce(&dyn Executor)) {
    if CHECKED_LAUNCHES.load(Relaxed) != 0 {
        executor::with(f);
    }
}

/// Checks a non-atomic load or store for a race, before it is made.
#[inline(always)]
#[track_caller]
pub fn access<T>(address: *const T, writes: bool) {
    let site = Location::caller();
    tell(|executor| executor.check_access(Access { address: address.addr(), bytes: size_of::<T>(), site }, writes));
}

/// Makes an atomic access by calling `operate` once, under the race checker if that is on.
#[inline(always)]
#[track_caller]
pub fn atomic<B, R>(address: *mut B, order: Ordering, scope: Scope, operate: impl Fn() -> (R, Effect)) -> R {
    let site = Location::caller();
    let mut result = None;
    tell(|executor| {
        let access = Access { address: address.addr(), bytes: size_of::<B>(), site };
        executor.check_atomic(access, order, scope, &mut || result.insert(operate()).1);
    });
    result.unwrap_or_else(operate).0
}

/// Tells the race checker that the caller's next access is to the texel at `place` in the surface with this handle.
#[inline(always)]
pub fn name_texel(handle: u64, place: [u32; 3]) {
    tell(|executor| executor.name_texel(handle, place));
}

#[inline(always)]
pub fn fence(order: Ordering, scope: Scope) {
    tell(|executor| executor.check_fence(order, scope));
}

/// Calls `accesses`, and tells the race checker to ignore their races.
#[inline(always)]
pub fn allow_races<R>(accesses: impl FnOnce() -> R) -> R {
    tell(|executor| executor.allow_races(1));
    let result = accesses();
    tell(|executor| executor.allow_races(-1));
    result
}
