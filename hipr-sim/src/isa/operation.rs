//! What the arithmetic tables hold: a function of up to four values, and where its operands come from.

use super::rounding::Rounder;
use super::syntax::Place;
use super::value::Type;
use super::wave::Lanes;
use super::words::{self, RowFunction};
use super::{float, integer};

/// A line of the tables, from its sources' wide values to its result's.
pub(super) trait Formula: Fn([u64; 4], Rounder) -> u64 + Copy + Send + Sync + 'static {}

impl<F: Fn([u64; 4], Rounder) -> u64 + Copy + Send + Sync + 'static> Formula for F {}

pub(super) trait Function: Send + Sync {
    fn one(&self, sources: [u64; 4], rounder: Rounder) -> u64;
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

/// A second result, of one bit.
pub(super) enum Flag {
    /// Whether the first does not fit its type.
    Overflow,
    Other(Box<dyn Function>),
}

/// A source that the text leaves out.
#[derive(Clone, Copy)]
pub(super) enum Implicit {
    /// The old value of the result.
    Result,
    Place(Place),
}

pub(super) struct Operation {
    pub function: Box<dyn Function>,
    /// The same function for rows of registers, and the types of the sources and the result that it is made for.
    pub rows: Option<([Type; 2], Box<RowFunction>)>,
    pub flag: Option<Flag>,
    /// Those that differ from the mnemonic's: the sources', then the result's.
    types: [Option<Type>; 5],
    pub implicit: Option<(usize, Implicit)>,
    pub saturates: bool,
}

impl Operation {
    /// Finds `name`, a mnemonic without its unit, and gives the types of its sources and its result.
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

    /// An operation that is also compiled for its usual `types`: that of its sources, then that of its result.
    pub fn usually(types: impl Fn() -> [Type; 2] + Send + Sync + 'static, function: impl Formula) -> Self {
        Self { rows: Some((types(), words::compile(function, types))), ..Self::new(function) }
    }

    fn boxed(function: Box<dyn Function>) -> Self {
        Self { function, rows: None, flag: None, types: [None; 5], implicit: None, saturates: false }
    }

    /// Makes the sources pass through `change` first.
    pub fn prepare(&mut self, change: impl Fn([u64; 4]) -> [u64; 4] + Send + Sync + 'static) {
        let function = std::mem::replace(&mut self.function, Box::new(|_, _| 0));
        self.function = Box::new(move |sources, rounder| function.one(change(sources), rounder));
        self.rows = None;
    }

    pub fn source(mut self, index: usize, given: Type) -> Self {
        self.types[index] = Some(given);
        self
    }

    pub fn sources(self, given: Type) -> Self {
        (0..4).fold(self, |operation, index| operation.source(index, given))
    }

    pub fn result(self, given: Type) -> Self {
        self.source(4, given)
    }

    pub fn implicit(self, index: usize, source: Implicit) -> Self {
        Self { implicit: Some((index, source)), ..self }
    }

    pub fn carries(self) -> Self {
        Self { flag: Some(Flag::Overflow), ..self }
    }

    pub fn flag(self, flag: Self) -> Self {
        Self { flag: Some(Flag::Other(flag.function)), ..self }
    }

    pub fn saturating(self) -> Self {
        Self { saturates: true, ..self }
    }
}
