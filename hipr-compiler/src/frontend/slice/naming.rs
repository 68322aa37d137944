//! Writes the host's types as a slice can name them.

use std::collections::BTreeMap;

use super::recipe::Recipe;
use crate::error::{Error, Result};
use crate::frontend::survey::catalogue::{Catalogue, EXTERN, Part};
use crate::frontend::syntax::types::{self, Segment, Type};

impl Catalogue {
    /// Returns the part that is the module at `path` in a slice, or a module around it.
    pub(super) fn part_around(&self, path: &str) -> Option<&Part> {
        self.parts.iter().find(|part| {
            let rest = path.strip_prefix(&self.scopes[part.scope].path).and_then(|rest| rest.strip_prefix("::"));
            rest.and_then(|rest| rest.split("::").next()).is_some_and(|name| part.defines.contains(name))
        })
    }

    /// Returns the path in a slice, from `crate` on, of the item that the host defines at `path` within the crate.
    ///
    /// The two differ for an item in a function, whose block is a module in a slice.
    pub fn locate(&self, path: &[Segment]) -> Result<String> {
        let plain = format!("crate::{}", types::names(path));
        // An item in a block is known by its name, its function's, and the path of the module around those.
        let mut found = Vec::new();
        for (index, segment) in path.iter().enumerate() {
            let before = Vec::from_iter(path[..index].iter().map(|it| &*it.name).filter(|it| !it.starts_with('{')));
            let parts = self.parts.iter().filter(|part| part.defines.contains(&segment.name));
            let scopes = parts.map(|part| &self.scopes[part.scope]).filter(|scope| scope.is_block());
            for scope in scopes.filter(|scope| scope.function.as_deref().is_none_or(|it| before.last() == Some(&it))) {
                let mut modules = scope.path.split("::").skip(1).filter(|name| !name.starts_with(super::BLOCK));
                let mut around = before.iter();
                if before.contains(&"") || modules.all(|module| around.any(|name| *name == module)) {
                    let depth = scope.path.split("::").filter(|name| !name.starts_with(super::BLOCK)).count();
                    found.push((depth, format!("{}::{}", scope.path, types::names(&path[index..]))));
                }
            }
        }
        found.sort();
        match &*found {
            [.., (other, _), (depth, _)] if other == depth => Err(Error::new(format!(
                "hipr cannot tell `{}` from another marked item of that name in a function of the same name: rename one",
                types::names(path)
            ))),
            [.., (_, only)] => Ok(only.clone()),
            [] if path.iter().any(|segment| segment.name.is_empty() || segment.name.starts_with('{')) => {
                Err(unmarked(path.last().map_or("", |last| &last.name)))
            }
            [] => Ok(plain),
        }
    }

    /// Returns a type that this crate's MIR has, as its slice names it. `parameters` are the generic ones in scope.
    pub(super) fn visible(&self, ty: &Type, parameters: &[&str]) -> Result<String> {
        ty.print(&mut |path| {
            let arguments =
                |segment: &Segment| segment.arguments.iter().map(|it| self.visible(it, parameters)).collect();
            let first = &*path[0].name;
            let is_own = self.scopes[0].items.iter().any(|(_, name)| name == first);
            let name = match path {
                [head, item] if first.is_empty() => {
                    let sides: Result<Vec<_>> = arguments(head);
                    format!("<{}>::{}", sides?.join(" as "), item.name)
                }
                _ if parameters.contains(&first) => types::names(path),
                _ if is_own && (path.len() > 1 || !PRIMITIVES.contains(&first)) || first.is_empty() => {
                    self.locate(path)?
                }
                [_] => first.to_owned(),
                _ => foreign(&types::names(path)),
            };
            Ok(with_arguments(name, arguments(&path[path.len() - 1])?))
        })
    }
}

/// The primitive types whose names are also those of modules.
const PRIMITIVES: [&str; 4] = ["f32", "f64", "char", "str"];

fn unmarked(name: &str) -> Error {
    Error::new(format!("a kernel is launched with `{name}`, which a GPU does not have: put `#[hipr::device]` on it"))
}

/// Returns how a slice spells `path`, which is public and starts with the name of another crate.
pub(super) fn foreign(path: &str) -> String {
    match path.split_once("::") {
        Some(("std" | "core" | "alloc", rest)) => format!("::core::{rest}"),
        Some(("hipr", _)) => format!("::{path}"),
        _ => format!("::{EXTERN}{path}"),
    }
}

/// Returns how the slice that exports an instance spells `path`, which starts with `crate` in the slice of `owner`.
fn in_crate(owner: &str, path: &str) -> String {
    if owner == "crate" { path.to_owned() } else { path.replacen("crate", &format!("::{EXTERN}{owner}"), 1) }
}

fn with_arguments(name: String, arguments: Vec<String>) -> String {
    if arguments.is_empty() { name } else { format!("{name}<{}>", arguments.join(", ")) }
}

/// Names the types that symbols spell, which have the paths that define them.
pub(super) struct Namer<'a> {
    /// The catalogue of each crate that a GPU gets a slice of, by the first name of its paths.
    pub sliced: BTreeMap<&'a str, &'a Catalogue>,
    /// A public path for the items of the other crates, by the path that defines each.
    pub public: BTreeMap<String, String>,
}

impl Namer<'_> {
    pub fn name(&self, ty: &Type) -> Result<String> {
        ty.print(&mut |path| {
            let arguments = Vec::from_iter(types::last_arguments(path));
            let defined = types::names(path);
            let name = match (&*defined, &*arguments) {
                ("hipr::__closure::Written", [site, _, _, function, _]) => return self.recipe(site, function),
                _ if path.len() == 1 => defined,
                _ if defined.starts_with("hipr::__closure::") => format!("::{defined}"),
                _ if let Some((owner, catalogue, rest)) = self.owner(path) => in_crate(owner, &catalogue.locate(rest)?),
                _ => foreign(self.public.get(&defined).ok_or_else(|| unavailable(path))?),
            };
            Ok(with_arguments(name, arguments.into_iter().map(|it| self.name(it)).collect::<Result<_>>()?))
        })
    }

    /// If a slice has the crate of `path`, returns its name, its catalogue, and the path within it.
    fn owner<'p>(&self, path: &'p [Segment]) -> Option<(&'p str, &Catalogue, &'p [Segment])> {
        let name = crate_of(path)?;
        Some((name, self.sliced.get(name)?, &path[usize::from(!path[0].name.is_empty())..]))
    }

    /// Names the recipe that a slice has for the closure `function`, which is that of `site`.
    fn recipe(&self, site: &Type, function: &Type) -> Result<String> {
        let (site, function) = (site.as_path().unwrap_or_default(), function.as_path().unwrap_or_default());
        let id = closure_id(site);
        // An `impl` for another crate's type has a path that starts in that crate, so each catalogue is tried.
        let mut owners = self.sliced.iter().filter_map(|(name, catalogue)| {
            Some((*name, *catalogue, catalogue.parts.iter().find(|part| Some(&*part.id) == id)?))
        });
        let (name, catalogue, part) = owners.next().ok_or_else(|| {
            Error::new(format!(
                "a kernel is launched with a closure of `{0}`, whose host half a GPU does not get: remove `{0}` from \
                 `device-dependencies`, and mark what its kernels use with `#[hipr::device]`",
                crate_of(site).unwrap_or_default()
            ))
        })?;
        let recipe = Recipe::of(catalogue, part);
        let name_argument = |argument: &Type| {
            self.name(argument).map_err(|error| Error {
                location: Some(part.location()),
                ..Error::new(format!(
                    "{}\nThis closure depends on a generic parameter that stands for it. To avoid that, move the \
                     closure to a function that is generic only over what it captures and takes.",
                    error.message
                ))
            })
        };
        let arguments = recipe.arguments(function)?.iter().map(name_argument).collect::<Result<_>>()?;
        Ok(with_arguments(in_crate(name, &recipe.path()), arguments))
    }
}

/// If `path` is the type that a `closure!` defines, returns the id of its piece.
pub(super) fn closure_id(path: &[Segment]) -> Option<&str> {
    path.last()?.name.strip_prefix(super::recipe::PREFIX)
}

/// Returns the name of the crate that `path` starts in. For an item in a method, that is the crate of the `impl`'s
/// type, or if that is a primitive one, of its trait.
pub(super) fn crate_of(path: &[Segment]) -> Option<&str> {
    match path {
        [head, ..] if head.name.is_empty() => head.arguments.iter().flat_map(Type::paths).find_map(crate_of),
        [first, _, ..] => Some(&first.name),
        _ => None,
    }
}

fn unavailable(path: &[Segment]) -> Error {
    Error::new(format!(
        "a kernel is launched with `{}`, and a GPU does not have that type: list `{}` in `[package.metadata.hipr] \
         device-dependencies`, or in that crate put `#[hipr::device]` on it",
        types::names(path),
        crate_of(path).unwrap_or_default(),
    ))
}
