//! Checksums, which detect damage to cached files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};

/// Adds `bytes` to the running checksum `sum`.
///
/// This must be quick even without optimisation, which is how Cargo builds macros: `core` alone is 40 MB for each
/// vendor. Every step is a bijection of the state, so no change within one aligned run of 16 bytes goes unnoticed.
fn add(mut sum: u128, bytes: &[u8]) -> u128 {
    const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let (words, rest) = bytes.as_chunks::<16>();
    let mut last = [rest.len() as u8; 16];
    last[..rest.len()].copy_from_slice(rest);
    for mut words in [words, &[last]] {
        // An iterator would cost several calls for each word.
        while let [word, later @ ..] = words {
            (sum, words) = ((sum ^ sum >> 64 ^ u128::from_ne_bytes(*word)).wrapping_mul(ODD), later);
        }
    }
    sum
}

pub(crate) fn of_bytes(bytes: &[u8]) -> String {
    format!("{:032x}", add(1, bytes))
}

pub(crate) fn of_file(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut piece = Vec::with_capacity(1 << 20);
    let mut sum = 1;
    while file.by_ref().take(1 << 20).read_to_end(&mut piece)? > 0 {
        sum = add(sum, &piece);
        piece.clear();
    }
    Ok(format!("{sum:032x}"))
}

/// The checksums that some files had when they were built, by path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checksums(BTreeMap<PathBuf, String>);

impl Checksums {
    pub fn of(files: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let sums = files.into_iter().map(|file| Ok((file.clone(), of_file(&file).context("read", file)?)));
        sums.collect::<Result<_>>().map(Self)
    }

    /// Whether every file lies within a folder.
    pub fn are_in(&self, folder: &Path) -> bool {
        self.0.keys().all(|file| file.starts_with(folder))
    }

    /// Whether every file is still there, and unchanged.
    pub fn hold(&self) -> bool {
        self.0.iter().all(|(file, sum)| of_file(file).is_ok_and(|now| now == *sum))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_flipped_bit_and_each_length_has_its_own_checksum() {
        let flipped = (0..200 * 8).map(|bit| {
            let mut bytes = vec![0; 200];
            bytes[bit / 8] = 1 << (bit % 8);
            bytes
        });
        let sums: HashSet<_> = flipped.chain((0..=200).map(|len| vec![0; len])).map(|bytes| of_bytes(&bytes)).collect();
        assert_eq!(sums.len(), 1600 + 201);
    }
}
