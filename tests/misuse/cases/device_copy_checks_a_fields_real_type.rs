// A derive that repeated the field's tokens would lose the fragment, and check the type of the first rule.
macro_rules! storage {
    (u64) => { u64 };
    ($other:ty) => { &'static $other };
}

macro_rules! record {
    ($element:ty) => {
        #[derive(Clone, Copy, hipr::DeviceCopy)]
        struct Record(storage!($element));

        #[derive(Clone, Copy, hipr::DeviceCopy)]
        enum Choice {
            Nothing,
            Something { value: storage!($element) },
        }
    };
}
record!(u64);

fn main() {}
