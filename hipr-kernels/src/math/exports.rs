//! The functions behind `x.sin()` and the like on a GPU, under the names that the compiler calls.

use super::{exp, hyperbolic, inverse_trig, log, power, trig};

macro_rules! export {
    ($($module:ident: $($name:ident $parameters:tt),*;)*) => {$($(
        export!(f32, $module $name $parameters);
        export!(f64, $module $name $parameters);
    )*)*};
    ($float:ident, $module:ident $name:ident ($($parameter:ident),*)) => {
        const _: () = {
            #[unsafe(export_name = concat!("hipr_", stringify!($name), "_", stringify!($float)))]
            extern "C" fn export($($parameter: $float),*) -> $float {
                $module::$name($($parameter),*)
            }
        };
    };
}

export! {
    exp: exp(x), exp2(x), exp_m1(x);
    log: ln(x), ln_1p(x), log2(x), log10(x), log(x, base);
    power: powf(x, y), cbrt(x), hypot(x, y), rem(x, y);
    trig: sin(x), cos(x), tan(x);
    inverse_trig: asin(x), acos(x), atan(x), atan2(y, x);
    hyperbolic: sinh(x), cosh(x), tanh(x), asinh(x), acosh(x), atanh(x);
}

#[unsafe(no_mangle)]
extern "C" fn hipr_sin_cos_f32(x: f32, sine: &mut f32, cosine: &mut f32) {
    (*sine, *cosine) = trig::sin_cos(x);
}

#[unsafe(no_mangle)]
extern "C" fn hipr_sin_cos_f64(x: f64, sine: &mut f64, cosine: &mut f64) {
    (*sine, *cosine) = trig::sin_cos(x);
}
