//! Chooses the pieces and imports of a crate that a slice needs.
//!
//! The choice goes by names alone, and so may take more than is needed. It keeps an edit to an unrelated module from
//! building the slice again.

use std::collections::BTreeSet;

use crate::frontend::survey::catalogue::{Catalogue, Part};
use crate::frontend::survey::piece::as_module;
use crate::frontend::survey::scopes::Import;

/// The parts and the imports that go into a slice.
pub(super) struct Selection<'a> {
    pub parts: Vec<&'a Part>,
    /// The imports, each with the index of its scope.
    pub imports: Vec<(usize, &'a Import)>,
    /// For each scope, whether the slice has it.
    pub has_scope: Vec<bool>,
    /// The identifiers in all of those.
    pub mentions: BTreeSet<String>,
}

impl<'a> Selection<'a> {
    /// Selects the parts for which `is_root` is true, and all that they or the names in `mentions` lead to. A library
    /// also keeps all its modules and re-exports, which other crates may name.
    pub fn of(
        catalogue: &'a Catalogue,
        is_root: impl Fn(&Part) -> bool,
        mentions: BTreeSet<String>,
        is_library: bool,
    ) -> Self {
        let scopes = &catalogue.scopes;
        let mut own = Self { parts: Vec::new(), imports: Vec::new(), has_scope: vec![false; scopes.len()], mentions };
        let mut parts = Vec::from_iter(&catalogue.parts);
        let mut imports = Vec::from_iter(
            scopes.iter().enumerate().flat_map(|(index, scope)| scope.imports.iter().map(move |it| (index, it))),
        );
        let is_in_part = Vec::from_iter(scopes.iter().map(|scope| catalogue.part_around(&scope.path).is_some()));
        own.has_scope[0] = !own.mentions.is_empty();
        loop {
            let known = (own.parts.len(), own.imports.len(), own.has_scope.clone());
            for (index, scope) in scopes.iter().enumerate().filter(|(index, _)| !is_in_part[*index]) {
                if own.mentions.contains(&as_module(scope.name())) || is_library && !scope.is_block() {
                    own.add_scope(catalogue, index);
                }
            }
            let needed = parts.extract_if(.., |part| is_root(part) || !part.needed_by.is_disjoint(&own.mentions));
            for part in Vec::from_iter(needed) {
                own.add_scope(catalogue, part.scope);
                own.mentions.extend(part.mentions.iter().cloned());
                // The bounds around a closure are compiled with it.
                let generics = scopes[part.scope].generics.iter().filter(|_| part.closure.is_some());
                let texts = generics.flat_map(|it| it.predicates.iter().map(|(_, bound)| bound).chain(&it.implemented));
                let types = part.closure.iter().flat_map(|types| [&types.signature, &types.captures]);
                own.mentions.extend(texts.chain(types).flat_map(|text| super::mentions(text)));
                own.parts.push(part);
            }
            let needed = imports.extract_if(.., |(scope, import)| {
                let is_exported = is_library && import.visibility == "pub";
                // A trait is used without being named.
                let may_be_trait = import.name == "_" || import.name.starts_with(char::is_uppercase);
                let is_used = import.name == "*" || may_be_trait || own.mentions.contains(&import.name);
                own.has_scope[*scope] && (is_used || is_exported)
            });
            for (scope, import) in Vec::from_iter(needed) {
                own.mentions.extend(import.path.iter().flat_map(|name| [name.clone(), as_module(name)]));
                own.imports.push((scope, import));
            }
            if known == (own.parts.len(), own.imports.len(), own.has_scope.clone()) {
                return own;
            }
        }
    }

    fn add_scope(&mut self, catalogue: &Catalogue, scope: usize) {
        std::iter::successors(Some(scope), |scope| catalogue.scopes[*scope].parent)
            .for_each(|it| self.has_scope[it] = true);
    }
}
