//! Turns a lack of memory into an error.
//!
//! The codecs abort the process when an allocation fails, and Linux overcommits: it grants memory that it does not
//! have, and kills the process later. So each stage of the work first calls [`reserve`] for the most that it will use.

use std::fmt;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The bytes added to each reservation, for the small allocations that a stage makes besides its pictures.
const SLACK: u64 = 8 << 20;

/// The address space that glibc maps for a thread's own heap (its arena). A thread that has just started may map this
/// at any moment, so each check leaves room for it.
const THREAD_HEAP: u64 = 128 << 20;

/// The total size in bytes of all live [`Reservation`]s.
static RESERVED: AtomicU64 = AtomicU64::new(0);

/// The error when a stage needs more memory than the process can get.
#[derive(Debug)]
pub struct OutOfMemory {
    bytes: u64,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "out of memory: this needs another {} MiB", self.bytes.div_ceil(1 << 20))
    }
}

impl std::error::Error for OutOfMemory {}

/// Memory that is set aside for one stage. Until this is dropped, [`reserve`] treats that memory as taken.
#[must_use]
pub struct Reservation {
    bytes: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.bytes, Relaxed);
    }
}

/// Sets aside `bytes` of memory, if that much can be allocated and written on top of the other reservations.
pub fn reserve(bytes: u64) -> Result<Reservation, OutOfMemory> {
    let reservation = Reservation { bytes: bytes + SLACK };
    let total = RESERVED.fetch_add(reservation.bytes, Relaxed) + reservation.bytes;
    if total <= available() && can_allocate(total + THREAD_HEAP) {
        Ok(reservation)
    } else {
        Err(OutOfMemory { bytes: reservation.bytes })
    }
}

/// Whether `error` was caused by a lack of memory, on the host or on a device.
pub fn caused(error: &anyhow::Error) -> bool {
    use hipr::Error::{HostOutOfMemory, OutOfMemory as DeviceOutOfMemory};
    let wrapped = match error.downcast_ref() {
        Some(hipr_algorithms::image::Error::Device(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    error.is::<OutOfMemory>() || matches!(wrapped, Some(HostOutOfMemory { .. } | DeviceOutOfMemory { .. }))
}

/// Whether the allocator grants `bytes`, which tests limits such as `ulimit -v`. The allocation is never touched, so it
/// uses no physical memory.
fn can_allocate(bytes: u64) -> bool {
    let mut allocation = Vec::<u8>::new();
    let is_granted = usize::try_from(bytes).is_ok_and(|bytes| allocation.try_reserve_exact(bytes).is_ok());
    black_box(allocation);
    is_granted
}

/// Returns the bytes of memory left to the machine or to the process's control group, whichever is less.
///
/// Without `/proc` no limit is known, and the result is `u64::MAX`.
fn available() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    if system.total_memory() == 0 {
        return u64::MAX;
    }
    let group = sysinfo::get_current_pid().ok().and_then(|pid| {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        system.process(pid)?.cgroup_limits()
    });
    // The control group's own figure for free memory leaves out the page cache, which Linux would reclaim. So the
    // figure is worked out from the group's resident memory instead.
    let in_group = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss) + group.free_swap);
    in_group.min(system.available_memory() + system.free_swap())
}
