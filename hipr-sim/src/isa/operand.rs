//! Reads source operands and writes destinations, with the modifiers that the encodings apply on the way: `abs`, `neg`,
//! the selection of a byte or a half, `clamp` and the output multiplier.

use super::rounding::{DOUBLE, Mode, SINGLE};
use super::syntax::{Operand, Place};
use super::value::Type;
use super::wave::{Row, Wave, each, gather, vectorised};

/// A bit field of a 32-bit register, such as one byte or one half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    pub offset: u32,
    pub width: u32,
}

impl Field {
    pub fn half(high: bool) -> Self {
        Self { offset: if high { 16 } else { 0 }, width: 16 }
    }

    /// Parses an SDWA (sub-dword addressing) selector, such as `BYTE_1` or `WORD_0`. Returns `None` for `DWORD`, the
    /// whole register.
    pub fn selected(selector: &str) -> Option<Self> {
        let (unit, index) = selector.split_once('_')?;
        let width = if unit == "BYTE" { 8 } else { 16 };
        Some(Self { offset: width * index.parse::<u32>().ok()?, width })
    }

    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width) << self.offset
    }
}

/// A source operand, with its type and its input modifiers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    /// Where the value is. It is never a float or a literal, since [`Self::new`] converts those to [`Place::Integer`].
    pub place: Place,
    pub kind: Type,
    /// The part of the register to read, if it is not the whole.
    pub field: Option<Field>,
    /// Whether `field` is sign-extended, as the `sext` modifier asks.
    pub sign_extend: bool,
    /// The bits to clear, which is how the `abs` modifier is applied.
    pub clear: u64,
    /// The bits to flip after that, which is how the `neg` modifier is applied.
    pub flip: u64,
}

impl Source {
    pub fn new(operand: Operand, kind: Type) -> Self {
        let place = match (operand.place, kind) {
            (Place::Float(value), _) => {
                let format = kind.format().unwrap_or(if kind.bits() == 64 { DOUBLE } else { SINGLE });
                Place::Integer(format.encode(value, Mode::Nearest) as i64)
            }
            (Place::Literal(bits @ ..=0xffff_ffff), Type::F64) => Place::Integer((bits << 32) as i64),
            (Place::Literal(bits @ ..=0xffff_ffff), Type::I64) => Place::Integer((bits as i32).into()),
            (Place::Literal(bits), _) => Place::Integer(bits as i64),
            (place, _) => place,
        };
        let sign = |wanted: bool| u64::from(wanted) << (kind.bits() - 1);
        let field = (operand.high == Some(true)).then(|| Field::half(true));
        Self {
            place,
            kind,
            field,
            sign_extend: operand.sign_extend,
            clear: sign(operand.absolute),
            flip: sign(operand.negate),
        }
    }

    /// Returns the operand's bits in `lane`, before any modifier.
    #[inline]
    pub fn bits(&self, wave: &Wave, lane: usize) -> u64 {
        match self.place {
            Place::Scalar(register) if self.kind.bits() == 64 => wave.pair(register),
            Place::Scalar(register) => wave.sgprs[register].into(),
            Place::Vector(register) if self.kind.bits() == 64 => {
                u64::from(wave.vgprs[register][lane]) | u64::from(wave.vgprs[register + 1][lane]) << 32
            }
            Place::Vector(register) => wave.vgprs[register][lane].into(),
            Place::Integer(value) => value as u64,
            Place::Lane => lane as u64,
            _ => 0,
        }
    }

    /// Applies the input modifiers to `bits`: selects the field, and then applies `abs` and `neg`.
    fn modify(&self, mut bits: u64) -> u64 {
        if let Some(Field { offset, width }) = self.field {
            let top = bits >> offset << (64 - width);
            bits = if self.sign_extend { (top as i64 >> (64 - width)) as u64 } else { top >> (64 - width) };
        }
        bits & !self.clear ^ self.flip
    }

    /// Returns the wide value of a source that is the same in every lane.
    #[inline]
    pub fn uniform(&self, wave: &Wave) -> u64 {
        self.kind.widen(self.modify(self.bits(wave, 0)))
    }

    /// Reads the source as one dword for each lane, for the fast path. It must be a dword, an unsigned part of one, or
    /// a lane mask.
    ///
    /// A vector register with no modifiers is returned as it is. Anything else is written to `staged`, which is
    /// returned.
    #[inline(always)]
    pub fn row<'a>(&self, wave: &'a Wave, staged: &'a mut Row) -> &'a Row {
        if let (Place::Vector(register), None, 0) = (self.place, self.field, self.clear | self.flip)
            && self.kind != Type::U24
        {
            return &wave.vgprs[register];
        }
        let Field { offset, width } = self.field.unwrap_or(Field { offset: 0, width: 32 });
        let width = if self.kind == Type::U24 { width.min(24) } else { width };
        let keep = u32::MAX >> (32 - width) & !self.clear as u32;
        let flip = self.flip as u32;
        let modify = |bits: u32| bits >> offset & keep ^ flip;
        match (self.place, self.kind) {
            (Place::Vector(register), _) => {
                staged.iter_mut().zip(&wave.vgprs[register]).for_each(|(to, bits)| *to = modify(*bits));
            }
            (Place::Lane, _) => staged.iter_mut().zip(0..).for_each(|(to, lane)| *to = lane),
            (_, Type::Mask) => {
                let mask = self.mask(wave);
                staged.iter_mut().zip(0..).for_each(|(to, lane)| *to = (mask >> lane & 1) as u32);
            }
            _ => staged.fill(modify(self.bits(wave, 0) as u32)),
        }
        staged
    }

    fn mask(&self, wave: &Wave) -> u64 {
        if let Place::Scalar(register) = self.place { wave.mask(register) } else { self.bits(wave, 0) }
    }

    /// Reads the wide value of each lane into `values`, for as many lanes as it holds. Subnormals are flushed if the
    /// MODE register says so.
    pub fn read(&self, wave: &Wave, values: &mut [u64]) {
        vectorised(
            #[inline(always)]
            || self.read_lanes(wave, values),
        );
    }

    #[inline(always)]
    fn read_lanes(&self, wave: &Wave, values: &mut [u64]) {
        #[inline(always)]
        fn convert(values: &mut [u64], row: &Row, kind: Type, clear: u64, flip: u64) {
            let (keep, flip) = (!clear as u32, flip as u32);
            values.iter_mut().zip(row).for_each(|(value, bits)| *value = kind.widen((bits & keep ^ flip).into()));
        }
        // The common cases come first, each with a loop that the compiler can vectorise.
        match (self.place, self.kind, self.field) {
            (Place::Vector(register), Type::U32, None) => {
                convert(values, &wave.vgprs[register], Type::U32, self.clear, self.flip)
            }
            (Place::Vector(register), Type::I32, None) => {
                convert(values, &wave.vgprs[register], Type::I32, self.clear, self.flip)
            }
            (Place::Vector(register), Type::F32, None) => {
                convert(values, &wave.vgprs[register], Type::F32, self.clear, self.flip)
            }
            (Place::Vector(register), Type::U64 | Type::I64 | Type::F64, _) => {
                for ((value, low), high) in values.iter_mut().zip(&wave.vgprs[register]).zip(&wave.vgprs[register + 1])
                {
                    *value = (u64::from(*low) | u64::from(*high) << 32) & !self.clear ^ self.flip;
                }
            }
            (Place::Vector(register), ..) => {
                for (value, bits) in values.iter_mut().zip(&wave.vgprs[register]) {
                    *value = self.kind.widen(self.modify((*bits).into()));
                }
            }
            (Place::Lane, ..) => values.iter_mut().zip(0..).for_each(|(value, lane)| *value = lane),
            (_, Type::Mask, _) => {
                let mask = self.mask(wave);
                values.iter_mut().zip(0..).for_each(|(value, lane)| *value = mask >> lane & 1);
            }
            _ => values.fill(self.uniform(wave)),
        }
        if let Some(format) = self.kind.format().filter(|_| self.kind.subnormals(wave.mode) & 1 == 0) {
            values.iter_mut().for_each(|value| *value = format.flush(f64::from_bits(*value)).to_bits());
        }
    }
}

/// What becomes of the other bits of a register when one field of it is written, as in SDWA's `dst_unused`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rest {
    Keep,
    Zero,
    SignExtend,
}

/// A destination operand, with its type and its output modifiers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Destination {
    pub place: Place,
    pub kind: Type,
    /// The part of the register to write, if it is not the whole, and what becomes of the other bits.
    pub field: Option<(Field, Rest)>,
    /// The `clamp` modifier: integers saturate, and floats are clamped to between 0 and 1.
    pub clamp: bool,
    /// The output modifier (`mul` or `div`), as the factor by which a float is multiplied.
    pub scale: Option<f64>,
}

impl Destination {
    pub fn new(place: Place, kind: Type) -> Self {
        Self { place, kind, field: None, clamp: false, scale: None }
    }

    /// Converts wide `values` to the bits for registers, in place. It applies the output modifiers, and rounds and
    /// flushes floats as `mode`, the MODE register, says.
    pub fn narrow(&self, mode: u32, values: &mut [u64]) {
        let Some(format) = self.kind.format() else {
            if self.clamp {
                let (low, high) = self.kind.range().into_inner();
                values.iter_mut().for_each(|value| *value = (*value as i64).max(low).min(high) as u64);
            }
            return;
        };
        if self.clamp || self.scale.is_some() {
            for value in values.iter_mut() {
                let scaled = f64::from_bits(*value) * self.scale.unwrap_or(1.0);
                *value = (if !self.clamp {
                    scaled
                } else if scaled > 0.0 {
                    scaled.min(1.0)
                } else {
                    0.0
                })
                .to_bits();
            }
        }
        match (self.kind, self.kind.rounder(mode).mode) {
            (Type::F64, _) => {}
            (Type::F32, Mode::Nearest) => {
                values.iter_mut().for_each(|value| *value = Type::F32.narrow(*value, Mode::Nearest))
            }
            (kind, mode) => values.iter_mut().for_each(|value| *value = kind.narrow(*value, mode)),
        }
        if self.kind.subnormals(mode) & 2 == 0 {
            values.iter_mut().filter(|bits| **bits & format.infinity() == 0).for_each(|bits| *bits &= format.sign());
        }
    }

    /// Writes `bits` to a scalar destination. Any other destination is left alone.
    #[inline]
    pub fn write_uniform(&self, wave: &mut Wave, bits: u64) {
        match (self.place, self.kind.bits()) {
            (Place::Scalar(register), 64) => wave.set_pair(register, bits),
            (Place::Scalar(register), _) => wave.sgprs[register] = bits as u32,
            _ => {}
        }
    }

    /// Writes the `active` lanes of `values`, which must end with the last active lane. A scalar destination gets a
    /// lane mask.
    pub fn write(&self, wave: &mut Wave, active: u64, values: &[u64]) {
        vectorised(
            #[inline(always)]
            || self.write_lanes(wave, active, values),
        );
    }

    #[inline(always)]
    fn write_lanes(&self, wave: &mut Wave, active: u64, values: &[u64]) {
        match (self.place, self.field) {
            (Place::Scalar(register), _) => {
                wave.set_mask(register, gather(values.iter().copied()) & active);
            }
            (Place::Vector(register), Some((field, rest))) => {
                let row = &mut wave.vgprs[register];
                let mask = field.mask();
                for lane in each(active) {
                    let bits = (values[lane] as u32) << field.offset & mask;
                    let spare = mask.leading_zeros();
                    row[lane] = match rest {
                        Rest::Keep => row[lane] & !mask | bits,
                        Rest::Zero => bits,
                        Rest::SignExtend => ((bits as i32) << spare >> spare) as u32,
                    };
                }
            }
            (Place::Vector(register), None) => {
                for word in 0..self.kind.bits().div_ceil(32) {
                    let row = &mut wave.vgprs[register + word as usize];
                    if active.trailing_ones() as usize == values.len() {
                        row.iter_mut().zip(values).for_each(|(bits, value)| *bits = (value >> (32 * word)) as u32);
                    } else {
                        each(active).for_each(|lane| row[lane] = (values[lane] >> (32 * word)) as u32);
                    }
                }
            }
            _ => {}
        }
    }
}
