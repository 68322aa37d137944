//! A device dependency that is another program on a GPU.

#![no_std]

#[cfg(hipr_device)]
type Byte = u8;
#[cfg(not(hipr_device))]
type Byte = bool;

#[derive(Clone, Copy, hipr::DeviceCopy)]
pub struct Flagged(pub Byte);

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Level {
    Low = 0,
    Middle = if cfg!(hipr_device) { 2 } else { 3 },
    High = 5,
}

// SAFETY: it is one byte.
unsafe impl bytemuck::NoUninit for Level {}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Point {
    #[cfg(hipr_device)]
    pub y: f32,
    pub x: f32,
    #[cfg(not(hipr_device))]
    pub y: f32,
}

// SAFETY: two floats have no padding.
unsafe impl bytemuck::NoUninit for Point {}

pub trait Shape {
    fn size(&self) -> u32 {
        1
    }
}

impl Shape for Point {}

#[cfg(not(hipr_device))]
impl Point {
    pub fn size(&self) -> u32 {
        2
    }
}

#[cfg(unix)]
#[macro_export]
macro_rules! width {
    () => {
        8
    };
}

#[cfg(not(unix))]
#[macro_export]
macro_rules! width {
    () => {
        1
    };
}

#[cfg(unix)]
#[macro_export]
macro_rules! combine {
    ($a:expr, $b:expr) => {
        $a + $b
    };
}

#[cfg(not(unix))]
#[macro_export]
macro_rules! combine {
    ($a:expr, $b:expr) => {
        $a - $b
    };
}
