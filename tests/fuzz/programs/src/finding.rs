//! The outcome of testing each kernel, as a run reports it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Inputs;

/// The ways in which a kernel can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// A result differs from the host's.
    Wrong,
    /// The device panicked where the host did not, panicked at another line, or did not panic where the host did.
    Panic,
    /// The device reported a fault, or the run crashed or hung.
    Fault,
    /// The kernel did not build or load, or the compiler hung.
    Build,
}

/// One kernel's failure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// How it failed.
    pub failure: Failure,
    /// What was seen, and what was expected.
    pub detail: String,
    /// The inputs of the launch that failed, if they are known.
    pub inputs: Option<Inputs>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.failure {
            Failure::Wrong => "wrong result",
            Failure::Panic => "wrong panic",
            Failure::Fault => "fault",
            Failure::Build => "failed build",
        };
        write!(f, "{name}: {}", self.detail)
    }
}

/// The result of testing one kernel, which is one line of a run's report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The kernel's seed.
    pub seed: u64,
    /// The kernel's failure, or `None` if it passed.
    pub finding: Option<Finding>,
}
