//! Tests of fragments: their loads, products, maps, reductions and stores.

use hipr::Error;
use hipr::matrix::Tf32;
use hipr::prelude::*;
use hipr_suite::Random;

use super::reference::{Matrix, Number};

#[hipr::module]
mod kernels {
    use hipr::Cells2d;
    use hipr::matrix::{Accumulator, Element, Left, Right, Tf32};
    use hipr::prelude::*;

    /// Adds the product of 16 by 48 elements of `a` and 48 by 32 of `b`, both at `(x, y)`, to the corner of `c`. An odd depth
    /// in tiles leaves part of the deepest instructions unused.
    #[kernel(block = 64, instances(<f16>, <bf16>, <i8>, <Tf32>, <f64>))]
    pub fn product<T: Element>(a: Slice2d<T::Stored>, b: Slice2d<T::Stored>, x: usize, y: usize, c: Cells2d<T::Sum>) {
        if this_wave().id() == 0 {
            let mut sums = Accumulator::load_padded(c, (0, 0));
            sums.add_product(&Left::<T, 1, 3>::load_padded(a, (x, y)), &Right::<T, 3, 2>::load(b, (x, y)));
            sums.store_clipped(c, (0, 0), |_, sum| sum);
        }
    }

    /// Sets `c` to `a * b`, where `a` comes by way of an accumulator.
    #[kernel(block = 64, instances(<f16>, <bf16>, <i8>, <Tf32>, <f64>))]
    pub fn chain<T: Element>(a: Slice2d<T::Sum>, b: Slice2d<T::Stored>, c: Cells2d<T::Sum>) {
        if this_wave().id() == this_wave().count() - 1 {
            let left = Accumulator::<_, 2, 1>::load(a, (0, 0)).to_left::<T>();
            let mut sums = Accumulator::zero();
            sums.add_product(&left, &Right::<T>::from_fn(|position| b[position]));
            sums.store(c, (0, 0));
        }
    }

    /// Sets the left half of `c` to `a * a` and the right half to `aᵀ * aᵀ`, through shared memory, for 32 by 32 elements.
    #[kernel(block = 128, instances(<f16>, <i8>))]
    pub fn through_shared<T: Element>(a: &[T::Stored], c: Cells2d<T::Sum>, tile: Shared2d<T::Stored, 48, 32>) {
        block_stride(1024).for_each(|i| tile.set(i % 32, i / 32, a[i]));
        this_block().sync();
        let (wave, mut sums) = (this_wave().id(), [Accumulator::<_, 1, 2>::zero(); 2]);
        if wave < 2 {
            for k in [0, 16] {
                sums[0].add_product(&Left::<T>::load(tile, (k, 16 * wave)), &Right::load(tile, (0, k)));
                let left = Right::<T>::load(tile, (16 * wave, k)).transposed();
                sums[1].add_product(&left, &Left::load(tile, (k, 0)).transposed());
            }
            sums[0].store(c, (0, 16 * wave));
            sums[1].store(c, (32, 16 * wave));
        }
    }

    /// Writes each row's maximum to `highest`, and a function of each element, its position and its row to `out`.
    #[kernel(block = 64)]
    pub fn rows(a: Slice2d<f32>, wide: Slice2d<f64>, highest: Cells<f32>, out: Cells2d<i16>, x: usize) {
        if this_wave().id() == 0 {
            let a = Accumulator::<f32, 2, 3>::load(a, (0, 0));
            let maxima = a.reduce_rows(f32::max);
            maxima.for_each(|y, value| _ = highest.fetch_add(y, value));
            let totals = Accumulator::<f64, 2, 1>::load(wide, (0, 0)).reduce_rows(|a, b| a + b);
            let offsets = totals.map_with(&maxima, |y, total, highest| total as i32 - highest as i32 + y as i32);
            let places = Accumulator::from_fn(|(x, y)| (x * 3 + y * 5) as i32);
            let sums = a.map_with_rows(&offsets, |(x, _), value, offset| value as i32 + offset + x as i32);
            let sums = sums.map_with(&places, |(_, y), sum, place| sum + place + 7 * y as i32);
            sums.store_clipped(out, (x, 2), |(x, y), sum| (sum + (x * y) as i32) as i16);
        }
    }

    /// Forgets to divide by the size of a wave.
    #[kernel(block = 64)]
    pub fn scatter(to: Cells2d<f32>) {
        Accumulator::<f32>::default().store_clipped(to, (16 * grid_rank(), 0), |_, sum| sum);
    }

    /// Loads at one origin and stores at another.
    #[kernel(block = 64)]
    pub fn copy(from: Slice2d<f32>, to: Cells2d<f32>, [a, b, x, y]: [usize; 4]) {
        if this_wave().id() == 0 {
            Accumulator::<f32, 1, 2>::load(from, (a, b)).store(to, (x, y));
        }
    }
}

/// Runs `$test!(type)` for every type of factor.
macro_rules! for_each_element {
    ($test:ident) => {
        $test!(f16);
        $test!(bf16);
        $test!(i8);
        $test!(Tf32);
        $test!(f64);
    };
}

/// Runs the kernel `product` for one type on host matrices, and returns the new `c`.
macro_rules! product {
    ($type:ty, $gpu:expr, $a:expr, $b:expr, $origin:expr, $c:expr) => {{
        let (a, b, mut c) = ($a.upload($gpu)?, $b.upload($gpu)?, $c.upload($gpu)?);
        let (a, b) = (a.rows($a.width)?, b.rows($b.width)?);
        kernels::product::<$type>(a, b, $origin.0, $origin.1, c.rows_mut($c.width)?).blocks(1).launch($gpu)?;
        Matrix::download(&c, $c.width)?
    }};
}

#[test]
fn products_of_integers_are_exact_at_any_alignment_and_edge() -> hipr::Result<()> {
    let (gpu, mut random) = (Device::best()?, Random::new(1));
    // The size of `a`, the width of `b`, the origin, and the size of `c`.
    let shapes = [
        ((48, 16), 32, (0, 0), (32, 16)),
        ((80, 40), 64, (16, 8), (40, 20)),
        ((64, 20), 48, (3, 1), (33, 16)),
        ((51, 17), 35, (2, 1), (31, 15)),
        ((37, 9), 32, (0, 0), (5, 3)),
        ((4, 2), 48, (8, 4), (32, 16)),
    ];
    for ((width, height), b_width, origin, (c_width, c_height)) in shapes {
        let a = Matrix::integers(&mut random, width, height, 127);
        let b = Matrix::integers(&mut random, b_width, 48 + origin.1, 127);
        let c = Matrix::integers(&mut random, c_width, c_height, 1000);
        let sums = a.window(origin, 48, 16).times(&b.window(origin, 32, 48));
        let expected = c.map(|x, y, old| old + sums.at(x, y));
        macro_rules! test {
            ($type:ty) => {
                let what = format!("{} at {origin:?} in {width} by {height}", stringify!($type));
                product!($type, &gpu, a, b, origin, c).assert_is(&expected, &what);
            };
        }
        for_each_element!(test);
    }
    Ok(())
}

/// Rounds to 11 significant bits, with ties away from zero.
fn to_tf32(value: f64) -> f64 {
    let unit = 2f64.powi(value.abs().log2().floor() as i32 - 10);
    (value / unit).round() * unit
}

#[test]
fn products_of_random_floats_are_within_the_bound() -> hipr::Result<()> {
    let (gpu, mut random) = (Device::best()?, Random::new(2));
    let mut draw = |width, height| {
        // No value is subnormal in `f16`.
        Matrix::from_fn(width, height, |_, _| {
            let value = f64::from(random.floats(1)[0]);
            f64::from((value + 0.01f64.copysign(value)) as f32)
        })
    };
    let (a, b, c) = (draw(48, 16), draw(32, 48), Matrix::from_fn(32, 16, |_, _| 0.0));
    macro_rules! test {
        ($type:ty, $store:expr, $round:expr, $epsilon:expr) => {
            let [a, b] = [&a, &b].map(|factor| factor.map(|_, _, value| $store(value)));
            let [left, right] = [&a, &b].map(|factor| factor.map(|_, _, value| $round(value)));
            let sizes = left.map(|_, _, value| value.abs()).times(&right.map(|_, _, value| value.abs()));
            let bound = |x, y| 48.0 * f64::from($epsilon) * sizes.at(x, y);
            product!($type, &gpu, a, b, (0, 0), c).assert_near(&left.times(&right), stringify!($type), bound);
        };
    }
    test!(f16, |value| f16::of(value).exact(), f64::from, f32::EPSILON);
    test!(bf16, |value| bf16::of(value).exact(), f64::from, f32::EPSILON);
    test!(Tf32, f64::from, to_tf32, f32::EPSILON);
    test!(f64, |value: f64| value / 3.0, f64::from, f64::EPSILON);
    Ok(())
}

#[test]
fn tf32_rounds_ties_away_and_keeps_infinities_and_nans() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let tie = 1.0 + 2f32.powi(-11);
    let bits = [0x7f80_0001, 0x7fff_ffff, 0xffff_ffff].map(f32::from_bits);
    let column = [tie, -tie, tie.next_down(), f32::INFINITY, f32::MAX, bits[0], bits[1], bits[2]];
    let up = 1.0 + 2f64.powi(-10);
    let expected = vec![up, -up, 1.0, f64::INFINITY, f64::INFINITY, f64::NAN, f64::NAN, f64::NAN];
    let (a, b, mut c) = (gpu.upload(&column)?, gpu.upload(&[1.0; 48 * 32])?, gpu.zeros(8)?);
    kernels::product::<Tf32>(a.rows(1)?, b.rows(32)?, 0, 0, c.rows_mut(1)?).blocks(1).launch(&gpu)?;
    Matrix::download(&c, 1)?.assert_is(&Matrix { width: 1, height: 8, values: expected }, "tf32");
    Ok(())
}

#[test]
fn integer_sums_wrap() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (a, b, mut c) = (gpu.upload(&[-128; 48])?, gpu.upload(&[-128; 48 * 32])?, gpu.upload(&[i32::MAX])?);
    kernels::product::<i8>(a.rows(48)?, b.rows(32)?, 0, 0, c.rows_mut(1)?).blocks(1).launch(&gpu)?;
    assert_eq!(c.to_vec()?, [i32::MAX.wrapping_add(48 * 128 * 128)]);
    Ok(())
}

#[test]
fn an_accumulator_becomes_the_next_left_factor() -> hipr::Result<()> {
    let (gpu, mut random) = (Device::best()?, Random::new(3));
    // These sums have more bits than any factor but `f64`, and some are beyond the range of `i8`.
    let a = Matrix::integers(&mut random, 16, 32, 200)
        .map(|x, _, value| if x % 4 == 0 { value * 41.0 + 1.0 } else { value });
    let b = Matrix::integers(&mut random, 16, 16, 9);
    macro_rules! test {
        ($type:ty, $round:expr) => {
            let (sums, right, mut c) = (a.upload(&gpu)?, b.upload(&gpu)?, gpu.zeros(16 * 32)?);
            kernels::chain::<$type>(sums.rows(16)?, right.rows(16)?, c.rows_mut(16)?).blocks(1).launch(&gpu)?;
            Matrix::download(&c, 16)?.assert_is(&a.map(|_, _, value| $round(value)).times(&b), stringify!($type));
        };
    }
    test!(f16, |value| f16::of(value).exact());
    test!(bf16, |value| bf16::of(value).exact());
    test!(i8, |value| i8::of(value).exact());
    test!(Tf32, |value| if value == 0.0 { value } else { to_tf32(value) });
    test!(f64, f64::from);
    Ok(())
}

#[test]
fn factors_come_from_shared_memory_either_way_round() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let a = Matrix::integers(&mut Random::new(4), 32, 32, 100);
    let square = a.times(&a);
    let expected = Matrix::from_fn(64, 32, |x, y| if x < 32 { square.at(x, y) } else { square.at(y, x - 32) });
    macro_rules! test {
        ($type:ty) => {
            let mut c = gpu.zeros(64 * 32)?;
            kernels::through_shared::<$type>(&a.upload(&gpu)?, c.rows_mut(64)?).blocks(1).launch(&gpu)?;
            Matrix::download(&c, 64)?.assert_is(&expected, stringify!($type));
        };
    }
    test!(f16);
    test!(i8);
    Ok(())
}

#[test]
fn maps_and_reductions_know_their_positions() -> hipr::Result<()> {
    let (gpu, mut random) = (Device::best()?, Random::new(5));
    let (a, wide) = (Matrix::integers(&mut random, 48, 32, 1000), Matrix::integers(&mut random, 16, 32, 100));
    let maxima = Matrix::from_fn(1, 32, |_, y| (0..48).map(|x| a.at(x, y)).fold(f64::MIN, f64::max));
    let total = |y| (0..16).map(|x| wide.at(x, y)).sum::<f64>();
    let sums = a.map(|x, y, value| value + total(y) - maxima.at(0, y) + (4 * x + 13 * y) as f64);
    for (left, width, height) in [(8, 64, 40), (1, 64, 40), (8, 45, 21), (usize::MAX - 3, 64, 40)] {
        let (mut highest, mut out) = (gpu.zeros(32)?, gpu.upload(&vec![-1i16; width * height])?);
        let (a, wide) = (a.upload(&gpu)?, wide.upload(&gpu)?);
        kernels::rows(a.rows(48)?, wide.rows(16)?, &mut highest, out.rows_mut(width)?, left).blocks(1).launch(&gpu)?;
        Matrix::download(&highest, 1)?.assert_is(&maxima, "maxima");
        let expected = Matrix::from_fn(width, height, |x, y| match (x.checked_sub(left), y.checked_sub(2)) {
            (Some(column @ ..48), Some(row @ ..32)) => sums.at(column, row) + (x * y) as f64,
            _ => -1.0,
        });
        let values = out.to_vec()?.into_iter().map(f64::from).collect();
        Matrix { width, height, values }.assert_is(&expected, &format!("from column {left} of {width}"));
    }
    Ok(())
}

#[test]
fn a_fragment_that_is_not_inside_its_view_panics() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let from = gpu.upload(&[1.0; 40 * 20])?;
    let run = |origins| {
        let mut to = gpu.zeros(40 * 20)?;
        kernels::copy(from.rows(40)?, to.rows_mut(40)?, origins).blocks(1).launch(&gpu)?;
        to.to_vec()
    };
    assert_eq!(run([8, 4, 8, 4])?.iter().sum::<f32>(), 512.0);
    for origins in
        [[9, 0, 0, 0], [0, 5, 0, 0], [0, 0, 9, 0], [0, 0, 0, 5], [usize::MAX, 0, 0, 0], [0, 0, 0, usize::MAX - 8]]
    {
        let error = run(origins).unwrap_err();
        let text = error.to_string();
        let is_right = text.contains("the fragment is not inside the view") && text.contains("fragments.rs");
        assert!(matches!(error, Error::KernelPanic { .. }) && is_right, "{origins:?}: {text}");
    }
    Ok(())
}

#[test]
fn the_cpu_finds_lanes_that_differ_in_their_origins() -> hipr::Result<()> {
    let cpu = Device::cpu()?;
    let mut to = cpu.zeros(1024)?;
    let error = kernels::scatter(to.rows_mut(64)?).blocks(1).launch(&cpu).and_then(|()| cpu.synchronize()).unwrap_err();
    let text = error.to_string();
    assert!(
        matches!(error, Error::KernelMisuse { .. }) && text.contains("arguments") && !text.contains("broadcast"),
        "{text}"
    );
    Ok(())
}
