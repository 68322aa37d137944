use hipr::Result;
use hipr::prelude::*;
use hipr_algorithms::{
    DeviceValue, Max, Min, Sum, exclusive_scan, exclusive_scan_in_place, inclusive_scan, inclusive_scan_in_place, sum,
};
use hipr_suite::is_hardware;

use crate::cases::{Case, assert_refused, cases, for_each_operator, running};

#[test]
fn every_operator_agrees_with_std() -> Result<()> {
    macro_rules! check {
        ($type:ty, $operator:ident, $identity:expr, $combine:expr, $tame:expr) => {
            for mut case in cases(1, stringify!($type $operator) == "u32 Sum")? {
                let items: Vec<$type> = case.items().into_iter().map($tame).collect();
                let (input, mut output) = (case.place(&items)?, case.output(case.len)?);
                inclusive_scan(&case.gpu, input.view(), output.view_mut(), $operator)?;
                case.check(&output.read()?, &running(&items, $identity, $combine));
            }
        };
    }
    for_each_operator!(check);
    Ok(())
}

#[test]
fn an_exclusive_scan_starts_from_a_value_on_either_side() -> Result<()> {
    for mut case in cases(2, false)? {
        let items = case.items::<i64>();
        let (input, mut output) = (case.place(&items)?, case.output(case.len)?);
        let expected = |initial| [vec![initial], running(&items, initial, i64::wrapping_add)].concat();
        exclusive_scan(&case.gpu, input.view(), output.view_mut(), -5, Sum)?;
        case.check(&output.read()?, &expected(-5)[..case.len]);

        let total = sum(&case.gpu, input.view())?;
        exclusive_scan(&case.gpu, input.view(), output.view_mut(), &total, Sum)?;
        case.check(&output.read()?, &expected(expected(0)[case.len])[..case.len]);
    }
    Ok(())
}

#[test]
fn a_scan_can_be_done_in_place() -> Result<()> {
    for mut case in cases(4, true)? {
        let items = case.items::<i32>();
        let mut placed = case.place(&items)?;
        inclusive_scan_in_place(&case.gpu, placed.view_mut(), Sum)?;
        let sums = running(&items, 0, i32::wrapping_add);
        case.check(&placed.read()?, &sums);
        exclusive_scan_in_place(&case.gpu, placed.view_mut(), -5, Sum)?;
        case.check(&placed.read()?, &[vec![-5], running(&sums, -5, i32::wrapping_add)].concat()[..case.len]);
    }
    Ok(())
}

#[test]
fn a_float_scan_is_accurate_and_the_same_each_time() -> Result<()> {
    let gpu = Device::best()?;
    let mut case = Case::new(&gpu, 3, if is_hardware(&gpu) { 1 << 24 } else { 70_000 });
    let items = case.random.floats(case.len);
    let (input, mut output) = (gpu.upload(&items)?, gpu.zeros(case.len)?);
    let mut scan = || inclusive_scan(&gpu, &input, &mut output, Sum).and_then(|()| output.to_vec());
    let first = scan()?;
    for _ in 0..3 {
        assert!(scan()? == first, "two runs differ");
    }
    let exact = running(&items.into_iter().map(f64::from).collect::<Vec<_>>(), 0.0, |a, b| a + b);
    assert!(first.into_iter().zip(exact).all(|(got, exact)| (f64::from(got) - exact).abs() < 0.05));
    Ok(())
}

#[test]
fn a_recorded_scan_can_be_replayed() -> Result<()> {
    let gpu = Device::best()?;
    let input = gpu.filled(9000, 1u32)?;
    let mut output = gpu.zeros(9000)?;
    let initial = DeviceValue::new(&gpu, 7u32)?;
    let mut graph = gpu.record(|stream| exclusive_scan(stream, &input, &mut output, &initial, Sum))?;
    for _ in 0..2 {
        gpu.fill(&mut output, 0)?;
        graph.replay(&gpu, (&input, &mut output, &*initial))?;
        assert!(output.to_vec()?.into_iter().eq(7..9007));
    }
    Ok(())
}

#[test]
fn the_lengths_must_agree() -> Result<()> {
    let gpu = Device::best()?;
    let refused = inclusive_scan(&gpu, &gpu.zeros::<u32>(3)?, &mut gpu.zeros(4)?, Sum);
    assert_refused(refused, "cannot scan: the input has 3 items and the output 4");
    Ok(())
}
