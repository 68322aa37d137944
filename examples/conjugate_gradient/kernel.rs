//! Conjugate gradients with the diagonal as preconditioner, from the first step to the last in one launch.

hipr::module_file!();

use hipr::prelude::*;

pub const BLOCK: usize = 256;

/// A symmetric matrix in compressed rows.
#[derive(KernelArgs)]
pub struct Csr<'a> {
    pub starts: &'a [u32],
    pub columns: &'a [u32],
    pub values: &'a [f64],
    pub inverse_diagonal: &'a [f64],
}

impl Csr<'_> {
    fn row_times(&self, row: usize, vector: Cells<f64>) -> f64 {
        let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
        let (columns, last_columns) = self.columns[entries.clone()].as_chunks::<4>();
        let (values, last_values) = self.values[entries].as_chunks::<4>();
        // Their loads have to wait for the bounds checks of the elements, and a hint does not.
        values.first().into_iter().for_each(hipr::prefetch);
        let element = |column: u32| vector.get(column as usize);
        let add = |sum, (value, element): (&f64, f64)| value.mul_add(element, sum);
        // Four elements are fetched before any is used, so that their trips to memory overlap.
        let add_four =
            |sum, (values, columns): (&[f64; 4], &[u32; 4])| values.iter().zip(columns.map(element)).fold(sum, add);
        let sum = values.iter().zip(columns).fold(0.0, add_four);
        last_values.iter().zip(last_columns.iter().copied().map(element)).fold(sum, add)
    }
}

/// Why the steps ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
pub enum Outcome {
    Converged { steps: u32 },
    NotPositiveDefinite,
    OutOfSteps,
}

/// Solves `a x = b`, until the residual's length is at most `tolerance` of that of `b`. `work` is three times as long.
///
/// Every thread gets the same bits from a reduction, so they all leave the loop at the same step.
#[kernel(block = BLOCK, min_blocks = 4)]
#[allow(clippy::too_many_arguments)]
pub fn solve(
    grid: Grid,
    a: Csr,
    b: &[f64],
    tolerance: f64,
    max_steps: u32,
    x: Cells<f64>,
    work: Cells<f64>,
    mut outcome: Disjoint<Outcome>,
) {
    let len = b.len();
    let part = |index: usize| work.slice(index * len..).slice(..len);
    let (x, residual, direction, image) = (x.slice(..len), part(0), part(1), part(2));
    let inverse_diagonal = &a.inverse_diagonal[..len];
    let add_pairs = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a + c, b + d];
    // The residual's square, as it is and as the preconditioner weighs it.
    let squares = |i: usize, residual: f64| [residual * residual, residual * residual * inverse_diagonal[i]];

    let mut mine = [0.0; 2];
    for i in grid_stride(len) {
        x.set(i, 0.0);
        residual.set(i, b[i]);
        direction.set(i, b[i] * inverse_diagonal[i]);
        mine = add_pairs(mine, squares(i, b[i]));
    }
    let [mut square, mut weighed] = grid.reduce(mine, add_pairs);
    let (goal, mut steps) = (square * tolerance * tolerance, 0);

    let end = loop {
        if square <= goal {
            break Outcome::Converged { steps };
        } else if steps == max_steps {
            break Outcome::OutOfSteps;
        }
        let mut mine = 0.0;
        for i in grid_stride(len) {
            a.starts.get(i + grid_size()).into_iter().for_each(hipr::prefetch);
            let product = a.row_times(i, direction);
            mine += product * direction.get(i);
            image.set(i, product);
        }
        let curvature = grid.reduce(mine, |a, b| a + b);
        if curvature <= 0.0 || curvature.is_nan() {
            break Outcome::NotPositiveDefinite;
        }

        let (stride, mut mine) = (weighed / curvature, [0.0; 2]);
        for i in grid_stride(len) {
            let (moved, left) = (x.get(i) + stride * direction.get(i), residual.get(i) - stride * image.get(i));
            x.set(i, moved);
            residual.set(i, left);
            mine = add_pairs(mine, squares(i, left));
        }
        let before = weighed;
        [square, weighed] = grid.reduce(mine, add_pairs);

        let kept = weighed / before;
        for i in grid_stride(len) {
            direction.set(i, residual.get(i) * inverse_diagonal[i] + kept * direction.get(i));
        }
        grid.sync();
        steps += 1;
    };
    if let Some(outcome) = outcome.first_mut() {
        *outcome = end;
    }
}
