//! Tests that the compiler notices damage to its cache, and rebuilds what was damaged.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::project::{Project, Run, package, printing};

/// Returns the files at any depth under `folder` whose names begin with `start` and finish with `end`. Panics if there
/// are none.
#[track_caller]
fn find(folder: &Path, start: &str, end: &str) -> Vec<PathBuf> {
    fn files(path: PathBuf) -> Vec<PathBuf> {
        fs::read_dir(&path).map_or(vec![path], |entries| entries.flat_map(|it| files(it.unwrap().path())).collect())
    }
    let mut found = files(folder.to_owned());
    found
        .retain(|file| file.file_name().unwrap().to_str().is_some_and(|it| it.starts_with(start) && it.ends_with(end)));
    assert!(!found.is_empty(), "{} has no {start}*{end}", folder.display());
    found
}

/// Changes a file's bytes but keeps its modification time, as a failing disk would.
fn damage(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    let time = file.metadata().unwrap().modified().unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
    File::open(file).unwrap().set_modified(time).unwrap();
}

/// Returns a change for [`damage`] that flips the lowest bit of each occurrence of `number` in a file.
fn flip(number: u32) -> impl Fn(&mut Vec<u8>) {
    move |bytes| {
        let places: Vec<_> = memchr::memmem::find_iter(bytes, &number.to_le_bytes()).collect();
        assert!(!places.is_empty(), "{number:#x} is not in the file");
        places.into_iter().for_each(|at| bytes[at] ^= 1);
    }
}

#[test]
fn each_kind_of_damage_to_the_cache_is_repaired() {
    const SECRET: u32 = 0x1234_5670;
    let project = Project::new(
        "damaged",
        "secret = { path = \"secret\" }\n[package.metadata.hipr]\ndevice-dependencies = [\"secret\"]",
    );
    project.write("secret/Cargo.toml", &package("secret"));
    let script = r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/number.bin", NUMBER.to_le_bytes()).unwrap();
        println!("cargo::rerun-if-changed=build.rs")"#;
    project.write("secret/build.rs", &format!("const NUMBER: u32 = {SECRET}; fn main() {{ {script} }}"));
    let library = r#"#![no_std]
        pub const NUMBER: u32 = u32::from_le_bytes(*include_bytes!(concat!(env!("OUT_DIR"), "/number.bin")));"#;
    project.write("secret/src/lib.rs", library);
    let cache = project.path("cache");
    // Each call of `check` edits the program and runs it. A new `salt` changes the kernel. With the same `salt` as
    // before, only the host's source changes.
    let mut edits = 0;
    let mut check = |salt: u32| {
        edits += 1;
        project.write("src/main.rs", &format!("{}\n// {edits}", printing(&format!("secret::NUMBER + {salt}"))));
        assert_eq!(project.cargo("run").env("HIPR_CACHE", &cache).succeeds(), (SECRET + salt).to_string());
    };
    check(0);

    let image = find(&cache.join("images"), "gfx", "").remove(0);
    damage(&image, flip(SECRET));
    check(0);
    fs::remove_file(&image).unwrap();
    check(0);

    // Another build's Cargo may remove a library at any time, to rebuild it. So kernels must not need Cargo's own file.
    let cargos = find(&cache.join("cargo"), "libsecret", ".rlib").remove(0);
    fs::remove_file(&cargos).unwrap();
    check(1);
    assert!(!cargos.exists());
    find(&cache.join("dependencies"), "libsecret", ".rlib").iter().for_each(|file| fs::remove_file(file).unwrap());
    check(2);

    // Damage the dependency and `core` together, since each repair rebuilds the libraries.
    let library = find(&cache.join("cargo"), "libsecret", "");
    library.iter().filter(|file| !file.to_str().unwrap().ends_with("-sum")).for_each(|file| damage(file, flip(SECRET)));
    damage(&find(&cache.join("sysroots"), "libcore", ".rlib")[0], |bytes| bytes.truncate(bytes.len() / 2));
    check(3);

    damage(&find(&cache.join("cargo"), "number", ".bin")[0], flip(SECRET));
    project.edit("secret/src/lib.rs", "#![no_std]", "#![no_std] // An edit.");
    check(3);

    for kind in ["modules", "dependencies", "checks", "comparisons"] {
        find(&cache.join(kind), "record", "")
            .iter()
            .for_each(|file| damage(file, |bytes| *bytes.last_mut().unwrap() ^= 1));
    }
    check(3);
}
