//! A sparse symmetric matrix on the host, and the launch that solves a system with it.

use hipr::prelude::*;

use super::kernel::{self, BLOCK, CsrArgs, Outcome};

/// A matrix in compressed sparse row form, with the reciprocal of each diagonal entry. [`kernel::Csr`] describes the
/// fields.
#[derive(Debug, PartialEq)]
pub struct Matrix {
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
    pub inverse_diagonal: Vec<f64>,
}

impl Matrix {
    /// Builds a matrix from `(row, column, value)` entries. They must be sorted by row, and each row must have one
    /// entry on the diagonal.
    pub fn from_sorted(entries: impl IntoIterator<Item = (u32, u32, f64)>) -> Self {
        let mut matrix = Self { starts: vec![0], columns: vec![], values: vec![], inverse_diagonal: vec![] };
        for (row, column, value) in entries {
            matrix.starts.resize(row as usize + 2, matrix.columns.len() as u32);
            matrix.starts[row as usize + 1] += 1;
            matrix.columns.push(column);
            matrix.values.push(value);
            matrix.inverse_diagonal.extend((row == column).then(|| value.recip()));
        }
        matrix
    }

    /// The matrix of Poisson's equation on a square of `side` by `side` points, with the five-point stencil.
    pub fn poisson(side: u32) -> Self {
        Self::from_sorted((0..side * side).flat_map(|row| {
            let (x, y) = (row % side, row / side);
            let before = [(y > 0).then(|| row - side), (x > 0).then(|| row - 1)];
            let after = [(x + 1 < side).then_some(row + 1), (y + 1 < side).then_some(row + side)];
            let columns = before.into_iter().chain([Some(row)]).chain(after).flatten();
            columns.map(move |column| (row, column, if column == row { 4.0 } else { -1.0 }))
        }))
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// Multiplies the matrix by `vector`, on the host.
    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        let product = |entry: u32| self.values[entry as usize] * vector[self.columns[entry as usize] as usize];
        self.starts.windows(2).map(|row| (row[0]..row[1]).map(product).sum()).collect()
    }

    /// Solves `self * x = b` in one launch. Returns why the solver stopped, and `x`.
    pub fn solve(&self, gpu: &Device, b: &[f64], tolerance: f64, max_steps: u32) -> hipr::Result<(Outcome, Vec<f64>)> {
        let starts = &gpu.upload(&self.starts)?;
        let columns = &gpu.upload(&self.columns)?;
        let values = &gpu.upload(&self.values)?;
        let inverse_diagonal = &gpu.upload(&self.inverse_diagonal)?;
        let b = gpu.upload(b)?;
        let mut x = gpu.zeros(b.len())?;
        let mut work = gpu.zeros(3 * b.len())?;
        let mut outcome = gpu.upload(&[Outcome::OutOfSteps])?;

        let a = CsrArgs { starts, columns, values, inverse_diagonal };
        let launch = kernel::solve(a, &b, tolerance, max_steps, &mut x, &mut work, &mut outcome);
        // All the blocks of a cooperative launch must fit on the device at once.
        let resident = launch.occupancy(gpu)?.resident_blocks as usize;
        launch.blocks(b.len().div_ceil(BLOCK).clamp(1, resident)).launch(gpu)?;
        Ok((outcome.to_vec()?[0], x.to_vec()?))
    }
}
