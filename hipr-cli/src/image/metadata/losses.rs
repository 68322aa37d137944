//! What an input holds and its result will not.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

/// Each entry completes the sentence "the result would lose …".
#[derive(Default)]
pub struct Losses {
    major: BTreeSet<String>,
    minor: BTreeSet<String>,
}

impl Losses {
    /// Records the loss of colour information, resolution, EXIF data or channels.
    pub fn major(&mut self, what: impl Into<String>) {
        self.major.insert(what.into());
    }

    /// Records the loss of anything else, such as text that only another format can hold.
    pub fn minor(&mut self, what: impl Into<String>) {
        self.minor.insert(what.into());
    }

    /// Fails for a major loss, and for a minor one if no input will be left that has it.
    pub fn refuse(&self, replaces_input: bool) -> Result<()> {
        let refused = list(self.major.iter().chain(self.minor.iter().filter(|_| replaces_input)));
        ensure!(refused.is_empty(), "the picture would lose {refused}: choose another output, or pass --drop-metadata");
        Ok(())
    }

    /// All the losses, if there are any.
    pub fn describe(&self) -> Option<String> {
        Some(list(self.major.iter().chain(&self.minor))).filter(|list| !list.is_empty())
    }
}

fn list<'a>(losses: impl Iterator<Item = &'a String>) -> String {
    losses.map(String::as_str).collect::<Vec<_>>().join(", and ")
}
