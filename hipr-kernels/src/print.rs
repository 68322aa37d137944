//! What `println!` expands to. A GPU sends the values, and the host formats them.

use half::{bf16, f16};

use crate::abi::{Format, Tag};
use crate::platform::output::Sink;
pub use crate::platform::output::{print_here, print_line};
use crate::vector::{Element, Vector};

/// A value that a kernel can print: a number, `bool`, `char`, `str` or pointer, or a slice, array,
/// [`Vector`], `Option` or short tuple of those.
pub trait Printable: sealed::Sealed {
    #[doc(hidden)]
    fn send(&self, line: &mut Line);
}

mod sealed {
    pub trait Sealed {}
}

/// An argument of `println!`, which is sent with `(&Argument(value)).send_to(line)`.
///
/// Method resolution picks [`SendPrintable`] if it can, and otherwise [`SendUnprintable`]. So a `println!` of any type
/// compiles, and is an error only if a kernel reaches it.
pub struct Argument<'a, T: ?Sized>(pub &'a T);

/// Sends an [`Argument`] that is [`Printable`].
pub trait SendPrintable {
    /// Encodes the value for the host to format.
    fn send_to(&self, line: &mut Line);
}

impl<T: Printable + ?Sized> SendPrintable for Argument<'_, T> {
    #[inline]
    fn send_to(&self, line: &mut Line) {
        self.0.send(line);
    }
}

/// Takes the place of [`SendPrintable`] for every other [`Argument`].
pub trait SendUnprintable {
    /// Makes the build of any kernel that reaches this call fail.
    fn send_to(&self, line: &mut Line);
}

impl<T: ?Sized> SendUnprintable for &Argument<'_, T> {
    #[inline]
    fn send_to(&self, _: &mut Line) {
        unprintable::<T>();
    }
}

/// The compiler's `passes/refusal.rs` looks for calls of this function, and reads `T` from its symbol.
#[inline(never)]
fn unprintable<T: ?Sized>() {
    core::hint::black_box(core::marker::PhantomData::<T>);
}

/// Encodes one printed line as words. A line is encoded twice: once with no `sink`, to count its words, and once to
/// store them.
pub struct Line {
    pub(crate) words: u64,
    pub(crate) sink: Option<Sink>,
}

impl Line {
    /// Encodes a placeholder's format. The next value that is sent fills the placeholder.
    ///
    /// # Panics
    ///
    /// As `format_args!` does, if the width or the precision is above 65,535.
    #[inline]
    #[track_caller]
    pub fn field(&mut self, format: Format, width: usize, precision: Option<usize>) {
        assert!(width | precision.unwrap_or(0) <= u16::MAX.into(), "Formatting argument out of range");
        self.item(Tag::Field, format.to_bits());
        self.put(width as u64);
        self.put(precision.map_or(u64::MAX, |digits| digits as u64));
    }

    /// Encodes a value for the host to format.
    #[inline]
    pub fn value<T: Printable + ?Sized>(&mut self, value: &T) {
        value.send(self);
    }

    /// Encodes the address that `{:p}` shows for a pointer or a reference.
    #[inline]
    pub fn address<T>(&mut self, pointer: *const T) {
        self.item(Tag::Pointer, 0);
        self.put(pointer.addr() as u64);
    }

    /// Counts one word, and stores it if there is a sink.
    #[inline]
    fn put(&mut self, word: u64) {
        if let Some(sink) = &self.sink {
            sink.store(self.words, word);
        }
        self.words = self.words.wrapping_add(1);
    }

    /// Puts the first word of an item: its tag, with the payload above it.
    #[inline]
    fn item(&mut self, tag: Tag, payload: u64) {
        self.put(payload << 8 | tag as u64);
    }

    #[inline]
    fn number(&mut self, tag: Tag, bytes: usize, bits: u128) {
        self.item(tag, bytes as u64);
        self.put(bits as u64);
        if bytes > 8 {
            self.put((bits >> 64) as u64);
        }
    }

    #[inline]
    fn sequence<T: Printable>(&mut self, tag: Tag, values: &[T]) {
        self.item(tag, values.len() as u64);
        values.iter().for_each(|value| value.send(self));
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.item(Tag::Text, text.len() as u64);
        for bytes in text.as_bytes().chunks(8) {
            self.put(bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }
}

macro_rules! printable {
    ($([$($generics:tt)*] $type:ty => |$value:pat_param, $line:ident| $send:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed for $type {}

        impl<$($generics)*> Printable for $type {
            #[inline]
            fn send(&self, $line: &mut Line) {
                let $value = self;
                $send;
            }
        }
    )*};
    ($tag:ident: $($integer:ty)*) => {
        printable! { $([] $integer => |&x, line| line.number(Tag::$tag, size_of::<Self>(), x as u128);)* }
    };
}

printable!(Signed: i8 i16 i32 i64 i128 isize);
printable!(Unsigned: u8 u16 u32 u64 u128 usize);
printable! {
    [] f32 => |x, line| line.number(Tag::Float, 4, x.to_bits().into());
    [] f64 => |x, line| line.number(Tag::Float, 8, x.to_bits().into());
    [] f16 => |x, line| line.item(Tag::Half, x.to_bits().into());
    [] bf16 => |x, line| line.item(Tag::BrainHalf, x.to_bits().into());
    [] bool => |&x, line| line.item(Tag::Bool, x.into());
    [] char => |&x, line| line.item(Tag::Char, x.into());
    [] str => |x, line| line.text(x);
    [T] *const T => |&x, line| line.address(x);
    [T] *mut T => |&x, line| line.address(x);
    [T: Printable + ?Sized] &T => |x, line| T::send(x, line);
    [T: Printable + ?Sized] &mut T => |x, line| T::send(x, line);
    [T: Printable] [T] => |x, line| line.sequence(Tag::List, x);
    [T: Printable, const N: usize] [T; N] => |x, line| line.sequence(Tag::List, x);
    [T: Printable + Element<N>, const N: usize] Vector<T, N> => |x, line| line.sequence(Tag::List, &x.to_array());
    [T: Printable] Option<T> => |x, line| line.sequence(Tag::Option, x.as_slice());
    [A: Printable, B: Printable] (A, B) => |(a, b), line| (line.item(Tag::Tuple, 2), a.send(line), b.send(line));
    [A: Printable, B: Printable, C: Printable] (A, B, C) =>
        |(a, b, c), line| (line.item(Tag::Tuple, 3), a.send(line), b.send(line), c.send(line));
    [A: Printable, B: Printable, C: Printable, D: Printable] (A, B, C, D) =>
        |(a, b, c, d), line| (line.item(Tag::Tuple, 4), a.send(line), b.send(line), c.send(line), d.send(line));
}
