//! Writes the root of a slice: the crate's tree of modules, with an `include!` for each piece.

use std::collections::BTreeSet;

use super::recipe::Recipe;
use super::selection::Selection;
use crate::error::{Error, Result};
use crate::frontend::survey::catalogue::{Catalogue, Part, from_block};
use crate::frontend::survey::piece::{FOLDER, File, Kind};
use crate::frontend::survey::scopes::Import;
use crate::frontend::syntax::lexer;

/// The attributes that a slice starts with. Recipes name the types of closures, and hygiene takes a recursive macro.
const ATTRIBUTES: &str = "#![feature(impl_trait_in_assoc_type)] #![recursion_limit = \"2048\"]";

/// One line of a slice's root, as the texts to try in turn until rustc can resolve the names in one.
///
/// The host's imports and bounds may name what a GPU does not have, and nothing but rustc can tell which do.
#[derive(Clone, Hash)]
pub(super) struct Line(pub Vec<String>);

impl Line {
    pub fn fixed(text: impl Into<String>) -> Self {
        Self(vec![text.into()])
    }

    /// A line that is `text` or else `otherwise`. If `text` names `std`, which takes long to build, `core` is tried in
    /// its place. `std` is then the last resort, unless the line `is_optional`.
    pub fn with_std(text: &str, is_optional: bool, otherwise: String) -> Self {
        let words = lexer::words(text);
        let in_core = Vec::from_iter(words.iter().map(|word| if *word == "std" { "core" } else { word })).join(" ");
        match words.contains(&"std") && !is_optional {
            true => Self(vec![in_core, text.to_owned()]),
            false => Self(vec![in_core, otherwise, String::new()]),
        }
    }
}

/// The source of a slice, with [`FOLDER`] for the folder of its files.
#[derive(Default)]
pub(super) struct Text {
    pub lines: Vec<Line>,
    pub files: Vec<File>,
    /// The keyword and the name of each unmarked item whose name the slice has.
    pub unmarked: Vec<(String, String)>,
}

impl Text {
    pub fn of(catalogue: &Catalogue, selection: &Selection<'_>) -> Result<Self> {
        let mut text = Self { lines: vec![Line::fixed(ATTRIBUTES)], ..Self::default() };
        text.add_scope(catalogue, selection, 0).map(|()| text)
    }

    fn add_scope(&mut self, catalogue: &Catalogue, selection: &Selection<'_>, index: usize) -> Result<()> {
        let scope = &catalogue.scopes[index];
        self.lines.extend(scope.is_block().then(|| Line::fixed("use super::*;")));
        let is_marked = |name| catalogue.parts.iter().any(|part| part.scope == index && part.defines.contains(name));
        let is_named = |name: &String| selection.parts.iter().any(|part| part.mentions.contains(name));
        for (_, import) in
            selection.imports.iter().filter(|(own, it)| *own == index && !is_marked_use(catalogue, index, it))
        {
            let Import { visibility, path, name } = import;
            let rename = if name == "*" { String::new() } else { format!(" as {name}") };
            let text = format!("{visibility} use {}{rename};", path.join("::"));
            let text = if scope.is_block() { from_block(&text, &catalogue.scopes, index) } else { text };
            let otherwise = if is_named(name) { placeholder("struct", name) } else { String::new() };
            self.lines.push(Line::with_std(&text, !is_named(name) && name != "*", otherwise));
        }
        // A block's globs hide the names around it. Here those are a glob too, so each name is imported by itself as well.
        let inside = selection.parts.iter().filter(|part| {
            format!("{}::", catalogue.scopes[part.scope].path).starts_with(&format!("{}::", scope.path))
        });
        let mut names = BTreeSet::from_iter(inside.flat_map(|part| &part.mentions).filter(|_| scope.is_block()));
        names.retain(|name| !name.ends_with("::") && !lexer::KEYWORDS.contains(&&***name));
        names.retain(|name| {
            !scope.items.iter().map(|(_, it)| it).chain(scope.imports.iter().map(|it| &it.name)).any(|it| it == *name)
        });
        for glob in scope.imports.iter().filter(|import| import.name == "*") {
            let module = glob.path[..glob.path.len() - 1].join("::");
            let texts =
                names.iter().map(|name| from_block(&format!("use {module}::{name};"), &catalogue.scopes, index));
            self.lines.extend(texts.map(|text| Line::with_std(&text, true, String::new())));
        }
        // An unmarked item may hide another of its name, which a GPU must not use in its place.
        for (keyword, name) in scope.items.iter().filter(|(keyword, name)| keyword != "mod" && !name.starts_with("__"))
        {
            if selection.mentions.contains(name) && !is_marked(name) {
                self.lines.push(Line(vec![placeholder(keyword, name), String::new()]));
                self.unmarked.push((keyword.clone(), name.clone()));
            }
        }

        // Macros are in scope only after their definitions, so the order of the source is kept.
        let parts = selection.parts.iter().filter(|part| part.scope == index).map(|part| (part.position, Ok(*part)));
        let children = catalogue.scopes.iter().enumerate();
        let children = children.filter(|(child, it)| it.parent == Some(index) && selection.has_scope[*child]);
        let mut entries = Vec::from_iter(parts.chain(children.map(|(child, it)| (it.position, Err(child)))));
        entries.sort_by_key(|(position, _)| *position);
        for (_, entry) in entries {
            match entry {
                Ok(part) => self.add_part(catalogue, part)?,
                Err(child) => {
                    let attribute = if catalogue.scopes[child].shares_macros { "#[macro_use] " } else { "" };
                    self.lines.push(Line::fixed(format!("{attribute}pub mod {} {{", catalogue.scopes[child].name())));
                    self.add_scope(catalogue, selection, child)?;
                    self.lines.push(Line::fixed("}"));
                }
            }
        }
        Ok(())
    }

    fn add_part(&mut self, catalogue: &Catalogue, part: &Part) -> Result<()> {
        if let Some((line, message)) = &part.refusal {
            return Err(Error { location: Some((part.location().0, *line, 1)), ..Error::new(message) });
        }
        let file = format!("\"{FOLDER}/{}\"", part.files[0].own_name);
        let mut files = part.files.clone();
        match (part.kind, part.defines.first()) {
            (Kind::Closure, _) => {
                let recipe = Recipe::of(catalogue, part);
                files[0].text = format!("{{ {} }}", recipe.without_self(&files[0].text));
                self.lines.extend(recipe.lines(&file)?);
            }
            (Kind::Files, Some(name)) => self.lines.push(Line::fixed(format!("#[path = {file}] pub mod {name};"))),
            _ => self.lines.push(Line::fixed(format!("::core::include!({file});"))),
        }
        self.files.extend(files);
        Ok(())
    }
}

/// Whether `import` is itself a marked item, or comes from a marked call of a macro, so that a piece brings it in.
fn is_marked_use(catalogue: &Catalogue, scope: usize, import: &Import) -> bool {
    let mut own = catalogue.parts.iter().filter(|part| part.scope == scope && part.defines.len() > 1);
    own.any(|part| part.defines.contains(&import.name) && part.defines.contains("use"))
}

/// Returns items that take the place of one that a GPU does not get, and that no code written for that one can use.
fn placeholder(keyword: &str, name: &str) -> String {
    let never = "::hipr::__abi::Unmarked";
    let function =
        format!("pub use self::__HIPR_UNMARKED_{0}::{name}; mod __HIPR_UNMARKED_{0} {{", name.replace('#', ""));
    match keyword {
        "const" | "static" => format!("{function} pub const {name}: {never} = {never}; }}"),
        "fn" => format!("{function} pub fn {name}(_: {never}) {{}} }}"),
        "struct" => format!("{function} pub fn {name}(_: {never}) {{}} pub mod {name} {{}} }}"),
        _ => format!("pub mod {name} {{}}"),
    }
}
