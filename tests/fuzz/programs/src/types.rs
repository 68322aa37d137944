//! The types of a random kernel's values.

use std::fmt;

use fastrand::Rng;

/// A scalar type, with its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Bool,
    Unsigned(u32),
    Signed(u32),
    Float(u32),
}

use Type::{Bool, Float, Signed, Unsigned};

impl Type {
    /// The types of a row's fields, in the order of their addresses.
    pub const STORED: [Self; 10] = [
        Unsigned(64),
        Signed(64),
        Float(64),
        Unsigned(32),
        Signed(32),
        Float(32),
        Unsigned(16),
        Signed(16),
        Unsigned(8),
        Signed(8),
    ];

    /// Returns the type whose name in Rust is `name`.
    pub fn named(name: &str) -> Option<Self> {
        let mut all = Self::STORED.into_iter().chain([Bool, Unsigned(128), Signed(128), Float(16)]);
        all.find(|ty| ty.to_string() == name)
    }

    /// Draws a signed or an unsigned integer type of this width.
    pub fn integer(bits: u32, rng: &mut Rng) -> Self {
        if rng.bool() { Signed(bits) } else { Unsigned(bits) }
    }

    pub fn bits(self) -> u32 {
        match self {
            Bool => 1,
            Unsigned(bits) | Signed(bits) | Float(bits) => bits,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Unsigned(_) | Signed(_))
    }

    /// Whether a row has an array of this type.
    pub fn is_stored(self) -> bool {
        Self::STORED.contains(&self)
    }

    /// Returns the source of a constant of this type that has the low bits of `bits`, in a form that a method call can
    /// follow. For an `f16`, `bits` are those of an `f32`.
    pub fn literal(self, bits: u128) -> String {
        let unused = 128 - self.bits();
        match self {
            Bool => (bits & 1 == 1).to_string(),
            Unsigned(_) => match bits << unused >> unused {
                small @ ..256 => format!("{small}{self}"),
                large => format!("{large:#x}_{self}"),
            },
            Signed(_) => match (bits << unused).cast_signed() >> unused {
                negative @ ..0 => format!("({negative}{self})"),
                positive => format!("{positive}{self}"),
            },
            Float(16) => format!("f16::from_f32({})", Float(32).literal(bits)),
            Float(_) => match self.show(bits as u64).as_str() {
                "NaN" => format!("{self}::NAN"),
                "inf" => format!("{self}::INFINITY"),
                "-inf" => format!("{self}::NEG_INFINITY"),
                negative if negative.starts_with('-') => format!("({negative}{self})"),
                positive => format!("{positive}{self}"),
            },
        }
    }

    /// Formats a value of a stored type. Two values have the same text only if they have the same bits or both are NaN.
    pub fn show(self, bits: u64) -> String {
        match self {
            Float(32) => format!("{:?}", f32::from_bits(bits as u32)),
            Float(_) => format!("{:?}", f64::from_bits(bits)),
            _ => format!("{bits:#x}"),
        }
    }

    /// Converts `number` to the bits that [`literal`](Self::literal) takes for this type.
    pub fn bits_of(self, number: f64) -> u128 {
        match self {
            Float(64) => number.to_bits().into(),
            Float(_) => (number as f32).to_bits().into(),
            _ => (number as i128).cast_unsigned(),
        }
    }

    /// Returns the form of an expression that converts a value of this type to `to`, with `@` in place of the value.
    pub fn conversion(self, to: Self) -> String {
        match (self, to) {
            _ if self == to => "@".to_owned(),
            (_, Bool) => format!("(@ != {})", self.literal(0)),
            (Float(16), _) => Float(32).conversion(to).replace('@', "@.to_f32()"),
            (_, Float(16)) => format!("f16::from_f32({})", self.conversion(Float(32))),
            (Bool, Float(_)) => format!("(@ as u8 as {to})"),
            _ => format!("(@ as {to})"),
        }
    }

    /// Draws the bits of a random value, with a strong bias toward boundary values such as zero, the extremes and
    /// powers of two.
    pub fn boundary_value(self, rng: &mut Rng) -> u128 {
        match self {
            Bool => rng.bool().into(),
            Float(_) => self.boundary_float(rng),
            Unsigned(bits) | Signed(bits) => boundary_integer(bits, rng),
        }
    }

    /// Draws the bits of a float with a bias toward boundary values. It is never a signalling NaN, which `min` and
    /// `max` may treat in their own way.
    fn boundary_float(self, rng: &mut Rng) -> u128 {
        let (largest, least_normal, exponents) = match self {
            Float(64) => (f64::MAX, f64::MIN_POSITIVE, -1074..1024),
            Float(32) => (f32::MAX.into(), f32::MIN_POSITIVE.into(), -149..128),
            _ => (65504.0, power_of_two(-14), -25..16),
        };
        let edge = power_of_two([7, 8, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64][rng.usize(..13)]);
        let magnitude = match rng.u8(..16) {
            0 | 1 => 0.0,
            2 => 1.0,
            3 => [f64::INFINITY, f64::NAN][rng.usize(..2)],
            4 => [largest, least_normal, least_normal * rng.f64(), f64::NAN][rng.usize(..4)],
            5 => edge,
            6 => edge + f64::from(rng.i8(-2..=2)) / 2.0,
            7 | 8 => f64::from(rng.u8(..64)) / 4.0,
            9 => power_of_two(rng.i32(exponents)) * (1.0 + rng.f64()),
            10..13 => rng.f64(),
            _ => power_of_two(rng.i32(-8..34)) * (1.0 + rng.f64()),
        };
        let bits = self.bits_of(if rng.u8(..5) < 2 { -magnitude } else { magnitude });
        // Sometimes step to an adjacent float, since conversions and roundings go wrong at the neighbours of round
        // numbers.
        let has_neighbours = magnitude > least_normal && magnitude < largest;
        if has_neighbours && rng.u8(..8) == 0 { bits + 1 - 2 * u128::from(rng.bool()) } else { bits }
    }
}

/// Returns 2 to the power of `exponent`. It is computed as a product of two normal numbers, so that it can be
/// subnormal.
fn power_of_two(exponent: i32) -> f64 {
    let normal = |exponent: i32| f64::from_bits(u64::from((exponent + 1023).cast_unsigned()) << 52);
    normal(exponent / 2) * normal(exponent - exponent / 2)
}

/// Draws an integer of width `bits` with a bias toward boundary values. The result's higher bits are arbitrary.
fn boundary_integer(bits: u32, rng: &mut Rng) -> u128 {
    let random = rng.u128(..);
    let byte_edge = 8 * rng.u32(1..=bits / 8) - rng.u32(..2);
    let edge = 1u128.unbounded_shl(byte_edge);
    match rng.u8(..18) {
        0 => 0,
        1 => u128::MAX,
        2 => (1 << (bits - 1)) - random % 2,
        3 | 4 => random % 8,
        5 => !(random % 8),
        6 => random % u128::from(bits + 8),
        7 => edge.wrapping_add(random % 8),
        8 => edge.wrapping_sub(1 + random % 4),
        9 => edge.wrapping_neg(),
        10 => (1 << rng.u32(..bits)) - random % 2,
        11 => random >> (127 - rng.u32(..bits)),
        // Join two narrower boundary values, so that masking or shifting the result leaves a boundary value too.
        12..15 if bits > 8 => {
            let low = 8 * rng.u32(1..bits / 8);
            boundary_integer(bits - low, rng) << low | boundary_integer(low, rng) & ((1 << low) - 1)
        }
        _ => random,
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Bool => write!(f, "bool"),
            Unsigned(bits) => write!(f, "u{bits}"),
            Signed(bits) => write!(f, "i{bits}"),
            Float(bits) => write!(f, "f{bits}"),
        }
    }
}
