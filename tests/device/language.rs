//! Tests of ordinary Rust in kernels. Each expected value is a literal, or comes from the same function run on the
//! host.

mod macros;
mod ordinary;

use hipr::prelude::*;
use hipr_suite::Random;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
    pub enum Shape {
        Point,
        Square(u32),
        Box { sides: [u16; 3], hollow: bool },
    }

    pub trait Measure {
        fn measure(&self) -> Option<u64>;
    }

    impl Measure for Shape {
        fn measure(&self) -> Option<u64> {
            match *self {
                Self::Point | Self::Box { hollow: true, .. } => None,
                Self::Square(side) => Some(u64::from(side).pow(2)),
                Self::Box { sides, .. } => Some(sides.iter().map(|&side| u64::from(side)).product()),
            }
        }
    }

    #[kernel]
    pub fn measure(shapes: &[Shape], sizes: Disjoint<u64>, grown: Disjoint<Shape>) {
        for (i, size, grown) in sizes.zip(grown) {
            *size = shapes[i].measure().unwrap_or(u64::MAX);
            *grown = match shapes[i] {
                Shape::Point => Shape::Square(1),
                Shape::Square(side) => Shape::Box { sides: [side as u16; 3], hollow: side % 2 == 0 },
                Shape::Box { .. } => Shape::Point,
            };
        }
    }

    const CRC: [u32; 256] = {
        let (mut table, mut byte) = ([0; 256], 0);
        while byte < 256 {
            let (mut crc, mut bit) = (byte as u32, 0);
            while bit < 8 {
                crc = if crc & 1 == 1 { 0xedb8_8320 ^ (crc >> 1) } else { crc >> 1 };
                bit += 1;
            }
            table[byte] = crc;
            byte += 1;
        }
        table
    };
    static NAMES: [&str; 3] = ["zero", "one", "three"];

    #[kernel]
    pub fn checksum(text: &[u8], out: Disjoint<[u32; 2]>) {
        for (i, out) in out {
            let crc = !text.iter().fold(!0, |crc: u32, &byte| CRC[usize::from(crc as u8 ^ byte)] ^ (crc >> 8));
            *out = [crc, NAMES[i].bytes().map(u32::from).sum()];
        }
    }

    fn digit(byte: u8) -> Result<u32, u8> {
        char::from(byte).to_digit(10).ok_or(byte)
    }

    macro_rules! bounded {
        ($value:expr) => {
            $value % 1000
        };
    }

    /// Exercises slice methods, iterators, closures, `Option`, `Result` and a local array.
    pub fn digest(row: &[u8; 16]) -> [u32; 6] {
        let mut sorted = *row;
        for end in 1..sorted.len() {
            let at = sorted[..end].partition_point(|&other| other <= sorted[end]);
            (at..end).rev().for_each(|i| sorted.swap(i, i + 1));
        }
        let number: Result<u32, u8> = row.iter().take(3).try_fold(0, |number, &byte| Ok(number * 10 + digit(byte)?));
        [
            sorted[8].into(),
            row.windows(2).filter(|pair| pair[0] < pair[1]).count() as u32,
            row.iter().position(|&byte| byte == sorted[15]).map_or(99, |at| at as u32),
            number.unwrap_or_else(|byte| 1000 + u32::from(byte)),
            bounded!(row.chunks(5).zip(1..).map(|(chunk, weight)| weight * u32::from(chunk[0])).sum::<u32>() + 7),
            sorted.binary_search(&b'5').is_ok().into(),
        ]
    }

    #[kernel]
    pub fn digests(rows: &[[u8; 16]], out: Disjoint<[u32; 6]>) {
        out.into_iter().for_each(|(i, out)| *out = digest(&rows[i]));
    }

    #[kernel]
    pub fn compare_copy_fill(a: &[u8], b: &[u8], equal: Cells<u32>, copy: Disjoint<[u8; 512]>) {
        for (_, copy) in copy {
            equal.set(0, (a == b).into());
            let half = a.len() / 2;
            copy[..half].copy_from_slice(&a[..half]);
            copy[half..].fill(b[0]);
        }
    }

    #[kernel]
    pub fn wide_to_float(signed: &[i128], unsigned: &[u128], singles: Disjoint<[f32; 2]>, doubles: Disjoint<[f64; 2]>) {
        for (i, singles, doubles) in singles.zip(doubles) {
            *singles = [signed[i] as f32, unsigned[i] as f32];
            *doubles = [signed[i] as f64, unsigned[i] as f64];
        }
    }

    pub fn arithmetic([a, b, c]: [f32; 3]) -> [f32; 7] {
        [a * b + c, a.mul_add(b, c), a % b, a / b, a.abs().sqrt(), a.floor(), (a as i32) as f32]
    }

    #[kernel]
    pub fn floats(inputs: &[[f32; 3]], out: Disjoint<[f32; 7]>) {
        for (i, out) in out {
            *out = arithmetic(inputs[i]);
        }
    }

    fn sum_to(n: u32, next: &[fn(u32) -> u32; 2]) -> u32 {
        core::hint::black_box(next)[usize::from(n > 0)](n)
    }

    const STEPS: [fn(u32) -> u32; 2] = [|_| 0, |n| n + core::hint::black_box(sum_to(n - 1, &STEPS))];

    // SAFETY: the recursion is at most 40 steps deep and each frame holds a few words, so the declared stack is enough.
    #[kernel(block = 1, unsafe(stack = 12288))]
    pub fn recurse(n: u32, out: Cells<u32>) {
        out.set(0, sum_to(n.min(40), &STEPS));
    }

    /// A kernel may have any name that a function may.
    #[kernel]
    pub fn memset(value: u8, out: Disjoint<u8>) {
        out.into_iter().for_each(|(_, out)| *out = value);
    }

    macro_rules! scaling_kernel {
        ($name:ident, $factor:expr) => {
            #[kernel]
            pub fn $name(values: Disjoint<u32>) {
                values.into_iter().for_each(|(_, value)| *value = *value * $factor + 1);
            }
        };
    }
    scaling_kernel!(triple, 1 + 2);

    pub mod nested {
        use hipr::prelude::*;

        #[kernel]
        pub fn memset(out: Disjoint<u8>) {
            out.into_iter().for_each(|(_, out)| *out = super::NAMES.len() as u8);
        }
    }
}

#[test]
fn enums_and_traits_work() -> hipr::Result<()> {
    use kernels::Shape;
    let gpu = Device::best()?;
    let solid = Shape::Box { sides: [2, 3, 60000], hollow: false };
    let shapes = gpu.upload(&[Shape::Point, Shape::Square(70001), solid])?;
    let mut sizes = gpu.zeros(3)?;
    let mut grown = gpu.upload(&[solid; 3])?;
    kernels::measure(&shapes, &mut sizes, &mut grown).launch(&gpu)?;
    assert_eq!(sizes.to_vec()?, [u64::MAX, 4_900_140_001, 360_000]);
    assert_eq!(grown.to_vec()?, [Shape::Square(1), Shape::Box { sides: [4465; 3], hollow: false }, Shape::Point]);
    Ok(())
}

#[test]
fn constant_tables_work() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(3)?;
    kernels::checksum(&gpu.upload(b"123456789")?, &mut out).launch(&gpu)?;
    // The published check value of CRC-32.
    assert_eq!(out.to_vec()?, [448, 322, 536].map(|letters| [0xcbf4_3926, letters]));
    Ok(())
}

#[test]
fn slices_iterators_and_closures_work() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let rows: Vec<[u8; 16]> = Random::new(1).values(300);
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|byte| b'0' + byte % 12)).collect();
    let mut out = gpu.zeros(rows.len())?;
    kernels::digests(&gpu.upload(&rows)?, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, rows.iter().map(kernels::digest).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn slices_of_run_time_length_compare_copy_and_fill() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let a: Vec<u8> = Random::new(2).values(512);
    for last_differs in [false, true] {
        let mut b = a.clone();
        b[511] ^= u8::from(last_differs);
        let mut equal = gpu.upload(&[7])?;
        let mut copy = gpu.zeros(1)?;
        kernels::compare_copy_fill(&gpu.upload(&a)?, &gpu.upload(&b)?, &mut equal, &mut copy).launch(&gpu)?;
        assert_eq!(equal.to_vec()?, [u32::from(!last_differs)]);
        assert_eq!(copy.to_vec()?[0][..], [&a[..256], &[a[0]; 256]].concat());
    }
    Ok(())
}

#[test]
fn integers_of_128_bits_convert_to_floats() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (signed, unsigned) = ([-(1i128 << 100), i128::MAX, -3], [u128::MAX, (1 << 90) + (1 << 66) + 1, 0]);
    let (mut singles, mut doubles) = (gpu.zeros(3)?, gpu.zeros(3)?);
    kernels::wide_to_float(&gpu.upload(&signed)?, &gpu.upload(&unsigned)?, &mut singles, &mut doubles).launch(&gpu)?;
    assert_eq!(singles.to_vec()?, [0, 1, 2].map(|i| [signed[i] as f32, unsigned[i] as f32]));
    assert_eq!(doubles.to_vec()?, [0, 1, 2].map(|i| [signed[i] as f64, unsigned[i] as f64]));
    Ok(())
}

#[test]
fn floats_mean_what_they_mean_on_the_host() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let unfused = [1.0 + f32::EPSILON, 1.0 - f32::EPSILON, -1.0];
    let mut inputs = vec![unfused, [1e30, 3.0, 0.0], [1e-40, 0.5, 1e-42], [-7.5, 2.0, 1.0]];
    inputs.extend(Random::new(3).values::<[f32; 3]>(500));
    let mut out = gpu.zeros(inputs.len())?;
    kernels::floats(&gpu.upload(&inputs)?, &mut out).launch(&gpu)?;
    let bits = |values: [f32; 7]| values.map(|value| if value.is_nan() { u32::MAX } else { value.to_bits() });
    for (input, out) in inputs.into_iter().zip(out.to_vec()?) {
        assert_eq!(bits(out), bits(kernels::arithmetic(input)), "for {input:?}");
    }
    Ok(())
}

#[test]
fn a_declared_stack_allows_recursion_through_a_function_pointer() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(1)?;
    kernels::recurse(40, &mut out).blocks(1).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [820]);
    Ok(())
}

#[test]
fn kernels_can_share_a_name_with_each_other_and_with_the_c_library() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(2)?;
    kernels::memset(9, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [9, 9]);
    kernels::nested::memset(&mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [3, 3]);
    Ok(())
}

macro_rules! bare_kernel {
    ($name:ident, $ty:ty, $factor:expr) => {
        #[kernel]
        fn $name(values: Disjoint<$ty>) {
            values.into_iter().for_each(|(_, value)| *value = *value * $factor + 1);
        }
    };
}
bare_kernel!(quintuple, u32, 2 + 3);

#[test]
fn macros_can_write_kernels() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut values = gpu.upload(&[10])?;
    kernels::triple(&mut values).launch(&gpu)?;
    quintuple(&mut values).launch(&gpu)?;
    assert_eq!(values.to_vec()?, [156]);
    Ok(())
}
