//! The inherent float methods that `core` lacks.

macro_rules! methods {
    ($float:ident) => {
        impl $float {
            exact!($float: floor(), ceil(), round(), round_ties_even(), trunc(), fract(), mul_add(a, b));
            from_kernels!($float: powf(n), exp(), exp2(), exp_m1(), ln(), ln_1p(), log(base), log2(), log10());
            from_kernels!($float: cbrt(), hypot(other), sin(), cos(), tan(), asin(), acos(), atan(), atan2(other));
            from_kernels!($float: sinh(), cosh(), tanh(), asinh(), acosh(), atanh());

            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn sqrt(self) -> Self {
                core::$float::math::sqrt(self)
            }

            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn div_euclid(self, rhs: Self) -> Self {
                core::$float::math::div_euclid(self, rhs)
            }

            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn rem_euclid(self, rhs: Self) -> Self {
                core::$float::math::rem_euclid(self, rhs)
            }

            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn abs_sub(self, other: Self) -> Self {
                if self <= other { 0.0 } else { self - other }
            }

            /// Squares and multiplies in the order that the host does, so that the results agree.
            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn powi(self, n: i32) -> Self {
                let (mut product, mut square, mut bits) = (1.0, self, n.unsigned_abs());
                while bits != 0 {
                    if bits & 1 != 0 {
                        product *= square;
                    }
                    square *= square;
                    bits >>= 1;
                }
                if n < 0 { 1.0 / product } else { product }
            }

            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn sin_cos(self) -> (Self, Self) {
                unsafe extern "C" {
                    #[link_name = concat!("hipr_sin_cos_", stringify!($float))]
                    safe fn sin_cos(x: $float, sin: &mut $float, cos: &mut $float);
                }
                let (mut sin, mut cos) = (0.0, 0.0);
                sin_cos(self, &mut sin, &mut cos);
                (sin, cos)
            }
        }
    };
}

/// Methods that LLVM lowers exactly.
macro_rules! exact {
    ($float:ident: $($name:ident($($argument:ident),*)),*) => {$(
        #[rustc_allow_incoherent_impl]
        #[inline]
        pub const fn $name(self $(, $argument: Self)*) -> Self {
            core::$float::math::$name(self $(, $argument)*)
        }
    )*};
}

/// Methods that `hipr-kernels` exports.
macro_rules! from_kernels {
    ($float:ident: $($name:ident($($argument:ident),*)),*) => {$(
        #[rustc_allow_incoherent_impl]
        #[inline]
        pub fn $name(self $(, $argument: Self)*) -> Self {
            unsafe extern "C" {
                #[link_name = concat!("hipr_", stringify!($name), "_", stringify!($float))]
                safe fn $name(x: $float $(, $argument: $float)*) -> $float;
            }
            $name(self $(, $argument)*)
        }
    )*};
}

methods!(f32);
methods!(f64);
