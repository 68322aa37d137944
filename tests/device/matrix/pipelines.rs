//! Tests of pipelines: whole products, and streams of staged rectangles.

use hipr::prelude::*;
use hipr_suite::Random;

use super::reference::{Matrix, Number};

#[hipr::module]
mod kernels {
    use hipr::matrix::{Accumulator, Element, Left, Matrices, Pipeline, Right, Staged};
    use hipr::prelude::*;
    use hipr::{Cells2d, Cells3d};

    /// Adds `aᵀ * bᵀ` to `c`, so that a tile which is handed over twice shows.
    #[kernel]
    pub fn product(a: Matrices<f16>, b: Matrices<f16>, c: Cells3d<f32>, mut pipeline: Pipeline) {
        pipeline.products::<f16>(a.transposed(), b.transposed(), |(x, y, z), sums| {
            sums.store_clipped(c.layer(z), (x, y), |(x, y), sum| c.get(x, y, z) + sum);
        });
    }

    /// Each wave multiplies the same 16 rows of `left` by the rectangles of two sources at each of the `origins`: by the
    /// first, by the transpose of the second, and by one tile of the second. It does so twice over, with one pipeline.
    #[kernel(instances(<bf16>))]
    pub fn stream<T: Element<Sum = f32>>(
        left: Slice2d<T::Stored>,
        first: Matrices<T::Stored>,
        second: Matrices<T::Stored>,
        origins: &[[usize; 3]],
        out: Cells2d<f32>,
        mut pipeline: Pipeline,
    ) {
        let (left, narrow) = (Left::<T, 1, 4>::load(left, (0, 0)), Left::<T>::load(left, (0, 0)));
        let (mut sums, mut corner) = (Accumulator::<_, 1, 4>::zero(), Accumulator::<_>::zero());
        for skipped in 0..origins.len().min(2) {
            let origins = &origins[skipped..];
            let both = |step: usize| [origins[step].into(); 2];
            pipeline.stream([first, second], origins.len(), both, |_, [first, second]: [Staged<_, 4, 4>; 2]| {
                sums.add_staged_product(&left, first);
                sums.add_staged_product(&left, second.transposed());
                corner.add_product(&narrow, &Right::load(second, (19, 5)));
            });
        }
        sums.store(out, (0, 16 * this_wave().id()));
        corner.store(out, (64, 16 * this_wave().id()));
    }
}

/// Uploads matrices as the layers of a box, each row of which starts `margin` elements after the end of the one before.
fn stack<T: Number>(gpu: &Device, layers: &[Matrix], margin: usize) -> hipr::Result<Buffer<T>> {
    let padded = |layer: &Matrix| {
        let element = |x: usize, y| x.checked_sub(margin).map_or(f64::NAN, |x| layer.at(x, y));
        Matrix::from_fn(margin + layer.width, layer.height, element).values
    };
    gpu.upload(&Vec::from_iter(layers.iter().flat_map(padded).map(T::of)))
}

/// The view of what [`stack`] has uploaded.
fn view<'a, T: Number>(buffer: &'a Buffer<T>, layer: &Matrix, margin: usize) -> hipr::Result<hipr::View3d<'a, T>> {
    buffer.layers(margin + layer.width, layer.height)?.region(margin.., .., ..)
}

#[test]
fn the_blocks_share_out_a_product_and_hand_each_tile_over_once() -> hipr::Result<()> {
    let (gpu, mut random) = (Device::best()?, Random::new(1));
    // The width, height and depth, the layers of each factor, the margin and the blocks.
    let mut cases = vec![((24, 136, 168), [1, 1], 8, 1), ((17, 9, 35), [3, 1], 3, 2), ((264, 8, 8), [1, 2], 0, 7)];
    if hipr_suite::is_hardware(&gpu) {
        cases.extend([
            ((264, 2312, 16), [2, 2], 0, 5),
            ((261, 130, 333), [1, 1], 1, 2),
            ((264, 136, 328), [2, 2], 0, 1),
        ]);
    }
    for ((width, height, depth), layers, margin, blocks) in cases {
        let a = Vec::from_iter((0..layers[0]).map(|_| Matrix::integers(&mut random, height, depth, 9)));
        let b = Vec::from_iter((0..layers[1]).map(|_| Matrix::integers(&mut random, depth, width, 9)));
        let product = |z: usize| a[z % a.len()].transposed().times(&b[z % b.len()].transposed()).values;
        let values = Vec::from_iter((0..a.len().max(b.len())).flat_map(product));
        let (left, right, mut c) = (stack(&gpu, &a, margin)?, stack(&gpu, &b, margin)?, gpu.zeros(values.len())?);
        let (left, right) = (view(&left, &a[0], margin)?, view(&right, &b[0], margin)?);
        kernels::product(left, right, c.layers_mut(width, height)?).blocks(blocks).launch(&gpu)?;
        let expected = Matrix { width, height: values.len() / width, values };
        Matrix::download(&c, width)?.assert_is(&expected, &format!("{width} by {height} by {depth}"));
    }
    Ok(())
}

#[test]
fn factors_that_do_not_fit_panic() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let zeros = gpu.zeros(48)?;
    for (b, message) in [(zeros.layers(8, 3)?, "columns are not as many"), (zeros.layers(4, 4)?, "numbers of layers")] {
        let mut c = gpu.zeros(64)?;
        kernels::product(zeros.layers(6, 4)?, b, c.layers_mut(4, 4)?).blocks(1).launch(&gpu)?;
        let error = gpu.synchronize().unwrap_err().to_string();
        assert!(error.contains(message) && error.contains("pipelines.rs"), "{error}");
    }
    Ok(())
}

#[test]
fn a_stream_stages_each_rectangle_with_zeros_outside() -> hipr::Result<()> {
    let (gpu, mut random) = (Device::best()?, Random::new(2));
    let left = Matrix::integers(&mut random, 64, 16, 4);
    let far = usize::MAX - 15;
    let many = [[0, 0, 0], [16, 3, 1], [48, 50, 0], [far, 0, 0], [0, 0, 2], [32, 1 << 32, 1], [0, 69, 1]];
    for (width, margin, origins) in [(88, 8, &many[..]), (83, 2, &many[..3]), (64, 0, &many[..1]), (64, 0, &[])] {
        let mut layers = || [(); 2].map(|()| Matrix::integers(&mut random, width, 70, 4));
        let (first, second) = (layers(), layers());
        let mut expected = Matrix::from_fn(80, 16, |_, _| 0.0);
        for &[x, y, z] in origins.iter().chain(origins.iter().skip(1)).filter(|&&[x, _, z]| x != far && z < 2) {
            let [first, second] = [&first[z], &second[z]].map(|layer| layer.window((x, y), 64, 64));
            let (one, other) = (left.times(&first), left.times(&second.transposed()));
            let corner = left.window((0, 0), 16, 16).times(&second.window((19, 5), 16, 16));
            expected = expected.map(|x, y, sum| sum + one.at(x, y) + other.at(x, y) + corner.at(x.wrapping_sub(64), y));
        }
        let height = 16 * 256 / gpu.properties().wave_size as usize;
        let (a, b, mut out) = (stack(&gpu, &first, margin)?, stack(&gpu, &second, margin)?, gpu.zeros(80 * height)?);
        let (a, b) = (view(&a, &first[0], margin)?, view(&b, &second[0], margin)?);
        kernels::stream::<bf16>(left.upload(&gpu)?.rows(64)?, a, b, &gpu.upload(origins)?, out.rows_mut(80)?)
            .blocks(1)
            .launch(&gpu)?;
        let expected = Matrix::from_fn(80, height, |x, y| expected.at(x, y % 16));
        Matrix::download(&out, 80)?.assert_is(&expected, &format!("{} steps in a width of {width}", origins.len()));
    }
    Ok(())
}

#[test]
fn a_rectangle_must_start_at_a_whole_tile() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (zeros, origins, mut out) = (gpu.zeros(4096)?, gpu.upload(&[[0, 0, 0], [8, 0, 0]])?, gpu.zeros(80 * 128)?);
    let square = zeros.rows(64)?;
    kernels::stream::<bf16>(square, square, square, &origins, out.rows_mut(80)?).blocks(1).launch(&gpu)?;
    let error = gpu.synchronize().unwrap_err().to_string();
    assert!(error.contains("a multiple of 16") && error.contains("pipelines.rs"), "{error}");
    Ok(())
}
