//! [`Operation`], the entry of the arithmetic tables in [`integer`] and [`float`]: a function of up to four sources,
//! with the types of its operands.

use super::dwords::{self, RowFunction};
use super::rounding::Rounder;
use super::syntax::Place;
use super::value::Type;
use super::wave::Lanes;
use super::{float, integer};

/// A closure in the arithmetic tables, which computes a result's wide value from the wide values of its sources.
pub(super) trait Formula: Fn([u64; 4], Rounder) -> u64 + Copy + Send + Sync + 'static {}

impl<F: Fn([u64; 4], Rounder) -> u64 + Copy + Send + Sync + 'static> Formula for F {}

/// A [`Formula`] as a trait object. The loop over lanes is inside it, so a wave needs only one dynamic call.
pub(super) trait Function: Send + Sync {
    /// Computes the result for one set of sources.
    fn one(&self, sources: [u64; 4], rounder: Rounder) -> u64;
    /// Computes the result for as many lanes as `results` holds.
    fn each(&self, sources: &[Lanes; 4], rounder: Rounder, results: &mut [u64]);
}

impl<F: Fn([u64; 4], Rounder) -> u64 + Send + Sync> Function for F {
    fn one(&self, sources: [u64; 4], rounder: Rounder) -> u64 {
        self(sources, rounder)
    }

    fn each(&self, [a, b, c, d]: &[Lanes; 4], rounder: Rounder, results: &mut [u64]) {
        for lane in 0..results.len().min(64) {
            results[lane] = self([a[lane], b[lane], c[lane], d[lane]], rounder);
        }
    }
}

/// A second result with one bit for each lane, such as a carry-out.
pub(super) enum Flag {
    /// The bit is the carry or the borrow: whether the main result does not fit its type.
    Overflow,
    /// The bit is computed from the sources by this function.
    Other(Box<dyn Function>),
}

/// A source that the instruction's text does not list.
#[derive(Clone, Copy)]
pub(super) enum Implicit {
    /// The old value of the destination, as in `v_fmac_f32`.
    Result,
    /// A fixed register or constant, such as VCC.
    Place(Place),
}

/// An arithmetic operation, apart from any one instruction's operands and modifiers.
pub(super) struct Operation {
    pub function: Box<dyn Function>,
    /// The fast path, if there is one: the types of the sources and of the result that it was compiled for, and
    /// `function` compiled for whole registers of those types. See [`dwords`].
    pub rows: Option<([Type; 2], Box<RowFunction>)>,
    pub flag: Option<Flag>,
    /// The types that differ from those in the mnemonic: one for each of the four sources, and then the result's.
    types: [Option<Type>; 5],
    /// A source that the text may leave out, with its index among the sources.
    pub implicit: Option<(usize, Implicit)>,
    /// Whether the result is clamped to its type's range even without the `clamp` modifier.
    pub saturates: bool,
}

impl Operation {
    /// Looks up `name`, a mnemonic without its `v_` or `s_`. Returns the operation, the types of its sources and the
    /// type of its result.
    pub fn find(name: &str) -> Option<(Self, [Type; 4], Type)> {
        let name = name.replace("_nc_", "_").replace("_num_", "_");
        let (stem, to, from) = Type::split(&name);
        let operation = match to.format().or(from.format()) {
            Some(format) => float::find(stem, to, from, format),
            None => integer::find(stem, to, from),
        }?;
        let [sources @ .., result] = operation.types;
        Some((operation, sources.map(|given| given.unwrap_or(from)), result.unwrap_or(to)))
    }

    pub fn new(function: impl Formula) -> Self {
        Self::boxed(Box::new(function))
    }

    /// Makes an operation that also has a fast path for its usual `types`: that of its sources, then that of its
    /// result.
    pub fn with_fast_path(types: impl Fn() -> [Type; 2] + Send + Sync + 'static, function: impl Formula) -> Self {
        Self { rows: Some((types(), dwords::compile(function, types))), ..Self::new(function) }
    }

    fn boxed(function: Box<dyn Function>) -> Self {
        Self { function, rows: None, flag: None, types: [None; 5], implicit: None, saturates: false }
    }

    /// Makes the sources pass through `change` before the operation sees them. This drops the fast path.
    pub fn prepare(&mut self, change: impl Fn([u64; 4]) -> [u64; 4] + Send + Sync + 'static) {
        let function = std::mem::replace(&mut self.function, Box::new(|_, _| 0));
        self.function = Box::new(move |sources, rounder| function.one(change(sources), rounder));
        self.rows = None;
    }

    /// Sets the type of the source at `index`, in place of the mnemonic's.
    pub fn source(mut self, index: usize, given: Type) -> Self {
        self.types[index] = Some(given);
        self
    }

    /// Sets the type of every source, in place of the mnemonic's.
    pub fn sources(self, given: Type) -> Self {
        (0..4).fold(self, |operation, index| operation.source(index, given))
    }

    /// Sets the type of the result, in place of the mnemonic's.
    pub fn result(self, given: Type) -> Self {
        self.source(4, given)
    }

    pub fn implicit(self, index: usize, source: Implicit) -> Self {
        Self { implicit: Some((index, source)), ..self }
    }

    /// Adds a carry-out as a second result.
    pub fn carries(self) -> Self {
        Self { flag: Some(Flag::Overflow), ..self }
    }

    /// Adds a second result of one bit, which the operation `flag` computes from the same sources.
    pub fn flag(self, flag: Self) -> Self {
        Self { flag: Some(Flag::Other(flag.function)), ..self }
    }

    pub fn saturating(self) -> Self {
        Self { saturates: true, ..self }
    }
}
