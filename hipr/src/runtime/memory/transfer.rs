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

/// The most bytes that the host holds of a copy between devices that cannot reach each other.
const RELAY_BYTES: usize = 32 << 20;

/// The work of [`Stream::copy`](crate::Stream::copy).
pub(crate) fn copy<T: DeviceCopy>(stream: &StreamCore, from: View<'_, T>, to: ViewMut<'_, T>) -> Result<()> {
    equal_lengths(from.len(), to.len())?;
    copy_bytes(stream, from.span, to.0.span)
}

/// Queues a copy. `to` is borrowed mutably, and is as long as `from`.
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

/// Queues a fill. `to` is borrowed mutably, and is a whole number of `value`s.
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

/// Drivers repeat only 1, 2 or 4 aligned bytes. Any other value is written once, piece by piece, and then doubled.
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

/// Waits until the host can use `span` in place, and fails if that would read poison.
pub(crate) fn acquire(span: Span<'_>, mode: Mode) -> Result<()> {
    fork::check()?;
    Use { span, mode }.refuse_if_recorded(None)?;
    let Some(access) = span.access(mode) else { return Ok(()) };
    queue::settle(&access)?;
    if mode == Mode::Overwrite {
        tracker().set_poison(&access, None);
        return Ok(());
    }
    tracker().check(&access)
}

/// Copies between a span and the host's ordinary memory, on the span's own stream, and waits for it.
///
/// # Safety
///
/// One side of the copy must be `usage`'s span, and the other valid until this returns.
pub(crate) unsafe fn exchange(usage: Use<'_>, copy: Transfer) -> Result<()> {
    fork::check()?;
    usage.refuse_if_recorded(None)?;
    let (home, copy) = (usage.span.home(), [copy]);
    // SAFETY: the host's side stays borrowed until the wait has returned, whether or not the copy was queued.
    let queued = unsafe { home.enqueue(&Work::Transfers { transfers: copy[..].into(), awaited: false }, &[usage]) };
    queued.and(home.queue().wait(home.queue().last().ticket))
}

/// # Safety
///
/// `to` must be valid for as many bytes as `from` has.
unsafe fn read(from: Span<'_>, to: *mut u8) -> Result<()> {
    let _span = tracing::trace_span!("read", bytes = from.bytes).entered();
    // Poison is checked first, so that values which may be invalid never reach the host.
    acquire(from, Mode::Read)?;
    // SAFETY: the caller vouches for `to`, and no work writes `from` while it is borrowed.
    unsafe {
        if from.bytes == 0 || from.allocation.place == Place::Pinned {
            ptr::copy_nonoverlapping(pointer(from.address()), to, from.bytes);
            return Ok(());
        }
        let copy = Transfer::Copy { to: to.expose_provenance(), from: from.address(), bytes: from.bytes };
        exchange(Use { span: from, mode: Mode::Read }, copy)
    }
}

/// # Safety
///
/// `from` must be valid for as many bytes as `to` has, and `to` must be borrowed mutably.
unsafe fn write(to: Span<'_>, from: *const u8) -> Result<()> {
    let _span = tracing::trace_span!("write", bytes = to.bytes).entered();
    // SAFETY: the caller vouches for both sides, and `acquire` waits for the work on `to`.
    unsafe {
        if to.bytes == 0 || to.allocation.place == Place::Pinned {
            acquire(to, Mode::Overwrite)?;
            ptr::copy_nonoverlapping(from, pointer(to.address()), to.bytes);
            return Ok(());
        }
        let copy = Transfer::Copy { to: to.address(), from: from.expose_provenance(), bytes: to.bytes };
        exchange(Use { span: to, mode: Mode::Overwrite }, copy)
    }
}

/// Copies through the host. `to` is borrowed mutably, and is as long as `from`.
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
    // Some parts may have arrived, and a part can end inside an element.
    if let (Err(error), Some(access)) = (&copied, to.access(Mode::Modify)) {
        queue::outlast(&access);
        tracker().set_poison(&access, Some(error));
    }
    copied
}

/// Reads, and then reports a panic on the elements' stream as any other wait there would.
fn read_into<T: DeviceCopy>(from: View<'_, T>, to: &mut [MaybeUninit<T>]) -> Result<()> {
    equal_lengths(from.len(), to.len())?;
    // SAFETY: the lengths are equal.
    unsafe { read(from.span, to.as_mut_ptr().cast()) }?;
    tracker().report(from.span.home().queue().mark(u64::MAX))
}

pub(crate) fn to_vec<T: DeviceCopy>(from: View<'_, T>) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(from.len()).map_err(|_| Error::HostOutOfMemory { bytes: from.span.bytes })?;
    read_into(from, &mut elements.spare_capacity_mut()[..from.len()])?;
    // SAFETY: they have just been written.
    unsafe { elements.set_len(from.len()) };
    Ok(elements)
}

pub(crate) fn copy_to<T: DeviceCopy>(from: View<'_, T>, to: &mut [T]) -> Result<()> {
    if T::CAN_TEAR {
        // A driver's copy can fail inside an element, which must not be one of the caller's.
        equal_lengths(from.len(), to.len())?;
        return to_vec(from).map(|elements| to.copy_from_slice(&elements));
    }
    // SAFETY: the layout is the same, and the elements stay valid however much of the copy arrives.
    read_into(from, unsafe { &mut *(ptr::from_mut(to) as *mut [MaybeUninit<T>]) })
}

pub(crate) fn copy_from<T: DeviceCopy>(to: ViewMut<'_, T>, from: &[T]) -> Result<()> {
    equal_lengths(from.len(), to.len())?;
    // SAFETY: the lengths are equal, and the view is ours alone.
    unsafe { write(to.0.span, from.as_ptr().cast()) }
}
