//! The product of large matrices, by a grid of blocks with pipelines.
//!
//! The product is cut into *patches*, and each block takes one after another. A *step* multiplies the next few depths of a
//! patch. The copies run some steps ahead, from one patch into the next, so they go on during an epilogue.

use core::num::NonZero;

use super::layout::{plus, start_of_tile};
use super::ring::{Origin, Ring};
use super::staged::Swizzled;
use super::{Accumulator, Element, Kind, Left, Matrices, Pipeline, Right, TILE, Tile, Transposed, in_turn};
use crate::abi::{BOX_ROW_BYTES, PIPELINE_THREADS};
use crate::platform::{self, pipeline as engine};

/// The rows of a patch.
const HEIGHT: usize = 128;

/// The sums that an epilogue gets at a time.
type Strip<T> = Accumulator<<T as Element>::Sum, 1, 4>;

/// The columns of a [`Strip`]. A patch has one, two or four times as many.
const STRIP_WIDTH: usize = 4 * TILE;

/// The rows of patches that are taken column by column, so that the blocks in flight share their factors in the cache.
const BAND: u32 = 16;

/// A factor of [`Pipeline::products`] with elements of type `T`: [`Matrices`], or their transposes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a factor with elements of `{T}`",
    note = "a pipeline multiplies `Matrices`, or what their `transposed` returns"
)]
pub trait Factor<T>: Stack<T> {}

/// The memory of a [`Factor`].
pub trait Stack<T>: Copy {
    const IS_TRANSPOSED: bool;

    fn matrices(&self) -> Matrices<'_, T>;
}

impl<T> Factor<T> for Matrices<'_, T> {}
impl<T> Factor<T> for Transposed<Matrices<'_, T>> {}

impl<T> Stack<T> for Matrices<'_, T> {
    const IS_TRANSPOSED: bool = false;

    inline!(matrices(&self) -> Matrices<'_, T> = *self;);
}

impl<T> Stack<T> for Transposed<Matrices<'_, T>> {
    const IS_TRANSPOSED: bool = true;

    inline!(matrices(&self) -> Matrices<'_, T> = self.0;);
}

/// Returns a number of blocks beyond which [`Pipeline::products`] has no work for more, given the product's size.
///
/// ```
/// assert_eq!(hipr_kernels::matrix::blocks_for_products(50, 100, 3), 3);
/// ```
pub fn blocks_for_products(width: usize, height: usize, layers: usize) -> usize {
    width.div_ceil(STRIP_WIDTH).saturating_mul(height.div_ceil(HEIGHT)).saturating_mul(layers)
}

/// The two factors of a product, left and then right, and its size.
pub struct Product<'a, T: Element> {
    factors: [Matrices<'a, T::Stored>; 2],
    /// Whether each factor's depth runs down the columns of its memory, and not along the rows.
    is_depth_down: [bool; 2],
    /// The product's height and then its width, which the left and the right factor give it.
    sides: [usize; 2],
    depth: usize,
    layers: usize,
}

impl<'a, T: Element> Product<'a, T> {
    #[inline(always)]
    #[track_caller]
    pub fn new<A: Factor<T::Stored>, B: Factor<T::Stored>>(a: &'a A, b: &'a B) -> Self {
        let (a, b, is_depth_down) = (a.matrices(), b.matrices(), [A::IS_TRANSPOSED, !B::IS_TRANSPOSED]);
        let (depth, height) = turned(is_depth_down[0], (a.width(), a.height()));
        let (other_depth, width) = turned(is_depth_down[1], (b.width(), b.height()));
        let layers = if a.depth() == 1 { b.depth() } else { a.depth() };
        if !platform::is_abandoned() {
            assert!(depth == other_depth, "the left factor's columns are not as many as the right factor's rows");
            assert!(b.depth() == layers || b.depth() == 1, "the factors have different numbers of layers");
        }
        Self { factors: [a, b], is_depth_down, sides: [height, width], depth, layers }
    }

    /// Computes this block's patches, in the way that suits the device and the type.
    #[inline(always)]
    #[track_caller]
    pub fn run(&self, pipeline: &mut Pipeline<'_>, epilogue: impl FnMut(Origin, Strip<T>)) {
        if platform::is_abandoned() {
            return;
        }
        if engine::has_wgmma_for(T::KIND, self.is_depth_down[0] | self.is_depth_down[1]) {
            self.by_wgmma(pipeline, epilogue);
        } else if const { matches!(T::KIND, Kind::F64) } {
            self.by_fragments::<1, 1>(pipeline, epilogue);
        } else if const { matches!(T::KIND, Kind::Tf32) } {
            self.by_fragments::<2, 1>(pipeline, epilogue);
        } else if const { matches!(T::KIND, Kind::I8) } {
            self.by_fragments::<2, 4>(pipeline, epilogue);
        } else {
            self.by_fragments::<2, 2>(pipeline, epilogue);
        }
    }

    /// Each four waves compute 64 rows of a patch of 256 columns, while the products of the step before are still in flight.
    #[inline(always)]
    #[track_caller]
    fn by_wgmma(&self, pipeline: &mut Pipeline<'_>, mut epilogue: impl FnMut(Origin, Strip<T>)) {
        let depth = BOX_ROW_BYTES / size_of::<T::Stored>();
        let (mut cursor, mut ring) = self.begin(pipeline, 4 * STRIP_WIDTH, depth);
        let (patches, wave) = (cursor.patches, ring.wave);
        ring.publish(ring.stages().wrapping_sub(2));
        for patch in patches.of_block() {
            let mut sums = Accumulator::<T::Sum, 1, 16>::zero();
            engine::meet_block();
            engine::pin(&mut sums.tiles[0]);
            for _ in 0..patches.steps {
                // SAFETY: the whole block is here and cannot panic, and agrees on the steps. A stage is filled again only after
                // every wave has waited for the products that read it. Nothing else uses the sums before the last wait.
                unsafe {
                    let [a, b] = ring.next();
                    engine::begin_products();
                    each!(part < 4 => {
                        let k = part.wrapping_mul(depth / 4);
                        let a = a.descriptor(turned(self.is_depth_down[0], (k, 0)));
                        let a = engine::advance(a, (wave / 4).wrapping_mul(64 * BOX_ROW_BYTES));
                        let b = b.descriptor(turned(self.is_depth_down[1], (k, 0)));
                        engine::multiply_staged(T::KIND, &mut sums.tiles[0], [a, b], self.is_depth_down);
                    });
                    engine::end_products();
                    engine::wait_for_products(1);
                    ring.publish(ring.stages().wrapping_sub(3));
                    engine::rejoin_block();
                    ring.start(cursor.next(self));
                }
            }
            // SAFETY: the whole block is still here.
            unsafe { engine::wait_for_products(0) };
            engine::pin(&mut sums.tiles[0]);
            let corner = |strip: usize| start_of_tile(strip.wrapping_mul(4), wave);
            self.hand_over(sums.tiles[0].as_chunks().0, patches.origin(patch), corner, &mut epilogue);
        }
    }

    /// Each 32 lanes compute `M` strips of a patch, one below the other, so a wave of 64 has two such parts. The patch is `M`
    /// strips wide, and a step is `K` tiles deep.
    #[inline(always)]
    #[track_caller]
    fn by_fragments<const M: usize, const K: usize>(
        &self,
        pipeline: &mut Pipeline<'_>,
        mut epilogue: impl FnMut(Origin, Strip<T>),
    ) {
        let (mut cursor, mut ring) = self.begin(pipeline, M * STRIP_WIDTH, K * TILE);
        let (patches, wave) = (cursor.patches, ring.wave);
        let parts = if platform::wave_size() == 64 { 2 } else { 1 };
        let corner = |strip: usize| start_of_tile(wave % M * 4, (wave / M).wrapping_mul(parts * M).wrapping_add(strip));
        for patch in patches.of_block() {
            let origin = patches.origin(patch);
            let mut sums = [Accumulator::<T::Sum, M, 4>::zero(); 2];
            // The CPU saves the work for tiles outside the product. On a GPU the branch would cost more than it saves.
            let is_needed = |part| platform::VENDOR.is_some() || self.has(plus((origin.0, origin.1), corner(part * M)));
            for _ in 0..patches.steps {
                ring.publish(ring.stages().wrapping_sub(2));
                engine::meet_block();
                // SAFETY: the barrier was a roll call, and every thread there has the same steps, so it has started this one.
                let (held, [a, b]) = unsafe { (ring.start(cursor.next(self)), ring.next()) };
                if is_needed(0) {
                    let right = Right(self.read::<4, K>(1, b, corner(0).0));
                    each!(part < 2 => if part < parts && is_needed(part) {
                        sums[part].multiply(&self.read::<M, K>(0, a, corner(part * M).1), &right);
                    });
                }
                ring.finish(&held);
            }
            let strips = [sums[0].tiles, sums[1].tiles];
            self.hand_over(&strips.as_flattened()[..parts * M], origin, corner, &mut epilogue);
        }
    }

    /// Cuts the product into patches of this `width`, and steps of this `depth`, and starts the block's first copies.
    #[inline(always)]
    #[track_caller]
    fn begin<'p>(
        &'p self,
        pipeline: &'p mut Pipeline<'_>,
        width: usize,
        depth: usize,
    ) -> (Cursor, Ring<'p, T::Stored, 2>) {
        let (rows, columns) = (self.sides[0].div_ceil(HEIGHT), self.sides[1].div_ceil(width));
        let count = rows.wrapping_mul(columns).saturating_mul(self.layers);
        assert!(count < 1 << 31, "the product is too large");
        let at_least_1 = |count: usize| NonZero::new(count as u32).unwrap_or(NonZero::<u32>::MIN);
        let steps = at_least_1(self.depth.div_ceil(depth)).get();
        let patches =
            Patches { rows: at_least_1(rows), columns: at_least_1(columns), count: count as u32, width, steps };
        let sizes = [turned(self.is_depth_down[0], (depth, HEIGHT)), turned(self.is_depth_down[1], (depth, width))];
        let mut ring = Ring::new(pipeline, self.factors, sizes, [steps, patches.count]);
        let patch = patches.first();
        let mut cursor = Cursor { patches, depth, patch, step: 0, origin: patches.origin(patch) };
        engine::call_roll();
        for _ in 0..platform::matrix::hidden(ring.stages().wrapping_sub(1)) {
            // SAFETY: patches and steps start at multiples of 16, and nothing has been able to panic since the roll call.
            let held = unsafe { ring.start(cursor.next(self)) };
            ring.finish(&held);
        }
        (cursor, ring)
    }

    /// Loads `LINES` tiles of the left factor's rows or the right factor's columns, from `line` on.
    #[inline(always)]
    fn read<const LINES: usize, const K: usize>(
        &self,
        factor: usize,
        from: Swizzled<T::Stored>,
        line: usize,
    ) -> Left<T, LINES, K> {
        Left::read(from, turned(self.is_depth_down[factor], (0, line)), self.is_depth_down[factor], false)
    }

    /// Calls the epilogue for each of up to four `strips` that starts inside the product. `corner` gives a strip's position in
    /// the patch, which is at `origin`.
    #[inline(always)]
    fn hand_over(
        &self,
        strips: &[[Tile; 4]],
        (x, y, z): Origin,
        corner: impl Fn(usize) -> (usize, usize),
        epilogue: &mut impl FnMut(Origin, Strip<T>),
    ) {
        let mut all = [[Tile::ZERO; 4]; 4];
        each!(strip < 4 => if let Some(tiles) = strips.get(strip) {
            all[strip] = *tiles;
        });
        in_turn(all, strips.len(), |strip, tiles| {
            let (x, y) = plus((x, y), corner(strip));
            if self.has((x, y)) {
                epilogue((x, y, z), Accumulator::new([tiles]));
            }
        });
    }

    #[inline(always)]
    fn has(&self, (x, y): (usize, usize)) -> bool {
        (y < self.sides[0]) & (x < self.sides[1])
    }
}

/// Swaps the two numbers of a position or a size, if `is_turned`.
#[inline(always)]
fn turned(is_turned: bool, (x, y): (usize, usize)) -> (usize, usize) {
    if is_turned { (y, x) } else { (x, y) }
}

/// The patches of a product, in the order that blocks take them.
#[derive(Clone, Copy)]
struct Patches {
    rows: NonZero<u32>,
    columns: NonZero<u32>,
    /// The number in all layers, which is below 2^31.
    count: u32,
    /// The columns of one patch.
    width: usize,
    /// The steps of one patch.
    steps: u32,
}

impl Patches {
    /// The calling block's first patch, which may be past the last.
    #[inline(always)]
    fn first(self) -> u32 {
        platform::block_rank().min(1 << 31) as u32
    }

    /// The calling block's patch after this one, which must exist.
    #[inline(always)]
    fn after(self, patch: u32) -> u32 {
        patch.wrapping_add(platform::block_count().min(1 << 31) as u32)
    }

    #[inline(always)]
    fn of_block(self) -> impl Iterator<Item = u32> {
        let mut patch = self.first();
        core::iter::from_fn(move || {
            let own = (patch < self.count).then_some(patch)?;
            patch = self.after(own);
            Some(own)
        })
    }

    /// The position in the product of a patch's first element.
    #[inline(always)]
    fn origin(self, patch: u32) -> Origin {
        let (in_layer, in_band) = (
            self.rows.saturating_mul(self.columns),
            self.columns.saturating_mul(const { NonZero::new(BAND).unwrap() }),
        );
        let (layer, patch) = (patch / in_layer, patch % in_layer);
        let (top, patch) = ((patch / in_band).wrapping_mul(BAND), patch % in_band);
        let rows = NonZero::new(self.rows.get().wrapping_sub(top).min(BAND)).unwrap_or(NonZero::<u32>::MIN);
        let (column, row) = (patch / rows, top.wrapping_add(patch % rows));
        (column.wrapping_mul(self.width as u32) as usize, row.wrapping_mul(HEIGHT as u32) as usize, layer as usize)
    }
}

/// The step whose copies start next.
struct Cursor {
    patches: Patches,
    /// The depth of one step.
    depth: usize,
    patch: u32,
    step: u32,
    /// The origin of `patch`.
    origin: Origin,
}

impl Cursor {
    /// Returns where the step's rectangles are in the factors, and goes on to the next. Returns `None` after the block's last.
    #[inline(always)]
    fn next<T: Element>(&mut self, product: &Product<'_, T>) -> Option<[Origin; 2]> {
        if self.patch >= self.patches.count {
            return None;
        }
        let (k, (x, y, z)) = (self.step.wrapping_mul(self.depth as u32) as usize, self.origin);
        let place = |factor: usize, line: usize| {
            let (x, y) = turned(product.is_depth_down[factor], (k, line));
            (x, y, if product.factors[factor].depth() == 1 { 0 } else { z })
        };
        self.step = self.step.wrapping_add(1);
        if self.step == self.patches.steps {
            (self.patch, self.step) = (self.patches.after(self.patch), 0);
            self.origin = self.patches.origin(self.patch);
        }
        Some([place(0, y), place(1, x)])
    }
}

const _: () = assert!(PIPELINE_THREADS == 256, "the waves' parts of a patch are worked out for this many threads");
