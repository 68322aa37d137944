//! Checks that a toolchain's rustc and standard library behave as hipr expects, once for each toolchain and vendor.
//!
//! hipr relies on internals that any release may change: which functions of `core` a panic calls and with what, how a
//! message is laid out, and where `std` meets the operating system. So it compiles small functions that use each of them,
//! links and optimises those as it would a kernel, and compares what is left with what must be.

use std::path::Path;

use crate::cache::{Cache, Kind};
use crate::error::{Context, Error, Result};
use crate::frontend::dependencies::Dependencies;
use crate::helper;
use crate::passes::observe::{Observation, Observations};
use crate::passes::refusal::Reason;
use crate::pipeline::Job;
use crate::process::feed;
use crate::request::CRATE_NAME;
use crate::toolchain::Toolchain;
use crate::toolchain::standard::{self, Standard};
use crate::toolchain::sysroot::Sysroot;

const CORE: &str = include_str!("../sysroot/probe_core.rs");
const STD: &str = include_str!("../sysroot/probe_std.rs");

/// What a panic passes in place of its message's length, if the message is a template.
const TEMPLATE: u64 = u64::MAX;

/// A function of a probe, what it shows about the toolchain, and whether it came to what it must.
type Expectation = (&'static str, &'static str, fn(&Observation) -> bool);

const OF_CORE: &[Expectation] = &[
    ("index", "an index out of bounds", |it| it.values == [Some(7), Some(3), Some(0)]),
    ("range", "a range out of bounds", |it| it.values == [Some(2), Some(9), Some(3)]),
    ("option", "`Option::expect`", |it| says(it, "absent", 0)),
    ("result", "`Result::expect`", |it| says(it, "refused", 0)),
    ("equal", "`assert_eq!`", |it| it.values[1..] == [Some(0), Some(1)]),
    ("unequal", "`assert_ne!`", |it| says(it, "the same", 2)),
    ("literal", "a panic with a literal", |it| says(it, "plain", 0)),
    ("template", "a panic with values", |it| {
        // A piece of text is its length and its bytes. The low bits of a placeholder say which fields follow it.
        it.values[1] == Some(TEMPLATE)
            && matches!(*it.text, [1, b'a', 0xc0, 1, b'b', 0xcf, _, _, _, _, 5, 0, 2, 0, 0, 0, 1, b'c', 0])
    }),
    ("long_template", "a panic with a long text", |it| {
        matches!(*it.text, [0x80, 130, 0, b'0', .., b'9', 0xc0, 0]) && it.text.len() == 135
    }),
    ("barrier", "a barrier between two branches", |it| it.barriers == 1),
];

const OF_STD: &[Expectation] = &[
    ("heap", "an allocation", |it| it.refusals.iter().min() == Some(&Reason::Heap)),
    ("file", "opening a file", |it| it.refusals.contains(&Reason::System)),
    ("clock", "reading the clock", |it| it.refusals.contains(&Reason::System)),
    ("panic", "a panic before edition 2021", |it| says(it, "plain", 0) && it.refusals.is_empty()),
    ("float", "a float method", |it| it.refusals.is_empty()),
];

/// Whether a function panics with exactly this `message`, after the prefix of this number.
fn says(observation: &Observation, message: &str, prefix: u64) -> bool {
    observation.text == message.as_bytes() && observation.values[1..] == [Some(message.len() as u64), Some(prefix)]
}

/// What a probe is compiled and linked with.
pub(crate) struct Prober<'a> {
    pub cache: &'a Cache,
    pub toolchain: &'a Toolchain,
    pub sysroot: &'a Sysroot,
    pub dependencies: &'a Dependencies,
    pub helper: &'a Path,
}

impl Prober<'_> {
    /// Fails unless `core` panics as hipr expects, and rustc leaves barriers alone.
    pub fn check_core(&self) -> Result<()> {
        self.check(CORE, "--edition=2024", None, OF_CORE)
    }

    /// Fails unless hipr can tell when a kernel reaches the heap or the operating system through `std`.
    pub fn check_std(&self, standard: &Standard<'_>) -> Result<()> {
        self.check(STD, "--edition=2018", Some(standard), OF_STD)
    }

    fn check(&self, source: &str, edition: &str, std: Option<&Standard<'_>>, expected: &[Expectation]) -> Result<()> {
        let check = |folder: &Path| {
            let temporary = tempfile::tempdir_in(folder).context("write to", folder)?;
            let mut job = Job::new(self.toolchain, self.sysroot, self.dependencies, temporary.path());
            job.libraries.extend(std.into_iter().flat_map(Standard::libraries));
            let fault = match self.observe(source, edition, std.is_some(), &job) {
                Ok(seen) => {
                    let is_met = |(name, _, holds): &&Expectation| seen.get(*name).is_some_and(holds);
                    let Some((_, what, _)) = expected.iter().find(|it| !is_met(it)) else { return Ok(()) };
                    format!("it compiles {what} in a way that hipr does not know")
                }
                Err(error) => error.message,
            };
            Err(Error::new(format!(
                "Rust {} is not a toolchain that this hipr can build kernels with: update hipr, or use an earlier \
                 Rust\nFor {} GPUs, {fault}",
                self.toolchain.version()?,
                self.sysroot.vendor.name()
            )))
        };
        self.cache.get(Kind::Checks, (self.sysroot, source, env!("CARGO_PKG_VERSION")), |()| true, check)
    }

    /// Compiles `source` to the bitcode of `job`, and returns what each of its functions comes to.
    fn observe(&self, source: &str, edition: &str, has_std: bool, job: &Job) -> Result<Observations> {
        let mut rustc = self.toolchain.rustc();
        rustc.arg("-").env("UNSTABLE_RUSTDOC_TEST_PATH", "named.rs").env("UNSTABLE_RUSTDOC_TEST_LINE", "0");
        rustc.args([edition, "--crate-type=rlib", "--crate-name", CRATE_NAME, "--cap-lints=allow", "--emit=llvm-bc"]);
        rustc.args(["--target", self.sysroot.target()]).args(self.sysroot.flags());
        rustc.args(has_std.then(|| format!("--extern=std={}", standard::facade(self.sysroot).display())));
        let output = feed(rustc.arg("--out-dir").arg(&job.folder), source.as_bytes())?;
        let log = String::from_utf8_lossy(&output.stderr);
        // rustc only warns of a MIR pass that it does not know, and so cannot switch off.
        if !output.status.success() || log.contains("MIR pass") {
            return Err(Error::new(format!("rustc says:\n{}", log.trim())));
        }
        helper::observe(self.helper, job)
    }
}
