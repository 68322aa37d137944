use hipr::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct Arg0(bool);

#[derive(KernelArgs)]
struct Flags<'a> {
    first: Arg0,
    others: &'a [bool],
}

fn takes<'a>(_: impl hipr::Argument<'a, Flags<'static>>) {}

fn pass_a_number_for_a_flag(others: &Buffer<bool>) {
    takes(FlagsArgs { first: 2u8, others });
}

#[derive(KernelArgs)]
struct Circular<'a> {
    values: &'a [Self],
}

fn main() {}
