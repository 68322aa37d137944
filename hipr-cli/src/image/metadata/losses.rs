//! Tracks what an input file holds that its result will not.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

/// The things that a result lacks. Each entry is a phrase that completes "the picture would lose …".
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

    /// Records a loss that is not [`major`](Self::major), such as that of text which only another format can hold.
    pub fn minor(&mut self, what: impl Into<String>) {
        self.minor.insert(what.into());
    }

    /// Fails if there is a major loss. If `replaces_input` is set, a minor loss fails too, since no file would be left
    /// that has the lost data.
    pub fn refuse(&self, replaces_input: bool) -> Result<()> {
        let refused = list(self.major.iter().chain(self.minor.iter().filter(|_| replaces_input)));
        ensure!(refused.is_empty(), "the picture would lose {refused}: choose another output, or pass --drop-metadata");
        Ok(())
    }

    /// Lists all the losses for a warning, or returns `None` if there are none.
    pub fn describe(&self) -> Option<String> {
        Some(list(self.major.iter().chain(&self.minor))).filter(|list| !list.is_empty())
    }
}

fn list<'a>(losses: impl Iterator<Item = &'a String>) -> String {
    losses.map(String::as_str).collect::<Vec<_>>().join(", and ")
}
