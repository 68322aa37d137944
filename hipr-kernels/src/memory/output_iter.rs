//! Iterators over a thread's share of an output, which cannot be zipped with one that is longer or shorter.
//!
//! `zip` must take any iterator, as that of `core` does, and stable Rust cannot ask whether a type is one of ours. So these
//! iterators say so in their `size_hint`, with an upper bound that is true but far too high for any other to give.

/// The top bits of the upper bound of an iterator over an output.
const MARK: usize = 0b1011 << (usize::BITS - 4);
/// What it has next, if the iterator has steps with no element.
const PADDED: usize = 1 << (usize::BITS - 5);

/// The `size_hint` of an iterator over an output. It is in the middle of its range, so that `skip` keeps the mark.
pub(super) const OUTPUT_HINT: (usize, Option<usize>) = (0, Some(MARK | PADDED >> 1));

/// One thread's elements or tiles of an output, or of several that are zipped.
///
/// It is an ordinary iterator, except that its [`zip`](Self::zip) leaves no output half written.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// fn split(colours: &[[u8; 3]], red: Disjoint<u8>, green: Disjoint<u8>, blue: Disjoint<u8>) {
///     for ((i, red, green), (_, blue)) in red.zip(green).zip(blue) {
///         [*red, *green, *blue] = colours[i];
///     }
/// }
/// ```
#[derive(Debug)]
#[must_use = "iterators are lazy"]
pub struct OutputIter<I> {
    items: I,
    /// The output's length, if a step can be one with no element.
    padded_len: Option<usize>,
}

impl<I: Iterator> OutputIter<I> {
    #[inline(always)]
    pub(super) fn new(items: I) -> Self {
        Self { items, padded_len: None }
    }

    /// For `items` that are `None` past the output's `len`.
    #[inline(always)]
    pub(super) fn padded(items: I, len: usize) -> Self {
        Self { items, padded_len: Some(len % PADDED) }
    }

    /// As [`Iterator::zip`].
    ///
    /// # Panics
    ///
    /// If `other` is an output too, at the step where one of the two runs out before the other.
    #[inline(always)]
    #[track_caller]
    pub fn zip<U: IntoIterator>(self, other: U) -> OutputIter<impl Iterator<Item = (I::Item, U::Item)>> {
        let (Self { mut items, padded_len }, mut others) = (self, other.into_iter());
        let bound = others.size_hint().1.filter(|bound| bound >> (usize::BITS - 4) << (usize::BITS - 4) == MARK);
        if let (Some(len), Some(bound)) = (padded_len, bound.filter(|bound| bound & PADDED != 0)) {
            assert!(len == bound % PADDED, "zipped outputs differ in length");
        }
        let site = core::panic::Location::caller();
        let next = move || {
            let item = items.next();
            // Any other iterator is not asked for more than is used.
            let other = if item.is_some() || bound.is_some() { others.next() } else { None };
            if bound.is_some() && item.is_some() != other.is_some() {
                crate::platform::panic_at("zipped outputs differ in length", site);
            }
            item.zip(other)
        };
        OutputIter { items: core::iter::from_fn(next), padded_len }
    }

    /// As [`Iterator::map`], but the result is still an output to [`zip`](Self::zip).
    #[inline(always)]
    pub fn map<R, F: FnMut(I::Item) -> R>(self, change: F) -> OutputIter<core::iter::Map<I, F>> {
        OutputIter { items: self.items.map(change), padded_len: self.padded_len }
    }

    /// As [`Iterator::enumerate`], but the result is still an output to [`zip`](Self::zip).
    #[inline(always)]
    pub fn enumerate(self) -> OutputIter<core::iter::Enumerate<I>> {
        OutputIter { items: self.items.enumerate(), padded_len: self.padded_len }
    }
}

impl<I: Iterator> Iterator for OutputIter<I> {
    type Item = I::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        self.items.next()
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.padded_len.map_or(OUTPUT_HINT, |len| (0, Some(MARK | PADDED | len)))
    }
}
