//! The table of integer arithmetic.

use super::operation::{Implicit, Operation};
use super::syntax::Place;
use super::value::Type::{self, I32, Mask, U32, U64};
use super::wave::VCC;

/// Makes an operation from integers to an integer.
fn int(function: impl Fn([i64; 4]) -> i64 + Copy + Send + Sync + 'static) -> Operation {
    Operation::with_fast_path(
        || [U32, U32],
        move |[a, b, c, d], _| function([a as i64, b as i64, c as i64, d as i64]) as u64,
    )
}

/// Makes an operation from integers to a lane mask.
fn test(function: impl Fn([i64; 4]) -> bool + Copy + Send + Sync + 'static) -> Operation {
    int(move |sources| function(sources).into()).result(Mask)
}

/// Shifts right logically, filling with zeros.
fn shift_right(value: i64, by: i64) -> i64 {
    (value as u64 >> by) as i64
}

/// Extracts the `width` bits of `value` from `offset` up, and sign-extends them if `signed`.
fn field(value: i64, offset: i64, width: i64, signed: bool) -> i64 {
    let spare = 64 - width.min(64);
    match (width, signed) {
        (0, _) => 0,
        (_, true) => value >> offset << spare >> spare,
        (_, false) => shift_right(shift_right(value, offset) << spare, spare),
    }
}

/// Iterates over the elements that are packed in a dword, each `width` bits wide, from the lowest.
fn parts(word: i64, width: i64, signed: bool) -> impl Iterator<Item = i64> {
    (0..32 / width).map(move |index| field(word, index * width, width, signed))
}

/// Makes a dot product of the `width`-bit elements of two dwords, plus a third source.
fn dot(width: i64, signed: bool) -> Operation {
    // The fourth source has a bit for each of the two factors that is signed. In the `iu` forms the modifiers set it.
    let to = if signed { I32 } else { U32 };
    int(move |[a, b, c, signs]| {
        c + parts(a, width, signs & 1 != 0).zip(parts(b, width, signs & 2 != 0)).map(|(a, b)| a * b).sum::<i64>()
    })
    .sources(to)
    .result(to)
    .implicit(3, Implicit::Place(Place::Integer(if signed { 3 } else { 0 })))
}

/// Makes `v_sad`: the sum of the absolute differences of the `width`-bit elements of two dwords, plus a third source.
fn differences(width: i64) -> Operation {
    int(move |[a, b, c, _]| {
        c + parts(a, width, false).zip(parts(b, width, false)).map(|(a, b)| (a - b).abs()).sum::<i64>()
    })
    .sources(U32)
    .result(U32)
}

/// `v_perm_b32`: each byte of `selectors` chooses one of the 8 bytes of `high` and `low`, the sign of one of their
/// halves, 0 or 0xff.
fn permute_bytes([high, low, selectors, _]: [i64; 4]) -> i64 {
    let bytes = high << 32 | low;
    let pick = |selector| match selector {
        0..8 => field(bytes, 8 * selector, 8, false),
        8..12 => field(bytes, 16 * (selector - 8) + 15, 1, true) & 0xff,
        12 => 0,
        _ => 0xff,
    };
    parts(selectors, 8, false).enumerate().map(|(index, selector)| pick(selector) << (8 * index)).sum()
}

/// `v_bitop3`: any bitwise function of three sources. `table` has one bit for each combination of their bits.
fn truth_table([a, b, c, table]: [i64; 4]) -> i64 {
    let literal = |value: i64, wanted: i64| if wanted == 0 { !value } else { value };
    let term = |row: i64| literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1);
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |sum, row| sum | term(row))
}

/// Looks up the integer operation `stem`, whose result has the type `to` and whose sources have the type `from`.
pub(super) fn find(stem: &str, to: Type, from: Type) -> Option<Operation> {
    let bits = i64::from(from.bits());
    let top = bits - 1;
    let signed = matches!(from, Type::I16 | I32 | Type::I64);
    // Flipping the top bit makes a signed comparison of 64 bits an unsigned one.
    let order = if from == U64 { i64::MIN } else { 0 };
    let leading = move |a: i64| if a == 0 { -1 } else { i64::from(a.leading_zeros()) - (64 - bits) };
    let vcc = Implicit::Place(Place::Scalar(VCC));
    let lane = Implicit::Place(Place::Lane);
    Some(match stem {
        "mov" | "accvgpr_read" | "accvgpr_write" | "accvgpr_mov" | "cvt" | "sext" => int(|[a, ..]| a),
        "sext_i32_i8" => int(|[a, ..]| a as i8 as i64),
        "cndmask" => int(|[a, b, c, _]| a ^ ((a ^ b) & -c)).source(2, Mask).implicit(2, vcc),

        "add" => int(|[a, b, ..]| a.wrapping_add(b)),
        "sub" => int(|[a, b, ..]| a.wrapping_sub(b)),
        "subrev" => int(|[a, b, ..]| b - a),
        "add_co" | "sub_co" | "subrev_co" => find(stem.strip_suffix("_co")?, to, from)?.carries(),
        "add3" => int(|[a, b, c, _]| a + b + c),
        "addc_co" | "add_co_ci" => find("add3", to, from)?.source(2, Mask).carries(),
        "subb_co" | "sub_co_ci" => int(|[a, b, c, _]| a - b - c).source(2, Mask).carries(),
        "subbrev_co" | "subrev_co_ci" => int(|[a, b, c, _]| b - a - c).source(2, Mask).carries(),
        "abs" => int(|[a, ..]| a.abs()),
        "absdiff" => int(|[a, b, ..]| i64::from((a - b) as i32).abs()),

        "mul" | "mul_lo" => int(|[a, b, ..]| a.wrapping_mul(b)),
        "mul_hi" => int(|[a, b, ..]| a.wrapping_mul(b) >> 32),
        "mad" | "mad_legacy" | "mad_co" => {
            let mad = int(|[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c)).source(2, to);
            match to {
                U64 => mad.flag(test(|[a, b, c, _]| (a.wrapping_mul(b) as u64).overflowing_add(c as u64).1)),
                Type::I64 => mad.flag(test(|[a, b, c, _]| i128::from(a * b) + i128::from(c) < 0)),
                _ => mad,
            }
        }
        "sad" => differences(bits),
        "sad_u8" => differences(8),
        "dot2" => dot(16, signed),
        "dot4_i32_i8" | "dot4_i32_iu8" | "dot4_u32_u8" => dot(8, stem.contains("i32")),
        "dot8_i32_i4" | "dot8_i32_iu4" | "dot8_u32_u4" => dot(4, stem.contains("i32")),
        "dot2c" | "dot4c_i32_i8" | "dot8c_i32_i4" => {
            let width = 32 / stem[3..4].parse::<i64>().ok()?;
            int(move |[a, b, c, _]| {
                c + parts(a, width, true).zip(parts(b, width, true)).map(|(a, b)| a * b).sum::<i64>()
            })
            .sources(I32)
            .implicit(2, Implicit::Result)
        }
        "lerp_u8" => int(|[a, b, c, _]| {
            let sums = parts(a, 8, false).zip(parts(b, 8, false)).zip(parts(c, 8, false));
            sums.enumerate().map(|(index, ((a, b), c))| (a + b + (c & 1)) >> 1 << (8 * index)).sum()
        }),

        "min" => int(|[a, b, ..]| a.min(b)),
        "max" => int(|[a, b, ..]| a.max(b)),
        "min3" => int(|[a, b, c, _]| a.min(b).min(c)),
        "max3" => int(|[a, b, c, _]| a.max(b).max(c)),
        "med3" => int(|[a, b, c, _]| a.min(b).max(a.max(b).min(c))),
        "minmax" => int(|[a, b, c, _]| a.min(b).max(c)),
        "maxmin" => int(|[a, b, c, _]| a.max(b).min(c)),

        "not" => int(|[a, ..]| !a),
        "and" => int(|[a, b, ..]| a & b),
        "or" => int(|[a, b, ..]| a | b),
        "xor" => int(|[a, b, ..]| a ^ b),
        "nand" => int(|[a, b, ..]| !(a & b)),
        "nor" => int(|[a, b, ..]| !(a | b)),
        "xnor" => int(|[a, b, ..]| !(a ^ b)),
        "andn1" | "and_not0" => int(|[a, b, ..]| !a & b),
        "andn2" | "and_not1" => int(|[a, b, ..]| a & !b),
        "orn1" | "or_not0" => int(|[a, b, ..]| !a | b),
        "orn2" | "or_not1" => int(|[a, b, ..]| a | !b),
        "or3" => int(|[a, b, c, _]| a | b | c),
        "xor3" => int(|[a, b, c, _]| a ^ b ^ c),
        "and_or" => int(|[a, b, c, _]| a & b | c),
        "xad" => int(|[a, b, c, _]| (a ^ b) + c),
        "bfi" => int(|[a, b, c, _]| a & b | !a & c),
        "bitop3" => int(truth_table),

        "lshl" => int(move |[a, b, ..]| a << (b & top)).source(1, U32),
        "lshr" => int(move |[a, b, ..]| shift_right(a, b & top)).source(1, U32),
        "ashr" => int(move |[a, b, ..]| a >> (b & top)).source(1, U32),
        "lshlrev" | "lshrrev" | "ashrrev" => match stem {
            "lshlrev" => int(move |[a, b, ..]| b << (a & top)),
            "lshrrev" => int(move |[a, b, ..]| shift_right(b, a & top)),
            _ => int(move |[a, b, ..]| b >> (a & top)),
        }
        .source(0, if bits == 64 { U32 } else { from }),
        "lshl_add" => int(move |[a, b, c, _]| (a << (b & top)).wrapping_add(c)).source(1, U32),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            let by: i64 = stem[4..5].parse().ok()?;
            int(move |[a, b, ..]| (a << by) + b)
        }
        "add_lshl" => int(|[a, b, c, _]| (a + b) << (c & 31)),
        "lshl_or" => int(|[a, b, c, _]| a << (b & 31) | c),
        "alignbit" => int(|[a, b, c, _]| (a << 32 | b) >> (c & 31)),
        "alignbyte" => int(|[a, b, c, _]| (a << 32 | b) >> (8 * (c & 3))),
        "ashr_pk_i8" | "ashr_pk_u8" => {
            let (low, high) = if stem == "ashr_pk_i8" { (-128, 127) } else { (0, 255) };
            let byte = move |value: i64, by: i64| (value >> (by & 31)).max(low).min(high) & 0xff;
            int(move |[a, b, c, _]| byte(a, c) | byte(b, c) << 8).result(Type::U16)
        }

        "bfe" => int(move |[a, b, c, _]| field(a, b & 31, c & 31, signed)),
        // The scalar unit takes the offset and the width in one source.
        "bfe_packed" => int(move |[a, b, ..]| field(a, b & top, b >> 16 & 0x7f, signed)).source(1, U32),
        "bfm" => int(move |[a, b, ..]| !(-1 << (a & top)) << (b & top)).sources(U32),
        "bitset0" => int(move |[a, b, ..]| b & !(1 << (a & top))).source(0, U32).implicit(1, Implicit::Result),
        "bitset1" => int(move |[a, b, ..]| b | 1 << (a & top)).source(0, U32).implicit(1, Implicit::Result),
        "bfrev" | "brev" => int(move |[a, ..]| shift_right(a.reverse_bits(), 64 - bits)),
        "perm" => int(permute_bytes),
        "pack_ll" | "pack_lh" | "pack_hl" | "pack_hh" => {
            let [low, high] = [5, 6].map(|index| if stem.as_bytes()[index] == b'h' { 16 } else { 0 });
            int(move |[a, b, ..]| a >> low & 0xffff | b >> high << 16).sources(U32)
        }
        "cvt_pk" => {
            let (low, high) = to.range().into_inner();
            int(move |[a, b, ..]| a.max(low).min(high) & 0xffff | b.max(low).min(high) << 16).result(U32)
        }
        "sat_pk_u8" => int(|[a, ..]| parts(a, 16, true).enumerate().map(|(i, a)| a.clamp(0, 255) << (8 * i)).sum())
            .sources(U32)
            .result(Type::U16),

        "bcnt" => int(|[a, b, ..]| i64::from(a.count_ones()) + b),
        "bcnt1" => int(|[a, ..]| a.count_ones().into()),
        "bcnt0" => int(move |[a, ..]| bits - i64::from(a.count_ones())),
        "ffbh" | "flbit" | "cls" if signed => int(move |[a, ..]| leading(a ^ a >> 63)),
        "ffbh" | "flbit" | "clz" => int(move |[a, ..]| leading(a)),
        "ffbl" | "ff1" | "ctz" => int(|[a, ..]| if a == 0 { -1 } else { a.trailing_zeros().into() }),
        "mbcnt_lo" => int(|[a, b, lane, _]| i64::from((a & !(-1 << lane)).count_ones()) + b).implicit(2, lane),
        "mbcnt_hi" => int(|[a, b, lane, _]| i64::from((a << 32 & !(-1 << lane)).count_ones()) + b).implicit(2, lane),

        "cmp_eq" => test(|[a, b, ..]| a == b),
        "cmp_ne" | "cmp_lg" => test(|[a, b, ..]| a != b),
        "cmp_lt" => test(move |[a, b, ..]| a ^ order < b ^ order),
        "cmp_le" => test(move |[a, b, ..]| a ^ order <= b ^ order),
        "cmp_gt" => test(move |[a, b, ..]| a ^ order > b ^ order),
        "cmp_ge" => test(move |[a, b, ..]| a ^ order >= b ^ order),
        "bitcmp0" => test(move |[a, b, ..]| a >> (b & top) & 1 == 0).source(1, U32),
        "bitcmp1" => test(move |[a, b, ..]| a >> (b & top) & 1 == 1).source(1, U32),
        _ => return None,
    })
}
