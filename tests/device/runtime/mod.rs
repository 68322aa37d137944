//! Tests of the host runtime: memory, streams, launches, poison, graphs and several devices.

mod asynchronous;
mod checks;
mod choice;
mod current;
mod external;
mod footprint;
#[cfg(unix)]
mod fork;
mod graphs;
mod guards;
mod kernels;
mod launches;
mod matrices;
mod memory;
mod mock_cuda;
mod model;
mod peers;
mod poison;
mod reports;
#[cfg(feature = "sim")]
mod simulated;
mod streams;

use std::process::Command;
use std::{env, thread};

use hipr::prelude::*;
use hipr::{Error, Result};
use hipr_suite::is_hardware;

/// Queues a copy that takes a real GPU milliseconds, so that a missing wait gives wrong data. The simulator needs no
/// slow kernel, since it delays streams itself.
fn slow_copy<'a>(stream: &Stream, from: impl Into<View<'a, u32>>, to: impl Into<ViewMut<'a, u32>>) -> Result<()> {
    let rounds = if is_hardware(stream.device()) { 500_000 } else { 2 };
    kernels::slow_copy(from.into(), to.into(), rounds, 0).launch(stream)
}

/// Queues a launch that could write all of `data`, and that panics.
fn crash<'a>(stream: &Stream, data: impl Into<ViewMut<'a, u32>>) -> Result<()> {
    kernels::increment(data.into(), 0).launch(stream)
}

/// Queues a launch that adds one to each element of `data`, and does not panic.
fn increment<'a>(stream: &Stream, data: impl Into<ViewMut<'a, u32>>) -> Result<()> {
    kernels::increment(data.into(), usize::MAX).launch(stream)
}

/// Opens another device of the same driver as `first` if there is one, and otherwise a CPU device.
fn second_device(first: &Device) -> Result<Device> {
    let driver = first.properties().id.trim_end_matches(":0");
    Device::open(&format!("{driver}:1")).or_else(|_| Device::open("cpu:2"))
}

/// Runs the calling test again in a child process, in which this calls `program` and returns `None`. In the parent, it
/// asserts that the child succeeded and returns the child's standard error.
fn standard_error_of(program: fn() -> Result<()>) -> Result<Option<String>> {
    standard_error_with(&[], program)
}

/// Like [`standard_error_of`], with these environment variables set in the child.
fn standard_error_with(variables: &[(&str, &str)], program: fn() -> Result<()>) -> Result<Option<String>> {
    const ROLE: &str = "HIPR_TEST_CHILD";
    if env::var_os(ROLE).is_some() {
        return program().map(|()| None);
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.envs(variables.iter().copied());
    let output = child.args(["--exact", "--nocapture", thread::current().name().unwrap()]).env(ROLE, "1").output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    Ok(Some(String::from_utf8(output.stderr).unwrap()))
}

/// Runs `test` in a process of its own, where no other test shares the tracker, a device's cache or a driver.
fn alone(test: fn() -> Result<()>) -> Result<()> {
    standard_error_of(test).map(drop)
}

fn is_panic<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::KernelPanic { .. }))
}

/// Whether `result` is the error for poison that a kernel's panic left.
fn is_poisoned<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Poisoned { cause }) if matches!(*cause, Error::KernelPanic { .. }))
}
