use hipr::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct Label {
    id: u32,
    text: Option<&'static str>,
}

#[derive(Clone, Copy, DeviceCopy)]
struct Borrowed<'a>(&'a [f32]);

fn main() {}
