//! Iterators over a thread's share of an output, which panic if they are zipped with an output of another size.
//!
//! `zip` must accept any iterator, as [`Iterator::zip`] does, and stable Rust cannot ask whether a generic type is one
//! of these. So they identify themselves through `size_hint`: the upper bound is a [`Mark`], which is a true bound but
//! far higher than any other iterator would report.

use core::iter::Zip;

/// An output's size and its distribution (how its elements are assigned to threads), encoded as the upper bound of a
/// `size_hint`.
#[derive(Clone, Copy, Debug)]
pub struct Mark(u64);

impl Mark {
    /// The bits under [`TAG_MASK`](Self::TAG_MASK) that every mark has. The high ones make the mark large enough to be
    /// a true upper bound. The low ones change when an adaptor such as `skip` does arithmetic on the bound, so that its
    /// result is not taken for a mark.
    const TAG: u64 = 0b10 << 62 | 0b101_1011;
    const TAG_MASK: u64 = 0b11 << 62 | 0b111_1111;
    /// Between the tag's low and high bits lie 43 bits of the output's size, and then 12 bits of its distribution.
    const SIZE_SHIFT: u32 = 7;
    const DISTRIBUTION_SHIFT: u32 = 50;
    const SIZE_MASK: u64 = (1 << (Self::DISTRIBUTION_SHIFT - Self::SIZE_SHIFT)) - 1;

    /// The distribution of a [`Disjoint`](super::Disjoint), whichever of its iterators is used.
    const BY_ELEMENT: usize = 0;
    /// The distribution of tiles whose `W` or `H` is too large to encode, and of an iterator over tiles that has been
    /// partly consumed. Such outputs cannot be compared by size.
    const UNNUMBERED: usize = 1;
    /// The distributions of the points of a matrix and of a box. No tile has these, since its `W` is at least 1.
    const IN_MATRIX: usize = 2;
    const IN_BOX: usize = 3;

    /// The mark of a [`Disjoint`](super::Disjoint) of `len` elements.
    #[inline(always)]
    pub fn elements(len: usize) -> Self {
        Self::new(Self::BY_ELEMENT, len as u64)
    }

    /// The mark of an output that is compared with another only by counting the steps of both.
    #[inline(always)]
    pub fn unnumbered() -> Self {
        Self::new(Self::UNNUMBERED, 0)
    }

    /// The mark of the tiles of a matrix whose width and height are `sides`, where `share` is each thread's `[W, H]`.
    #[inline(always)]
    pub fn tiles(share: [usize; 2], sides: [u32; 2]) -> Self {
        let distribution = if share[0] | share[1] < 64 { share[0] << 6 | share[1] } else { Self::UNNUMBERED };
        Self::with_sides(distribution, sides)
    }

    /// The mark of the single elements of a matrix.
    #[inline(always)]
    pub fn matrix(sides: [u32; 2]) -> Self {
        Self::with_sides(Self::IN_MATRIX, sides)
    }

    /// The mark of the elements of a box. Two boxes whose sides are below 2^14 have the same one only if they are equal.
    #[inline(always)]
    pub fn cuboid(sides: [u32; 3]) -> Self {
        Self::new(
            Self::IN_BOX,
            sides.into_iter().fold(0, |size: u64, side| size.wrapping_mul(16_411) + u64::from(side)),
        )
    }

    #[inline(always)]
    fn with_sides(distribution: usize, sides: [u32; 2]) -> Self {
        // The height takes only the bits that it needs, so the sides of any matrix of under 2^38 elements fit.
        let height_bits = u32::BITS - (sides[1] | 1).leading_zeros();
        let sides = u64::from(sides[0]) << height_bits | u64::from(sides[1]);
        Self::new(distribution, sides << 5 | u64::from(height_bits % 32))
    }

    /// The mark of what is left of the output once each thread has taken `steps` items.
    #[inline(always)]
    pub fn after(self, steps: usize) -> Self {
        match self.distribution() {
            _ if steps == 0 => self,
            Self::BY_ELEMENT => Self::elements(
                ((self.0 >> Self::SIZE_SHIFT & Self::SIZE_MASK) as usize)
                    .saturating_sub(steps.saturating_mul(crate::grid_size())),
            ),
            _ => Self::unnumbered(),
        }
    }

    #[inline(always)]
    fn distribution(self) -> usize {
        ((self.0 & !Self::TAG_MASK) >> Self::DISTRIBUTION_SHIFT) as usize
    }

    #[inline(always)]
    fn new(distribution: usize, size: u64) -> Self {
        Self(
            Self::TAG
                | (distribution as u64) << Self::DISTRIBUTION_SHIFT
                | (size & Self::SIZE_MASK) << Self::SIZE_SHIFT,
        )
    }

    /// Reads the mark from an iterator's `size_hint`, or returns `None` if the iterator is not an output.
    #[inline(always)]
    fn of(items: &impl Iterator) -> Option<Self> {
        // A long range may have an upper bound that looks like a mark, but then its lower bound is not 0.
        let (0, Some(bound)) = items.size_hint() else { return None };
        Some(Self(bound as u64)).filter(|mark| mark.0 & Self::TAG_MASK == Self::TAG)
    }

    #[inline(always)]
    pub fn size_hint(self) -> (usize, Option<usize>) {
        (0, usize::try_from(self.0).ok())
    }

    /// Panics if `others` is an output with the same distribution as this one and a different size.
    ///
    /// Returns `true` if `others` is an output whose size cannot be compared with this one's, so that the caller must
    /// count the steps of both to find a mismatch.
    #[inline(always)]
    #[track_caller]
    fn check(self, others: &impl Iterator) -> bool {
        let Some(theirs) = Self::of(others) else { return false };
        assert!(!self.is_distributed_like(theirs) || self.0 == theirs.0, "zipped outputs differ in length");
        !self.is_distributed_like(theirs)
    }

    /// Checks the sizes, and then zips the iterators. This implements [`Iterator::zip`] for outputs, which is what
    /// generic code calls instead of the inherent `zip`.
    #[inline(always)]
    #[track_caller]
    pub fn zip<I: Iterator, U: IntoIterator>(self, items: I, other: U) -> Zip<I, U::IntoIter> {
        let others = other.into_iter();
        self.check(&others);
        // The free function builds the `Zip` directly, whereas calling the method would recurse into this function.
        core::iter::zip(items, others)
    }

    /// Whether two outputs assign elements to threads in the same known way, so that they line up only if their sizes
    /// are equal.
    #[inline(always)]
    fn is_distributed_like(self, other: Self) -> bool {
        self.distribution() == other.distribution() && self.distribution() != Self::UNNUMBERED
    }
}

/// An iterator over one thread's elements or tiles of an output, or of several outputs that are zipped.
///
/// This is an ordinary iterator, except that its [`zip`](Self::zip) panics on outputs of different sizes instead of leaving
/// the longer one partly written. [`together`](crate::together) visits many outputs with flatter items.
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
    /// How many times `next` has been called.
    steps: usize,
}

impl<I: Iterator> OutputIter<I> {
    #[inline(always)]
    pub(super) fn new(items: I, mark: Mark) -> Self {
        Self { items, mark, steps: 0 }
    }

    /// The [`Mark`] that describes the part of the output that has not been visited yet.
    #[inline(always)]
    fn mark(&self) -> Mark {
        self.mark.after(self.steps)
    }

    /// Pairs each item with one of `other` as [`Iterator::zip`] does, and checks that two outputs have the same size.
    ///
    /// # Panics
    ///
    /// If `other` is an output too, and the two differ in size. Two iterators over tiles are compared by size only if
    /// they have the same `W` and `H`, both below 64. In any other pair but two `Disjoint`s, two `Disjoint2d`s or two `Disjoint3d`s, the two sides need only
    /// yield the same number of items.
    #[inline(always)]
    #[track_caller]
    pub fn zip<U: IntoIterator>(self, other: U) -> OutputIter<impl Iterator<Item = (I::Item, U::Item)>> {
        let mark = self.mark();
        let mut items = self.items;
        let mut others = other.into_iter();
        let counts_steps = mark.check(&others);
        let site = core::panic::Location::caller();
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

    /// Transforms each item as [`Iterator::map`] does. The result is still an output, whose size [`zip`](Self::zip)
    /// checks.
    #[inline(always)]
    pub fn map<R, F: FnMut(I::Item) -> R>(self, change: F) -> OutputIter<core::iter::Map<I, F>> {
        OutputIter { mark: self.mark(), items: self.items.map(change), steps: 0 }
    }

    /// Numbers the items from 0 as [`Iterator::enumerate`] does. The result is still an output, whose size
    /// [`zip`](Self::zip) checks.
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
