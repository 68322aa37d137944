//! Marked items, among host code, in a file that is no module for kernels.

use std::collections::HashMap;
use std::ops::Add;

use hipr::prelude::*;

use crate::GRAVITY as G;

#[hipr::device]
#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
pub struct Body {
    pub mass: i32,
    pub height: i32,
}

#[hipr::device]
impl Body {
    pub fn energy(&self) -> i32 {
        self.mass * G * self.height
    }
}

impl Body {
    pub fn named() -> HashMap<&'static str, Self> {
        HashMap::from([("apple", Self { mass: 2, height: 3 })])
    }
}

#[hipr::device]
impl Add for Body {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { mass: self.mass + other.mass, height: self.height.max(other.height) }
    }
}

#[hipr::device]
pub static PRIMES: [u8; 4] = [2, 3, 5, 7];

#[hipr::device]
pub const TEXT: &[u8] = include_bytes!("text.in");

#[hipr::device]
pub fn prime(index: usize) -> u8 {
    PRIMES[index]
}

/// The line on which [`prime`] indexes its table.
pub const PRIME_LINE: u32 = line!() - 4;
