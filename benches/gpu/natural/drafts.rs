//! Transformer and sparse kernels as a programmer first wrote them, for a release that had no rows and no `fma`. They are
//! kept as they were written, so that they measure what the compiler does for source that nobody has tuned.

pub use k::*;

#[hipr::module]
mod k {
    use hipr::prelude::*;

    /// A wave for each row.
    #[kernel(block = 256)]
    pub fn layernorm(x: &[f32], w: &[f32], b: &[f32], c: usize, out: Cells<f32>, mean: Cells<f32>, rstd: Cells<f32>) {
        let warp = this_tile::<32>();
        let row = this_block().id() * warp.count() + warp.id();
        if row >= mean.len() {
            return;
        }
        let x = &x[row * c..][..c];
        let mine = || (warp.rank()..c).step_by(32);
        let m = warp.reduce(mine().map(|i| x[i]).sum::<f32>(), |a, b| a + b) / c as f32;
        let v = warp.reduce(mine().map(|i| (x[i] - m).powi(2)).sum::<f32>(), |a, b| a + b) / c as f32;
        let s = (v + 1e-5).rsqrt();
        if warp.rank() == 0 {
            mean.set(row, m);
            rstd.set(row, s);
        }
        for i in mine() {
            out.set(row * c + i, s * (x[i] - m) * w[i] + b[i]);
        }
    }

    /// The same with no `Cells`: the width must be a constant, and the tiles must happen to line up.
    #[kernel(block = (32, 8))]
    pub fn layernorm_disjoint(x: &[f32], w: &[f32], b: &[f32], mut out: Disjoint2d<f32, 24, 1>, mut stats: Disjoint2d<[f32; 2]>) {
        let (warp, c, rows) = (this_tile::<32>(), out.width(), out.height());
        for (mut out, mut stats) in out.tiles().zip(stats.tiles()) {
            let (_, row) = out.position(0, 0);
            if row >= rows {
                continue;
            }
            let x = &x[row * c..][..c];
            let mine = || (warp.rank()..c).step_by(32);
            let m = warp.reduce(mine().map(|i| x[i]).sum::<f32>(), |a, b| a + b) / c as f32;
            let v = warp.reduce(mine().map(|i| (x[i] - m).powi(2)).sum::<f32>(), |a, b| a + b) / c as f32;
            let s = (v + 1e-5).rsqrt();
            stats.for_each(|_, _, stats| *stats = [m, s]);
            out.for_each(|_, (i, _), out| *out = s * (x[i] - m) * w[i] + b[i]);
        }
    }

    /// A block for each row, in one online pass and one that writes.
    #[kernel(block = 512)]
    pub fn softmax(x: &[f32], c: usize, out: Cells<f32>) {
        let block = this_block();
        let x = &x[block.id() * c..][..c];
        let out = out.slice(block.id() * c..).slice(..c);
        let merge = |[m1, s1]: [f32; 2], [m2, s2]: [f32; 2]| {
            let m = m1.max(m2);
            [m, s1 * (m1 - m).exp() + s2 * (m2 - m).exp()]
        };
        let mine = block_stride(c).fold([f32::MIN, 0.0], |acc, i| merge(acc, [x[i], 1.0]));
        let [max, sum] = block.reduce(mine, merge);
        for i in block_stride(c) {
            out.set(i, (x[i] - max).exp() / sum);
        }
    }

    pub const D: usize = 64;
    pub const BQ: usize = 128;
    const BK: usize = 32;

    /// Causal attention. A thread has one query, and the block stages keys and values.
    #[kernel(block = BQ, instances(<false>, <true>))]
    pub fn attention<const FUSED: bool>(
        q: &[[f32; D]], k: &[f32], v: &[f32], t: usize, mut out: Disjoint<[f32; D]>,
        ks: Shared<[f32; D], BK>, vs: Shared<f32, { BK * D }>,
    ) {
        let block = this_block();
        let ks = ks.cast::<f32>();
        let (head, pos) = (grid_rank() / t, grid_rank() % t);
        let q = q[grid_rank()];
        let (mut acc, mut max, mut sum) = ([0.0f32; D], f32::MIN, 0.0f32);
        let end = (block.id() * BQ) % t + BQ;
        for start in (0..end).step_by(BK) {
            for i in block_stride(BK * D) {
                ks.set(i, k[(head * t + start) * D + i]);
                vs.set(i, v[(head * t + start) * D + i]);
            }
            block.sync();
            for j in 0..BK {
                if start + j <= pos {
                    let score = 0.125 * match FUSED {
                        false => (0..D).map(|d| q[d] * ks.get(j * D + d)).sum::<f32>(),
                        true => (0..D).fold(0.0, |sum, d| q[d].mul_add(ks.get(j * D + d), sum)),
                    };
                    let new_max = max.max(score);
                    let (scale, p) = ((max - new_max).exp(), (score - new_max).exp());
                    sum = sum * scale + p;
                    for d in 0..D {
                        let v = vs.get(j * D + d);
                        acc[d] = if FUSED { acc[d].mul_add(scale, p * v) } else { acc[d] * scale + p * v };
                    }
                    max = new_max;
                }
            }
            block.sync();
        }
        *out.first_mut().unwrap() = acc.map(|a| a / sum);
    }

    /// A wave for each row of half-precision weights.
    #[kernel(block = 256)]
    pub fn gemv(w: &[Vector2<f16>], x: &[Vector2<f16>], y: Cells<f16>) {
        let warp = this_tile::<32>();
        let row = grid_rank() / 32;
        if row >= y.len() {
            return;
        }
        let w = &w[row * x.len()..][..x.len()];
        let mut sum = 0.0f32;
        for i in (warp.rank()..x.len()).step_by(32) {
            sum = w[i].dot_add(x[i], sum);
        }
        let sum = warp.reduce(sum, |a, b| a + b);
        if warp.rank() == 0 {
            y.set(row, f16::from_f32(sum));
        }
    }

    /// The same, unrolled by hand as the performance page advises.
    #[kernel(block = 256)]
    pub fn gemv_unrolled(w: &[Vector2<f16>], x: &[Vector2<f16>], y: Cells<f16>) {
        let warp = this_tile::<32>();
        let row = grid_rank() / 32;
        if row >= y.len() {
            return;
        }
        let ((w, w_rest), (x, x_rest)) = (w[row * x.len()..][..x.len()].as_chunks::<256>(), x.as_chunks::<256>());
        let mut sum = 0.0f32;
        for (w, x) in w.iter().zip(x) {
            for j in 0..8 {
                sum = w[j * 32 + warp.rank()].dot_add(x[j * 32 + warp.rank()], sum);
            }
        }
        for i in (warp.rank()..x_rest.len()).step_by(32) {
            sum = w_rest[i].dot_add(x_rest[i], sum);
        }
        let sum = warp.reduce(sum, |a, b| a + b);
        if warp.rank() == 0 {
            y.set(row, f16::from_f32(sum));
        }
    }

    /// 64 x 64 tiles, with 4 x 4 sums a thread. Sizes are multiples of 64.
    #[kernel(block = (16, 16))]
    pub fn gemm(a: &[f16], b: &[f16], k: usize, mut c: Disjoint2d<f16, 4, 4>, sa: Shared<f32, { 16 * 65 }>, sb: Shared<f32, { 16 * 64 }>) {
        let (block, n) = (this_block(), c.width());
        let [tx, ty, _] = block.thread_index();
        for mut tile in c.tiles() {
            let (x0, y0) = tile.origin();
            let mut acc = [[0.0f32; 4]; 4];
            for k0 in (0..k).step_by(16) {
                for i in block_stride(1024) {
                    sa.set(i % 16 * 65 + i / 16, a[(y0 + i / 16) * k + k0 + i % 16].to_f32());
                    sb.set(i, b[(k0 + i / 64) * n + x0 + i % 64].to_f32());
                }
                block.sync();
                for kk in 0..16 {
                    for j in 0..4 {
                        for i in 0..4 {
                            acc[j][i] = sa.get(kk * 65 + ty + 16 * j).mul_add(sb.get(kk * 64 + tx + 16 * i), acc[j][i]);
                        }
                    }
                }
                block.sync();
            }
            tile.for_each(|(i, j), _, c| *c = f16::from_f32(acc[j][i]));
        }
    }

    #[kernel]
    pub fn adamw(grads: &[f32], lr: f32, c1: f32, c2: f32, params: Disjoint<f32>, m: Disjoint<f32>, v: Disjoint<f32>) {
        for ((i, p, m), (_, v)) in params.zip(m).zip(v) {
            let g = grads[i];
            *m = 0.9 * *m + 0.1 * g;
            *v = 0.999 * *v + 0.001 * g * g;
            *p -= lr * (*m / c1 / ((*v / c2).sqrt() + 1e-8) + 0.01 * *p);
        }
    }

    /// The gradient of an embedding table.
    #[kernel]
    pub fn embed_backward(tokens: &[u32], dout: &[bf16], c: usize, dtable: Cells<bf16>) {
        for i in grid_stride(dout.len()) {
            let at = tokens[i / c] as usize * c + i % c;
            let (words, shift) = (dtable.cast::<u32>(), at % 2 * 16);
            let mut old = words.atomic(at / 2).load(Ordering::Relaxed);
            loop {
                let sum = bf16::from_bits((old >> shift) as u16) + dout[i];
                let new = old & !(0xffff << shift) | u32::from(sum.to_bits()) << shift;
                match words.compare_exchange(at / 2, old, new) {
                    Ok(_) => break,
                    Err(seen) => old = seen,
                }
            }
        }
    }

    /// A thread for each row of a CSR matrix.
    #[kernel]
    pub fn spmv_scalar(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: Disjoint<f32>) {
        for (row, y) in y {
            *y = (starts[row] as usize..starts[row + 1] as usize).map(|j| values[j] * x[columns[j] as usize]).sum();
        }
    }
}
