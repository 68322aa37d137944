//! The twins. `benches/baselines/twins.cu` has each in C++, with the same algorithm and no bounds checks.

hipr::module_file!();

use hipr::prelude::*;

/// Four floats, loaded and stored in one instruction.
pub type Quad = Vector4<f32>;

/// Computes `y = a * x + y`.
#[kernel]
pub fn saxpy(a: f32, x: &[Quad], mut y: Disjoint<Quad>) {
    if let Some(y) = y.first_mut() {
        *y = x[grid_rank()].zip_map(*y, |x, y| a.mul_add(x, y));
    }
}

/// Adds the sum of `x` to `total`.
#[kernel]
pub fn sum(x: &[Quad], total: Cells<f32>, partials: Shared<f32, 8>) {
    let (block, wave) = (this_block(), this_wave());
    let mut sum = 0.0;
    for i in grid_stride(x.len()) {
        sum += (x[i].x + x[i].y) + (x[i].z + x[i].w);
    }
    for step in 0..wave_size().ilog2() {
        sum += wave.shuffle_xor(sum, 1 << step);
    }
    if wave.lane() == 0 {
        partials.set(wave.id(), sum);
    }
    block.sync();
    if block.rank() == 0 {
        total.fetch_add(0, (0..wave.count()).map(|wave| partials.get(wave)).sum());
    }
}

/// Transposes `from` in tiles of 32 × 32, so that both the reads and the writes run along rows.
#[kernel(block = (32, 8))]
pub fn transpose(from: &[f32], mut to: Disjoint2d<f32, 1, 4>, staged: Shared<f32, { 32 * 33 }>) {
    let block = this_block();
    let [tx, ty, _] = block.thread_index();
    let (rows, columns) = (to.width(), to.height());
    let from = Slice2d::new(from, columns, rows);
    let Some(mut tile) = to.tiles().next() else { return };
    let (first_row, first_column) = tile.origin();
    // All four loads are under way before the first is needed.
    let values = [0, 8, 16, 24].map(|down| {
        let (row, column) = (first_row + ty + down, first_column + tx);
        from.get(column, row).copied().unwrap_or(0.0)
    });
    for (j, value) in values.into_iter().enumerate() {
        // A pitch of 33 puts each column's elements in different banks of shared memory.
        staged.set((ty + 8 * j) * 33 + tx, value);
    }
    block.sync();
    tile.for_each(|(_, j), _, to| *to = staged.get(tx * 33 + ty + 8 * j));
}

/// Adds the count of each byte value in `bytes` to the 256 `bins`.
#[kernel]
pub fn histogram(bytes: &[Vector4<u32>], bins: Cells<u32>, local: Shared<u32, 256>) {
    let block = this_block();
    local.set(block.rank(), 0);
    block.sync();
    for i in grid_stride(bytes.len()) {
        for word in bytes[i].to_array() {
            for byte in word.to_le_bytes() {
                local.fetch_add(usize::from(byte), 1);
            }
        }
    }
    block.sync();
    bins.fetch_add(block.rank(), local.get(block.rank()));
}

/// Computes one step of diffusion with a five-point stencil. Reads beyond an edge are clamped to it.
#[kernel(block = (32, 8))]
pub fn stencil(rate: f32, from: &[Quad], to: Disjoint2d<Quad>) {
    let (width, height) = (to.width(), to.height());
    let from = Slice2d::new(from, width, height);
    for ((x, y), to) in to {
        let centre = from[(x, y)];
        let above = from[(x, y.saturating_sub(1))];
        let below = from[(x, if y + 1 < height { y + 1 } else { y })];
        let left = if x > 0 { from[(x - 1, y)].w } else { centre.x };
        let right = if x + 1 < width { from[(x + 1, y)].x } else { centre.w };
        let beside = Quad::new(left + centre.y, centre.x + centre.z, centre.y + centre.w, centre.z + right);
        *to = centre
            .zip_map(beside + (above + below), |centre, around| rate.mul_add(centre.mul_add(-4.0, around), centre));
    }
}

/// The term that [`nbody`] adds to each squared distance, so that the pull between close bodies stays finite.
pub const SOFTENING: f32 = 0.01;

/// Computes the gravitational pull on each body from all of them. A body is its position, then its mass.
#[kernel(min_blocks = 4)]
pub fn nbody(bodies: &[Quad], mut pulls: Disjoint<Quad>, staged: Shared<Quad, 256>) {
    let block = this_block();
    let body = |i: usize| bodies.get(i).copied().unwrap_or(Quad::splat(0.0));
    let me = body(grid_rank());
    let mut pull = Quad::splat(0.0);
    for tile in 0..bodies.len().div_ceil(256) {
        staged.set(block.rank(), body(tile * 256 + block.rank()));
        block.sync();
        // The inner loop is unrolled, as with `#pragma unroll 16`. A `usize` counter would take two registers.
        for first in (0..256u32).step_by(16) {
            for j in 0..16 {
                let other = staged.get((first + j) as usize);
                let (dx, dy, dz) = (other.x - me.x, other.y - me.y, other.z - me.z);
                let inverse = hipr::fast::rsqrt(dx.mul_add(dx, dy.mul_add(dy, dz.mul_add(dz, SOFTENING))));
                let scale = (other.w * inverse) * (inverse * inverse);
                pull = Quad::new(dx.mul_add(scale, pull.x), dy.mul_add(scale, pull.y), dz.mul_add(scale, pull.z), 0.0);
            }
        }
        block.sync();
    }
    if let Some(out) = pulls.first_mut() {
        *out = pull;
    }
}

/// Computes `c = a * b` in tiles of 128 × 128, with 8 × 8 sums a thread. The sides of `c` must be multiples of 128, and
/// `depth`, the side that `a` and `b` share, a multiple of 8.
#[kernel(block = (16, 16), min_blocks = 2)]
pub fn sgemm(
    depth: usize,
    a: &[Quad],
    b: &[Quad],
    mut c: Disjoint2d<Quad, 2, 8>,
    staged_a: Shared<f32, { 8 * 128 }>,
    staged_b: Shared<Quad, { 8 * 32 }>,
) {
    let block = this_block();
    let (rank, [tx, ty, _], width) = (block.rank(), block.thread_index(), c.width());
    let Some(mut tile) = c.tiles().next() else { return };
    let (left, top) = tile.origin();

    // A thread's rows are 16 apart. Staging them side by side lets it read four at once.
    let slot = rank / 2;
    let row = slot % 64 / 4 + 16 * (slot / 64 * 4 + slot % 4);
    let (slabs_of_a, _) = a[(top + row) * (depth / 4)..][..depth / 4].as_chunks::<2>();

    let mut sums = [[Quad::splat(0.0); 2]; 8];
    for (a, b) in slabs_of_a.iter().zip(b[..depth * width].chunks_exact(8 * width)) {
        let (next_a, next_b) = (a[rank % 2], b[rank / 32 * width + left + rank % 32]);
        for (k, value) in next_a.to_array().into_iter().enumerate() {
            staged_a.set((rank % 2 * 4 + k) * 128 + slot, value);
        }
        staged_b.set(rank, next_b);
        block.sync();
        for k in 0..8 {
            let column = [0, 16].map(|half| staged_a.cast::<Quad>().get(k * 32 + half + ty).to_array());
            let row = [0, 16].map(|half| staged_b.get(k * 32 + half + tx));
            for j in 0..8 {
                for i in 0..2 {
                    sums[j][i] = row[i].zip_map(sums[j][i], |b, sum| column[j / 4][j % 4].mul_add(b, sum));
                }
            }
        }
        block.sync();
    }
    tile.for_each(|(i, j), _, c| *c = sums[j][i]);
}
