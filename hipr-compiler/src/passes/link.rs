//! Links the parts of the libraries that the kernels use into their module, and removes what they do not use.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use object::read::archive::ArchiveFile;

use crate::error::{Context, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{Linkage, opcode};

/// The bitcode modules in some rlibs.
pub struct Libraries(Vec<Library>);

/// One bitcode module of an rlib.
struct Library {
    bitcode: Vec<u8>,
    /// The external symbols that the module defines, or `None` until it is first parsed.
    exports: Option<HashSet<String>>,
}

impl Libraries {
    /// Reads the bitcode of the rlibs at `paths`, without parsing it.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut libraries = Vec::new();
        for path in paths {
            let file = fs::File::open(path).context("read", path)?;
            // Most of an rlib is metadata. A `ReadCache` reads only the parts that are asked for.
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

    /// Links in the definition of everything that `module` declares and a library defines. What one library adds may
    /// need a library that came before it, so this repeats until nothing more is found.
    pub fn link_into(&mut self, module: Module) {
        let is_missing = |global: &Value| !global.is_defined();
        loop {
            let mut is_done = true;
            for Library { bitcode, exports } in &mut self.0 {
                let mut missing = module.global_values().filter(is_missing).map(Value::name);
                if exports.as_ref().is_some_and(|exports| !missing.any(|name| exports.contains(&name))) {
                    continue;
                }
                let library = module.context().parse_lazily(bitcode);
                let is_exported = |global: &Value| global.is_defined() && global.has_linkage(Linkage::External);
                let exported: Vec<_> = library.global_values().filter(is_exported).collect();
                exported.iter().for_each(|global| global.set_linkage(Linkage::LinkOnceOdr));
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

/// Replaces the operations that a back end gets wrong or lacks with calls of functions that the libraries define.
///
/// NVPTX's `frem` is inexact, and it has no conversions between floats and 128-bit integers.
pub fn call_missing_operations(module: Module) {
    let builder = module.context().builder();
    let calls: Vec<_> = module.instructions().filter_map(|operation| Some((operation, routine(operation)?))).collect();
    for (operation, name) in calls {
        let arguments =
            if operation.callee().is_some() { operation.arguments() } else { operation.operands().collect() };
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let routine = module.declare(&name, operation.ty().fn_type(&parameters));
        operation.replace(builder.before(operation).call(routine, &arguments));
    }
}

/// Returns the name of the library function that replaces an instruction, or `None` if the instruction can stay.
fn routine(operation: Value) -> Option<String> {
    let float = || match operation.ty().text().as_str() {
        "float" => Some("f32"),
        "double" => Some("f64"),
        _ => None,
    };
    let is_wide = || operation.operands().all(|operand| operand.ty().text() == "i128");
    match operation.opcode() {
        opcode::FREM => Some(format!("hipr_rem_{}", float()?)),
        opcode::SI_TO_FP if is_wide() => Some(format!("hipr_i128_to_{}", float()?)),
        opcode::UI_TO_FP if is_wide() => Some(format!("hipr_u128_to_{}", float()?)),
        opcode::CALL => {
            let name = operation.callee()?.name();
            let (sign, float) = name.strip_prefix("llvm.fpto")?.split_once("i.sat.i128.")?;
            Some(format!("hipr_{float}_to_{}128", if sign == "s" { 'i' } else { 'u' }))
        }
        _ => None,
    }
}

/// Redirects the calls of some Rust functions to declarations of their replacements. Each row of `table` has a
/// function's path and its replacement's symbol.
///
/// `mangled_crate` is the mangled name of the functions' crate, such as `4core`. Only the symbols that contain it are
/// demangled.
pub fn redirect(module: Module, mangled_crate: &str, table: &[(&str, &str)]) {
    let candidates = module.functions().filter(|function| function.name().contains(mangled_crate));
    for function in candidates.collect::<Vec<_>>() {
        let name = function.rust_name();
        if let Some((_, replacement)) = table.iter().find(|(original, _)| *original == name) {
            api::ReplaceAllUsesWith(function, module.declare(replacement, function.function_type()));
        }
    }
}

/// Removes every global that the roots cannot reach. `is_root` picks the roots by name. They get external linkage, and
/// all other definitions get internal linkage.
pub fn strip(module: Module, is_root: impl Fn(&str) -> bool) {
    for global in module.global_values().filter(|global| global.is_defined() && !global.is_intrinsic()) {
        global.set_linkage(if is_root(&global.name()) { Linkage::External } else { Linkage::Internal });
    }
    module.run_passes("globaldce", None);
}
