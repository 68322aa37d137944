use hipr::prelude::*;

#[kernel]
fn disjoint(x: &[f32], y: Disjoint<f32>) {
    let i = grid_rank();
    y[i] = x[i];
}

#[kernel]
fn cells(y: Cells<f32>) {
    y[grid_rank()] += 1.0;
}

#[kernel]
fn shared(tile: Shared<f32, 256>, out: Cells<f32>) {
    tile[this_block().rank()] = 1.0;
    out.set(0, tile[0]);
}

#[kernel]
fn rows(out: Disjoint2d<f32>) {
    out[(0, 0)] = 1.0;
}

fn main() {}
