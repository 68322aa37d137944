//! What a pipeline needs of a device that has neither asynchronous copies nor `wgmma`. Only NVIDIA's have those.
//!
//! The functions that use them have the contracts that `nvptx/pipeline.rs` and `nvptx/wgmma.rs` give, and are never reached.

#![allow(clippy::missing_safety_doc, reason = "the module's header says where the contracts are")]

use crate::abi::pipeline_bytes;
use crate::matrix::{Kind, Tile};
use crate::platform::{self, Purpose, Step};

/// The most stages that may be in flight.
pub const BARRIERS: u32 = 4;

inline! {
    pub has_async_copies() -> bool = false;
    pub has_copy_engine() -> bool = false;
    pub has_wgmma_for(_kind: Kind, _is_depth_down: bool) -> bool = false;
    pub capacity() -> usize = pipeline_bytes(false);
    pub wave_index() -> usize = (platform::thread_rank() / platform::wave_size()) as usize;
    pub end_copies() -> () = ();
    pub publish_copies(_pending: u32) -> () = ();
    pub descriptor(_start: *const u8, _offset: usize, _panel_bytes: usize) -> u64 = unreachable!();
    pub advance(_descriptor: u64, _bytes: usize) -> u64 = unreachable!();
    pub pin(_tiles: &mut [Tile]) -> () = unreachable!();
    pub renew(_tiles: &mut [Tile]) -> () = unreachable!();
}

/// Returns the start of the stages in a pipeline's `memory`.
#[inline(always)]
pub unsafe fn set_up(memory: *mut u8) -> *mut u8 {
    memory
}

/// Waits at a barrier for the whole block.
#[inline(always)]
#[track_caller]
pub fn meet_block() {
    platform::sync_block(Purpose::of::<()>(Step::Matrix));
}

/// Fails the launch unless the whole block is here.
#[inline(always)]
#[track_caller]
pub fn call_roll() {
    meet_block();
}

macro_rules! absent {
    ($($name:ident($($type:ty),*);)*) => {$(
        #[inline(always)]
        pub unsafe fn $name($(_: $type),*) {
            unreachable!()
        }
    )*};
}

absent! {
    rejoin_block();
    copy_chunk(*mut u8, *const u8, bool);
    expect_boxes(u32, u32);
    copy_box(u32, *mut u8, *const u8, [u32; 3]);
    wait_for_boxes(u32);
    begin_products();
    multiply_staged(Kind, &mut [Tile; 16], [u64; 2], [bool; 2]);
    multiply_registers(Kind, &mut [Tile], &Tile, u64, bool);
    end_products();
    wait_for_products(u32);
}
