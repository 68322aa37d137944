//! Links into the kernels' module what they use of the libraries, and nothing more.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use object::read::archive::ArchiveFile;

use crate::error::{Context, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{Linkage, opcode};

/// The bitcode of some rlibs.
pub struct Libraries(Vec<Library>);

struct Library {
    bitcode: Vec<u8>,
    /// What it defines, once it has been read.
    exports: Option<HashSet<String>>,
}

impl Libraries {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut libraries = Vec::new();
        for path in paths {
            let file = fs::File::open(path).context("read", path)?;
            // Most of an rlib is metadata, which this leaves unread.
            let data = object::ReadCache::new(file);
            for member in ArchiveFile::parse(&data).context("read", path)?.members() {
                let member = member.context("read", path)?;
                if member.name().ends_with(b".o") {
                    libraries
                        .push(Library { bitcode: member.data(&data).context("read", path)?.to_vec(), exports: None });
                }
            }
        }
        Ok(Self(libraries))
    }

    /// Defines all that the module declares and a library has. What one library adds may need one
    /// that came before it, so that takes several rounds.
    pub fn link_into(&mut self, module: Module) {
        let is_missing = |global: &Value| !global.is_defined();
        loop {
            let mut is_done = true;
            for Library { bitcode, exports } in &mut self.0 {
                let mut missing = module.globals().filter(is_missing).map(Value::name);
                if exports.as_ref().is_some_and(|exports| !missing.any(|name| exports.contains(&name))) {
                    continue;
                }
                let library = module.context().parse_lazily(bitcode);
                let is_exported = |global: &Value| global.is_defined() && global.has_linkage(Linkage::External);
                let exported: Vec<_> = library.globals().filter(is_exported).collect();
                exported.iter().for_each(|global| global.set_linkage(Linkage::OnDemand));
                exports.get_or_insert_with(|| exported.into_iter().map(Value::name).collect());
                module.link(library);
                is_done = false;
            }
            if is_done {
                return;
            }
        }
    }
}

/// Turns the operations that a back end gets wrong or cannot do into calls, for the libraries to define.
///
/// NVPTX's float remainder is inexact, and it has no conversions between floats and 128-bit integers.
pub fn call_missing_operations(module: Module) {
    let builder = module.context().builder();
    let calls: Vec<_> = module.instructions().filter_map(|operation| Some((operation, routine(operation)?))).collect();
    for (operation, name) in calls {
        let arguments =
            if operation.callee().is_some() { operation.arguments() } else { operation.operands().collect() };
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.kind()).collect();
        let routine = module.declare(&name, operation.kind().function(&parameters));
        operation.replace(builder.before(operation).call(routine, &arguments));
    }
}

fn routine(operation: Value) -> Option<String> {
    let float = || match operation.kind().text().as_str() {
        "float" => Some("f32"),
        "double" => Some("f64"),
        _ => None,
    };
    let is_wide = || operation.operands().all(|operand| operand.kind().text() == "i128");
    match operation.opcode() {
        opcode::FREM => Some(format!("hipr_rem_{}", float()?)),
        opcode::SIGNED_TO_FLOAT if is_wide() => Some(format!("hipr_i128_to_{}", float()?)),
        opcode::UNSIGNED_TO_FLOAT if is_wide() => Some(format!("hipr_u128_to_{}", float()?)),
        opcode::CALL => {
            let name = operation.callee()?.name();
            let (sign, float) = name.strip_prefix("llvm.fpto")?.split_once("i.sat.i128.")?;
            Some(format!("hipr_{float}_to_{}128", if sign == "s" { 'i' } else { 'u' }))
        }
        _ => None,
    }
}

/// Sends the calls of some Rust functions to declarations of their replacements.
///
/// Only symbols that hold `marker`, the mangled name of the functions' crate, are demangled.
pub fn redirect(module: Module, marker: &str, table: &[(&str, &str)]) {
    let candidates = module.functions().filter(|function| function.name().contains(marker));
    for function in candidates.collect::<Vec<_>>() {
        let name = function.rust_name();
        if let Some((_, replacement)) = table.iter().find(|(original, _)| *original == name) {
            api::ReplaceAllUsesWith(function, module.declare(replacement, function.signature()));
        }
    }
}

/// Removes all that the functions which `is_root` picks cannot reach.
pub fn strip(module: Module, is_root: impl Fn(&str) -> bool) {
    for global in module.globals().filter(|global| global.is_defined() && !global.is_intrinsic()) {
        global.set_linkage(if is_root(&global.name()) { Linkage::External } else { Linkage::Internal });
    }
    module.run("globaldce", None);
}
