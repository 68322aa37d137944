//! Tests the checker on planted bugs, and on the same code with each bug mended.
//!
//! The checker is part of the CPU device, so these tests run there whatever `HIPR_DEVICE` says.

use hipr::Error;
use hipr::prelude::*;

/// Each line that a bug's report must name ends in a comment that starts with the bug's number. [`lines_of`] reads
/// those comments.
#[hipr::module]
mod kernels {
    use Ordering::{AcqRel, Acquire, Relaxed, Release};
    use hipr::prelude::*;

    /// Runs the bug numbered `bug`, or its correct version if `mended`. Needs two blocks, and zeros in `data` and
    /// `flags`.
    #[kernel(block = 128, uninit_shared)]
    pub fn planted(grid: Grid, bug: u32, mended: bool, data: Cells<u32>, flags: Cells<u32>, local: Shared<u32, 128>) {
        match bug {
            ..10 => in_shared_memory(bug, mended, *local),
            10..20 => across_blocks(bug, mended, grid, data),
            20..30 => hand_over(bug, mended, data, flags),
            _ => divergent(bug, mended, grid),
        }
    }

    /// Blurs in place, so that each thread reads a texel that the next one writes.
    #[kernel(block = (8, 4))]
    pub fn smear(image: SurfaceMut2d<f32>) {
        for (x, y) in grid_stride_2d(image.width() - 1, image.height()) {
            let right = image.read(x + 1, y); // 40: a filter in place
            image.write(x, y, right); // 40
        }
    }

    #[track_caller]
    fn sync_if(mended: bool, group: impl Group) {
        if mended {
            group.sync();
        }
    }

    fn in_shared_memory(bug: u32, mended: bool, local: SharedSlice<u32>) {
        let (block, me) = (this_block(), this_block().rank());
        if bug < 7 {
            local.set(me, 1);
            block.sync();
        }
        match bug {
            0 => {
                local.set(me, 2); // 0: a read of a neighbour's write
                sync_if(mended, block);
                local.get(127 - me); // 0
            }
            1 => {
                local.get((me + 127) % 128); // 1: a write over what is still being read
                sync_if(mended, block);
                local.set(me, 2); // 1
            }
            2 => {
                for half in [64, 32, 16, 8, 4, 2, 1] {
                    if me < half {
                        let other = local.get(me + half); // 2: a reduction that trusts a wave to run in step
                        local.set(me, other); // 2
                    }
                    sync_if(half > 16, block);
                    sync_if(mended, this_wave());
                }
            }
            3 => {
                local.set(me, 2); // 3: the barrier of too small a group
                this_tile::<8>().sync();
                local.get(me ^ if mended { 7 } else { 8 }); // 3
            }
            4 => {
                local.set(me, 2); // 4: a vote taken for a barrier
                this_wave().any(true);
                sync_if(mended, this_wave());
                local.get(me ^ 1); // 4
            }
            5 => {
                local.fetch_add(5, 1); // 5: a count read while it grows
                sync_if(mended, block);
                if me == 127 {
                    local.get(5); // 5
                }
            }
            6 => {
                local.cast::<u8>().set(me, 2); // 6: a word read over others' bytes
                sync_if(mended, block);
                local.get(me / 4); // 6
            }
            7 => {
                block_stride(if mended { 128 } else { 127 }).for_each(|i| local.set(i, 1));
                block.sync();
                local.get(me); // 7: one element left out
            }
            8 => {
                if mended && me == 0 {
                    local.atomic(3).store(0, Relaxed);
                }
                block.sync();
                local.fetch_add(3, 1); // 8: a count that was never cleared
            }
            _ => {
                if mended || block.id() == 0 {
                    local.set(me, 1);
                }
                local.get(me); // 9: what only another block wrote
            }
        }
    }

    fn across_blocks(bug: u32, mended: bool, grid: Grid, data: Cells<u32>) {
        let (block, me) = (this_block(), grid.rank());
        match bug {
            10 if mended => _ = data.fetch_add(4, 1),
            10 => data.set(4, data.get(4) + 1), // 10: a count without an atomic
            11 => data.set(if mended { me } else { block.rank() }, 1), // 11: the rank of the wrong group
            12 => {
                data.set(me, 1); // 12: a block's barrier where the grid's is needed
                block.sync();
                sync_if(mended, grid);
                data.get(255 - me); // 12
            }
            13 => {
                for round in 0..2 {
                    data.set(me, round); // 13: one barrier a round, where two are needed
                    grid.sync();
                    data.get(me ^ 128); // 13
                    sync_if(mended, grid);
                }
            }
            14 => {
                if me == 0 {
                    data.set(9, 0); // 14: a count cleared in the launch that adds to it
                }
                sync_if(mended, grid);
                data.fetch_add(9, 1); // 14
            }
            15 => {
                let count = data.atomic(2).scope(if mended { Scope::Device } else { Scope::Block });
                count.fetch_add(1, Relaxed); // 15: too narrow a scope
            }
            16 => {
                data.get(7); // 16: a write after only its own block's reads
                block.sync();
                sync_if(mended, grid);
                if me == 255 {
                    data.set(7, 1); // 16
                }
            }
            17 if mended => hipr::allow_races(|| data.set(6, 1)),
            17 => data.set(6, 1), // 17: a race that is meant, but not marked
            _ => {
                let pairs = data.slice(me..me + 2).cast::<[u32; 2]>();
                if !mended || me % 2 == 0 {
                    pairs.set(0, [1, 1]); // 18: windows that overlap
                }
            }
        }
    }

    fn hand_over(bug: u32, mended: bool, data: Cells<u32>, flags: Cells<u32>) {
        let (block, me, flag) = (this_block(), grid_rank(), flags.atomic(0));
        let pick = |right, wrong| if mended { right } else { wrong };
        let is_set = |flag: u32| flag == 1;
        match (bug, me) {
            (20, 0) => {
                data.set(1, 42); // 20: a flag without release
                flag.store(1, pick(Release, Relaxed));
            }
            (20, 128) => {
                flag.wait_until(is_set);
                data.get(1); // 20
            }
            (21, 0) => {
                flag.store(u32::from(!mended), Release);
                data.set(1, 42); // 21: a flag set too soon
                flag.store(1, if mended { Release } else { Relaxed });
            }
            (21, 128) => {
                flag.wait_until(is_set);
                data.get(1); // 21
            }
            (22, 0) => {
                data.set(1, 42); // 22: a fence for the block only
                fence(Release, if mended { Scope::Device } else { Scope::Block });
                flag.store(1, Relaxed);
            }
            (22, 128) => {
                flag.wait_until(is_set);
                data.get(1); // 22
            }
            (23, _) => {
                data.set(me, 42); // 23: the last to finish does not acquire
                if flag.fetch_add(1, Release) == 255 {
                    fence(pick(Acquire, Relaxed), Scope::Device);
                    (0..256).for_each(|i| _ = data.get(i)); // 23
                }
            }
            (24, _) => {
                data.set(me, 42); // 24: one thread releases for a block that it has not waited for
                sync_if(mended, block);
                if block.any(block.rank() == 0 && flag.fetch_add(1, AcqRel) == 1) {
                    data.get(me ^ 128); // 24
                }
            }
            (25, 0 | 64 | 128 | 192) => {
                while flag.compare_exchange(0, 1, Acquire).is_err() {
                    flag.wait_until(|held| held == 0);
                }
                data.set(1, data.get(1) + 1); // 25: a lock that is given back without release
                flag.store(0, pick(Release, Relaxed));
            }
            (26, 0) => {
                data.set(1, 42); // 26: a chain of flags with a weak link
                flag.store(1, Release);
            }
            (26, 128) => {
                flag.wait_until(is_set);
                flags.atomic(1).scope(Scope::Block).store(1, pick(Release, Relaxed));
            }
            (26, 192) => {
                flags.atomic(1).scope(Scope::Block).wait_until(is_set);
                data.get(1); // 26
            }
            _ => {}
        }
    }

    fn divergent(bug: u32, mended: bool, grid: Grid) {
        let (block, wave, me) = (this_block(), this_wave(), this_block().rank());
        match bug {
            30 if mended || me < 100 => block.sync(), // 30: a barrier after some have returned
            31 if mended || me % 2 == 0 => block.sync(), // 31: a barrier in each arm
            31 => block.sync(),                       // 31
            32 if mended || block.id() == 0 => grid.sync(), // 32: a block that skips the grid's barrier
            33 if mended || block.id() == 0 => grid.sync(), // 33: blocks at different barriers
            33 => grid.sync(),                        // 33
            34 => {
                if mended || me < 5 {
                    wave.sync(); // 34: part of a wave at its barrier
                }
                block.sync(); // 34
            }
            35 if mended || me < 64 => _ = block.reduce(1, |a, b| a + b), // 35: half a block in a collective
            36 if mended || wave.lane() < 16 => _ = wave.shuffle_down(1, 1), // 36: a shuffle from a lane that has gone
            _ => {}
        }
    }
}

/// Each bug's number, and text that its report must contain besides the marked lines.
const BUGS: [(u32, &str); 33] = [
    (0, "race on element 64 of `local`: thread 63 of block"),
    (1, "race on element 0 of `local`: thread 0 of block"),
    (2, "of `local`"),
    (3, "race on element 8 of `local`: thread 8 of block"),
    (4, "race on element 1 of `local`: thread 1 of block"),
    (5, "race on element 5 of `local`"),
    (6, "race on element 1 of `local`: thread 0 of block"),
    (7, "nothing has written element 127 of `local`, in shared memory, yet thread 127 of block"),
    (8, "nothing has written element 3 of `local`"),
    (9, "nothing has written element 0 of `local`, in shared memory, yet thread 0 of block [1, 0, 0] reads it"),
    (10, "race on element 4 of `data`"),
    (11, "of `data`"),
    (12, "of `data`"),
    (13, "of `data`"),
    (14, "race on element 9 of `data`"),
    (15, "an atomic of `Scope::Block` is not atomic for other blocks"),
    (16, "thread 127 of block [1, 0, 0]"),
    (17, "race on element 6 of `data`"),
    (18, "of `data`"),
    (20, "race on element 1 of `data`: thread 0 of block [0, 0, 0] wrote it"),
    (21, "race on element 1 of `data`"),
    (22, "and thread 0 of block [1, 0, 0] reads it"),
    (23, "of `data`"),
    (24, "of `data`"),
    (25, "race on element 1 of `data`"),
    (26, "and thread 64 of block [1, 0, 0] reads it"),
    (30, "but thread 100 has returned"),
    (31, "but thread 1 waits at"),
    (32, "but block [1, 0, 0] has returned"),
    (33, "divergent grid barrier"),
    (34, "but thread 5 waits at"),
    (35, "but thread 64 has returned"),
    (36, "but thread 16 has returned"),
];

fn run(cpu: &Device, bug: u32, mended: bool) -> hipr::Result<()> {
    kernels::planted(bug, mended, &mut cpu.zeros(257)?, &mut cpu.zeros(2)?).blocks(2).launch(cpu)?;
    cpu.synchronize()
}

/// Returns `checker.rs:LINE:` for each line of this file that is marked with the number of `bug`.
fn lines_of(bug: u32) -> Vec<String> {
    let is_marked =
        |line: &str| line.split_once(" // ").is_some_and(|(_, note)| note.split(':').next() == Some(&bug.to_string()));
    let marked = include_str!("checker.rs").lines().zip(1..).filter(|(line, _)| is_marked(line));
    marked.map(|(_, number)| format!("checker.rs:{number}:")).collect()
}

/// Asserts that `bug` fails its launch, with a report that contains `expected` and names all of the bug's lines.
fn assert_caught(cpu: &Device, bug: u32, expected: &str) {
    let Err(Error::KernelMisuse { message, .. }) = run(cpu, bug, false) else { panic!("{cpu} missed bug {bug}") };
    let lines = lines_of(bug);
    assert!(!lines.is_empty() && lines.iter().all(|line| message.contains(line)), "bug {bug}, {lines:?}: {message}");
    assert!(message.contains(expected), "bug {bug}: {message}");
}

/// Opens the checked CPU device at both wave sizes.
fn checkers() -> hipr::Result<[Device; 2]> {
    Ok([Device::checked_cpu()?, Device::open("cpu:wave64:checked")?])
}

#[test]
fn each_planted_bug_is_reported_with_its_threads_element_and_lines() -> hipr::Result<()> {
    for cpu in checkers()? {
        BUGS.iter().for_each(|&(bug, expected)| assert_caught(&cpu, bug, expected));
    }
    Ok(())
}

#[test]
fn each_mended_twin_passes_in_silence() -> hipr::Result<()> {
    for cpu in checkers()? {
        BUGS.iter().for_each(|&(bug, _)| assert_eq!(run(&cpu, bug, true), Ok(()), "bug {bug}"));
    }
    Ok(())
}

#[test]
fn divergent_barriers_are_reported_without_the_checker_too() -> hipr::Result<()> {
    let cpu = Device::cpu()?;
    BUGS.iter()
        .filter(|(bug, _)| (30..=36).contains(bug))
        .for_each(|&(bug, expected)| assert_caught(&cpu, bug, expected));
    Ok(())
}

#[test]
fn a_race_is_an_error_only_under_the_checker_and_poisons_the_output() -> hipr::Result<()> {
    let is_on_everywhere = std::env::var_os("HIPR_CHECK").is_some_and(|value| value == "1");
    assert_eq!(run(&Device::cpu()?, 17, false).is_err(), is_on_everywhere);
    let cpu = Device::checked_cpu()?;
    let mut data = cpu.zeros(8)?;
    kernels::planted(17, false, &mut data, &mut cpu.zeros(2)?).blocks(2).launch(&cpu)?;
    assert!(matches!(data.to_vec(), Err(Error::KernelMisuse { kernel, .. }) if kernel == "planted"));
    assert!(matches!(data.to_vec(), Err(Error::Poisoned { .. })));
    Ok(())
}

#[test]
fn a_race_on_a_surface_names_the_texel() -> hipr::Result<()> {
    let cpu = Device::checked_cpu()?;
    kernels::smear(&mut cpu.zeros_2d(8, 4)?).launch(&cpu)?;
    let Err(Error::KernelMisuse { message, .. }) = cpu.synchronize() else { panic!("the race was missed") };
    assert!(message.starts_with("race on texel [1, 0, 0] of `image`: thread 0 of block"), "{message}");
    assert!(lines_of(40).iter().all(|line| message.contains(line)), "{message}");
    Ok(())
}
