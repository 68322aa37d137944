//! Tests that one thread's panic never keeps the rest of its launch from ending.
//!
//! Each kernel here has a loop that could run for ever once some other thread has panicked.

use hipr::prelude::*;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    /// Takes work from a queue. If the first thread has panicked, the others see the same ticket for ever.
    #[kernel(block = 256)]
    pub fn gather(indices: &[u32], values: &[u32], tickets: Cells<u32>, out: Cells<u32>) {
        let block = this_block();
        loop {
            let ticket = if block.rank() == 0 { tickets.fetch_add(0, 1) } else { 0 };
            let first = block.broadcast(ticket, 0) as usize * 256;
            if first >= indices.len() {
                break;
            }
            let i = first + block.rank();
            out.set(i, values[indices[i] as usize]);
        }
    }

    /// Squares another thread's number until it is 1 modulo 35, which a multiple of 5 or 7 never is.
    #[kernel(block = 128)]
    pub fn square(indices: &[u32], values: &[u32], mut steps: Disjoint<u32>, starts: Shared<u32, 128>) {
        let block = this_block();
        starts.set(block.rank(), values[indices[block.rank()] as usize]);
        block.sync();
        let (mut n, steps) = (u64::from(starts.get(127 - block.rank())), steps.first_mut().unwrap());
        while n != 1 {
            n = n * n % 35;
            *steps = steps.wrapping_add(1);
        }
    }

    /// One thread checks the step before the others use it. If that check panics the step is 0, and their loop never
    /// ends.
    #[kernel(block = 128)]
    pub fn walk(indices: &[u32], values: &[u32], mut steps: Disjoint<u32>) {
        if this_block().rank() == 0 {
            assert_ne!(values[indices[0] as usize], 0);
        }
        this_block().sync();
        let (step, steps) = (values.get(indices[0] as usize).copied().unwrap_or(0), steps.first_mut().unwrap());
        let mut place = 0u32;
        while place % 7 != 1 {
            (place, *steps) = (place.wrapping_add(step), steps.wrapping_add(1));
        }
    }

    /// Each `SHAPE` is a loop that looks like a counted one, but never ends if `step` is 0. Thread 0 panics in that
    /// case.
    #[kernel(block = 128, instances(<0>, <1>, <2>, <3>, <4>, <5>, <6>, <7>, <8>, <9>, <10>, <11>, <12>, <13>, <14>, <15>, <16>, <17>, <18>, <19>, <20>, <21>))]
    pub fn count<const SHAPE: u32>(step: usize, next: &[usize], out: Cells<usize>) {
        assert!(this_block().rank() != 0 || step != 0, "the step is 0");
        this_block().sync();
        let (mut i, mut node) = (0, 0);
        let visit = |i| _ = out.fetch_add(0, i);
        match SHAPE {
            0 => {
                while i < next.len() {
                    visit(i);
                    i += step;
                }
            }
            1 => {
                while node != 1 {
                    (node, i) = (next[node], i + 1);
                }
            }
            2 => {
                while (i < next.len()) | (node != 1) {
                    (node, i) = (next[node], i.wrapping_add(1));
                }
            }
            3 => {
                while i != next[0] + 1 {
                    visit(i);
                    i = i.wrapping_add(2);
                }
            }
            5 => {
                let mut half = 2;
                while half >= next[0] {
                    visit(half);
                    half >>= 1;
                }
            }
            6 => {
                while i < next.len() {
                    visit(1);
                    i = if next[i] == 0 && i == 1 { i - 1 } else { i + 1 };
                }
            }
            7 => {
                let mut byte = 254u8;
                while byte <= (255 - next[0]) as u8 {
                    visit(1);
                    byte = byte.wrapping_add(1);
                }
            }
            8 => {
                while i.min(2) < 3 - next[0] {
                    visit(i);
                    i = i.wrapping_add(1);
                }
            }
            9 => {
                let mut place = 0isize;
                while place < next.len() as isize {
                    visit(1);
                    place = place.wrapping_add(if next[place as usize] == 0 && place == 1 { -1 } else { 1 });
                }
            }
            10 => {
                let (mut place, step) = (0u32, 64 << (26 - 22 * next[0] as u32));
                while place < 1000 {
                    visit(1);
                    place = place.wrapping_add(step);
                }
            }
            11 => {
                while next.len().saturating_sub(i) >= step {
                    visit(1);
                    i = i.wrapping_add(1);
                }
            }
            12 => {
                let mut left = 2 * next.len() + 1;
                while left > step {
                    visit(1);
                    left = left.wrapping_sub(2);
                }
            }
            13 => {
                let mut left = next.len();
                while left >= step {
                    visit(1);
                    left = left.wrapping_sub(1);
                }
            }
            14 => {
                let mut bit = 1u64;
                while bit < 1 << 63 | 1 && (bit != 4 || next[0] == 0) {
                    visit(1);
                    bit <<= 1;
                }
            }
            15 => {
                i = 2;
                while i != 3 * step {
                    visit(1);
                    i = i.wrapping_add(1);
                }
            }
            16 => {
                let seed = next[0] + (1 << 62);
                visit(1);
                while next[seed.checked_add(i).unwrap() % 2] != 1 {
                    visit(1);
                    i = i.wrapping_add(1);
                }
            }
            17 => {
                let mut byte = (255 - 250 * next[0]) as u8;
                while byte.wrapping_add(3) < 10 {
                    visit(1);
                    byte = byte.saturating_add(1);
                }
            }
            18 => {
                let (mut place, end) = (0u32, (!0 - 0xfe00_0000 * next[0]) as u32);
                while place < end {
                    visit(1);
                    place = place.wrapping_add(1 << 24);
                }
            }
            19 => {
                let (mut byte, cap, ahead) = (0u8, (250 - 248 * next[0]) as u8, next[1] as u8 + 16);
                while byte.min(cap) != byte.wrapping_add(ahead).min(cap) {
                    visit(1);
                    byte = byte.wrapping_add(1);
                }
            }
            20 => {
                let mut place = (next[0] as u32).wrapping_sub(1);
                while place.cast_signed() < next.len() as i32 {
                    visit(1);
                    place = place.saturating_add(1);
                }
            }
            21 => {
                let (mut byte, end) = (0u8, next[0] as u8);
                loop {
                    visit(1 + usize::from(byte));
                    byte = byte.saturating_add(1);
                    if byte == end {
                        break;
                    }
                }
            }
            _ => {
                while i % 7 != 1 {
                    visit(i);
                    i = (i + step) % 14;
                }
            }
        }
        visit(i);
    }

    /// The first wave spins, in a loop of its own, until the last thread has stored a value.
    #[kernel(block = 128)]
    pub fn spin(indices: &[u32], values: &[u32], flag: Cells<u32>) {
        let rank = this_block().rank();
        if rank == 127 {
            flag.atomic(0).store(values[indices[0] as usize], Ordering::Release);
        } else if rank < 2 {
            while flag.atomic(0).load(Ordering::Acquire) == 0 {}
        }
    }

    /// The first thread takes from a counting semaphore, to which a thread of another wave adds.
    #[kernel(block = 128)]
    pub fn semaphore(indices: &[u32], values: &[u32], count: Cells<u32>) {
        match this_block().rank() {
            127 => _ = count.fetch_add(0, values[indices[0] as usize]),
            0 => {
                while count.fetch_sub(0, 1).cast_signed() <= 0 {
                    count.fetch_add(0, 1);
                }
            }
            _ => {}
        }
    }

    /// Each block's first thread adds a value to a total while it holds a lock.
    #[kernel(block = 1)]
    pub fn add_locked(indices: &[u32], values: &[u32], lock_and_total: Cells<u32>) {
        while lock_and_total.atomic(0).swap(1, Ordering::Acquire) == 1 {}
        lock_and_total.set(1, lock_and_total.get(1) + values[indices[grid_rank()] as usize]);
        lock_and_total.atomic(0).store(0, Ordering::Release);
    }
}

/// Runs a kernel that looks up `len` indices in a table, each of which finds a 6, and asserts that its output is
/// `expected`. Then runs it with a bad index at each of `places` in turn, and asserts that it ends with that panic.
#[track_caller]
fn assert_ends(
    (len, places): (usize, &[usize]),
    expected: &[u32],
    launch: impl Fn(&Device, &Buffer<u32>, &Buffer<u32>, &mut Buffer<u32>) -> hipr::Result<()>,
) -> hipr::Result<()> {
    let gpu = Device::best()?;
    let run = |bad: Option<usize>| {
        let indices = Vec::from_iter((0..len).map(|i| if Some(i) == bad { 99 } else { 1 }));
        let mut out = gpu.zeros(expected.len())?;
        launch(&gpu, &gpu.upload(&indices)?, &gpu.upload(&[5, 6])?, &mut out)?;
        out.to_vec()
    };
    assert_eq!(run(None)?, expected);
    for &place in places {
        let error = run(Some(place)).unwrap_err();
        assert!(matches!(&error, hipr::Error::KernelPanic { message, .. } if message.ends_with("is 99")), "{error}");
    }
    Ok(())
}

#[test]
fn a_loop_that_a_broadcast_steers_ends() -> hipr::Result<()> {
    assert_ends((1024, &[0, 200]), &[6; 1024], |gpu, indices, values, out| {
        kernels::gather(indices, values, &mut gpu.zeros(1)?, out).blocks(1).launch(gpu)
    })
}

#[test]
fn a_loop_over_what_a_thread_never_wrote_ends() -> hipr::Result<()> {
    assert_ends((128, &[0, 127]), &[1; 128], |gpu, indices, values, out| {
        kernels::square(indices, values, out).launch(gpu)
    })
}

#[test]
fn a_loop_over_input_that_another_thread_refused_ends() -> hipr::Result<()> {
    assert_ends((1, &[0]), &[6; 128], |gpu, indices, values, out| kernels::walk(indices, values, out).launch(gpu))
}

#[test]
fn a_loop_that_only_seems_to_count_ends() -> hipr::Result<()> {
    let gpu = Device::best()?;
    macro_rules! each_shape {
        ($($shape:literal sums to $sum:literal),*) => {$(
            let run = |step| {
                let mut out = gpu.zeros(1)?;
                kernels::count::<$shape>(step, &gpu.filled(2, step)?, &mut out).blocks(1).launch(&gpu)?;
                out.to_vec()
            };
            assert_eq!(run(1)?, [128 * $sum]);
            assert!(matches!(run(0), Err(hipr::Error::KernelPanic { message, .. }) if message == "the step is 0"));
        )*};
    }
    each_shape!(0 sums to 3, 1 sums to 1, 2 sums to 2, 3 sums to 2, 4 sums to 1, 5 sums to 3, 6 sums to 4, 7 sums to 1);
    each_shape!(8 sums to 3, 9 sums to 2, 10 sums to 1, 11 sums to 4, 12 sums to 2, 13 sums to 2, 14 sums to 2, 15 sums to 4);
    each_shape!(16 sums to 1, 17 sums to 2, 18 sums to 2, 19 sums to 2, 20 sums to 2, 21 sums to 1);
    Ok(())
}

#[test]
fn a_spin_without_wait_until_ends() -> hipr::Result<()> {
    assert_ends((1, &[0]), &[6], |gpu, indices, values, out| kernels::spin(indices, values, out).blocks(1).launch(gpu))
}

#[test]
fn a_spin_that_only_adds_and_subtracts_ends() -> hipr::Result<()> {
    assert_ends((1, &[0]), &[5], |gpu, indices, values, out| {
        kernels::semaphore(indices, values, out).blocks(1).launch(gpu)
    })
}

#[test]
fn a_wait_for_a_lock_whose_holder_panicked_ends() -> hipr::Result<()> {
    assert_ends((8, &[0, 3]), &[0, 48], |gpu, indices, values, out| {
        kernels::add_locked(indices, values, out).blocks(8).launch(gpu)
    })
}
