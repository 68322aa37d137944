//! Seeded random inputs, with awkward lengths and at awkward offsets in their buffers.

use std::fmt::Debug;

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::{Random, is_hardware};

/// One test case: a device, an input length, and a source of random data. Failures print the seed.
pub struct Case {
    pub gpu: Device,
    pub random: Random,
    pub len: usize,
    pub seed: u64,
}

/// Returns cases with no items, with a few, and with more than one tile of which the last is partial.
///
/// `thorough` adds lengths at and around the ends of some kernels' tiles. A real GPU always gets those, and much longer
/// ones too.
pub fn cases(seed: u64, thorough: bool) -> Result<impl Iterator<Item = Case>> {
    let gpu = Device::best()?;
    let mut random = Random::new(seed);
    let mut lengths = vec![0, 1 + random.below(700), 16_500 + random.below(2000)];
    if thorough || is_hardware(&gpu) {
        lengths.extend([1, 63, 7680, 8191, 8192, 8193, 16_383, 16_384, 16_385]);
    }
    if is_hardware(&gpu) {
        lengths.extend([1 << 16, 1 + random.below(1 << 18), (1 << 20) + random.below(1 << 18)]);
    }
    Ok(lengths.into_iter().map(move |len| Case::new(&gpu, random.bits(), len)))
}

/// Returns the [`cases`] that are not thorough, after one of a single item.
pub fn cases_from_one(seed: u64) -> Result<impl Iterator<Item = Case>> {
    Ok([Case::new(&Device::best()?, seed, 1)].into_iter().chain(cases(seed, false)?))
}

impl Case {
    pub fn new(gpu: &Device, seed: u64, len: usize) -> Self {
        Self { gpu: gpu.clone(), random: Random::new(seed), len, seed }
    }

    /// Returns `len` items with random bits, many of which are repeats.
    pub fn items<T: Pod>(&mut self) -> Vec<T> {
        let pool: Vec<T> = self.random.values(self.len / 3 + 1);
        (0..self.len).map(|_| pool[self.random.below(pool.len())]).collect()
    }

    /// Copies `items` to the device, at a random offset in a buffer that has random guard items around them.
    pub fn place<T: Pod + DeviceCopy>(&mut self, items: &[T]) -> Result<Placed<T>> {
        let skip = [0, 0, 1, 2, 3][self.random.below(5)];
        let guards: Vec<T> = self.random.values(skip + 5);
        let buffer = self.gpu.upload(&[&guards[..skip], items, &guards[skip..]].concat())?;
        Ok(Placed { buffer, skip, len: items.len(), guards })
    }

    /// Makes an output of `len` items on the device, filled with random bits and surrounded by guard items.
    pub fn output<T: Pod + DeviceCopy>(&mut self, len: usize) -> Result<Placed<T>> {
        let noise = self.random.values(len);
        self.place(&noise)
    }

    /// Asserts that two slices have the same bits, so that NaNs and the signs of zeros are compared too.
    #[track_caller]
    pub fn check<T: Pod + Debug>(&self, got: &[T], expected: &[T]) {
        let place =
            format!("{} with length {} and seed {} on {}", std::any::type_name::<T>(), self.len, self.seed, self.gpu);
        assert_eq!(got.len(), expected.len(), "the lengths differ for {place}");
        if let Some(i) = (0..got.len()).find(|&i| bytemuck::bytes_of(&got[i]) != bytemuck::bytes_of(&expected[i])) {
            panic!("item {i} is {:?} and not {:?}, for {place}", got[i], expected[i]);
        }
    }
}

/// Items on the device, between guard items that reveal a write out of bounds.
pub struct Placed<T> {
    buffer: Buffer<T>,
    /// The number of guard items before the first real item.
    skip: usize,
    len: usize,
    guards: Vec<T>,
}

impl<T: Pod + DeviceCopy> Placed<T> {
    pub fn view(&self) -> View<'_, T> {
        self.buffer.slice(self.skip..self.skip + self.len).unwrap()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.buffer.slice_mut(self.skip..self.skip + self.len).unwrap()
    }

    /// Copies the items to the host, and asserts that the guard items are unchanged.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut guards = self.buffer.to_vec()?;
        let items = guards.drain(self.skip..self.skip + self.len).collect();
        assert_eq!(
            bytemuck::cast_slice::<T, u8>(&guards),
            bytemuck::cast_slice(&self.guards),
            "a guard was overwritten"
        );
        Ok(items)
    }
}

/// An inclusive scan on the host, starting from `initial`.
pub fn running<T: Copy>(items: &[T], initial: T, combine: impl Fn(T, T) -> T) -> Vec<T> {
    let step = |total: &mut T, &item| {
        *total = combine(*total, item);
        Some(*total)
    };
    items.iter().scan(initial, step).collect()
}

/// Calls the macro `$check` for each built-in type and operator. It also passes std's identity and operation, and a
/// function that turns a random item into one whose result can be compared bit for bit.
macro_rules! for_each_operator {
    ($check:ident) => {
        for_each_operator!($check; u32 i32 u64 i64 usize; f32 f64)
    };
    ($check:ident; $($integer:ident)*; $($float:ident)*) => {
        $(
            $check!($integer, Sum, 0, $integer::wrapping_add, |bits| bits);
            $check!($integer, Min, $integer::MAX, $integer::min, |bits| bits);
            $check!($integer, Max, $integer::MIN, $integer::max, |bits| bits);
        )*
        $(
            // Small whole numbers add up exactly in any order. Arithmetic may make a signalling NaN quiet.
            $check!($float, Sum, -0.0, |a, b| a + b, |x: $float| (x.to_bits() % 7) as $float - 3.0);
            $check!($float, Min, $float::INFINITY, $float::min, |x: $float| if x.is_nan() { $float::NAN } else { x });
            $check!($float, Max, $float::NEG_INFINITY, $float::max, |x: $float| if x.is_nan() { $float::NAN } else { x });
        )*
    };
}
pub(crate) use for_each_operator;

/// Asserts that `result` is an error with exactly this message.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, message: &str) {
    assert_eq!(result.err().map(|error| error.to_string()).as_deref(), Some(message));
}

/// Asserts that `result` is a kernel's panic, whose message has `text` in it.
#[track_caller]
pub fn assert_panicked<T: Debug>(result: Result<T>, text: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, hipr::Error::KernelPanic { .. }) && error.to_string().contains(text), "{error}");
}
