//! One module of kernels, from source to images.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, thread};

use serde::{Deserialize, Serialize};

use crate::backend::workaround;
use crate::cache::{Cache, Kind, publish, stamp, touch};
use crate::dep_info::Inputs;
use crate::dependencies::Dependencies;
use crate::error::{Context, Result};
use crate::host::{Host, path_variable};
use crate::pipeline::{self, Job};
use crate::sysroot::Sysroot;
use crate::target::TARGETS_VARIABLE;
use crate::toolchain::SOURCE_VARIABLE;
use crate::{Build, IMAGE_MAGIC, Image, Layouts, Request, Target, Toolchain, Vendor, helper, root};

/// The variable that names a folder for each module's optimised IR and assembly.
const DUMP_VARIABLE: &str = "HIPR_DUMP";

/// What one vendor's build of a module gave.
#[derive(Serialize, Deserialize)]
struct Record {
    images: Vec<Image>,
    layouts: Vec<Layouts>,
    inputs: Inputs,
}

/// Compiles a module for every target.
pub fn build(request: &Request) -> Result<Build> {
    let targets = Target::selected()?;
    let mut inputs = Inputs::default();
    let (mut images, mut layouts) = (Vec::new(), Vec::new());
    if !targets.is_empty() {
        let toolchain = Toolchain::find()?;
        let beside_host = Host::current().search_path().first().map(|folder| folder.with_file_name("hipr"));
        let cache = Cache::open(beside_host)?;
        let (toolchain, cache) = (&toolchain, &cache);
        let records: Vec<_> = thread::scope(|scope| {
            let builds = targets.chunk_by(|a, b| a.vendor == b.vendor);
            let builds: Vec<_> =
                builds.map(|targets| scope.spawn(|| for_vendor(cache, toolchain, targets, request))).collect();
            builds
                .into_iter()
                .map(|build| build.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        for record in records {
            let record = record?;
            images.extend(record.images);
            layouts.extend(record.layouts);
            inputs.extend(record.inputs);
        }
    }
    let variables = [TARGETS_VARIABLE, SOURCE_VARIABLE, DUMP_VARIABLE, workaround::OFF_VARIABLE]
        .map(str::to_owned)
        .into_iter()
        .chain(inputs.variables.into_keys());
    let files = inputs.files.into_iter().filter_map(|(path, content)| content.and(Some(path)));
    Ok(Build { images, layouts, watched_files: files.collect(), watched_variables: variables.collect() })
}

fn for_vendor(cache: &Cache, toolchain: &Toolchain, targets: &[Target], request: &Request) -> Result<Record> {
    // Every module of a crate has the same dependencies, so their sources are read once.
    static SHARED: [OnceLock<Result<(Sysroot, Dependencies)>>; Vendor::ALL.len()] = [OnceLock::new(), OnceLock::new()];
    let vendor = targets[0].vendor;
    let shared = SHARED[vendor as usize].get_or_init(|| {
        let options: Vec<_> = pipeline::possible_options(vendor).collect();
        let key = (stamp(&toolchain.llvm()?), &options);
        cache.get(Kind::Checks, key, |()| true, |_| helper::check_options(&request.helper, toolchain, &options))?;
        let sysroot = Sysroot::get(cache, toolchain, vendor)?;
        Dependencies::get(cache, toolchain, &sysroot, &request.helper).map(|dependencies| (sysroot, dependencies))
    });
    let (sysroot, dependencies) = shared.as_ref().map_err(Clone::clone)?;

    let flags = root::host_flags(Host::current(), request);
    let workarounds_off = workaround::switched_off()?;
    let settings = (targets, flags, &workarounds_off);
    let key = (dependencies.fingerprint, settings, env::current_dir().ok(), &request.path, &request.source);
    let dump = path_variable(DUMP_VARIABLE);
    if let Some(folder) = &dump {
        fs::create_dir_all(folder).context("make the folder in HIPR_DUMP,", folder)?;
    }
    let is_fresh = |record: &Record| {
        let is_kept =
            |image: &Image| image.path.is_file() && image.path.parent().is_some_and(|entry| touch(entry).is_ok());
        dump.is_none() && record.inputs.are_unchanged() && record.images.iter().all(is_kept)
    };
    let mut record = cache.get(Kind::Module, key, is_fresh, |folder| {
        let scratch = tempfile::tempdir_in(folder).context("write to", folder)?;
        let job = Job {
            toolchain: toolchain.clone(),
            vendor,
            targets: targets.iter().map(|target| target.name.to_owned()).collect(),
            bitcode: scratch.path().join("kernels.bc"),
            libraries: dependencies.libraries.iter().cloned().chain(sysroot.libraries()).collect(),
            folder: scratch.path().to_owned(),
            dump: dump.as_ref().map(|folder| folder.join(&request.name)),
            only: None,
            workarounds_off: workarounds_off.clone(),
        };
        let inputs = root::compile(toolchain, sysroot, dependencies, request, &job.bitcode)?;
        let layouts = helper::compile(&request.helper, &job)?;
        let images = targets.iter().map(|target| {
            Ok(Image {
                target: target.name.to_owned(),
                path: store(cache, target.name, &job.folder.join(target.name))?,
            })
        });
        Ok(Record { images: images.collect::<Result<_>>()?, layouts, inputs })
    })?;
    record.inputs.extend(dependencies.inputs.clone());
    Ok(record)
}

/// Puts code in the cache behind its header, at a path that no other content ever has.
fn store(cache: &Cache, target: &str, code: &Path) -> Result<PathBuf> {
    let code = fs::read(code).context("read", code)?;
    let name = format!("{target:\0<16}");
    let image = [IMAGE_MAGIC, name.as_bytes(), &(code.len() as u64).to_le_bytes(), &code].concat();
    let path = cache.folder(Kind::Images, &image)?.join(target);
    publish(&path, &image)?;
    Ok(path)
}
