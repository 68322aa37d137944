//! Checks that each call, constant and literal in a module is the same for the host and a GPU.
//!
//! The device build sees only the module. The host sees every `impl` and macro of its crate, the host halves of the
//! dependencies, and all of `std`. Any of those can give the same text another meaning, as an inherent method does when
//! it hides a trait's. MIR shows the meaning: whatever a GPU does in a function, the host must do in that function too.
//! The host may do more, since it has launchers and tests. What the rest of its crate adds is found by
//! [`isolation`](super::isolation).

use std::collections::{BTreeMap, HashMap};

use super::generated;
use super::mir::{Body, ModuleMir, Statement, Token};
use super::spelling::Spelling;
use crate::error::{Error, Result};

/// Fails unless the `host` has every statement that the `device` has, and no destructor that a GPU would miss.
pub(super) fn compare(device: &Module<'_>, host: ModuleMir<'_>, spelling: Spelling) -> Result<()> {
    device.is_part_of(Module::of(host), spelling)?;
    device.has_every_destructor(host.bodies, host.used)
}

/// The statements and the destructors in one side's build of a module.
pub(super) struct Module<'a> {
    /// The statements of each function or constant, by its path within the module.
    functions: BTreeMap<&'a str, Vec<Statement<'a>>>,
    /// The paths within the module of the types that it implements `Drop` for.
    destructors: Vec<&'a str>,
}

impl<'a> Module<'a> {
    /// Collects the statements and the destructors from a module's MIR.
    pub fn of(ModuleMir { bodies, defined, used }: ModuleMir<'a>) -> Self {
        let mut functions = BTreeMap::<_, Vec<_>>::new();
        let mut destructors = Vec::new();
        // The closure that `#[derive(DeviceCopy)]` writes is skipped. Its MIR shows an enum's discriminants, which
        // matter only in a kernel's parameter and are compared there.
        // So is each `thread_local!`, which expands to other code on each system. No kernel may reach one.
        let keys = Vec::from_iter(bodies.iter().filter(|body| body.is_thread_local()).map(|body| &body.path));
        let is_in =
            |path: &str, key: &str| path.strip_prefix(key).is_some_and(|it| it.is_empty() || it.starts_with("::"));
        let is_skipped =
            |body: &Body<'_>| generated::is_field_check(body) || keys.iter().any(|key| is_in(&body.path, key));
        for body in bodies.iter().filter(|body| !is_skipped(body)) {
            if let Some(path) = body.path.strip_prefix(defined) {
                functions.entry(path).or_default().extend(body.statements(used));
                destructors.extend(body.destructor(used).map(|(_, path)| path));
            }
        }
        Self { functions, destructors }
    }

    /// Whether no function or constant of the module has any statement to compare.
    pub fn has_no_statements(&self) -> bool {
        self.functions.values().all(Vec::is_empty)
    }

    /// Fails unless each statement of each function has a match of its own in the same function on the `host`. Their
    /// order does not matter.
    fn is_part_of(&self, mut host: Module<'_>, spelling: Spelling) -> Result<()> {
        let key = |statement: &Statement<'_>| spelling.key(&statement.tokens);
        for (path, statements) in &self.functions {
            let mut unmatched = HashMap::<_, Vec<_>>::new();
            for statement in host.functions.remove(*path).unwrap_or_default() {
                unmatched.entry(key(&statement)).or_default().push(statement);
            }
            let missing: Vec<_> = statements
                .iter()
                .filter(|statement| unmatched.get_mut(&key(statement)).and_then(Vec::pop).is_none())
                .collect();
            let mut unmatched: Vec<_> = unmatched.into_values().flatten().collect();
            for statement in missing {
                match unmatched.iter().position(|other| spelling.are_equivalent(&statement.tokens, &other.tokens)) {
                    Some(index) => drop(unmatched.swap_remove(index)),
                    None => return Err(difference(path, statement, &unmatched)),
                }
            }
        }
        Ok(())
    }

    /// Fails if this module uses one of its types for which only the `host` implements `Drop`. `prefix` starts the
    /// paths of the module's items on the host.
    fn has_every_destructor(&self, host: &[Body<'_>], prefix: &str) -> Result<()> {
        let destructors = host.iter().filter_map(|body| body.destructor(prefix));
        for (location, path) in destructors.filter(|(_, path)| !self.destructors.contains(path)) {
            let name = path.rsplit("::").next().unwrap_or(path);
            // A tuple struct's constructor is a function in MIR even if nothing calls it, so it does not count as a
            // use.
            let users = self.functions.iter().filter(|(function, _)| **function != path);
            let mut statements = users.flat_map(|(_, statements)| statements);
            // Any `needs_drop` counts as a use, since the type may be a field of the one that it names.
            let may_see = |token: &Token<'_>| [name, "needs_drop"].contains(&token.name);
            if let Some(statement) = statements.find(|statement| statement.tokens.iter().any(may_see)) {
                let location = location.split(": ").next().unwrap_or(location);
                let message = format!(
                    "a GPU would not run the `Drop` of `{name}` at {location}: put `#[hipr::device]` on that `impl`"
                );
                return Err(Error { location: statement.location.clone(), ..Error::new(message) });
            }
        }
        Ok(())
    }
}

/// Returns the error for a GPU's `statement` that the host's `function` lacks. It quotes the most similar of the host's
/// unmatched statements, `on_host`.
fn difference(function: &str, statement: &Statement<'_>, on_host: &[Statement<'_>]) -> Error {
    let likeness = |other: &Statement<'_>| {
        let shared =
            other.tokens.iter().filter(|token| statement.tokens.iter().any(|own| own.name == token.name)).count();
        2 * shared as isize - other.tokens.len() as isize
    };
    let closest = on_host.iter().filter(|other| likeness(other) > 0).max_by_key(|other| (likeness(other), other.text));
    // If both call the same function, the difference is in the arguments, so those are shown too.
    let is_same_call = closest.is_some_and(|other| other.callee() == statement.callee());
    let show = |it: &Statement<'_>| if is_same_call { it.text } else { it.callee() }.to_owned();
    let instead = closest.map_or("does not".to_owned(), |other| format!("has `{}`", show(other)));
    let has_number = statement.tokens.iter().any(|token| token.name.ends_with("_u32"));
    let note = if has_number { " Give it any `line!()` as an argument." } else { "" };
    let message = format!(
        "the host and a GPU would compile {} differently: a GPU has `{}`, and the host {instead}\nA GPU sees no \
         unmarked `impl` or macro, no method that needs `std`, and no host half of a dependency. Put \
         `#[hipr::device]` on the `impl` or macro, or name what you mean, as in `Trait::method(&value)`. If a macro writes \
         this code, have it take as `tt` what it passes on to other macros.{note}",
        generated::describe(function),
        show(statement),
    );
    Error { location: statement.location.clone(), ..Error::new(message) }
}
