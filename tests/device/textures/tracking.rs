//! Tests that the runtime orders, poisons, records and frees textures as it does surfaces, and what it refuses.

use hipr::Error;
use hipr::prelude::*;
use hipr::surface::{D2, Layered1d, Shape};

#[cfg(feature = "sim")]
use crate::simulator;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;
    use hipr::texture::{Mipmap2d, Point};

    /// Adds to each texel, and then panics if one is over 100.
    #[kernel(block = (8, 4))]
    pub fn add(to: SurfaceMut2d<f32>, amount: f32) {
        for (x, y) in grid_stride_2d(to.width(), to.height()) {
            to.write(x, y, to.read(x, y) + amount);
            assert!(to.read(x, y) <= 100.0);
        }
    }

    #[kernel(block = 1)]
    pub fn middle(linear: Texture2d<f32>, point: Texture2d<f32, Point>, out: Disjoint<[f32; 2]>) {
        for (_, out) in out {
            *out = [linear.sample(1.0, 0.5), point.sample(1.0, 0.5)];
        }
    }

    #[kernel(block = 1)]
    pub fn corner(from: Mipmap2d<f32>, level: usize, out: Disjoint<f32>) {
        for (_, out) in out {
            *out = from.level(level).sample(0.0, 0.0);
        }
    }

    #[kernel(block = 1)]
    pub fn layer(from: TextureLayered1d<f32>, layer: usize, out: Disjoint<f32>) {
        for (_, out) in out {
            *out = from.sample(0.5, layer);
        }
    }
}

#[test]
fn samples_are_ordered_with_writes_on_other_streams() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (writer, reader) = (gpu.stream()?, gpu.stream()?);
    let mut pair = gpu.array_2d(2, 1, &[0.0f32, 2.0])?;
    let mut out = gpu.zeros(20)?;
    for round in 0..20 {
        kernels::add(&mut pair, 1.0).launch(&writer)?;
        kernels::middle(&pair, &pair, out.slice_mut(round..=round)?).launch(&reader)?;
    }
    drop(pair);
    assert_eq!(out.to_vec()?, Vec::from_iter((0..20).map(|round| [round as f32 + 2.0, round as f32 + 3.0])));
    Ok(())
}

#[test]
fn what_is_sampled_from_a_poisoned_array_is_poisoned() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut levels = [gpu.zeros_2d(2, 1)?, gpu.zeros_2d(1, 1)?];
    kernels::add(&mut levels[1], 200.0).launch(&gpu)?;
    assert!(matches!(gpu.synchronize(), Err(Error::KernelPanic { .. })));
    let (mut pair, mut one) = (gpu.zeros(1)?, gpu.zeros(1)?);
    let sampled = kernels::middle(&levels[1], &levels[1], &mut pair).launch(&gpu).and_then(|()| pair.to_vec());
    assert!(matches!(sampled, Err(Error::Poisoned { .. })), "{sampled:?}");
    let sampled = kernels::corner(&levels, 0, &mut one).launch(&gpu).and_then(|()| one.to_vec());
    assert!(matches!(sampled, Err(Error::Poisoned { .. })), "{sampled:?}");
    Ok(())
}

#[test]
fn a_graph_samples_what_the_arrays_hold_at_each_replay() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut levels = vec![gpu.zeros_2d(2, 1)?, gpu.zeros_2d(1, 1)?];
    let mut out = gpu.zeros(1)?;
    let mut graph = gpu.record(|stream| kernels::corner(&levels, 1, &mut out).launch(stream))?;
    for value in [3.0, 5.0] {
        levels[1].copy_from(&[value])?;
        graph.replay(&gpu, (&levels, &mut out))?;
        assert_eq!(out.to_vec()?, [value]);
    }
    assert!(matches!(graph.replay(&gpu, (&levels[..1], &mut out)), Err(Error::Graph { .. })));
    Ok(())
}

#[test]
fn a_layer_or_a_level_that_does_not_exist_panics() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let lines = gpu.array(Layered1d { width: 1, layers: 2 }, &[1.0f32, 2.0])?;
    for index in [2, 1 << 32] {
        kernels::layer(&lines, index, &mut gpu.zeros(1)?).launch(&gpu)?;
        assert!(matches!(gpu.synchronize(), Err(Error::KernelPanic { file, .. }) if file.ends_with("tracking.rs")));
        kernels::corner(&[gpu.zeros_2d(2, 2)?, gpu.zeros_2d(1, 1)?], index, &mut gpu.zeros(1)?).launch(&gpu)?;
        assert!(matches!(gpu.synchronize(), Err(Error::KernelPanic { file, .. }) if file.ends_with("tracking.rs")));
    }
    Ok(())
}

#[test]
fn arrays_that_are_no_mipmap_or_too_large_are_refused() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(1)?;
    let shape = D2 { width: 5, height: 2 };
    for (shapes, reason) in [
        (&[][..], "there are none"),
        (&[shape, D2 { width: 3, height: 1 }], "level 1 is D2 { width: 3, height: 1 }, and must be D2 { width: 2,"),
        (&[0, 1, 2, 3].map(|index| shape.level(index)), "has only 3 levels"),
        (&[D2 { width: 32_769, height: 1 }], "no side can be more than 32768"),
    ] {
        // No array on an AMD GPU with image instructions is too large for a texture.
        let Ok(levels) = shapes.iter().map(|&shape| gpu.zeros_array(shape)).collect::<hipr::Result<Vec<_>>>() else {
            continue;
        };
        let error = kernels::corner(&levels, 0, &mut out).launch(&gpu).unwrap_err();
        assert!(matches!(error, Error::InvalidArgument { .. }) && error.to_string().contains(reason), "{error}");
    }
    Ok(())
}

#[test]
#[cfg(feature = "sim")]
fn each_simulated_texture_object_is_made_once_and_freed_with_its_array() -> hipr::Result<()> {
    if !simulator::is_built("gfx1100") {
        return Ok(());
    }
    let (machine, gpu) = simulator::open(hipr::sim::Gpu::new("gfx1100"))?;
    let mut out = gpu.zeros(1)?;
    for value in [1.0, 2.0, 3.0] {
        let array = gpu.array_2d(1, 1, &[value])?;
        kernels::middle(&array, &array, &mut out).launch(&gpu)?;
        drop(array);
        assert_eq!(out.to_vec()?, [[value; 2]]);
        assert_eq!(machine.live().textures, 2);
    }
    gpu.trim();
    assert_eq!((machine.live().textures, machine.live().arrays), (0, 0));
    Ok(())
}
