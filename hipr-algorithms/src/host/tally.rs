//! What the host does for every kernel that compacts: it checks the outputs' room, and provides the count.

use hipr::Result;
use hipr::prelude::*;

use super::{DeviceValue, require, striding, tuning};
use crate::kernels::compaction::{COUNT_BYTES, TallyArgs, tile_len};
use crate::kernels::{chain, indexed};

pub(super) type Tally<'a> = TallyArgs<&'a mut Buffer<u64>, &'a mut Buffer<usize>>;

/// Checks that an output of length `room` could hold all `items` of the input.
pub(super) fn require_room(action: &'static str, items: usize, room: usize) -> Result<()> {
    require(room >= items, action, || format!("an output has room for {room} items, and all {items} may need it"))
}

/// Allocates the scratch for a compaction of `len` items of type `T`, and calls `launch` with it and the number of blocks.
/// Returns the count that the kernel writes.
pub(super) fn count<T>(
    stream: &Stream,
    len: usize,
    launch: impl FnOnce(Tally, usize) -> Result<()>,
) -> Result<DeviceValue<usize>> {
    // Even an empty input gets a block, which writes the count.
    let tiles = len.div_ceil(tile_len::<T>(tuning(stream))).max(1);
    let mut chain = stream.zeros(chain::words(tiles, COUNT_BYTES))?;
    let mut count = stream.uninit_scratch(1)?;
    launch(TallyArgs { chain: &mut chain, count: &mut count }, tiles)?;
    Ok(DeviceValue(count))
}

/// Gathers the items at the first `count` of `indices`, or if `others` is true at as many as that leaves of the input.
pub(super) fn gather_counted<T: DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    (indices, count, others): (View<usize>, &DeviceValue<usize>, bool),
    mut output: ViewMut<T>,
) -> Result<()> {
    let launch = indexed::gather_counted::<T>(input, indices, count.view(), others, output.slice_mut(..input.len())?);
    launch.threads(striding(stream, input.len())).launch(stream)
}
