//! Builds the C++ in `benches/peers` with the vendor's compiler, and calls it on hipr's own stream and memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use hipr::{Borrows, Device};
use libloading::{Library, Symbol};

use crate::harness::Result;

/// A source that has this line needs NVIDIA's libraries. The rest of the line is flags for nvcc.
const NVIDIA_ONLY: &str = "// nvcc:";

/// The peers' sources, each built as a shared library.
pub struct Peers {
    nvidia: bool,
    /// `None` for a source that is not for this vendor.
    libraries: BTreeMap<&'static str, Option<Result<Library>>>,
}

impl Peers {
    /// Builds all the `sources` at once.
    pub fn build(folder: &Path, sources: impl Iterator<Item = &'static str>, gpu: &Device) -> Result<Self> {
        let (target, out) = (&*gpu.properties().target, tempfile::tempdir()?);
        let (nvidia, out) = (target.starts_with("sm_"), out.path());
        let libraries = thread::scope(|scope| {
            let start = |source| (source, scope.spawn(move || build(folder, source, target, nvidia, out).transpose()));
            let builds: Vec<_> = sources.collect::<BTreeSet<_>>().into_iter().map(start).collect();
            builds.into_iter().map(|(source, build)| (source, build.join().expect("a build does not panic"))).collect()
        });
        Ok(Self { nvidia, libraries })
    }

    pub fn language(&self) -> &'static str {
        if self.nvidia { "CUDA C++" } else { "HIP C++" }
    }

    pub fn why_not(&self, source: &str) -> Option<&'static str> {
        matches!(self.libraries.get(source), Some(None)).then_some("the peer is NVIDIA's own")
    }

    pub fn function<'a>(&'a self, source: &str, name: &str, gpu: &'a Device) -> Result<Peer<'a>> {
        let library = self.libraries.get(source).and_then(Option::as_ref).ok_or("the peer was not built")?;
        // SAFETY: `PEER` in peer.h gives every such function this type.
        Ok(Peer { function: unsafe { library.as_ref().map_err(ToString::to_string)?.get(name.as_bytes()) }?, gpu })
    }
}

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
    let output = command.output().map_err(|error| format!("cannot run {compiler}, which builds the peers: {error}"))?;
    if !output.status.success() {
        return Err(
            format!("{compiler} failed on {}:\n{}", path.display(), String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    // SAFETY: loading it runs only the vendor's start-up code.
    Ok(Some(unsafe { Library::new(library) }?))
}

/// One function of a peer.
pub struct Peer<'a> {
    function: Symbol<'a, unsafe extern "C" fn(*mut c_void, *const u64) -> i32>,
    gpu: &'a Device,
}

impl Peer<'_> {
    /// Queues the peer's work on `memory`. `arguments` gets its addresses, and gives the peer's words.
    ///
    /// The caller answers for the words being what the C++ expects: this is a benchmark, not an interface.
    pub fn call<'m, B: Borrows<'m>, const N: usize>(
        &self,
        memory: B,
        arguments: impl FnOnce(B::Pointers) -> [u64; N],
    ) -> Result<()> {
        // SAFETY: see above.
        let call = |stream: hipr::RawStream, pointers| unsafe {
            (self.function)(stream.as_ptr(), arguments(pointers).as_ptr())
        };
        match self.gpu.with_raw(memory, call)? {
            0 => Ok(()),
            status => Err(format!("the peer failed with status {status}").into()),
        }
    }
}
