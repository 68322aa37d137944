//! One set of functions for all four float types, and for vectors of them.

use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, Sub, SubAssign};

use half::{bf16, f16};

use super::{exp, hyperbolic, power};
use crate::half_precision::{Half, Pairwise, Unary};
use crate::vector::{Element, Scalar, Vector};

/// Declares [`Float`] and the macros that implement it, from a table of the functions of one argument. Each row has the
/// function that `f32` and `f64` call and, after `unless`, any instruction that a 16-bit type may use instead.
macro_rules! float {
    ($($(#[$doc:meta])* $name:ident = $function:path $(, unless $native:path)?;)*) => {
        /// A floating-point type: `f16`, `bf16`, `f32` or `f64`.
        ///
        /// The trait provides the math functions of the 16-bit types, adds `rsqrt` and `exp10` to the others, and is
        /// the bound for a kernel that is generic over precision. Methods that std also has mean the same as std's. A
        /// [`Vector`] of floats has the same methods, element by element.
        ///
        /// ```
        /// use hipr_kernels::prelude::*;
        ///
        /// fn softplus<F: Float>(x: F) -> F {
        ///     (x.exp() + F::from_f32(1.0)).ln()
        /// }
        ///
        /// assert_eq!(softplus(0.0), core::f64::consts::LN_2);
        /// assert_eq!(softplus(f16::ZERO), f16::LN_2);
        /// assert_eq!(Vector2::new(4.0f32, 0.25).rsqrt(), Vector2::new(0.5, 2.0));
        /// ```
        pub trait Float:
            Scalar
            + PartialOrd
            + Neg<Output = Self>
            + Add<Output = Self>
            + Sub<Output = Self>
            + Mul<Output = Self>
            + Div<Output = Self>
            + Rem<Output = Self>
            + AddAssign
            + SubAssign
            + MulAssign
            + DivAssign
        {
            $($(#[$doc])* #[must_use] fn $name(self) -> Self;)*

            /// `self * factor + addend`, rounded once.
            #[doc(alias("fma", "__hfma", "__hfma2"))]
            #[must_use]
            fn mul_add(self, factor: Self, addend: Self) -> Self;
            /// The smaller of the two numbers. If just one of them is NaN, this returns the other.
            #[must_use]
            fn min(self, other: Self) -> Self;
            /// The larger of the two numbers. If just one of them is NaN, this returns the other.
            #[must_use]
            fn max(self, other: Self) -> Self;
            /// `self` to an integer power.
            #[doc(alias = "pown")]
            #[must_use]
            fn powi(self, n: i32) -> Self;
            /// Whether this is NaN.
            fn is_nan(self) -> bool;
            /// Whether this is an infinity of either sign.
            fn is_infinite(self) -> bool;
            /// Converts from `f32`, rounding to nearest.
            fn from_f32(value: f32) -> Self;
            /// Converts to `f32`, rounding to nearest.
            fn to_f32(self) -> f32;

            #[doc(hidden)]
            fn error_function(self) -> Self;
        }

        macro_rules! full_precision {
            ($float:ty) => {
                impl Float for $float {
                    inline! {
                        $($name(self) -> Self = $function(self);)*
                        mul_add(self, factor: Self, addend: Self) -> Self = Self::mul_add(self, factor, addend);
                        min(self, other: Self) -> Self = Self::min(self, other);
                        max(self, other: Self) -> Self = Self::max(self, other);
                        powi(self, n: i32) -> Self = Self::powi(self, n);
                        is_nan(self) -> bool = Self::is_nan(self);
                        is_infinite(self) -> bool = Self::is_infinite(self);
                        from_f32(value: f32) -> Self = value as Self;
                        to_f32(self) -> f32 = self as f32;
                        error_function(self) -> Self = hyperbolic::erf(self);
                    }
                }
            };
        }

        // The 16-bit types compute in `f32`, which has so many more bits that rounding twice loses little or nothing.
        macro_rules! half_precision {
            ($float:ty) => {
                impl Float for $float {
                    inline! {
                        $($name(self) -> Self = None
                            $(.or(self.native($native)))?
                            .unwrap_or_else(|| Self::narrow(Float::$name(self.widen())));)*
                        mul_add(self, factor: Self, addend: Self) -> Self = self.fused(factor, addend);
                        min(self, other: Self) -> Self = Self::narrow(self.widen().min(other.widen()));
                        max(self, other: Self) -> Self = Self::narrow(self.widen().max(other.widen()));
                        powi(self, n: i32) -> Self = Self::narrow(whole_power(self.widen(), n));
                        is_nan(self) -> bool = Self::is_nan(self);
                        is_infinite(self) -> bool = Self::is_infinite(self);
                        from_f32(value: f32) -> Self = Self::narrow(value);
                        to_f32(self) -> f32 = self.widen();
                        error_function(self) -> Self = Self::narrow(hyperbolic::erf(self.widen()));
                    }
                }
            };
        }

        impl<T: Float + Element<N>, const N: usize> Vector<T, N> {$(
            #[doc = concat!("[`Float::", stringify!($name), "`] of each element.")]
            #[inline]
            #[must_use]
            pub fn $name(self) -> Self {
                self.map(T::$name)
            }
        )*}
    };
}

float! {
    /// The absolute value.
    abs = Self::abs;
    /// The smallest integer that is not below `self`.
    ceil = Self::ceil;
    /// The largest integer that is not above `self`.
    floor = Self::floor;
    /// The integer part, rounded toward zero.
    trunc = Self::trunc;
    /// The nearest integer. A tie goes to the even one.
    #[doc(alias = "rint")]
    round_ties_even = Self::round_ties_even;
    /// The square root, rounded to nearest.
    sqrt = Self::sqrt, unless Unary::Sqrt;
    /// `1 / sqrt(self)`.
    #[doc(alias = "rsqrtf")]
    rsqrt = power::rsqrt, unless Unary::Rsqrt;
    /// The sine of an angle in radians.
    sin = Self::sin;
    /// The cosine of an angle in radians.
    cos = Self::cos;
    /// The hyperbolic tangent.
    tanh = Self::tanh;
    /// `e^self`.
    exp = Self::exp;
    /// `2^self`.
    exp2 = Self::exp2, unless Unary::Exp2;
    /// `10^self`.
    #[doc(alias = "exp10f")]
    exp10 = exp::exp10;
    /// The natural logarithm.
    ln = Self::ln;
    /// The logarithm to base 2.
    log2 = Self::log2, unless Unary::Log2;
    /// The logarithm to base 10.
    log10 = Self::log10;
}

full_precision!(f32);
full_precision!(f64);
half_precision!(f16);
half_precision!(bf16);

/// `x^n` for a widened 16-bit `x`. Repeated multiplication loses a bit for each doubling of `n`, so only powers from 0
/// to 16 use it, and the rest use `powf`.
#[inline]
fn whole_power(x: f32, n: i32) -> f32 {
    if (0..=16).contains(&n) {
        return x.powi(n);
    }
    // If `n` is too large for an `f32` to hold exactly, every magnitude but 1 overflows or underflows, so only the
    // parity of `n` matters.
    let power = x.abs().powf(n as f32);
    if n & 1 == 0 { power } else { power.copysign(x) }
}

impl<T: Float + Element<N>, const N: usize> Vector<T, N> {
    /// [`Float::mul_add`] of each element.
    #[inline]
    #[must_use]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::in_pairs(Pairwise::MulAdd, [self, factor, addend])
            .unwrap_or_else(|| Self::from_array(core::array::from_fn(|i| self[i].mul_add(factor[i], addend[i]))))
    }

    /// [`Float::min`] of each element.
    #[inline]
    #[must_use]
    pub fn min(self, other: Self) -> Self {
        self.zip_map(other, T::min)
    }

    /// [`Float::max`] of each element.
    #[inline]
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        self.zip_map(other, T::max)
    }

    /// [`Float::powi`] of each element.
    #[inline]
    #[must_use]
    pub fn powi(self, n: i32) -> Self {
        self.map(|x| x.powi(n))
    }

    /// Which elements are NaN.
    #[inline]
    pub fn is_nan(self) -> [bool; N] {
        self.to_array().map(T::is_nan)
    }

    /// Which elements are infinite.
    #[inline]
    pub fn is_infinite(self) -> [bool; N] {
        self.to_array().map(T::is_infinite)
    }
}
