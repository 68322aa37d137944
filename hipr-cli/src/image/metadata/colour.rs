//! A picture's colour space: which colours its pixel values represent.
//!
//! A PNG can describe its colour space in chunks of its own. The other formats have only an ICC profile, so for them a
//! profile is made from those chunks.

use img_parts::png::PngChunk;
use moxcms::{
    Chromaticity, CicpProfile, ColorPrimaries, ColorProfile, LocalizableString, MatrixCoefficients, ProfileText,
    ToneReprCurve, XyY,
};

use super::Losses;

/// The factor by which PNG multiplies gamma and chromaticities to store them as integers.
const PNG_SCALE: f64 = 100_000.0;

/// The `gAMA` and `cHRM` values that PNG recommends for sRGB, and sRGB's `cICP`.
const SRGB_GAMMA: [u32; 1] = [45_455];
const SRGB_CHROMATICITIES: [u32; 8] = [31_270, 32_900, 64_000, 33_000, 30_000, 60_000, 15_000, 6000];
const SRGB_CODE_POINTS: [u8; 4] = [1, 13, 0, 1];

/// The bytes of an ICC profile's header that name its data colour space, such as `RGB ` or `GRAY`.
const PROFILE_SPACE: std::ops::Range<usize> = 16..20;

/// What a file says about its colour space.
#[derive(Default)]
pub struct Colour {
    /// An ICC profile.
    pub profile: Option<Vec<u8>>,
    /// A PNG's `gAMA`, `cHRM`, `sRGB`, `cICP`, `mDCV` and `cLLI`.
    pub png_chunks: Vec<PngChunk>,
    /// Whether `profile` was made from chunks that mean sRGB.
    is_made_from_srgb: bool,
}

impl Colour {
    /// Whether the file has no information about its colour space.
    pub fn is_empty(&self) -> bool {
        self.profile.is_none() && self.png_chunks.is_empty()
    }

    /// Whether the colour space is sRGB, which is what a file with no profile means. Call [`fit`](Self::fit) first.
    pub fn is_srgb(&self) -> bool {
        self.profile.is_none() || self.is_made_from_srgb
    }

    /// Converts the colour information to a form that the output file can hold, or records its loss.
    ///
    /// `has_colour` says whether the output has RGB rather than grey pixels, and `is_png` whether it can hold PNG
    /// chunks.
    pub fn fit(&mut self, has_colour: bool, is_png: bool, losses: &mut Losses) {
        if !is_png {
            self.replace_chunks(losses);
        }
        let Some(profile) = self.profile.take() else { return };
        self.profile = match (profile.get(PROFILE_SPACE), has_colour) {
            (Some(b"RGB "), true) | (Some(b"GRAY"), false) => Some(profile),
            (Some(b"RGB " | b"GRAY"), _) => with_same_curve(&profile, has_colour),
            _ => None,
        };
        if self.profile.is_none() {
            let channels = if has_colour { "RGB" } else { "grey" };
            losses.major(format!("its colour profile, which cannot be restated for {channels} pixels"));
        }
    }

    /// Makes an ICC profile from the PNG chunks. It follows PNG's order of precedence: `cICP`, an existing profile,
    /// `sRGB`, and then `gAMA` with `cHRM`.
    fn replace_chunks(&mut self, losses: &mut Losses) {
        if self.chunk(b"mDCV").or(self.chunk(b"cLLI")).is_some() {
            losses.minor("its HDR light levels");
        }
        let (gamma, chromaticities) = (self.numbers(b"gAMA"), self.numbers(b"cHRM"));
        let code_points = self.chunk(b"cICP");
        let (made, is_srgb) = if let Some(code_points) = code_points {
            (from_code_points(code_points), code_points == SRGB_CODE_POINTS)
        } else if self.profile.is_some() {
            return;
        } else if self.chunk(b"sRGB").is_some() {
            (Some(srgb()), true)
        } else if gamma.is_some() || chromaticities.is_some() {
            let is_srgb = gamma.is_none_or(|gamma| gamma == SRGB_GAMMA)
                && chromaticities.is_none_or(|points| points == SRGB_CHROMATICITIES);
            (Some(from_gamma_and_chromaticities(gamma, chromaticities)), is_srgb)
        } else {
            return;
        };
        match made.and_then(|profile| profile.encode().ok()) {
            Some(profile) => (self.profile, self.is_made_from_srgb) = (Some(profile), is_srgb),
            None => losses.major("its cICP colour space, which only a PNG can hold"),
        }
    }

    fn chunk(&self, kind: &[u8; 4]) -> Option<&[u8]> {
        self.png_chunks.iter().find(|chunk| chunk.kind() == *kind).map(|chunk| &chunk.contents()[..])
    }

    /// Reads a chunk as `N` big-endian integers. Like PNG decoders, it ignores a chunk of the wrong length or of all
    /// zeros.
    fn numbers<const N: usize>(&self, kind: &[u8; 4]) -> Option<[u32; N]> {
        let words: [[u8; 4]; N] = self.chunk(kind)?.as_chunks().0.try_into().ok()?;
        Some(words.map(u32::from_be_bytes)).filter(|numbers| *numbers != [0; N])
    }
}

fn srgb() -> ColorProfile {
    let mut profile = ColorProfile::new_srgb();
    profile.cicp = None;
    profile
}

/// Sets the description of `profile` to `name`.
fn named(mut profile: ColorProfile, name: &str) -> ColorProfile {
    let text = LocalizableString::new("en".into(), "US".into(), name.into());
    profile.description = Some(ProfileText::Localizable(vec![text]));
    profile
}

fn set_curves(profile: &mut ColorProfile, curve: ToneReprCurve) {
    [profile.red_trc, profile.green_trc, profile.blue_trc] = [curve.clone(), curve.clone(), curve].map(Some);
}

/// Makes a profile from the four code points of a `cICP` chunk.
///
/// Returns `None` if a profile cannot describe them, as with a narrow range of levels.
fn from_code_points(code_points: &[u8]) -> Option<ColorProfile> {
    let &[primaries, transfer, 0, 1] = code_points else { return None };
    let mut profile = srgb();
    profile.red_trc = None;
    profile.update_rgb_colorimetry_from_cicp(CicpProfile {
        color_primaries: primaries.try_into().ok()?,
        transfer_characteristics: transfer.try_into().ok()?,
        matrix_coefficients: MatrixCoefficients::Identity,
        full_range: true,
    });
    profile
        .red_trc
        .is_some()
        .then(|| named(profile, &format!("ITU-T H.273 primaries {primaries}, transfer {transfer}")))
}

/// Makes a profile from the values of the `gAMA` and `cHRM` chunks. If one of them is missing, sRGB's values are used.
fn from_gamma_and_chromaticities(gamma: Option<[u32; 1]>, chromaticities: Option<[u32; 8]>) -> ColorProfile {
    let mut profile = srgb();
    if let Some([gamma]) = gamma {
        set_curves(&mut profile, ToneReprCurve::Parametric(vec![(PNG_SCALE / f64::from(gamma)) as f32]));
    }
    if let Some(numbers) = chromaticities {
        let numbers = numbers.map(|number| f64::from(number) / PNG_SCALE);
        let [red, green, blue] = [2, 4, 6].map(|at| Chromaticity::new(numbers[at] as f32, numbers[at + 1] as f32));
        profile
            .update_rgb_colorimetry(XyY { x: numbers[0], y: numbers[1], yb: 1.0 }, ColorPrimaries { red, green, blue });
    }
    named(profile, "PNG gamma and chromaticities")
}

/// Converts `other` from a grey profile to an RGB one if `has_colour`, or else from an RGB profile to a grey one.
///
/// The new profile has the tone curve of `other`, so each grey keeps its lightness.
fn with_same_curve(other: &[u8], has_colour: bool) -> Option<Vec<u8>> {
    let other = ColorProfile::new_from_slice(other).ok()?;
    let mut profile = if has_colour { srgb() } else { ColorProfile::new_gray_with_gamma(1.0) };
    if has_colour {
        set_curves(&mut profile, other.gray_trc?);
    } else {
        profile.gray_trc = Some(other.green_trc?);
    }
    named(profile, "The tone curve of the source's profile").encode().ok()
}
