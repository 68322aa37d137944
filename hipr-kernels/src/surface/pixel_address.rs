//! Converts the byte offsets that HIP and CUDA use for a surface's `x` to texel coordinates.

use core::fmt;

/// Declares an enum whose variants have HSA's numbers, counting from 0.
macro_rules! hsa_enum {
    ($(#[$meta:meta])* $name:ident[$count:literal] { $($variant:ident)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        #[allow(missing_docs, reason = "the names are HSA's")]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            /// Every variant, at the index that is its number.
            pub const ALL: [Self; $count] = [$(Self::$variant),*];
        }

        // SAFETY: the enum is `repr(u32)` and has no fields, so all its bytes are initialised.
        unsafe impl bytemuck::NoUninit for $name {}
    };
}

hsa_enum! {
    /// How an image stores a channel or, for the three packed types, a whole texel.
    #[doc(alias = "hsa_ext_image_channel_type_t")]
    ChannelType[16] {
        SnormInt8 SnormInt16 UnormInt8 UnormInt16 UnormInt24 UnormShort555 UnormShort565 UnormShort101010
        SignedInt8 SignedInt16 SignedInt32 UnsignedInt8 UnsignedInt16 UnsignedInt32 HalfFloat Float
    }
}

hsa_enum! {
    /// Which channels an image has.
    #[doc(alias = "hsa_ext_image_channel_order_t")]
    ChannelOrder[20] {
        A R Rx Rg Rgx Ra Rgb Rgbx Rgba Bgra Argb Abgr Srgb Srgbx Srgba Sbgra Intensity Luminance Depth DepthStencil
    }
}

/// Why [`pixel_address`] could not convert a byte offset to a texel's `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum PixelAddressError {
    /// The offset `bytes` is not a multiple of `texel_size`, so it lies inside a texel.
    Misaligned { bytes: i32, texel_size: usize },
    /// This type and order have no [`texel_size`].
    NoSuchFormat(ChannelType, ChannelOrder),
}

/// Returns the size in bytes of a texel of an image format, or `None` if there is no such format.
///
/// A packed type is a whole texel, and goes only with `Rgb` or `Rgbx`. With any other type, an order that has an `x`
/// returns `None`: HIP has no such images, so nothing says whether the `x` is stored.
pub const fn texel_size(channel: ChannelType, order: ChannelOrder) -> Option<usize> {
    use ChannelOrder::*;
    use ChannelType::*;
    let channel_size = match (channel, order) {
        (UnormShort555 | UnormShort565, Rgb | Rgbx) => return Some(2),
        (UnormShort101010, Rgb | Rgbx) => return Some(4),
        (UnormShort555 | UnormShort565 | UnormShort101010, _) => return None,
        (SnormInt8 | UnormInt8 | SignedInt8 | UnsignedInt8, _) => 1,
        (SnormInt16 | UnormInt16 | SignedInt16 | UnsignedInt16 | HalfFloat, _) => 2,
        (UnormInt24, _) => 3,
        (SignedInt32 | UnsignedInt32 | Float, _) => 4,
    };
    match order {
        A | R | Intensity | Luminance | Depth | DepthStencil => Some(channel_size),
        Rg | Ra => Some(2 * channel_size),
        Rgb | Srgb => Some(3 * channel_size),
        Rgba | Bgra | Argb | Abgr | Srgba | Sbgra => Some(4 * channel_size),
        Rx | Rgx | Rgbx | Srgbx => None,
    }
}

/// Returns the `x` of the texel that starts `bytes` into a row.
///
/// # Errors
///
/// If no texel starts there, or the format has no [`texel_size`].
///
/// ```
/// use hipr_kernels::surface::{ChannelOrder, ChannelType, pixel_address};
///
/// assert_eq!(pixel_address(48, ChannelType::Float, ChannelOrder::Rgba), Ok(3));
/// assert_eq!(pixel_address(48, ChannelType::UnormShort565, ChannelOrder::Rgb), Ok(24));
/// assert!(pixel_address(50, ChannelType::Float, ChannelOrder::Rgba).is_err());
/// ```
#[doc(alias = "__hipGetPixelAddr")]
pub const fn pixel_address(bytes: i32, channel: ChannelType, order: ChannelOrder) -> Result<i32, PixelAddressError> {
    match texel_size(channel, order) {
        Some(size) => whole_texels(bytes, size),
        None => Err(PixelAddressError::NoSuchFormat(channel, order)),
    }
}

/// Divides a byte offset by the size of a texel, and fails if there is a remainder.
#[inline(always)]
pub(super) const fn whole_texels(bytes: i32, texel_size: usize) -> Result<i32, PixelAddressError> {
    match bytes % texel_size as i32 {
        0 => Ok(bytes / texel_size as i32),
        _ => Err(PixelAddressError::Misaligned { bytes, texel_size }),
    }
}

impl fmt::Display for PixelAddressError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Misaligned { bytes, texel_size } => {
                write!(f, "no texel of {texel_size} bytes starts at byte {bytes}")
            }
            Self::NoSuchFormat(channel, order) => write!(f, "no image has {channel:?} channels in the order {order:?}"),
        }
    }
}

impl core::error::Error for PixelAddressError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_has_the_size_that_hsa_gives_it() {
        // In HSA's numbering. 0 marks a packed type, and an order with an `x`.
        let bits = [8, 16, 8, 16, 24, 0, 0, 0, 8, 16, 32, 8, 16, 32, 16, 32];
        let counts = [1, 1, 0, 2, 0, 2, 3, 0, 4, 4, 4, 4, 3, 0, 4, 4, 1, 1, 1, 1];
        for (channel, order) in ChannelType::ALL.iter().flat_map(|&c| ChannelOrder::ALL.map(|order| (c, order))) {
            let expected = match (channel as usize, order as usize) {
                (5 | 6, 6 | 7) => 2,
                (7, 6 | 7) => 4,
                (channel, order) => bits[channel] / 8 * counts[order],
            };
            assert_eq!(texel_size(channel, order).unwrap_or(0), expected, "{channel:?} {order:?}");
        }
    }

    #[test]
    fn an_offset_inside_a_texel_is_refused_on_either_side_of_zero() {
        let address = |bytes| pixel_address(bytes, ChannelType::UnsignedInt16, ChannelOrder::Rgb);
        assert_eq!([-12, 0, 18].map(address), [Ok(-2), Ok(0), Ok(3)]);
        for bytes in [-1, 2, 7, i32::MIN] {
            assert_eq!(address(bytes), Err(PixelAddressError::Misaligned { bytes, texel_size: 6 }));
        }
    }
}
