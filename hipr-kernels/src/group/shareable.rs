//! The values that a group's threads can pass to each other.

use bytemuck::Pod;

use crate::platform;

/// A value that collectives can move between threads: any [`Pod`] type, a `bool`, a tuple of up to eight such values, or a
/// struct with `#[derive(DeviceCopy)]` whose fields are such values or arrays of them.
///
/// Enums and `Option`s are not. After another thread's panic a collective may return any bits, which must be a valid value.
///
/// The parameter only keeps the `impl`s apart, and is inferred. Generic code takes it as one more type parameter, or leaves
/// it out to accept `Pod` types and structs alone.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// The largest score in the block, and the rank of the first thread that has it.
/// fn best(score: f32) -> (f32, usize) {
///     let block = this_block();
///     block.reduce((score, block.rank()), |a, b| if b.0 > a.0 { b } else { a })
/// }
/// assert_eq!(best(1.5), (1.5, 0));
/// ```
#[diagnostic::on_unimplemented(
    message = "a collective cannot pass a `{Self}` between threads",
    note = "it takes `Pod` types, `bool`, and tuples and `#[derive(DeviceCopy)]` structs of those, but no enum or `Option`"
)]
pub trait Shareable<Form = ()>: Copy {
    /// The most bytes that the value's parts take, if each follows the last at its own alignment.
    #[doc(hidden)]
    const BYTES: usize;
    /// The largest alignment of a part.
    #[doc(hidden)]
    const ALIGN: usize;

    /// Returns some value of the type.
    #[doc(hidden)]
    fn blank() -> Self;

    /// Returns the value with each of its `Pod` parts, in order, replaced by what `mapper` makes of it. No padding is read.
    #[doc(hidden)]
    #[track_caller]
    fn map_parts(self, mapper: &mut impl Mapper) -> Self;
}

/// A function of a `Pod` value of any type.
pub trait Mapper {
    /// Returns the part that replaces `part`.
    #[track_caller]
    fn map<P: Pod>(&mut self, part: P) -> P;
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Shareable for T {
    const BYTES: usize = size_of::<T>();
    const ALIGN: usize = align_of::<T>();

    #[inline(always)]
    fn blank() -> Self {
        T::zeroed()
    }

    #[inline(always)]
    fn map_parts(self, mapper: &mut impl Mapper) -> Self {
        mapper.map(self)
    }
}

#[diagnostic::do_not_recommend]
impl Shareable<bool> for bool {
    const BYTES: usize = 1;
    const ALIGN: usize = 1;

    #[inline(always)]
    fn blank() -> Self {
        false
    }

    #[inline(always)]
    fn map_parts(self, mapper: &mut impl Mapper) -> Self {
        mapper.map(u8::from(self)) != 0
    }
}

/// Implements [`Shareable`] for the tuple of the listed types, each with its form, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($first:ident $first_form:ident $(, $other:ident $other_form:ident)*) => {
        tuple!($first $first_form $(, $other $other_form)*);
        tuples!($($other $other_form),*);
    };
}

/// Implements [`Shareable`] for one tuple.
macro_rules! tuple {
    ($($part:ident $form:ident),*) => {
        #[diagnostic::do_not_recommend]
        impl<$($part: Shareable<$form>, $form),*> Shareable<($($form,)*)> for ($($part,)*) {
            const BYTES: usize = 0usize $(.next_multiple_of($part::ALIGN).wrapping_add($part::BYTES))*;
            const ALIGN: usize = 1 << (1usize $(| $part::ALIGN)*).ilog2();

            #[inline(always)]
            fn blank() -> Self {
                ($($part::blank(),)*)
            }

            #[inline(always)]
            #[allow(non_snake_case, reason = "each variable has the name of its type")]
            fn map_parts(self, mapper: &mut impl Mapper) -> Self {
                let ($($part,)*) = self;
                ($($part.map_parts(mapper),)*)
            }
        }
    };
}
tuples!(A FA, B FB, C FC, D FD, E FE, F FF, G FG, H FH);

/// Returns `value`, and tells the compiler that it is uniform throughout each aligned run of `threads` threads.
#[inline(always)]
pub(super) fn uniform<T: Shareable<F>, F>(value: T, threads: u32) -> T {
    struct Uniform(u32);

    impl Mapper for Uniform {
        #[inline(always)]
        fn map<P: Pod>(&mut self, part: P) -> P {
            platform::uniform(part, self.0)
        }
    }

    value.map_parts(&mut Uniform(threads))
}
