//! The stages of a pipeline, which are filled and used in turn.
//!
//! A *stage* holds one rectangle of each source. While the block uses one, the copies to the others are under way, by the
//! first of these that the device and the source allow:
//!
//! 1. Hopper's copy engine. A thread of each wave starts some of the copies, and every thread waits for them at an `mbarrier`.
//! 2. `cp.async`, by which each thread copies *chunks* of 16 bytes.
//! 3. Each thread loads its chunks before the block's step, and stores them after it.
//! 4. Each thread gathers its chunks element by element, at once.
//!
//! Nothing here panics, so a thread that has passed a roll call is sure to start the copies that the others wait for.

use bytemuck::Pod;

use super::source::Addressed;
use super::staged::Swizzled;
use super::{Matrices, Pipeline, Tile};
use crate::Slice2d;
use crate::abi::{BOX_ROW_BYTES, BOX_ROWS, PIPELINE_THREADS};
use crate::platform::{self, Purpose, Step, matrix as unit, pipeline as engine};

/// The most stages that a ring has.
const MOST_STAGES: usize = engine::BARRIERS as usize;

/// The bytes that a thread copies at a time.
const CHUNK: usize = 16;

/// The bytes of a box, which the copy engine moves at a time. A panel is some boxes, one below the other.
const BOX_BYTES: usize = BOX_ROWS * BOX_ROW_BYTES;

/// The most chunks of one rectangle that a thread holds in its registers. That is enough for the largest stage of a device
/// that has no asynchronous copies.
const MOST_HELD: usize = 6;

/// The column, the row and the layer of a rectangle's first element.
pub type Origin = (usize, usize, usize);

/// The stages for rectangles of `S` sources.
pub struct Ring<'a, T, const S: usize> {
    memory: *mut u8,
    sources: [Matrices<'a, T>; S],
    /// The width and height of each source's rectangle.
    sizes: [(usize, usize); S],
    /// Whether the copy engine fills the stages.
    is_mapped: bool,
    /// The index of the calling thread's wave.
    pub wave: usize,
    /// The stage to fill next, and the one to use next.
    filling: u32,
    using: u32,
    /// How many stages the copy engine has been asked to fill in this launch, and how many of those have been waited for.
    issued: &'a mut u32,
    awaited: u32,
}

/// The chunks that a thread has loaded and not yet stored.
pub struct Held<const S: usize> {
    stage: u32,
    chunks: [[Tile; MOST_HELD]; S],
    is_loaded: [bool; S],
}

impl<const S: usize> Held<S> {
    pub const NONE: Self = Self { stage: 0, chunks: [[Tile::ZERO; _]; _], is_loaded: [false; _] };
}

impl<'a, T: Pod, const S: usize> Ring<'a, T, S> {
    /// Divides a pipeline's memory into stages, of which there must be room for two. It waits for the whole block, and fails
    /// the launch unless all its threads pass the same `counts`, and agree on whether the copy engine can be used.
    #[inline(always)]
    #[track_caller]
    pub fn new<const C: usize>(
        pipeline: &'a mut Pipeline<'_>,
        sources: [Matrices<'a, T>; S],
        sizes: [(usize, usize); S],
        counts: [u32; C],
    ) -> Self {
        let mut is_mapped = engine::has_copy_engine();
        each!(source < S => {
            let (width, height) = sizes[source];
            let is_boxes = width.wrapping_mul(size_of::<T>()).is_multiple_of(BOX_ROW_BYTES) && height.is_multiple_of(BOX_ROWS);
            is_mapped &= is_boxes & sources[source].tensor_map().is_some();
        });
        // A barrier's check tells ranks apart by their low 24 bits.
        let agree = |half: u32| Purpose::of::<()>(Step::Matrix).with_rank((half << 1 | u32::from(is_mapped)) as usize);
        for count in counts {
            platform::sync_block(agree(count & 0xffff));
            platform::sync_block(agree(count >> 16));
        }
        let (memory, awaited) = (pipeline.memory, pipeline.issued);
        Self {
            memory,
            sources,
            sizes,
            is_mapped,
            wave: engine::wave_index(),
            filling: 0,
            using: 0,
            issued: &mut pipeline.issued,
            awaited,
        }
    }

    /// The number of stages, which is at least 2.
    #[inline(always)]
    pub fn stages(&self) -> u32 {
        engine::capacity().checked_div(self.bytes_before(S)).unwrap_or(0).min(MOST_STAGES) as u32
    }

    /// Starts to fill the next stage, which no thread may still be using. Elements outside a source become zeros. With no
    /// `origins`, it only keeps the count of copies in step.
    ///
    /// # Safety
    ///
    /// Each origin's column must be a multiple of 16. No thread may have been able to end since the block's last roll call.
    #[inline(always)]
    pub unsafe fn start(&mut self, origins: Option<[Origin; S]>) -> Held<S> {
        let mut held = Held { stage: self.filling, ..Held::NONE };
        self.filling = self.after(self.filling);
        if self.is_mapped {
            if let Some(origins) = origins {
                self.start_engine(held.stage, origins);
            }
            return held;
        }
        if let Some(origins) = origins {
            let rank = rank_at(held.stage);
            each!(source < S => {
                let (x, y, z) = origins[source];
                let matrices = self.sources[source];
                let layer = if z < matrices.depth() { matrices.layer(z) } else { Slice2d::new(&[], 0, 0) };
                let to = self.rectangle(held.stage, source);
                held.is_loaded[source] = copy(layer, (x, y), to, rank, &mut held.chunks[source]);
            });
        }
        engine::end_copies();
        held
    }

    /// Stores the chunks that [`start`](Self::start) has loaded.
    #[inline(always)]
    pub fn finish(&self, held: &Held<S>) {
        let rank = rank_at(held.stage);
        each!(source < S => if held.is_loaded[source] {
            let to = self.rectangle(held.stage, source);
            each!(index < MOST_HELD => if let Some((corner, offset)) = chunk(to, rank, index) {
                // SAFETY: the chunk is aligned and inside the rectangle.
                unsafe { store_chunk(to.address(corner, offset), &held.chunks[source][index]) };
            });
        });
    }

    /// Waits for this thread's copies to all but the last `pending` stages that were started. The block's next barrier
    /// then makes them visible.
    #[inline(always)]
    pub fn publish(&self, pending: u32) {
        if !self.is_mapped {
            engine::publish_copies(pending);
        }
    }

    /// Returns the rectangles of the next stage, once the copy engine has filled it. Any other copies to it must have been
    /// published.
    ///
    /// # Safety
    ///
    /// The whole block must be sure to have started the stage.
    #[inline(always)]
    pub unsafe fn next(&mut self) -> [Swizzled<T>; S] {
        if self.is_mapped {
            // SAFETY: the caller ensures that the copies were started, so the wait ends.
            unsafe { engine::wait_for_boxes(self.awaited) };
            self.awaited = self.awaited.wrapping_add(1);
        }
        let mut rectangles = [self.rectangle(self.using, 0); S];
        each!(source < S => rectangles[source] = self.rectangle(self.using, source));
        self.using = self.after(self.using);
        rectangles
    }

    /// Has the copy engine fill a stage.
    #[inline(always)]
    fn start_engine(&mut self, stage: u32, origins: [Origin; S]) {
        let number = *self.issued;
        *self.issued = number.wrapping_add(1);
        if platform::thread_rank() == 0 {
            // SAFETY: the block has waited for the fill that last used this barrier. The boxes cover the stage exactly.
            unsafe { engine::expect_boxes(number, self.bytes_before(S) as u32) };
        }
        // Starting a box takes a while, so the waves take them in turn.
        let waves = PIPELINE_THREADS / platform::wave_size();
        each!(source < S => {
            let (to, (x, y, z)) = (self.rectangle(stage, source), origins[source]);
            let (boxes, down) = ((to.bytes() / BOX_BYTES) as u32, (to.height / BOX_ROWS).max(1) as u32);
            let first = (self.wave as u32).wrapping_sub((self.bytes_before(source) / BOX_BYTES) as u32) % waves;
            for round in 0..boxes.div_ceil(waves) {
                let index = round.wrapping_mul(waves).wrapping_add(first);
                if index < boxes {
                    // A map has no side above 2^30, so a box beyond that is all zeros wherever it is.
                    let [x, y, z] = [x.min(1 << 30) as u32, y.min(1 << 30) as u32, z.min(1 << 30) as u32];
                    let x = x.wrapping_add((index / down).wrapping_mul((BOX_ROW_BYTES / size_of::<T>()) as u32));
                    let y = y.wrapping_add((index % down).wrapping_mul(BOX_ROWS as u32));
                    let room = to.start.cast::<u8>().wrapping_add(index.wrapping_mul(BOX_BYTES as u32) as usize);
                    // SAFETY: the whole wave is here, the block has finished with the stage, and each source has a map.
                    unsafe { engine::copy_box(number, room, self.sources[source].tensor_map().unwrap_unchecked(), [x, y, z]) };
                }
            }
        });
    }

    #[inline(always)]
    fn after(&self, stage: u32) -> u32 {
        if stage.wrapping_add(1) == self.stages() { 0 } else { stage.wrapping_add(1) }
    }

    /// The bytes that the rectangles of the first `sources` take in a stage.
    #[inline(always)]
    fn bytes_before(&self, sources: usize) -> usize {
        let mut elements = 0usize;
        each!(source < S => if source < sources {
            elements = elements.wrapping_add(self.sizes[source].0.wrapping_mul(self.sizes[source].1));
        });
        elements.wrapping_mul(size_of::<T>())
    }

    #[inline(always)]
    fn rectangle(&self, stage: u32, source: usize) -> Swizzled<T> {
        let stage = self.memory.wrapping_add(stage.wrapping_mul(self.bytes_before(S) as u32) as usize);
        let (width, height) = self.sizes[source];
        Swizzled { start: stage.wrapping_add(self.bytes_before(source)).cast(), width, height }
    }
}

/// The calling thread's rank, for its copies to a `stage`.
///
/// What follows from it is worked out again at each step. Hoisted, it would take dozens of registers from the products.
#[inline(always)]
fn rank_at(stage: u32) -> usize {
    (unit::anchored(platform::thread_rank(), stage) % PIPELINE_THREADS) as usize
}

/// The position in a rectangle of one of a thread's chunks, as a part that is the same for all of them and a
/// constant. Returns `None` if the thread has no such chunk.
#[inline(always)]
fn chunk<T: Pod>(rectangle: Swizzled<T>, rank: usize, index: usize) -> Option<((usize, usize), (usize, usize))> {
    let threads = PIPELINE_THREADS as usize;
    let shift = (rectangle.width.wrapping_mul(size_of::<T>()) / CHUNK).trailing_zeros();
    let corner = ((rank & !(usize::MAX << shift)).wrapping_mul(CHUNK / size_of::<T>()), rank >> shift);
    let (first, count) = (index.wrapping_mul(threads), rectangle.bytes() / CHUNK);
    let exists = first.wrapping_add(threads) <= count || rank < count.saturating_sub(first);
    exists.then_some((corner, (0, index.wrapping_mul(threads >> shift))))
}

/// Starts the calling thread's part of a copy of the rectangle at `origin`. Returns whether it has left its chunks in `held`.
#[inline(always)]
fn copy<T: Pod>(
    from: Slice2d<'_, T>,
    origin: (usize, usize),
    to: Swizzled<T>,
    rank: usize,
    held: &mut [Tile; MOST_HELD],
) -> bool {
    let (len, count) = (CHUNK / size_of::<T>(), to.bytes().div_ceil(CHUNK * PIPELINE_THREADS as usize));
    let (width, height) = (from.width().saturating_sub(origin.0), from.height().saturating_sub(origin.1));
    let is_aligned = unit::MOVES_UNALIGNED_RUNS || from.address_bits(0).is_multiple_of(CHUNK);
    let is_by_chunks = unit::MOVES_RUNS && is_aligned & ((width >= to.width) | width.is_multiple_of(len));
    let find = |corner: (usize, usize), offset: (usize, usize)| {
        let is_inside = (corner.0 < width) & (corner.1.wrapping_add(offset.1) < height);
        (from.address(super::layout::plus(origin, corner), offset), is_inside)
    };
    if is_by_chunks && !engine::has_async_copies() {
        each!(index < MOST_HELD => if let Some((corner, offset)) = chunk(to, rank, index) && let (address, true) = find(corner, offset) {
            // SAFETY: the chunk is inside the matrix, and as aligned as the device needs.
            unsafe { unit::load_run(address, len, &mut held[index], 0) };
        });
        return true;
    }
    if is_by_chunks {
        // Beside a copy engine this way is seldom taken, so it is kept short.
        for index in 0..if engine::has_copy_engine() { unit::hidden(count as u32) as usize } else { count } {
            let Some((corner, offset)) = chunk(to, rank, index) else { continue };
            let (address, is_inside) = find(corner, offset);
            // SAFETY: the chunk is aligned on both sides, inside the rectangle, and read only if it is inside the matrix.
            unsafe { engine::copy_chunk(to.address(corner, offset).cast(), address.cast(), is_inside) };
        }
        return false;
    }
    for index in 0..unit::hidden(count as u32) as usize {
        let Some((corner, offset)) = chunk(to, rank, index) else { continue };
        let (mut values, (address, is_inside)) = (Tile::ZERO, find(corner, offset));
        let present = if is_inside { width.wrapping_sub(corner.0) } else { 0 };
        for element in 0..len {
            if element < present {
                // SAFETY: the element is inside the matrix.
                values.set(element, unsafe { address.add(element).read() });
            }
        }
        // SAFETY: the chunk is aligned and inside the rectangle.
        unsafe { store_chunk(to.address(corner, offset), &values) };
    }
    false
}

/// Stores the first 16 bytes of `values`.
///
/// # Safety
///
/// `address` must be that of a chunk in a pipeline's memory.
#[inline(always)]
unsafe fn store_chunk<T: Pod>(address: *mut T, values: &Tile) {
    // SAFETY: the caller ensures that these 16 bytes are aligned and may be written.
    unsafe {
        if unit::MOVES_RUNS {
            platform::store(address.cast(), values.get::<crate::Vector4<u32>>(0));
        } else {
            (0..CHUNK / size_of::<T>()).for_each(|element| platform::store(address.add(element), values.get(element)));
        }
    }
}
