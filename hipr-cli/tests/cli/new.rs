//! Tests of `hipr new`. Building and running the new project takes too long for a test, so `cargo xtask release` does
//! that.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

use crate::{assert_has, failure, hipr, output};

fn dependency(project: &Path) -> Value {
    fs::read_to_string(project.join("Cargo.toml")).unwrap().parse::<Table>().unwrap()["dependencies"]["hipr"].clone()
}

#[test]
fn a_project_depends_on_the_checkout_that_built_the_command() {
    let folder = tempfile::tempdir().unwrap();
    output(hipr(["new", "first"]).current_dir(&folder));
    let project = folder.path().join("first");
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("hipr").canonicalize().unwrap();
    assert_eq!(dependency(&project)["path"].as_str(), library.to_str());
    assert_has(&fs::read_to_string(project.join("src/main.rs")).unwrap(), "#[kernel]");
    assert_has(&fs::read_to_string(project.join("rust-toolchain.toml")).unwrap(), "rust-src");
}

#[test]
fn a_url_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let url = "file:///a \"b\"\\c'\n[patch]";
    output(hipr(["new", "first", "--git", url]).current_dir(&folder));
    assert_eq!(dependency(&folder.path().join("first"))["git"].as_str(), Some(url));
}

#[test]
fn a_refusal_leaves_the_folder_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("taken")).unwrap();
    for (mut command, reason) in [
        (hipr(["new", "taken"]), "already exists"),
        (hipr(["new", "two words"]), "invalid character"),
        (hipr(["new", "hipr"]), "choose another name"),
        (hipr(["new", "first", "--path", "taken"]), "not a checkout of hipr"),
    ] {
        assert_has(&failure(command.current_dir(&folder)), reason);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::read_dir(folder.path().join("taken")).unwrap().count(), 0);
}

#[test]
fn only_the_root_of_a_workspace_gets_a_profile() {
    let folder = tempfile::tempdir().unwrap();
    let has_profile = |name: &str| {
        output(hipr(["new", name]).current_dir(&folder));
        let manifest: Table = fs::read_to_string(folder.path().join(name).join("Cargo.toml")).unwrap().parse().unwrap();
        assert_eq!(manifest["features"]["sim"][0].as_str(), Some("hipr/sim"));
        manifest.contains_key("profile")
    };
    assert!(has_profile("alone"));
    fs::write(folder.path().join("Cargo.toml"), "[workspace]\nresolver = \"3\"\nexclude = [\"alone\"]").unwrap();
    assert!(!has_profile("member"));
}
