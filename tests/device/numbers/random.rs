//! Tests the generator against its published vectors, the textbook formulas and the distributions' own properties.

use std::f64::consts::{SQRT_2, TAU};

use hipr::Result;
use hipr::prelude::*;
use hipr::random::rand_core::SeedableRng;
use hipr::random::{Philox, philox4x32_10};
use hipr_suite::{Random, is_hardware};

#[hipr::module]
mod kernels {
    use hipr::prelude::*;
    use hipr::random::rand_core::Rng;
    use hipr::random::{Philox, philox4x32_10};

    #[kernel(block = 32)]
    pub fn blocks(counters: &[[u32; 4]], keys: &[[u32; 2]], out: Disjoint<[u32; 4]>) {
        for (i, out) in out {
            *out = philox4x32_10(counters[i], keys[i]);
        }
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
    pub struct Draws {
        pub word: u32,
        pub long: u64,
        pub singles: [f32; 7],
        pub double: f64,
        pub bytes: [u8; 5],
    }

    #[kernel(block = 64)]
    pub fn uniform(skips: &[u64], states: Disjoint<Philox>, out: Disjoint<Draws>) {
        for (i, rng, out) in states.zip(out) {
            rng.skip(skips[i]);
            (out.word, out.long) = (rng.next_u32(), rng.next_u64());
            (out.singles, out.double) = (rng.uniform(), rng.uniform());
            rng.fill_bytes(&mut out.bytes);
        }
    }

    /// It is marked `fma`, which must not change a draw.
    #[kernel(block = 64, fma)]
    pub fn normal(starts: &[Philox], singles: Disjoint<[f32; 2]>, doubles: Disjoint<[f64; 2]>) {
        for (i, singles, doubles) in singles.zip(doubles) {
            (*singles, *doubles) = ({ starts[i] }.normal(), { starts[i] }.normal());
        }
    }
}

/// The counter, the key and the result in each `philox4x32 10` line of `tests/kat_vectors`, from D. E. Shaw Research's
/// Random123.
const KNOWN_ANSWERS: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

/// The word that is `ahead` words after `rng`'s position, by the documented layout of the counter.
fn word(rng: Philox, ahead: u64) -> u32 {
    let position = rng.position().wrapping_add(ahead);
    let counter = [position / 4, (position / 4) >> 32, rng.stream(), rng.stream() >> 32].map(|part| part as u32);
    philox4x32_10(counter, [rng.seed() as u32, (rng.seed() >> 32) as u32])[position as usize % 4]
}

/// The 64 bits of two words, of which the first is `ahead` words after `rng`'s position.
fn long(rng: Philox, ahead: u64) -> u64 {
    u64::from(word(rng, ahead)) + (u64::from(word(rng, ahead + 1)) << 32)
}

fn skipped(mut rng: Philox, words: u64) -> Philox {
    rng.skip(words);
    rng
}

/// Finds a generator whose next four words are `words`, by running the rounds backwards under one seed after another.
fn generator_of(words: [u32; 4]) -> Philox {
    // Returns the word whose product with `multiplier` has the low half `low`, and that product's high half.
    let divide = |low: u32, multiplier: u32| {
        let word = low.wrapping_mul(multiplier.wrapping_pow((1 << 31) - 1));
        (word, word.mul_high(multiplier))
    };
    let under_seed = |seed: u32| {
        let counter = (0..10u32).rev().fold(words, |[a, b, c, d], round| {
            let key = [seed.wrapping_add(round.wrapping_mul(0x9e3779b9)), round.wrapping_mul(0xbb67ae85)];
            let ((first, first_high), (third, third_high)) = (divide(d, 0xd2511f53), divide(b, 0xcd9e8d57));
            [first, a ^ third_high ^ key[0], third, c ^ first_high ^ key[1]]
        });
        let [block, stream] = [0, 2].map(|i| u64::from(counter[i]) | u64::from(counter[i + 1]) << 32);
        Some(skipped(Philox::new(seed.into(), stream), block.checked_mul(4)?))
    };
    let rng = (0..).find_map(under_seed).unwrap();
    assert_eq!({ rng }.uniform::<[u32; 4]>(), words);
    rng
}

/// Generators whose next words are the least, the greatest, and those on each side of an eighth of a turn.
fn extremes() -> Vec<Philox> {
    let edges = (0..8u32).flat_map(|eighth| [eighth << 29, (eighth << 29).wrapping_sub(1)]);
    let pairs = edges.flat_map(|angle| [0, 1, 1 << 31, u32::MAX].map(|radius| (radius, angle)));
    let low = |high: u32| if high & 1 == 0 { 0 } else { u32::MAX };
    pairs.flat_map(|(a, b)| [[a, b, a, b], [low(a), a, low(b), b]]).map(generator_of).collect()
}

/// The first normal pair of each type that each of `starts` draws on the device.
fn normal_pairs(gpu: &Device, starts: &[Philox]) -> Result<(Vec<f32>, Vec<f64>)> {
    let (mut singles, mut doubles) = (gpu.zeros(starts.len())?, gpu.zeros(starts.len())?);
    kernels::normal(&gpu.upload(starts)?, &mut singles, &mut doubles).launch(gpu)?;
    Ok((singles.to_vec()?.into_flattened(), doubles.to_vec()?.into_flattened()))
}

#[test]
fn the_published_vectors_hold() -> Result<()> {
    let gpu = Device::best()?;
    let (counters, keys) = (KNOWN_ANSWERS.map(|row| row.0), KNOWN_ANSWERS.map(|row| row.1));
    let mut out = gpu.zeros(KNOWN_ANSWERS.len())?;
    kernels::blocks(&gpu.upload(&counters)?, &gpu.upload(&keys)?, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, KNOWN_ANSWERS.map(|row| row.2));
    for (counter, key, expected) in KNOWN_ANSWERS {
        assert_eq!(philox4x32_10(counter, key), expected);
    }
    Ok(())
}

#[test]
fn uniform_draws_take_the_documented_words_from_a_state_in_a_buffer() -> Result<()> {
    const TAKEN: u64 = 14;
    let gpu = Device::best()?;
    let mut random = Random::new(1);
    let mut expected: Vec<_> = (0..200).map(|_| Philox::new(random.bits(), random.bits())).collect();
    expected.extend(extremes());
    // Some skips end just before the counter's low word carries, and some just before the sequence repeats.
    let skip = |i: u64| match i {
        0..20 => (1 << 34) - i,
        20..40 => u64::MAX - (i - 20),
        40..200 => random.bits() >> random.below(64),
        _ => 0,
    };
    let first_skips: Vec<_> = (0..expected.len() as u64).map(skip).collect();
    let (mut states, mut out) = (gpu.upload(&expected)?, gpu.upload(&vec![Default::default(); expected.len()])?);
    for skips in [first_skips, vec![0; expected.len()], vec![1; expected.len()]] {
        kernels::uniform(&gpu.upload(&skips)?, &mut states, &mut out).launch(&gpu)?;
        for ((rng, found), skip) in expected.iter_mut().zip(out.to_vec()?).zip(skips) {
            let start = skipped(*rng, skip);
            let draws = kernels::Draws {
                word: word(start, 0),
                long: long(start, 1),
                singles: [3, 4, 5, 6, 7, 8, 9].map(|i| (word(start, i) / 256) as f32 / 16_777_216.0),
                double: (long(start, 10) / 2048) as f64 / 2f64.powi(53),
                bytes: long(start, 12).to_le_bytes()[..5].try_into().unwrap(),
            };
            assert_eq!(found, draws, "from {start:?}");
            *rng = skipped(start, TAKEN);
        }
        assert_eq!(states.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn uniform_floats_reach_zero_and_stop_below_one() {
    let (least, greatest) = (generator_of([0; 4]), generator_of([u32::MAX; 4]));
    assert_eq!(({ least }.uniform(), { greatest }.uniform()), (0f32, 1f32.next_down()));
    assert_eq!(({ least }.uniform(), { greatest }.uniform()), (0f64, 1f64.next_down()));
}

#[test]
fn normal_draws_follow_box_muller_and_have_the_hosts_bits() -> Result<()> {
    let gpu = Device::best()?;
    let mut starts = extremes();
    let count = if is_hardware(&gpu) { 1 << 20 } else { 2000 };
    starts.extend((0..count).map(|i| skipped(Philox::new(2, i), i % 4)));
    let (singles, doubles) = normal_pairs(&gpu, &starts)?;
    for ((&start, singles), doubles) in starts.iter().zip(singles.as_chunks::<2>().0).zip(doubles.as_chunks::<2>().0) {
        assert_eq!(singles.map(f32::to_bits), { start }.normal::<[f32; 2]>().map(f32::to_bits), "from {start:?}");
        assert_eq!(doubles.map(f64::to_bits), { start }.normal::<[f64; 2]>().map(f64::to_bits), "from {start:?}");

        let check = |found: [f64; 2], u: f64, turns: f64, tolerance: f64| {
            let length = (-2.0 * libm::log(u)).sqrt();
            let expected = [libm::cos(TAU * turns), libm::sin(TAU * turns)].map(|part| length * part);
            let is_close = (0..2).all(|k| (found[k] - expected[k]).abs() <= tolerance * length);
            assert!(is_close, "{found:?} and not {expected:?}, from {start:?}");
        };
        let u = (word(start, 0) as f32 + 0.5) / 2f32.powi(32);
        check(singles.map(f64::from), u.into(), f64::from(word(start, 1)) / 2f64.powi(32), 3e-7);
        check(*doubles, (long(start, 0) as f64 + 0.5) / 2f64.powi(64), long(start, 2) as f64 / 2f64.powi(64), 2e-15);
        assert!(singles.iter().all(|z| z.abs() < 6.77) && doubles.iter().all(|z| z.abs() < 9.5), "from {start:?}");
    }
    Ok(())
}

#[test]
fn normal_draws_of_neighbouring_streams_are_normal_and_uncorrelated() -> Result<()> {
    let gpu = Device::best()?;
    let count = if is_hardware(&gpu) { 1 << 21 } else { 1 << 14 };
    let (singles, doubles) = normal_pairs(&gpu, &Vec::from_iter((0..count).map(|i| Philox::new(3, i))))?;
    for mut values in [singles.into_iter().map(f64::from).collect(), doubles] {
        let n = values.len() as f64;
        let check = |what: &str, sum: f64, mean: f64, variance: f64| {
            assert!((sum / n - mean).abs() < 4.0 * (variance / n).sqrt(), "{what} is {} and not {mean}", sum / n);
        };
        for (power, mean, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
            check(&format!("moment {power}"), values.iter().map(|z| z.powi(power)).sum(), mean, variance);
        }
        for lag in 1..4 {
            let products = values.iter().zip(&values[lag..]).map(|(a, b)| a * b);
            check(&format!("the correlation at lag {lag}"), products.sum(), 0.0, 1.0);
        }
        // Kolmogorov and Smirnov's test, which a true normal sample fails once in 1,000 seeds.
        values.sort_unstable_by(f64::total_cmp);
        let gap = |(rank, z): (usize, &f64)| (rank as f64 / n - libm::erfc(-z / SQRT_2) / 2.0).abs();
        let widest = values.iter().enumerate().map(gap).fold(0.0, f64::max);
        assert!(widest * n.sqrt() < 1.95, "the distributions are {widest} apart");
    }
    Ok(())
}

#[test]
fn a_single_normal_draw_takes_a_whole_pair() {
    let start = skipped(Philox::new(4, 5), 1);
    let (singles, doubles) = ({ start }.normal::<[f32; 8]>(), { start }.normal::<[f64; 6]>());
    let mut rng = start;
    assert_eq!(rng.normal::<f32>(), singles[0]);
    assert_eq!(rng.normal::<[f32; 3]>(), singles[2..5]);
    assert_eq!((rng.normal::<f32>(), rng), (singles[6], skipped(start, 8)));
    let mut rng = start;
    assert_eq!(rng.normal::<f64>(), doubles[0]);
    assert_eq!(rng.normal::<[f64; 3]>(), doubles[2..5]);
    assert_eq!(rng, skipped(start, 12));
}

#[test]
fn seeds_are_taken_as_they_are() {
    let bytes = std::array::from_fn(|i| i as u8);
    assert_eq!(Philox::from_seed(bytes), Philox::new(0x0706_0504_0302_0100, 0x0f0e_0d0c_0b0a_0908));
    assert_eq!(Philox::seed_from_u64(9), Philox::new(9, 0));
    assert_eq!(<Philox as hipr::Zeroable>::zeroed().uniform::<[u32; 4]>(), KNOWN_ANSWERS[0].2);
}
