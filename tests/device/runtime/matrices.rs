//! Tests of what the runtime provides for `Matrices` and for a `Pipeline`.

use hipr::prelude::*;
use hipr::{Error, Result};
use hipr_suite::mock_cuda;

use super::alone;

#[hipr::module]
mod kernels {
    use hipr::matrix::{self, Matrices, Pipeline};
    use hipr::prelude::*;

    #[derive(KernelArgs)]
    pub struct Terms<'a> {
        pub first: Matrices<'a, u16>,
        pub _pipeline: Pipeline<'a>,
        pub factor: u16,
    }

    /// Sets `out` to a multiple of the first term plus the one layer of `second`, by way of `staged`.
    #[kernel]
    pub fn combine(terms: Terms, second: Matrices<u16>, staged: SharedSlice<u16>, out: Cells3d<u16>) {
        let (Terms { first, factor, .. }, rank) = (terms, this_block().rank());
        for (x, y, z) in grid_stride_3d(first.width(), first.height(), first.depth()) {
            staged.set(rank, first.layer(z)[(x, y)] * factor);
            out.set(x, y, z, staged.get(rank) + second.layer(0)[(x, y)]);
        }
    }

    #[kernel]
    pub fn idle(_matrices: Matrices<u16>, _pipeline: matrix::Pipeline, _staged: SharedSlice<u8>) {}
}

/// The bytes of shared memory that a pipeline takes on a device.
fn pipeline_bytes(gpu: &Device) -> usize {
    1024 * if gpu.properties().target == "sm_90" { 193 } else { 48 }
}

#[test]
fn matrices_are_read_at_any_offset_by_a_launch_and_by_a_graph() -> Result<()> {
    let gpu = Device::best()?;
    let x = gpu.upload(&Vec::from_iter(0..16 * 4 * 3))?;
    for left in [0, 3] {
        let first = x.layers(16, 4)?.region(left..left + 5, 1..3, 1..)?;
        let second = x.rows(16)?.region(8..13, 2..4)?;
        let (mut launched, mut replayed) = (gpu.zeros(20)?, gpu.zeros(20)?);
        let combine = |out: &mut Buffer<u16>, stream: &Stream| {
            let terms = kernels::TermsArgs { first, factor: 100 };
            kernels::combine(terms, second, 257, out.layers_mut(5, 2)?).blocks(1).launch(stream)
        };
        combine(&mut launched, &gpu)?;
        gpu.record(|stream| (0..2).try_for_each(|_| combine(&mut replayed, stream)))?
            .replay(&gpu, (&x, &mut replayed))?;
        let element = |x: u16, y: u16, z: u16| 100 * (64 * z + 80 + 16 * y + x + left as u16) + 40 + 16 * y + x;
        let expected = Vec::from_iter((0..20).map(|i| element(i % 5, i / 5 % 2, i / 10)));
        assert_eq!([launched.to_vec()?, replayed.to_vec()?], [expected.clone(), expected]);
    }
    Ok(())
}

#[test]
fn a_pipelines_shared_memory_counts_beside_the_slices() -> Result<()> {
    let gpu = Device::best()?;
    let x = gpu.zeros(8)?;
    let x = x.rows(8)?;
    let shared = |slice| Ok::<_, Error>(kernels::idle(x, slice).occupancy(&gpu)?.shared_memory);
    assert_eq!([shared(0)?, shared(17)?], [0, 32].map(|slice| slice + pipeline_bytes(&gpu)));
    let room = gpu.properties().shared_memory - pipeline_bytes(&gpu);
    kernels::idle(x, room).blocks(1).launch(&gpu)?;
    for slice in [room + 1, usize::MAX] {
        let error = kernels::idle(x, slice).blocks(1).launch(&gpu).unwrap_err();
        assert!(error.to_string().contains("bytes of shared memory"), "{error}");
    }
    gpu.synchronize()
}

#[test]
fn only_aligned_matrices_on_hopper_get_a_tensor_map() -> Result<()> {
    alone(|| {
        let gpu = mock_cuda::open("sm_90")?;
        let x = gpu.zeros(24 * 4 * 3)?;
        let map = |view: hipr::View3d<'_, u16>| {
            kernels::idle(view, 0).blocks(1).launch(&gpu).map(|()| mock_cuda::take_tensor())
        };
        assert_eq!(map(x.layers(24, 4)?.region(8..13, 1..3, ..)?)?, Some([5, 2, 3, 48, 192, 64]));
        assert_eq!(map(x.rows(8)?.into())?, Some([8, 36, 1, 16, 576, 64]));
        for unsuitable in
            [x.layers(24, 4)?.region(4.., .., ..)?, x.layers(12, 4)?, x.layers(24, 4)?.region(.., ..0, ..)?]
        {
            assert_eq!(map(unsuitable)?, None, "{unsuitable:?}");
        }
        assert_eq!(kernels::idle(x.rows(8)?, 0).occupancy(&gpu)?.shared_memory, 193 * 1024);
        Ok(())
    })
}
