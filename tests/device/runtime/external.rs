//! Kernels that reach the runtime as bare code.

use hipr::prelude::*;
use hipr::{DeviceKind, Error, Result};

use super::slow_copy;

/// `to[thread] = from[thread] + small + big`, with parameters of three sizes.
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

/// The code object of `kernels`, cut out of this program's file.
fn code_object(target: &str) -> Vec<u8> {
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let images = hipr_suite::embedded_images(&program).filter(|image| image.target.name == target);
    let mut objects = images.map(|image| image.code);
    objects.find(|code| code.windows(17).any(|name| name == b"through_shared.kd")).expect("it is embedded").to_vec()
}

#[test]
fn code_from_elsewhere_is_launched_checked_and_tracked() -> Result<()> {
    let (gpu, other) = (Device::best()?, Device::best()?);
    let target = &gpu.properties().target;
    if gpu.properties().kind == DeviceKind::Cpu {
        // SAFETY: it is whole.
        assert!(matches!(unsafe { gpu.load(PTX.as_bytes()) }, Err(Error::Unsupported { .. })));
        hipr_suite::skip_part("the CPU device loads no GPU code");
        return Ok(());
    }
    let (sevens, mut from, mut to) = (gpu.filled(2, 7)?, gpu.zeros(2)?, gpu.zeros::<u32>(2)?);
    let nvidia = target.starts_with("sm_");
    // SAFETY: both are whole.
    let module = unsafe { gpu.load(&if nvidia { PTX.into() } else { code_object(target) }) }?;
    assert!(matches!(module.kernel("absent"), Err(Error::NoKernel { .. })) && module.kernel("a\0b").is_err());
    let kernel = module.kernel(if nvidia { "offset" } else { "double" })?;
    // SAFETY: it is refused.
    assert!(matches!(unsafe { kernel.grid(1, (64, 64)).launch(&gpu) }, Err(Error::BlockTooLarge { .. })));

    slow_copy(&gpu, &sevens, &mut from)?;
    let (call, expected) = if nvidia {
        (kernel.grid(1, 2).value(20u8).reads(&from).value(300u32).writes(&mut to), [327, 327])
    } else {
        // It never panics, so it does not look at the two words that hipr puts first.
        (kernel.grid(1, 1).value(0u64).value(0u64).reads(&from).writes(&mut to), [14, 0])
    };
    // SAFETY: the arguments are the kernel's, and each thread has an element.
    unsafe { call.launch(&other) }?;
    assert_eq!(to.to_vec()?, expected);
    Ok(())
}
