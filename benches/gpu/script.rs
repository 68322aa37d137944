//! Runs a baseline that is written in Python, in a process of its own.
//!
//! The script reads one line of JSON for each request, and answers with one. Inputs and outputs go through files.

#![cfg_attr(not(feature = "matrix"), allow(dead_code, reason = "only attention has such a baseline"))]

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

use crate::harness::{Result, Skipped};

/// A running script, which serves all its cases so that they import its libraries once.
pub struct Script {
    /// The process and its answers, or `None` if there is no Python.
    process: Option<(Child, BufReader<ChildStdout>)>,
}

impl Script {
    /// Starts the script at `path`, and does not wait for it.
    pub fn start(path: &Path) -> Result<Self> {
        match Command::new("python3").arg(path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
            Ok(mut child) => {
                let answers = BufReader::new(child.stdout.take().expect("it is a pipe"));
                Ok(Self { process: Some((child, answers)) })
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self { process: None }),
            Err(error) => Err(format!("cannot run python3: {error}").into()),
        }
    }

    /// Sends a request, and returns the median time in milliseconds. The error is [`Skipped`] if the machine lacks the baseline.
    pub fn time(&mut self, request: &Value) -> Result<f64> {
        let (child, answers) = self.process.as_mut().ok_or_else(|| Skipped("there is no python3".to_owned()))?;
        let mut line = String::new();
        let sent = writeln!(child.stdin.as_mut().expect("it is a pipe"), "{request}");
        if sent.is_err() || answers.read_line(&mut line)? == 0 {
            return Err(format!("the script has ended, with {}", child.wait()?).into());
        }
        let answer: Value = serde_json::from_str(&line)?;
        match (answer["ms"].as_f64(), answer["skipped"].as_str()) {
            (Some(ms), _) => Ok(ms),
            (_, Some(reason)) => Err(Skipped(reason.to_owned()).into()),
            _ => Err(format!("the script failed: {}", answer["error"]).into()),
        }
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // Waiting closes the script's input, at which it ends.
        if let Some((child, _)) = &mut self.process {
            _ = child.wait();
        }
    }
}
