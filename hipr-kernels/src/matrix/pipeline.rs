//! A block's stages of shared memory, through which factors reach the matrix units.

use core::marker::PhantomData;

use crate::abi::{GridUnknown, Implicit, Layout, Param, Shape, Words};

/// A kernel parameter that owns the shared memory through which a block of 256 threads multiplies large matrices. The host
/// passes nothing for it.
#[derive(Debug)]
pub struct Pipeline<'launch> {
    /// The block's [`pipeline_bytes`](crate::abi::pipeline_bytes), which are aligned to 16 and start with any contents.
    #[allow(dead_code)]
    memory: *mut u8,
    launch: PhantomData<&'launch mut ()>,
}

impl Implicit for Pipeline<'_> {}

// SAFETY: `decode` takes the one word of `Shape::Pipeline`, the address of shared memory that no other parameter has.
#[diagnostic::do_not_recommend]
unsafe impl Param<Pipeline<'static>> for fn(Pipeline<'_>) {
    type Value<'launch> = Pipeline<'launch>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Pipeline;
    const LAYOUT: Layout = Layout::NONE;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Pipeline<'launch> {
        // SAFETY: the word is an address.
        Pipeline { memory: unsafe { words.take() }, launch: PhantomData }
    }
}
