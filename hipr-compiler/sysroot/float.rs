//! The inherent methods of `f32` and `f64` that `std` has and `core` lacks.

/// Defines all the missing methods for one float type.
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

            /// Raises to an integer power. It squares and multiplies in the same order as the host, so the results
            /// agree.
            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn powi(self, n: i32) -> Self {
                let mut product = 1.0;
                let mut square = self;
                let mut bits = n.unsigned_abs();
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

/// Defines methods that forward to `core`'s `math` functions, for which LLVM generates exact code.
macro_rules! exact {
    ($float:ident: $($name:ident($($argument:ident),*)),*) => {$(
        #[rustc_allow_incoherent_impl]
        #[inline]
        pub const fn $name(self $(, $argument: Self)*) -> Self {
            core::$float::math::$name(self $(, $argument)*)
        }
    )*};
}

/// Defines methods that call the function which `hipr-kernels` exports as `hipr_NAME_TYPE`, such as `hipr_exp_f32`.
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
