//! Tests of recording work as a graph, and of replaying it.

use hipr::prelude::*;
use hipr::{Error, Result};

use super::{crash, increment, is_panic, is_poisoned, kernels, slow_copy};

fn is_refused<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Graph { .. }))
}

#[test]
fn recording_runs_nothing_and_each_replay_runs_everything() -> Result<()> {
    let streams = [Device::best()?, Device::best()?];
    let gpu = &streams[0];
    let mut step = gpu.zeros::<u32>(2)?;
    let mut total = gpu.zeros::<u32>(2)?;
    let mut graph = gpu.record(|stream| {
        increment(stream, &mut step)?;
        kernels::mix(&step, &mut total).launch(stream)
    })?;
    assert_eq!(step.to_vec()?, [0; 2]);
    (0..300).try_for_each(|replay| graph.replay(&streams[replay / 50 % 2], (&mut step, &mut total)))?;
    drop(graph);
    assert_eq!(total.to_vec()?, [(1..=300).fold(0u32, |total, step| total.wrapping_mul(3).wrapping_add(step)); 2]);
    Ok(())
}

#[test]
fn a_graph_keeps_its_scratch_and_starts_it_afresh() -> Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros::<u32>(2)?;
    let mut graph = gpu.record(|stream| {
        let mut zeros = stream.zeros::<u32>(2)?;
        let mut table = stream.upload(&[10u32, 20])?;
        increment(stream, &mut zeros)?;
        kernels::mix(&zeros, &mut table).launch(stream)?;
        stream.copy(&table, &mut out)
    })?;
    let others = (0..4).map(|_| gpu.filled(2, 99u32)).collect::<Result<Vec<_>>>()?;
    for _ in 0..2 {
        graph.replay(&gpu, &mut out)?;
        assert_eq!(out.to_vec()?, [31, 61]);
    }
    assert!(others.iter().all(|other| other.to_vec() == Ok(vec![99; 2])));
    Ok(())
}

#[test]
fn a_replay_is_ordered_with_other_streams_and_the_host() -> Result<()> {
    let (a, b) = (Device::best()?, Device::best()?);
    let sevens = a.filled(50, 7)?;
    let mut input = a.zeros(50)?;
    let mut middle = a.zeros(50)?;
    let mut host = a.pinned_zeros::<u32>(50)?;
    let mut graph = a.record(|stream| slow_copy(stream, &input, &mut middle).and(stream.copy(&middle, &mut host)))?;
    slow_copy(&a, &sevens, &mut input)?;
    graph.replay(&b, (&input, &mut middle, &mut host))?;
    a.fill(&mut input, 9)?;
    assert_eq!(host.as_slice()?, [7; 50]);
    Ok(())
}

#[test]
fn a_replay_must_borrow_what_the_graph_uses() -> Result<()> {
    let gpu = Device::best()?;
    let from = gpu.filled(4, 1u32)?;
    let mut to = gpu.zeros::<u32>(4)?;
    let mut other = gpu.zeros::<u32>(4)?;
    let mut graph = gpu.record(|stream| kernels::mix(&from, to.slice_mut(1..)?).launch(stream))?;
    let error = graph.replay(&gpu, (&from, &to)).unwrap_err().to_string();
    assert_eq!(error, "the graph writes bytes 4..16 of a buffer, which `replay` must be given by `&mut`");
    assert!(is_refused(graph.replay(&gpu, &mut to)));
    assert!(is_refused(graph.replay(&gpu, (&from, &mut other))));
    assert!(is_refused(graph.replay(&gpu, (&from, to.slice_mut(2..)?))));
    let elsewhere = Device::open("cpu:3")?;
    assert!(graph.replay(&elsewhere, (&from, &mut to)).is_err());
    drop(from);
    graph.replay(&gpu, &mut to)?;
    assert_eq!(to.to_vec()?, [0, 1, 1, 1]);
    Ok(())
}

#[test]
fn the_host_cannot_wait_for_what_is_only_being_recorded() -> Result<()> {
    let gpu = Device::best()?;
    let mut data = gpu.zeros::<u32>(1)?;
    let mut input = gpu.filled(1, 3u32)?;
    let mut escaped = None;
    let failed = gpu.record(|stream| {
        escaped = Some((stream.clone(), stream.filled(2, 5u32)?));
        increment(stream, &mut data)?;
        assert!(is_refused(data.to_vec()) && is_refused(data.copy_from(&[1])) && is_refused(stream.event()));
        kernels::mix(&input, &mut data).launch(stream)?;
        assert!(input.to_vec()? == [3] && is_refused(input.copy_from(&[1])));
        stream.synchronize()
    });
    assert!(is_refused(failed));
    let (stream, fives) = escaped.expect("the closure ran");
    increment(&stream, &mut data)?;
    assert_eq!((data.to_vec()?, fives.to_vec()?), (vec![1], vec![5; 2]));
    Ok(())
}

#[test]
fn a_panic_spoils_one_replay_and_names_its_kernel() -> Result<()> {
    let gpu = Device::best()?;
    let (mut first, mut second) = (gpu.zeros::<u32>(2)?, gpu.zeros::<u32>(2)?);
    let mut graph = gpu.record(|stream| {
        stream.fill(&mut second, 0)?;
        kernels::mix(&first, &mut second).launch(stream)?;
        crash(stream, &mut second)
    })?;
    for _ in 0..2 {
        graph.replay(&gpu, (&first, &mut second))?;
        let error = gpu.synchronize().unwrap_err();
        let line = kernels::INCREMENT_LINE;
        assert!(matches!(&error, Error::KernelPanic { kernel, line: at, .. } if kernel == "increment" && *at == line));
        assert!(is_poisoned(second.to_vec()));
    }

    let mut graph = gpu.record(|stream| stream.copy(&first, &mut second).and(increment(stream, &mut second)))?;
    crash(&gpu, &mut first)?;
    graph.replay(&gpu, (&first, &mut second))?;
    assert!(is_panic(second.to_vec()));
    gpu.fill(&mut first, 4)?;
    graph.replay(&gpu, (&first, &mut second))?;
    assert_eq!(second.to_vec()?, [5; 2]);
    Ok(())
}

#[test]
fn a_cooperative_launch_can_be_recorded() -> Result<()> {
    let gpu = Device::best()?;
    if !gpu.properties().cooperative {
        hipr_suite::skip(format!("{gpu} has no cooperative launches"));
        return Ok(());
    }
    let mut count = gpu.zeros::<u32>(1)?;
    let mut graph =
        gpu.record(|stream| (0..2).try_for_each(|_| kernels::count_blocks(&mut count).blocks(1).launch(stream)))?;
    (0..3).try_for_each(|_| graph.replay(&gpu, &mut count))?;
    assert_eq!(count.to_vec()?, [6]);
    Ok(())
}

#[test]
fn no_other_handle_can_use_what_a_recording_has_yet_to_compute() -> Result<()> {
    let gpu = Device::best()?;
    let mut input = gpu.filled(2, 3u32)?;
    let mut data = gpu.zeros::<u32>(4)?;
    let mut spare = gpu.zeros::<u32>(2)?;
    let mut earlier = gpu.record(|stream| increment(stream, &mut input))?;
    let mut graph = gpu.record(|stream| {
        let (mut recorded, mut rest) = data.split_at_mut(2)?;
        kernels::mix(&input, &mut recorded).launch(stream)?;
        assert!(is_refused(gpu.download(&recorded)) && is_refused(gpu.duplicate(&recorded)));
        assert!(is_refused(gpu.copy(&recorded, &mut spare)) && is_refused(gpu.fill(&mut input, 0)));
        assert!(is_refused(kernels::mix(&recorded, &mut spare).launch(&gpu)));
        assert!(is_refused(gpu.with_raw(&recorded, |_, _| ())) && is_refused(earlier.replay(&gpu, &mut input)));
        assert!(is_refused(gpu.record(|inner| inner.copy(&recorded, &mut spare))));
        // What the graph only reads can be read, and the rest of its buffer can be written.
        gpu.copy(&input, &mut rest)?;
        assert_eq!(rest.to_vec()?, [3; 2]);
        stream.copy(&stream.duplicate(&recorded)?, &mut spare)
    })?;
    graph.replay(&gpu, (&input, &mut data, &mut spare))?;
    assert_eq!((data.to_vec()?, spare.to_vec()?), (vec![3; 4], vec![3; 2]));
    Ok(())
}
