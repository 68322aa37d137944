//! Tests `for_each` and `map_reduce`.

use hipr::Result;
use hipr::prelude::*;
use hipr::zip::{Count, Read, Write, Zip};
use hipr_algorithms::{Max, Sum, for_each, map_reduce, with_identity};

use crate::cases::{Case, assert_panicked, assert_refused, cases_from_one};
use crate::elements::{Affine, Edit, SAME, affine, merge, then};

#[test]
fn for_each_visits_views_of_any_element() -> Result<()> {
    for mut case in cases_from_one(1)? {
        let (bytes, colours, edits) = (case.items::<u8>(), case.items::<[u8; 3]>(), case.edits());
        let (on_bytes, mut on_colours) = (case.place(&bytes)?, case.place(&colours)?);
        let (on_edits, mut merged, mut maps) =
            (case.gpu.upload(&edits)?, case.copies(Edit::Add(1))?, case.copies(SAME)?);
        let table = case.gpu.upload(&[3u8, 5])?;
        for_each(
            &case.gpu,
            (7..7 + case.len, on_bytes.view(), on_colours.view_mut(), &on_edits, &mut merged, &mut maps),
            hipr::closure!(|i, byte, colour, edit, merged, map| {
                colour[1] ^= byte.wrapping_mul(table[i % 2]);
                *merged = merge(*merged, *edit);
                *map = then(*map, affine(i as u32));
            }),
        )?;
        let colour = |(i, [r, g, b]): (usize, [u8; 3])| [r, g ^ bytes[i].wrapping_mul([5, 3][i % 2]), b];
        case.check(&on_colours.read()?, &Vec::from_iter(colours.into_iter().enumerate().map(colour)));
        case.check_equal(&merged.to_vec()?, &Vec::from_iter(edits.iter().map(|&edit| merge(Edit::Add(1), edit))));
        case.check_equal(&maps.to_vec()?, &Vec::from_iter((7..7 + case.len as u32).map(affine)));
    }
    Ok(())
}

/// The length is enough for each thread to take a run, which the view's offset then allows or not.
#[test]
fn for_each_visits_each_element_of_a_long_view_once() -> Result<()> {
    let mut case = Case::new(&Device::best()?, 2, (1 << 20) + 7);
    let items = case.items::<u16>();
    for skip in [0, 1] {
        let mut buffer = case.gpu.upload(&items)?;
        for_each(&case.gpu, buffer.slice_mut(skip..case.len - 1)?, hipr::closure!(|x| *x = x.wrapping_mul(3) ^ 1))?;
        let mut expected = items.clone();
        expected[skip..case.len - 1].iter_mut().for_each(|x| *x = x.wrapping_mul(3) ^ 1);
        case.check(&buffer.to_vec()?, &expected);
    }
    Ok(())
}

#[kernel(block = 64)]
fn add_rows(rows: hipr::zip::Zip<(hipr::zip::Count, hipr::zip::Read<u8>, hipr::zip::Write<u32>)>) {
    rows.for_each(|(i, byte, sum)| *sum += i as u32 * u32::from(*byte));
}

#[test]
fn a_zip_ends_with_its_shortest_column_on_any_grid() -> Result<()> {
    let gpu = Device::best()?;
    let bytes = Vec::from_iter((0..1100).map(|i| (i * 7) as u8));
    let on_bytes = gpu.upload(&bytes)?;
    for (skip, blocks) in [(0, 1), (0, 5), (0, 20), (1, 3)] {
        let mut sums = gpu.filled(1200, 1u32)?;
        add_rows((2..1005, on_bytes.slice(skip..)?, &mut sums)).blocks(blocks).launch(&gpu)?;
        let expected = (0..1200).map(|i| if i < 1003 { 1 + (i as u32 + 2) * u32::from(bytes[skip + i]) } else { 1 });
        assert!(sums.to_vec()?.into_iter().eq(expected), "{blocks} blocks and an offset of {skip}");
    }
    assert_eq!(Zip::<(Count, Read<u8>, Write<u32>)>::RUN, 4, "the kernel must move runs");
    Ok(())
}

#[test]
fn map_reduce_agrees_with_std() -> Result<()> {
    for mut case in cases_from_one(3)? {
        let (x, y, z) = (case.items::<i32>(), case.items::<u8>(), case.items::<i16>());
        let expected = (0..case.len).map(|i| i64::from(x[i]) * i64::from(y[i]) - i64::from(z[i])).sum::<i64>();
        let placed = (case.place(&x)?, case.place(&y)?, case.place(&z)?);
        let aligned = (case.gpu.upload(&x)?, case.gpu.upload(&y)?, case.gpu.upload(&z)?);
        for views in [
            (placed.0.view(), placed.1.view(), placed.2.view()),
            (aligned.0.view(), aligned.1.view(), aligned.2.view()),
        ] {
            let total = map_reduce(
                &case.gpu,
                views,
                hipr::closure!(|x, y, z| i64::from(x) * i64::from(y) - i64::from(z)),
                Sum,
            )?;
            case.check(&[total.get()?], &[expected]);
        }

        let most = map_reduce(&case.gpu, 5..5 + case.len, hipr::closure!(|i| (i * 7919 % 10_007) as i32 - 9000), Max)?;
        let expected = (5..5 + case.len).map(|i| (i * 7919 % 10_007) as i32 - 9000).max();
        case.check(&[most.get()?], &[expected.unwrap_or(i32::MIN)]);
    }
    Ok(())
}

#[test]
fn map_reduce_combines_structs_in_order() -> Result<()> {
    for mut case in cases_from_one(4)? {
        let items = case.items::<u32>();
        let expected: Affine = items.iter().copied().map(affine).fold(SAME, then);
        let buffer = case.gpu.upload(&[&items[..], &[0], &items].concat())?;
        // One view is aligned for runs. The other is so only for some lengths.
        for view in [buffer.slice(..case.len)?, buffer.slice(case.len + 1..)?] {
            let compose = with_identity(SAME, hipr::closure!(|a, b| then(a, b)));
            let total = map_reduce(&case.gpu, view, hipr::closure!(|bits| affine(bits)), compose)?;
            case.check_equal(&[total.get()?], &[expected]);
        }
    }
    Ok(())
}

#[test]
fn the_lengths_must_agree_and_a_closure_may_panic() -> Result<()> {
    let gpu = Device::best()?;
    let (x, table) = (gpu.upload(&[0usize, 2])?, gpu.upload(&[1u32, 2])?);
    let look_up = |indices: std::ops::Range<usize>| {
        map_reduce(&gpu, (indices, &x), hipr::closure!(|i, x| table[x] + i as u32), Sum)
    };
    assert_refused(look_up(0..3), "cannot map and reduce: the lengths [3, 2] differ");
    assert_panicked(look_up(0..2)?.get(), "the len is 2 but the index is 2");
    let refused = for_each(&gpu, (&x, &mut gpu.zeros::<usize>(1)?), hipr::closure!(|x, y| *y = *x));
    assert_refused(refused, "cannot visit the elements: the lengths [2, 1] differ");
    Ok(())
}
