//! Refuses a kernel that reaches something a GPU cannot do, and lists the calls that lead there.
//!
//! Whether a kernel reaches it is judged after optimisation, since generic code has many branches that one instance never
//! takes. Until then each such thing is an undefined symbol, which the optimiser can drop but cannot see into:
//!
//! 1. [`isolate`] makes those symbols.
//! 2. [`Chains::find`] notes how each kernel leads to them, before inlining hides that.
//! 3. [`Chains::check`] fails if one is still used.

use std::collections::{HashMap, VecDeque};
use std::mem;

use serde::{Deserialize, Serialize};

use super::analysis::flow::transitive_users;
use super::check::display;
use super::entry::{ENTRY_PREFIX, RUN_PREFIX};
use crate::error::{Error, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::opcode;

/// The undefined function that [`isolate`] calls before each of `core`'s atomic operations.
const ATOMIC: &str = "core::sync::atomic";

/// What [`isolate`] puts after the symbol of a writable static, to name the declaration that replaces it.
const WRITABLE: &str = ".writable";

/// The function that `println!` calls for a value that a GPU cannot send.
const UNPRINTABLE: &str = "hipr_kernels::print::unprintable::<";

/// The function that a failed allocation calls. It leads into `std::sys`, but a kernel that reaches it needs a heap.
const OUT_OF_MEMORY: &str = "alloc::alloc::handle_alloc_error";

/// The crates of the standard library, whose inner calls are of no use to a reader.
const LIBRARY: [&str; 5] = ["core", "alloc", "std", "hashbrown", "__rustc"];

/// Parts of the names of the functions that hipr and rustc put between two of the user's.
const GLUE: [&str; 4] = ["hipr_kernels::abi::", "hipr_kernels::print::", "::output::print_line", ">>::call_once"];

/// Why a kernel may not reach a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    /// It is part of `std` that needs an operating system.
    System,
    Unprintable,
    /// It is the allocator.
    Heap,
    WritableStatic,
    Atomic,
    /// No device crate defines it.
    Undefined,
}

impl Reason {
    /// Returns why a kernel may not reach `global`, if that is undefined and neither LLVM nor a later pass supplies it.
    pub fn of(global: Value) -> Option<Self> {
        let is_global = api::IsAFunction(global).or(api::IsAGlobalVariable(global)).is_some();
        let symbol = global.name();
        if !is_global
            || global.is_defined()
            || global.is_intrinsic()
            || symbol.starts_with("hipr.")
            || symbol == "hipr$dynamic"
        {
            return None;
        }
        let name = global.rust_name();
        Some(match &*name {
            ATOMIC => Self::Atomic,
            OUT_OF_MEMORY => Self::Heap,
            _ if is_system(&name) || name.starts_with("std::") || name.starts_with("__getrandom") => Self::System,
            _ if symbol.contains(WRITABLE) => Self::WritableStatic,
            _ if name.starts_with(UNPRINTABLE) => Self::Unprintable,
            _ if name.contains("__rust_") && name.contains("alloc") => Self::Heap,
            _ => Self::Undefined,
        })
    }

    /// Says what a kernel does by reaching the symbol `name`, and what to do instead.
    fn describe(self, name: &str) -> String {
        match self {
            Self::System if name.starts_with("std::io::stdio::_") => {
                "needs an operating system to print that way. Only `println!` works in a kernel".to_owned()
            }
            Self::System => "needs an operating system, which a GPU does not have: do that on the host".to_owned(),
            Self::Unprintable => format!(
                "prints a `{}`. The host does the formatting, and knows only numbers, `bool`, `char`, `str` and \
                 pointers, and slices, arrays, vectors, options and tuples of them: print the fields instead",
                name.strip_prefix(UNPRINTABLE).and_then(|name| name.strip_suffix('>')).unwrap_or(name)
            ),
            Self::Heap => {
                "needs a heap, which a GPU does not have: use an array, or pass the kernel a buffer".to_owned()
            }
            Self::WritableStatic => format!(
                "uses `{name}`, a static that can be written. Device code may only read statics: pass the kernel \
                 `Cells`, or `Shared` for a block's own memory"
            ),
            Self::Atomic => "uses `core::sync::atomic`, which device code may not: use the atomic methods of `Cells` \
                             and `Shared`, and `hipr::fence`"
                .to_owned(),
            Self::Undefined => format!("uses `{name}`, which no device code defines. A GPU has no C library"),
        }
    }
}

/// Whether the function `name` is where `std` meets the operating system. Catching a panic counts too, since on a GPU a
/// panic ends the thread. So does a thread-local variable, whose code is not compared with the host's.
fn is_system(name: &str) -> bool {
    ["std::sys::", "std::thread::local::LocalKey"].iter().any(|it| name.contains(it))
        || ["std::panic::catch_unwind", "std::io::stdio::"].iter().any(|it| name.starts_with(it))
}

/// Replaces each thing that a kernel may not reach with an undefined symbol.
///
/// Those are the functions of `std` that stand for an operating system, the writable statics, and `core`'s atomics. Safe
/// Rust could share state among threads through the last two, and that state would differ from device to device. This
/// must run before the inline IR is defined, since hipr's own atomics are written in that.
pub fn isolate(module: Module) {
    let context = module.context();
    let is_cut = |function: &Value| {
        let symbol = function.name();
        let may_be =
            function.is_defined() && ["3std", "unprintable", "alloc_error"].iter().any(|it| symbol.contains(it));
        let name = if may_be { function.rust_name() } else { String::new() };
        is_system(&name) || name.starts_with(UNPRINTABLE) || name == OUT_OF_MEMORY
    };
    for function in Vec::from_iter(module.functions().filter(is_cut)) {
        let symbol = function.name();
        function.set_name("");
        api::ReplaceAllUsesWith(function, module.declare(&symbol, function.function_type()));
    }
    let is_writable = |it: &Value| it.is_defined() && !it.is_intrinsic() && api::IsGlobalConstant(*it) == 0;
    for variable in Vec::from_iter(module.global_variables().filter(is_writable)) {
        api::ReplaceAllUsesWith(variable, module.declare_like(variable, &(variable.name() + WRITABLE)));
    }
    let is_atomic = |instruction: &Value| match instruction.opcode() {
        opcode::LOAD | opcode::STORE => api::GetOrdering(*instruction) != 0,
        opcode => [opcode::FENCE, opcode::ATOMIC_CMP_XCHG, opcode::ATOMIC_RMW].contains(&opcode),
    };
    let builder = context.builder();
    for instruction in Vec::from_iter(module.instructions().filter(is_atomic)) {
        builder.before(instruction).call(module.declare(ATOMIC, api::VoidTypeInContext(context).fn_type(&[])), &[]);
    }
}

/// For each kernel's symbol and each refused symbol that it may reach, the steps of a shortest way there, in words.
#[derive(Default)]
pub struct Chains(HashMap<(String, String), Vec<String>>);

impl Chains {
    /// Finds the chains in a module that nothing has been inlined in.
    pub fn find(module: Module) -> Self {
        let mut chains = HashMap::new();
        for culprit in module.global_values().filter(|global| Reason::of(*global).is_some()) {
            // For each value that leads to the culprit, the next value on the way.
            let mut next = HashMap::new();
            let mut queue = VecDeque::from([culprit]);
            while let Some(value) = queue.pop_front() {
                if let Some(kernel) = value.name().strip_prefix(RUN_PREFIX) {
                    let way = std::iter::successors(Some(value), |value| next.get(value).copied());
                    chains.insert((kernel.to_owned(), culprit.name()), readable(way.skip(1)));
                }
                for user in value.users().map(|user| user.parent_function().unwrap_or(user)) {
                    next.entry(user).or_insert_with(|| {
                        queue.push_back(user);
                        value
                    });
                }
            }
        }
        Self(chains)
    }

    /// Fails if an optimised module still uses a symbol that is refused.
    pub fn check(&self, module: Module) -> Result<()> {
        // Where memory is allocated tells a reader more than where it is freed.
        let rank =
            |(reason, culprit): &(Reason, Value)| (*reason, ["dealloc", "drop"].map(|it| culprit.name().contains(it)));
        let used = module.global_values().filter(|global| global.users().next().is_some());
        let Some((reason, culprit)) = used.filter_map(|it| Some((Reason::of(it)?, it))).min_by_key(rank) else {
            return Ok(());
        };
        let fault = reason.describe(&display(culprit));
        let kernel =
            |name: String| name.strip_prefix(ENTRY_PREFIX).or(name.strip_prefix(RUN_PREFIX)).map(str::to_owned);
        let Some(kernel) = transitive_users(culprit).map(Value::name).find_map(kernel) else {
            return Err(Error::new(format!("a kernel {fault}")));
        };
        let chain = self.0.get(&(kernel.clone(), culprit.name())).into_iter().flatten();
        let calls =
            chain.enumerate().map(|(index, step)| format!("\n{} {step}", if index == 0 { "It" } else { "which" }));
        Err(Error { lists_calls: true, ..Error::in_kernel(&kernel, fault + &String::from_iter(calls)) })
    }
}

/// Returns the steps of `way` that a reader needs: to each function of the user's crates, and then to the one of the
/// standard library that the last of them calls.
fn readable(way: impl Iterator<Item = Value>) -> Vec<String> {
    let mut steps = Vec::new();
    let mut is_held = false;
    for value in way {
        let is_function = api::IsAFunction(value).is_some() && value.is_defined();
        is_held |= api::IsAGlobalVariable(value).is_some() && value.is_defined();
        let name = if is_function || Reason::of(value) == Some(Reason::System) { display(value) } else { continue };
        if !GLUE.iter().any(|it| name.contains(it)) {
            steps
                .push((if mem::take(&mut is_held) { "uses a vtable or a constant that holds" } else { "calls" }, name));
        }
    }
    let is_library = |name: &str| {
        let first = name
            .split_once("::")
            .and_then(|(start, _)| start.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
        first.is_some_and(|first| first.is_empty() || LIBRARY.contains(&first))
    };
    let end = steps.iter().rposition(|(_, name)| !is_library(name)).map_or(0, |last| last + 1);
    let shown =
        steps.iter().enumerate().filter(|(index, (_, name))| *index == end || *index < end && !is_library(name));
    shown.map(|(_, (verb, name))| format!("{verb} `{name}`")).collect()
}
