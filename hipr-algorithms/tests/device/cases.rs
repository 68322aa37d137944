//! Seeded inputs of awkward lengths, at awkward offsets.

use std::fmt::Debug;

use hipr::Result;
use hipr::prelude::*;
use hipr_suite::{Random, is_hardware};

pub struct Case {
    pub gpu: Device,
    pub random: Random,
    pub len: usize,
    pub seed: u64,
}

/// No items, a few, and several tiles with a ragged end. `thorough` adds the lengths around a tile's end.
pub fn cases(seed: u64, thorough: bool) -> Result<impl Iterator<Item = Case>> {
    let (gpu, mut random) = (Device::best()?, Random::new(seed));
    let mut lengths = vec![0, 1 + random.below(700), 16_500 + random.below(2000)];
    if thorough || is_hardware(&gpu) {
        lengths.extend([1, 63, 7680, 8191, 8192, 8193]);
    }
    if is_hardware(&gpu) {
        lengths.extend([1 << 16, 1 + random.below(1 << 18), (1 << 20) + random.below(1 << 18)]);
    }
    Ok(lengths.into_iter().map(move |len| Case::new(&gpu, random.bits(), len)))
}

impl Case {
    pub fn new(gpu: &Device, seed: u64, len: usize) -> Self {
        Self { gpu: gpu.clone(), random: Random::new(seed), len, seed }
    }

    /// Random bits, with many repeats.
    pub fn items<T: Pod>(&mut self) -> Vec<T> {
        let pool: Vec<T> = self.random.values(self.len / 3 + 1);
        (0..self.len).map(|_| pool[self.random.below(pool.len())]).collect()
    }

    /// Copies items to the device, at a random offset between guards.
    pub fn place<T: Pod + DeviceCopy>(&mut self, items: &[T]) -> Result<Placed<T>> {
        let skip = [0, 0, 1, 2, 3][self.random.below(5)];
        let guards: Vec<T> = self.random.values(skip + 5);
        let buffer = self.gpu.upload(&[&guards[..skip], items, &guards[skip..]].concat())?;
        Ok(Placed { buffer, skip, len: items.len(), guards })
    }

    /// Room for `len` items, which holds noise.
    pub fn output<T: Pod + DeviceCopy>(&mut self, len: usize) -> Result<Placed<T>> {
        let noise = self.random.values(len);
        self.place(&noise)
    }

    /// Compares bits, so that NaNs and the signs of zeros count.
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

pub struct Placed<T> {
    buffer: Buffer<T>,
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

    /// The items, once it is sure that nothing wrote beside them.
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

/// Each item combined with those before it.
pub fn running<T: Copy>(items: &[T], initial: T, combine: impl Fn(T, T) -> T) -> Vec<T> {
    let step = |total: &mut T, &item| {
        *total = combine(*total, item);
        Some(*total)
    };
    items.iter().scan(initial, step).collect()
}

/// Calls a macro for each type and operator that is built in, with std's own identity and operation.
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

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, message: &str) {
    assert_eq!(result.err().map(|error| error.to_string()).as_deref(), Some(message));
}
