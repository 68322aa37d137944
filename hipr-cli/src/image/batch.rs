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

use super::destination::{self, Job};
use super::format::{EXTENSIONS, Format};
use super::{Files, Operation, memory, process};

/// Each holds a picture several times over, so their number is bounded however many cores there are.
const MAX_WORKERS: usize = 8;

/// The pictures directly in the folder, by name. Hidden files are left out, such as the `._` ones of macOS.
fn pictures(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.with_context(|| format!("cannot read {}", folder.display()))?;
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| Format::of_name(path).is_ok() && !is_hidden(path) && !path.is_dir());
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no {EXTENSIONS} files", folder.display());
    Ok(paths)
}

pub fn run(operation: &Operation) -> Result<()> {
    let Files { input, output, overwrite_input, .. } = operation.files();
    let (paths, gpu) = (pictures(input)?, Device::best()?);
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

/// Names each job that fails, and counts them.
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
    // A picture that does not fit in memory beside others gets another turn alone.
    let (queue, postponed) = (Mutex::new(jobs.iter()), Mutex::new(Vec::new()));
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
        // This thread works too, so the jobs are done even if there is no memory for another.
        let start = |stream| thread::Builder::new().spawn_scoped(scope, move || work(stream)).ok();
        let others: Vec<_> = streams[1..].iter().filter_map(start).collect();
        work(&streams[0]) + others.into_iter().map(|worker| worker.join().expect("a worker panicked")).sum::<usize>()
    });
    let postponed = postponed.into_inner().expect("no worker panics with the lock");
    Ok(failures + postponed.into_iter().map(|job| report(process(operation, gpu, job))).sum::<usize>())
}
