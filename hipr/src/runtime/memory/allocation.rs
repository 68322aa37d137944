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
use crate::runtime::context::{Block, Context};
use crate::runtime::schedule::{Access, Mode, Work};

/// A block that is out of the cache.
pub(crate) struct Allocation {
    /// `None` for no bytes, which some drivers refuse to allocate.
    block: Option<Block>,
    /// The bytes that were asked for. The block may have more.
    pub bytes: usize,
    pub place: Place,
    /// Whether work that fails can leave an element invalid.
    pub can_tear: bool,
    /// The stream for copies to and from the host, which name none.
    pub home: StreamCore,
    /// Whether its buffer has been dropped, which leaves it to the graphs that use it.
    pub orphaned: AtomicBool,
    /// What the graphs that are still being recorded do with it.
    pub claims: Claims,
}

impl Allocation {
    /// Allocates room for `len` elements, which holds anything until it is overwritten.
    pub fn new<T: DeviceCopy>(stream: &StreamCore, place: Place, len: usize) -> Result<Arc<Self>> {
        const { assert!(align_of::<T>() <= ALIGNMENT, "a buffer's elements can be aligned to at most 256 bytes") };
        Self::with_format(stream, place, len, size_of::<T>(), None, T::CAN_TEAR)
    }

    /// Allocates room for an array's rows: a driver's array of this `format`, or else plain memory.
    pub fn of_rows(stream: &StreamCore, rows: usize, pitch: usize, format: Option<Format>) -> Result<Arc<Self>> {
        Self::with_format(stream, Place::Device, rows, pitch, format, false)
    }

    /// The driver's array, if that is what this is.
    pub fn array(&self) -> Option<DriverArray> {
        self.block?.array
    }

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
        let block = (bytes > 0)
            .then(|| stream.context().allocator.allocate(place, bytes, format, stream.queue().id))
            .transpose()?;
        let home = stream.direct();
        Ok(Arc::new(Self { block, bytes, place, can_tear, home, orphaned: false.into(), claims: Claims::default() }))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(block) = self.block.filter(|_| !fork::is_child()) {
            self.home.context().allocator.recycle(self.place, block, self.home.queue().id);
        }
    }
}

/// Some bytes of an allocation.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub allocation: &'a Arc<Allocation>,
    pub offset: usize,
    pub bytes: usize,
    /// Whether the user means it for another device.
    pub peer: bool,
}

impl<'a> Span<'a> {
    /// Never null, and aligned as its offset is, even with no bytes.
    #[inline]
    pub fn address(self) -> Address {
        self.allocation.block.map_or(ALIGNMENT, |block| block.address) + self.offset
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }

    pub fn part(self, bytes: Range<usize>) -> Self {
        Self { offset: self.offset + bytes.start, bytes: bytes.len(), ..self }
    }

    #[inline]
    pub fn home(self) -> &'a StreamCore {
        &self.allocation.home
    }

    /// What the tracker should hear of a use, which is nothing if there are no bytes.
    #[inline]
    pub fn access(self, mode: Mode) -> Option<Access> {
        let block = self.allocation.block.filter(|_| self.bytes > 0)?;
        // The block's spare bytes go with the last one. Whole buffers of different sizes then have the same range in a
        // block that they take in turn, and its history stays in one piece.
        let end = if self.range().end == self.allocation.bytes { block.bytes } else { self.range().end };
        Some(Access {
            memory: block.memory,
            bytes: self.offset..end,
            mode,
            can_tear: self.allocation.can_tear,
            may_steer: true,
        })
    }

    #[inline]
    pub fn is_on(self, context: &Arc<Context>) -> bool {
        self.allocation.place == Place::Device && Arc::ptr_eq(self.home().context(), context)
    }

    /// Whether `context`'s device can use these bytes in place. Another device's must be marked as a peer's.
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

    /// The same access, with whether it steers the loops of `work`.
    #[inline(always)]
    pub fn access_by(&self, work: &Work<'_>) -> Option<Access> {
        let may_steer = work.is_steered_by(self.span.address(), self.span.bytes);
        self.access().map(|access| Access { may_steer, ..access })
    }

    /// Fails if this conflicts with work that is only being recorded, other than that of the recorder `by`.
    #[inline]
    pub fn refuse_if_recorded(&self, by: Option<&Recorder>) -> Result<()> {
        self.span.allocation.claims.check(&self.span.range(), self.mode, by)
    }
}
