//! Compares a slice with its crate.
//!
//! A slice has the crate's paths, except that a closure lies in its recipe and a block is a module. So the bodies of
//! each build are first given paths that agree, and the crate's are cut down to those that the slice has.

use std::collections::HashSet;

use super::mir::{self, Body, ModuleMir};
use super::spelling::Spelling;
use super::{generated, isolation, resolution};
use crate::error::Result;
use crate::frontend::slice::Slice;
use crate::frontend::survey::scopes::BLOCK;
use crate::frontend::syntax::generics::with_names;

/// Runs the [`resolution`] and [`isolation`] checks. `host` is the MIR of the whole crate, `alone` is the host's MIR of
/// the slice, and `device` is the GPU's.
pub(super) fn compare(host: &[Body<'_>], alone: &str, device: &str, slice: &Slice) -> Result<()> {
    let [alone, device] = [alone, device].map(|mir| {
        let mut bodies = with_closures_apart(&mir::bodies(mir));
        bodies.retain(|body| !generated::is_module_item(body));
        bodies.iter_mut().for_each(|body| body.path = from_last_block(&body.path));
        bodies
    });
    let paths = HashSet::<_>::from_iter(alone.iter().chain(&device).map(|body| &*body.path));
    let modules = Vec::from_iter(slice.modules.iter().map(|path| from_last_block(&path["crate::".len()..]) + "::"));
    // Only the host lists its instances, each with a static in an unnamed constant.
    let is_listing = |path: &str| path.ends_with("::_") || path.ends_with("::__PARAMETERS");
    let is_in_module = |path: &str| modules.iter().any(|module| path.starts_with(module)) && !is_listing(path);
    let mut in_crate = Vec::new();
    for mut body in with_closures_apart(host) {
        let id = body.path.strip_prefix(generated::CAPTURES).and_then(|rest| rest.split("::").next());
        if let Some((_, unnamed)) =
            slice.unnamed.iter().find(|(own, unnamed)| Some(&**own) == id && !unnamed.is_empty())
        {
            body.text = with_names(body.text, unnamed).leak();
        }
        let ends = body.path.match_indices("::").map(|(at, _)| format!("{BLOCK}{}", &body.path[at..]));
        in_crate.extend(ends.filter(|path| paths.contains(&**path)).map(|path| Body::with_path(&body, path)));
        let is_of_marked = |(_, ty): (_, &str)| ty.split("::").any(|name| slice.marked.contains(name));
        if paths.contains(&*body.path) || is_in_module(&body.path) || body.destructor("").is_some_and(is_of_marked) {
            in_crate.push(body);
        }
    }
    let source = String::from_iter(slice.files.iter().map(|file| &*file.text));
    let whole = |bodies| ModuleMir { bodies, defined: "", used: "" };
    resolution::compare(&resolution::Module::of(whole(&device)), whole(&in_crate), Spelling::lenient(&source, false))?;
    isolation::compare_slice(whole(&alone), whole(&in_crate), Spelling::strict(&source, false), is_in_module)
}

/// Returns a path in a slice without all that comes before its last block, and without that block's number.
fn from_last_block(path: &str) -> String {
    let inside = path.rsplit_once(BLOCK).and_then(|(_, rest)| rest.split_once("::"));
    inside.map_or(path.to_owned(), |(_, rest)| format!("{BLOCK}::{rest}"))
}

/// Returns `bodies`, where the path of each `closure!`, and of all within it, starts with a name of its own.
fn with_closures_apart<'a>(bodies: &[Body<'a>]) -> Vec<Body<'a>> {
    let closures = bodies
        .iter()
        .filter_map(|body| Some((body.header.strip_prefix("fn ")?.split_once("(_1: ")?.0, body.held_captures()?)));
    let closures = Vec::from_iter(closures);
    let moved = bodies.iter().map(|body| {
        let inside = closures.iter().find_map(|(closure, name)| Some((name, body.header.split_once(closure)?)));
        match inside.filter(|(_, (before, _))| ["", "fn ", "const ", "static "].contains(before)) {
            Some((name, (_, rest))) => body.with_path(mir::path(&format!("{name}{rest}"))),
            None => body.clone(),
        }
    });
    moved.collect()
}
