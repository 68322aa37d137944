//! Iterators over a thread's share of an output, which cannot be zipped with one that is longer or shorter.
//!
//! `zip` must take any iterator, as that of `core` does, and stable Rust cannot ask whether a type is one of ours. So these
//! iterators say so in their `size_hint`, with an upper bound that is true but far too high for any other to give.

use core::iter::Zip;

/// How an output is dealt out and how large it is, in the form of such a bound.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark(u64);

impl Mark {
    /// The bits that every mark has, under [`SIGN_MASK`](Self::SIGN_MASK). The high ones make it a true upper bound. The
    /// low ones change when an adaptor such as `skip` works on the bound, so that the result is no mark.
    const SIGN: u64 = 0b10 << 62 | 0b101_1011;
    const SIGN_MASK: u64 = 0b11 << 62 | 0b111_1111;
    /// Between those lie 43 bits of the output's size, and then 12 that say how it is dealt out.
    const SIZE_SHIFT: u32 = 7;
    const WAY_SHIFT: u32 = 50;
    const SIZE_MASK: u64 = (1 << (Self::WAY_SHIFT - Self::SIZE_SHIFT)) - 1;

    /// The way of a [`Disjoint`](super::Disjoint), by any of its iterators.
    const BY_ELEMENT: usize = 0;
    /// The way of tiles whose shape is too large to have a number, and of tiles that have been partly used.
    const UNNUMBERED: usize = 1;

    #[inline(always)]
    pub fn elements(len: usize) -> Self {
        Self::new(Self::BY_ELEMENT, len as u64)
    }

    /// Tiles with `share` elements for each thread, of a matrix with these `sides`.
    #[inline(always)]
    pub fn tiles(share: [usize; 2], sides: [u32; 2]) -> Self {
        let way = if share[0] | share[1] < 64 { share[0] << 6 | share[1] } else { Self::UNNUMBERED };
        // The height takes only the bits that it needs, so the sides of any matrix of under 2^38 elements fit.
        let height_bits = u32::BITS - (sides[1] | 1).leading_zeros();
        let sides = u64::from(sides[0]) << height_bits | u64::from(sides[1]);
        Self::new(way, sides << 5 | u64::from(height_bits % 32))
    }

    /// The mark of what is left of an output once each thread has taken some `steps`.
    #[inline(always)]
    pub fn after(self, steps: usize) -> Self {
        match self.way() {
            _ if steps == 0 => self,
            Self::BY_ELEMENT => Self::elements(
                ((self.0 >> Self::SIZE_SHIFT & Self::SIZE_MASK) as usize)
                    .saturating_sub(steps.saturating_mul(crate::grid_size())),
            ),
            _ => Self::new(Self::UNNUMBERED, 0),
        }
    }

    #[inline(always)]
    fn way(self) -> usize {
        ((self.0 & !Self::SIGN_MASK) >> Self::WAY_SHIFT) as usize
    }

    #[inline(always)]
    fn new(way: usize, size: u64) -> Self {
        Self(Self::SIGN | (way as u64) << Self::WAY_SHIFT | (size & Self::SIZE_MASK) << Self::SIZE_SHIFT)
    }

    #[inline(always)]
    fn of(items: &impl Iterator) -> Option<Self> {
        // A long range may have such an upper bound too, but its lower bound is the same.
        let (0, Some(bound)) = items.size_hint() else { return None };
        Some(Self(bound as u64)).filter(|mark| mark.0 & Self::SIGN_MASK == Self::SIGN)
    }

    #[inline(always)]
    pub fn size_hint(self) -> (usize, Option<usize>) {
        (0, usize::try_from(self.0).ok())
    }

    /// Panics if `others` is an output that is dealt out alike and differs in size. Says whether it is an output that is
    /// dealt out otherwise, so that only a count of the steps can tell.
    #[inline(always)]
    #[track_caller]
    fn check(self, others: &impl Iterator) -> bool {
        let Some(theirs) = Self::of(others) else { return false };
        assert!(!self.is_dealt_like(theirs) || self.0 == theirs.0, "zipped outputs differ in length");
        !self.is_dealt_like(theirs)
    }

    /// Does what [`Iterator::zip`] does, after a check of the sizes. Generic code calls that method of an output.
    #[inline(always)]
    #[track_caller]
    pub fn zip<I: Iterator, U: IntoIterator>(self, items: I, other: U) -> Zip<I, U::IntoIter> {
        let others = other.into_iter();
        self.check(&others);
        // `core::iter::zip` builds the pair itself, where the method would come back here.
        core::iter::zip(items, others)
    }

    /// Whether two outputs line up only if they have one size.
    #[inline(always)]
    fn is_dealt_like(self, other: Self) -> bool {
        self.way() == other.way() && self.way() != Self::UNNUMBERED
    }
}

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
    mark: Mark,
    /// How many items have been asked for.
    steps: usize,
}

impl<I: Iterator> OutputIter<I> {
    #[inline(always)]
    pub(super) fn new(items: I, mark: Mark) -> Self {
        Self { items, mark, steps: 0 }
    }

    #[inline(always)]
    fn mark(&self) -> Mark {
        self.mark.after(self.steps)
    }

    /// As [`Iterator::zip`].
    ///
    /// # Panics
    ///
    /// If `other` is an output too, and the two differ in size. Tiles need only take as many steps as the
    /// other side, unless that is tiles with the same `W` and `H`, both below 64.
    #[inline(always)]
    #[track_caller]
    pub fn zip<U: IntoIterator>(self, other: U) -> OutputIter<impl Iterator<Item = (I::Item, U::Item)>> {
        let (mark, mut items, mut others) = (self.mark(), self.items, other.into_iter());
        let (counts_steps, site) = (mark.check(&others), core::panic::Location::caller());
        let next = move || {
            let item = items.next();
            let other = if item.is_some() || counts_steps { others.next() } else { None };
            if counts_steps && item.is_some() != other.is_some() {
                crate::platform::panic_at("zipped outputs differ in length", site);
            }
            item.zip(other)
        };
        OutputIter::new(core::iter::from_fn(next), mark)
    }

    /// As [`Iterator::map`], but the result is still an output to [`zip`](Self::zip).
    #[inline(always)]
    pub fn map<R, F: FnMut(I::Item) -> R>(self, change: F) -> OutputIter<core::iter::Map<I, F>> {
        OutputIter { mark: self.mark(), items: self.items.map(change), steps: 0 }
    }

    /// As [`Iterator::enumerate`], but the result is still an output to [`zip`](Self::zip).
    #[inline(always)]
    pub fn enumerate(self) -> OutputIter<core::iter::Enumerate<I>> {
        OutputIter { mark: self.mark(), items: self.items.enumerate(), steps: 0 }
    }
}

impl<I: Iterator> Iterator for OutputIter<I> {
    type Item = I::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        self.steps = self.steps.wrapping_add(1);
        self.items.next()
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.mark().size_hint()
    }

    #[inline(always)]
    #[track_caller]
    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter> {
        self.mark().zip(self, other)
    }
}
