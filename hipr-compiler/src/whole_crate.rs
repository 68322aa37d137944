//! Builds the instances that need more of a crate than one module.
//!
//! [`build_found`] builds those that no list names, and [`build_joined`] those of a module that uses other parts of its
//! crate. Both [survey](crate::frontend::survey) the crate, and have [`module`] compile a
//! [slice](crate::frontend::slice) of it.

use std::collections::BTreeMap;
use std::path::Path;

use hipr_target::Target;

use crate::cache::{Cache, digest};
use crate::error::{Error, Result};
use crate::frontend::compare::cfg::Cfgs;
use crate::frontend::host::Host;
use crate::frontend::root::{Root, Source};
use crate::frontend::slice::{Linker, Plan};
use crate::frontend::survey::Survey;
use crate::frontend::survey::instances::Origin;
use crate::frontend::syntax::types::Type;
use crate::module::{self, Record};
use crate::request::{Build, Found, Request};
use crate::targets::selected_targets;
use crate::toolchain::Toolchain;

/// Builds the instances of unlisted kernels that the crate launches, and checks its marked items and closures.
///
/// `helper` is as in [`Request::helper`].
pub fn build_found(helper: &Path) -> Result<Found> {
    let Some((toolchain, cache, survey)) = survey()? else {
        return Ok(Found { build: Build::for_cpu(), symbols: Vec::new(), slice: None });
    };
    let mut found = BTreeMap::new();
    for instance in &survey.instances {
        if let Origin::Found { name, layouts } = &instance.origin {
            let symbol = format!("{}_{:08x}", kernel_name(&instance.entry), digest(name) as u32);
            if found.insert(symbol, (name, &instance.entry, layouts)).is_some() {
                return Err(Error::new(format!(
                    "`{}` is launched with two types of one path, which hipr cannot tell apart: rename one",
                    describe(name)
                )));
            }
        }
    }
    let exports = found.iter().map(|(symbol, (_, entry, _))| (symbol.clone(), *entry)).collect();
    let plan = Plan::new(&cache, survey, exports, true)?;
    let build = build(&toolchain, &cache, &plan, &survey.catalogue.name, helper).map_err(|error| {
        let rename =
            |text: String, (symbol, (name, ..)): (&String, &(&String, _, _))| text.replace(symbol, &describe(name));
        let piece = error.location.as_ref().and_then(|(file, line, _)| survey.catalogue.item_at(file, *line));
        Error { message: found.iter().fold(error.message.clone(), rename), piece, ..error }
    })?;
    for on_gpu in &build.layouts {
        let (name, _, on_host) = found[&on_gpu.symbol];
        // The lowest byte is an alignment, of which the host may give more.
        let agrees = |(host, gpu): (&u64, &u64)| host >> 8 == gpu >> 8 && host >= gpu;
        if let Some(index) = on_host.iter().zip(&on_gpu.parameters).position(|pair| !agrees(pair)) {
            return Err(Error::new(format!(
                "parameter {} of kernel `{}` has a type that is laid out differently on {} GPUs, in its size, fields or \
                 discriminants; the usual causes are a `cfg` in a device dependency, and a 128-bit integer, which AMD \
                 aligns to 8: wrap it in a `#[repr(C, align(16))]` struct",
                index + 1,
                describe(name),
                on_gpu.vendor
            )));
        }
    }
    let symbols = found.into_iter().map(|(symbol, (name, ..))| (name.clone(), symbol)).collect();
    let slice = Host::current().is_library().then(|| survey.catalogue.store(&cache)).transpose()?;
    Ok(Found { build, symbols, slice })
}

/// Builds the instances of the module `name`, which needs other parts of its crate. `id` is that of its
/// [`Piece`](crate::Piece), and `helper` is as in [`Request::helper`].
pub fn build_joined(name: &str, id: &str, helper: &Path) -> Result<Build> {
    let Some((toolchain, cache, survey)) = survey()? else { return Ok(Build::for_cpu()) };
    let modules = &survey.catalogue.modules;
    if !modules.iter().any(|(known, _)| known == id) {
        return Err(Error::new(
            "hipr cannot find this module in its crate: a macro may expand to other code each time",
        ));
    }
    let mut exports = Vec::new();
    for instance in &survey.instances {
        let Origin::Listed { tag } = &instance.origin else { continue };
        let Some(path @ [first, .., last]) = tag.as_path() else { continue };
        let place = survey.catalogue.locate(&path[usize::from(!first.name.is_empty())..]).unwrap_or_default();
        let around = modules.iter().filter(|(_, module)| place.starts_with(&format!("{module}::")));
        if around.max_by_key(|(_, module)| module.len()).is_some_and(|(nearest, _)| nearest == id) {
            exports.push((last.name.trim_start_matches("__hipr_instance_").to_owned(), &instance.entry));
        }
    }
    exports.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut plan = Plan::new(&cache, survey, exports, false)?;
    // A module with no instances is still compared with the host's, since other crates may build some.
    if plan.is_empty() {
        plan = Plan::of_module(&cache, survey, id)?;
    }
    build(&toolchain, &cache, &plan, name, helper)
}

/// Surveys the crate. Returns `None` if it is built for the CPU device alone, either because there are no targets or
/// because its source came through standard input and so cannot be read again.
fn survey() -> Result<Option<(Toolchain, Cache, &'static Survey)>> {
    let Some(arguments) = Host::current().rerun().filter(|_| !selected_targets().is_ok_and(|it| it.is_empty())) else {
        return Ok(None);
    };
    let toolchain = Toolchain::find()?;
    let survey = Survey::get(&toolchain, &arguments)?;
    Ok(Some((toolchain, module::open_cache()?, survey)))
}

/// Compiles the slice of a `plan` for each target.
fn build(toolchain: &Toolchain, cache: &Cache, plan: &Plan<'_>, name: &str, helper: &Path) -> Result<Build> {
    if plan.is_empty() {
        return Ok(Build { is_for_gpus: true, ..Build::for_cpu() });
    }
    let request = &Request { name: name.to_owned(), helper: helper.to_owned(), ..Request::default() };
    let build_for_vendor = |targets: &[Target]| -> Result<Record> {
        let vendor = targets[0].vendor();
        let (sysroot, dependencies) = module::libraries(cache, toolchain, vendor, helper, &plan.listed())?;
        let source = Source { toolchain, dependencies, request, slice: None };
        let root = Root { source, sysroot, cfgs: Cfgs::get(cache, toolchain, vendor)?, has_std: false };
        let build_std = || module::standard_libraries(cache, &root).map(drop);
        let (request, slice) = &Linker::new(cache, root, plan, &build_std).link()?;
        let root = Root { source: Source { request, slice: Some(slice), ..source }, ..root };
        module::build_root(cache, root, targets).map_err(|error| {
            let error = slice.explain(error);
            Error { location: error.location.filter(|(file, ..)| *file != request.path), ..error }
        })
    };
    // The survey has compiled the host's crate, which therefore has no error of its own to report first.
    module::for_each_vendor(&selected_targets()?, build_for_vendor)
        .map_err(|error| Error { rejected_by_rustc: false, ..error })
}

/// Returns the name of the kernel whose `Entry` type is `entry`, as far as a symbol can hold it.
fn kernel_name(entry: &Type) -> String {
    let home = entry.as_path().and_then(|path| path.iter().nth_back(1));
    home.map_or("", |home| &home.name).replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// Returns an instance as a user would write it, given the name of its `Entry` type: `square<f32>`.
fn describe(name: &str) -> String {
    let (home, arguments) = name.split_once("::Entry").unwrap_or((name, ""));
    let mut parts = arguments.split("hipr::__closure::DeviceClosure<");
    let mut text = format!("{}{}", home.rsplit("::").next().unwrap_or(home), parts.next().unwrap_or_default());
    for part in parts {
        let mut depth = 1;
        let end = part.replace("->", "--").find(|c| {
            depth += i32::from(c == '<') - i32::from(c == '>');
            depth == 0
        });
        let function = part.split_once("Written<").and_then(|(_, site)| site.split_once("::__HiprClosure"));
        text += &format!("a closure in {}{}", function.map_or("", |it| it.0), end.map_or("", |end| &part[end + 1..]));
    }
    text
}
