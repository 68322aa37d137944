//! Tests of which device is chosen, and of which of a module's images it gets.

use hipr::prelude::*;
use hipr::{DeviceKind, Driver, Result};
use hipr_suite::mock_cuda;

use super::{increment, standard_error_with};

/// Whether the tests were built for the default targets. If not, this reports a skip.
fn has_default_targets() -> bool {
    let is_default = option_env!("HIPR_TARGETS").is_none();
    if !is_default {
        hipr_suite::skip("this needs a build for the default targets");
    }
    is_default
}

/// Runs `program` in a process whose only GPUs are the mock's, with these compute capabilities. Asserts that it warns of
/// the first one, `sm_61`, exactly once.
fn passes_over_the_first(gpus: &str, program: fn() -> Result<()>) -> Result<()> {
    let hidden = ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"].map(|name| (name, "-1"));
    let variables = [("MOCK_CUDA_GPUS", gpus), ("HIPR_DEVICE", ""), ("HIPR_CHECK", ""), hidden[0], hidden[1]];
    if let Some(errors) = standard_error_with(&variables, program)? {
        assert_eq!(errors.matches("hipr: passing over a GPU: cuda:0 (Mock GPU) is a sm_61").count(), 1, "{errors}");
    }
    Ok(())
}

#[test]
fn a_v100_is_chosen_over_a_gpu_that_there_is_no_code_for() -> Result<()> {
    if !has_default_targets() {
        return Ok(());
    }
    passes_over_the_first("61,70", || {
        mock_cuda::load();
        for gpu in [Device::best()?, Device::open("cuda")?] {
            assert_eq!((&*gpu.properties().id, &*gpu.properties().target), ("cuda:1", "sm_70"));
            increment(&gpu, &mut gpu.zeros(1)?)?;
        }
        Ok(())
    })
}

#[kernel(block = 64)]
fn square(a: Slice2d<f16>, c: hipr::Cells2d<f32>) {
    let (left, mut sums) = (hipr::matrix::Left::<f16>::load(a, (0, 0)), hipr::matrix::Accumulator::zero());
    sums.add_product(&left, &left.transposed());
    sums.store(c, (0, 0));
}

#[test]
fn a_matrix_kernel_gets_the_newest_ptx_that_its_gpu_and_its_driver_can_run() -> Result<()> {
    if !has_default_targets() {
        return Ok(());
    }
    let launch_on_each = || {
        mock_cuda::load();
        for (index, target) in ["sm_70", "sm_75", "sm_89", "sm_90", "sm_100"].into_iter().enumerate() {
            let gpu = Driver::cuda()?.open(index)?;
            assert_eq!(gpu.properties().target, target);
            square(gpu.zeros(256)?.rows(16)?, gpu.zeros(256)?.rows_mut(16)?).blocks(1).launch(&gpu)?;
        }
        Ok(())
    };
    for (version, on_hopper) in [("11080", "sm_80"), ("12000", "sm_90a")] {
        let variables =
            [("MOCK_CUDA_GPUS", "70,75,89,90,100"), ("MOCK_CUDA_VERSION", version), ("MOCK_CUDA_SHOW_TARGETS", "1")];
        let Some(errors) = standard_error_with(&variables, launch_on_each)? else { break };
        let loaded = Vec::from_iter(errors.lines().filter_map(|line| line.strip_prefix(".target ")));
        assert_eq!(loaded, ["sm_70", "sm_75", "sm_80", on_hopper, "sm_80"], "CUDA {version}");
    }
    Ok(())
}

#[test]
fn the_cpu_is_chosen_if_there_is_code_for_no_gpu() -> Result<()> {
    passes_over_the_first("61", || {
        mock_cuda::load();
        assert_eq!(Device::best()?.properties().kind, DeviceKind::Cpu);
        // A driver that is asked for by name has nothing else to offer.
        assert_eq!(Device::open("cuda")?.properties().target, "sm_61");
        Ok(())
    })
}

#[test]
fn a_cuda_driver_that_cannot_read_the_ptx_is_refused() -> Result<()> {
    let program = || {
        mock_cuda::load();
        let error = Driver::cuda().unwrap_err().to_string();
        assert!(error.contains("CUDA 11.7, and 11.8 or later is needed"), "{error}");
        Ok(())
    };
    standard_error_with(&[("MOCK_CUDA_VERSION", "11070")], program).map(drop)
}

#[cfg(feature = "sim")]
mod simulated {
    use hipr::sim::{self, Config, Gpu, Machine};
    use hipr_target::{Family, Target};

    use super::*;

    /// Keeps about a hundred registers live across a grid barrier, and then counts the grid's blocks.
    #[kernel(block = 256)]
    fn crowded(grid: Grid, values: Cells<u32>, blocks: Cells<u32>) {
        let kept: [u32; 96] = core::array::from_fn(|i| values.get((grid_rank() + i) % 128));
        grid.sync();
        if this_block().rank() == 0 {
            blocks.fetch_add(0, 1 + kept.iter().enumerate().map(|(i, x)| x * values.get(i)).sum::<u32>());
        }
    }

    /// Runs a kernel on the best GPU of a machine, and returns that GPU's processor and the target of the code that it ran.
    fn run_on_best(config: Config) -> Result<[String; 2]> {
        let machine = Machine::new(config).unwrap();
        let gpu = sim::driver(&machine)?.best()?;
        let mut data = gpu.upload(&[1, 2])?;
        increment(&gpu, &mut data)?;
        assert_eq!(data.to_vec()?, [2, 3]);
        Ok([gpu.properties().target.clone(), machine.loaded_targets().concat()])
    }

    #[test]
    fn a_default_build_runs_on_all_of_rdna_2_to_4_and_prefers_exact_code() -> Result<()> {
        if !has_default_targets() {
            return Ok(());
        }
        for target in Target::ALL.iter().filter(|target| !target.is_generic) {
            let expected = match target.family {
                _ if ["gfx1030", "gfx1100", "gfx1201"].contains(&target.name) => target.name,
                Family::Rdna2 => "gfx10-3-generic",
                Family::Rdna3 => "gfx11-generic",
                Family::Rdna4 => "gfx12-generic",
                _ => continue,
            };
            let [_, loaded] = run_on_best(Config::new([Gpu::new(target.name)]))?;
            // The building machine's own GPUs get exact code too.
            assert!(loaded == expected || loaded == target.name && Driver::hip().is_ok(), "{}: {loaded}", target.name);
        }
        Ok(())
    }

    #[test]
    fn a_hip_with_no_generic_targets_passes_over_the_gpus_that_need_them() -> Result<()> {
        if !has_default_targets() {
            return Ok(());
        }
        let program = || {
            let gpus = [Gpu::new("gfx1034"), Gpu { integrated: true, ..Gpu::new("gfx1100") }];
            assert_eq!(run_on_best(Config { version: (6, 3), ..Config::new(gpus.clone()) })?, ["gfx1100", "gfx1100"]);
            assert_eq!(run_on_best(Config::new(gpus))?, ["gfx1034", "gfx10-3-generic"]);
            Ok(())
        };
        if let Some(errors) = standard_error_with(&[], program)? {
            let advice = "update to ROCm 6.4, which runs gfx10-3-generic, or add gfx1034 to HIPR_TARGETS";
            assert!(errors.contains("passing over a GPU: sim:0") && errors.contains(advice), "{errors}");
        }
        Ok(())
    }

    #[test]
    fn a_gpu_that_is_taken_for_a_larger_one_gets_generic_code_and_a_grid_that_fits() -> Result<()> {
        if !has_default_targets() {
            return Ok(());
        }
        let program = || {
            let config = Config::new([Gpu { reported_as: Some("gfx1100".into()), ..Gpu::new("gfx1102") }]);
            assert_eq!(run_on_best(config.clone())?, ["gfx1100", "gfx11-generic"]);
            let machine = Machine::new(config).unwrap();
            let gpu = sim::driver(&machine)?.best()?;
            let (mut values, mut count) = (gpu.zeros(128)?, gpu.zeros(1)?);
            let blocks = crowded(&mut values, &mut count).occupancy(&gpu)?.resident_blocks;
            crowded(&mut values, &mut count).blocks(blocks).launch(&gpu)?;
            assert_eq!(count.to_vec()?, [blocks]);
            Ok(())
        };
        standard_error_with(&[("HSA_OVERRIDE_GFX_VERSION", "11.0.0")], program).map(drop)
    }
}
