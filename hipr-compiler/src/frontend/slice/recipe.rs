//! Writes the type that stands for a closure on a GPU: an `impl` of `hipr::__closure::Recipe` around the closure's text.
//!
//! The recipe has those generic parameters of the function around the closure that it needs, with their bounds. The
//! body then resolves as it does on the host, whatever types the parameters stand for.

use super::{Line, mentions};
use crate::error::{Error, Result};
use crate::frontend::survey::catalogue::{Catalogue, ClosureTypes, Part};
use crate::frontend::survey::scopes::Scope;
use crate::frontend::syntax::generics::{Parameter, with_names};
use crate::frontend::syntax::lexer;
use crate::frontend::syntax::types::{self, Segment, Type};

/// The start of the name of the type that a `closure!` defines, and of its recipe. The piece's id completes it.
pub(super) const PREFIX: &str = "__HiprClosure";

pub(super) struct Recipe<'a> {
    catalogue: &'a Catalogue,
    part: &'a Part,
    scope: &'a Scope,
    types: ClosureTypes,
    /// The generic parameters that the closure needs.
    parameters: Vec<&'a Parameter>,
}

impl<'a> Recipe<'a> {
    /// The recipe of `part`, which must be a closure.
    pub fn of(catalogue: &'a Catalogue, part: &'a Part) -> Self {
        let scope = &catalogue.scopes[part.scope];
        let all = Vec::from_iter(scope.generics.iter().flat_map(|generics| &generics.parameters));
        let mut types = part.closure.clone().expect("a closure's part has its types");
        types.signature = with_names(&types.signature, all.iter().copied());
        types.captures = with_names(&types.captures, all.iter().copied());
        let mut names = part.mentions.clone();
        names.extend([&types.signature, &types.captures].into_iter().flat_map(|text| mentions(text)));
        if names.contains("Self") {
            names.extend(scope.generics[0].implemented.iter().take(1).flat_map(|text| mentions(text)));
        }
        // A parameter in the bounds of one that is needed is needed too.
        for _ in 0..all.len() {
            let predicates = scope.generics.iter().flat_map(|generics| &generics.predicates);
            let bounds =
                predicates.filter(|(subject, _)| all.iter().any(|it| it.name == *subject) && names.contains(subject));
            names.extend(Vec::from_iter(bounds.flat_map(|(_, bound)| mentions(bound))));
        }
        let parameters = all.into_iter().filter(|parameter| names.contains(&parameter.name)).collect();
        Self { catalogue, part, scope, types, parameters }
    }

    /// The recipe's path in a slice.
    pub fn path(&self) -> String {
        format!("{}::{PREFIX}{}", self.scope.path, self.part.id)
    }

    /// Returns the recipe's generic arguments, from the path of one monomorphisation of the host's closure.
    pub fn arguments(&self, closure: &[Segment]) -> Result<Vec<Type>> {
        let [of_impl, of_function] = &self.scope.generics;
        let function = &closure[..closure.iter().rposition(|it| !it.name.starts_with('{')).map_or(0, |at| at + 1)];
        let names = of_function.parameters.iter().map(|parameter| parameter.name.clone());
        let mut known = Vec::from_iter(names.zip(types::last_arguments(function).cloned()));
        let unknowns = Vec::from_iter(of_impl.parameters.iter().map(|parameter| &*parameter.name));
        let actual = closure.iter().filter(|segment| segment.name.is_empty()).flat_map(|head| &head.arguments);
        let pairs = of_impl.implemented.iter().zip(actual);
        known.extend(pairs.flat_map(|(pattern, actual)| Type::parse(pattern).bind(actual, &unknowns)));
        let find = |Parameter { name, .. }: &&Parameter| {
            known.iter().find(|(known, _)| known == name).map(|(_, ty)| ty.clone()).ok_or_else(|| Error {
                location: Some(self.part.location()),
                ..Error::new(format!(
                    "hipr cannot tell what `{name}` is in this closure: move the closure to a function that has `{name}` \
                     as a parameter of its own"
                ))
            })
        };
        self.parameters.iter().map(find).collect()
    }

    /// Returns the closure's `text` with the `impl`'s type for each `Self`, which in a recipe is another type.
    pub fn without_self(&self, text: &str) -> String {
        let Some(own) = self.scope.generics[0].implemented.first() else { return text.to_owned() };
        let own = with_static_lifetimes(&own.replacen('<', ":: <", 1));
        let mut replaced = text.to_owned();
        for word in lexer::words(text).into_iter().rev().filter(|word| *word == "Self") {
            let at = lexer::offset(text, word);
            replaced.replace_range(at..at + word.len(), &own);
        }
        replaced
    }

    /// Returns the recipe's source. `file` is an expression for the path of the closure's file.
    pub fn lines(&self, file: &str) -> Result<Vec<Line>> {
        let names = Vec::from_iter(self.parameters.iter().map(|parameter| &*parameter.name));
        let declarations = self.parameters.iter().map(|Parameter { name, constant, .. }| match constant {
            Some(ty) => format!("const {name}: {ty}"),
            None => name.clone(),
        });
        let declarations = Vec::from_iter(declarations).join(", ");
        let held = self.parameters.iter().filter(|it| it.constant.is_none()).map(|it| format!("{},", it.name));
        let (id, own) = (&self.part.id, format!("{PREFIX}{}<{}>", self.part.id, names.join(", ")));
        let at_closure = |error: Error| Error { location: Some(self.part.location()), ..error };
        let visible = |ty: &Type| self.catalogue.visible(ty, &names).map_err(at_closure);
        let captures = Type::parse(&self.types.captures);
        let signature = visible(&Type::parse(&self.types.signature))?;
        let signature = signature.trim_start_matches("fn");
        // A result can borrow only from a parameter.
        let signature = match signature.rsplit_once("->") {
            Some((inputs, output)) if !inputs.contains(['&', '\'']) => {
                format!("{inputs}->{}", output.replace('&', "&'static").replace("'_", "'static"))
            }
            _ => signature.to_owned(),
        };

        let mut lines = vec![Line::fixed(format!(
            "pub struct {PREFIX}{id}<{declarations}> {{ types: ::core::marker::PhantomData<fn() -> ({held})> }} \
             const __HIPR_RECIPE_{id}: () = {{ \
             impl<{declarations}> ::core::clone::Clone for {own} {{ fn clone(&self) -> Self {{ *self }} }} \
             impl<{declarations}> ::core::marker::Copy for {own} {{}} \
             impl<{declarations}> ::hipr::__closure::Recipe for {own} where",
            held = String::from_iter(held),
        ))];
        let all = Vec::from_iter(self.scope.generics.iter().flat_map(|generics| &generics.parameters));
        for (subject, bound) in self.scope.generics.iter().flat_map(|generics| &generics.predicates) {
            let text = self.without_self(&with_static_lifetimes(&format!("{subject}: {bound},")));
            let mentioned = mentions(&text);
            let mut own = all.iter().map(|it| &*it.name).filter(|name| mentioned.contains(*name)).peekable();
            // A GPU has no launchers, and so no `impl` of a kernel's `Instance`.
            if own.peek().is_some() && own.all(|name| names.contains(&name)) && !mentioned.contains("Instance") {
                lines.push(Line::with_std(&text, true, String::new()));
            }
        }
        // The host may know that what is captured is `DeviceCopy` through a trait that a GPU does not have.
        let captured = captures.paths().into_iter().filter(|path| path.iter().any(|it| it.name == "__closure"));
        for element in captured.filter_map(|path| types::last_arguments(path).next()) {
            if element.as_path().is_some_and(|path| names.contains(&&*path[0].name)) {
                lines.push(Line::fixed(format!("{}: ::hipr::DeviceCopy,", visible(element)?)));
            }
        }
        lines.push(Line::fixed(format!(
            "{{ type Captures = {captures}; type Function = impl ::core::marker::Copy + ::core::ops::{kind}{signature}; \
             fn captures(self) -> Self::Captures {{ loop {{}} }} \
             #[inline(always)] fn make(__hipr_captures_{id}: ::hipr::__closure::Held<Self::Captures>) -> Self::Function \
             {{ ::core::include!({file}) }} }} }};",
            captures = visible(&captures)?.replace("'_", "'static"),
            kind = if self.types.is_once { "FnOnce" } else { "Fn" },
        )));
        Ok(lines)
    }
}

/// Returns `text` with `'static` for each lifetime, unless a `for<..>` in it declares some.
fn with_static_lifetimes(text: &str) -> String {
    let words = lexer::words(text);
    let is_lifetime = |word: &str| lexer::is_lifetime(word) && !words.contains(&"for");
    Vec::from_iter(words.iter().map(|word| if is_lifetime(word) { "'static" } else { word })).join(" ")
}
