//! The bytes of one block that hold the results of failed work.

use std::ops::Range;

use super::{Fault, overlap};

/// Disjoint ranges, each with the reason that it cannot be trusted.
#[derive(Default)]
pub(super) struct Poison(Vec<(Range<usize>, Fault)>);

impl Poison {
    pub fn cause(&self, bytes: &Range<usize>) -> Option<&Fault> {
        self.0.iter().find(|(poisoned, _)| overlap(poisoned, bytes)).map(|(_, cause)| cause)
    }

    pub fn ranges(&self) -> usize {
        self.0.len()
    }

    /// Gives `bytes` a new cause, or cleans them.
    pub fn set(&mut self, bytes: &Range<usize>, cause: Option<Fault>) {
        while let Some(index) = self.0.iter().position(|(poisoned, _)| overlap(poisoned, bytes)) {
            let (poisoned, cause) = self.0.swap_remove(index);
            let rest = [poisoned.start..bytes.start, bytes.end..poisoned.end];
            self.0.extend(rest.into_iter().filter(|part| !part.is_empty()).map(|part| (part, cause.clone())));
        }
        self.0.extend(cause.map(|cause| (bytes.clone(), cause)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::Error;

    #[test]
    fn clearing_the_middle_leaves_both_ends() {
        let mut poison = Poison::default();
        poison.set(&(2..10), Some(Error::LengthMismatch { from: 1, to: 2 }.into()));
        poison.set(&(4..7), None);
        let poisoned: Vec<_> = (0..12).filter(|&byte| poison.cause(&(byte..byte + 1)).is_some()).collect();
        assert_eq!(poisoned, [2, 3, 7, 8, 9]);
    }
}
