//! Arithmetic and conversions in each of IEEE 754's rounding directions.

mod arithmetic;
mod convert;

pub use arithmetic::Directed;
pub use convert::RoundTo;

/// A direction to round in. Each of its methods computes the exact result, rounded once in that direction.
///
/// Subnormal numbers, overflow and the signs of zeros follow IEEE 754 on every device. On NVIDIA each method is the
/// hardware's own instruction. Elsewhere it rounds to nearest, works out on which side the exact result lies, and moves
/// to the neighbouring value if it must. A direction that is a constant costs no branch.
///
/// ```
/// use hipr_kernels::{Rounding, f16};
///
/// let (low, high) = (Rounding::Down.div(1.0f32, 3.0), Rounding::Up.div(1.0f32, 3.0));
/// assert_eq!(low.next_up(), high);
/// assert_eq!(Rounding::TowardZero.mul(f64::MAX, 2.0), f64::MAX);
/// assert_eq!(Rounding::Nearest.convert::<i32>(2.5f32), 2);
/// assert_eq!(Rounding::Up.convert::<f16>(1e-30f64), f16::MIN_POSITIVE_SUBNORMAL);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Rounding {
    /// To the nearest value, with ties to even, as Rust's operators round. HIP's `_rn`.
    #[default]
    Nearest,
    /// Toward positive infinity. HIP's `_ru`.
    Up,
    /// Toward negative infinity. HIP's `_rd`.
    Down,
    /// Toward zero. HIP's `_rz`.
    TowardZero,
}

// SAFETY: the enum is `repr(u8)` and has no fields, so its one byte is initialised. This impl makes it `DeviceCopy`.
unsafe impl bytemuck::NoUninit for Rounding {}

impl Rounding {
    /// `a + b`, rounded in this direction.
    #[doc(alias(
        "__fadd_rd",
        "__fadd_rn",
        "__fadd_ru",
        "__fadd_rz",
        "__dadd_rd",
        "__dadd_rn",
        "__dadd_ru",
        "__dadd_rz"
    ))]
    #[inline]
    pub fn add<F: Directed>(self, a: F, b: F) -> F {
        F::rounded_add(self, a, b)
    }

    /// `a - b`, rounded in this direction.
    #[doc(alias(
        "__fsub_rd",
        "__fsub_rn",
        "__fsub_ru",
        "__fsub_rz",
        "__dsub_rd",
        "__dsub_rn",
        "__dsub_ru",
        "__dsub_rz"
    ))]
    #[inline]
    pub fn sub<F: Directed>(self, a: F, b: F) -> F {
        F::rounded_add(self, a, -b)
    }

    /// `a * b`, rounded in this direction.
    #[doc(alias(
        "__fmul_rd",
        "__fmul_rn",
        "__fmul_ru",
        "__fmul_rz",
        "__dmul_rd",
        "__dmul_rn",
        "__dmul_ru",
        "__dmul_rz"
    ))]
    #[inline]
    pub fn mul<F: Directed>(self, a: F, b: F) -> F {
        F::rounded_mul(self, a, b)
    }

    /// `a / b`, rounded in this direction.
    #[doc(alias(
        "__fdiv_rd",
        "__fdiv_rn",
        "__fdiv_ru",
        "__fdiv_rz",
        "__ddiv_rd",
        "__ddiv_rn",
        "__ddiv_ru",
        "__ddiv_rz"
    ))]
    #[inline]
    pub fn div<F: Directed>(self, a: F, b: F) -> F {
        F::rounded_div(self, a, b)
    }

    /// `a * b + c`, rounded once in this direction.
    #[doc(alias("__fmaf_rd", "__fmaf_rn", "__fmaf_ru", "__fmaf_rz", "__fma_rd", "__fma_rn", "__fma_ru", "__fma_rz"))]
    #[inline]
    pub fn mul_add<F: Directed>(self, a: F, b: F, c: F) -> F {
        F::rounded_fma(self, a, b, c)
    }

    /// `1 / x`, rounded in this direction.
    #[doc(alias(
        "__frcp_rd",
        "__frcp_rn",
        "__frcp_ru",
        "__frcp_rz",
        "__drcp_rd",
        "__drcp_rn",
        "__drcp_ru",
        "__drcp_rz"
    ))]
    #[inline]
    pub fn recip<F: Directed>(self, x: F) -> F {
        F::rounded_rcp(self, x)
    }

    /// The square root of `x`, rounded in this direction.
    #[doc(alias("__fsqrt_rd", "__fsqrt_rn", "__fsqrt_ru", "__fsqrt_rz"))]
    #[doc(alias("__dsqrt_rd", "__dsqrt_rn", "__dsqrt_ru", "__dsqrt_rz"))]
    #[inline]
    pub fn sqrt<F: Directed>(self, x: F) -> F {
        F::rounded_sqrt(self, x)
    }

    /// Converts between any two float types, or between a float and a 32- or 64-bit integer, rounding in this
    /// direction.
    ///
    /// As with `as`, a value beyond an integer type's range saturates, and a NaN converts to the integer 0.
    #[doc(alias("__double2float", "__float2int", "__int2float", "__float2half"))]
    #[inline]
    pub fn convert<T>(self, value: impl RoundTo<T>) -> T {
        value.round_to(self)
    }

    /// Returns -1, 0 or 1: what to add to the bits of a result rounded to nearest, to get the result rounded in this
    /// direction.
    ///
    /// `negative` is that result's sign, and `above` and `below` say on which side of it the exact result lies.
    #[inline]
    fn step(self, negative: bool, above: bool, below: bool) -> i8 {
        let (outward, inward) = if negative { (below, above) } else { (above, below) };
        match self {
            Self::Nearest => 0,
            Self::Up if !negative => outward.into(),
            Self::Down if negative => outward.into(),
            _ => -i8::from(inward),
        }
    }
}

/// Rounds to odd: returns an operation's result if that is exact, and otherwise the neighbour whose last bit is set.
///
/// Rounding this again, to a type with at least two fewer bits, has the same result as rounding the exact value once.
#[inline]
pub(crate) fn to_odd(operation: impl Fn(Rounding) -> f32) -> f32 {
    let down = operation(Rounding::Down);
    if down.to_bits() & 1 == 1 { down } else { operation(Rounding::Up) }
}
