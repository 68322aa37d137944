//! Well-known kernels, each in the plainest form that hipr has for it. `benches/baselines/natural.cu` has their twins.
//!
//! C++ fuses multiplications and additions unasked, so a kernel with much arithmetic is marked `fma`.

hipr::module_file!();

use hipr::prelude::*;

/// The README's kernel.
#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y {
        *y += a * x[i];
    }
}

/// Layer normalisation, with 32 threads for each row, as in llm.c.
#[kernel(fma)]
pub fn layernorm(
    x: Slice2d<f32>,
    weights: &[f32],
    biases: &[f32],
    out: DisjointRows<f32, Tile<32>>,
    means: PerRow<f32, Tile<32>>,
    scales: PerRow<f32, Tile<32>>,
) {
    let tile = this_tile::<32>();
    for (row, (out, mean_out, scale_out)) in together((out, means, scales)) {
        let x = x.row(row);
        let average = |sum: f32| tile.reduce(sum, |a, b| a + b) / x.len() as f32;
        let mean = average(tile.stride(x.len()).map(|i| x[i]).sum());
        let variance = average(tile.stride(x.len()).map(|i| (x[i] - mean) * (x[i] - mean)).sum());
        let scale = (variance + 1e-5).rsqrt();
        mean_out.set(mean);
        scale_out.set(scale);
        for (i, out) in out {
            *out = scale * (x[i] - mean) * weights[i] + biases[i];
        }
    }
}

/// The online softmax of Milakov and Gimelshein, with a block for each row.
#[kernel(block = 512, fma)]
pub fn softmax(x: Slice2d<f32>, out: DisjointRows<f32, Block>) {
    let block = this_block();
    let merge = |(max1, sum1): (f32, f32), (max2, sum2): (f32, f32)| {
        let max = max1.max(max2);
        (max, sum1 * (max1 - max).exp() + sum2 * (max2 - max).exp())
    };
    for (row, out) in out {
        let x = x.row(row);
        let mine = block.stride(x.len()).map(|i| (x[i], 1.0)).fold((f32::MIN, 0.0), merge);
        let (max, sum) = block.reduce(mine, merge);
        for (i, out) in out {
            *out = (x[i] - max).exp() / sum;
        }
    }
}

/// The length of a query, a key and a value.
pub const HEAD: usize = 64;
/// The queries in a block.
pub const QUERIES: usize = 128;
/// The keys that a block stages at once.
const KEYS: usize = 32;

/// Causal attention over sequences of `len` tokens, by FlashAttention's recurrence, with a thread for each query.
#[kernel(block = QUERIES, fma)]
pub fn attention(
    queries: &[[f32; HEAD]],
    keys: &[f32],
    values: &[f32],
    len: usize,
    mut out: Disjoint<[f32; HEAD]>,
    staged_keys: Shared2d<f32, HEAD, KEYS>,
    staged_values: Shared2d<f32, HEAD, KEYS>,
) {
    let block = this_block();
    let (sequence, position) = (grid_rank() / len, grid_rank() % len);
    let query = queries[grid_rank()];
    let (mut total, mut max, mut sum) = ([0.0f32; HEAD], f32::MIN, 0.0f32);
    for start in (0..block.id() * QUERIES % len + QUERIES).step_by(KEYS) {
        for i in block.stride(KEYS * HEAD) {
            staged_keys.flat().set(i, keys[(sequence * len + start) * HEAD + i]);
            staged_values.flat().set(i, values[(sequence * len + start) * HEAD + i]);
        }
        block.sync();
        for j in 0..KEYS {
            if start + j <= position {
                let score = 0.125 * (0..HEAD).map(|d| query[d] * staged_keys.get(d, j)).sum::<f32>();
                let new_max = max.max(score);
                let (scale, weight) = ((max - new_max).exp(), (score - new_max).exp());
                sum = sum * scale + weight;
                for (d, total) in total.iter_mut().enumerate() {
                    *total = *total * scale + weight * staged_values.get(d, j);
                }
                max = new_max;
            }
        }
        block.sync();
    }
    *out.first_mut().unwrap() = total.map(|total| total / sum);
}

/// A matrix of halves times a vector, with 32 threads for each row, as in llama.cpp.
#[kernel]
pub fn gemv(weights: Slice2d<Vector2<f16>>, x: &[Vector2<f16>], y: PerRow<f16, Tile<32>>) {
    let tile = this_tile::<32>();
    for (row, y) in y {
        let weights = weights.row(row);
        let sum = tile.stride(x.len()).fold(0.0, |sum, i| weights[i].dot_add(x[i], sum));
        y.set(f16::from_f32(tile.reduce(sum, |a, b| a + b)));
    }
}

/// A product of matrices of halves in tiles of 64 × 64, with 4 × 4 sums a thread. The sides are multiples of 64.
#[kernel(block = (16, 16), fma)]
pub fn gemm(
    a: Slice2d<f16>,
    b: Slice2d<f16>,
    mut c: Disjoint2d<f16, 4, 4>,
    staged_a: Shared2d<f32, 65, 16>,
    staged_b: Shared2d<f32, 64, 16>,
) {
    let block = this_block();
    let [tx, ty, _] = block.thread_index();
    for mut tile in c.tiles() {
        let (left, top) = tile.origin();
        let mut sums = [[0.0f32; 4]; 4];
        for first in (0..a.width()).step_by(16) {
            for i in block.stride(1024) {
                staged_a.set(i / 16, i % 16, a[(first + i % 16, top + i / 16)].to_f32());
                staged_b.set(i % 64, i / 64, b[(left + i % 64, first + i / 64)].to_f32());
            }
            block.sync();
            for k in 0..16 {
                for (j, sums) in sums.iter_mut().enumerate() {
                    for (i, sum) in sums.iter_mut().enumerate() {
                        *sum += staged_a.get(ty + 16 * j, k) * staged_b.get(tx + 16 * i, k);
                    }
                }
            }
            block.sync();
        }
        tile.for_each(|(i, j), _, c| *c = f16::from_f32(sums[j][i]));
    }
}

/// A step of the AdamW optimiser, as in llm.c. `c1` and `c2` correct the bias of the two moments.
#[kernel(fma)]
pub fn adamw(
    gradients: &[f32],
    rate: f32,
    c1: f32,
    c2: f32,
    weights: Disjoint<f32>,
    m: Disjoint<f32>,
    v: Disjoint<f32>,
) {
    for (i, (weight, m, v)) in together((weights, m, v)) {
        let gradient = gradients[i];
        *m = 0.9 * *m + 0.1 * gradient;
        *v = 0.999 * *v + 0.001 * gradient * gradient;
        *weight -= rate * (*m / c1 / ((*v / c2).sqrt() + 1e-8) + 0.01 * *weight);
    }
}

/// Bell and Garland's scalar product of a CSR matrix and a vector, with a thread for each row.
#[kernel(fma)]
pub fn spmv(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: Disjoint<f32>) {
    for (row, y) in y {
        *y = (starts[row] as usize..starts[row + 1] as usize).map(|j| values[j] * x[columns[j] as usize]).sum();
    }
}

/// Their vector product, with eight threads for each row.
#[kernel(fma)]
pub fn spmv_vector(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: PerRow<f32, Tile<8>>) {
    let tile = this_tile::<8>();
    for (row, y) in y {
        let entries = starts[row] as usize..starts[row + 1] as usize;
        let sum: f32 = tile.stride(entries).map(|j| values[j] * x[columns[j] as usize]).sum();
        y.set(tile.reduce(sum, |a, b| a + b));
    }
}

/// Parboil's seven-point stencil, on the inside of a box.
#[kernel(block = (32, 4, 2), fma)]
pub fn stencil_3d(c0: f32, c1: f32, a: Slice3d<f32>, out: Disjoint3d<f32>) {
    let (width, height, depth) = (a.width(), a.height(), a.depth());
    for ((x, y, z), out) in out {
        if x > 0 && y > 0 && z > 0 && x + 1 < width && y + 1 < height && z + 1 < depth {
            let around = a[(x, y, z + 1)]
                + a[(x, y, z - 1)]
                + a[(x, y + 1, z)]
                + a[(x, y - 1, z)]
                + a[(x + 1, y, z)]
                + a[(x - 1, y, z)];
            *out = around * c1 - a[(x, y, z)] * c0;
        }
    }
}

/// A step of Rodinia's thermal simulation. The edges are insulated.
#[kernel(block = (32, 8), fma)]
pub fn hotspot(step: f32, power: &[f32], heat: &[f32], out: Disjoint2d<f32>) {
    let (width, height) = (out.width(), out.height());
    for ((x, y), out) in out {
        let i = y * width + x;
        let here = heat[i];
        let north = if y > 0 { heat[i - width] } else { here };
        let south = if y + 1 < height { heat[i + width] } else { here };
        let west = if x > 0 { heat[i - 1] } else { here };
        let east = if x + 1 < width { heat[i + 1] } else { here };
        let flow = (north + south - 2.0 * here) * 0.1 + (east + west - 2.0 * here) * 0.1 + (80.0 - here) * 0.01;
        *out = here + step * (power[i] + flow);
    }
}

/// The nine velocities of the D2Q9 lattice, and their weights.
const VELOCITIES: [(i32, i32); 9] = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)];
const WEIGHTS: [f32; 9] =
    [4.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0, 1.0 / 36.0];

/// A step of the lattice Boltzmann method on a torus: streaming, and then the BGK collision.
#[kernel(block = (64, 4), fma)]
pub fn lattice_boltzmann(omega: f32, from: [Slice2d<f32>; 9], to: [Disjoint2d<f32>; 9]) {
    let (width, height) = (to[0].width(), to[0].height());
    let upstream = |at: usize, speed: i32, len: usize| match speed {
        0 => at,
        1 => {
            if at == 0 {
                len - 1
            } else {
                at - 1
            }
        }
        _ => {
            if at + 1 == len {
                0
            } else {
                at + 1
            }
        }
    };
    for ((x, y), to) in together(to) {
        let mut f = [0.0; 9];
        let (mut density, mut ux, mut uy) = (0.0, 0.0, 0.0);
        for (q, (cx, cy)) in VELOCITIES.into_iter().enumerate() {
            f[q] = from[q][(upstream(x, cx, width), upstream(y, cy, height))];
            density += f[q];
            ux += cx as f32 * f[q];
            uy += cy as f32 * f[q];
        }
        let (ux, uy) = (ux / density, uy / density);
        for (q, (cx, cy)) in VELOCITIES.into_iter().enumerate() {
            let along = cx as f32 * ux + cy as f32 * uy;
            let equilibrium =
                WEIGHTS[q] * density * (1.0 + 3.0 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy));
            *to[q] = f[q] + omega * (equilibrium - f[q]);
        }
    }
}

/// Lennard-Jones forces from a cell list, as in CoMD. The box has `side` cells along each axis, each as wide as the cut-off
/// of 1. The atoms are sorted by cell, and those of a cell begin at its element of `starts`.
#[kernel(block = 128, fma)]
#[allow(clippy::needless_range_loop, reason = "this is how the loop is first written")]
pub fn molecular_dynamics(atoms: &[Vector4<f32>], starts: &[u32], side: i32, forces: Disjoint<Vector4<f32>>) {
    for (i, force) in forces {
        let atom = atoms[i];
        let (cx, cy, cz) = (atom.x as i32, atom.y as i32, atom.z as i32);
        let (mut fx, mut fy, mut fz) = (0.0, 0.0, 0.0);
        for z in (cz - 1).max(0)..=(cz + 1).min(side - 1) {
            for y in (cy - 1).max(0)..=(cy + 1).min(side - 1) {
                for x in (cx - 1).max(0)..=(cx + 1).min(side - 1) {
                    let cell = ((z * side + y) * side + x) as usize;
                    for j in starts[cell] as usize..starts[cell + 1] as usize {
                        let other = atoms[j];
                        let (dx, dy, dz) = (atom.x - other.x, atom.y - other.y, atom.z - other.z);
                        let squared = dx * dx + dy * dy + dz * dz;
                        if j != i && squared < 1.0 {
                            let inverse = 0.1 / squared;
                            let sixth = inverse * inverse * inverse;
                            let size = sixth * (2.0 * sixth - 1.0) * inverse;
                            (fx, fy, fz) = (fx + size * dx, fy + size * dy, fz + size * dz);
                        }
                    }
                }
            }
        }
        *force = Vector4::new(fx, fy, fz, 0.0);
    }
}

/// The assignment step of Rodinia's k-means. `points` has a row for each feature, and `centres` one for each cluster.
#[kernel(fma)]
pub fn kmeans(points: Slice2d<f32>, centres: Slice2d<f32>, labels: Disjoint<u32>) {
    for (i, label) in labels {
        let mut nearest = (f32::MAX, 0);
        for cluster in 0..centres.height() {
            let mut distance = 0.0;
            for feature in 0..centres.width() {
                let difference = points[(i, feature)] - centres[(feature, cluster)];
                distance += difference * difference;
            }
            if distance < nearest.0 {
                nearest = (distance, cluster as u32);
            }
        }
        *label = nearest.1;
    }
}

/// The basic convolution of Hwu, Kirk and El Hajj's textbook, with zeros beyond the edges.
#[kernel(block = (32, 8), fma)]
pub fn convolution(image: &[f32], mask: &[f32], radius: i32, out: Disjoint2d<f32>) {
    let (width, height) = (out.width() as i32, out.height() as i32);
    for ((x, y), out) in out {
        let mut sum = 0.0;
        for dy in -radius..=radius {
            for dx in -radius..=radius {
                let (column, row) = (x as i32 + dx, y as i32 + dy);
                if column >= 0 && column < width && row >= 0 && row < height {
                    let weight = mask[((dy + radius) * (2 * radius + 1) + dx + radius) as usize];
                    sum += weight * image[(row * width + column) as usize];
                }
            }
        }
        *out = sum;
    }
}

/// PolyBench's matrix product, with a thread for each element and no tiles.
#[kernel(block = (32, 8), fma)]
pub fn matmul(a: &[f32], b: &[f32], depth: usize, c: Disjoint2d<f32>) {
    let width = c.width();
    for ((x, y), c) in c {
        *c = (0..depth).map(|k| a[y * depth + k] * b[k * width + x]).sum();
    }
}

/// The pull on each body from all the others, with no tiles. A body is its position, then its mass.
#[kernel(fma)]
pub fn nbody(bodies: &[Vector4<f32>], pulls: Disjoint<Vector4<f32>>) {
    for (i, pull) in pulls {
        let body = bodies[i];
        let (mut x, mut y, mut z) = (0.0, 0.0, 0.0);
        for other in bodies {
            let (dx, dy, dz) = (other.x - body.x, other.y - body.y, other.z - body.z);
            let inverse = (dx * dx + dy * dy + dz * dz + 0.01).rsqrt();
            let size = other.w * inverse * inverse * inverse;
            (x, y, z) = (x + size * dx, y + size * dy, z + size * dz);
        }
        *pull = Vector4::new(x, y, z, 0.0);
    }
}
