//! Copies and fills of texels.

use hipr_kernels::surface::{D3, Texel};

use super::region::{hull, pitch_bytes};
use super::{Region, RegionMut};
use crate::runtime::backend::{Address, BoxCopy, Corner, Place, Transfer};
use crate::runtime::common::{Error, Result};
use crate::runtime::memory::allocation::Use;
use crate::runtime::memory::buffer::Buffer;
use crate::runtime::memory::stream_core::StreamCore;
use crate::runtime::memory::transfer;
use crate::runtime::memory::transfer::{acquire, copy_with_host, equal_lengths};
use crate::runtime::memory::view::{View, ViewMut};
use crate::runtime::schedule::{Mode, Work, tracker};

/// Drivers cannot fill an array, so a fill copies from a filled buffer of at most about this many bytes.
const FILL_BYTES: usize = 32 << 20;

fn box_copy<P>(from: Corner, to: Corner, extent: [usize; 3]) -> Transfer {
    Transfer::Box(BoxCopy { to, from, extent, texel_size: size_of::<P>() })
}

/// Describes `len` texels of pageable host memory at `address` as one side of a copy. Fails unless a box of `extent`
/// fits there, in rows that start `pitch` texels apart.
fn host_rows<P>(address: Address, len: usize, extent: [usize; 3], pitch: usize) -> Result<Corner> {
    hull(extent, pitch, len).map(|_| Corner::Rows { address, pitch: pitch_bytes::<P>(extent, pitch), rows: extent[1] })
}

fn volume([width, height, depth]: [usize; 3]) -> D3 {
    D3 { width, height, depth }
}

impl<P: Texel> Region<'_, P> {
    /// Waits for the work that writes the texels, and copies them to the host.
    ///
    /// # Errors
    ///
    /// [`KernelPanic`](Error::KernelPanic) if an unreported panic affects the texels, or happened on the stream that
    /// allocated them. [`Poisoned`](Error::Poisoned) if the texels come from a failure that has already been reported.
    pub fn to_vec(&self) -> Result<Vec<P>> {
        let mut texels = Vec::new();
        texels
            .try_reserve_exact(self.len())
            .map_err(|_| Error::HostOutOfMemory { bytes: self.len() * size_of::<P>() })?;
        texels.resize(self.len(), P::zeroed());
        self.copy_to(&mut texels).map(|()| texels)
    }

    /// Waits for the work that writes the texels, and copies them to a slice on the host.
    ///
    /// # Errors
    ///
    /// If the lengths differ, and for the same reasons as [`to_vec`](Self::to_vec).
    pub fn copy_to(&self, to: &mut [P]) -> Result<()> {
        equal_lengths(self.len(), to.len())?;
        self.copy_to_pitched(to, self.extent()[0])
    }

    /// Waits for the work that writes the texels, and copies them to rows on the host that start `pitch` texels apart.
    /// What lies between the rows is left unchanged.
    ///
    /// # Errors
    ///
    /// If the rows would overlap or run past the end of `to`, and for the same reasons as [`to_vec`](Self::to_vec).
    #[doc(alias = "hipMemcpy2DFromArray")]
    pub fn copy_to_pitched(&self, to: &mut [P], pitch: usize) -> Result<()> {
        let rows = host_rows::<P>(to.as_mut_ptr().expose_provenance(), to.len(), self.extent(), pitch)?;
        acquire(self.span, Mode::Read)?;
        if self.len() > 0 {
            // SAFETY: the rows lie within `to`, and any bytes are texels.
            unsafe { copy_with_host(self.read(), box_copy::<P>(self.corner(), rows, self.extent())) }?;
        }
        tracker().report(self.span.home().queue().mark(u64::MAX))
    }
}

impl<P: Texel> RegionMut<'_, P> {
    /// Overwrites the texels from the host, and waits until that is done.
    ///
    /// # Errors
    ///
    /// If the lengths differ.
    pub fn copy_from(&mut self, from: &[P]) -> Result<()> {
        equal_lengths(from.len(), self.0.len())?;
        self.copy_from_pitched(from, self.extent()[0])
    }

    /// Overwrites the texels from rows on the host that start `pitch` texels apart, and waits until that is done.
    ///
    /// # Errors
    ///
    /// If the rows would overlap, or run past the end.
    #[doc(alias = "hipMemcpy2DToArray")]
    pub fn copy_from_pitched(&mut self, from: &[P], pitch: usize) -> Result<()> {
        let rows = host_rows::<P>(from.as_ptr().expose_provenance(), from.len(), self.extent(), pitch)?;
        if self.0.len() == 0 {
            return Ok(());
        }
        // SAFETY: `host_rows` checked that the rows lie within `from`, and the region is borrowed mutably.
        unsafe { copy_with_host(self.written(), box_copy::<P>(rows, self.0.corner(), self.extent())) }
    }
}

/// Implements [`Stream::copy_texels`](crate::Stream::copy_texels).
pub(crate) fn copy_texels<'a, 'b, P: Texel>(
    stream: &StreamCore,
    from: impl Into<Region<'a, P>>,
    to: impl Into<RegionMut<'b, P>>,
) -> Result<()> {
    let (from, to) = (from.into(), to.into());
    if from.extent() != to.extent() {
        return Err(Error::ExtentMismatch { from: from.extent(), to: to.extent() });
    }
    if from.len() > 0 && needs_staging(stream, from, to.0) {
        [from.read(), to.written()].iter().try_for_each(|usage| usage.span.require_reachable(stream.context()))?;
        let mut staged = Buffer::uninit_scratch(stream, from.len())?;
        copy_from_array(stream, from, &mut staged)?;
        return copy_to_array(stream, &staged, to);
    }
    let copy = (from.len() > 0).then(|| box_copy::<P>(from.corner(), to.0.corner(), to.extent()));
    // SAFETY: the copy stays within both regions, and the borrows keep them apart.
    unsafe { enqueue_copies(stream, copy.as_slice(), [from.read(), to.written()]) }
}

/// Whether the regions are in two of the driver's arrays that it cannot copy between, so that the texels must pass
/// through a buffer.
fn needs_staging<P>(stream: &StreamCore, from: Region<'_, P>, to: Region<'_, P>) -> bool {
    match (stream.context().backend.arrays(), from.span.allocation.array(), to.span.allocation.array()) {
        (Some(arrays), Some(from), Some(to)) => !arrays.can_copy_between(from.format, to.format),
        _ => false,
    }
}

/// Implements [`Stream::copy_to_array`](crate::Stream::copy_to_array).
pub(crate) fn copy_to_array<'a, 'b, P: Texel>(
    stream: &StreamCore,
    from: impl Into<View<'a, P>>,
    to: impl Into<RegionMut<'b, P>>,
) -> Result<()> {
    let (from, to) = (from.into(), to.into());
    equal_lengths(from.len(), to.0.len())?;
    copy_texels(stream, Region::pitched(from, volume(to.extent()), to.extent()[0])?, to)
}

/// Implements [`Stream::copy_from_array`](crate::Stream::copy_from_array).
pub(crate) fn copy_from_array<'a, 'b, P: Texel>(
    stream: &StreamCore,
    from: impl Into<Region<'a, P>>,
    to: impl Into<ViewMut<'b, P>>,
) -> Result<()> {
    let (from, to) = (from.into(), to.into());
    equal_lengths(from.len(), to.len())?;
    copy_texels(stream, from, RegionMut::pitched(to, volume(from.extent()), from.extent()[0])?)
}

/// Implements [`Stream::fill_texels`](crate::Stream::fill_texels).
pub(crate) fn fill_texels<'a, P: Texel>(stream: &StreamCore, to: impl Into<RegionMut<'a, P>>, value: P) -> Result<()> {
    let to = to.into();
    let [width, height, depth] = to.extent();
    let Use { span, mode } = to.written();
    if to.0.len() == 0 || mode == Mode::Overwrite && span.allocation.array().is_none() {
        return transfer::fill(stream, span, bytemuck::bytes_of(&value));
    }
    let room = (FILL_BYTES / (width * size_of::<P>())).max(1);
    let (rows, slices) = (room.min(height), (room / height).clamp(1, depth));
    let values = Buffer::filled(stream, width * rows * slices, value)?;
    let from = Region::pitched(&values, volume([width, rows, slices]), width)?;
    let starts = (0..depth).step_by(slices).flat_map(|z| (0..height).step_by(rows).map(move |y| (y, z)));
    let parts = starts.map(|(y, z)| to.0.part(.., y..height.min(y + rows), z..depth.min(z + slices)));
    let copies = parts.map(|part| part.map(|part| box_copy::<P>(from.corner(), part.corner(), part.extent())));
    // SAFETY: each copy reads at most all of `values`, and writes a part of the region.
    unsafe { enqueue_copies(stream, &copies.collect::<Result<Vec<_>>>()?, [from.read(), to.written()]) }
}

/// Checks that the stream's device can reach both `uses`, the source and then the destination, and queues the copies as
/// one operation.
///
/// # Safety
///
/// The copies must touch nothing but the `uses`.
unsafe fn enqueue_copies(stream: &StreamCore, copies: &[Transfer], uses: [Use<'_>; 2]) -> Result<()> {
    let _span = tracing::trace_span!("copy", bytes = uses[1].span.bytes).entered();
    uses.iter().try_for_each(|usage| usage.span.require_reachable(stream.context()))?;
    let awaited = uses.iter().any(|usage| usage.span.allocation.place == Place::Pinned);
    if copies.is_empty() {
        return Ok(());
    }
    // SAFETY: the device reaches both uses, and the caller guarantees that the copies touch nothing else.
    unsafe { stream.enqueue(&Work::Transfers { transfers: copies.into(), awaited }, &uses) }
}
