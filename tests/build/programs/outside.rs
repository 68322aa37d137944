//! Modules that mean one thing amid this crate and another alone. Each line at fault ends with part of its error.

#[hipr::module]
pub mod method {
    pub struct Ball(pub u32);

    pub trait Shape {
        fn size(&self) -> u32 {
            1
        }
    }

    impl Shape for Ball {}

    #[hipr::kernel]
    pub fn size(out: hipr::Cells<u32>) {
        out.set(0, Ball(3).size()); // error: Shape>::size`, and the host has `<impl method::Ball>::size`
    }
}

impl method::Ball {
    pub fn size(&self) -> u32 {
        self.0
    }
}

#[hipr::module]
pub mod pattern {
    pub struct Cube;

    pub trait Shape {
        const SIDES: u32 = 4;
    }

    impl Shape for Cube {}

    #[hipr::kernel]
    pub fn is_cube(sides: u32, out: hipr::Cells<u32>) {
        out.set(0, match sides { Cube::SIDES => 1, _ => 0 }); // error: would compile `is_cube` differently
    }
}

impl pattern::Cube {
    pub const SIDES: u32 = 6;
}

#[hipr::module]
pub mod destructor {
    pub struct Guard<'a>(pub hipr::Cells<'a, u32>);

    #[hipr::kernel]
    pub fn guard(out: hipr::Cells<u32>) {
        let _guard = Guard(out); // error: a GPU would not run the `Drop` of `Guard` at src/lib.rs:
    }
}

impl Drop for destructor::Guard<'_> {
    fn drop(&mut self) {
        self.0.set(0, 1);
    }
}

#[hipr::module]
pub mod autoref {
    pub struct Ball;
    pub trait Special {}

    pub trait Fast {
        fn speed(&self) -> u32 {
            9
        }
    }

    pub trait Slow {
        fn speed(&self) -> u32 {
            1
        }
    }

    impl<T: Special> Fast for T {}
    impl Slow for &Ball {}

    #[hipr::kernel]
    pub fn speed(out: hipr::Cells<u32>) {
        out.set(0, (&Ball).speed()); // error: Slow>::speed`, and the host has `<autoref::Ball as autoref::Fast>
    }
}

impl autoref::Special for autoref::Ball {}

#[hipr::module]
pub mod inference {
    pub struct Bits(pub u32);

    impl From<u8> for Bits {
        fn from(_: u8) -> Self {
            Self(8)
        }
    }

    #[hipr::kernel]
    pub fn bits(out: hipr::Cells<u32>) {
        out.set(0, Bits::from(1).0); // error: From<u8>>::from`, and the host has
    }
}

impl From<i32> for inference::Bits {
    fn from(_: i32) -> Self {
        Self(32)
    }
}

#[hipr::module]
pub mod needs_std {
    pub trait Sort {
        fn sort(&mut self) {}
    }

    impl Sort for [u32] {}

    #[hipr::kernel]
    pub fn least(mut row: [u32; 4], out: hipr::Cells<u32>) {
        row[..].sort(); // error: Sort>::sort`, and the host has `std::slice::<impl [u32]>::sort`
        out.set(0, row[0]);
    }
}

#[hipr::module]
pub mod alignment {
    #[derive(Clone, Copy, hipr::DeviceCopy)]
    #[repr(u8)]
    pub enum Align {
        Wide = align_of::<u128>() as u8, // error: align_of::<u128>` can differ between the host and AMD
    }

    #[hipr::kernel]
    pub fn wide(out: hipr::Disjoint<Align>) {
        out.into_iter().for_each(|(_, out)| *out = Align::Wide);
    }
}

#[hipr::module]
pub mod size {
    pub struct Entry(pub u8, pub u128);
    pub struct Total(pub u128);

    #[hipr::kernel]
    pub fn sizes(out: hipr::Cells<usize>) {
        out.set(0, size_of::<Total>() + size_of::<[u128; 2]>());
        out.set(1, size_of::<[Entry; 2]>()); // error: size_of::<[size::Entry; 2]>` can differ
    }
}

#[hipr::module]
pub mod offset {
    #[repr(C)]
    pub struct Entry(pub u8, pub u128);
    pub struct Total(pub u128);

    pub const SAME: usize = core::mem::offset_of!(Total, 0);
    pub fn total() -> usize { core::mem::offset_of!(Entry, 1) } // error: offset_of::<offset::Entry>` can differ

    #[hipr::kernel]
    pub fn nothing() {}
}

#[hipr::module]
pub mod discriminant {
    /// Only the enum's discriminant shows what this is asked about.
    const fn alignment<T>() -> u8 {
        align_of::<T>() as u8
    }

    #[derive(Clone, Copy, hipr::DeviceCopy)]
    #[repr(u8)]
    pub enum Size {
        Empty = 0,
        Full(u8) = alignment::<u128>(),
    }

    #[hipr::kernel]
    pub fn full(out: hipr::Disjoint<Size>) { // error: parameter `out` of kernel `full` is laid out differently on AMD
        out.into_iter().for_each(|(_, out)| *out = Size::Full(1));
    }
}

pub const OUTSIDE: u32 = 1;

macro_rules! leaving {
    () => {
        #[hipr::kernel]
        pub fn leave(out: hipr::Cells<u32>) {
            out.set(0, $crate::OUTSIDE); // error: put `#[hipr::device]` on `const OUTSIDE`
        }
    };
}
leaving!();

#[hipr::module]
pub mod gpu_target {
    macro_rules! only_if {
        ($predicate:meta, $statement:stmt) => {
            #[$predicate]
            $statement
        };
    }

    #[hipr::kernel]
    pub fn skip(out: hipr::Cells<u32>) {
        only_if!(cfg(not(target_arch = "amdgpu")), { out.set(0, 1) }); // error: a `cfg` gives the host
    }
}

#[hipr::module]
pub mod gpu_flag {
    macro_rules! call {
        ($name:ident, $($input:tt)*) => {
            $name!($($input)*)
        };
    }

    #[hipr::kernel]
    pub fn flag(out: hipr::Cells<u32>) {
        out.set(0, call!(cfg, hipr_device).into()); // error: `cfg(hipr_device)` differs between the host and a GPU
    }
}

#[hipr::module]
pub mod indexing {
    pub struct Row(pub [u32; 2]);

    impl core::ops::Deref for Row {
        type Target = [u32];

        fn deref(&self) -> &[u32] {
            &self.0
        }
    }

    #[hipr::kernel]
    pub fn pick(index: usize, out: hipr::Cells<u32>) {
        let row = Row([1, 2]);
        out.set(0, row[index]); // error: would compile `pick` differently
    }
}

impl std::ops::Index<usize> for indexing::Row {
    type Output = u32;

    fn index(&self, index: usize) -> &u32 {
        &self.0[1 - index]
    }
}

#[hipr::module]
pub mod namesakes {
    pub mod narrow {
        pub trait Shape {
            fn size(&self) -> u32 {
                1
            }
        }
    }

    pub mod wide {
        pub trait Shape {
            fn size(self) -> u32
            where
                Self: Sized,
            {
                2
            }
        }
    }

    use {narrow::Shape as _, wide::Shape as _};

    pub struct Ball;
    impl narrow::Shape for Ball {}

    #[hipr::kernel]
    pub fn size(out: hipr::Cells<u32>) {
        let ball = Ball;
        out.set(0, ball.size()); // error: narrow::Shape>::size`, and the host has `<namesakes::Ball as namesakes::wide
    }
}

impl namesakes::wide::Shape for namesakes::Ball {}

#[hipr::module]
pub mod text_pattern {
    pub struct Cube;

    pub trait Shape {
        const NAME: &str = "shape";
    }

    impl Shape for Cube {}

    pub fn is_cube(name: &str) -> u32 {
        match name { Cube::NAME => 1, _ => 0 } // error: would compile `is_cube` differently
    }

    #[hipr::kernel]
    pub fn nothing() {}
}

impl text_pattern::Cube {
    pub const NAME: &str = "cube";
}

pub mod text {
    macro_rules! concat {
        ($($any:tt)*) => {
            "other"
        };
    }

    #[hipr::kernel]
    pub fn length(out: hipr::Cells<usize>) {
        out.set(0, concat!("two ", "kernels").len()); // error: a GPU has `"two kernels"`
    }
}

#[hipr::module]
pub mod layout {
    #[hipr::kernel]
    pub fn wide(out: hipr::Cells<usize>) {
        out.set(0, core::alloc::Layout::new::<u128>().align()); // error: new::<u128>` can differ
    }
}

macro_rules! reordering {
    ($later:expr, $earlier:expr) => {
        #[hipr::kernel]
        pub fn place(out: hipr::Cells<u32>) {
            out.set($earlier, $later);
        }
    };
}
reordering!(
    core::panic::Location::caller().line(), // error: a GPU would give this `Location` other numbers
    0
);

#[hipr::module]
pub mod passed_measure {
    pub struct Entry(pub u8, pub u128);

    #[hipr::kernel]
    pub fn sizes(out: hipr::Cells<usize>) {
        out.set(0, [Entry(1, 2)].iter().map(size_of_val).sum()); // error: size_of_val::<passed_measure::Entry>` can differ
    }
}

#[hipr::module]
pub mod measured_closure {
    #[hipr::kernel]
    pub fn size(narrow: u8, out: hipr::Cells<usize>) {
        let pair = (narrow, 2u128);
        out.set(0, size_of_val(&move || pair)); // error: can differ between the host and AMD
    }
}

#[hipr::module]
pub mod asked_destructor {
    pub struct Inner;
    pub struct Outer(pub [Inner; 2]);

    #[hipr::kernel]
    pub fn needs(out: hipr::Cells<u32>) {
        out.set(0, core::mem::needs_drop::<Outer>().into()); // error: a GPU would not run the `Drop` of `Inner`
    }
}

impl Drop for asked_destructor::Inner {
    fn drop(&mut self) {}
}

macro_rules! picking {
    ($value:expr) => {
        #[hipr::module]
        pub mod opaque_fragment {
            // In plain Rust the first rule never matches a fragment.
            macro_rules! pick { (0) => { 1 }; ($other:expr) => { 2 } }
            #[hipr::kernel] pub fn pick(out: hipr::Cells<u32>) { out.set(0, pick!($value)) } // error: would compile `pick` differently
        }
    };
}
picking!(0);

macro_rules! combining {
    ($operator:expr, $element:ty) => {
        #[hipr::module]
        pub mod fragment_picks_operands {
            macro_rules! apply { (Sum, $a:expr, $b:expr) => { $a - $b }; ($other:expr, $a:expr, $b:expr) => { $b - $a } }
            #[hipr::kernel] pub fn apply(a: f32, b: f32, out: hipr::Cells<f32>) { out.set(0, apply!($operator, a, b)) } // error: would compile `apply` differently
        }

        #[hipr::module]
        pub mod fragment_picks_item { // error: would compile `SCALE` differently
            macro_rules! scale { (u8) => { const SCALE: f32 = 255.0; }; ($other:ty) => { const SCALE: f32 = 1.0; } }
            scale!($element);
            #[hipr::kernel] pub fn scale(out: hipr::Cells<f32>) { out.set(0, SCALE) }
        }
    };
}
combining!(Sum, u8);

#[hipr::module]
pub mod boolean_pattern {
    pub struct Order;
    pub trait Direction { const IS_UP: bool = false; }
    impl Direction for Order {}

    #[hipr::kernel]
    pub fn choose(a: f32, b: f32, out: hipr::Cells<f32>) {
        out.set(0, match a > b { Order::IS_UP => a, _ => b }); // error: would compile `choose` differently
    }
}

impl boolean_pattern::Order {
    pub const IS_UP: bool = true;
}

macro_rules! spelling {
    ($value:expr) => {
        #[hipr::module]
        pub mod fragment_picks_bytes {
            macro_rules! pick { (1, $other:expr) => { b"AB" }; ($one:expr, $other:expr) => { b"YZ" } } // error: would compile `bytes` differently
            #[hipr::kernel] pub fn bytes(kernel: usize, out: hipr::Cells<u8>) { out.set(0, pick!($value, drop(kernel))[kernel]) }
        }

        #[hipr::module]
        pub mod fragment_picks_marks {
            macro_rules! pick { (1) => { ":" }; ($other:expr) => { " " } } // error: would compile `marks` differently
            #[hipr::kernel] pub fn marks(out: hipr::Cells<u8>) { out.set(0, pick!($value).as_bytes()[0]) }
        }

        #[hipr::module]
        pub mod fragment_swaps_closures {
            macro_rules! pick { (1) => { (|x: u8| x + 1, |x: u8| x * 2) }; ($other:expr) => { (|x: u8| x * 2, |x: u8| x + 1) } } // error: would compile `swap` differently
            #[hipr::kernel] pub fn swap(out: hipr::Cells<u8>) { let pair = pick!($value); out.set(0, pair.0(pair.1(5u8))) }
        }

        #[hipr::module]
        pub mod fragment_picks_method { // error: would compile `size` differently
            pub trait Shape { fn size() -> u8 { 1 } }
            macro_rules! pick { (1) => {}; ($other:expr) => { fn size() -> u8 { 2 } } }
            impl Shape for u8 { pick!($value); }
            #[hipr::kernel] pub fn method(out: hipr::Cells<u8>) { out.set(0, u8::size()) }
        }
    };
}
spelling!(1);

#[hipr::module]
pub mod measured_arrow {
    #[hipr::kernel]
    pub fn size(out: hipr::Cells<usize>) {
        out.set(0, size_of::<(fn() -> u8, u128)>()); // error: can differ between the host and AMD
    }
}

#[hipr::module]
pub mod measured_object {
    pub trait Entry {}
    pub struct Wide(pub u8, pub u128);
    impl Entry for Wide {}

    #[hipr::kernel]
    pub fn size(out: hipr::Cells<usize>) {
        out.set(0, size_of_val(&Wide(1, 2) as &dyn Entry)); // error: can differ between the host and AMD
    }
}

#[hipr::module]
pub mod measured_namesakes {
    #[hipr::kernel]
    pub fn size(out: hipr::Cells<usize>) {
        { struct Entry(u128, u8); out.set(0, size_of::<Entry>()); } // error: can differ between the host and AMD
        { struct Entry(u8); out.set(1, size_of::<Entry>()); }
    }
}
