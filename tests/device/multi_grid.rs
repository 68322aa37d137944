//! Tests of multi-grid launches, which span several devices. They use up to three devices of the chosen device's
//! driver.

use hipr::prelude::*;
use hipr::{CommonView, Error, launch_multi_grid};

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    #[kernel(block = 40)]
    pub fn census(all: MultiGrid, out: CommonCells<[usize; 8]>) {
        let (me, add) = (all.rank(), |a, b| a + b);
        let (first, last) = (all.reduce(me + 5, |a, _| a), all.broadcast(me * 2, all.size() - 1));
        let (sum, before) = (all.reduce(me, add), all.exclusive_scan(me, 0, add));
        out.set(me, [all.grid_id(), all.grid_count(), all.grid().rank(), all.size(), first, last, sum, before]);
    }

    /// In each round, every thread sets its number to that of the thread 100 ranks on, plus one. The `culprit` panics.
    #[kernel(block = 64)]
    pub fn relay(all: MultiGrid, rounds: usize, culprit: usize, numbers: CommonCells<usize>, mut out: Disjoint<usize>) {
        for round in 0..rounds {
            let number = numbers.get((all.rank() + 100) % all.size());
            all.sync();
            assert!(round == 0 || all.rank() != culprit, "the culprit");
            numbers.set(all.rank(), number + 1);
            all.sync();
        }
        out.iter_mut().for_each(|(_, out)| *out = numbers.get(all.rank()));
    }

    #[kernel(block = 32)]
    pub fn name_own_rank(all: MultiGrid, out: CommonCells<usize>) {
        out.set(all.rank(), all.broadcast(7, all.grid_id()));
    }

    #[kernel(block = 32)]
    pub fn reduce_or_scan(all: MultiGrid) {
        _ = if all.grid_id() == 0 { all.reduce(1u32, u32::max) } else { all.inclusive_scan(1u32, u32::max) };
    }

    #[kernel(block = 32)]
    pub fn object(all: MultiGrid) {
        assert!(all.grid_id() == 0, "a later grid objects");
        panic!("the first grid objects");
    }

    #[kernel(block = 1024)]
    pub fn idle(_all: MultiGrid) {}

    #[kernel]
    pub fn lonely(_grid: Grid) {}
}

/// A `culprit` for [`relay`] that is no thread's rank, so that no thread panics.
const NOBODY: usize = usize::MAX;

/// Opens up to three devices of the chosen device's driver. Reports a partial skip if there is only one.
fn devices() -> hipr::Result<Vec<Device>> {
    let best = Device::best()?;
    let name =
        std::env::var("HIPR_DEVICE").ok().filter(|name| !name.is_empty()).unwrap_or(best.properties().id.clone());
    let driver =
        name.rsplit_once(':').filter(|(_, index)| index.parse::<u32>().is_ok()).map_or(&*name, |(driver, _)| driver);
    let devices: Vec<_> = (0..3).map_while(|index| Device::open(&format!("{driver}:{index}")).ok()).collect();
    if devices.len() == 1 {
        hipr_suite::skip_part(format!("{best} is its driver's only device, so the multi-grid has one grid"));
    }
    assert!(!devices.is_empty());
    Ok(devices)
}

/// Runs [`kernels::relay`] with two blocks on each device, and `rounds(id)` rounds in the grid `id`. Returns the
/// launch's result and each device's output.
fn relay(
    devices: &[Device],
    rounds: impl Fn(usize) -> usize,
    culprit: usize,
    numbers: CommonView<'_, usize>,
) -> hipr::Result<(hipr::Result<()>, Vec<Buffer<usize>>)> {
    let mut outs = devices.iter().map(|device| device.zeros(128)).collect::<hipr::Result<Vec<_>>>()?;
    let entries = outs.iter_mut().zip(devices).enumerate();
    let launches =
        entries.map(|(id, (out, device))| (kernels::relay(rounds(id), culprit, numbers, out).blocks(2), device));
    Ok((launch_multi_grid(launches), outs))
}

/// Runs five rounds of [`relay`] on `numbers`, which must start as [`tens`], and checks every thread's output.
fn assert_relays(devices: &[Device], numbers: CommonView<'_, usize>) -> hipr::Result<()> {
    let size = 128 * devices.len();
    let (outcome, outs) = relay(devices, |_| 5, NOBODY, numbers)?;
    outcome?;
    let got = outs.iter().map(Buffer::to_vec).collect::<hipr::Result<Vec<_>>>()?.concat();
    assert_eq!(got, (0..size).map(|rank| (rank + 500) % size * 10 + 5).collect::<Vec<_>>());
    Ok(())
}

/// The numbers that a [`relay`] starts with: ten times each thread's rank.
fn tens(devices: &[Device]) -> Vec<usize> {
    (0..128 * devices.len()).map(|rank| rank * 10).collect()
}

#[test]
fn ranks_and_collectives_run_on_across_grids_of_unequal_size() -> hipr::Result<()> {
    let devices = devices()?;
    let places: Vec<_> = (0..devices.len()).flat_map(|id| (0..40 * (id + 1)).map(move |rank| (id, rank))).collect();
    let size = places.len();
    let mut out = devices[0].pinned_zeros(places.len())?;
    let common = CommonView::new(&mut out);
    launch_multi_grid(
        devices.iter().zip(1..).map(|(device, blocks)| (kernels::census(common).blocks(blocks), device)),
    )?;
    let row = |(me, &(id, rank)): (usize, _)| {
        [id, devices.len(), rank, size, 5, 2 * (size - 1), (0..size).sum(), (0..me).sum()]
    };
    assert_eq!(out.to_vec()?, places.iter().enumerate().map(row).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn grids_that_name_different_ranks_to_broadcast_from_fail() -> hipr::Result<()> {
    let devices = devices()?;
    let mut out = devices[0].pinned_zeros(32 * devices.len())?;
    let common = CommonView::new(&mut out);
    match launch_multi_grid(devices.iter().map(|device| (kernels::name_own_rank(common).blocks(1), device))) {
        Err(error) => assert!(devices.len() > 1 && error.to_string().contains("names another rank"), "{error}"),
        Ok(()) => assert_eq!(out.to_vec()?, [7; 32]),
    }
    Ok(())
}

#[test]
fn an_ordinary_launch_is_a_multi_grid_of_one() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(80)?;
    kernels::census(CommonView::new(&mut out)).blocks(2).launch(&gpu)?;
    assert!(out.to_vec()?.into_iter().eq((0..80).map(|me| [0, 1, me, 80, 5, 158, 3160, (0..me).sum()])));
    Ok(())
}

#[test]
fn no_grid_runs_ahead_in_host_memory_or_in_a_peers() -> hipr::Result<()> {
    let devices = devices()?;
    assert_relays(&devices, CommonView::new(&mut devices[0].pinned(&tens(&devices))?))?;
    if devices.iter().all(|device| device.can_access(&devices[0]) == Ok(true)) {
        return assert_relays(&devices, CommonView::new(&mut devices[0].upload(&tens(&devices))?));
    }
    hipr_suite::skip_part("the devices cannot reach each other's memory");
    Ok(())
}

#[test]
fn a_panic_on_one_device_releases_the_rest_and_poisons_them_all() -> hipr::Result<()> {
    let devices = devices()?;
    for culprit in [0, 128 * devices.len() - 1] {
        let mut numbers = devices[0].pinned(&tens(&devices))?;
        let (outcome, outs) = relay(&devices, |_| usize::MAX, culprit, CommonView::new(&mut numbers))?;
        assert!(matches!(&outcome, Err(Error::KernelPanic { message, .. }) if message == "the culprit"), "{outcome:?}");
        assert!(outs.iter().all(|out| matches!(out.to_vec(), Err(Error::Poisoned { .. }))));
        let (again, _) = relay(&devices, |_| 1, NOBODY, CommonView::new(&mut numbers))?;
        assert!(matches!(again, Err(Error::Poisoned { .. })));
        numbers.copy_from(&tens(&devices))?;
        assert_relays(&devices, CommonView::new(&mut numbers))?;
    }
    Ok(())
}

#[test]
fn a_reduction_does_not_meet_a_scan() -> hipr::Result<()> {
    let devices = devices()?;
    match launch_multi_grid(devices.iter().map(|device| (kernels::reduce_or_scan().blocks(1), device))) {
        Err(error) => assert!(error.to_string().contains("is at another collective"), "{error}"),
        Ok(()) => assert_eq!(devices.len(), 1),
    }
    Ok(())
}

#[test]
fn the_panics_of_all_devices_come_back() -> hipr::Result<()> {
    let devices = devices()?;
    let launches = devices.iter().map(|device| (kernels::object().blocks(1), device));
    let text = launch_multi_grid(launches).unwrap_err().to_string();
    let counts = ["the first grid objects", "a later grid objects"].map(|message| text.matches(message).count());
    assert_eq!(counts, [1, devices.len() - 1], "{text}");
    Ok(())
}

#[test]
fn a_grid_that_skips_a_barrier_is_an_error_and_no_hang() -> hipr::Result<()> {
    let devices = devices()?;
    let mut numbers = devices[0].pinned(&tens(&devices))?;
    match relay(&devices, |id| 1 + id, NOBODY, CommonView::new(&mut numbers))?.0 {
        Err(Error::KernelPanic { message, .. }) => assert!(message.contains("ended without reaching this barrier")),
        outcome => assert_eq!((outcome, devices.len()), (Ok(()), 1)),
    }
    Ok(())
}

#[test]
fn a_bad_entry_is_refused_before_any_grid_starts() -> hipr::Result<()> {
    let cpus = (0..4).map(|index| Device::open(&format!("cpu:{index}"))).collect::<hipr::Result<Vec<_>>>()?;
    let mut out = cpus[0].pinned_zeros(80)?;
    let common = CommonView::new(&mut out);
    let census = |blocks: u32| kernels::census(common).blocks(blocks);
    let refusal = |second| launch_multi_grid([(census(1), &cpus[0]), second]).unwrap_err().to_string();
    assert!(refusal((census(1), &cpus[0])).ends_with("entries 0 and 1 are both on cpu"));
    assert!(refusal((census(0), &cpus[1])).ends_with("the grid of entry 1 is empty"));
    assert!(refusal((census(1 << 20), &cpus[1])).contains("asks for 1048576 cooperative blocks"));
    assert!(refusal((kernels::lonely(), &cpus[1])).ends_with("entry 1 has no `MultiGrid` parameter"));
    #[cfg(feature = "sim")]
    assert!(
        refusal((census(1), &Device::open("sim:gfx942")?)).contains("does not support direct access to memory of cpu")
    );
    assert_eq!(out.to_vec()?, [[0; 8]; 80]);
    let crowd = launch_multi_grid(cpus.iter().map(|cpu| (kernels::idle().blocks(8), cpu)));
    assert!(crowd.unwrap_err().to_string().contains("it has 32768 threads"));
    Ok(())
}
