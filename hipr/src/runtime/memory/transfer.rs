//! Copies and fills.

use std::mem::MaybeUninit;
use std::ptr;

use bytemuck::pod_read_unaligned;
use hipr_kernels::DeviceCopy;
use smallvec::SmallVec;

use super::allocation::{Span, Use};
use super::stream_core::StreamCore;
use super::view::{View, ViewMut};
use crate::runtime::backend::{Address, Pattern, Place, Transfer, pointer};
use crate::runtime::common::{Error, Result, fork};
use crate::runtime::schedule::{Mode, Work, queue, tracker};

/// The size of the host's staging memory, for a copy between devices that cannot reach each other.
const RELAY_BYTES: usize = 32 << 20;

/// Implements [`Stream::copy`](crate::Stream::copy).
pub(crate) fn copy<T: DeviceCopy>(stream: &StreamCore, from: View<'_, T>, to: ViewMut<'_, T>) -> Result<()> {
    equal_lengths(from.len(), to.len())?;
    copy_bytes(stream, from.span, to.0.span)
}

/// Queues a copy, or makes it through the host if the stream's device cannot reach both sides. `to` must be borrowed
/// mutably, and be as long as `from`.
fn copy_bytes(stream: &StreamCore, from: Span<'_>, to: Span<'_>) -> Result<()> {
    let _span = tracing::trace_span!("copy", bytes = to.bytes).entered();
    let direct = from.is_reachable(stream.context())? & to.is_reachable(stream.context())?;
    if to.bytes == 0 {
        return Ok(());
    } else if !direct {
        stream.require_running("a copy through the host")?;
        return relay(from, to);
    }
    let copy = [Transfer::Copy { to: to.address(), from: from.address(), bytes: to.bytes }];
    let awaited = [from, to].iter().any(|side| side.allocation.place == Place::Pinned);
    let uses = [Use { span: from, mode: Mode::Read }, Use { span: to, mode: Mode::Overwrite }];
    // SAFETY: the device reaches both sides, and the borrows keep them apart.
    unsafe { stream.enqueue(&Work::Transfers { transfers: copy[..].into(), awaited }, &uses) }
}

/// Queues work that repeats the bytes of `value` over `to`, which must be borrowed mutably and hold a whole number of
/// them.
pub(crate) fn fill(stream: &StreamCore, to: Span<'_>, value: &[u8]) -> Result<()> {
    let _span = tracing::trace_span!("fill", bytes = to.bytes).entered();
    to.require_reachable(stream.context())?;
    if to.bytes == 0 {
        return Ok(());
    }
    let transfers = plan_fill(to.address(), to.bytes, value);
    let work = Work::Transfers { transfers: transfers[..].into(), awaited: false };
    // SAFETY: the device reaches the span, and the plan stays within it.
    unsafe { stream.enqueue(&work, &[Use { span: to, mode: Mode::Overwrite }]) }
}

/// Returns the transfers that fill `bytes` at `to` with copies of `value`.
///
/// A driver can repeat only 1, 2 or 4 aligned bytes. Any other value is written once, piece by piece, and copies then
/// double the filled part until it is complete.
fn plan_fill(to: Address, bytes: usize, value: &[u8]) -> SmallVec<[Transfer; 1]> {
    let fill = |to, piece: &[u8], bytes: usize| {
        let pattern = match piece.len() {
            1 => Pattern::U8(piece[0]),
            2 => Pattern::U16(pod_read_unaligned(piece)),
            _ => Pattern::U32(pod_read_unaligned(piece)),
        };
        Transfer::Fill { to, pattern, count: bytes / piece.len() }
    };
    let unit = 1 << (to | value.len() | 4).trailing_zeros();
    if value.chunks(unit).all(|piece| *piece == value[..unit]) {
        return [fill(to, &value[..unit], bytes)].into();
    }
    let first = value.chunks(unit).enumerate().map(|(index, piece)| fill(to + index * unit, piece, unit));
    let lengths = std::iter::successors(Some(value.len()), |done| done.checked_mul(2)).take_while(|&done| done < bytes);
    first.chain(lengths.map(|done| Transfer::Copy { to: to + done, from: to, bytes: done.min(bytes - done) })).collect()
}

pub(crate) fn equal_lengths(from: usize, to: usize) -> Result<()> {
    if from == to { Ok(()) } else { Err(Error::LengthMismatch { from, to }) }
}

/// Waits until the host can use `span` in place, in this `mode`. An overwrite clears the span's poison, and any other
/// mode fails if there is some.
pub(crate) fn acquire(span: Span<'_>, mode: Mode) -> Result<()> {
    fork::check()?;
    Use { span, mode }.refuse_if_recorded(None)?;
    let Some(access) = span.access(mode) else { return Ok(()) };
    queue::wait_for_conflicts(&access)?;
    if mode == Mode::Overwrite {
        tracker().set_poison(&access, None);
        return Ok(());
    }
    tracker().check(&access)
}

/// Copies between a span and pageable host memory, on the stream that allocated the span, and waits for the copy.
///
/// # Safety
///
/// One side of the copy must be `usage`'s span. The other must be host memory that stays valid until this returns.
pub(crate) unsafe fn copy_with_host(usage: Use<'_>, copy: Transfer) -> Result<()> {
    fork::check()?;
    usage.refuse_if_recorded(None)?;
    let home = usage.span.home();
    let copy = [copy];
    // SAFETY: the host's side stays borrowed until the wait has returned, whether or not the copy was queued.
    let queued = unsafe { home.enqueue(&Work::Transfers { transfers: copy[..].into(), awaited: false }, &[usage]) };
    queued.and(home.queue().wait(home.queue().last().ticket))
}

/// Waits for the work that writes `from`, and copies its bytes to the host. Fails if they are poisoned.
///
/// # Safety
///
/// `to` must be valid for writes of as many bytes as `from` has.
unsafe fn read(from: Span<'_>, to: *mut u8) -> Result<()> {
    let _span = tracing::trace_span!("read", bytes = from.bytes).entered();
    // Poison is checked first, so that values which may be invalid never reach the host.
    acquire(from, Mode::Read)?;
    // SAFETY: the caller guarantees that `to` has room. `acquire` has waited for the writers of `from`, and no other
    // can be queued while it is borrowed.
    unsafe {
        if from.bytes == 0 || from.allocation.place == Place::Pinned {
            ptr::copy_nonoverlapping(pointer(from.address()), to, from.bytes);
            return Ok(());
        }
        let copy = Transfer::Copy { to: to.expose_provenance(), from: from.address(), bytes: from.bytes };
        copy_with_host(Use { span: from, mode: Mode::Read }, copy)
    }
}

/// Overwrites `to` with bytes from the host, and waits until that is done.
///
/// # Safety
///
/// `from` must be valid for reads of as many bytes as `to` has, and `to` must be borrowed mutably.
unsafe fn write(to: Span<'_>, from: *const u8) -> Result<()> {
    let _span = tracing::trace_span!("write", bytes = to.bytes).entered();
    // SAFETY: the caller guarantees that `from` is long enough and that `to` is borrowed mutably. Earlier work on `to`
    // is waited for by `acquire`, or ordered by the tracker.
    unsafe {
        if to.bytes == 0 || to.allocation.place == Place::Pinned {
            acquire(to, Mode::Overwrite)?;
            ptr::copy_nonoverlapping(from, pointer(to.address()), to.bytes);
            return Ok(());
        }
        let copy = Transfer::Copy { to: to.address(), from: from.expose_provenance(), bytes: to.bytes };
        copy_with_host(Use { span: to, mode: Mode::Overwrite }, copy)
    }
}

/// Copies between two devices through staging memory on the host, and waits for the copy. `to` must be borrowed
/// mutably, and be as long as `from`.
fn relay(from: Span<'_>, to: Span<'_>) -> Result<()> {
    acquire(from, Mode::Read)?;
    Use { span: to, mode: Mode::Overwrite }.refuse_if_recorded(None)?;
    let mut staging = Box::<[u8]>::new_uninit_slice(to.bytes.min(RELAY_BYTES));
    let staging = staging.as_mut_ptr().cast::<u8>();
    let mut parts = (0..to.bytes).step_by(RELAY_BYTES).map(|start| start..to.bytes.min(start + RELAY_BYTES));
    // SAFETY: no part is longer than the staging memory.
    let copied = parts.try_for_each(|part| unsafe {
        read(from.part(part.clone()), staging)?;
        write(to.part(part), staging)
    });
    // After a failure all of `to` is poisoned, because some parts may have arrived and a part can end inside an
    // element.
    if let (Err(error), Some(access)) = (&copied, to.access(Mode::Modify)) {
        queue::wait_for_conflicts_or_print(&access);
        tracker().set_poison(&access, Some(error));
    }
    copied
}

/// Copies elements to the host. Then reports any unreported panic on the stream that allocated them, as every other
/// wait on that stream would.
fn read_into<T: DeviceCopy>(from: View<'_, T>, to: &mut [MaybeUninit<T>]) -> Result<()> {
    equal_lengths(from.len(), to.len())?;
    // SAFETY: `to` has as many elements as `from`, which was just checked.
    unsafe { read(from.span, to.as_mut_ptr().cast()) }?;
    tracker().report(from.span.home().queue().mark(u64::MAX))
}

pub(crate) fn to_vec<T: DeviceCopy>(from: View<'_, T>) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(from.len()).map_err(|_| Error::HostOutOfMemory { bytes: from.span.bytes })?;
    read_into(from, &mut elements.spare_capacity_mut()[..from.len()])?;
    // SAFETY: `read_into` has just initialised that many elements.
    unsafe { elements.set_len(from.len()) };
    Ok(elements)
}

pub(crate) fn copy_to<T: DeviceCopy>(from: View<'_, T>, to: &mut [T]) -> Result<()> {
    if T::CAN_TEAR {
        // A driver's copy can fail halfway through an element, which would leave an invalid value in the caller's
        // slice. So the elements go to a temporary first.
        equal_lengths(from.len(), to.len())?;
        return to_vec(from).map(|elements| to.copy_from_slice(&elements));
    }
    // SAFETY: `MaybeUninit<T>` has the layout of `T`. `T` cannot tear, so the elements stay valid however much of the
    // copy arrives.
    read_into(from, unsafe { &mut *(ptr::from_mut(to) as *mut [MaybeUninit<T>]) })
}

pub(crate) fn copy_from<T: DeviceCopy>(to: ViewMut<'_, T>, from: &[T]) -> Result<()> {
    equal_lengths(from.len(), to.len())?;
    // SAFETY: `from` has as many elements as `to`, which is a mutable borrow.
    unsafe { write(to.0.span, from.as_ptr().cast()) }
}
