//! Compares a slice with its crate.
//!
//! A slice has the crate's paths, except that a closure lies in its recipe and a block is a module. So the bodies of
//! each build, and the items that they name, are first given paths that agree. The crate's bodies are cut down to those
//! that the slice has.

use std::collections::HashSet;

use super::mir::{self, Body, ModuleMir};
use super::spelling::Spelling;
use super::{generated, isolation, resolution};
use crate::error::{Error, Result};
use crate::frontend::slice::Slice;
use crate::frontend::survey::scopes::BLOCK;
use crate::frontend::syntax::generics::with_names;
use crate::frontend::syntax::lexer::{self, after_angles, after_group, is_name};

/// What the paths of the crate's own items are made to start with.
const OWN: &str = "__own::";
/// What stands in a path for all up to the function, the closure or the block that an item lies in.
const LOCAL: &str = "__local::";

/// Runs the [`resolution`] and [`isolation`] checks. `host` is the MIR of the whole crate, `alone` is the host's MIR of
/// the slice, and `device` is the GPU's.
pub(super) fn compare(host: &[Body<'_>], alone: &str, device: &str, slice: &Slice) -> Result<()> {
    let [alone, device] = [alone, device].map(|mir| {
        let mut bodies = with_closures_apart(&mir::bodies(mir));
        bodies.retain(|body| !generated::is_module_item(body));
        bodies.iter_mut().for_each(|body| body.path = from_last_block(&body.path));
        bodies
    });
    refuse_unmarked_drops(&device, slice)?;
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
    let [alone, device, in_crate] = [alone, device, in_crate].map(|mut bodies| {
        for body in &mut bodies {
            [body.header, body.text] = [body.header, body.text].map(|text| &*with_own_paths(text, slice).leak());
        }
        bodies
    });
    let whole = |bodies| ModuleMir { bodies, defined: "", used: OWN };
    let (lenient, strict) = (Spelling::lenient(&source, true), Spelling::strict(&source, true));
    resolution::compare(&resolution::Module::of(whole(&device)), whole(&in_crate), lenient)
        .and_then(|()| isolation::compare_slice(whole(&alone), whole(&in_crate), strict, is_in_module))
        .map_err(|error| Error { message: error.message.replace(OWN, "").replace(LOCAL, ""), ..error })
}

/// Fails if the GPU's `bodies` use a type of a library whose `Drop` the library has not marked.
fn refuse_unmarked_drops(bodies: &[Body<'_>], slice: &Slice) -> Result<()> {
    for (library, name, place) in &slice.unmarked_drops {
        let mut statements = bodies.iter().filter(|body| body.mentions(library)).flat_map(|body| body.statements(""));
        if let Some(user) =
            statements.find(|it| it.tokens.iter().any(|it| it.name == name && it.library == Some(library)))
        {
            let message =
                format!("a GPU would not run the `Drop` of `{name}` at {place}: put `#[hipr::device]` on that `impl`");
            return Err(Error { location: user.location, ..Error::new(message) });
        }
    }
    Ok(())
}

/// Returns some `mir` with [`OWN`] before the path of each item of the crate, and [`LOCAL`] in that of each in a function.
fn with_own_paths(mir: &str, slice: &Slice) -> String {
    let words = lexer::words(mir);
    let (mut marked, mut copied, mut index) = (String::new(), 0, 1);
    while let Some(&first) = words.get(index) {
        let is_own = slice.outline.contains(first) && first != "crate" || first.starts_with(BLOCK);
        let is_qualified =
            first == "<" && !mir[..lexer::offset(mir, first)].ends_with(|c: char| c.is_alphanumeric() || c == '_');
        let start = index;
        index += 1;
        if words[start - 1] == "::" || !is_own && !is_qualified {
            continue;
        }
        // The index of the first name after the last function, if the path goes through one.
        let (mut module, mut at, mut local) = (Some("crate".to_owned()), start, None);
        while let Some(&name) = words.get(at) {
            at = if name == "{" {
                after_group(&words, at)
            } else if name == "<" {
                after_angles(&words, at)
            } else {
                at + 1
            };
            at = if is_name(name) && words.get(at) == Some(&"<") { after_angles(&words, at) } else { at };
            while words.get(at..at + 2) == Some(&["::", "<"]) && words.get(at + 2) != Some(&"impl") {
                at = after_angles(&words, at + 1);
            }
            if words.get(at) != Some(&"::") {
                break;
            }
            at += 1;
            module = module
                .map(|path| format!("{path}::{name}"))
                .filter(|path| slice.outline.contains(path) && !path.contains(BLOCK));
            if module.is_none() && name != "<" && !name.starts_with(char::is_uppercase) {
                local = Some(at);
            }
        }
        if is_own || local.is_some() {
            marked.extend([&mir[copied..lexer::offset(mir, first)], OWN, if local.is_some() { LOCAL } else { "" }]);
            copied = words.get(local.unwrap_or(start)).map_or(mir.len(), |word| lexer::offset(mir, word));
            index = local.unwrap_or(index);
        }
    }
    marked + &mir[copied..]
}

/// Returns a path in a slice without all that comes before its last block, and without that block's number.
fn from_last_block(path: &str) -> String {
    let inside = path.rsplit_once(BLOCK).and_then(|(_, rest)| rest.split_once("::"));
    inside.map_or(path.to_owned(), |(_, rest)| format!("{BLOCK}::{rest}"))
}

/// Returns `bodies`, where the path of each `closure!`, and of all within it, starts with a name of its own.
fn with_closures_apart<'a>(bodies: &[Body<'a>]) -> Vec<Body<'a>> {
    let closures = bodies.iter().enumerate().filter_map(|(index, body)| {
        Some((index, body.header.strip_prefix("fn ")?.split_once("(_1: ")?.0, body.held_captures()?))
    });
    let closures = Vec::from_iter(closures);
    let moved = bodies.iter().enumerate().flat_map(|(index, body)| {
        let name =
            ["fn ", "const ", "static "].iter().find_map(|it| body.header.strip_prefix(it)).unwrap_or(body.header);
        let around = closures.iter().filter_map(|(at, closure, held)| Some((*at, held, name.strip_prefix(closure)?)));
        let mut around = Vec::from_iter(around.map(|(at, held, rest)| (at, mir::path(&format!("{held}{rest}")))));
        // The `impl`s that one macro writes have one name. A closure or an unnamed constant then belongs to the last
        // `closure!` of that name before it. An item may be printed anywhere, and counts for each.
        around.sort_by_key(|(at, _)| index.wrapping_sub(*at));
        if around.first().is_some_and(|(_, path)| !path.contains("::")) {
            around.truncate(1);
        }
        let unmoved = around.is_empty().then(|| body.clone());
        around.into_iter().map(|(_, path)| body.with_path(path)).chain(unmoved)
    });
    moved.collect()
}
