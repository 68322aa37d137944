//! Tests of awaiting streams, events and downloads.

use hipr::Result;
use hipr::prelude::*;

use super::{crash, increment, is_panic, is_poisoned, slow_copy};

fn block_on(test: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().build().expect("tokio starts").block_on(test)
}

#[test]
fn tasks_await_streams_events_and_downloads() -> Result<()> {
    async fn task(stream: Stream, value: u32) -> Result<Vec<u32>> {
        let (from, mut to) = (stream.filled(100, value)?, stream.zeros(100)?);
        slow_copy(&stream, &from, &mut to)?;
        let copied = stream.event()?;
        stream.completion().await?;
        assert!(copied.is_complete()?);
        increment(&stream, &mut to)?;
        stream.event()?.await?;
        stream.download(&to)?.await
    }
    block_on(async {
        let gpu = Device::best()?;
        let streams = [gpu.stream()?, gpu.stream()?];
        let tasks = Vec::from_iter((0..6).map(|value| tokio::spawn(task(streams[value % 2].clone(), value as u32))));
        for (value, task) in (1..).zip(tasks) {
            assert_eq!(task.await.expect("the task does not panic")?, [value; 100]);
        }
        Ok(())
    })
}

#[test]
fn a_download_sees_neither_later_work_nor_the_end_of_its_source() -> Result<()> {
    let gpu = Device::best()?;
    let (sevens, mut data) = (gpu.filled(100, 7)?, gpu.zeros(100)?);
    slow_copy(&gpu, &sevens, &mut data)?;
    let (kept, abandoned) = (gpu.download(&data)?, gpu.download(&data)?);
    Device::best()?.fill(&mut data, 9)?;
    drop((abandoned, data));
    assert_eq!(gpu.pinned(&[1u32; 100])?.as_slice()?, [1; 100]);
    assert_eq!(kept.wait()?, [7; 100]);
    Ok(())
}

#[test]
fn an_await_gives_the_panic_and_then_the_poison() -> Result<()> {
    block_on(async {
        let gpu = Device::best()?;
        let mut data = gpu.zeros(1)?;
        crash(&gpu, &mut data)?;
        assert!(is_panic(gpu.download(&data)?.await));
        assert!(is_poisoned(gpu.download(&data)?.await));
        gpu.completion().await
    })
}

#[test]
fn a_waker_that_panics_holds_up_no_other_future() -> Result<()> {
    struct Faulty;
    impl std::task::Wake for Faulty {
        fn wake(self: std::sync::Arc<Self>) {
            std::panic::resume_unwind(Box::new(()));
        }
    }
    let gpu = Device::best()?;
    let (from, mut to) = (gpu.filled(100, 7)?, gpu.zeros(100)?);
    for _ in 0..10 {
        slow_copy(&gpu, &from, &mut to)?;
        let waker = std::sync::Arc::new(Faulty).into();
        let first = std::pin::pin!(gpu.event()?.into_future());
        _ = first.poll(&mut std::task::Context::from_waker(&waker));
        slow_copy(&gpu, &from, &mut to)?;
        block_on(gpu.event()?.into_future())?;
    }
    Ok(())
}
