//! Markers: calls that `hipr-kernels` leaves in kernels for a pass to find.
//!
//! A marker has no body. A pass removes each call, or turns it into a call of a *routine*, which is a real function of
//! `hipr-kernels`. So no image keeps a marker.

use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::Linkage;

/// The attributes that keep a call at its place in the control flow, while ordinary memory accesses move freely around
/// it.
const IN_PLACE: &str = "convergent memory(inaccessiblemem: readwrite)";

/// One marker function.
#[derive(Clone, Copy)]
pub struct Marker {
    name: &'static str,
    /// The result type, the parameter types and the attributes, as LLVM IR text.
    declaration: [&'static str; 3],
    /// The routines that a pass may call in a module that uses this marker.
    routines: &'static [&'static str],
}

/// Precedes a shuffle, a vote or a barrier of some lanes of a wave. It takes the call's source location, its purpose,
/// the group's width, the mask of its members, and the mask of the lanes that must not have returned.
pub const LANES: Marker = Marker {
    name: "hipr.marker.lanes",
    declaration: ["void", "ptr, i64, i32, i64, i64", IN_PLACE],
    routines: &[CHECK_LANES, START_LANES],
};
/// Precedes a block's barrier. It takes the call's source location and its purpose.
pub const BLOCK: Marker = Marker {
    name: "hipr.marker.block",
    declaration: ["void", "ptr, i64", IN_PLACE],
    routines: &[CHECK_BLOCK, START_BLOCK],
};
/// Precedes a grid's barrier. It takes the call's source location, its purpose and the grid's header.
pub const GRID: Marker = Marker {
    name: "hipr.marker.grid",
    declaration: ["void", "ptr, i64, ptr", IN_PLACE],
    routines: &[CHECK_GRID, CHECK_RETURN],
};
/// Is called at the start of a cooperative kernel, to tell the compiler the grid's header, which is its argument.
pub const HEADER: Marker = Marker { name: "hipr.marker.header", declaration: ["void", "ptr", IN_PLACE], routines: &[] };
/// Returns its first argument, and promises that this value is uniform in each aligned run of threads. The second
/// argument is the length of the run.
pub const UNIFORM: Marker =
    Marker { name: "hipr.marker.uniform", declaration: ["i32", "i32, i32", "memory(none)"], routines: &[] };
/// Is called at the start of a kernel, for shared memory that must read as zeros. It takes the memory's address, its
/// size in bytes, the thread's rank and the number of threads in the block.
pub const FILL: Marker = Marker {
    name: "hipr.marker.fill",
    declaration: ["void", "ptr, i32, i32, i32", "convergent memory(argmem: readwrite, inaccessiblemem: readwrite)"],
    routines: &[FILL_SHARED, FILL_END],
};
/// Precedes each start of asynchronous copies, which the thread must wait for before it ends. It is not `convergent`,
/// since it may be copied freely.
pub const COPIES: Marker = Marker {
    name: "hipr.marker.copies",
    declaration: ["void", "", "memory(inaccessiblemem: readwrite)"],
    routines: &[DRAIN_COPIES],
};

const ALL: [Marker; 7] = [LANES, BLOCK, GRID, HEADER, UNIFORM, FILL, COPIES];

// The routines of `platform/gpu/divergence.rs` in `hipr-kernels`.
pub const START_LANES: &str = "hipr_check_start_lanes";
pub const START_BLOCK: &str = "hipr_check_start_block";
pub const CHECK_LANES: &str = "hipr_check_lanes";
pub const CHECK_BLOCK: &str = "hipr_check_block";
pub const CHECK_GRID: &str = "hipr_check_grid";
pub const CHECK_RETURN: &str = "hipr_check_return";
pub const CHECK_STEP: &str = "hipr_check_step";
pub const CHECKS: [&str; 7] =
    [START_LANES, START_BLOCK, CHECK_LANES, CHECK_BLOCK, CHECK_GRID, CHECK_RETURN, CHECK_STEP];

// The routines of `platform/gpu/shared_fill.rs` in `hipr-kernels`.
pub const FILL_SHARED: &str = "hipr_fill_shared";
pub const FILL_END: &str = "hipr_fill_end";

// The routine of the pipeline in `hipr-kernels`. Its calls are added after optimisation, so what it reads must be written
// by volatile or atomic stores. LLVM may drop or delay any other.
pub const DRAIN_COPIES: &str = "hipr_drain_copies";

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

/// Returns IR text that declares every marker with its attributes, which rustc's declarations lack.
pub fn declarations() -> String {
    let declare = |Marker { name, declaration: [result, parameters, attributes], .. }| {
        format!("declare {result} @{name}({parameters}) {attributes} nounwind willreturn nocallback nofree\n")
    };
    ALL.map(declare).concat()
}

/// Returns whether `name` is that of a marker.
pub fn is_marker(name: &str) -> bool {
    ALL.iter().any(|marker| marker.name == name)
}

/// Returns whether `name` is that of a routine, to which a pass may add calls.
pub fn is_routine(name: &str) -> bool {
    name == CHECK_STEP || ALL.iter().any(|marker| marker.routines.contains(&name))
}

/// Declares the routines of the markers that a module uses, and the poll of loops, so that they are linked in.
pub fn declare_routines(module: Module) {
    let used = ALL.iter().filter(|marker| module.function(marker.name).is_some()).flat_map(|marker| marker.routines);
    for name in used.chain([&CHECK_STEP]) {
        // Any type will do, since linking gives a declaration the type of its definition.
        module.declare(name, api::VoidTypeInContext(module.context()).fn_type(&[]));
    }
}

/// Returns the routine named `name`. Panics unless [`declare_routines`] had it linked in.
pub fn routine(module: Module, name: &str) -> Value {
    module.function(name).expect("the routines of a marker are linked in with it")
}

/// Gives the named routines internal linkage, so that LLVM can remove them once they are inlined. No pass may add calls
/// of them afterwards.
pub fn internalise(module: Module, names: &[&str]) {
    names.iter().filter_map(|name| module.function(name)).for_each(|routine| routine.set_linkage(Linkage::Internal));
}
