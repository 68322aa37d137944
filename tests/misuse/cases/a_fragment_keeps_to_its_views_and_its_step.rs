use hipr::matrix::{Accumulator, Destination, Left, Matrices, Pipeline, Right, Staged};
use hipr::prelude::*;

#[derive(Clone, Copy)]
struct Own;

impl Destination<Own> for Slice2d<'_, Own> {}

fn store_to_an_input(sums: Accumulator<f32>, input: Slice2d<f32>) {
    sums.store(input, (0, 0));
}

fn unequal_depths(sums: &mut Accumulator<f32>, left: Left<f16, 1, 2>, right: Right<f16, 3, 1>) {
    sums.add_product(&left, &right);
}

fn singles(view: Slice2d<f32>) {
    Left::<f32>::load(view, (0, 0));
}

fn keep_a_stage(source: Matrices<f16>, mut pipeline: Pipeline) {
    let mut kept = None;
    pipeline.stream([source], 2, |_| [(0, 0, 0)], |_, [staged]: [Staged<f16, 1, 1>; 1]| kept = Some(staged));
}

fn main() {}
