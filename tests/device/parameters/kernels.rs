//! The kernels of the tests on parameters.

hipr::module_file!();

pub mod types;

use core::ops::Add;

use hipr::prelude::*;
use types::{Mixed, Padded, Pair, Payload, Wide};

#[kernel]
pub fn echo_padded(padded: Padded, after: u32, out: Disjoint<[u64; 4]>) {
    for (_, out) in out {
        *out = [padded.a.into(), padded.b, padded.c.into(), after.into()];
    }
}

#[kernel]
pub fn echo_array(byte: u8, [a, b, c]: [u32; 3], slice: &[u16], flag: bool, out: Disjoint<[u32; 7]>) {
    for (_, out) in out {
        *out = [byte.into(), a, b, c, slice.len() as u32, slice[4].into(), flag.into()];
    }
}

#[kernel]
pub fn echo_wide(before: u32, wide: Wide, after: u8, out: Disjoint<[u128; 3]>) {
    for (_, out) in out {
        *out = [before.into(), wide.0, after.into()];
    }
}

#[kernel]
pub fn echo_mixed(by_value: Mixed, in_memory: &[Mixed], out: Disjoint<[u64; 5]>) {
    for (i, out) in out {
        let Mixed { small, payload, large, extra } = if i == 0 { by_value } else { in_memory[0] };
        let payload = if let Payload::Some(value) = payload { value } else { 0 };
        *out = [small.into(), payload.into(), large, extra.0.unwrap_or(0).into(), extra.1.into()];
    }
}

type Input<'a> = &'a [u32];
type Output<'a> = Disjoint<'a, u32>;

#[kernel]
pub fn aliased(input: Input, offset: types::Cells, output: Output) {
    for (i, output) in output {
        *output = input[i] + offset.0;
    }
}

#[kernel(instances(<u32>, <f32>))]
pub fn double<'a, T>(pairs: Disjoint<'a, Pair<T>>)
where
    T: DeviceCopy + Add<Output = T>,
{
    for (_, pair) in pairs {
        *pair = Pair(pair.0 + pair.0, pair.1 + pair.1);
    }
}

#[kernel(block = N, instances(<32>, <96>))]
pub fn block_size<const N: usize>(out: Disjoint<usize>, scratch: Shared<u8, N>) {
    for (_, out) in out {
        *out = this_block().size().min(scratch.len());
    }
}

#[derive(KernelArgs)]
pub struct Csr<'a, T: DeviceCopy> {
    pub starts: &'a [u32],
    pub columns: &'a [u32],
    pub values: &'a [T],
}

#[derive(KernelArgs)]
pub struct Product<'a> {
    pub matrix: Csr<'a, f32>,
    pub scale: f32,
    pub scratch: Shared<'a, f32, 256>,
    pub y: Disjoint<'a, f32>,
}

#[kernel]
pub fn multiply(Product { matrix, scale, scratch, y }: Product, x: &[f32]) {
    for (row, y) in y {
        let entries = matrix.starts[row] as usize..matrix.starts[row + 1] as usize;
        scratch.set(row, entries.map(|i| matrix.values[i] * x[matrix.columns[i] as usize]).sum());
        *y = scale * scratch.get(row);
    }
}

#[kernel]
pub fn refuse(value: u32, out: Disjoint<u32>) {
    out.into_iter().for_each(|(_, out)| *out = types::not_zero(value));
}
