//! Calls that `hipr-kernels` leaves in kernels for a pass to find. They are declarations, which no image keeps.

use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::Linkage;

/// Keeps a call in its place, while memory accesses move freely around it.
const IN_PLACE: &str = "convergent memory(inaccessiblemem: readwrite)";

#[derive(Clone, Copy)]
pub struct Marker {
    name: &'static str,
    /// The result, the parameters and the attributes, in LLVM IR.
    declaration: [&'static str; 3],
    /// The functions of `hipr-kernels` that a pass may call because of it.
    routines: &'static [&'static str],
}

/// Before a step of some lanes: its site, its purpose, the group's width, its members, and those needed.
pub const LANES: Marker = Marker {
    name: "hipr.marker.lanes",
    declaration: ["void", "ptr, i64, i32, i64, i64", IN_PLACE],
    routines: &[CHECK_LANES, START_LANES],
};
/// Before a block's barrier: its site, and its purpose.
pub const BLOCK: Marker = Marker {
    name: "hipr.marker.block",
    declaration: ["void", "ptr, i64", IN_PLACE],
    routines: &[CHECK_BLOCK, START_BLOCK],
};
/// Before a grid's barrier: its site, its purpose, and the grid's header.
pub const GRID: Marker = Marker {
    name: "hipr.marker.grid",
    declaration: ["void", "ptr, i64, ptr", IN_PLACE],
    routines: &[CHECK_GRID, CHECK_RETURN],
};
/// At the start of a cooperative kernel: the grid's header.
pub const HEADER: Marker = Marker { name: "hipr.marker.header", declaration: ["void", "ptr", IN_PLACE], routines: &[] };
/// Gives back a word, which is the same throughout each aligned run of so many threads.
pub const UNIFORM: Marker =
    Marker { name: "hipr.marker.uniform", declaration: ["i32", "i32, i32", "memory(none)"], routines: &[] };
/// At the start of a kernel: some shared memory that must hold zeros, its size, the thread's rank and the block's size.
pub const FILL: Marker = Marker {
    name: "hipr.marker.fill",
    declaration: ["void", "ptr, i32, i32, i32", "convergent memory(argmem: readwrite, inaccessiblemem: readwrite)"],
    routines: &[FILL_SHARED, FILL_END],
};

const ALL: [Marker; 6] = [LANES, BLOCK, GRID, HEADER, UNIFORM, FILL];

pub const START_LANES: &str = "hipr_check_start_lanes";
pub const START_BLOCK: &str = "hipr_check_start_block";
pub const CHECK_LANES: &str = "hipr_check_lanes";
pub const CHECK_BLOCK: &str = "hipr_check_block";
pub const CHECK_GRID: &str = "hipr_check_grid";
pub const CHECK_RETURN: &str = "hipr_check_return";
pub const CHECK_STEP: &str = "hipr_check_step";
pub const CHECKS: [&str; 7] =
    [START_LANES, START_BLOCK, CHECK_LANES, CHECK_BLOCK, CHECK_GRID, CHECK_RETURN, CHECK_STEP];

pub const FILL_SHARED: &str = "hipr_fill_shared";
pub const FILL_END: &str = "hipr_fill_end";

impl Marker {
    pub fn is_called_by(self, instruction: Value) -> bool {
        instruction.callee().is_some_and(|callee| callee.name() == self.name)
    }

    pub fn calls(self, module: Module) -> Vec<Value> {
        module.calls_of(self.name)
    }

    pub fn calls_in(self, function: Value) -> Vec<Value> {
        function.instructions().filter(|&instruction| self.is_called_by(instruction)).collect()
    }
}

/// Declarations that say what the markers do, which rustc's do not.
pub fn declarations() -> String {
    let declare = |Marker { name, declaration: [result, parameters, attributes], .. }| {
        format!("declare {result} @{name}({parameters}) {attributes} nounwind willreturn nocallback nofree\n")
    };
    ALL.map(declare).concat()
}

/// Whether this names a function of `hipr-kernels` that a pass may call.
pub fn is_routine(name: &str) -> bool {
    name == CHECK_STEP || ALL.iter().any(|marker| marker.routines.contains(&name))
}

/// Declares the routines that a module may come to need, so that they are linked in.
pub fn declare_routines(module: Module) {
    let used = ALL.iter().filter(|marker| module.function(marker.name).is_some()).flat_map(|marker| marker.routines);
    for name in used.chain([&CHECK_STEP]) {
        // Linking gives a declaration the type of its definition.
        module.declare(name, api::VoidTypeInContext(module.context()).function(&[]));
    }
}

/// One of the routines that [`declare_routines`] asked for.
pub fn routine(module: Module, name: &str) -> Value {
    module.function(name).expect("the routines of a marker are linked in with it")
}

/// Lets some routines be inlined and removed, now that no more calls of them will be made.
pub fn release(module: Module, names: &[&str]) {
    names.iter().filter_map(|name| module.function(name)).for_each(|routine| routine.set_linkage(Linkage::Internal));
}
