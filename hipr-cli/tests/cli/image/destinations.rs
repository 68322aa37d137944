//! Tests of which files `hipr image` may overwrite, and of what a replaced file keeps.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::{TempDir, tempdir};

use super::{assert_has, failure, grey, image, names, output};

/// Makes a folder `in` that holds the pictures `a.png` and `b.png`, and an empty folder `out`.
fn folders() -> (TempDir, [PathBuf; 2]) {
    let root = tempdir().unwrap();
    let paths = ["in", "out"].map(|name| root.path().join(name));
    paths.iter().for_each(|path| fs::create_dir(path).unwrap());
    grey(2, &[1, 2]).save(paths[0].join("a.png")).unwrap();
    grey(2, &[3, 4]).save(paths[0].join("b.png")).unwrap();
    (root, paths)
}

fn levels(path: &Path) -> Vec<u8> {
    ::image::open(path).unwrap().into_bytes()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

#[test]
fn an_input_is_overwritten_only_with_the_flag() {
    let (root, [input, out]) = folders();
    let a = input.join("a.png");
    symlink(&a, out.join("a.png")).unwrap();
    fs::hard_link(&a, out.join("hard.png")).unwrap();
    symlink(&input, root.path().join("alias")).unwrap();
    for place in ["in/a.png", "in", "out/../in/.", "alias", "out/a.png", "out/hard.png", "out"] {
        assert_has(&failure(&mut image("dilate", &a, &root.path().join(place))), "--overwrite-input");
    }
    for place in ["in", "alias", "out"] {
        assert_has(&failure(&mut image("dilate", &input, &root.path().join(place))), "--overwrite-input");
    }
    assert_eq!((levels(&a), names(&out)), (vec![1, 2], vec!["a.png".into(), "hard.png".into()]));

    output(&mut image("convolve --mask 2 --overwrite-input", &a, &input));
    output(&mut image("convolve --mask 2 --overwrite-input", &input, &input));
    assert_eq!([levels(&a), levels(&input.join("b.png"))], [[4, 8], [6, 8]]);
}

#[test]
fn a_result_never_replaces_another_input_or_another_result() {
    let (root, [input, out]) = folders();
    let refusal = || failure(&mut image("dilate --overwrite-input", &input, &out));
    let links: [fn(PathBuf, PathBuf) -> std::io::Result<()>; 2] = [symlink, fs::hard_link];
    for link in links {
        link(input.join("b.png"), out.join("a.png")).unwrap();
        assert_has(&refusal(), "b.png, which is another input");
        fs::remove_file(out.join("a.png")).unwrap();
    }
    let shared = root.path().join("shared.png");
    ["a.png", "b.png"].iter().for_each(|name| symlink(&shared, out.join(name)).unwrap());
    assert_has(&refusal(), "a.png, which is another output");
    assert_eq!((levels(&input.join("b.png")), shared.exists()), (vec![3, 4], false));
}

#[test]
fn a_replaced_output_keeps_its_permissions_and_its_links() {
    let (root, [input, out]) = folders();
    let a = input.join("a.png");
    let real = root.path().join("real.png");
    let link = out.join("link.png");
    symlink("../real.png", &link).unwrap();
    output(&mut image("erode", &a, &link));
    assert_eq!((levels(&real), mode(&real)), (vec![1, 1], mode(&a)));
    let has_attributes = xattr::set(&real, "user.tag", b"red").is_ok();
    for bits in [0o600, 0o666, 0o440] {
        fs::set_permissions(&real, Permissions::from_mode(bits)).unwrap();
        output(&mut image("dilate", &a, &link));
        assert_eq!((levels(&real), mode(&real), link.is_symlink()), (vec![2, 2], bits, true));
    }
    if has_attributes {
        assert_eq!(xattr::get(&real, "user.tag").unwrap().unwrap(), b"red");
    } else {
        hipr_skip::skip_part("the temporary folder has no extended attributes");
    }
}

#[test]
fn only_regular_files_are_replaced() {
    let (_root, [input, out]) = folders();
    fs::create_dir(out.join("a.png")).unwrap();
    symlink("loop.png", out.join("loop.png")).unwrap();
    assert_has(&failure(&mut image("erode", &input, &out)), "a.png: it is not a regular file");
    assert_has(&failure(&mut image("erode", &input.join("a.png"), &out.join("loop.png"))), "loop.png");
    assert!(out.join("loop.png").is_symlink());
}

#[test]
fn an_input_is_not_replaced_by_a_file_that_holds_less() {
    use ::image::ImageFormat::{Jpeg, Png, WebP};
    use ::image::{ColorType, DynamicImage};

    let encoded = |colour, format| {
        let mut file = std::io::Cursor::new(Vec::new());
        DynamicImage::new(4, 4, colour).write_to(&mut file, format).unwrap();
        file.into_inner()
    };
    let jpeg = encoded(ColorType::Rgb8, Jpeg);
    let mut webp = [&encoded(ColorType::Rgb8, WebP)[..], b"PSAI\x04\0\0\0abcd"].concat();
    let size = (webp.len() as u32 - 8).to_le_bytes();
    webp[4..8].copy_from_slice(&size);
    let cases = [
        ("video.jpg", [&jpeg[..], b"\0\0\0\x18ftypmp42"].concat(), "the data that follows"),
        ("frames.jpg", jpeg.repeat(3), "several pictures"),
        ("chunk.webp", webp, "its PSAI chunk"),
        ("nested.tif", include_bytes!("../data/nested.tif").to_vec(), "its SubIFDs"),
        ("alpha.jpg", encoded(ColorType::Rgba8, Png), "its alpha"),
        ("deep.bmp", encoded(ColorType::Rgb16, Png), "half the bits"),
    ];
    let folder = tempdir().unwrap();
    for (name, bytes, loss) in cases {
        let path = folder.path().join(name);
        fs::write(&path, &bytes).unwrap();
        assert_has(&failure(&mut image("box --overwrite-input", &path, &path)), loss);
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
    let padded = folder.path().join("padded.jpg");
    fs::write(&padded, [&jpeg[..], &[0; 9]].concat()).unwrap();
    output(&mut image("box --overwrite-input", &padded, &padded));
}
