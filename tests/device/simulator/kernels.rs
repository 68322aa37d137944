//! The kernels of the simulator's tests.

hipr::module_file!();

use hipr::prelude::*;

#[kernel(block = 64)]
pub fn triple(data: Disjoint<u32>) {
    for (_, value) in data {
        *value *= 3;
    }
}

/// Each block adds one to `count`, waits until it reaches `seen.len()`, and stores the count that it saw in `seen`.
#[kernel(block = 1024)]
pub fn rendezvous(_grid: Grid, count: Cells<u32>, seen: Cells<u32>) {
    if this_block().rank() == 0 {
        count.fetch_add(0, 1);
        let all = count.atomic(0).wait_until(|count| count as usize >= seen.len());
        seen.set(grid_rank() / 1024, all);
    }
}

/// Block 0 publishes 42 in `data`, which block 1 has read once already. `out` gets what block 1 reads afterwards.
#[kernel(block = 1)]
pub fn publish(_grid: Grid, data: Cells<u32>, flags: Cells<u32>, out: Cells<u32>, release: bool, acquire: bool) {
    let signal = |flag: usize| flags.atomic(flag).store(1, Ordering::Relaxed);
    let wait = |flag: usize| while flags.atomic(flag).load(Ordering::Relaxed) == 0 {};
    if grid_rank() == 0 {
        wait(0);
        data.set(0, 42);
        if release {
            fence(Ordering::Release, Scope::Device);
        }
        signal(1);
        wait(2);
    } else {
        // After a store, the compiler no longer loads through the scalar cache.
        out.set(0, 0);
        // Cache the line through another of its elements, so that the compiler cannot reuse the value.
        out.set(1, data.get(1));
        signal(0);
        wait(1);
        if acquire {
            fence(Ordering::Acquire, Scope::Device);
        }
        out.set(0, data.get(0));
        signal(2);
    }
}

/// Reverses the block's ranks through shared memory, which passes values between waves and so needs the `barrier`.
#[kernel(block = 256)]
pub fn reverse(out: Disjoint<u32>, slots: Shared<u32, 256>, barrier: bool) {
    let me = this_block().rank();
    slots.set(me, me as u32);
    if barrier {
        this_block().sync();
    }
    for (_, out) in out {
        *out = slots.get(255 - me);
    }
}

/// Stores 1 at `to[index]`, with no bounds check.
///
/// # Safety
///
/// `to.add(index)` must be valid for a write.
#[kernel(block = 1)]
pub unsafe fn stray_store(to: *mut u32, index: usize) {
    // SAFETY: the caller ensures that `to` is valid at `index`.
    unsafe { to.add(index).write(1) };
}

/// Flips the lowest bit of each thread's word.
///
/// # Safety
///
/// The grid must be one block, and `words` must point to a `u32` for each of its threads.
#[kernel(block = 128)]
pub unsafe fn bare_toggle(words: *mut u32) {
    // SAFETY: the caller ensures that `words` has an element for each rank, and that no other block runs.
    unsafe { *words.add(this_block().rank()) ^= 1 };
}

/// Passes each thread's rank to another wave through shared memory.
///
/// # Safety
///
/// The grid must be one block, and `words` must point to a `u32` for each of its threads.
#[kernel(block = 128)]
pub unsafe fn bare_exchange(words: *mut u32, slots: Shared<u32, 128>) {
    let me = this_block().rank() % 128;
    slots.set(me, me as u32);
    this_block().sync();
    // SAFETY: the caller ensures that `words` has an element for each rank, and that no other block runs.
    unsafe { words.add(me).write(slots.get(127 - me)) };
}

/// Writes each thread's word before and after a release.
///
/// # Safety
///
/// The grid must be one block, and `words` must point to a `u32` for each of its threads.
#[kernel(block = 128)]
pub unsafe fn bare_release(words: *mut u32) {
    // SAFETY: the caller ensures that `words` has an element for each rank, and that no other block runs.
    let write = |value: u32| unsafe { words.add(this_block().rank()).write(value) };
    write(1);
    fence(Ordering::Release, Scope::System);
    write(2);
}
