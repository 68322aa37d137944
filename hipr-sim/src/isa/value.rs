//! The data types that a mnemonic's suffixes name, such as the `f32` and `i32` of `v_cvt_f32_i32`.
//!
//! Operations work on *wide* values: every integer is an `i64` and every float an `f64`, held as 64 bits. So one
//! operation serves all widths, and saturation, overflow and rounding happen in one place, when the result is narrowed.

use std::ops::RangeInclusive;

use super::rounding::{BFLOAT16, DOUBLE, Format, HALF, Mode, Rounder, SINGLE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    U16,
    I16,
    U24,
    I24,
    U32,
    I32,
    U64,
    I64,
    F16,
    BF16,
    F32,
    F64,
    /// A lane mask: one bit for each lane, in scalar registers.
    Mask,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "u16" | "b16" => Self::U16,
            "i16" => Self::I16,
            "u24" => Self::U24,
            "i24" => Self::I24,
            "u32" | "b32" => Self::U32,
            "i32" => Self::I32,
            "u64" | "b64" => Self::U64,
            "i64" => Self::I64,
            "f16" => Self::F16,
            "bf16" => Self::BF16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ => return None,
        })
    }

    /// Splits a name such as `cvt_f32_i32` into its stem, the type of its result and the type of its sources. A single
    /// suffix is the type of both, and with none both are `U32`.
    pub fn split(name: &str) -> (&str, Self, Self) {
        fn last(name: &str) -> Option<(&str, Type)> {
            name.rsplit_once('_').and_then(|(rest, suffix)| Some((rest, Type::named(suffix)?)))
        }
        let (rest, from) = last(name).unwrap_or((name, Self::U32));
        let (stem, to) = last(rest).unwrap_or((rest, from));
        (stem, to, from)
    }

    /// Returns the bits that a value of this type takes in registers.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::U64 | Self::I64 | Self::F64 => 64,
            _ => 32,
        }
    }

    /// Returns the floating-point format of this type, or `None` if it is not a float.
    #[inline]
    pub fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(HALF),
            Self::BF16 => Some(BFLOAT16),
            Self::F32 => Some(SINGLE),
            Self::F64 => Some(DOUBLE),
            _ => None,
        }
    }

    /// Returns the range of a result of this type, for overflow and saturation. For the 64-bit types it is all of
    /// `i64`, so they never overflow or saturate.
    #[inline]
    pub fn range(self) -> RangeInclusive<i64> {
        match self {
            Self::U16 => 0..=u16::MAX.into(),
            Self::I16 => i16::MIN.into()..=i16::MAX.into(),
            Self::U32 => 0..=u32::MAX.into(),
            Self::I32 => i32::MIN.into()..=i32::MAX.into(),
            _ => i64::MIN..=i64::MAX,
        }
    }

    /// Returns the [`Rounder`] for a result of this type, given the MODE register.
    #[inline]
    pub fn rounder(self, mode: u32) -> Rounder {
        let field = if self == Self::F32 { mode } else { mode >> 2 };
        let mode = [Mode::Nearest, Mode::Up, Mode::Down, Mode::Zero][field as usize & 3];
        Rounder { format: self.format().unwrap_or(DOUBLE), mode }
    }

    /// Returns the MODE register's two `FP_DENORM` bits for this type. Bit 0 keeps subnormal sources, and bit 1 keeps
    /// subnormal results.
    #[inline]
    pub fn subnormals(self, mode: u32) -> u32 {
        (if self == Self::F32 { mode >> 4 } else { mode >> 6 }) & 3
    }

    /// Converts the bits in a register to a wide value: the bits of an `i64` or an `f64`.
    #[inline(always)]
    pub fn widen(self, bits: u64) -> u64 {
        match self {
            Self::U16 => bits as u16 as u64,
            Self::I16 => bits as i16 as u64,
            Self::U24 => bits & 0xff_ffff,
            Self::I24 => ((bits as i32) << 8 >> 8) as u64,
            Self::U32 => bits as u32 as u64,
            Self::I32 => bits as i32 as u64,
            Self::F16 => HALF.decode(bits).to_bits(),
            Self::BF16 => BFLOAT16.decode(bits).to_bits(),
            Self::F32 => f64::from(f32::from_bits(bits as u32)).to_bits(),
            Self::U64 | Self::I64 | Self::F64 | Self::Mask => bits,
        }
    }

    /// Converts a wide value to the bits for a register, which reverses [`Self::widen`]. A float is rounded by `mode`.
    /// An integer is not truncated: its bits above the type's width are left as they are.
    #[inline(always)]
    pub fn narrow(self, value: u64, mode: Mode) -> u64 {
        match self.format() {
            Some(SINGLE) if mode == Mode::Nearest => (f64::from_bits(value) as f32).to_bits().into(),
            Some(DOUBLE) | None => value,
            Some(format) => format.encode(f64::from_bits(value), mode),
        }
    }
}
