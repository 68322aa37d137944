//! Reads sources and writes results, with all that the encodings can do to them on the way.

use super::rounding::{DOUBLE, Mode, SINGLE};
use super::syntax::{Operand, Place};
use super::value::Type;
use super::wave::{Row, Wave, each, gather, vectorised};

/// Some consecutive bits of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    pub offset: u32,
    pub width: u32,
}

impl Field {
    pub fn half(high: bool) -> Self {
        Self { offset: if high { 16 } else { 0 }, width: 16 }
    }

    /// Reads the selector of a sub-dword instruction. `DWORD` has no field.
    pub fn selected(selector: &str) -> Option<Self> {
        let (unit, index) = selector.split_once('_')?;
        let width = if unit == "BYTE" { 8 } else { 16 };
        Some(Self { offset: width * index.parse::<u32>().ok()?, width })
    }

    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width) << self.offset
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    /// Never a float or a literal: those have become the bits of an integer.
    pub place: Place,
    pub kind: Type,
    pub field: Option<Field>,
    pub sign_extend: bool,
    /// The bits to clear and then to flip, which is how `abs` and `neg` work.
    pub clear: u64,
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

    /// The bits in `lane`, before any modifier.
    #[inline]
    pub fn bits(&self, wave: &Wave, lane: usize) -> u64 {
        match self.place {
            Place::Scalar(register) if self.kind.bits() == 64 => wave.pair(register),
            Place::Scalar(register) => wave.scalars[register].into(),
            Place::Vector(register) if self.kind.bits() == 64 => {
                u64::from(wave.vectors[register][lane]) | u64::from(wave.vectors[register + 1][lane]) << 32
            }
            Place::Vector(register) => wave.vectors[register][lane].into(),
            Place::Integer(value) => value as u64,
            Place::Lane => lane as u64,
            _ => 0,
        }
    }

    fn modify(&self, mut bits: u64) -> u64 {
        if let Some(Field { offset, width }) = self.field {
            let top = bits >> offset << (64 - width);
            bits = if self.sign_extend { (top as i64 >> (64 - width)) as u64 } else { top >> (64 - width) };
        }
        bits & !self.clear ^ self.flip
    }

    /// Reads a source that is the same in every lane.
    #[inline]
    pub fn uniform(&self, wave: &Wave) -> u64 {
        self.kind.widen(self.modify(self.bits(wave, 0)))
    }

    /// A word, an unsigned part of one or a mask's bit, for every lane: its own register if that will do, or `staged`.
    #[inline(always)]
    pub fn row<'a>(&self, wave: &'a Wave, staged: &'a mut Row) -> &'a Row {
        if let (Place::Vector(register), None, 0) = (self.place, self.field, self.clear | self.flip)
            && self.kind != Type::U24
        {
            return &wave.vectors[register];
        }
        let Field { offset, width } = self.field.unwrap_or(Field { offset: 0, width: 32 });
        let width = if self.kind == Type::U24 { width.min(24) } else { width };
        let (keep, flip) = (u32::MAX >> (32 - width) & !self.clear as u32, self.flip as u32);
        let modify = |bits: u32| bits >> offset & keep ^ flip;
        match (self.place, self.kind) {
            (Place::Vector(register), _) => {
                staged.iter_mut().zip(&wave.vectors[register]).for_each(|(to, bits)| *to = modify(*bits));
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

    /// Reads as many lanes as `values` holds.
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
                convert(values, &wave.vectors[register], Type::U32, self.clear, self.flip)
            }
            (Place::Vector(register), Type::I32, None) => {
                convert(values, &wave.vectors[register], Type::I32, self.clear, self.flip)
            }
            (Place::Vector(register), Type::F32, None) => {
                convert(values, &wave.vectors[register], Type::F32, self.clear, self.flip)
            }
            (Place::Vector(register), Type::U64 | Type::I64 | Type::F64, _) => {
                for ((value, low), high) in
                    values.iter_mut().zip(&wave.vectors[register]).zip(&wave.vectors[register + 1])
                {
                    *value = (u64::from(*low) | u64::from(*high) << 32) & !self.clear ^ self.flip;
                }
            }
            (Place::Vector(register), ..) => {
                for (value, bits) in values.iter_mut().zip(&wave.vectors[register]) {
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

/// What becomes of the rest of a register when a field of it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rest {
    Keep,
    Zero,
    SignExtend,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub place: Place,
    pub kind: Type,
    pub field: Option<(Field, Rest)>,
    /// Whether integers saturate, and floats are held between 0 and 1.
    pub clamp: bool,
    pub scale: Option<f64>,
}

impl Target {
    pub fn new(place: Place, kind: Type) -> Self {
        Self { place, kind, field: None, clamp: false, scale: None }
    }

    /// Turns wide `values` into the bits for registers.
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

    /// Writes the bits of a value that is the same in every lane.
    #[inline]
    pub fn write_uniform(&self, wave: &mut Wave, bits: u64) {
        match (self.place, self.kind.bits()) {
            (Place::Scalar(register), 64) => wave.set_pair(register, bits),
            (Place::Scalar(register), _) => wave.scalars[register] = bits as u32,
            _ => {}
        }
    }

    /// Writes the `active` lanes of `values`, which ends with the last of them.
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
                let (row, mask) = (&mut wave.vectors[register], field.mask());
                for lane in each(active) {
                    let (bits, spare) = ((values[lane] as u32) << field.offset & mask, mask.leading_zeros());
                    row[lane] = match rest {
                        Rest::Keep => row[lane] & !mask | bits,
                        Rest::Zero => bits,
                        Rest::SignExtend => ((bits as i32) << spare >> spare) as u32,
                    };
                }
            }
            (Place::Vector(register), None) => {
                for word in 0..self.kind.bits().div_ceil(32) {
                    let row = &mut wave.vectors[register + word as usize];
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
