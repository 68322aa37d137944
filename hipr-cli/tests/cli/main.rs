//! Runs the `hipr` command as a user would. Each subcommand's tests are a module.

mod devices;
mod doctor;
#[cfg(feature = "image")]
mod image;
mod inspect;
mod new;

use std::process::Command;

/// Makes a `hipr` command that uses the CPU device, unless the test sets `HIPR_DEVICE` again.
fn hipr<const N: usize>(arguments: [&str; N]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipr"));
    command.args(arguments).env("HIPR_DEVICE", "cpu");
    command
}

/// Whether a command succeeded, and what it printed.
struct Printed {
    succeeded: bool,
    out: String,
    errors: String,
}

/// Runs a command, and fails the test if its exit status is neither 0 nor 1.
fn run(command: &mut Command) -> Printed {
    let output = command.output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(matches!(output.status.code(), Some(0 | 1)), "{command:?} crashed with {}:\n{errors}", output.status);
    Printed { succeeded: output.status.success(), out, errors }
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
fn output(command: &mut Command) -> String {
    let Printed { succeeded, out, errors } = run(command);
    assert!(succeeded, "{command:?} failed:\n{out}{errors}");
    out
}

/// Runs a command that must fail, and returns its standard output followed by its standard error.
#[track_caller]
fn failure(command: &mut Command) -> String {
    let Printed { succeeded, out, errors } = run(command);
    assert!(!succeeded, "{command:?} succeeded:\n{out}{errors}");
    out + &errors
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
