//! Makes each `cfg` in a module select the same code for the host and a GPU, whichever file or macro it comes from.
//!
//! rustc can add to a target's `cfg`s, but not take any away. So the device build is given the host's `cfg`s too, and a
//! test of one of those has the same result on both sides. That leaves tests of a `cfg` that only the GPU has, which
//! are refused:
//!
//! - rustc's `unexpected_cfgs` lint finds tests of the names that it does not know, with their locations. [`check_log`]
//!   reads those.
//! - For the names that rustc knows, such as `target_arch`, [`check_expansion`] expands the module for the host with
//!   and without the GPU's values. The two expansions must be the same.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hipr_target::Vendor;

use crate::cache::{Cache, Kind, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::dep_info::Inputs;
use crate::frontend::host::Host;
use crate::frontend::root::{self, Root};
use crate::process::run;
use crate::request::Request;
use crate::toolchain::Toolchain;

/// The flags that make a device build log the `unexpected_cfgs` warnings that [`check_log`] reads.
pub(crate) const LINT_FLAGS: [&str; 2] = ["--check-cfg=cfg(feature,values(any()))", "--force-warn=unexpected_cfgs"];

const ADVICE: &str = "kernel code may test only `feature` and `debug_assertions`";

/// The `cfg`s that one side's target has and the other's lacks, as `name` or `name="value"`.
#[derive(Hash)]
pub(crate) struct Cfgs {
    pub host_only: Vec<String>,
    gpu_only: Vec<String>,
}

impl Cfgs {
    /// Compares the output of `rustc --print=cfg` for the host's target and for `vendor`'s.
    pub fn get(cache: &Cache, toolchain: &Toolchain, vendor: Vendor) -> Result<&'static Self> {
        static SHARED: [OnceLock<Result<Cfgs>>; Vendor::ALL.len()] = [const { OnceLock::new() }; _];
        let list = |flags: Vec<String>| {
            let flags = [&flags[..], &Host::current().checks().flags()].concat();
            let ask = |_: &Path| {
                let list = run(toolchain.rustc().arg("--print=cfg").args(&flags), "list a target's `cfg`s")?;
                Ok(list.lines().map(str::to_owned).collect::<BTreeSet<_>>())
            };
            cache.get(Kind::Checks, (stamp(&toolchain.program("rustc")), &flags), |_| true, ask)
        };
        let cfgs = SHARED[vendor as usize].get_or_init(|| {
            let gpu = list(vec![
                format!("--target={}", vendor.triple()),
                format!("-Ctarget-cpu={}", vendor.base_processor()),
                "-Cpanic=abort".to_owned(),
                "-Zub-checks=no".to_owned(),
            ])?;
            let host = list(Host::current().target_flags())?;
            Ok(Self { host_only: Vec::from_iter(&host - &gpu), gpu_only: Vec::from_iter(&gpu - &host) })
        });
        cfgs.as_ref().map_err(Clone::clone)
    }
}

/// Returns the flags that set `cfgs`, including built-in ones that rustc would otherwise refuse to set.
pub(crate) fn flags(cfgs: &[String]) -> impl Iterator<Item = String> {
    cfgs.iter().map(|cfg| format!("--cfg={cfg}")).chain(["-Aexplicit_builtin_cfgs_in_flags".to_owned()])
}

/// Reads a device build's `log`, and refuses any test of `cfg(hipr_device)`. In a test build it also refuses
/// `cfg(test)` on anything but a child module.
pub(crate) fn check_log(log: &str, request: &Request) -> Result<()> {
    let lints =
        root::diagnostics(log).filter(|lint| lint.code.as_ref().is_some_and(|code| code.code == "unexpected_cfgs"));
    for lint in lints {
        let Some(span) = lint.spans.iter().find(|span| span.is_primary) else { continue };
        let name = lint.message.rsplit('`').nth(1).unwrap_or_default();
        let is_on_module = || {
            let text = source(Path::new(&span.file_name), request);
            let rest: String = text
                .lines()
                .skip(span.line_end - 1)
                .flat_map(|line| line.chars().chain([' ']))
                .skip(span.column_end - 1)
                .take(200)
                .collect();
            let rest = rest.trim_start_matches([' ', '\t', ')', ']']);
            rest.strip_prefix("pub ").unwrap_or(rest).starts_with("mod ")
        };
        if name.starts_with("hipr_device") || name == "test" && Host::current().is_test() && !is_on_module() {
            let message = format!("`cfg({name})` differs between the host and a GPU; {ADVICE}");
            return Err(Error { location: Some(root::origin(span)), ..Error::new(message) });
        }
    }
    Ok(())
}

/// Refuses a module whose expansion depends on a `cfg` that only the GPU's target has.
pub(super) fn check_expansion(root: &Root<'_>, inputs: &Inputs) -> Result<()> {
    let files = [&root.source.request.path].into_iter().chain(inputs.files.keys());
    let texts: Vec<_> = files.map(|file| (file, source(file, root.source.request))).collect();
    // Such a test must be written in the module's own files or come from a device dependency's macro. If neither is
    // possible, the two expansions are skipped.
    let names: Vec<_> = root.cfgs.gpu_only.iter().filter_map(|cfg| cfg.split('=').next()).collect();
    let says = |word: &str| texts.iter().any(|(_, text)| text.contains(word));
    if !(root.source.dependencies.has_listed_crates || says("cfg") && names.iter().any(|name| says(name))) {
        return Ok(());
    }
    let expand = |cfgs: &[String]| {
        let mut rustc = root.source.for_host()?;
        rustc.env(super::VARIABLE, "host").arg("-Zunpretty=expanded").args(flags(cfgs));
        String::from_utf8(root.source.feed(&mut rustc)?.stdout).context("read the output of", "rustc")
    };
    let (host, both) = (expand(&[])?, expand(&root.cfgs.gpu_only)?);
    if host.is_empty() {
        return Err(Error { rejected_by_rustc: true, ..Error::new("hipr cannot expand the module for the host") });
    }
    let Some((on_host, on_gpu)) = host.lines().chain([""]).zip(both.lines().chain([""])).find(|(a, b)| a != b) else {
        return Ok(());
    };
    let message = format!(
        "a `cfg` gives the host `{}` where it gives {} GPUs `{}`; {ADVICE}",
        on_host.trim(),
        root.sysroot.vendor.name(),
        on_gpu.trim()
    );
    let location = texts.iter().find_map(|(file, text)| first_mention(file, text, &root.cfgs.gpu_only));
    Err(Error { location, ..Error::new(message) })
}

/// Returns the location of the first of `cfgs` to appear in `text`, which is the text of `file`.
fn first_mention(file: &Path, text: &str, cfgs: &[String]) -> Option<(PathBuf, usize, usize)> {
    text.lines().enumerate().find_map(|(index, line)| {
        let cfg = cfgs.iter().find(|cfg| line.replace(' ', "").contains(*cfg))?;
        Some((file.to_owned(), index + 1, line.find(cfg.split('=').next()?)? + 1))
    })
}

/// Returns the text that the device build read as `file`. For the user's own file, that is the request's source.
fn source(file: &Path, request: &Request) -> String {
    if file == request.path { request.source.clone() } else { fs::read_to_string(file).unwrap_or_default() }
}
