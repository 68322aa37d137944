//! Types with awkward layouts, in a child file of a module.

use hipr::DeviceCopy;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Padded {
    pub a: u8,
    pub b: u64,
    pub c: u16,
}

#[derive(Clone, Copy, DeviceCopy)]
pub struct Wide(pub u128);

#[derive(Clone, Copy, DeviceCopy)]
pub enum Payload {
    #[expect(dead_code, reason = "it is there to make the enum need a tag")]
    None,
    Some(u32),
}

#[derive(Clone, Copy, DeviceCopy)]
pub struct Mixed {
    pub small: u8,
    pub payload: Payload,
    pub large: u64,
    pub extra: (Option<u16>, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
pub struct Pair<T>(pub T, pub T);

/// A plain value that shares its name with hipr's `Cells`, and must not be mistaken for it.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Cells(pub u32);

pub const REFUSAL_LINE: u32 = line!() + 3;

pub fn not_zero(value: u32) -> u32 {
    assert!(value != 0, "zero is refused");
    value
}
