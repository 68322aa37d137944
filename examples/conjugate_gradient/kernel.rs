//! The conjugate gradient method with a Jacobi (diagonal) preconditioner. One launch runs all its steps.

hipr::module_file!();

use hipr::prelude::*;

/// The number of threads in a block.
pub const BLOCK: usize = 256;

/// A symmetric matrix in compressed sparse row (CSR) form.
#[derive(KernelArgs)]
pub struct Csr<'a> {
    /// The index of each row's first entry, followed by the number of entries.
    pub starts: &'a [u32],
    /// The column of each entry.
    pub columns: &'a [u32],
    /// The value of each entry.
    pub values: &'a [f64],
    /// The reciprocal of each row's diagonal entry, which is the preconditioner.
    pub inverse_diagonal: &'a [f64],
}

impl Csr<'_> {
    /// Returns the dot product of one row with `vector`.
    fn row_times(&self, row: usize, vector: Cells<f64>) -> f64 {
        let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
        entries.map(|entry| self.values[entry] * vector.get(self.columns[entry] as usize)).sum()
    }
}

/// Why the solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
pub enum Outcome {
    Converged { steps: u32 },
    NotPositiveDefinite,
    OutOfSteps,
}

/// Solves `a x = b`. It stops when the residual's norm is at most `tolerance` times the norm of `b`. `work` is scratch,
/// and must be three times as long as `b`.
///
/// Every thread gets the same bits from a reduction, so they all leave the loop at the same step.
#[kernel(block = BLOCK, min_blocks = 4, fma)]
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
    let x = x.slice(..len);
    let residual = part(0);
    let direction = part(1);
    let a_direction = part(2);
    let inverse_diagonal = &a.inverse_diagonal[..len];
    let add_pairs = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a + c, b + d];
    // One element's terms of two sums: the residual's squared norm, and `rho`, which weights it by the preconditioner.
    let squares = |i: usize, residual: f64| [residual * residual, residual * residual * inverse_diagonal[i]];

    // Start from x = 0, where the residual is b. Each thread adds up its own terms, and the grid then adds up those.
    let mut partial = [0.0; 2];
    for i in grid_stride(len) {
        x.set(i, 0.0);
        residual.set(i, b[i]);
        direction.set(i, b[i] * inverse_diagonal[i]);
        partial = add_pairs(partial, squares(i, b[i]));
    }
    let [mut squared_norm, mut rho] = grid.reduce(partial, add_pairs);
    let goal = squared_norm * tolerance * tolerance;
    let mut steps = 0;

    let end = loop {
        if squared_norm <= goal {
            break Outcome::Converged { steps };
        } else if steps == max_steps {
            break Outcome::OutOfSteps;
        }
        // Multiply the search direction by the matrix.
        let mut partial = 0.0;
        for i in grid_stride(len) {
            // The thread's next row will need its start before it can load anything else.
            a.starts.get(i + grid_size()).into_iter().for_each(hipr::prefetch);
            let product = a.row_times(i, direction);
            partial += product * direction.get(i);
            a_direction.set(i, product);
        }
        let curvature = grid.reduce(partial, |a, b| a + b);
        if curvature <= 0.0 || curvature.is_nan() {
            break Outcome::NotPositiveDefinite;
        }

        // Move x along the search direction, and update the residual to match.
        let alpha = rho / curvature;
        let mut partial = [0.0; 2];
        for i in grid_stride(len) {
            let new_x = x.get(i) + alpha * direction.get(i);
            let new_residual = residual.get(i) - alpha * a_direction.get(i);
            x.set(i, new_x);
            residual.set(i, new_residual);
            partial = add_pairs(partial, squares(i, new_residual));
        }
        let previous_rho = rho;
        [squared_norm, rho] = grid.reduce(partial, add_pairs);

        // Choose the next search direction.
        let beta = rho / previous_rho;
        for i in grid_stride(len) {
            direction.set(i, residual.get(i) * inverse_diagonal[i] + beta * direction.get(i));
        }
        grid.sync();
        steps += 1;
    };
    if let Some(outcome) = outcome.first_mut() {
        *outcome = end;
    }
}
