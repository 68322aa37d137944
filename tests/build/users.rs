//! Tests of users' projects: the first programs, the kinds of Cargo target that can hold kernels, and dependencies from
//! git.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::project::{Project, ROOT, Run, hipr, package, printing, tool};

#[test]
fn the_first_programs_run_unchanged_and_hold_every_default_target() {
    let project = Project::new("first-programs", "");
    project.write("src/bin/first-saxpy.rs", include_str!("programs/saxpy.rs"));
    project.write("src/bin/first-histogram.rs", include_str!("programs/histogram.rs"));
    for program in ["first-saxpy", "first-histogram"] {
        let images = project.cargo(&format!("build --bin {program}")).env_remove("HIPR_TARGETS").images();
        for target in ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "sm_70"] {
            assert!(images.contains_key(target), "{program} lacks {target}");
        }
        let simulated = ["gfx942", "gfx1031", "gfx1100", "gfx1102", "gfx1103", "gfx1151", "gfx1200"];
        for device in simulated.map(|processor| format!("sim:{processor}")).into_iter().chain(["cpu".to_owned()]) {
            let mut run = project.cargo(&format!("run --bin {program}"));
            run.env_remove("HIPR_TARGETS").env("HIPR_DEVICE", device).succeeds();
        }
    }
}

#[test]
fn a_program_that_only_sorts_keys_builds_no_other_algorithm() {
    let path = Path::new(ROOT).join("hipr-algorithms");
    let line = format!("hipr-algorithms = {{ path = {path:?}, default-features = false, features = [\"sort-keys\"] }}");
    let project = Project::new("sorts-keys", &line);
    let program = r#"fn main() -> hipr::Result<()> {
            let gpu = hipr::Device::best()?;
            let mut keys = gpu.upload(&[3u32, 1, 2])?;
            hipr_algorithms::sort(&gpu, &mut keys, hipr_algorithms::Order::Ascending)?;
            Ok(println!("{:?}", keys.to_vec()?))
        }"#;
    project.write("src/main.rs", program);
    assert_eq!(project.cargo("run").succeeds(), "[1, 2, 3]\n");
    let ptx = project.cargo("build").env("HIPR_TARGETS", "sm_70").images().remove("sm_70").unwrap();
    // One kernel counts digits and one makes a pass, for each of the two widths of key. One more sorts short inputs.
    assert_eq!(String::from_utf8_lossy(&ptx).matches(".entry ").count(), 5);
    // A generic kernel would give the library a table of instances, for which it is compiled twice more.
    let artifacts = project.cargo("build").env("HIPR_TARGETS", "sm_70").artifacts();
    let library = artifacts.iter().find(|artifact| artifact["target"]["name"] == "hipr_algorithms").unwrap();
    let library = fs::read(library["filenames"][0].as_str().unwrap()).unwrap();
    assert_eq!(memchr::memmem::find(&library, b"__hipr_instances"), None);
}

#[test]
fn tests_examples_benches_and_doctests_can_hold_kernels_with_hipr_as_a_dev_dependency() {
    let project = Project::with_manifest(&format!(
        "{}[dev-dependencies]\n{}helper = {{ path = \"helper\" }}
        [package.metadata.hipr]
        device-dependencies = [\"helper\"]
        [[test]]\nname = \"dev-test\"\nharness = false
        [[bench]]\nname = \"dev-bench\"\nharness = false",
        package("dev-only"),
        hipr()
    ));
    project
        .write("helper/Cargo.toml", &package("helper"))
        .write("helper/src/lib.rs", "#![no_std] pub const N: u32 = 40;");
    let doctest = printing("helper::N + 4").replace("print!(\"{}\", ", "assert_eq!(44, ");
    project.write("src/lib.rs", &format!("/*!\n```\n{doctest}\n```\n*/"));
    project.write("tests/dev-test.rs", &printing("helper::N + 1"));
    project.write("examples/dev-example.rs", &printing("helper::N + 2"));
    project.write("benches/dev-bench.rs", &printing("helper::N + 3"));
    assert_eq!(project.cargo("test --test dev-test").succeeds(), "41");
    assert_eq!(project.cargo("run --example dev-example").succeeds(), "42");
    assert_eq!(project.cargo("test --bench dev-bench").succeeds(), "43");
    assert!(project.cargo("test --doc").succeeds().contains("1 passed"));
}

/// This covers only a device dependency. `cargo xtask release` tests getting hipr itself from packages and from git.
#[test]
fn a_device_dependency_can_come_from_a_git_url_and_use_a_patched_hipr() {
    let Some(git) = tool("git") else { return };
    // Cargo keeps a clone for every URL that it has seen, so the repository has the same path in every run.
    let repository = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gravity");
    let _ = fs::remove_dir_all(&repository);
    fs::create_dir_all(repository.join("src")).unwrap();
    fs::write(repository.join("Cargo.toml"), package("gravity") + "[dependencies]\nhipr = \"*\"").unwrap();
    let gravity = "#![no_std] pub fn pull() -> u32 { 1000 + hipr::wave_size() as u32 }";
    fs::write(repository.join("src/lib.rs"), gravity).unwrap();
    for arguments in ["init", "add .", "-c user.name=test -c user.email= -c commit.gpgsign=false commit -m gravity"] {
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z"));
        Command::new(&git).current_dir(&repository).args(arguments.split(' ')).envs(dates).succeeds();
    }

    let project = Project::new(
        "from-git",
        &format!(
            "gravity = {{ git = {:?} }}
            [package.metadata.hipr]\ndevice-dependencies = [\"gravity\"]
            [patch.crates-io]\nhipr = {{ path = {:?} }}",
            format!("file://{}", repository.display()),
            Path::new(ROOT).join("hipr"),
        ),
    );
    project.write("src/main.rs", &printing("gravity::pull()"));
    // Offline, Cargo will not even clone a local repository.
    assert_eq!(project.cargo("run").env_remove("CARGO_NET_OFFLINE").succeeds(), "1032");
}

#[test]
fn a_crate_may_forbid_lints_that_its_own_code_does_not_trip() {
    let project = Project::new("strict", "");
    project.write("src/main.rs", include_str!("programs/strict.rs"));
    assert_eq!(project.cargo("run").succeeds(), "[6, 12] [4.0]");
}
