//! Tests of which metadata a result keeps from its source. `data/make.py` wrote the source files.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use ::image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use exif::{In, Tag, Value};
use img_parts::png::{Png, PngChunk};
use memchr::memmem;
use moxcms::{ColorProfile, DataColorSpace, ToneReprCurve};
use tempfile::tempdir;

use super::{assert_has, image, names};
use crate::{Printed, run};

const CAMERA: &[u8] = include_bytes!("../data/camera.jpg");
const SRGB: &[u8] = include_bytes!("../data/srgb.icc");

/// Runs `operation` on the file `source`, with an output that has this `extension`. Returns the command's standard
/// error, and the output file if one was written.
fn attempt(operation: &str, source: &[u8], extension: &str) -> (String, Option<Vec<u8>>) {
    let folder = tempdir().unwrap();
    let (input, out) = (folder.path().join("source"), folder.path().join("result").with_extension(extension));
    fs::write(&input, source).unwrap();
    let Printed { succeeded, errors, .. } = run(&mut image(operation, &input, &out));
    assert_eq!(names(folder.path()).len(), 1 + usize::from(succeeded), "{errors}");
    (errors, fs::read(out).ok())
}

/// Returns the output file of an [`attempt`] that must succeed with no warning.
#[track_caller]
fn result(operation: &str, source: &[u8], extension: &str) -> Vec<u8> {
    let (errors, file) = attempt(operation, source, extension);
    assert_eq!(errors, "");
    file.unwrap()
}

#[track_caller]
fn assert_refused(operation: &str, source: &[u8], extension: &str, reason: &str) {
    let (errors, file) = attempt(operation, source, extension);
    assert_has(&errors, reason);
    assert!(file.is_none());
}

/// Encodes `picture` as a PNG, with these chunks inserted after its header.
fn png(picture: &DynamicImage, chunks: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.write_to(&mut file, ImageFormat::Png).unwrap();
    let mut png = Png::from_bytes(file.into_inner().into()).unwrap();
    png.chunks_mut()
        .splice(1..1, chunks.iter().map(|(kind, contents)| PngChunk::new(**kind, contents.to_vec().into())));
    png.encoder().bytes().into()
}

fn rgb_png(chunks: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    png(&DynamicImage::new_rgb8(2, 2), chunks)
}

fn chunk(file: &[u8], kind: &[u8; 4]) -> Option<Vec<u8>> {
    Some(Png::from_bytes(file.to_vec().into()).unwrap().chunk_by_type(*kind)?.contents().to_vec())
}

fn words(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_be_bytes()).collect()
}

fn profile(file: &[u8]) -> Option<Vec<u8>> {
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format().unwrap();
    // The `image` crate ignores a TIFF's profile if the profile is larger than the pixels.
    if reader.format() == Some(ImageFormat::Tiff) {
        let value = fields(file).get_field(Tag(exif::Context::Tiff, 34675), In::PRIMARY)?.value.clone();
        return if let Value::Undefined(bytes, _) = value { Some(bytes) } else { None };
    }
    reader.into_decoder().unwrap().icc_profile().unwrap()
}

fn parsed_profile(file: &[u8]) -> ColorProfile {
    ColorProfile::new_from_slice(&profile(file).expect("there is a profile")).unwrap()
}

/// Returns the linear light that a tone curve maps half of full scale to.
fn middle(curve: Option<ToneReprCurve>) -> f32 {
    curve.unwrap().make_linear_evaluator().unwrap().evaluate_value(0.5)
}

fn fields(file: &[u8]) -> exif::Exif {
    exif::Reader::new().read_from_container(&mut Cursor::new(file)).unwrap()
}

fn shown(fields: &exif::Exif, tag: Tag) -> Option<String> {
    Some(fields.get_field(tag, In::PRIMARY)?.display_value().to_string())
}

fn contains(file: &[u8], text: &str) -> bool {
    memmem::find(file, text.as_bytes()).is_some()
}

#[test]
fn a_photograph_keeps_its_metadata_through_each_format_and_it_stays_true() {
    for extension in ["jpg", "png", "tif", "webp"] {
        let once = result("resize --width 4", CAMERA, extension);
        for file in [result("median", &once, "jpg"), once] {
            let fields = fields(&file);
            for (tag, expected) in [
                (Tag::Make, Some("\"Maker\"")),
                (Tag::PhotographicSensitivity, Some("400")),
                (Tag::Orientation, Some("row 0 at top and column 0 at left")),
                (Tag::PixelXDimension, Some("4")),
                (Tag::PixelYDimension, Some("8")),
                (Tag::XResolution, Some("150")),
                (Tag::YResolution, Some("300")),
                (Tag::SubjectArea, None),
            ] {
                assert_eq!(shown(&fields, tag).as_deref(), expected, "{tag} through {extension}");
            }
            assert_eq!(profile(&file).as_deref(), Some(SRGB), "{extension}");
            let found = ["the note", "keep me", "old thumbnail", "tiff:Orientation"].map(|text| contains(&file, text));
            assert_eq!(found, [true, true, false, false], "{extension}");
        }
    }
}

#[test]
fn a_makers_note_stays_at_its_offset() {
    let fields = fields(&result("blur", CAMERA, "jpg"));
    assert!(matches!(fields.get_field(Tag::MakerNote, In::PRIMARY).unwrap().value, Value::Undefined(_, 322)));
}

#[test]
fn a_resolution_goes_through_every_format() {
    // 300 and 150 pixels an inch.
    let per_metre = [words(&[11_811, 5906]), vec![1]].concat();
    let source = rgb_png(&[(b"pHYs", &per_metre)]);
    for extension in ["png", "jpg", "tif", "webp", "bmp"] {
        let back = result("median", &result("median", &source, extension), "png");
        assert_eq!(chunk(&back, b"pHYs").as_ref(), Some(&per_metre), "{extension}");
    }
    // These bytes are JFIF's unit and its two densities, which were swapped when the picture was rotated.
    assert_eq!(result("median", CAMERA, "jpg")[13..18], [1, 0, 150, 1, 44]);
    // JFIF holds only whole numbers, and this resolution needs fractions: 2.54 pixels an inch, or 1.5 a centimetre.
    let coarse = [words(&[100, 150]), vec![1]].concat();
    let back = result("median", &result("median", &rgb_png(&[(b"pHYs", &coarse)]), "jpg"), "png");
    assert_eq!(chunk(&back, b"pHYs"), Some(coarse));
}

/// The white point and the primaries of Display P3.
const P3: [u32; 8] = [31_270, 32_900, 68_000, 32_000, 26_500, 69_000, 15_000, 6000];

#[test]
fn a_png_keeps_its_colour_chunks_and_its_text() {
    let (gamma, primaries) = (words(&[55_556]), words(&P3));
    let chunks: [(&[u8; 4], &[u8]); 5] = [
        (b"gAMA", &gamma),
        (b"cHRM", &primaries),
        (b"sRGB", &[1]),
        (b"cICP", &[9, 16, 0, 1]),
        (b"tEXt", b"Title\0Sea"),
    ];
    for operation in ["blur", "grey"] {
        let file = result(operation, &rgb_png(&chunks), "png");
        chunks.iter().for_each(|(kind, contents)| assert_eq!(chunk(&file, kind).as_deref(), Some(*contents)));
    }
    assert_eq!(chunk(&result("canny", &rgb_png(&chunks), "png"), b"gAMA"), None);
}

#[test]
fn colour_chunks_become_a_profile_in_other_formats() {
    let gamma = rgb_png(&[(b"gAMA", &words(&[50_000])), (b"cHRM", &words(&P3))]);
    let code_points = rgb_png(&[(b"gAMA", &words(&[50_000])), (b"cICP", &[12, 13, 0, 1])]);
    // The X of red under D50 is 0.515 in Display P3 and 0.436 in sRGB. The sRGB tone curve maps 0.5 to 0.214.
    for (source, extension, red, light) in [
        (&gamma, "jpg", 0.515, 0.25),
        (&code_points, "webp", 0.515, 0.214),
        (&rgb_png(&[(b"sRGB", &[0])]), "tif", 0.436, 0.214),
    ] {
        let profile = parsed_profile(&result("blur", source, extension));
        assert!((profile.red_colorant.x - red).abs() < 1e-3 && (middle(profile.blue_trc) - light).abs() < 1e-3);
    }
}

#[test]
fn a_profile_follows_the_picture_between_colour_and_grey() {
    let grey = result("grey", CAMERA, "png");
    let profile = parsed_profile(&grey);
    assert!(profile.color_space == DataColorSpace::Gray && (middle(profile.gray_trc) - 0.214).abs() < 1e-3);
    // WebP has no grey pixels, so the grey profile must become an RGB one.
    let linear = png(&DynamicImage::new_luma8(2, 2), &[(b"gAMA", &words(&[100_000]))]);
    let profile = parsed_profile(&result("blur", &result("blur", &linear, "jpg"), "webp"));
    assert!(profile.color_space == DataColorSpace::Rgb && (middle(profile.red_trc) - 0.5).abs() < 1e-3);
}

#[test]
fn metadata_that_a_format_cannot_hold_is_an_error_unless_it_may_be_dropped() {
    let large_exif = [&b"II*\0\x08\0\0\0"[..], &[0; 70_000]].concat();
    let mut cmyk = CAMERA.to_vec();
    let space = memmem::find(&cmyk, b"mntrRGB ").unwrap() + 4;
    cmyk[space..space + 4].copy_from_slice(b"CMYK");
    for (source, extension, what) in [
        (CAMERA, "bmp", "its EXIF data"),
        (&rgb_png(&[(b"gAMA", &words(&[100_000]))]), "bmp", "its colour profile"),
        (&rgb_png(&[(b"cICP", &[1, 1, 0, 0])]), "jpg", "its cICP colour space"),
        (&rgb_png(&[(b"eXIf", &large_exif)]), "jpg", "its EXIF data"),
        (&cmyk, "jpg", "its colour profile"),
    ] {
        assert_refused("blur", source, extension, what);
        let (warning, file) = attempt("blur --drop-metadata", source, extension);
        assert_has(&warning, what);
        ::image::load_from_memory(&file.unwrap()).unwrap();
    }
    result("blur", &rgb_png(&[(b"sRGB", &[0])]), "bmp");
}

#[test]
fn other_losses_are_warnings_while_the_input_still_has_them() {
    let source = rgb_png(&[(b"tEXt", b"Title\0Sea"), (b"prVt", b"private")]);
    let (warning, file) = attempt("blur", &source, "jpg");
    assert_has(&warning, "without its PNG text, and its prVt chunk");
    assert!(file.is_some());

    let folder = tempdir().unwrap();
    let path = folder.path().join("only.png");
    fs::write(&path, &source).unwrap();
    assert_has(&crate::failure(&mut image("blur --overwrite-input", &path, &path)), "would lose its prVt chunk");
    assert_eq!(fs::read(path).unwrap(), source);
}

#[test]
fn files_of_several_pictures_are_refused() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/data");
    for (name, reason) in [
        ("animated.png", "it is animated"),
        ("animated.webp", "it is animated"),
        ("pages.tif", "it has several pages"),
        ("stack.tif", "it has several pages"),
        ("stereo.jpg", "it holds 2 pictures"),
    ] {
        assert_refused("blur --drop-metadata", &fs::read(data.join(name)).unwrap(), "png", reason);
    }
}

#[test]
fn a_tiff_may_have_premultiplied_alpha() {
    let file = result("median --size 1", include_bytes!("../data/premultiplied.tif"), "png");
    assert_eq!(::image::load_from_memory(&file).unwrap().as_bytes(), [200, 100, 50, 51, 9, 8, 7, 255]);
}

#[test]
fn a_bmp_may_have_a_profile() {
    let plain = result("median", &png(&DynamicImage::new_rgba8(1, 1), &[]), "bmp");
    // Version 5 of the header adds an intent, the profile's offset and size, and a spare word.
    let added = [4, 124 + 4, SRGB.len() as u32, 0].map(u32::to_le_bytes);
    let mut file = [&plain[..122], added.as_flattened(), &plain[122..], SRGB].concat();
    (file[10], file[14]) = (138, 124);
    file[70..74].copy_from_slice(b"DEBM");
    assert_eq!(profile(&result("median", &file, "png")).as_deref(), Some(SRGB));
}

#[test]
fn damaged_exif_data_never_crashes() {
    let start = memmem::find(CAMERA, b"MM\0*").unwrap();
    let folder = tempdir().unwrap();
    let [input, out] = ["in", "out"].map(|name| folder.path().join(name));
    fs::create_dir(&input).unwrap();
    for at in (0..86).chain(100..166).chain(200..242) {
        for byte in [0, 9, 0xff] {
            let mut damaged = CAMERA.to_vec();
            damaged[start + at] = byte;
            // The result has the input's name, so this extension chooses the result's format.
            fs::write(input.join(format!("{at}-{byte}.{}", ["jpg", "tif"][at % 2])), damaged).unwrap();
        }
    }
    crate::output(&mut image("grey", &input, &out));
    assert_eq!(names(&input), names(&out));
}
