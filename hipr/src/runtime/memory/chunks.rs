//! Iterators that cut a view into views of one length.

use std::marker::PhantomData;

use hipr_kernels::DeviceCopy;

use super::{View, ViewMut};
use crate::runtime::common::{Error, Result};

/// An iterator over consecutive [`View`]s, which `chunks` returns.
#[derive(Clone, Debug)]
pub struct Chunks<'a, T: DeviceCopy> {
    rest: View<'a, T>,
    size: usize,
}

/// An iterator over consecutive [`ViewMut`]s, which `chunks_mut` returns.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut labels = gpu.zeros::<u8>(5)?;
/// for (batch, label) in labels.chunks_mut(2)?.zip(1..) {
///     gpu.fill(batch, label)?;
/// }
/// assert_eq!(labels.to_vec()?, [1, 1, 2, 2, 3]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct ChunksMut<'a, T: DeviceCopy>(Chunks<'a, T>, PhantomData<&'a mut [T]>);

impl<'a, T: DeviceCopy> Chunks<'a, T> {
    pub(crate) fn new(rest: View<'a, T>, size: usize) -> Result<Self> {
        if size == 0 { Err(Error::EmptyChunks) } else { Ok(Self { rest, size }) }
    }
}

impl<'a, T: DeviceCopy> ChunksMut<'a, T> {
    /// Makes the chunks writable. The caller must ensure that nothing else uses their elements for `'a`.
    pub(crate) fn new(chunks: Chunks<'a, T>) -> Self {
        Self(chunks, PhantomData)
    }
}

impl<'a, T: DeviceCopy> Iterator for Chunks<'a, T> {
    type Item = View<'a, T>;

    fn next(&mut self) -> Option<View<'a, T>> {
        let len = self.size.min(self.rest.len());
        let chunk = self.rest.part(..len).ok().filter(|_| len > 0)?;
        self.rest = self.rest.part(len..).ok()?;
        Some(chunk)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.rest.len().div_ceil(self.size);
        (len, Some(len))
    }
}

impl<'a, T: DeviceCopy> Iterator for ChunksMut<'a, T> {
    type Item = ViewMut<'a, T>;

    fn next(&mut self) -> Option<ViewMut<'a, T>> {
        self.0.next().map(ViewMut::new)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<T: DeviceCopy> ExactSizeIterator for Chunks<'_, T> {}
impl<T: DeviceCopy> ExactSizeIterator for ChunksMut<'_, T> {}
