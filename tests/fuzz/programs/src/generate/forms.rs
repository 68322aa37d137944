//! The operations that expressions are made of. Each is a *form*: Rust source with holes for the generator to fill.
//! Only those in [`CHECKS`] can panic.
//!
//! | Hole | Is filled with |
//! |---|---|
//! | `$x` | An expression of the result's type |
//! | `$u32`, `$bool` and the like | An expression of that type |
//! | `$int`, `$any` | An expression of some integer type, or of some stored type |
//! | `#T`, `#U`, `#S` | The result's type, and the unsigned and signed types of its width |
//! | `#BITS` | That width |
//! | `#SHIFT` | A constant below the width |
//! | `#DIVISOR` | A constant from 2 to 127 |
//! | `#INDEX` | A constant index into an array of a row |

/// A table of forms, from which one is picked at random.
pub type Forms = &'static [&'static str];

pub const ARITHMETIC: Forms = &[
    "$x.wrapping_add($x)",
    "$x.wrapping_sub($x)",
    "$x.wrapping_mul($x)",
    "$x.wrapping_mul($x).wrapping_add($x)",
    "$x.wrapping_add($x.wrapping_mul($x))",
    "$x.wrapping_mul($x).wrapping_add($x.wrapping_mul($x))",
    "$x.wrapping_add($x).wrapping_add($x)",
    "($x << #SHIFT).wrapping_add($x)",
    "($x.wrapping_mul($x) >> #SHIFT)",
    "((($x as i128).wrapping_mul($x as i128) >> (#BITS % 128)) as #T)",
];

pub const DIVISION: Forms = &[
    "$x.checked_div($x).unwrap_or(0)",
    "$x.checked_rem($x).unwrap_or(0)",
    "$x.wrapping_div($x | 1)",
    "($x / $x.max(1))",
    "($x % $x.max(1))",
    "$x.wrapping_rem_euclid($x | 1)",
    "($x / #DIVISOR)",
    "($x % #DIVISOR)",
];

pub const BITWISE: Forms = &[
    "($x & $x)",
    "($x | $x)",
    "($x ^ $x)",
    "($x | !$x)",
    "(!$x | $x)",
    "($x & !$x)",
    "(!($x ^ $x))",
    "($x & $x | $x)",
    "($x << #SHIFT | $x)",
    "({ let mask = $x; $x & mask | $x & !mask })",
];

/// Shifts and rotations. The first two must be the single shifts by a constant, since the generator also picks from
/// just those.
pub const SHIFTS: Forms = &[
    "($x << #SHIFT)",
    "($x >> #SHIFT)",
    "($x << #SHIFT >> #SHIFT)",
    "($x << #SHIFT | $x >> #SHIFT)",
    "$x.wrapping_shl($u32)",
    "$x.wrapping_shr($u32)",
    "$x.unbounded_shr($u32)",
    "$x.checked_shl($u32).unwrap_or(0)",
    "({ let n = $x as #U; if n < #BITS { $x << n } else { 0 } })",
    "({ let n = $int as u64; if n >= #BITS { 0 } else { $x >> n } })",
    "($x.wrapping_shr($u32) & (1 as #T).wrapping_shl($u32).wrapping_sub(1))",
    "$x.rotate_left($u32)",
    "$x.rotate_right(#SHIFT)",
];

/// Counts of bits, and reversals of bits and bytes.
pub const COUNTS: Forms = &[
    "($int.count_ones() as #T)",
    "($int.leading_zeros() as #T)",
    "($int.trailing_zeros() as #T)",
    "($x.leading_ones() as #T)",
    "($x.checked_ilog2().unwrap_or($u32) as #T)",
    "$x.swap_bytes()",
    "$x.reverse_bits()",
];

/// Operations that depend on the order of integers, such as `min`, saturation and absolute values.
pub const ORDER: Forms = &[
    "$x.min($x)",
    "$x.max($x)",
    "$x.min($x).max($x)",
    "$x.max($x).min($x)",
    "$x.saturating_add($x)",
    "$x.saturating_sub($x)",
    "$x.midpoint($x)",
    "($x.abs_diff($x) as #T)",
    "(($x as #S).wrapping_abs() as #T)",
    "(($x as #S).signum() as #T)",
    "($x.cmp(&$x) as #T)",
    "#T::try_from($int).unwrap_or($x)",
];

/// Operations with a carry or an overflow. The first four must be those that use a `bool` as a number, since the
/// generator also picks from just those.
pub const CARRIES: Forms = &[
    "$x.wrapping_add($bool as #T)",
    "$x.wrapping_sub($bool as #T)",
    "$x.wrapping_sub($x).wrapping_sub($bool as #T)",
    "($x & ($bool as #T).wrapping_neg())",
    "$x.checked_add($x).unwrap_or($x)",
    "$x.checked_sub($x).unwrap_or($x)",
    "$x.checked_mul($x).unwrap_or($x)",
    "$x.saturating_mul($x)",
    "({ let (sum, carry) = $x.overflowing_add($x); sum ^ $x.wrapping_add(carry as #T) })",
    "({ let (rest, borrow) = $x.overflowing_sub($x); rest ^ $x.wrapping_sub(borrow as #T) })",
];

/// Operations that make a `u32` from packed values, or from the bits of a float that is not a NaN.
pub const PACKED: Forms = &[
    "Vector::from($u32.to_le_bytes()).dot_add(Vector::from($u32.to_le_bytes()), $u32)",
    "(Vector4::new($i8, $i8, $i8, $i8).dot_add(Vector4::splat($i8), $i32) as u32)",
    "(Vector2::new($i16, $i16).saturating_dot_add(Vector2::new($i16, $i16), $i32) as u32)",
    "Vector2::new($u16, $u16).dot_add(Vector2::new($u16, $u16), $u32)",
    "(hipr::I4x8($u32).dot_add(hipr::I4x8($u32), $i32) as u32)",
    "hipr::U4x8($u32).saturating_dot_add(hipr::U4x8($u32), $u32)",
    "u32::from_le_bytes(Vector::from($u32.to_le_bytes()).wrapping_sub(Vector::from($u32.to_le_bytes())).to_array())",
    "hipr::byte_permute($u32, $u32, $u32)",
    "$u32.mul24($u32)",
    "($i32.mul_high($i32) as u32)",
    "$i32.abs_diff_add($i32, $u32)",
    "({ let x = $f32; if x.is_nan() { 1 } else { x.to_bits() } })",
    "({ let x = $f64; if x.is_nan() { 1 } else { (x.to_bits() >> 32) as u32 } })",
    "({ let x = $f16; if x.is_nan() { 1 } else { x.to_bits() as u32 } })",
];

pub const FLOAT_ARITHMETIC: Forms = &[
    "($x + $x)",
    "($x - $x)",
    "($x - $x)",
    "($x * $x)",
    "($x * $x)",
    "($x / $x)",
    "($x * $x + $x)",
    "$x.mul_add($x, $x)",
];

/// Functions of `f32` and `f64`. None of them copies the sign of a NaN or makes a signalling NaN.
pub const FLOAT_FUNCTIONS: Forms = &[
    "$x.sqrt()",
    "$x.recip()",
    "$x.floor()",
    "$x.ceil()",
    "$x.trunc()",
    "$x.fract()",
    "$x.round()",
    "$x.round_ties_even()",
    "$x.signum()",
    "$x.clamp(0.0, 1.0)",
    "$x.clamp(-2.0, 8.5)",
    "$x.copysign({ let sign = $any as #T; if sign.is_nan() { 1.0 } else { sign } })",
    "({ let x = #T::from_bits($int as #U); if x.is_nan() { #T::NAN } else { x } })",
    "({ let x = $x; let y = $x; if x < y { x } else { y } })",
    "({ let x = $x; let y = $x; if x >= y { x } else { y } })",
];

pub const LOGIC: Forms = &[
    "($bool ^ $bool)",
    "($bool != $bool)",
    "($bool & $bool)",
    "($bool | $bool)",
    "($bool && $bool)",
    "($bool || $bool)",
    "($bool == $bool)",
];

/// Tests of a value's bits, of its floating-point class, or of overflow.
pub const TESTS: Forms = &[
    "($int & 1 == 0)",
    "($int & 4 != 0)",
    "($int >> 7 != 0)",
    "($u32.count_ones() == 1)",
    "$f32.is_nan()",
    "$f32.is_finite()",
    "$f64.is_normal()",
    "$u64.overflowing_add($u64).1",
    "$i32.overflowing_mul($i32).1",
];

/// Integer operations that can panic, some only if overflow checks are on. Each reports the kernel's own line.
pub const CHECKS: Forms = &[
    "($x + $x)",
    "($x - $x)",
    "($x * $x)",
    "($x / $x)",
    "($x % $x)",
    "($x << ($u8 >> 2))",
    "$x.checked_add($x).unwrap()",
    "#T::try_from($int).unwrap()",
    "row.#T[$u8 as usize % 9]",
    "(row.#T[#INDEX..][$u8 as usize % 4])",
];

/// The associative operators on `a` and `b` that a reduction or a scan can use. The first four must be the method
/// calls, since the generator also picks from just those.
pub const ASSOCIATIVE: Forms = &["a.wrapping_add(b)", "a.wrapping_mul(b)", "a.min(b)", "a.max(b)", "a ^ b", "a | b"];
