//! What the host passes for `Matrices` and a `Pipeline`. Some of their words depend on the device, and so are filled in when
//! the launch is checked.

use std::borrow::Cow;

use hipr_kernels::DeviceCopy;
use hipr_kernels::abi::{TENSOR_MAP_WORDS, pipeline_bytes};
use hipr_kernels::matrix::{Matrices, Pipeline};

use super::{Argument, Arguments};
use crate::runtime::backend::{Tensor, Word};
use crate::runtime::common::Result;
use crate::runtime::context::Context;
use crate::runtime::memory::{View2d, View3d};
use crate::runtime::schedule::Mode;

/// The words that a launch has left for its device to decide.
#[derive(Default)]
pub(crate) struct MatrixWords {
    /// The index of the word that will hold the offset of the pipeline's shared memory.
    pipeline: Option<usize>,
    /// Each stack of matrices, with the index of the flag that comes before its tensor map.
    tensors: Vec<(usize, Tensor)>,
}

impl<'a> Arguments<'a> {
    /// Adds the words of a stack of matrices that has no tensor map yet, and borrows it.
    fn matrices<T: DeviceCopy>(&mut self, view: View3d<'a, T>) {
        self.cuboid(view, Mode::Read);
        let tensor = Tensor {
            address: view.hull.hull.span.address(),
            element_bytes: size_of::<T>(),
            sides: [view.width(), view.height(), view.depth()],
            pitch: view.hull.pitch(),
            rows: view.rows,
        };
        self.matrix_words.get_or_insert_default().tensors.push((self.words.len(), tensor));
        self.value([0u64; 1 + TENSOR_MAP_WORDS]);
    }

    /// The offset in dynamic shared memory of a pipeline's part, which follows the `SharedSlice`s.
    fn pipeline_offset(&self) -> usize {
        self.dynamic_shared.checked_next_multiple_of(16).unwrap_or(usize::MAX)
    }

    /// Returns the bytes of dynamic shared memory that a block takes on a device. The sum saturates.
    #[inline]
    pub(super) fn dynamic_shared_on(&self, context: &Context) -> usize {
        match self.matrix_words.as_deref() {
            Some(MatrixWords { pipeline: Some(_), .. }) => {
                self.pipeline_offset().saturating_add(pipeline_bytes(context.properties.is_hopper()))
            }
            _ => self.dynamic_shared,
        }
    }

    /// Returns the words as a device takes them.
    #[inline]
    pub(super) fn words_on(&self, context: &Context) -> Result<Cow<'_, [Word]>> {
        match &self.matrix_words {
            None => Ok(self.words[..].into()),
            Some(pending) => self.completed_words(pending, context).map(Cow::Owned),
        }
    }

    #[inline(never)]
    fn completed_words(&self, pending: &MatrixWords, context: &Context) -> Result<Vec<Word>> {
        let mut words = self.words.clone();
        if let Some(index) = pending.pipeline {
            words[index] = Word::new(self.pipeline_offset() as u64);
        }
        for (flag, tensor) in &pending.tensors {
            if let Some(map) = context.backend.tensor_map(tensor)? {
                words[*flag] = Word::new(1);
                words[flag + 1..][..TENSOR_MAP_WORDS].copy_from_slice(&map.map(Word::new));
            }
        }
        Ok(words)
    }
}

/// Implements [`Argument`] for the host types that convert to a box.
macro_rules! matrices {
    ($($host:ty),*) => {$(
        // SAFETY: this adds the words of a box, which is borrowed, and then a flag and a map. The flag is set only with a map
        // of that box.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, T: DeviceCopy> Argument<'a, Matrices<'static, T>> for $host {
            fn bind(self, arguments: &mut Arguments<'a>) {
                arguments.matrices::<T>(self.to_owned().into());
            }
        }
    )*};
}
matrices!(View2d<'a, T>, &'a View2d<'_, T>, View3d<'a, T>, &'a View3d<'_, T>);

// SAFETY: `Pipeline` reads one word, which `words_on` fills in with an offset past every `SharedSlice`. `dynamic_shared_on`
// leaves room there, and a kernel has at most one pipeline.
#[diagnostic::do_not_recommend]
unsafe impl<'a> Argument<'a, Pipeline<'static>> for () {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.matrix_words.get_or_insert_default().pipeline = Some(arguments.words.len());
        arguments.word(0);
    }
}
