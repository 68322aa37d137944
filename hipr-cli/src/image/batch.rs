//! A folder of pictures.
//!
//! Each worker takes the next file through decoding, the device and encoding, on a stream of its own. So while one waits
//! for its kernels, others decode and copy.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use hipr::{Device, Stream};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Files, Operation, file};

/// Each holds a picture several times over, so their number is bounded however many cores there are.
const MAX_WORKERS: usize = 8;

/// The PNG and JPEG files directly in the folder, by name. Hidden files are left out, such as the `._` ones of macOS.
fn pictures(Files { input, .. }: &Files) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(input).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.with_context(|| format!("cannot read {}", input.display()))?;
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| file::format_of(path).is_ok() && !is_hidden(path) && !path.is_dir());
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no .png, .jpg or .jpeg files", input.display());
    Ok(paths)
}

fn process(operation: &Operation, stream: &Stream, input: &Path) -> Result<()> {
    let Files { output, max_megapixels, .. } = operation.files();
    let picture = file::read(input, *max_megapixels)?;
    let result = operation.apply(stream, picture).with_context(|| format!("cannot process {}", input.display()))?;
    file::write(result, &output.join(input.file_name().unwrap_or_default()), file::format_of(input)?)
}

pub fn run(operation: &Operation) -> Result<()> {
    let files @ Files { input, output, .. } = operation.files();
    let (paths, gpu) = (pictures(files)?, Device::best()?);
    fs::create_dir_all(output).with_context(|| format!("cannot make the folder {}", output.display()))?;
    ensure!(
        fs::canonicalize(input)? != fs::canonicalize(output)?,
        "the results would replace every picture in {}: give another folder for them",
        input.display()
    );
    let workers = (thread::available_parallelism().map_or(1, usize::from) + 1).min(MAX_WORKERS).min(paths.len());
    let streams = (0..workers).map(|_| gpu.stream()).collect::<hipr::Result<Vec<_>>>()?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} pictures, {eta} left")?;
    let (bar, queue) = (ProgressBar::new(paths.len() as u64).with_style(style), Mutex::new(paths.iter()));
    let work = |stream: &Stream| {
        let results = std::iter::from_fn(|| queue.lock().ok()?.next()).map(|path| process(operation, stream, path));
        let failures = results.inspect(|_| bar.inc(1)).filter_map(Result::err);
        failures.inspect(|error| bar.suspend(|| eprintln!("error: {error:#}"))).count()
    };
    let failures: usize = thread::scope(|scope| {
        let workers: Vec<_> = streams.iter().map(|stream| scope.spawn(|| work(stream))).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).sum()
    });
    bar.finish_and_clear();
    ensure!(failures == 0, "{failures} of {} pictures failed", paths.len());
    eprintln!(
        "wrote {} to {}",
        if paths.len() == 1 { "1 picture".into() } else { format!("{} pictures", paths.len()) },
        output.display()
    );
    Ok(())
}
