//! Weighing colours by alpha, so that what a transparent pixel hides never reaches a visible one.
//!
//! Colours are multiplied by alpha as they are read and divided by it as they are written. The products stay in `f32`
//! registers, since 8 bits of a faint pixel's product would not give its colour back.

use hipr::prelude::*;

use super::pixel::{Level, Pixel, is_float};

/// What the fourth channel of a picture means. Grey pictures have none, and ignore this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
pub enum Alpha {
    /// It is filtered like the other three. That is right for colours that are already multiplied by alpha.
    Independent,
    /// It is the opacity of colours that are not multiplied by it, as in a PNG file. Each colour then counts in proportion
    /// to its alpha.
    Straight,
}

impl Alpha {
    /// Whether pixels of `P` have colours to weigh.
    #[inline(always)]
    pub(crate) fn weighs<P: Pixel>(self) -> bool {
        P::CHANNELS == 4 && matches!(self, Self::Straight)
    }

    /// The values that a filter adds up for `pixel`.
    #[inline(always)]
    pub(crate) fn load<P: Pixel>(self, pixel: P) -> P::Sum {
        let sum = pixel.to_sum();
        if self.weighs::<P>() { map_colours(sum, |colour, alpha| colour * alpha) } else { sum }
    }

    /// The inverse of [`load`](Self::load).
    #[inline(always)]
    pub(crate) fn store<P: Pixel>(self, sum: P::Sum) -> P {
        P::from_sum(if self.weighs::<P>() { map_colours(sum, |product, alpha| product / alpha) } else { sum })
    }

    /// The integers that a median orders for `pixel`.
    #[inline(always)]
    pub(crate) fn load_keys<P: Pixel>(self, pixel: P) -> P::Keys {
        if !self.weighs::<P>() {
            return pixel.to_keys();
        }
        let products = self.load(pixel);
        Texel::from_fn(|c| if is_float::<P>() { products.channel(c).to_key() } else { products.channel(c) as u32 })
    }

    /// The inverse of [`load_keys`](Self::load_keys).
    #[inline(always)]
    pub(crate) fn store_keys<P: Pixel>(self, keys: P::Keys) -> P {
        if !self.weighs::<P>() {
            return P::from_keys(keys);
        }
        let product = |key: u32| if is_float::<P>() { f32::from_key(key) } else { key as f32 };
        self.store(Texel::from_fn(|c| product(keys.channel(c))))
    }

    /// The number of low bits that a key of [`load_keys`](Self::load_keys) uses.
    #[inline(always)]
    pub(crate) fn key_bits<P: Pixel>(self) -> u32 {
        let bits = 8 * size_of::<P::Channel>() as u32;
        if self.weighs::<P>() && !is_float::<P>() { 2 * bits } else { bits }
    }
}

/// The last channel.
#[inline(always)]
pub fn alpha_of<T: Texel<Channel = f32>>(sum: T) -> f32 {
    sum.channel(T::CHANNELS - 1)
}

/// Gives `change` each colour channel and the alpha. A transparent pixel becomes black instead.
#[inline(always)]
fn map_colours<T: Texel<Channel = f32>>(sum: T, change: impl Fn(f32, f32) -> f32) -> T {
    let alpha = alpha_of(sum);
    T::from_fn(|c| match c {
        3 => alpha,
        _ if alpha > 0.0 => change(sum.channel(c), alpha),
        _ => 0.0,
    })
}
