//! The ways that a crate can come by hipr, and the kinds of crate that can hold kernels.

use std::path::Path;
use std::process::Command;

use crate::project::{Project, ROOT, Run, hipr, package, printing, storing, tool};

#[test]
fn the_first_programs_run_unchanged_and_hold_every_default_target() {
    let project = Project::new("first-programs", "");
    project.write("src/bin/first-saxpy.rs", include_str!("programs/saxpy.rs"));
    project.write("src/bin/first-histogram.rs", include_str!("programs/histogram.rs"));
    for program in ["first-saxpy", "first-histogram"] {
        let images = project.cargo(&format!("build --bin {program}")).env_remove("HIPR_TARGETS").images();
        for target in ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "sm_75"] {
            assert!(images.contains_key(target), "{program} lacks {target}");
        }
        for device in ["cpu", "sim:gfx942", "sim:gfx1100"] {
            let mut run = project.cargo(&format!("run --bin {program}"));
            run.env_remove("HIPR_TARGETS").env("HIPR_DEVICE", device).succeeds();
        }
    }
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

/// One build stands for three routes, since each builds hipr anew: packaged crates, a git URL and `[patch]`.
#[test]
fn packaged_crates_work_from_a_git_url() {
    let Some(git) = tool("git") else { return };
    let crates = ["hipr", "hipr-compiler", "hipr-hip-sys", "hipr-kernels", "hipr-macros", "hipr-sim"];
    // Cargo keeps a clone of every URL it has seen, so this one is the same each time.
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("packaged");
    let repository = scratch.join("repository");
    let _ = std::fs::remove_dir_all(&scratch);
    std::fs::create_dir_all(repository.join("gravity/src")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT).args(["package", "--offline", "--allow-dirty", "--no-verify", "--exclude-lockfile"]);
    cargo.args(crates.map(|name| format!("--package={name}"))).arg("--target-dir").arg(&scratch).succeeds();
    for name in crates {
        let archive = scratch.join(format!("package/{name}-{}.crate", env!("CARGO_PKG_VERSION")));
        Command::new("tar").current_dir(&repository).arg("xf").arg(archive).succeeds();
    }
    std::fs::write(repository.join("gravity/Cargo.toml"), package("gravity") + "[dependencies]\nhipr = \"*\"").unwrap();
    let gravity = "#![no_std] pub fn pull() -> u32 { 0x5eed_0000 + hipr::wave_size() as u32 }";
    std::fs::write(repository.join("gravity/src/lib.rs"), gravity).unwrap();
    for arguments in ["init", "add .", "-c user.name=test -c user.email= -c commit.gpgsign=false commit -m hipr"] {
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z"));
        Command::new(&git).current_dir(&repository).args(arguments.split(' ')).envs(dates).succeeds();
    }

    let source = format!("{{ git = {:?} }}", format!("file://{}", repository.display()));
    let patches: String = crates.iter().map(|name| format!("{name} = {source}\n")).collect();
    let project = Project::with_manifest(&format!(
        "{}[dependencies]\nhipr = \"*\"\ngravity = {source}
        [package.metadata.hipr]\ndevice-dependencies = [\"gravity\"]
        [patch.crates-io]\n{patches}",
        package("from-git")
    ));
    project.write("src/lib.rs", &storing("gravity::pull()"));
    // Offline, Cargo will not even clone a local repository.
    let images = project.cargo("build").env_remove("CARGO_NET_OFFLINE").env("HIPR_TARGETS", "sm_75").images();
    assert!(String::from_utf8_lossy(&images["sm_75"]).contains(&0x5eed_0020.to_string()));
}
