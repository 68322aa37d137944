//! A slab: the rows of the plate that one device computes.

use std::ops::Range;

use hipr::prelude::*;

use crate::plate::Plate;

/// In one step, a cell moves by this fraction of its difference from each neighbour. Above 0.25 the scheme is
/// unstable.
#[hipr::device]
pub const RATE: f32 = 0.2;

/// Computes one time step of `rows` into `next`, with the five-point stencil. `above` and `below` have the same
/// shape as `rows`, and hold each cell's upper and lower neighbour.
#[kernel(block = (64, 4))]
fn diffuse(above: &[f32], rows: &[f32], below: &[f32], mut next: Disjoint2d<f32>) {
    let width = next.width();
    next.for_each(|(x, y), next| {
        let row = y * width;
        let last = width - 1;
        let (left, right) = (if x == 0 { last } else { x - 1 }, if x == last { 0 } else { x + 1 });
        let around = (rows[row + left] + rows[row + right]) + (above[row + x] + below[row + x]);
        *next = rows[row + x] + RATE * (around - 4.0 * rows[row + x]);
    });
}

/// Some rows of the plate, on one device.
///
/// A time step has two parts, [`step_inside`](Self::step_inside) and [`step_edges`](Self::step_edges), so that the
/// neighbouring slabs' rows can be copied during the first.
pub struct Slab {
    gpu: Device,
    width: usize,
    now: Buffer<f32>,
    next: Buffer<f32>,
}

impl Slab {
    pub fn new(gpu: &Device, plate: Plate, rows: Range<usize>) -> hipr::Result<Self> {
        let now = gpu.upload(&plate.exact(rows, 0))?;
        Ok(Self { gpu: gpu.clone(), width: plate.size, next: gpu.zeros(now.len())?, now })
    }

    pub fn top(&self) -> hipr::Result<View<'_, f32>> {
        self.now.slice(..self.width)
    }

    pub fn bottom(&self) -> hipr::Result<View<'_, f32>> {
        self.now.slice(self.now.len() - self.width..)
    }

    /// Starts a step by computing all but the top and bottom rows. This needs nothing from other slabs.
    pub fn step_inside(&mut self) -> hipr::Result<()> {
        let (width, height) = (self.width, self.now.len() / self.width - 2);
        let rows_from = |y: usize| self.now.slice(y * width..(y + height) * width);
        let next = self.next.rows_mut(width)?.region(.., 1..1 + height)?;
        diffuse(rows_from(0)?, rows_from(1)?, rows_from(2)?, next).launch(&self.gpu)
    }

    /// Ends a step by computing the top and bottom rows, given the row just above the slab and the row just below.
    pub fn step_edges(&mut self, above: &Buffer<f32>, below: &Buffer<f32>) -> hipr::Result<()> {
        let Self { gpu, width, now, next } = self;
        let width = *width;
        let last = now.len() / width - 1;
        let row = |y: usize| now.slice(y * width..(y + 1) * width);
        diffuse(above, row(0)?, row(1)?, next.rows_mut(width)?.region(.., ..1)?).launch(gpu)?;
        diffuse(row(last - 1)?, row(last)?, below, next.rows_mut(width)?.region(.., last..)?).launch(gpu)?;
        std::mem::swap(now, next);
        Ok(())
    }

    pub fn to_vec(&self) -> hipr::Result<Vec<f32>> {
        self.now.to_vec()
    }
}
