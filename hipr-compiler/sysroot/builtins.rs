//! The functions that `core` takes from the C library, and the conversions between floats and 128-bit integers that the
//! GPU back ends lack.

/// Compares two runs of bytes, as C's `memcmp` does.
///
/// # Safety
///
/// `left` and `right` must each point to `len` readable bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    for index in 0..len {
        // SAFETY: C's contract for `memcmp` makes both pointers readable for `len` bytes, and `index` is below `len`.
        let difference = unsafe { i32::from(*left.add(index)) - i32::from(*right.add(index)) };
        if difference != 0 {
            return difference;
        }
    }
    0
}

/// Returns the length of a C string, without its NUL.
///
/// # Safety
///
/// `text` must point to readable bytes that end in a NUL.
#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    let mut len = 0;
    // SAFETY: C's contract for `strlen` makes `text` readable up to a NUL, and no byte before `len` was one.
    while unsafe { *text.add(len) } != 0 {
        len += 1;
    }
    len
}

/// Defines the four conversions between one float type and `u128` or `i128`. The compiler's `passes/link.rs` replaces
/// LLVM's own conversions with calls of these.
macro_rules! wide_conversions {
    ($module:ident: $float:ident, $bits:ident) => {
        mod $module {
            /// Returns 2 to the power of `exponent`, which must be at most 64.
            fn power_of_two(exponent: u32) -> $float {
                let biased = exponent + ($float::MAX_EXP - 1) as u32;
                $float::from_bits($bits::from(biased) << ($float::MANTISSA_DIGITS - 1))
            }

            /// Converts the top 64 significant bits and scales the result. The bits that are shifted out are ORed into
            /// the lowest bit (a sticky bit), so that a tie is rounded correctly.
            #[unsafe(export_name = concat!("hipr_u128_to_", stringify!($float)))]
            fn from_unsigned(value: u128) -> $float {
                let shift = 64 - ((value >> 64) as u64).leading_zeros();
                let sticky = value & ((1 << shift) - 1) != 0;
                ((value >> shift) as u64 | u64::from(sticky)) as $float * power_of_two(shift)
            }

            #[unsafe(export_name = concat!("hipr_i128_to_", stringify!($float)))]
            fn from_signed(value: i128) -> $float {
                let magnitude = from_unsigned(value.unsigned_abs());
                if value < 0 { -magnitude } else { magnitude }
            }

            /// Converts the upper and the lower 64 bits separately. The split into those halves is exact, and `as`
            /// saturates each half and converts a NaN to 0.
            #[unsafe(export_name = concat!("hipr_", stringify!($float), "_to_u128"))]
            fn to_unsigned(value: $float) -> u128 {
                let high = (value * (1.0 / power_of_two(64))) as u64;
                let low = (value - high as $float * power_of_two(64)) as u64;
                if high == u64::MAX { u128::MAX } else { u128::from(high) << 64 | u128::from(low) }
            }

            #[unsafe(export_name = concat!("hipr_", stringify!($float), "_to_i128"))]
            fn to_signed(value: $float) -> i128 {
                let magnitude = to_unsigned(value.abs());
                if value < 0.0 { 0i128.saturating_sub_unsigned(magnitude) } else { 0i128.saturating_add_unsigned(magnitude) }
            }
        }
    };
}

wide_conversions!(single: f32, u32);
wide_conversions!(double: f64, u64);
