//! Tests that the simulator catches mistakes which hardware would let pass, or would show only now and then.

use hipr::sim::{CodeObject, Config, Gpu};
use hipr::{Error, Result};

use super::{PROCESSORS, is_built, kernels, objects, open, processors, start};

#[test]
fn a_store_just_past_an_allocation_is_a_fault_that_says_where() -> Result<()> {
    for processor in processors() {
        let (machine, gpu) = open(Gpu::new(processor))?;
        let hip = machine.api();
        let mut memory = std::ptr::null_mut();
        // SAFETY: `memory` is valid for `hipMalloc`'s write, and the simulator stops the stray store before it lands.
        let stray_store = unsafe {
            assert_eq!((hip.hipMalloc)(&mut memory, 12), 0);
            |index| kernels::stray_store(hipr::DevicePtr::new(memory.cast()), index).blocks(1).launch(&gpu)
        };
        stray_store(2).and_then(|()| gpu.synchronize())?;
        let error = stray_store(3).and_then(|()| gpu.synchronize()).unwrap_err();
        let [fault] = &machine.faults()[..] else { panic!("{:?}", machine.faults()) };
        assert!(fault.starts_with("kernel stray_store, block [0, 0, 0], wave 0: `"), "{fault}");
        assert!(fault.ends_with(&format!("reaches 4 bytes at offset 12 of the 12 bytes at {memory:p}")), "{fault}");
        assert!(
            matches!(&error, Error::Driver { code: 700, description, .. } if description.ends_with(fault)),
            "{error}"
        );
    }
    Ok(())
}

#[test]
fn an_unknown_instruction_is_an_error_that_names_it() -> Result<()> {
    const S_TTRACEDATA: u32 = 0xbf96_0000;
    if !is_built("gfx942") {
        return Ok(());
    }
    let has_kernel =
        |object: &CodeObject| object.processor() == "gfx942" && object.functions().any(|name| name == "stray_store");
    let (bytes, object) = objects::embedded().iter().find(|(_, object)| has_kernel(object)).unwrap();
    // Replacing every `s_endpgm` spares the test from mapping addresses to offsets in the file.
    let swap =
        |word: &[u8; 4]| if u32::from_le_bytes(*word) == 0xbf81_0000 { S_TTRACEDATA.to_le_bytes() } else { *word };
    let patched: Vec<u8> = bytes.as_chunks().0.iter().flat_map(swap).collect();
    assert_eq!(object.unknown_instructions().unwrap(), [""; 0]);

    let (_machine, gpu) = open(Gpu::new("gfx942"))?;
    let mut cell = gpu.zeros::<u32>(1)?;
    // SAFETY: the patched file is still well formed. The kernel takes two hidden words that it does not use, a pointer
    // and an index, and `cell` has an element at that index.
    unsafe {
        gpu.load(&patched)?
            .kernel("stray_store")?
            .grid(1, 1)
            .value(0u64)
            .value(1u64)
            .writes(&mut cell)
            .value(0u64)
            .launch(&gpu)
    }?;
    let error = gpu.synchronize().unwrap_err().to_string();
    assert!(
        error.contains("`s_ttracedata` at 0x") && error.ends_with("is not an instruction that the simulator knows"),
        "{error}"
    );
    Ok(())
}

#[test]
fn a_store_is_seen_in_another_block_only_through_fences() -> Result<()> {
    for processor in PROCESSORS.into_iter().filter(|name| is_built(name)) {
        let (_machine, gpu) = open(Gpu::new(processor))?;
        let seen = |release, acquire| -> Result<u32> {
            let mut data = gpu.zeros(2)?;
            let mut flags = gpu.zeros(3)?;
            let mut out = gpu.zeros(2)?;
            kernels::publish(&mut data, &mut flags, &mut out, release, acquire).blocks(2).launch(&gpu)?;
            Ok(out.to_vec()?[0])
        };
        assert_eq!((seen(true, true)?, seen(true, false)?), (42, 0), "{processor}");
        // Without a release, the flag overtakes the data: always on some processors, and now and then on others.
        let overtaken = (0..100).map(|_| seen(false, true)).collect::<Result<Vec<_>>>()?;
        let overtaken = overtaken.into_iter().filter(|&seen| seen == 0).count();
        let expected = match processor {
            "gfx90a" => 0..=0,
            "gfx942" | "gfx950" => 100..=100,
            _ => 1..=99,
        };
        assert!(expected.contains(&overtaken), "{overtaken} on {processor}");
        assert!((0..100).all(|_| seen(true, true).is_ok_and(|seen| seen == 42)), "{processor}");
    }
    Ok(())
}

#[test]
fn a_missing_block_barrier_shows() -> Result<()> {
    for processor in processors() {
        let (_machine, gpu) = open(Gpu::new(processor))?;
        for barrier in [true, false] {
            let mut out = gpu.zeros::<u32>(256 * 8)?;
            kernels::reverse(&mut out, barrier).launch(&gpu)?;
            assert_eq!(out.to_vec()?.into_iter().eq((0..256).rev().cycle().take(256 * 8)), barrier);
        }
    }
    Ok(())
}

#[test]
fn a_grid_that_can_never_finish_is_reported() -> Result<()> {
    for processor in processors() {
        let (machine, driver) = start(Config { patience: 50_000, ..Config::new([Gpu::new(processor)]) })?;
        let gpu = driver.best()?;
        kernels::rendezvous(&mut gpu.zeros(1)?, &mut gpu.zeros(3)?).blocks(2).launch(&gpu)?;
        assert!(matches!(gpu.synchronize(), Err(Error::Driver { code: 702, .. })));
        let expected =
            "nothing has been written for 50000 instructions: kernel rendezvous has 2 blocks running and 0 not started";
        assert_eq!(machine.faults(), [expected]);
    }
    Ok(())
}
