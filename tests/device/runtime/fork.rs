//! Tests that hipr refuses every call in a child of `fork`, which has none of the threads that run a device's work.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;

use hipr::Result;
use hipr::prelude::*;

use super::increment;

unsafe extern "C" {
    fn fork() -> c_int;
    fn waitpid(child: c_int, status: &mut c_int, options: c_int) -> c_int;
    safe fn alarm(seconds: u32) -> u32;
    safe fn _exit(status: c_int) -> !;
}

#[test]
fn after_a_fork_every_call_is_an_error_and_everything_can_be_dropped() -> Result<()> {
    let gpu = Device::best()?;
    let mut data = gpu.zeros::<u32>(4096)?;
    let host = gpu.pinned(&[1u32])?;
    let mut graph = gpu.record(|stream| (0..2).try_for_each(|_| increment(stream, &mut data)))?;
    increment(&gpu, &mut data)?;
    let event = gpu.event()?;
    let download = gpu.download(&data)?;
    // SAFETY: the child calls only hipr, the allocator and `exec`, and ends without unwinding.
    let child = unsafe { fork() };
    if child == 0 {
        // If a call hangs, the alarm's signal ends the child.
        alarm(20);
        let results = [
            increment(&gpu, &mut data),
            gpu.synchronize(),
            gpu.fill(&mut data, 0),
            data.to_vec().map(drop),
            data.copy_from(&[0; 4096]),
            host.as_slice().map(drop),
            graph.replay(&gpu, &mut data),
            event.synchronize(),
            event.is_complete().map(drop),
            download.wait().map(drop),
            gpu.zeros::<u8>(1).map(drop),
            gpu.zeros_2d::<u8>(1, 1).map(drop),
            gpu.record(|_| Ok(())).map(drop),
            gpu.stream().map(drop),
            gpu.memory_usage().map(drop),
            Device::best().map(drop),
            Device::gpus().map(drop),
        ];
        gpu.trim();
        drop((event, graph, data, host, gpu));
        let is_refused = |result: &Result<()>| result.as_ref().is_err_and(|error| error.to_string().contains("fork"));
        let status = results.iter().position(|result| !is_refused(result)).map_or(0, |index| index + 1);
        // End through `exec`, which discards the inherited memory. At a plain exit, a leak checker would report it all.
        _ = Command::new("/bin/sh").args(["-c", &format!("exit {status}")]).exec();
        _exit(u8::MAX.into());
    }
    let mut status = -1;
    // SAFETY: `status` is valid for a write.
    assert_eq!(unsafe { waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0, "call number {} was not refused, or the signal was {}", status >> 8, status & 0x7f);
    assert_eq!(data.to_vec()?, [1; 4096]);
    Ok(())
}
