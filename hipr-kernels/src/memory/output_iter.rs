//! Iterators over a thread's share of an output, which cannot be zipped with one that is longer or shorter.
//!
//! `zip` must take any iterator, as that of `core` does, and stable Rust cannot ask whether a type is one of ours. So these
//! iterators say so in their `size_hint`, with an upper bound that is true but far too high for any other to give.

/// How an output is dealt out and how large it is, in the form of such a bound.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark(u64);

impl Mark {
    /// The top four bits of every mark. The next 16 say how the output is dealt out, and the rest give its size.
    const SIGN: u64 = 0b1011;
    const SIZE_BITS: u32 = 44;

    /// The way of a [`Disjoint`](super::Disjoint), by any of its iterators.
    const BY_ELEMENT: usize = 0;
    /// The way of tiles whose shape is too large to have a number.
    const UNNUMBERED: usize = 1;

    #[inline(always)]
    pub fn elements(len: usize) -> Self {
        Self::new(Self::BY_ELEMENT, len as u64)
    }

    /// Tiles with `share` elements for each thread, of a matrix with these `sides`.
    #[inline(always)]
    pub fn tiles(share: [usize; 2], sides: [u32; 2]) -> Self {
        let way = if share[0] | share[1] < 256 { share[0] << 8 | share[1] } else { Self::UNNUMBERED };
        Self::new(way, u64::from(sides[0]) << (Self::SIZE_BITS / 2) ^ u64::from(sides[1]))
    }

    #[inline(always)]
    fn new(way: usize, size: u64) -> Self {
        Self((Self::SIGN << 16 | way as u64) << Self::SIZE_BITS | (size % (1 << Self::SIZE_BITS)))
    }

    #[inline(always)]
    fn of(items: &impl Iterator) -> Option<Self> {
        items.size_hint().1.map(|bound| Self(bound as u64)).filter(|mark| mark.0 >> 60 == Self::SIGN)
    }

    #[inline(always)]
    pub fn size_hint(self) -> (usize, Option<usize>) {
        (0, usize::try_from(self.0).ok())
    }

    /// Whether two outputs line up only if they have one size.
    #[inline(always)]
    fn is_dealt_like(self, other: Self) -> bool {
        let way = |mark: Self| usize::from((mark.0 >> Self::SIZE_BITS) as u16);
        way(self) == way(other) && way(self) != Self::UNNUMBERED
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
}

impl<I: Iterator> OutputIter<I> {
    #[inline(always)]
    pub(super) fn new(items: I, mark: Mark) -> Self {
        Self { items, mark }
    }

    /// As [`Iterator::zip`].
    ///
    /// # Panics
    ///
    /// If `other` is an output too, and the two differ in size. Tiles that differ in `W` or `H` need only be as many.
    #[inline(always)]
    #[track_caller]
    pub fn zip<U: IntoIterator>(self, other: U) -> OutputIter<impl Iterator<Item = (I::Item, U::Item)>> {
        let (Self { mut items, mark }, mut others) = (self, other.into_iter());
        let (theirs, site) = (Mark::of(&others), core::panic::Location::caller());
        assert!(
            theirs.is_none_or(|theirs| !mark.is_dealt_like(theirs) || mark.0 == theirs.0),
            "zipped outputs differ in length"
        );
        let counts_steps = theirs.is_some_and(|theirs| !mark.is_dealt_like(theirs));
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
        OutputIter { items: self.items.map(change), mark: self.mark }
    }

    /// As [`Iterator::enumerate`], but the result is still an output to [`zip`](Self::zip).
    #[inline(always)]
    pub fn enumerate(self) -> OutputIter<core::iter::Enumerate<I>> {
        OutputIter { items: self.items.enumerate(), mark: self.mark }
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
        self.mark.size_hint()
    }
}
