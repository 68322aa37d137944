//! A run-time description of the channels of a texel.

use core::fmt;

use super::Texel;

/// The kind of number in a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "hipChannelFormatKind")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum ChannelKind {
    Signed,
    Unsigned,
    Float,
}

/// The number, width and kind of a texel's channels. Every value describes an array that can be allocated.
///
/// ```
/// use hipr_kernels::surface::{ChannelDescriptor, ChannelKind, DescriptorError};
///
/// const RG8: ChannelDescriptor = ChannelDescriptor::of::<[u8; 2]>();
/// assert_eq!((RG8.bits(), RG8.kind()), ([8, 8, 0, 0], ChannelKind::Unsigned));
/// assert_eq!(ChannelDescriptor::new([8, 8, 0, 0], ChannelKind::Unsigned), Ok(RG8));
/// assert_eq!(ChannelDescriptor::new([8, 8, 8, 0], ChannelKind::Unsigned), Err(DescriptorError::ChannelCount(3)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "hipChannelFormatDesc")]
pub struct ChannelDescriptor {
    channels: u8,
    width: u8,
    kind: ChannelKind,
}

/// Why [`ChannelDescriptor::new`] rejected its bit widths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DescriptorError {
    /// A channel that is in use comes after one with 0 bits.
    Gap([u32; 4]),
    /// The channels differ in width.
    UnequalWidths([u32; 4]),
    /// The number of channels, which is given, is not 1, 2 or 4.
    ChannelCount(usize),
    /// There is no channel of this many bits and this kind.
    Width(u32, ChannelKind),
}

impl ChannelDescriptor {
    /// Describes a texel type.
    #[doc(alias = "hipCreateChannelDesc")]
    pub const fn of<P: Texel>() -> Self {
        let kind = <P::Channel as super::Channel>::KIND;
        Self { channels: P::CHANNELS as u8, width: 8 * size_of::<P::Channel>() as u8, kind }
    }

    /// Describes a texel by the number of bits in each of its channels, with 0 for the channels that it lacks.
    ///
    /// # Errors
    ///
    /// Unless there are 1, 2 or 4 channels of one width: 8, 16 or 32 bits for integers, and 16 or 32 for floats.
    pub const fn new(bits: [u32; 4], kind: ChannelKind) -> Result<Self, DescriptorError> {
        let [width, y, z, w] = bits;
        let channels = match (width, y, z, w) {
            (0, 0, 0, 0) => 0,
            (1.., 0, 0, 0) => 1,
            (1.., 1.., 0, 0) => 2,
            (1.., 1.., 1.., 0) => 3,
            (1.., 1.., 1.., 1..) => 4,
            _ => return Err(DescriptorError::Gap(bits)),
        };
        if y != 0 && y != width || z != 0 && z != width || w != 0 && w != width {
            return Err(DescriptorError::UnequalWidths(bits));
        }
        match (channels, width, kind) {
            (0 | 3, ..) => Err(DescriptorError::ChannelCount(channels as usize)),
            (_, 16 | 32, _) | (_, 8, ChannelKind::Signed | ChannelKind::Unsigned) => {
                Ok(Self { channels, width: width as u8, kind })
            }
            _ => Err(DescriptorError::Width(width, kind)),
        }
    }

    /// The number of bits in each channel, with 0 for the channels that the texel lacks.
    pub const fn bits(self) -> [u32; 4] {
        let width = self.width as u32;
        match self.channels {
            1 => [width, 0, 0, 0],
            2 => [width, width, 0, 0],
            _ => [width; 4],
        }
    }

    /// The kind of number in every channel.
    pub const fn kind(self) -> ChannelKind {
        self.kind
    }

    /// The number of channels: 1, 2 or 4.
    pub const fn channels(self) -> usize {
        self.channels as usize
    }

    /// The size of a texel in bytes.
    pub const fn texel_size(self) -> usize {
        self.channels() * self.width as usize / 8
    }
}

impl fmt::Display for DescriptorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gap(bits) => write!(f, "channels of {bits:?} bits have a gap: the unused ones must come last"),
            Self::UnequalWidths(bits) => write!(f, "channels of {bits:?} bits differ in width"),
            Self::ChannelCount(count) => write!(f, "a texel has 1, 2 or 4 channels, and not {count}"),
            Self::Width(bits, ChannelKind::Float) => write!(f, "a float channel has 16 or 32 bits, and not {bits}"),
            Self::Width(bits, _) => write!(f, "an integer channel has 8, 16 or 32 bits, and not {bits}"),
        }
    }
}

impl core::error::Error for DescriptorError {}

#[cfg(test)]
mod tests {
    use super::ChannelKind::*;
    use super::*;
    use crate::{Vector2, Vector4, f16};

    #[test]
    fn texel_types_describe_themselves() {
        let facts = |descriptor: ChannelDescriptor| (descriptor.bits(), descriptor.kind(), descriptor.texel_size());
        assert_eq!(facts(ChannelDescriptor::of::<[f32; 4]>()), ([32; 4], Float, 16));
        assert_eq!(facts(ChannelDescriptor::of::<[u8; 2]>()), ([8, 8, 0, 0], Unsigned, 2));
        assert_eq!(facts(ChannelDescriptor::of::<i8>()), ([8, 0, 0, 0], Signed, 1));
        assert_eq!(facts(ChannelDescriptor::of::<[u32; 1]>()), ([32, 0, 0, 0], Unsigned, 4));
        assert_eq!(facts(ChannelDescriptor::of::<Vector2<f16>>()), ([16, 16, 0, 0], Float, 4));
        assert_eq!(facts(ChannelDescriptor::of::<Vector4<i16>>()), ([16; 4], Signed, 8));
    }

    #[test]
    fn exactly_the_24_texel_types_are_valid() {
        let widths = [0, 1, 8, 16, 24, 32, 64, 264];
        let all = (0..8usize.pow(4)).map(|n| [0, 3, 6, 9].map(|shift| widths[n >> shift & 7]));
        let all = all.flat_map(|bits| [Signed, Unsigned, Float].map(|kind| (bits, kind)));
        let valid = all.filter_map(|(bits, kind)| Some((ChannelDescriptor::new(bits, kind).ok()?, bits, kind)));
        assert_eq!(
            valid.inspect(|&(made, bits, kind)| assert_eq!((made.bits(), made.kind()), (bits, kind))).count(),
            24
        );
    }

    #[test]
    fn each_fault_is_named() {
        let fault = |bits, kind| ChannelDescriptor::new(bits, kind).unwrap_err();
        assert_eq!(fault([8, 0, 8, 0], Unsigned), DescriptorError::Gap([8, 0, 8, 0]));
        assert_eq!(fault([8, 16, 0, 0], Unsigned), DescriptorError::UnequalWidths([8, 16, 0, 0]));
        assert_eq!(fault([0; 4], Signed), DescriptorError::ChannelCount(0));
        assert_eq!(fault([8, 0, 0, 0], Float), DescriptorError::Width(8, Float));
        assert_eq!(fault([64, 0, 0, 0], Float), DescriptorError::Width(64, Float));
    }
}
