//! Tests that each kind of parameter reaches a kernel intact. The kernels are in `parameters/kernels.rs` and its child
//! file, which also tests a module that spans files.

mod kernels;

use hipr::prelude::*;
use kernels::types::{Mixed, Padded, Pair, Payload, Wide};

#[test]
fn a_padded_struct_and_the_value_after_it_arrive_whole() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(1)?;
    kernels::echo_padded(Padded { a: 7, b: 1 << 40, c: 9 }, 5, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [[7, 1 << 40, 9, 5]]);
    Ok(())
}

#[test]
fn a_byte_an_array_and_a_slice_arrive_whole() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(1)?;
    kernels::echo_array(1, [2, 3, 4], &gpu.upload(&[0u16, 0, 0, 0, 6])?, true, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [[1, 2, 3, 4, 5, 6, 1]]);
    Ok(())
}

#[test]
fn a_value_aligned_to_16_arrives_whole() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(1)?;
    kernels::echo_wide(1, Wide((1 << 100) + 3), 2, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [[1, (1 << 100) + 3, 2]]);
    Ok(())
}

#[test]
fn a_struct_that_rustc_reorders_is_read_alike() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mixed = Mixed { small: 1, payload: Payload::Some(77), large: 3, extra: (Some(4), 5) };
    let mut out = gpu.zeros(2)?;
    kernels::echo_mixed(mixed, &gpu.upload(&[mixed])?, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [[1, 77, 3, 4, 5]; 2]);
    Ok(())
}

#[test]
fn kinds_are_known_by_type_and_not_by_spelling() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(2)?;
    kernels::aliased(&gpu.upload(&[1, 2])?, kernels::types::Cells(10), &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [11, 12]);
    Ok(())
}

#[test]
fn generic_kernels_have_their_instances() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (mut whole, mut real) = (gpu.upload(&[Pair(3u32, 4)])?, gpu.upload(&[Pair(1.5f32, 2.0)])?);
    kernels::double(&mut whole).launch(&gpu)?;
    kernels::double(&mut real).launch(&gpu)?;
    assert_eq!((whole.to_vec()?, real.to_vec()?), (vec![Pair(6, 8)], vec![Pair(3.0, 4.0)]));

    let mut sizes = gpu.zeros(1)?;
    kernels::block_size::<32>(&mut sizes).launch(&gpu)?;
    assert_eq!(sizes.to_vec()?, [32]);
    kernels::block_size::<96>(&mut sizes).launch(&gpu)?;
    assert_eq!(sizes.to_vec()?, [96]);
    Ok(())
}

#[test]
fn an_argument_struct_carries_views_values_and_the_default_grid() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (starts, columns) = (gpu.upload(&[0, 2, 2, 3])?, gpu.upload(&[0, 2, 1])?);
    let values = gpu.upload(&[1.0, 2.0, 3.0])?;
    let x = gpu.upload(&[10.0, 20.0, 30.0])?;
    let mut y = gpu.zeros(3)?;
    let matrix = kernels::CsrArgs { starts: &starts, columns: &columns, values: &values };
    kernels::multiply(kernels::ProductArgs { matrix, scale: 0.5, y: &mut y }, &x).launch(&gpu)?;
    assert_eq!(y.to_vec()?, [35.0, 0.0, 30.0]);
    Ok(())
}

#[test]
fn a_panic_in_a_child_file_names_that_file_and_line() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(1)?;
    kernels::refuse(0, &mut out).launch(&gpu)?;
    let Err(hipr::Error::KernelPanic { file, line, message, .. }) = out.to_vec() else { panic!("no panic came back") };
    assert_eq!(file, "tests/device/parameters/kernels/types.rs");
    assert_eq!((line, &*message), (kernels::types::REFUSAL_LINE, "zero is refused"));
    Ok(())
}
