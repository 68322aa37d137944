//! Tests of kernels that `Device::load` loads from PTX or a code object, with no launcher.

use hipr::prelude::*;
use hipr::{DeviceKind, Error, Result};

use super::slow_copy;

/// A kernel that sets `to[thread] = from[thread] + small + big`. Its parameters have three different sizes.
const PTX: &str = "
.version 6.4
.target sm_52
.address_size 64
.visible .entry offset(.param .u8 small, .param .u64 from, .param .u32 big, .param .u64 to) {
    .reg .u32 %r<4>;
    .reg .u64 %a<3>;
    mov.u32 %r0, %tid.x;
    mul.wide.u32 %a0, %r0, 4;
    ld.param.u64 %a1, [from];
    ld.param.u64 %a2, [to];
    add.u64 %a1, %a1, %a0;
    add.u64 %a2, %a2, %a0;
    ld.param.u8 %r1, [small];
    ld.param.u32 %r2, [big];
    ld.u32 %r3, [%a1];
    add.u32 %r3, %r3, %r1;
    add.u32 %r3, %r3, %r2;
    st.u32 [%a2], %r3;
    ret;
}";

/// Returns the code object of [`super::kernels`] that runs on `processor`, cut out of this test program's own file.
fn code_object(processor: &str) -> Vec<u8> {
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let images = hipr_suite::embedded_images(&program)
        .filter(|image| hipr_target::Target::that_run_on(processor).any(|target| target == image.target));
    let mut objects = images.map(|image| image.code);
    objects.find(|code| code.windows(17).any(|name| name == b"through_shared.kd")).expect("it is embedded").to_vec()
}

#[test]
fn code_from_elsewhere_is_launched_checked_and_tracked() -> Result<()> {
    let (gpu, other) = (Device::best()?, Device::best()?);
    let target = &gpu.properties().target;
    if gpu.properties().kind == DeviceKind::Cpu {
        // SAFETY: `PTX` is a whole, well-formed module.
        assert!(matches!(unsafe { gpu.load(PTX.as_bytes()) }, Err(Error::Unsupported { .. })));
        hipr_suite::skip_part("the CPU device loads no GPU code");
        return Ok(());
    }
    let sevens = gpu.filled(2, 7)?;
    let mut from = gpu.zeros(2)?;
    let mut to = gpu.zeros::<u32>(2)?;
    let nvidia = target.starts_with("sm_");
    // SAFETY: `PTX` and the code object that hipr's compiler made are both whole and well formed.
    let module = unsafe { gpu.load(&if nvidia { PTX.into() } else { code_object(target) }) }?;
    assert!(matches!(module.kernel("absent"), Err(Error::NoKernel { .. })) && module.kernel("a\0b").is_err());
    let kernel = module.kernel(if nvidia { "offset" } else { "double" })?;
    // SAFETY: the block is too large, so the launch is refused and the kernel never runs.
    assert!(matches!(unsafe { kernel.grid(1, (64, 64)).launch(&gpu) }, Err(Error::BlockTooLarge { .. })));

    slow_copy(&gpu, &sevens, &mut from)?;
    let (call, expected) = if nvidia {
        (kernel.grid(1, 2).value(20u8).reads(&from).value(300u32).writes(&mut to), [327, 327])
    } else {
        // `double` never panics, so it does not read the two hidden words that start its arguments.
        (kernel.grid(1, 1).value(0u64).value(0u64).reads(&from).writes(&mut to), [14, 0])
    };
    // SAFETY: the arguments match the kernel's parameters, and both buffers have an element for each thread.
    unsafe { call.launch(&other) }?;
    assert_eq!(to.to_vec()?, expected);
    Ok(())
}
