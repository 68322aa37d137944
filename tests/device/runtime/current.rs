//! Tests that hipr leaves the thread's current device as it found it, which other libraries on the thread rely on.

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::mock_cuda;

use super::{alone, increment};

/// Makes each kind of driver call on a device that `open` returns, and asserts that `current` keeps its value throughout.
/// Returns what was current during `with_raw`.
fn use_device<T: PartialEq + std::fmt::Debug>(
    open: impl FnOnce() -> Result<Device>,
    current: impl Fn() -> T,
) -> Result<T> {
    let before = current();
    let check = |step: &str| assert_eq!(current(), before, "after {step}");
    let gpu = open()?;
    check("opening");
    let mut data = gpu.upload(&[1, 2])?;
    check("an upload");
    increment(&gpu, &mut data)?;
    check("a launch");
    gpu.record(|stream| increment(stream, &mut data))?.replay(&gpu, &mut data)?;
    check("a graph");
    gpu.event()?.synchronize()?;
    data.to_vec()?;
    check("a wait");
    let lent = gpu.with_raw(&data, |_, _| current())?;
    check("lending the stream");
    drop((data, gpu));
    check("closing");
    Ok(lent)
}

/// Runs [`use_device`] on a CUDA device, on a thread that has no current context.
fn use_cuda(open: impl FnOnce() -> Result<Device>) -> Result<()> {
    // SAFETY: the library is NVIDIA's driver or the mock, and the function has this signature in both.
    let current = || unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        let mut context = 0usize;
        assert_eq!(driver.get::<unsafe extern "C" fn(&mut usize) -> u32>(b"cuCtxGetCurrent").unwrap()(&mut context), 0);
        context
    };
    assert_eq!(current(), 0);
    assert_ne!(use_device(open, current)?, 0);
    Ok(())
}

#[test]
fn on_the_mock_cuda_driver() -> Result<()> {
    if option_env!("HIPR_TARGETS").is_some_and(|targets| !targets.contains("sm_")) {
        hipr_suite::skip("this needs a build with PTX");
        return Ok(());
    }
    alone(|| {
        mock_cuda::load();
        use_cuda(|| mock_cuda::open("sm_90"))
    })
}

#[test]
fn on_an_nvidia_gpu() -> Result<()> {
    if !Device::best()?.properties().id.starts_with("cuda") {
        hipr_suite::skip("this needs an NVIDIA GPU");
        return Ok(());
    }
    use_cuda(Device::best)
}

#[test]
#[cfg(feature = "sim")]
fn on_simulated_amd_gpus() -> Result<()> {
    super::simulated::on_machine(std::convert::identity, |machine, gpus| {
        let hip = machine.api();
        // SAFETY: the only pointer is valid for a write.
        let current = || unsafe {
            let mut device = -1;
            assert_eq!((hip.hipGetDevice)(&mut device), 0);
            device
        };
        for (index, gpu) in (0..).zip(gpus) {
            // SAFETY: the call takes no pointer.
            assert_eq!(unsafe { (hip.hipSetDevice)(1 - index) }, 0);
            assert_eq!(use_device(|| Ok(gpu), current)?, index);
        }
        Ok(())
    })
}
