//! Whether a launch may take a kernel's [compact entry](hipr_target::COMPACT_SUFFIX).

use super::grid::{Cover, groups_in_block};
use crate::runtime::backend::volume;

/// The most threads in a compact launch.
const MAX_THREADS: u64 = 1 << 31;

/// What a launch's arguments ask of its grid, if each thread is to take one step.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Demand {
    /// Nothing, since there has been no output.
    Any,
    /// The grid must cover this, which is as large as every output.
    Covers(Cover),
    /// No grid will do: the outputs are of different kinds, or some memory may be too large for 32-bit offsets.
    Never,
}

impl Demand {
    /// Adds an argument that points to this many bytes.
    #[inline]
    pub fn add_memory(&mut self, bytes: usize) {
        if bytes > u32::MAX as usize {
            *self = Self::Never;
        }
    }

    /// Adds an output whose elements are shared among threads.
    #[inline]
    pub fn add_output(&mut self, output: Cover) {
        *self = Self::Covers(match (*self, output) {
            (Self::Any, _) => output,
            (Self::Covers(Cover::Elements(a)), Cover::Elements(b)) => Cover::Elements(a.max(b)),
            (Self::Covers(Cover::Rectangle(w, h)), Cover::Rectangle(x, y)) => Cover::Rectangle(w.max(x), h.max(y)),
            (Self::Covers(Cover::Box(a)), Cover::Box(b)) => Cover::Box([0, 1, 2].map(|axis| a[axis].max(b[axis]))),
            (Self::Covers(Cover::Rows(a, group)), Cover::Rows(b, other)) if group == other => {
                Cover::Rows(a.max(b), group)
            }
            _ => return *self = Self::Never,
        });
    }

    /// Returns whether a grid of `blocks`, which the device allows, meets the demand.
    #[inline]
    pub fn allows_compact(self, blocks: [u32; 3], block: [u32; 3], wave_size: u32) -> bool {
        let along = |axis: usize| u64::from(blocks[axis]) * u64::from(block[axis]);
        let threads = volume(blocks) * volume(block);
        threads <= MAX_THREADS
            && match self {
                Self::Any => true,
                Self::Covers(Cover::Elements(len)) => len as u64 <= threads,
                Self::Covers(Cover::Rectangle(width, height)) => {
                    width as u64 <= along(0) && height as u64 <= along(1) * along(2)
                }
                Self::Covers(Cover::Box(sides)) => (0..3).all(|axis| sides[axis] as u64 <= along(axis)),
                Self::Covers(Cover::Rows(rows, group)) => {
                    rows as u64 <= volume(blocks) * groups_in_block(group, block, wave_size)
                }
                Self::Never => false,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_is_compact_only_if_every_output_and_offset_fits() {
        let allows = |outputs: &[Cover], bytes: usize, blocks: u32| {
            let mut demand = Demand::Any;
            demand.add_memory(bytes);
            outputs.iter().for_each(|&output| demand.add_output(output));
            demand.allows_compact([blocks, 1, 1], [256, 1, 1], 32)
        };
        assert!(allows(&[Cover::Elements(1), Cover::Elements(512)], (1 << 32) - 1, 2));
        assert!(!allows(&[Cover::Elements(1), Cover::Elements(513)], 0, 2));
        assert!(!allows(&[Cover::Elements(1)], 1 << 32, 2));
        assert!(!allows(&[Cover::Elements(1), Cover::Rectangle(1, 1)], 0, 2));
        assert!(allows(&[], 0, 1 << 23) && !allows(&[], 0, (1 << 23) + 1));
    }
}
