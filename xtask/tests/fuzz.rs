//! `cargo xtask fuzz` refuses bad options before it builds anything, and reads a bundle's report.

use std::fs;
use std::process::{Command, Output};

use hipr_fuzz::{Failure, Finding, Outcome};
use tempfile::{TempDir, tempdir};

/// Runs `xtask fuzz`, and returns its output and the temporary folder that it used as `target`.
fn fuzz(arguments: &[&str]) -> (Output, TempDir) {
    let target = tempdir().unwrap();
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    (xtask.arg("fuzz").args(arguments).env("CARGO_TARGET_DIR", target.path()).output().unwrap(), target)
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let cases: [(&[&str], &str); 10] = [
        (&["--seeds", "7"], "give a range"),
        (&["--seeds", "1..x"], "`x` is not a whole number"),
        (&["--seeds", "..0"], "the range is empty"),
        (&["--seeds", "5.."], "needs `--time`"),
        (&["--device", "metal"], "`metal` is not a device"),
        (&["--device", "sim"], "`sim` needs a processor"),
        (&["--device", "cuda:abc"], "must end in a GPU's number"),
        (&["--device", "cuda", "--target", "gfx942"], "`gfx942` is not a target for `cuda`"),
        (&["--target", "gfx942"], "`--target` is for `--device cuda` or `hip`"),
        (&["--device", "cuda", "--device", "hip", "--bundle", "unused"], "a bundle is for one `--device`"),
    ];
    for (arguments, cause) in cases {
        let (output, target) = fuzz(arguments);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(cause), "{arguments:?} gave: {error}");
        assert_eq!(target.path().read_dir().unwrap().count(), 0, "{arguments:?} started a build");
    }
}

#[test]
fn each_finding_in_a_report_becomes_a_program() {
    let finding = Finding { failure: Failure::Build, detail: "the image did not load".into(), inputs: None };
    let outcomes = [Outcome { seed: 3, finding: None }, Outcome { seed: 4, finding: Some(finding) }];
    let folder = tempdir().unwrap();
    let report = folder.path().join("report.jsonl");
    fs::write(&report, outcomes.map(|outcome| serde_json::to_string(&outcome).unwrap() + "\n").concat()).unwrap();

    let (output, target) = fuzz(&["--report", report.to_str().unwrap()]);
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("findings in {}: 1\n", report.display()));
    let programs: Vec<_> =
        target.path().join("fuzz").read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
    assert_eq!(programs, ["seed_4_gpu.rs"]);
}
