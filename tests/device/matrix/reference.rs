//! Matrices on the host, and their conversions to and from the types that devices take.

use std::fmt::Debug;

use hipr::prelude::*;
use hipr_suite::Random;

/// A type that a factor or a sum has in memory.
pub trait Number: Pod + DeviceCopy + Debug {
    /// Converts to the nearest value.
    fn of(value: f64) -> Self;
    fn exact(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty: $of:expr;)*) => {$(
        impl Number for $type {
            fn of(value: f64) -> Self {
                $of(value)
            }

            fn exact(self) -> f64 {
                self.into()
            }
        }
    )*};
}

numbers! {
    f16: f16::from_f64;
    bf16: bf16::from_f64;
    f32: |value| value as f32;
    f64: f64::from;
    i8: |value| value as i8;
    i32: |value| value as i32;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f64>,
}

impl Matrix {
    pub fn from_fn(width: usize, height: usize, mut element: impl FnMut(usize, usize) -> f64) -> Self {
        Self { width, height, values: (0..width * height).map(|i| element(i % width, i / width)).collect() }
    }

    /// A matrix of random integers from `-limit` to `limit`.
    pub fn integers(random: &mut Random, width: usize, height: usize, limit: usize) -> Self {
        Self::from_fn(width, height, |_, _| random.below(2 * limit + 1) as f64 - limit as f64)
    }

    pub fn download<T: Number>(buffer: &Buffer<T>, width: usize) -> hipr::Result<Self> {
        let values: Vec<_> = buffer.to_vec()?.into_iter().map(T::exact).collect();
        Ok(Self { width, height: values.len() / width, values })
    }

    pub fn upload<T: Number>(&self, gpu: &Device) -> hipr::Result<Buffer<T>> {
        gpu.upload(&Vec::from_iter(self.values.iter().copied().map(T::of)))
    }

    /// The element at a position, or 0 outside the matrix.
    pub fn at(&self, x: usize, y: usize) -> f64 {
        if x < self.width && y < self.height { self.values[y * self.width + x] } else { 0.0 }
    }

    /// A rectangle of the matrix, with zeros where it lies outside.
    pub fn window(&self, (left, top): (usize, usize), width: usize, height: usize) -> Self {
        Self::from_fn(width, height, |x, y| self.at(left + x, top + y))
    }

    pub fn map(&self, mut f: impl FnMut(usize, usize, f64) -> f64) -> Self {
        Self::from_fn(self.width, self.height, |x, y| f(x, y, self.at(x, y)))
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.height, self.width, |x, y| self.at(y, x))
    }

    pub fn times(&self, right: &Self) -> Self {
        assert_eq!(self.width, right.height);
        Self::from_fn(right.width, self.height, |x, y| (0..self.width).map(|k| self.at(k, y) * right.at(x, k)).sum())
    }

    /// Fails at the first element that is further from that of `expected` than `tolerance` allows at its position.
    #[track_caller]
    pub fn assert_near(&self, expected: &Self, what: &str, tolerance: impl Fn(usize, usize) -> f64) {
        assert_eq!((self.width, self.height), (expected.width, expected.height), "{what}");
        for (x, y) in (0..self.values.len()).map(|i| (i % self.width, i / self.width)) {
            let (actual, expected) = (self.at(x, y), expected.at(x, y));
            let is_same = actual == expected || actual.is_nan() && expected.is_nan();
            assert!(
                is_same || (actual - expected).abs() <= tolerance(x, y),
                "{what}: {actual} at ({x}, {y}), not {expected}"
            );
        }
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Self, what: &str) {
        self.assert_near(expected, what, |_, _| 0.0);
    }
}
