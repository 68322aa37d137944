//! The per-user cache, which every checkout and project shares.
//!
//! A cache entry is a folder, `KIND/KEY`, whose *record* is a JSON file that describes it. The record is written last
//! and by renaming, so a process that can read it finds the entry complete. The folder's modification time says when
//! the entry was last used.
//!
//! A record starts with its own checksum, and holds the checksums of the entry's files. A damaged entry is made again.

pub(crate) mod checksum;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::process::path_variable;

/// Part of every key, so that versions of hipr whose records differ do not replace each other's entries.
const FORMAT: u32 = 3;
const RECORD: &str = "record";

const HOUR: Duration = Duration::from_secs(3600);
/// An entry that nothing has used for this long is removed.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
/// When the cache is larger than this, the least recently used entries are removed.
const MAX_BYTES: u64 = 2 << 30;

/// What a cache entry holds.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// `core` and the rest of one toolchain's library for one vendor.
    Sysroot,
    /// The target directory in which Cargo builds device dependencies.
    Cargo,
    /// The manifest for one set of device dependencies with a record of what Cargo built from it, or links to one
    /// version of those libraries.
    Dependencies,
    /// A record of the images that one module was compiled to, for one vendor.
    Module,
    /// An image or a catalogue, under a key made from its own bytes.
    Images,
    /// A toolchain's answer to a query: whether its LLVM knows hipr's options, or which `cfg`s a target has.
    Checks,
    /// One of three things that comparisons with the host keep: the outline of a host crate's source, the digest of the
    /// outline that a module was last compared under, or the host's MIR of a module.
    Comparisons,
    /// The files of a slice, the lines that it keeps, a library's catalogue or its compiled slice, or some types' public paths.
    Slices,
}

/// The folder of each [`Kind`], in the same order.
const FOLDERS: [&str; 8] =
    ["sysroots", "cargo", "dependencies", "modules", "images", "checks", "comparisons", "slices"];

/// Returns a 64-bit hash of `value`. The algorithm may change with the toolchain, which is part of every key anyway.
pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Returns a digest of a file's path, size and modification time. It tells apart the versions of a build product that
/// is too large to read each time.
pub(crate) fn stamp(path: &Path) -> Option<u64> {
    let file = path.metadata().ok()?;
    Some(digest((path, file.len(), file.modified().ok()?)))
}

/// The open cache. Nothing is removed from it while any process has it open.
pub(crate) struct Cache {
    root: PathBuf,
    /// Holds a shared lock on the cache. A [`sweep`] needs the exclusive lock.
    _in_use: File,
}

impl Cache {
    /// Opens the cache in `HIPR_CACHE`. If that is unset, opens the one in the user's cache folder, or the one in
    /// `fallback` if the user's is not writable.
    pub fn open(fallback: Option<PathBuf>) -> Result<Self> {
        if let Some(root) = path_variable("HIPR_CACHE") {
            return Self::open_at(&root).context("keep a cache in HIPR_CACHE,", &root);
        }
        let user = path_variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let mut roots = user.map(|folder| folder.join("hipr")).into_iter().chain(fallback);
        roots.find_map(|root| Self::open_at(&root).ok()).ok_or_else(|| {
            Error::new("cannot write to the user's cache folder: set HIPR_CACHE to a folder for device builds")
        })
    }

    /// Opens the cache in `root`. It sweeps the cache first if the last sweep was over an hour ago and no other build
    /// has it open.
    fn open_at(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        let swept = root.join("swept");
        let root = root.canonicalize()?;
        let in_use = File::create(root.join("lock"))?;
        if age(&swept).is_none_or(|age| age > HOUR) && in_use.try_lock().is_ok() {
            fs::write(swept, [])?;
            sweep(&root, MAX_BYTES)?;
            in_use.unlock()?;
        }
        in_use.lock_shared()?;
        Ok(Self { root, _in_use: in_use })
    }

    /// Whether `path` lies in the cache.
    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.root)
    }

    /// Returns the folder of an entry. It creates the folder if need be, and marks the entry as used.
    pub fn folder(&self, kind: Kind, key: impl Hash) -> Result<PathBuf> {
        let folder = self.root.join(FOLDERS[kind as usize]).join(format!("{:016x}", digest((FORMAT, key))));
        fs::create_dir_all(&folder).and_then(|()| touch(&folder)).context("create", &folder)?;
        Ok(folder)
    }

    /// Returns an entry's record if it has one, without locking the entry or checking that its files are intact.
    pub fn peek<T: DeserializeOwned>(&self, kind: Kind, key: impl Hash) -> Option<T> {
        read_record(&self.folder(kind, key).ok()?)
    }

    /// Returns an entry's record if it has one that `is_fresh` accepts. Otherwise calls `make` to fill the entry's
    /// folder, and saves and returns the record that `make` returns.
    ///
    /// If several processes want the same entry, one makes it and the others wait.
    pub fn get<T: Serialize + DeserializeOwned>(
        &self,
        kind: Kind,
        key: impl Hash,
        is_fresh: impl FnOnce(&T) -> bool,
        make: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let folder = self.folder(kind, key)?;
        let _lock = lock(&folder)?;
        if let Some(record) = read_record(&folder).filter(is_fresh) {
            return Ok(record);
        }
        let record = make(&folder)?;
        let text = serde_json::to_vec(&record).context("write to", &folder)?;
        publish(&folder.join(RECORD), &[checksum::of_bytes(&text).as_bytes(), b"\n", &text].concat())?;
        Ok(record)
    }
}

/// Waits until no other process or thread has an entry locked, and locks it until the returned file is dropped.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    let lock = File::create(folder.join("lock")).context("write to", folder)?;
    lock.lock().context("lock", folder)?;
    Ok(lock)
}

/// Reads the record in an entry's folder. Returns `None` if it is missing, damaged or of another type.
fn read_record<T: DeserializeOwned>(folder: &Path) -> Option<T> {
    let record = fs::read_to_string(folder.join(RECORD)).ok()?;
    let (_, text) = record.split_once('\n').filter(|(sum, text)| *sum == checksum::of_bytes(text.as_bytes()))?;
    serde_json::from_str(text).ok()
}

/// Writes a file atomically, so that no reader sees part of it.
///
/// The file gets a modification time in 1970, because Cargo rebuilds a crate that includes a file newer than the start
/// of its last build.
pub(crate) fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file().set_modified(SystemTime::UNIX_EPOCH + HOUR)?;
        file.persist(path)?;
        Ok(())
    };
    write().context("write", path)
}

/// Marks an entry as used.
pub(crate) fn touch(folder: &Path) -> io::Result<()> {
    File::open(folder)?.set_modified(SystemTime::now())
}

fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// Returns the total size of the files in a folder, at any depth. A file's hard links each count for a share of it.
fn size(path: &Path) -> u64 {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path())));
    sizes.map(|(file, path)| if file.is_dir() { size(&path) } else { file.len() / file.nlink().max(1) }).sum()
}

/// Whether `entry` is a folder with a name that [`Cache::folder`] could have given it.
fn is_entry(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let is_key = name.len() == 16 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
    is_key && entry.file_type().is_ok_and(|kind| kind.is_dir())
}

/// Removes the entries that are too old, and the least recently used that do not fit in `max_bytes`. An image that was
/// used in the last hour always stays, since a rustc may still be about to include it.
fn sweep(root: &Path, max_bytes: u64) -> io::Result<()> {
    let folders = FOLDERS.iter().flat_map(|kind| fs::read_dir(root.join(kind))).flatten().flatten();
    // `HIPR_CACHE` may name a folder that has `images` or `modules` of the user's own.
    let folders = folders.filter(is_entry);
    let mut entries: Vec<_> = folders.filter_map(|entry| Some((age(&entry.path())?, entry.path()))).collect();
    entries.sort();
    let mut kept = 0;
    for (age, entry) in entries {
        let bytes = size(&entry);
        let is_needed = age < HOUR && entry.starts_with(root.join(FOLDERS[Kind::Images as usize]));
        if is_needed || age < MAX_AGE && kept + bytes <= max_bytes {
            kept += bytes;
        } else {
            // The record is emptied first, so that the entry does not look complete if this process is killed midway.
            fs::write(entry.join(RECORD), [])?;
            fs::remove_dir_all(entry)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn a_sweep_keeps_what_was_used_last() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(root.path()).unwrap();
        let entries = [(0, 100), (2, 100), (3, 100), (31 * 24, 0)].map(|(hours, bytes)| {
            let folder = cache.folder(Kind::Images, hours).unwrap();
            fs::write(folder.join("image"), vec![0; bytes]).unwrap();
            File::open(&folder).unwrap().set_modified(SystemTime::now() - HOUR * hours).unwrap();
            folder
        });
        sweep(&cache.root, 250).unwrap();
        assert_eq!(entries.each_ref().map(|folder| folder.exists()), [true, true, false, false]);
        sweep(&cache.root, 0).unwrap();
        assert_eq!(entries.each_ref().map(|folder| folder.exists()), [true, false, false, false]);
    }

    #[test]
    fn a_sweep_leaves_what_is_not_the_caches() {
        let root = tempfile::tempdir().unwrap();
        let files = ["modules/notes.txt", "modules/physics/lib.rs"].map(|file| root.path().join(file));
        for file in &files {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "mine").unwrap();
        }
        sweep(root.path(), 0).unwrap();
        assert!(files.iter().all(|file| file.is_file()));
    }

    #[test]
    fn a_damaged_record_is_made_again() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(root.path()).unwrap();
        let get = |value: u32| cache.get(Kind::Module, "key", |_| true, |_| Ok(value)).unwrap();
        assert_eq!((get(70), get(80)), (70, 70));
        let record = cache.folder(Kind::Module, "key").unwrap().join(RECORD);
        fs::write(&record, fs::read_to_string(&record).unwrap().replace("\n70", "\n71")).unwrap();
        assert_eq!(get(90), 90);
    }

    #[test]
    fn parallel_builds_make_an_entry_once() {
        let root = tempfile::tempdir().unwrap();
        let builds = AtomicU32::new(0);
        let make = |_: &Path| {
            std::thread::sleep(Duration::from_millis(20));
            Ok(builds.fetch_add(1, Ordering::Relaxed))
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let cache = Cache::open_at(root.path()).unwrap();
                    assert_eq!(cache.get(Kind::Module, "key", |_| true, make).unwrap(), 0);
                });
            }
        });
        assert_eq!(builds.into_inner(), 1);
    }
}
