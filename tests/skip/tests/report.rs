//! Runs a test that skips under Rust's harness, as `cargo test` and a GPU bundle do.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The environment variable that is set for the child copy of this program, in which [`wants_a_tool`] skips.
const CHILD: &str = "HIPR_SKIP_TEST_CHILD";

const LINES: &str =
    "skipped part of wants_a_tool on cpu: one case is too large\nskipped wants_a_tool on cpu: no tool\n";

#[test]
#[ignore = "the other tests run it"]
fn wants_a_tool() {
    if env::var_os(CHILD).is_some() {
        (0..2).for_each(|_| hipr_skip::skip_part("one case is too large"));
        hipr_skip::skip("no tool");
    }
}

#[test]
#[ignore = "the other tests list it"]
fn on_a_simulator() {}

/// Runs a test program's ignored tests, and returns its standard output and standard error.
fn run(command: &mut Command) -> [String; 2] {
    let output = command.arg("--ignored").env(CHILD, "1").env("HIPR_DEVICE", "cpu").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn a_skip_is_shown_and_logged_once_with_its_test_and_reason() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("skips");
    for threads in ["--test-threads=1", "--test-threads=2"] {
        let [_, errors] =
            run(Command::new(env::current_exe().unwrap()).arg(threads).env(hipr_skip::LOG_VARIABLE, &log));
        assert_eq!(errors.replace("\n\n", "\n").trim_start(), LINES);
    }
    assert_eq!(fs::read_to_string(&log).unwrap(), LINES.repeat(2));
}

#[test]
fn a_bundle_ends_with_the_count_and_the_list() {
    let bundle = tempfile::tempdir().unwrap();
    let (script, tests) = (bundle.path().join("run.sh"), bundle.path().join("tests"));
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../xtask/src/run.sh"), &script).unwrap();
    fs::create_dir(&tests).unwrap();
    let packed = Command::new("gzip").args(["-1", "-c"]).arg(env::current_exe().unwrap()).output().unwrap();
    fs::write(tests.join("one.gz"), packed.stdout).unwrap();

    let [out, _] = run(Command::new("sh").arg(script).arg("test").env("LC_ALL", "C"));
    let simulated = "skipped on_a_simulator: simulated GPUs need the toolchain that built the tests\n";
    let summary = hipr_skip::summary(&format!("{simulated}{LINES}"));
    assert!(summary.starts_with("skips: 3\n") && out.ends_with(&summary), "{out}");
}
