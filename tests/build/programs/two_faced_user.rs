//! Kernels that meet what differs in their dependency. Each line at fault ends with part of its error.

#[hipr::kernel]
pub fn flag(_out: hipr::Disjoint<two_faced::Flagged>) {} // error: the host has `bool`, and they have `u8`

#[hipr::kernel]
pub fn level(_out: hipr::Disjoint<two_faced::Level>) {} // error: Middle = 3), and they have `Level`

#[hipr::kernel]
pub fn point(_points: &[two_faced::Point]) {} // error: (x at byte 0, y at byte 4), and they have `Point`

#[hipr::kernel]
pub fn size(out: hipr::Cells<u32>) {
    use two_faced::{Point, Shape};
    out.set(0, Point { x: 0.0, y: 0.0 }.size()); // error: Shape>::size`, and the host has `two_faced::Point::size`
}

#[hipr::kernel]
pub fn width(out: hipr::Cells<u32>) {
    out.set(0, two_faced::width!()); // error: would compile `width` differently
}

#[hipr::kernel]
pub fn combine(a: f32, b: f32, out: hipr::Cells<f32>) { out.set(0, two_faced::combine!(a, b)) } // error: a GPU has `Sub(
