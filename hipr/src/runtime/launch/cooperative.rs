//! The memory through which the blocks of one cooperative launch synchronise.

use hipr_kernels::abi::GridHeader;
use smallvec::SmallVec;

use super::argument::Arguments;
use crate::runtime::backend::{Dispatch, Word};
use crate::runtime::common::{Error, Result};
use crate::runtime::device::Stream;
use crate::runtime::memory::{Buffer, Use, transfer};
use crate::runtime::schedule::{Mode, Work};

/// A [`GridHeader`], followed by the blocks' slots for collectives. It is a buffer like any other, so a graph keeps it
/// and clears it on each replay.
pub(crate) struct GridMemory(Buffer<u8>);

impl GridMemory {
    /// Allocates the memory for a grid of `blocks`, which has been checked, and queues a fill that zeroes it.
    pub fn new(stream: &Stream, blocks: [u32; 3]) -> Result<Self> {
        let blocks = blocks.iter().map(|&side| side as usize).product();
        stream.zeros(GridHeader::bytes_for(blocks)).map(Self)
    }

    /// Puts this memory's address into the launch's `Grid` parameters, and queues the launch.
    ///
    /// # Safety
    ///
    /// `dispatch` must have been checked for the stream's device, and made from `arguments`. Its words must point only
    /// into `uses`, or into memory that the caller keeps alive and free of other work until the launch has ended.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        mut dispatch: Dispatch<'_>,
        arguments: &Arguments<'_>,
        uses: &[Use<'_>],
    ) -> Result<()> {
        let span = self.0.view().span;
        for &index in &arguments.grid_words {
            dispatch.words.to_mut()[usize::from(index)] = Word::new(span.address() as u64);
        }
        let uses: SmallVec<[_; 12]> = uses.iter().copied().chain([Use { span, mode: Mode::Overwrite }]).collect();
        // SAFETY: the caller guarantees the dispatch and its memory, and the one address added here is among the uses.
        unsafe { stream.core().enqueue(&Work::Launch(dispatch), &uses) }
    }

    /// Waits for the launch, and returns its failure if it had one.
    ///
    /// This looks at the poison on the grid's own memory, and not at the stream's unreported failures, because any
    /// thread that waits on the stream can take those.
    pub fn outcome(&self) -> Result<()> {
        transfer::acquire(self.0.view().span, Mode::Read).map_err(|error| match error {
            Error::Poisoned { cause } => *cause,
            error => error,
        })
    }
}
