//! Applies an operation to each picture in a folder.
//!
//! Each worker thread takes the next file, decodes it, processes it on a stream of its own and encodes it. So while one
//! worker waits for its kernels, the others decode and copy.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use hipr::{Device, Stream};
use indicatif::{ProgressBar, ProgressStyle};

use super::destination::{self, Job};
use super::format::{EXTENSIONS, Format};
use super::{Files, Operation, memory, process};

/// The most worker threads, however many cores there are. Each worker holds several copies of a picture in memory.
const MAX_WORKERS: usize = 8;

/// Lists the pictures directly in `folder`, sorted by name. Hidden files are left out, such as the `._` ones of macOS.
fn pictures(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.with_context(|| format!("cannot read {}", folder.display()))?;
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| Format::of_name(path).is_ok() && !is_hidden(path) && !path.is_dir());
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no {EXTENSIONS} files", folder.display());
    Ok(paths)
}

/// Processes each picture in the input folder. A picture that fails does not stop the others.
pub fn run(operation: &Operation) -> Result<()> {
    let Files { input, output, overwrite_input, .. } = operation.files();
    let paths = pictures(input)?;
    let gpu = Device::best()?;
    fs::create_dir_all(output).with_context(|| format!("cannot make the folder {}", output.display()))?;
    ensure!(
        *overwrite_input || fs::canonicalize(input)? != fs::canonicalize(output)?,
        "the results would replace every picture in {}: give another folder for them, or pass --overwrite-input",
        input.display()
    );
    let pairs = paths.iter().map(|path| (path.clone(), output.join(path.file_name().unwrap_or_default())));
    let jobs = destination::plan(pairs.collect(), *overwrite_input)?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} pictures, {eta} left")?;
    let bar = ProgressBar::new(jobs.len() as u64).with_style(style);
    let failures = run_jobs(operation, &gpu, &jobs, &bar);
    bar.finish_and_clear();
    let failures = failures?;
    ensure!(failures == 0, "{failures} of {} pictures failed", jobs.len());
    eprintln!(
        "wrote {} to {}",
        if jobs.len() == 1 { "1 picture".into() } else { format!("{} pictures", jobs.len()) },
        output.display()
    );
    Ok(())
}

/// Runs the jobs on worker threads, prints each warning and error, and returns the number of jobs that failed.
fn run_jobs(operation: &Operation, gpu: &Device, jobs: &[Job], bar: &ProgressBar) -> Result<usize> {
    let workers = (thread::available_parallelism().map_or(1, usize::from) + 1).min(MAX_WORKERS).min(jobs.len());
    let streams = (0..workers).map(|_| gpu.stream()).collect::<hipr::Result<Vec<_>>>()?;
    let report = |outcome: Result<Option<String>>| -> usize {
        bar.inc(1);
        match &outcome {
            Ok(None) => {}
            Ok(Some(warning)) => bar.suspend(|| eprintln!("warning: {warning}")),
            Err(error) => bar.suspend(|| eprintln!("error: {error:#}")),
        }
        outcome.is_err().into()
    };
    // A picture that runs out of memory while others are in progress is postponed, and is tried again on its own.
    let queue = Mutex::new(jobs.iter());
    let postponed = Mutex::new(Vec::new());
    let work = |stream: &Stream| -> usize {
        let attempt = |job| match process(operation, stream, job) {
            Err(error) if memory::caused(&error) => {
                postponed.lock().expect("no worker panics with the lock").push(job);
                0
            }
            outcome => report(outcome),
        };
        std::iter::from_fn(|| queue.lock().ok()?.next()).map(attempt).sum()
    };
    let failures: usize = thread::scope(|scope| {
        // The calling thread is a worker too, so the jobs get done even if there is no memory to start another thread.
        let start = |stream| thread::Builder::new().spawn_scoped(scope, move || work(stream)).ok();
        let others: Vec<_> = streams[1..].iter().filter_map(start).collect();
        work(&streams[0]) + others.into_iter().map(|worker| worker.join().expect("a worker panicked")).sum::<usize>()
    });
    let postponed = postponed.into_inner().expect("no worker panics with the lock");
    Ok(failures + postponed.into_iter().map(|job| report(process(operation, gpu, job))).sum::<usize>())
}
