//! Finds what the functions of a toolchain's probe come to once they are linked and optimised. `probe.rs` judges that.

use std::collections::BTreeMap;
use std::iter::successors;

use serde::{Deserialize, Serialize};

use super::refusal::{self, Reason};
use super::{link, panic, platform};
use crate::llvm::api::{self, Module, Value};

/// The prefix of the symbols of a probe's functions.
pub const PREFIX: &str = "probe_";

/// What each function of a probe comes to, by its name without [`PREFIX`].
pub type Observations = BTreeMap<String, Observation>;

/// What one function comes to.
#[derive(Default, Serialize, Deserialize)]
pub struct Observation {
    /// The three values that its panic reports, each if it is a constant number.
    pub values: [Option<u64>; 3],
    /// The bytes of the constant that the first of those values points to.
    pub text: Vec<u8>,
    /// The number of its calls of the function `barrier`, as rustc left them.
    pub barriers: usize,
    /// Why a kernel that called it would be refused.
    pub refusals: Vec<Reason>,
}

/// Optimises a linked probe, and returns what its functions come to.
pub fn observe(module: Module) -> Observations {
    let barriers =
        Vec::from_iter(module.calls_of("barrier").into_iter().filter_map(Value::parent_function).map(Value::name));
    refusal::isolate(module);
    link::strip(module, |name| name.starts_with(PREFIX) || name == panic::REPORT);
    platform::prepare(module);
    panic::mark_noinline(module, panic::REPORT);
    module.run_passes("default<O2>", None);
    let observe = |function: Value| {
        let name = function.name();
        let is_report = |call: &Value| call.callee().is_some_and(|callee| callee.name() == panic::REPORT);
        let arguments = function.instructions().find(is_report).map(Value::arguments).unwrap_or_default();
        let values = [2, 3, 4].map(|index| arguments.get(index).copied());
        let observation = Observation {
            values: values.map(|value| api::IsAConstantInt(value?).map(api::ConstIntGetZExtValue)),
            text: values[0].and_then(pointee).map(|text| module.bytes_of(text)).unwrap_or_default(),
            barriers: barriers.iter().filter(|caller| **caller == name).count(),
            refusals: function.instructions().filter_map(Value::callee).filter_map(Reason::of).collect(),
        };
        Some((name.strip_prefix(PREFIX)?.to_owned(), observation))
    };
    module.functions().filter_map(observe).collect()
}

/// Returns the initialiser of the global variable whose address `value` is, through any casts.
fn pointee(value: Value) -> Option<Value> {
    let mut casts = successors(Some(value), |value| api::IsAConstantExpr(*value).map(|cast| cast.operand(0)));
    api::GetInitializer(casts.find_map(api::IsAGlobalVariable)?)
}
