//! Memory without a type: what buffers own and what views borrow.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hipr_kernels::DeviceCopy;

use super::claims::Claims;
use super::recorder::Recorder;
use super::stream_core::StreamCore;
use crate::runtime::backend::{ALIGNMENT, Address, DriverArray, Format, Place};
use crate::runtime::common::{Error, Result, fork};
use crate::runtime::context::{Chunk, Context};
use crate::runtime::schedule::{Access, Mode, Work};

/// The memory of one buffer or array: a chunk on loan from the allocator, which returns to the cache when this is
/// dropped.
pub(crate) struct Allocation {
    /// It is `None` if the allocation has no bytes, since some drivers refuse to allocate none.
    chunk: Option<Chunk>,
    /// The bytes that were asked for. The chunk may have more.
    pub bytes: usize,
    pub place: Place,
    /// Whether work that fails can leave an element invalid.
    pub can_tear: bool,
    /// The stream that made the allocation. Calls that take no stream, such as `to_vec`, queue their copies there.
    pub home: StreamCore,
    /// Whether the buffer or array has been dropped. Only graphs can then use the memory, so a replay need not borrow
    /// it.
    pub orphaned: AtomicBool,
    /// The bytes that graphs which are still being recorded use.
    pub claims: Claims,
}

impl Allocation {
    /// Allocates uninitialised memory for `len` elements.
    pub fn new<T: DeviceCopy>(stream: &StreamCore, place: Place, len: usize) -> Result<Arc<Self>> {
        const { assert!(align_of::<T>() <= ALIGNMENT, "a buffer's elements can be aligned to at most 256 bytes") };
        Self::with_format(stream, place, len, size_of::<T>(), None, T::CAN_TEAR)
    }

    /// Allocates room for an array's rows: a driver's array of this `format`, or else plain memory.
    pub fn of_rows(stream: &StreamCore, rows: usize, pitch: usize, format: Option<Format>) -> Result<Arc<Self>> {
        Self::with_format(stream, Place::Device, rows, pitch, format, false)
    }

    /// Returns the driver's array, or `None` if the allocation is plain memory.
    pub fn array(&self) -> Option<DriverArray> {
        self.chunk?.array
    }

    /// Allocates `len` items of `size` bytes, as a driver's array if there is a `format`.
    fn with_format(
        stream: &StreamCore,
        place: Place,
        len: usize,
        size: usize,
        format: Option<Format>,
        can_tear: bool,
    ) -> Result<Arc<Self>> {
        fork::check()?;
        let bytes = len.checked_mul(size).filter(|&bytes| bytes <= isize::MAX as usize);
        let bytes = bytes.ok_or(Error::SizeOverflow { len, size })?;
        let chunk = (bytes > 0)
            .then(|| stream.context().allocator.allocate(place, bytes, format, stream.queue().id))
            .transpose()?;
        let home = stream.direct();
        Ok(Arc::new(Self { chunk, bytes, place, can_tear, home, orphaned: false.into(), claims: Claims::default() }))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(chunk) = self.chunk.filter(|_| !fork::is_child()) {
            self.home.context().allocator.recycle(self.place, chunk, self.home.queue().id);
        }
    }
}

/// Some bytes of an allocation.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub allocation: &'a Arc<Allocation>,
    pub offset: usize,
    pub bytes: usize,
    /// Whether the user has called `peer()` on the view, which lets another device use it.
    pub peer: bool,
}

impl<'a> Span<'a> {
    /// The address of the first byte. Even for an allocation with no bytes it is not null, and is aligned as the offset
    /// is.
    #[inline]
    pub fn address(self) -> Address {
        self.allocation.chunk.map_or(ALIGNMENT, |chunk| chunk.address) + self.offset
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }

    /// Returns a part of the span. `bytes` counts from the span's start, and is not checked.
    pub fn part(self, bytes: Range<usize>) -> Self {
        Self { offset: self.offset + bytes.start, bytes: bytes.len(), ..self }
    }

    #[inline]
    pub fn home(self) -> &'a StreamCore {
        &self.allocation.home
    }

    /// Describes a use of the span for the tracker, or returns `None` if the span is empty.
    ///
    /// It assumes that a kernel's loops may depend on the bytes. [`Use::access_by`] is more exact.
    #[inline]
    pub fn access(self, mode: Mode) -> Option<Access> {
        let chunk = self.allocation.chunk.filter(|_| self.bytes > 0)?;
        // A span that reaches the allocation's end is extended to the chunk's end. Whole buffers of different sizes
        // that reuse one chunk then have the same range, so the chunk's history stays in one piece.
        let end = if self.range().end == self.allocation.bytes { chunk.bytes } else { self.range().end };
        Some(Access {
            memory: chunk.memory,
            bytes: self.offset..end,
            mode,
            can_tear: self.allocation.can_tear,
            may_steer: true,
        })
    }

    /// Whether the span lies in the device memory of `context`, and not in pinned memory or on another device.
    #[inline]
    pub fn is_on(self, context: &Arc<Context>) -> bool {
        self.allocation.place == Place::Device && Arc::ptr_eq(self.home().context(), context)
    }

    /// Whether `context`'s device can use these bytes in place. Fails if they are another device's and not marked as a
    /// peer view.
    pub fn is_reachable(self, context: &Arc<Context>) -> Result<bool> {
        let owner = self.home().context();
        if Arc::ptr_eq(owner, context) {
            Ok(true)
        } else if self.allocation.place == Place::Pinned {
            Ok(owner.address_space == context.address_space)
        } else if self.peer {
            context.reaches(owner)
        } else {
            Err(Error::WrongDevice { owner: owner.id(), device: context.id() })
        }
    }

    /// Fails unless `context`'s device can use these bytes in place.
    pub fn require_reachable(self, context: &Arc<Context>) -> Result<()> {
        let refusal = || context.unsupported(format!("direct access to memory of {}", self.home().context().id()));
        self.is_reachable(context)?.then_some(()).ok_or_else(refusal)
    }
}

/// A span, and what some work does to it.
#[derive(Clone, Copy)]
pub(crate) struct Use<'a> {
    pub span: Span<'a>,
    pub mode: Mode,
}

impl Use<'_> {
    #[inline]
    pub fn access(&self) -> Option<Access> {
        self.span.access(self.mode)
    }

    /// Describes this use by `work` for the tracker, including whether the loops of its kernel may depend on these
    /// bytes.
    #[inline(always)]
    pub fn access_by(&self, work: &Work<'_>) -> Option<Access> {
        let may_steer = work.is_steered_by(self.span.address(), self.span.bytes);
        self.access().map(|access| Access { may_steer, ..access })
    }

    /// Fails if this use conflicts with a graph that is still being recorded. `by` is the recorder that makes the use,
    /// if any, and its own steps are ignored.
    #[inline]
    pub fn refuse_if_recorded(&self, by: Option<&Recorder>) -> Result<()> {
        self.span.allocation.claims.check(&self.span.range(), self.mode, by)
    }
}
