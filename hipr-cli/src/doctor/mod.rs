//! `hipr doctor`: checks the toolchain, the drivers and each device, and says how to fix each problem.

mod drivers;
mod kernel;
mod toolchain;

use std::fmt::{self, Display};
use std::io::{self, Write};

use anyhow::{Result, bail};

pub fn run() -> Result<()> {
    let mut out = io::stdout();
    let mut problems = 0;
    // Each finding is printed as soon as it is made, so that the output shows where a driver hung or aborted.
    let mut section = |title: &str, findings: &mut dyn Iterator<Item = Finding>| -> io::Result<()> {
        writeln!(out, "{title}")?;
        for finding in findings {
            problems += usize::from(matches!(finding, Finding::Problem { .. }));
            writeln!(out, "{finding}")?;
        }
        writeln!(out)
    };
    section("Toolchain", &mut toolchain::check().into_iter())?;
    section("Drivers", &mut drivers::check())?;
    section("Kernels", &mut kernel::check()?)?;
    match problems {
        0 => Ok(writeln!(out, "No problems found.")?),
        1 => bail!("found 1 problem"),
        _ => bail!("found {problems} problems"),
    }
}

/// The result of one check.
#[derive(Debug, PartialEq)]
enum Finding {
    Good(String),
    /// Something that is missing or unknown, but is not needed.
    Absent(String),
    Problem {
        what: String,
        fix: Option<String>,
    },
}

impl Finding {
    fn problem(what: impl Display, fix: impl Display) -> Self {
        Self::Problem { what: what.to_string(), fix: Some(fix.to_string()) }
    }

    /// Makes a problem with no separate advice, for an error whose own message says what to do.
    fn error(error: impl Display) -> Self {
        Self::Problem { what: error.to_string(), fix: None }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Good(what) => write!(f, "  ok    {what}"),
            Self::Absent(what) => write!(f, "  -     {what}"),
            Self::Problem { what, fix: None } => write!(f, "  FAIL  {what}"),
            Self::Problem { what, fix: Some(fix) } => write!(f, "  FAIL  {what}\n        To fix it, {fix}."),
        }
    }
}
