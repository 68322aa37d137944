//! Compares a kernel's launches on a device with its reference.

use hipr::{Device, Error, Result};
use hipr_fuzz::{Failure, Finding, Inputs, ROW_WORDS, first_difference};

use crate::case::{Expected, Subject};

/// The launches of each kernel. There are many small ones because each launch tests only one sample of a uniform value.
const LAUNCHES: u64 = 16;
/// The launches of a kernel whose threads work together. There are fewer than [`LAUNCHES`], since its reference is
/// slow.
const COLLECTIVE_LAUNCHES: u64 = 3;

/// Launches the kernel on many inputs, and returns the first difference between `device` and the reference, with its
/// inputs shrunk.
pub(crate) fn check(subject: &dyn Subject, device: &Device) -> Result<Option<Finding>> {
    let wave_size = device.properties().wave_size;
    let block = subject.whole_block();
    for launch in 0..if block.is_some() { COLLECTIVE_LAUNCHES } else { LAUNCHES } {
        let mut inputs = Inputs::draw(subject.seed(), launch, block.unwrap_or(1));
        // A panic hides every result. So if some threads panic, their rows are replaced with those of threads that do
        // not, and the launch is repeated: first with one panicking thread left, and then with none.
        for spared in [1, 0, 0] {
            let expected = subject.expected(wave_size, &inputs)?;
            if let Some(finding) = compare(subject, device, &inputs, &expected) {
                return shrink(subject, device, inputs, finding).map(Some);
            }
            let panicking: Vec<_> = (0..inputs.threads()).filter(|&thread| expected.panics[thread].is_some()).collect();
            let sound: Vec<_> = (0..inputs.threads()).filter(|&thread| expected.panics[thread].is_none()).collect();
            if panicking.is_empty() || sound.is_empty() {
                break;
            }
            for (&thread, &source) in panicking.iter().rev().skip(spared).zip(sound.iter().cycle()) {
                inputs.rows.copy_within(source * ROW_WORDS..(source + 1) * ROW_WORDS, thread * ROW_WORDS);
            }
        }
    }
    Ok(None)
}

/// Runs one launch on `device`, and returns a finding if its results or its panic differ from `expected`.
fn compare(subject: &dyn Subject, device: &Device, inputs: &Inputs, expected: &Expected) -> Option<Finding> {
    let first_panic =
        expected.panics.iter().enumerate().find_map(|(thread, panic)| Some((thread, panic.as_ref()?.line)));
    let (failure, detail) = match (subject.run(device, inputs), first_panic) {
        (Ok(words), None) => {
            let rows = expected.words.chunks(ROW_WORDS).zip(words.chunks(ROW_WORDS));
            let (row, difference) = rows
                .enumerate()
                .find_map(|(row, (expected, found))| Some((row, first_difference(expected, found)?)))?;
            let owner = if row == inputs.threads() { "totals".to_owned() } else { format!("in thread {row}, out") };
            (Failure::Wrong, format!("{owner}.{difference}"))
        }
        (Ok(_), Some((thread, line))) => {
            (Failure::Panic, format!("thread {thread} panics at line {line} on the host, and none did on the device"))
        }
        (Err(Error::KernelPanic { line, block, thread, message, .. }), _) => {
            let rank = block[0] as usize * subject.block() + thread[0] as usize;
            let on_host = match expected.panics.get(rank).and_then(Option::as_ref) {
                Some(expected) if expected.is(line, &message) => return None,
                Some(expected) => format!("it panics at line {} ({})", expected.line, expected.message),
                None => "it does not".to_owned(),
            };
            (Failure::Panic, format!("thread {rank} panicked at line {line} ({message}), and on the host {on_host}"))
        }
        (Err(error), _) => (Failure::Fault, error.to_string()),
    };
    Some(Finding { failure, detail, inputs: Some(inputs.clone()) })
}

/// Shrinks the inputs of `finding`, by removing threads for as long as the kernel still fails in the same way.
fn shrink(subject: &dyn Subject, device: &Device, mut inputs: Inputs, mut finding: Finding) -> Result<Finding> {
    // A fault may have left the device unusable, so no more launches are tried.
    if finding.failure == Failure::Fault {
        return Ok(finding);
    }
    let unit = subject.whole_block().unwrap_or(1) * ROW_WORDS;
    let mut words = (inputs.rows.len() / unit).next_power_of_two() / 2 * unit;
    while words >= unit {
        for start in (0..inputs.rows.len()).step_by(words).rev() {
            let mut fewer = inputs.clone();
            fewer.rows.drain(start..(start + words).min(inputs.rows.len()));
            if fewer.rows.is_empty() {
                continue;
            }
            let expected = subject.expected(device.properties().wave_size, &fewer)?;
            match compare(subject, device, &fewer, &expected) {
                Some(fault) if fault.failure == Failure::Fault => return Ok(fault),
                Some(again) if again.failure == finding.failure => {
                    inputs = fewer;
                    finding = again;
                }
                _ => {}
            }
        }
        words /= 2;
    }
    Ok(finding)
}
