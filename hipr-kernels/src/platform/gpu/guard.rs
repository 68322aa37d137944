//! The guard, which ends a launch before its body starts if its input comes from a launch that panicked.
//!
//! The compiler's `passes/guard.rs` calls it first in each kernel whose loops depend on its data, since such a loop may
//! never end on poison. A launch that is skipped writes no panic record: the host works out by itself that the launch
//! read poison, and poisons its output.

use super::{atomic_load, load};
use crate::abi::{ANY_EARLIER, Ancestors, Context, PANIC_RECORDS};
use crate::platform::exit;
use crate::platform::panic::as_global;
use crate::{Ordering, Scope};

/// Walks the stream's list of panics from the latest back, and ends the thread if one is in the launch's [`Ancestors`].
///
/// # Safety
///
/// `context` and `word` must be the launch's two hidden words.
#[unsafe(export_name = "hipr_guard")]
unsafe extern "C" fn guard(context: *mut Context, word: u64) {
    let (ticket, reach) = (word as u32, (word >> 32) as u32);
    if reach == 0 {
        return;
    }
    // SAFETY: the context and the ancestors outlive the launch, and the host has set the ancestors unless the reach is
    // `ANY_EARLIER`. The loads race only with a panic of this launch, after which it does not matter which threads run.
    unsafe {
        let mut failed = load(&raw const (*context).panicked);
        if failed == 0 {
            return;
        } else if reach == ANY_EARLIER {
            exit();
        }
        let ring = (*context).records.add(PANIC_RECORDS).cast::<Ancestors>();
        let ancestors = as_global(ring.add(ticket as usize % PANIC_RECORDS).cast()).cast::<Ancestors>();
        let mut last_age = 0;
        loop {
            let age = ticket.wrapping_sub(failed);
            if age <= last_age || age > reach {
                return;
            }
            let bit = atomic_load(&raw mut (*ancestors).own_bit, Ordering::Relaxed, Scope::System).wrapping_sub(age);
            let word = (&raw mut (*ancestors).words).cast::<u64>().add(bit as usize / 64);
            if atomic_load(word, Ordering::Relaxed, Scope::System) >> (bit % 64) & 1 == 1 {
                exit();
            }
            let earlier = (&raw const (*context).earlier_panics).cast::<u32>();
            (last_age, failed) = (age, load(earlier.add(failed as usize % PANIC_RECORDS)));
        }
    }
}
