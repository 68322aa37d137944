//! Tests that shared memory starts as zeros, whatever an earlier block left there.

use hipr::prelude::*;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    /// Copies all of `memory` to the block's part of `seen` after a barrier, and then sets all its bits for the next
    /// block.
    fn show(memory: SharedSlice<u32>, seen: Cells<u32>) {
        let block = this_block();
        block.sync();
        block_stride(memory.len()).for_each(|i| seen.set(block.id() * memory.len() + i, memory.get(i)));
        block.sync();
        block_stride(memory.len()).for_each(|i| memory.set(i, u32::MAX));
    }

    /// Defines kernels of 64 threads that each set some of 67 shared words to 1, and then call `show`.
    macro_rules! writers {
        ($($name:ident: |$rank:ident, $flag:ident, $memory:ident| $write:expr;)*) => {$(
            #[kernel(block = (16, 4))]
            pub fn $name($flag: usize, seen: Cells<u32>, $memory: Shared<u32, 67>) {
                let $rank = this_block().rank();
                let () = $write;
                show(*$memory, seen);
            }
        )*};
    }

    writers! {
        none: |_rank, _flag, _memory| ();
        by_rank: |rank, _flag, memory| memory.set(rank, 1);
        all: |_rank, _flag, memory| block_stride(67).for_each(|i| memory.set(i, 1));
        all_but_one: |_rank, _flag, memory| block_stride(67).filter(|&i| i != 65).for_each(|i| memory.set(i, 1));
        if_told: |_rank, flag, memory| if flag > 40 { block_stride(67).for_each(|i| memory.set(i, 1)) };
        up_to: |_rank, flag, memory| block_stride(flag).for_each(|i| memory.set(i, 1));
        one_if_told: |rank, flag, memory| if rank == 0 && flag > 40 { memory.set(9, 1) };
        adding: |_rank, _flag, memory| block_stride(67).for_each(|i| _ = memory.fetch_add(i, 1));
        reading_first: |_rank, _flag, memory| block_stride(67).for_each(|i| memory.set(i, memory.get(i) ^ 1));
        on_one_side: |rank, flag, memory| if flag > 40 {
            block_stride(67).for_each(|i| memory.set(i, 1));
            this_block().sync();
        } else {
            memory.set(rank, 1);
        };
    }

    #[kernel(block = 5)]
    pub fn slices(seen: Cells<u32>, bytes: SharedSlice<u8>, words: SharedSlice<u32>) {
        for i in block_stride(bytes.len()) {
            words.fetch_or(i % words.len(), bytes.get(i).into());
            bytes.set(i, u8::MAX);
        }
        show(words, seen);
    }
}

const BLOCKS: usize = 300;

/// Asserts that each block sees 1 in the words for which `set` is true, and 0 in the rest of its 67.
#[track_caller]
fn assert_sees(set: impl Fn(usize) -> bool, launch: impl Fn(&Device, &mut Buffer<u32>) -> hipr::Result<()>) {
    let gpu = Device::best().unwrap();
    let mut seen = gpu.filled(67 * BLOCKS, 7).unwrap();
    // Launch twice, since on a GPU every block of the first launch may get memory that no earlier block has used.
    (0..2).for_each(|_| launch(&gpu, &mut seen).unwrap());
    let expected = Vec::from_iter((0..67).map(|i| u32::from(set(i))));
    seen.to_vec().unwrap().chunks(67).for_each(|block| assert_eq!(block, expected));
}

#[test]
fn what_no_thread_wrote_is_zero() {
    macro_rules! case {
        ($kernel:ident($flag:literal), $set:expr) => {
            assert_sees($set, |gpu, seen| kernels::$kernel($flag, seen).blocks(BLOCKS).launch(gpu))
        };
    }
    case!(none(0), |_| false);
    case!(by_rank(0), |i| i < 64);
    case!(all(0), |_| true);
    case!(all_but_one(0), |i| i != 65);
    case!(if_told(0), |_| false);
    case!(if_told(50), |_| true);
    case!(up_to(66), |i| i < 66);
    case!(one_if_told(0), |_| false);
    case!(one_if_told(50), |i| i == 9);
    case!(adding(0), |_| true);
    case!(reading_first(0), |_| true);
    case!(on_one_side(0), |i| i < 64);
    case!(on_one_side(50), |_| true);
}

#[test]
fn slices_of_any_length_start_as_zeros() {
    for bytes in [0, 15, 16, 127] {
        assert_sees(|_| false, |gpu, seen| kernels::slices(seen, bytes, 67).blocks(BLOCKS).launch(gpu));
    }
}
