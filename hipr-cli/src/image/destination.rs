//! Where results go: refusing those that would destroy an input or each other, and replacing files safely.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// The most symbolic links in a row that Linux follows.
const MAX_LINKS: usize = 40;

/// The extended attribute that holds a file's POSIX access control list (ACL).
const ACCESS_LIST: &str = "system.posix_acl_access";

/// One picture to read, and the file to write its result to.
pub struct Job {
    pub input: PathBuf,
    pub output: Destination,
}

/// An output file, which may or may not exist yet.
pub struct Destination {
    /// The path as the user gave it.
    pub name: PathBuf,
    /// Whether the result takes the place of its own input.
    pub is_input: bool,
    /// The absolute path, with every symbolic link followed.
    target: PathBuf,
    /// The metadata of the file that the result will replace, if there is one.
    old: Option<Metadata>,
}

/// Returns a file's device and inode numbers, which are the same through every link to the file.
fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// Turns pairs of an input path and an output path into jobs, and checks them all before anything is written.
///
/// No output may be another pair's input or output. An output may be its own input only if `overwrite_input` is set.
pub fn plan(pairs: Vec<(PathBuf, PathBuf)>, overwrite_input: bool) -> Result<Vec<Job>> {
    // An input that cannot be found is ignored here. Its job reports the error when it runs.
    let (mut inputs_by_file, mut inputs_by_path) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    for (input, _) in &pairs {
        inputs_by_file.extend(fs::metadata(input).map(|file| (identity(&file), input)));
        if let Ok(path) = fs::canonicalize(input) {
            inputs_by_path.entry(path).or_default().push(input);
        }
    }
    let mut jobs = Vec::new();
    let mut outputs = HashMap::new();
    for (input, name) in &pairs {
        let mut check = || {
            let output = Destination::new(name, input)?;
            let by_path = inputs_by_path.get(&output.target).and_then(|all| all.iter().find(|&&other| other != input));
            let by_file =
                output.old.as_ref().filter(|_| !output.is_input).and_then(|old| inputs_by_file.get(&identity(old)));
            if let Some(other) = by_path.or(by_file) {
                bail!("it is the same file as {}, which is another input", other.display());
            }
            ensure!(
                !output.is_input || overwrite_input,
                "it is the same file as the input, {}: give another place, or pass --overwrite-input",
                input.display()
            );
            if let Some(other) = outputs.insert(output.target.clone(), name) {
                bail!("it is the same file as {}, which is another output", other.display());
            }
            Ok(output)
        };
        let output = check().with_context(|| format!("cannot write {}", name.display()))?;
        jobs.push(Job { input: input.clone(), output });
    }
    Ok(jobs)
}

impl Destination {
    fn new(name: &Path, input: &Path) -> Result<Self> {
        let old = match fs::metadata(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        ensure!(old.as_ref().is_none_or(Metadata::is_file), "it is not a regular file");
        let is_input = old.as_ref().zip(fs::metadata(input).ok()).is_some_and(|(a, b)| identity(a) == identity(&b));
        Ok(Self { name: name.to_owned(), is_input, target: follow_links(name)?, old })
    }

    /// Creates or replaces the file with what `fill` writes.
    ///
    /// The bytes go to a temporary file, which is then renamed. So the file appears whole or not at all, and the old
    /// file survives any failure.
    pub fn write(&self, fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
        // A new file gets the usual permissions. A replacement is private until it is given the old file's permissions.
        let mode = if self.old.is_some() { 0o600 } else { 0o666 };
        let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
        let folder = self.target.parent().context("it is in no folder")?;
        let temporary = tempfile::Builder::new().prefix(".hipr-").make_in(folder, create)?;
        let mut writer = BufWriter::new(temporary.as_file());
        fill(&mut writer)?;
        let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
        if let Some(old) = &self.old {
            self.copy_access(old, file).context("cannot keep its permissions")?;
            // Without this sync, a crash after the rename could leave an empty file in place of the old one.
            file.sync_all()?;
            temporary.persist(&self.target).map_err(|error| error.error)?;
        } else {
            // Where a file system ignores case, another result may have taken this name since the plan was made.
            temporary.persist_noclobber(&self.target).map_err(|error| error.error)?;
        }
        Ok(())
    }

    /// Copies the old file's owner, group, extended attributes and mode to `new`.
    fn copy_access(&self, old: &Metadata, new: &File) -> io::Result<()> {
        use xattr::FileExt;

        // Only root can change a file's owner, so that step may fail. The group must be kept, or the group's
        // permissions would apply to other people.
        if fchown(new, Some(old.uid()), Some(old.gid())).is_err() && new.metadata()?.gid() != old.gid() {
            fchown(new, None, Some(old.gid()))?;
        }
        // The new file may have inherited from its folder an access control list that the old file lacks.
        if new.get_xattr(ACCESS_LIST).is_ok_and(|list| list.is_some()) {
            new.remove_xattr(ACCESS_LIST)?;
        }
        // Two errors are ignored: a file system with no extended attributes fails to list them, and a security module
        // may refuse to let anything else set its `security.` attributes.
        for name in xattr::list(&self.target).into_iter().flatten() {
            let copied =
                xattr::get(&self.target, &name).and_then(|value| new.set_xattr(&name, &value.unwrap_or_default()));
            if !name.as_encoded_bytes().starts_with(b"security.") {
                copied?;
            }
        }
        new.set_permissions(old.permissions())
    }
}

/// Returns the absolute path with every symbolic link followed, like [`fs::canonicalize`], but for a file that need not
/// exist yet.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINKS {
        let (folder, name) = path.parent().zip(path.file_name()).context("it names no file")?;
        let folder = fs::canonicalize(folder)?;
        match fs::read_link(folder.join(name)) {
            Ok(next) => path = folder.join(next),
            Err(_) => return Ok(folder.join(name)),
        }
    }
    bail!("it leads through more than {MAX_LINKS} links")
}
