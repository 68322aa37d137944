//! A block's stages of shared memory, through which factors reach the matrix units.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::product::Product;
use super::ring::{Origin, Ring};
use super::{Accumulator, Element, Factor, Matrices, Staged, TILE};
use crate::abi::{GridUnknown, Implicit, Layout, Param, Shape, Words};
use crate::platform::{self, pipeline as engine};

/// A kernel parameter that owns the shared memory through which a block of 256 threads multiplies large matrices. The host
/// passes nothing for it.
///
/// It copies rectangles of [`Matrices`] to several *stages* of that memory ahead of their use. On Hopper it has 193 KiB, and
/// uses the tensor memory accelerator (TMA) and `wgmma`. Elsewhere it has 48 KiB, and uses fragments.
///
/// Every thread of the block must reach each call, with the same arguments. If one has panicked, the others' waits end.
///
/// ```
/// use hipr_kernels::matrix::{Matrices, Pipeline};
/// use hipr_kernels::{Cells3d, bf16};
///
/// /// Sets each layer of `c` to `max(0, a * bᵀ)`.
/// fn layer(a: Matrices<bf16>, b: Matrices<bf16>, c: Cells3d<bf16>, mut pipeline: Pipeline) {
///     pipeline.products::<bf16>(a, b.transposed(), |(x, y, z), sums| {
///         sums.store_clipped(c.layer(z), (x, y), |_, sum| bf16::from_f32(sum.max(0.0)));
///     });
/// }
/// ```
#[derive(Debug)]
#[doc(alias = "TMA", alias = "cp.async")]
pub struct Pipeline<'launch> {
    /// The stages, which have `engine::capacity` bytes and start with any contents.
    pub(super) memory: *mut u8,
    /// How many stages the copy engine has filled. All are finished between two calls.
    pub(super) issued: u32,
    launch: PhantomData<&'launch mut ()>,
}

impl Pipeline<'_> {
    /// Multiplies each layer of `a` by the same layer of `b`, with the whole grid. A factor with one layer is used for all.
    ///
    /// The blocks share out the product. For each strip of 16 rows and 64 columns, one wave calls `epilogue` with the column,
    /// row and layer of the strip's first element, and its sums. A strip at an edge may reach outside the product, which
    /// [`store_clipped`](Accumulator::store_clipped) allows for. Any grid gives the same sums, and one that just fills the
    /// device is fastest.
    ///
    /// # Panics
    ///
    /// If the factors' sizes do not fit each other, or the product has more than about 2^44 elements.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "gemm")]
    pub fn products<T: Element>(
        &mut self,
        a: impl Factor<T::Stored>,
        b: impl Factor<T::Stored>,
        epilogue: impl FnMut((usize, usize, usize), Accumulator<T::Sum, 1, 4>),
    ) {
        Product::<T>::new(&a, &b).run(self, epilogue);
    }

    /// The most bytes that the rectangles of one step of [`stream`](Self::stream) may take together: 96 KiB in the
    /// code for Hopper, and 24 KiB in all other code. On a GPU it is a constant.
    #[inline(always)]
    pub fn largest_stage(&self) -> usize {
        engine::capacity() / 2
    }

    /// Calls `body` for each of `steps` steps in order, with a rectangle of `ROWS` by `COLUMNS` tiles from each source.
    ///
    /// `origins` takes a step's number, and gives the column, row and layer at which each of its rectangles starts. It is
    /// called a few steps ahead. Elements outside a source are zeros. `COLUMNS` must be a power of two.
    ///
    /// ```
    /// use hipr_kernels::matrix::{Accumulator, Left, Matrices, Pipeline, Staged};
    /// use hipr_kernels::{f16, this_wave};
    ///
    /// /// For each wave's 16 queries, the largest dot product with any key. Both have 64 elements.
    /// fn best(queries: Matrices<f16>, keys: Matrices<f16>, mut pipeline: Pipeline) -> hipr_kernels::matrix::Rows<f32> {
    ///     let queries = Left::<f16, 1, 4>::load_padded(queries.layer(0), (0, 16 * this_wave().id()));
    ///     let mut best = hipr_kernels::matrix::Rows::splat(0.0);
    ///     let origins = |step| [(0, 64 * step, 0)];
    ///     pipeline.stream([keys], keys.height().div_ceil(64), origins, |_, [keys]: [Staged<f16, 4, 4>; 1]| {
    ///         let mut scores = Accumulator::zero();
    ///         scores.add_staged_product(&queries, keys.transposed());
    ///         best = best.map_with(&scores.reduce_rows(f32::max), |_, a, b| f32::max(a, b));
    ///     });
    ///     best
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// If a step's rectangles exceed the [`largest_stage`](Self::largest_stage), an origin's column is not a multiple of 16,
    /// or there are 2^31 steps or more.
    #[inline(always)]
    #[track_caller]
    pub fn stream<T: Pod, const ROWS: usize, const COLUMNS: usize, const S: usize>(
        &mut self,
        sources: [Matrices<'_, T>; S],
        steps: usize,
        mut origins: impl FnMut(usize) -> [(usize, usize, usize); S],
        mut body: impl FnMut(usize, [Staged<'_, T, ROWS, COLUMNS>; S]),
    ) {
        const {
            super::check_size(ROWS, COLUMNS);
            assert!(COLUMNS.is_power_of_two(), "a staged rectangle is 1, 2, 4, 8 or 16 tiles wide");
            assert!(matches!(S, 1..=16), "a stream has 1 to 16 sources");
            assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8), "a stream's elements have 1, 2, 4 or 8 bytes");
        }
        if platform::is_abandoned() {
            return;
        }
        let bytes = const { S * ROWS * COLUMNS * TILE * TILE * size_of::<T>() };
        assert!(
            bytes <= self.largest_stage(),
            "the rectangles of one step exceed `largest_stage`: 24 KiB, or 96 KiB on Hopper"
        );
        assert!(steps < 1 << 31, "a stream has fewer than 2^31 steps");
        let steps = steps as u32;
        let mut ring = Ring::new(self, sources, [(COLUMNS * TILE, ROWS * TILE); S], [steps]);
        let ahead = ring.stages().wrapping_sub(1);
        for step in 0..platform::matrix::hidden(ahead) {
            let origins = checked((step < steps).then(|| origins(step as usize)));
            engine::call_roll();
            // SAFETY: the origins have been checked, and the roll has just been called.
            let held = unsafe { ring.start(origins) };
            ring.finish(&held);
        }
        for step in 0..steps {
            let later = step.wrapping_add(ahead);
            let later = checked((later < steps).then(|| origins(later as usize)));
            ring.publish(ahead.wrapping_sub(1));
            engine::meet_block();
            // SAFETY: the origins have been checked, and the barrier was a roll call. Every thread there has the same number of
            // steps, so it has started this one. The stage is not filled again before the next barrier, by when the body has
            // returned.
            let (held, staged) =
                unsafe { (ring.start(later), ring.next().map(|rectangle| Staged::new(rectangle.start))) };
            body(step as usize, staged);
            ring.finish(&held);
        }
    }
}

/// Returns `origins`, or panics unless each column is a multiple of 16.
#[inline(always)]
#[track_caller]
fn checked<const S: usize>(origins: Option<[Origin; S]>) -> Option<[Origin; S]> {
    let mut bits = 0;
    if let Some(origins) = &origins {
        each!(source < S => bits |= origins[source].0);
    }
    assert!(bits.is_multiple_of(TILE), "a staged rectangle starts at a column that is a multiple of 16");
    origins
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
        // SAFETY: the word is the address of the kernel's one pipeline's memory, and each thread decodes it once, before the
        // body runs.
        Pipeline { memory: unsafe { engine::set_up(words.take()) }, issued: 0, launch: PhantomData }
    }
}
