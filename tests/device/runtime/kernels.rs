//! The kernels of the runtime's tests.

hipr::module_file!();

use hipr::prelude::*;

/// The line of this file on which [`increment`] panics. Update it if the lines above that one move.
pub const INCREMENT_LINE: u32 = 15;

/// Adds one to each element, and panics at the one with index `forbidden`.
#[kernel(block = 64)]
pub fn increment(data: Disjoint<u32>, forbidden: usize) {
    for (i, value) in data {
        *value = value.wrapping_add(1);
        assert!(i != forbidden, "reached the forbidden element");
    }
}

/// Sets `to[i]` to `3 * to[i] + from[i]`, which depends on the order of launches. It panics if `from` is shorter.
#[kernel(block = 64)]
pub fn mix(from: &[u32], to: Disjoint<u32>) {
    for (i, to) in to {
        *to = to.wrapping_mul(3).wrapping_add(from[i]);
    }
}

/// Copies `from` to `to` after `rounds` of arithmetic. The compiler must keep that, as it does not know that `zero` is
/// 0.
#[kernel(block = 64)]
pub fn slow_copy(from: &[u32], to: Disjoint<u32>, rounds: u32, zero: u32) {
    for (i, to) in to {
        let noise = (0..rounds).fold(i as u32, |x, _| x.wrapping_mul(1_664_525) ^ (x >> 7));
        *to = from[i + (noise & zero) as usize];
    }
}

/// Writes the number of blocks along each axis to `out[..3]`, and counts the threads in `out[3]`.
#[kernel(block = (8, 4))]
pub fn census(out: Cells<u32>) {
    if grid_rank() < 3 {
        let [x, y, z] = this_block().grid_dim();
        out.set(
            grid_rank(),
            if grid_rank() == 0 {
                x
            } else if grid_rank() == 1 {
                y
            } else {
                z
            } as u32,
        );
    }
    out.fetch_add(3, 1);
}

/// Each thread adds one to at most one element, so only a grid that covers them all reaches them all.
#[kernel]
pub fn mark(mut bytes: Disjoint<u8>) {
    if let Some(byte) = bytes.first_mut() {
        *byte += 1;
    }
}

#[kernel(block = (8, 4))]
pub fn coordinates(mut out: Disjoint2d<u32, 2, 1>) {
    out.for_each(|(x, y), value| *value = (100 * y + x + 1) as u32);
}

/// Sets `out[i]` to `200 + i`, passing both terms through the last elements of the slices of shared memory.
#[kernel(block = 1)]
pub fn through_shared(out: Disjoint<u64>, bytes: SharedSlice<u8>, words: SharedSlice<u64>) {
    for (i, out) in out {
        bytes.set(bytes.len() - 1, 200);
        words.set(0, 0);
        words.set(words.len() - 1, i as u64);
        *out = words.get(words.len() - 1) + u64::from(bytes.get(bytes.len() - 1));
    }
}

#[kernel(block = 64)]
pub fn count_blocks(_grid: Grid, count: Cells<u32>) {
    if this_block().rank() == 0 {
        count.fetch_add(0, 1);
    }
}

/// Panics at an element that is zero.
#[kernel(block = 1)]
pub fn require_nonzero(_all: MultiGrid, data: Disjoint<u32>) {
    for (_, value) in data {
        assert!(*value != 0);
    }
}

/// Stores twice `*from` in `*to`.
///
/// # Safety
///
/// Both pointers must be valid for one element.
#[kernel(block = 1)]
pub unsafe fn double(from: *const u32, to: *mut u32) {
    // SAFETY: the caller ensures that both pointers are valid for one element.
    unsafe { *to = 2 * *from };
}

/// An enum that can tear: one value's tag with another's payload may be invalid.
#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
pub enum Reading {
    Flag(bool),
    Count(u8),
}

/// Turns each reading into one of the other kind, and panics at the one with index `forbidden`.
#[kernel(block = 64)]
pub fn convert(readings: Disjoint<Reading>, forbidden: usize) {
    for (i, reading) in readings {
        *reading = match *reading {
            Reading::Flag(flag) => Reading::Count(200 + u8::from(flag)),
            Reading::Count(count) => Reading::Flag(count % 2 == 1),
        };
        assert!(i != forbidden);
    }
}

#[kernel(block = 64)]
pub fn are_flags(readings: &[Reading], flags: Disjoint<bool>) {
    for (i, flag) in flags {
        *flag = matches!(readings[i], Reading::Flag(_));
    }
}
