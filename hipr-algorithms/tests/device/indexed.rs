//! Tests gathers, scatters, binary searches and top-k, and the older functions on items of three bytes.

use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::{
    DoubleBuffer, Order, arg_sort, binary_search, gather, lower_bound, partition_flagged, partition_points,
    run_length_encode, scatter, scatter_unique, sort_bits, sort_pairs, sorted_pairs, top_k, upper_bound,
};

use crate::cases::{Case, assert_panicked, assert_refused, cases_from_one};
use crate::elements::Edit;

type Rgb = [u8; 3];

#[test]
fn items_are_gathered_and_scattered() -> Result<()> {
    for mut case in cases_from_one(1)? {
        let (gpu, items) = (case.gpu.clone(), case.edits());
        let indices = Vec::from_iter((0..case.len).map(|_| case.random.below(case.len) as i32));
        let (input, on_indices, mut output) = (gpu.upload(&items)?, case.place(&indices)?, case.copies(Edit::Set(0))?);
        gather(&gpu, &input, on_indices.view(), &mut output)?;
        let mut expected = Vec::from_iter(indices.iter().map(|&i| items[i as usize]));
        case.check_equal(&output.to_vec()?, &expected);

        scatter(&gpu, &input, on_indices.view(), &mut output)?;
        indices.iter().zip(&items).for_each(|(&i, &item)| expected[i as usize] = item);
        case.check_equal(&output.to_vec()?, &expected);

        let (colours, mut output) = (case.items::<Rgb>(), case.output::<Rgb>(2 * case.len)?);
        let (mut expected, indices) = (output.read()?, Vec::from_iter((0..case.len as i32).rev().map(|i| 2 * i)));
        scatter_unique(&gpu, &gpu.upload(&colours)?, &gpu.upload(&indices)?, output.view_mut())?;
        indices.iter().zip(colours).for_each(|(&i, colour)| expected[i as usize] = colour);
        case.check(&output.read()?, &expected);
    }
    Ok(())
}

/// There are enough items for each thread to take a whole batch, and some threads one more.
#[test]
fn a_long_gather_misses_no_item() -> Result<()> {
    let gpu = Device::best()?;
    let len = gpu.properties().multiprocessors as usize * (4 << 14) + 77;
    let mut case = Case::new(&gpu, 6, 1000);
    let (items, indices) = (case.items::<Rgb>(), Vec::from_iter((0..len).map(|i| i * 7 % 997)));
    let mut output = case.output(len)?;
    gather(&gpu, &gpu.upload(&items)?, &gpu.upload(&indices)?, output.view_mut())?;
    case.check(&output.read()?, &Vec::from_iter(indices.into_iter().map(|i| items[i])));
    Ok(())
}

#[test]
fn a_bad_index_makes_the_kernel_panic() -> Result<()> {
    let gpu = Device::best()?;
    let edits = || gpu.upload(&[Edit::Keep; 2]);
    for (index, message) in [(2, "the len is 2 but the index is 2"), (-1, "an index is negative")] {
        let indices = gpu.upload(&[0i32, index])?;
        let (mut gathered, mut scattered, mut colours) = (edits()?, edits()?, gpu.zeros::<Rgb>(2)?);
        gather(&gpu, &edits()?, &indices, &mut gathered)?;
        assert_panicked(gathered.to_vec(), message);
        let result = scatter(&gpu, &edits()?, &indices, &mut scattered);
        assert_panicked(result.and_then(|()| scattered.to_vec()), message);
        scatter_unique(&gpu, &gpu.zeros(2)?, &indices, &mut colours)?;
        assert_panicked(colours.to_vec(), message);
    }
    let indices = gpu.zeros::<i32>(3)?;
    assert_refused(
        gather(&gpu, &edits()?, &indices, &mut edits()?),
        "cannot gather: there are 3 indices and 2 outputs",
    );
    assert_refused(scatter(&gpu, &edits()?, &indices, &mut edits()?), "cannot scatter: 2 items have 3 indices");
    Ok(())
}

#[test]
fn searches_agree_with_std() -> Result<()> {
    for mut case in cases_from_one(2)? {
        let (gpu, mut sorted) = (case.gpu.clone(), case.edits());
        let others = [Edit::Keep, Edit::Add(0), Edit::Add(1 << 31), Edit::Set(u32::MAX)];
        let needles = [&sorted[..case.len.min(300)], &others].concat();
        sorted.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let (on_sorted, on_needles) = (gpu.upload(&sorted)?, gpu.upload(&needles)?);
        let (mut positions, mut found) = (case.output(needles.len())?, gpu.zeros(needles.len())?);
        let counts = |test: fn(&Edit, &Edit) -> bool| {
            Vec::from_iter(needles.iter().map(|needle| sorted.partition_point(|item| test(item, needle))))
        };
        lower_bound(&gpu, &on_sorted, &on_needles, positions.view_mut())?;
        case.check(&positions.read()?, &counts(Edit::lt));
        upper_bound(&gpu, &on_sorted, &on_needles, positions.view_mut())?;
        case.check(&positions.read()?, &counts(Edit::le));
        binary_search(&gpu, &on_sorted, &on_needles, &mut found)?;
        case.check_equal(&found.to_vec()?, &Vec::from_iter(needles.iter().map(|needle| sorted.contains(needle))));

        let (amounts, mut positions) = ([0u32, 1 << 30, u32::MAX], case.output(3)?);
        let is_before = hipr::closure!(|item: Edit, amount: u32| item < Edit::Add(amount));
        partition_points(&gpu, &on_sorted, &gpu.upload(&amounts)?, positions.view_mut(), is_before)?;
        case.check(
            &positions.read()?,
            &amounts.map(|amount| sorted.iter().filter(|&&item| item < Edit::Add(amount)).count()),
        );
        let refused = lower_bound(&gpu, &on_sorted, on_needles.slice(..4)?, positions.view_mut());
        assert_refused(refused, "cannot search: there are 4 needles and 3 outputs");
    }
    Ok(())
}

#[test]
fn top_k_and_arg_sort_agree_with_a_stable_sort() -> Result<()> {
    for mut case in cases_from_one(3)? {
        let items = case.items::<f64>();
        let input = case.place(&items)?;
        let mut order = Vec::from_iter(0..case.len);
        order.sort_by(|&a, &b| items[a].total_cmp(&items[b]));
        case.check(&arg_sort(&case.gpu, input.view(), Order::Ascending)?.to_vec()?, &order);
        let ks = if case.len < 1000 { vec![0, case.len.min(1), case.len / 2, case.len] } else { vec![case.len / 20] };
        for k in ks {
            let top = top_k(&case.gpu, input.view(), k, Order::Ascending)?;
            case.check(&top.key.to_vec()?, &order[..k]);
            case.check(&top.value.to_vec()?, &Vec::from_iter(order[..k].iter().map(|&i| items[i])));
        }
        let message = format!("cannot find the top items: {} are wanted, and there are {}", case.len + 1, case.len);
        assert_refused(top_k(&case.gpu, input.view(), case.len + 1, Order::Ascending), &message);
    }
    Ok(())
}

#[test]
fn values_of_three_bytes_are_sorted() -> Result<()> {
    for mut case in cases_from_one(4)? {
        let (gpu, keys, values) = (case.gpu.clone(), case.items::<u32>(), case.items::<Rgb>());
        let sorted_by = |mask: u32| {
            let mut pairs = Vec::from_iter(keys.iter().copied().zip(values.iter().copied()));
            pairs.sort_by_key(|&(key, _)| key & mask);
            pairs.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
        };
        let (mut on_keys, mut on_values) = (case.place(&keys)?, case.place(&values)?);
        if case.len < 1000 {
            let pairs = sorted_pairs(&gpu, on_keys.view(), on_values.view(), Order::Ascending)?;
            assert_eq!((pairs.key.to_vec()?, pairs.value.to_vec()?), sorted_by(u32::MAX));
            sort_pairs(&gpu, on_keys.view_mut(), on_values.view_mut(), Order::Ascending)?;
            assert_eq!((on_keys.read()?, on_values.read()?), sorted_by(u32::MAX));
        }
        let (mut on_keys, mut on_values) =
            (DoubleBuffer::new(gpu.upload(&keys)?)?, DoubleBuffer::new(gpu.upload(&values)?)?);
        sort_bits(&gpu, &mut on_keys, &mut on_values, 0..5, Order::Ascending)?;
        let expected = sorted_by(31);
        case.check(&on_keys.current().to_vec()?, &expected.0);
        case.check(&on_values.current().to_vec()?, &expected.1);
    }
    Ok(())
}

#[test]
fn items_of_three_bytes_are_flagged_and_encoded() -> Result<()> {
    for mut case in cases_from_one(5)? {
        let items = Vec::from_iter(case.items::<Rgb>().into_iter().map(|colour| colour.map(|level| level / 200)));
        let flags = Vec::from_iter(case.items::<u8>().into_iter().map(|bits| bits < 99));
        let (input, mut first, mut second) = (case.place(&items)?, case.output(case.len)?, case.output(case.len)?);
        let on_flags = case.gpu.upload(&flags)?;
        let count =
            partition_flagged(&case.gpu, input.view(), first.view_mut(), second.view_mut(), &on_flags)?.get()?;
        let flagged = |wanted| Vec::from_iter((0..case.len).filter(|&i| flags[i] == wanted).map(|i| items[i]));
        case.check(&first.read()?[..count], &flagged(true));
        case.check(&second.read()?[..case.len - count], &flagged(false));

        let mut lengths = case.output(case.len)?;
        let runs = run_length_encode(&case.gpu, input.view(), first.view_mut(), lengths.view_mut())?.get()?;
        case.check(&first.read()?[..runs], &Vec::from_iter(items.chunk_by(Rgb::eq).map(|run| run[0])));
        case.check(&lengths.read()?[..runs], &Vec::from_iter(items.chunk_by(Rgb::eq).map(<[Rgb]>::len)));
    }
    Ok(())
}
