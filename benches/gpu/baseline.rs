//! Builds the C++ in `benches/baselines` with the vendor's compiler, and calls it on hipr's own stream and memory. Starts the
//! scripts there too.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use hipr::{Borrows, Device};
use libloading::{Library, Symbol};

use crate::harness::Result;
use crate::script::Script;

/// The start of a line that marks a source as needing NVIDIA's libraries. The rest of that line is flags for nvcc.
const NVIDIA_ONLY: &str = "// nvcc:";

/// The baselines' sources, each built as a shared library.
pub struct Baselines {
    nvidia: bool,
    /// The outcome of each source's build, or `None` for a source that cannot be built for this vendor's GPU.
    libraries: BTreeMap<&'static str, Option<Result<Library>>>,
    scripts: BTreeMap<&'static str, RefCell<Script>>,
}

impl Baselines {
    /// Builds and loads all the `sources` in parallel. Each is the stem of a `.cu` file in `folder`, or the name of a `.py`
    /// file there.
    pub fn build(folder: &Path, sources: impl Iterator<Item = &'static str>, gpu: &Device) -> Result<Self> {
        let target = &*gpu.properties().target;
        let out = tempfile::tempdir()?;
        let nvidia = target.starts_with("sm_");
        let out = out.path();
        let (scripts, sources): (BTreeSet<_>, BTreeSet<_>) = sources.partition(|source| source.ends_with(".py"));
        let start = |name| Ok((name, RefCell::new(Script::start(&folder.join(name))?)));
        let scripts = scripts.into_iter().map(start).collect::<Result<_>>()?;
        let libraries = thread::scope(|scope| {
            let start = |source| (source, scope.spawn(move || build(folder, source, target, nvidia, out).transpose()));
            let builds: Vec<_> = sources.into_iter().map(start).collect();
            builds.into_iter().map(|(source, build)| (source, build.join().expect("a build does not panic"))).collect()
        });
        Ok(Self { nvidia, libraries, scripts })
    }

    pub fn language(&self) -> &'static str {
        if self.nvidia { "CUDA C++" } else { "HIP C++" }
    }

    /// Returns the reason to skip the cases that use `source`, if there is one.
    pub fn why_not(&self, source: &str) -> Option<&'static str> {
        matches!(self.libraries.get(source), Some(None)).then_some("the baseline is NVIDIA's own")
    }

    /// Returns the running script whose file is `source`.
    pub fn script(&self, source: &str) -> Result<RefMut<'_, Script>> {
        Ok(self.scripts.get(source).ok_or("the script was not started")?.borrow_mut())
    }

    /// Looks up the function `name` in the library that was built from `source`.
    pub fn function<'a>(&'a self, source: &str, name: &str, gpu: &'a Device) -> Result<Baseline<'a>> {
        let library = self.libraries.get(source).and_then(Option::as_ref).ok_or("the baseline was not built")?;
        // SAFETY: the sources define each function that a case names with the `BASELINE` macro of `baseline.h`, which
        // gives it the type of `Baseline::function`.
        Ok(Baseline { function: unsafe { library.as_ref().map_err(ToString::to_string)?.get(name.as_bytes()) }?, gpu })
    }
}

/// Compiles one source into a shared library in `out`, and loads it. Returns `None` if the source needs NVIDIA's
/// libraries and the GPU is AMD's.
fn build(folder: &Path, source: &str, target: &str, nvidia: bool, out: &Path) -> Result<Option<Library>> {
    let (path, library) = (folder.join(source).with_extension("cu"), out.join(source).with_extension("so"));
    let text = fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let nvcc_flags = text.lines().find_map(|line| line.strip_prefix(NVIDIA_ONLY));
    let (compiler, flags) = match (nvidia, nvcc_flags) {
        (true, _) => ("nvcc", [format!("-arch={target}"), "-Xcompiler=-fPIC".into()]),
        (false, None) => ("hipcc", [format!("--offload-arch={target}"), "-fPIC".into()]),
        (false, Some(_)) => return Ok(None),
    };
    let mut command = Command::new(compiler);
    command.args(flags).args(["-O3", "-std=c++17", "-shared", "-o"]).args([&library, &path]);
    command.args(nvcc_flags.unwrap_or_default().split_whitespace());
    let output =
        command.output().map_err(|error| format!("cannot run {compiler}, which builds the baselines: {error}"))?;
    if !output.status.success() {
        return Err(
            format!("{compiler} failed on {}:\n{}", path.display(), String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    // SAFETY: the library was just built from a baseline's source, and loading it runs only the vendor's start-up code.
    Ok(Some(unsafe { Library::new(library) }?))
}

/// One function of a baseline, which queues its work on a stream.
pub struct Baseline<'a> {
    function: Symbol<'a, unsafe extern "C" fn(*mut c_void, *const u64) -> i32>,
    gpu: &'a Device,
}

impl Baseline<'_> {
    /// Queues the baseline's work on `memory`. `arguments` is passed the addresses of `memory`, and returns the
    /// function's arguments as 64-bit words.
    ///
    /// The caller must ensure that the words are what the C++ function expects. This method is not marked `unsafe` only
    /// because it is private to the benchmarks.
    pub fn call<'m, B: Borrows<'m>, const N: usize>(
        &self,
        memory: B,
        arguments: impl FnOnce(B::Pointers) -> [u64; N],
    ) -> Result<()> {
        // SAFETY: each case passes the words that its C++ function expects, as this method requires. `with_raw`
        // supplies a valid stream, and keeps `memory` alive for the work that is queued on it.
        let call = |stream: hipr::RawStream, pointers| unsafe {
            (self.function)(stream.as_ptr(), arguments(pointers).as_ptr())
        };
        match self.gpu.with_raw(memory, call)? {
            0 => Ok(()),
            status => Err(format!("the baseline failed with status {status}").into()),
        }
    }
}
