//! Tests that one row of the table in `hipr-target` is all that a new processor needs.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::project::{Project, ROOT, Run, assert_says, package};

/// The folders of `hipr` and of the crates that it is made of.
const CRATES: [&str; 8] =
    ["hip-sys", "hipr", "hipr-compiler", "hipr-cpu", "hipr-kernels", "hipr-macros", "hipr-sim", "hipr-target"];

/// The table already has every processor of LLVM's that the simulator can run. So this test copies hipr, takes one
/// processor's row out of the copy, and then adds a row for it as a contributor would.
#[test]
fn a_new_amd_processor_is_one_added_row() {
    // The copy has the same path in every run, so that its builds replace each other in the target directory.
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hipr-copy");
    _ = fs::remove_dir_all(&copy);
    fs::create_dir_all(&copy).unwrap();
    Command::new("cp").arg("-RL").args(CRATES).arg(&copy).current_dir(ROOT).succeeds();
    let manifest = fs::read_to_string(Path::new(ROOT).join("Cargo.toml")).unwrap();
    let inherited = &manifest[manifest.find("[workspace.package]").unwrap()..manifest.find("\n[package]").unwrap()];
    fs::write(copy.join("Cargo.toml"), format!("[workspace]\n{inherited}")).unwrap();

    let dependency = format!("hipr = {{ path = {:?}, features = [\"sim\"] }}", copy.join("hipr"));
    let project = Project::with_manifest(&format!("{}[dependencies]\n{dependency}", package("new-row")));
    project.write("src/main.rs", include_str!("programs/new_processor.rs"));
    let run = |targets: &str| {
        let mut cargo = project.cargo("run");
        cargo.env("HIPR_TARGETS", targets).env("HIPR_DEVICE", "sim:gfx1152");
        cargo
    };

    let file = copy.join("hipr-target/src/table.rs");
    let table = fs::read_to_string(&file).unwrap();
    let table = table.replace(table.lines().find(|line| line.contains("gfx1152")).unwrap(), "");
    fs::write(&file, &table).unwrap();
    assert_says(&run("gfx1152").fails(), &["`gfx1152` in HIPR_TARGETS is not a target"]);
    assert_says(&run("").fails(), &["cannot simulate `gfx1152`"]);

    let row = r#"row("gfx1152", Rdna3, 32, 64, (1024, 16), RDNA3),"#;
    let next = r#"row("gfx1153""#;
    fs::write(&file, table.replace(next, &format!("{row}\n{next}"))).unwrap();
    assert_eq!(run("gfx1152").succeeds(), "gfx1152 32 65536");
}
