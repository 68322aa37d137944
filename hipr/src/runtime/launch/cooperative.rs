//! The memory through which the blocks of one cooperative launch meet.

use hipr_kernels::abi::GridHeader;
use smallvec::SmallVec;

use super::argument::Arguments;
use crate::runtime::backend::{Dispatch, Word};
use crate::runtime::common::{Error, Result};
use crate::runtime::device::Stream;
use crate::runtime::memory::{Buffer, Use, transfer};
use crate::runtime::schedule::{Mode, Work};

/// A [`GridHeader`] and its slots. It is a buffer like any other, so a graph keeps it and clears it on each replay.
pub(crate) struct GridMemory(Buffer<u8>);

impl GridMemory {
    /// Allocates it for a grid that has been checked, and queues its clearing.
    pub fn new(stream: &Stream, blocks: [u32; 3]) -> Result<Self> {
        let blocks = blocks.iter().map(|&side| side as usize).product();
        stream.zeros(GridHeader::bytes_for(blocks)).map(Self)
    }

    /// Queues the launch that this was made for.
    ///
    /// # Safety
    ///
    /// `dispatch` must be checked for the stream's device and made of `arguments`, whose words lead only to the `uses`.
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
        // SAFETY: the caller's promise, and the one address that was added is among the uses.
        unsafe { stream.core().enqueue(&Work::Launch(dispatch), &uses) }
    }

    /// Waits for the launch, and gives its failure.
    ///
    /// This goes by the poison on its own memory, since any thread that waits on the stream can take the stream's
    /// report.
    pub fn outcome(&self) -> Result<()> {
        transfer::acquire(self.0.view().span, Mode::Read).map_err(|error| match error {
            Error::Poisoned { cause } => *cause,
            error => error,
        })
    }
}
