//! How many blocks a launch has, and whether the device allows its grid and its block.

use hipr_kernels::abi::GroupSize;

use crate::runtime::backend::{GridLimits, Properties, Resources, volume};
use crate::runtime::common::{Error, Result, refuse, require_within_limit};
use crate::runtime::context::{Context, Function};

/// A size along one, two or three axes: an integer, or a tuple of them.
#[diagnostic::on_unimplemented(message = "a size is an integer, `(x, y)` or `(x, y, z)`, and not `{Self}`")]
pub trait Extent: sealed::Axes {}

impl<T: sealed::Axes> Extent for T {}

mod sealed {
    pub trait Axes {
        /// Whether it is a bare count, with no axes of its own.
        const IS_LINEAR: bool = false;

        /// The size along each axis, unless one is negative.
        fn axes(self) -> Option<[u64; 3]>;
    }

    pub trait Count: TryInto<u64> {}

    macro_rules! counts {
        ($($type:ty),*) => {$(
            impl Count for $type {}

            impl Axes for $type {
                const IS_LINEAR: bool = true;

                fn axes(self) -> Option<[u64; 3]> {
                    (self, 1, 1).axes()
                }
            }
        )*};
    }

    counts!(i32, u32, u64, usize);

    impl<X: Count, Y: Count> Axes for (X, Y) {
        fn axes(self) -> Option<[u64; 3]> {
            (self.0, self.1, 1).axes()
        }
    }

    impl<X: Count, Y: Count, Z: Count> Axes for (X, Y, Z) {
        fn axes(self) -> Option<[u64; 3]> {
            Some([self.0.try_into().ok()?, self.1.try_into().ok()?, self.2.try_into().ok()?])
        }
    }
}

/// The shape of the output that a default grid covers, with one thread for each of its items.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cover {
    Elements(usize),
    /// Columns and rows.
    Rectangle(usize, usize),
    /// Columns, rows and slices.
    Box([usize; 3]),
    /// Rows, each of which takes a group of threads.
    Rows(usize, GroupSize),
}

impl Cover {
    #[inline]
    pub fn is_empty(self) -> bool {
        matches!(
            self,
            Self::Elements(0)
                | Self::Rows(0, _)
                | Self::Rectangle(0, _)
                | Self::Rectangle(_, 0)
                | Self::Box([0, ..] | [_, 0, _] | [.., 0])
        )
    }

    /// Returns a grid of close to the fewest blocks of size `block` that covers the output. Blocks beyond one axis's
    /// limit spill into the next axis, except that a box's axes are just clamped.
    #[inline]
    pub fn blocks(self, block: [u32; 3], wave_size: u32, limits: GridLimits) -> [u64; 3] {
        let [x, y, z] = widen(block);
        let [max_x, max_y, max_z] = axis_limits(block, limits);
        let fold = |count: u64, limit: u64| {
            if count <= limit { (count, 1) } else { (count.div_ceil(count.div_ceil(limit)), count.div_ceil(limit)) }
        };
        let (columns, rows) = match self {
            Self::Elements(len) => fold((len as u64).div_ceil(x * y * z), max_x),
            Self::Rows(rows, group) => fold((rows as u64).div_ceil(groups_in_block(group, block, wave_size)), max_x),
            // Threads step through a rectangle's tiles in a grid-stride loop, so a narrower grid still covers it.
            Self::Rectangle(w, h) => ((w as u64).div_ceil(x).min(max_x), (h as u64).div_ceil(y * z)),
            Self::Box([w, h, d]) => {
                return [(w, x, max_x), (h, y, max_y), (d, z, max_z)]
                    .map(|(len, by, max)| (len as u64).div_ceil(by).min(max));
            }
        };
        let (rows, layers) = fold(rows, max_y);
        [columns, rows, layers.min(max_z)]
    }
}

/// Returns how many groups of this size a block has.
#[inline]
pub(super) fn groups_in_block(group: GroupSize, block: [u32; 3], wave_size: u32) -> u64 {
    match group {
        GroupSize::Threads(threads) => volume(block).div_ceil(threads.max(1).into()),
        GroupSize::Wave => volume(block).div_ceil(wave_size.into()),
        GroupSize::Block => 1,
    }
}

/// Returns the fewest blocks along each axis that hold `threads`, or `None` if an axis is negative.
pub(crate) fn blocks_for<E: Extent>(threads: E, block: [u32; 3]) -> Option<[u64; 3]> {
    let threads = threads.axes()?;
    let [x, y, z] = widen(block);
    let block = if E::IS_LINEAR { [x * y * z, 1, 1] } else { [x, y, z] };
    Some([threads[0].div_ceil(block[0]), threads[1].div_ceil(block[1]), threads[2].div_ceil(block[2])])
}

/// Returns the size of `extent` along each axis, or `None` if one is negative.
pub(crate) fn axes(extent: impl Extent) -> Option<[u64; 3]> {
    extent.axes()
}

#[inline]
fn widen([x, y, z]: [u32; 3]) -> [u64; 3] {
    [x.into(), y.into(), z.into()]
}

/// Returns the most blocks of size `block` that a grid may have along each axis.
#[inline]
fn axis_limits(block: [u32; 3], limits: GridLimits) -> [u64; 3] {
    let limit = |axis: usize| {
        let (blocks, threads) = (u64::from(limits.blocks[axis]), u64::from(block[axis]));
        // A division takes as long as the rest of the check, so it is left to the axes that need it.
        if blocks * threads <= limits.threads { blocks } else { limits.threads / threads }
    };
    [limit(0), limit(1), limit(2)]
}

/// Fails unless the device can run one block of `function` with this many threads and this much dynamic shared memory.
/// Returns `dynamic_shared` as the `u32` that drivers take.
#[inline]
pub(crate) fn check_block(
    context: &Context,
    kernel: &str,
    function: &Function,
    threads: usize,
    dynamic_shared: usize,
) -> Result<u32> {
    let Properties { id, shared_memory, .. } = &context.properties;
    let Resources { max_block_size, static_shared, .. } = function.resources;
    require_within_limit(id, kernel, "threads a block", threads, max_block_size as usize)?;
    let padded = if dynamic_shared == 0 { static_shared } else { static_shared.next_multiple_of(16) };
    let shared = padded.saturating_add(dynamic_shared);
    require_within_limit(id, kernel, "bytes of shared memory", shared, *shared_memory)?;
    Ok(dynamic_shared as u32)
}

/// Fails unless the device allows a grid of `blocks`, where `None` means that an axis was negative. Returns the grid as
/// drivers take it, or `None` if it is empty.
#[inline(always)]
pub(crate) fn check_grid(
    context: &Context,
    kernel: &str,
    blocks: Option<[u64; 3]>,
    block: [u32; 3],
) -> Result<Option<[u32; 3]>> {
    let Some([x, y, z]) = blocks else { return refuse(move || Error::NegativeGrid { kernel: kernel.to_owned() }) };
    if x == 0 || y == 0 || z == 0 {
        return Ok(None);
    }
    let [max_x, max_y, max_z] = axis_limits(block, context.grid_limits);
    let too_large = |axis, blocks, limit| {
        refuse(move || Error::GridTooLarge { kernel: kernel.to_owned(), device: context.id(), axis, blocks, limit })
    };
    if x > max_x {
        return too_large("along x", x, max_x);
    } else if y > max_y {
        return too_large("along y", y, max_y);
    } else if z > max_z {
        return too_large("along z", z, max_z);
    }
    // Kernels add the grid's size to a rank without checking for overflow.
    if (x * y * z).checked_mul(volume(block)).is_none_or(|threads| threads > i64::MAX as u64) {
        return too_large("in all", x * y * z, i64::MAX as u64 / volume(block));
    }
    Ok(Some([x as u32, y as u32, z as u32]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HIP: GridLimits = GridLimits { blocks: [i32::MAX as u32, 65_535, 65_535], threads: u32::MAX as u64 };

    #[test]
    fn a_default_grid_spills_past_the_32_bits_of_an_axis() {
        let blocks = |len: usize| Cover::Elements(len).blocks([256, 1, 1], 64, HIP);
        assert_eq!(blocks((1 << 32) - 256), [(1 << 24) - 1, 1, 1]);
        assert_eq!(blocks(1 << 32), [1 << 23, 2, 1]);
        assert_eq!(blocks((1 << 32) + 1024), [(1 << 23) + 2, 2, 1]);
        assert!(blocks(1 << 50).iter().product::<u64>() >= 1 << 42);
        assert!(blocks(0).contains(&0));
    }

    #[test]
    fn a_tall_rectangle_spills_into_z() {
        assert_eq!(Cover::Rectangle(33, 8 * 70_000).blocks([32, 4, 2], 64, HIP), [2, 35_000, 2]);
    }
}
