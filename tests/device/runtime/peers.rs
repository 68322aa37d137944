//! Tests of peers: copies and launches that use another device's memory.

use hipr::prelude::*;
use hipr::{Error, Result};

use super::{crash, increment, is_panic, kernels, second_device, slow_copy};

#[test]
fn another_devices_buffer_is_an_error_unless_it_is_a_peer_view() -> Result<()> {
    let gpu = Device::best()?;
    let other = second_device(&gpu)?;
    let (foreign, mut own) = (other.filled(3, 2u32)?, gpu.filled(3, 1u32)?);
    let wrong = Error::WrongDevice { owner: other.properties().id.clone(), device: gpu.properties().id.clone() };
    assert_eq!(kernels::mix(&foreign, &mut own).launch(&gpu), Err(wrong.clone()));
    assert_eq!(gpu.copy(&foreign, &mut own), Err(wrong));
    assert!(other.fill(&mut own, 0).is_err());

    let launched = kernels::mix(foreign.view().peer(), &mut own).launch(&gpu);
    if gpu.can_access(&other)? {
        assert_eq!((launched, own.to_vec()?), (Ok(()), vec![5; 3]));
    } else {
        assert!(matches!(launched, Err(Error::Unsupported { .. })));
        assert_eq!(own.to_vec()?, [1; 3]);
    }
    Ok(())
}

#[test]
fn peer_copies_are_ordered_with_both_devices_work() -> Result<()> {
    let gpu = Device::best()?;
    for other in [second_device(&gpu)?, Device::open("cpu:wave64:1")?] {
        let sevens = gpu.filled(100, 7)?;
        let mut here = gpu.zeros(100)?;
        let mut there = other.zeros::<u32>(100)?;
        slow_copy(&gpu, &sevens, &mut here)?;
        other.copy(here.view().peer(), &mut there)?;
        gpu.fill(&mut here, 0)?;
        increment(&other, &mut there)?;
        other.copy(there.slice(..50)?, here.slice_mut(50..)?.peer())?;
        other.wait_for(&gpu.event()?)?;
        assert_eq!(here.to_vec()?, [[0; 50], [8; 50]].concat());
    }
    Ok(())
}

#[test]
fn poison_crosses_to_another_device() -> Result<()> {
    let gpu = Device::best()?;
    let other = second_device(&gpu)?;
    let mut data = gpu.zeros(4)?;
    crash(&gpu, &mut data)?;
    assert!(is_panic(other.duplicate(data.view().peer()).and_then(|copy| copy.to_vec())));
    Ok(())
}
