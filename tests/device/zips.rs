//! Tests of zipped outputs: either every element of each is visited, or the launch fails.

use hipr::prelude::*;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    /// Sets three outputs to 1. `form` selects one of several ways to zip them.
    #[kernel(block = 4)]
    pub fn three(form: u32, mut a: Disjoint<u32>, mut b: Disjoint<u32>, mut c: Disjoint<u32>) {
        let set = |outputs: [&mut u32; 3]| outputs.into_iter().for_each(|output| *output = 1);
        match form {
            0 => a.zip(b).zip(c).for_each(|((_, a, b), (_, c))| set([a, b, c])),
            1 => a.into_iter().zip(b).zip(c).for_each(|(((_, a), (_, b)), (_, c))| set([a, b, c])),
            2 => a.iter_mut().zip(b.zip(c)).for_each(|((_, a), (_, b, c))| set([a, b, c])),
            3 => {
                let pairs = a.iter_mut().map(|(_, a)| a).enumerate().zip(&mut b);
                pairs
                    .zip(0..)
                    .zip(c.iter_mut().inspect(|_| ()))
                    .for_each(|((((_, a), (_, b)), _), (_, c))| set([a, b, c]));
            }
            4 => {
                fn generic<A: Iterator, B: Iterator>(a: A, b: B) -> impl Iterator<Item = (A::Item, B::Item)> {
                    a.zip(b)
                }
                generic(a.into_iter(), b.zip(c)).for_each(|((_, a), (_, b, c))| set([a, b, c]));
            }
            _ => {
                for step in a.iter_uniform().zip(b.iter_uniform()).zip(c.iter_uniform()) {
                    if let ((Some((_, a)), Some((_, b))), Some((_, c))) = step {
                        set([a, b, c]);
                    }
                }
            }
        }
    }

    /// Zips an output with two inputs. Only outputs must agree in length, so this is no error.
    #[kernel(block = 1)]
    pub fn from_inputs(short: &[u32], long: &[u32], out: Disjoint<u32>) {
        out.into_iter().zip(short).zip(long).for_each(|(((_, out), short), long)| *out = short + long);
    }

    /// Zips through adaptors. Uniform steps with no element, and steps that an adaptor drops, are no difference in
    /// length.
    #[kernel(block = 4)]
    pub fn adapted(mut a: Disjoint<u32>, mut b: Disjoint<u32>) {
        a.iter_mut().zip(b.iter_uniform()).for_each(|((_, a), b)| *a = b.map_or(0, |(i, _)| i as u32));
        a.iter_mut().zip(b.iter_mut().take_while(|(i, _)| *i < 3)).for_each(|((_, a), (_, b))| *b = *a + 1);
        a.iter_mut().zip(b.iter_mut().skip(1)).for_each(|((_, a), (_, b))| *b *= u32::from(*a < 9));
    }

    /// Each thread skips its first element of `a` and zips the rest, through `map` if `is_mapped` and otherwise
    /// directly.
    #[kernel(block = 4)]
    pub fn after_the_first(is_mapped: bool, mut a: Disjoint<u32>, b: Disjoint<u32>) {
        if is_mapped {
            let mut rest = a.iter_mut().map(|(_, a)| a);
            rest.next();
            rest.zip(b).for_each(|(a, (_, b))| (*a, *b) = (1, 1));
        } else {
            let mut rest = a.iter_mut();
            rest.next();
            rest.zip(b).for_each(|((_, a), (_, b))| (*a, *b) = (1, 1));
        }
    }

    /// Each thread takes its first step of both outputs before it zips them. The uniform steps of `a` may have no
    /// element.
    #[kernel(block = 4)]
    pub fn after_a_uniform_step(mut a: Disjoint<u32>, mut b: Disjoint<u32>) {
        let (mut a, mut b) = (a.iter_uniform(), b.iter_mut());
        let set = |(a, (_, b)): (Option<(usize, &mut u32)>, (usize, &mut u32))| (*a.unwrap().1, *b) = (1, 1);
        a.next().zip(b.next()).map(set).unwrap_or_default();
        a.zip(b).for_each(set);
    }

    /// The range is so long that its length could be mistaken for the mark by which a zip recognises an output.
    #[kernel(block = 1)]
    pub fn number(first: u64, out: Disjoint<u64>) {
        out.into_iter().zip(first..u64::MAX).for_each(|((_, out), number)| *out = number);
    }

    #[kernel(block = (4, 4))]
    pub fn like_matrices(mut from: Disjoint2d<u32>, mut to: Disjoint2d<u32>) {
        for (mut from, mut to) in from.tiles().zip(to.tiles()) {
            from.for_each(|(i, j), _, from| to.get_mut(i, j).into_iter().for_each(|to| *to = *from + 1));
        }
    }

    /// Each element of `small` goes with four of `large`.
    #[kernel(block = (2, 2))]
    pub fn two_matrices(mut small: Disjoint2d<u32>, mut large: Disjoint2d<u32, 2, 2>) {
        for (mut small, mut large) in small.tiles().zip(large.tiles()) {
            small.for_each(|_, _, small| *small = 1);
            large.for_each(|_, _, large| *large = 1);
        }
    }
}

/// Asserts that `result` is the panic for zipped outputs of different lengths, and that it names this file.
#[track_caller]
fn assert_fails(result: hipr::Result<()>, case: impl std::fmt::Debug) {
    let Err(hipr::Error::KernelPanic { message, file, .. }) = result else { panic!("{case:?} gave {result:?}") };
    assert_eq!((&*message, &*file), ("zipped outputs differ in length", file!()), "{case:?}");
}

#[test]
fn an_output_that_would_run_out_first_is_an_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let run = |form: u32, blocks: usize, lens: [usize; 3]| {
        let (mut a, mut b, mut c) = (gpu.zeros(lens[0])?, gpu.zeros(lens[1])?, gpu.zeros(lens[2])?);
        kernels::three(form, &mut a, &mut b, &mut c).blocks(blocks).launch(&gpu)?;
        gpu.synchronize()?;
        assert_eq!([a.to_vec()?, b.to_vec()?, c.to_vec()?], lens.map(|len| vec![1; len]));
        Ok(())
    };
    for (form, blocks) in (0..6).flat_map(|form| [(form, 1), (form, 3)]) {
        run(form, blocks, [10; 3])?;
        for (odd, len) in (0..3).flat_map(|odd| [(odd, 9), (odd, 11), (odd, 0)]) {
            let lens = std::array::from_fn(|output| if output == odd { len } else { 10 });
            assert_fails(run(form, blocks, lens), (form, blocks, lens));
        }
    }
    Ok(())
}

#[test]
fn an_empty_first_output_does_not_hide_a_difference() -> hipr::Result<()> {
    let gpu = Device::best()?;
    kernels::adapted(&mut gpu.zeros(0)?, &mut gpu.zeros(0)?).launch(&gpu)?;
    gpu.synchronize()?;
    kernels::adapted(&mut gpu.zeros(0)?, &mut gpu.zeros(6)?).launch(&gpu)?;
    assert_fails(gpu.synchronize(), [0, 6]);
    Ok(())
}

#[test]
fn an_output_that_is_partly_used_must_have_as_many_elements_left() -> hipr::Result<()> {
    let gpu = Device::best()?;
    for is_mapped in [false, true] {
        let run = |len: usize| {
            let mut b = gpu.zeros(len)?;
            kernels::after_the_first(is_mapped, &mut gpu.zeros(12)?, &mut b).blocks(1).launch(&gpu)?;
            b.to_vec().map(|b| assert_eq!(b, vec![1; len]))
        };
        assert_fails(run(12), is_mapped);
        run(8)?;
    }
    let run = |len: usize| {
        let mut b = gpu.zeros(len)?;
        kernels::after_a_uniform_step(&mut gpu.zeros(6)?, &mut b).blocks(1).launch(&gpu)?;
        b.to_vec().map(|b| assert_eq!(b, vec![1; len]))
    };
    run(6)?;
    assert_fails(run(5), 5);
    Ok(())
}

#[test]
fn an_input_may_be_of_any_length() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(3)?;
    kernels::from_inputs(&gpu.upload(&[1, 2])?, &gpu.upload(&[10, 20, 30, 40])?, &mut out).blocks(1).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [11, 22, 0]);
    let first = 0x4123_4567_89ab_cdef;
    let mut numbers = gpu.zeros(2)?;
    kernels::number(first, &mut numbers).blocks(1).launch(&gpu)?;
    assert_eq!(numbers.to_vec()?, [first, first + 1]);
    Ok(())
}

#[test]
fn zipped_matrices_must_have_as_many_tiles() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let run = |(width, height): (usize, usize)| {
        let (mut small, mut large) = (gpu.zeros(5 * 3)?, gpu.zeros(width * height)?);
        kernels::two_matrices(small.rows_mut(5)?, large.rows_mut(width)?).launch(&gpu)?;
        assert_eq!([small.to_vec()?, large.to_vec()?], [vec![1; 5 * 3], vec![1; width * height]]);
        Ok(())
    };
    run((10, 6))?;
    run((9, 8))?;
    [(8, 6), (10, 4), (13, 6), (10, 9)].into_iter().for_each(|sides| assert_fails(run(sides), sides));
    Ok(())
}

#[test]
fn outputs_of_one_length_may_be_zipped_through_any_adaptor() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (mut a, mut b) = (gpu.zeros(6)?, gpu.zeros(6)?);
    kernels::adapted(&mut a, &mut b).launch(&gpu)?;
    assert_eq!([a.to_vec()?, b.to_vec()?], [[0, 1, 2, 3, 4, 5], [1, 2, 3, 0, 0, 0]]);
    assert_fails(kernels::adapted(&mut a, &mut gpu.zeros(5)?).launch(&gpu).and_then(|()| gpu.synchronize()), 5);
    Ok(())
}

#[test]
fn zipped_matrices_with_like_tiles_must_have_one_size() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let run = |(width, height): (usize, usize)| {
        let (mut from, mut to) = (gpu.zeros(5 * 6)?, gpu.zeros(width * height)?);
        kernels::like_matrices(from.rows_mut(5)?, to.rows_mut(width)?).launch(&gpu)?;
        to.to_vec().map(|to| assert_eq!(to, [1; 5 * 6]))
    };
    [(8, 8), (6, 5), (5, 7)].into_iter().for_each(|sides| assert_fails(run(sides), sides));
    run((5, 6))
}

#[test]
fn zipped_matrices_with_long_sides_are_told_apart() -> hipr::Result<()> {
    const LONG: usize = 1 << 22;
    let gpu = Device::best()?;
    for (width, height) in [(LONG + 2, 1), (3, LONG + 1)] {
        let (mut from, mut to) = (gpu.zeros(2)?, gpu.zeros(width * height)?);
        kernels::like_matrices(from.rows_mut(2)?, to.rows_mut(width)?).launch(&gpu)?;
        assert_fails(gpu.synchronize(), (width, height));
    }
    Ok(())
}
