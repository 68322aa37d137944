//! Writes each kernel's entry from its descriptor, and supplies the values that belong to its launch.

use std::collections::HashMap;
use std::fmt::Write;

use hipr_target::Vendor;

use crate::error::{Error, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{Linkage, UNNAMED};

pub const RUN_PREFIX: &str = "hipr_run_";
const DESCRIPTOR_PREFIX: &str = "hipr_descriptor_";
/// An entry keeps this prefix until nothing is left whose name could clash with its symbol.
pub const ENTRY_PREFIX: &str = "hipr.entry.";

/// The functions that give what is fixed for a launch, and their types: two hidden words, then the block.
pub const LAUNCH_VALUES: [(&str, &str); 5] = [
    ("hipr.context", "ptr"),
    ("hipr.ticket", "i32"),
    ("hipr.block_dim.x", "i32"),
    ("hipr.block_dim.y", "i32"),
    ("hipr.block_dim.z", "i32"),
];

/// One kernel instance: `abi::Descriptor` of `hipr-kernels`, as a device build laid it out.
pub struct Kernel {
    pub symbol: String,
    pub block: [u32; 3],
    min_blocks: u32,
    pub stack: u32,
    /// Whether the kernel opted out of the zero fill of its shared memory.
    pub uninit_shared: bool,
    /// Each word's kind, alignment and bytes.
    words: Vec<[u32; 3]>,
    pub layouts: Vec<u64>,
}

impl Kernel {
    /// The kernels of a module, in order of their symbols.
    pub fn all(module: Module) -> Result<Vec<Self>> {
        let mut kernels = Vec::new();
        for variable in module.variables() {
            if let (Some(symbol), Some(value)) =
                (variable.name().strip_prefix(DESCRIPTOR_PREFIX), api::GetInitializer(variable))
            {
                let kernel = Self::decode(symbol, &module.bytes_of(value));
                kernels.push(
                    kernel.ok_or_else(|| Error::in_kernel(symbol, "has a descriptor from another version of hipr"))?,
                );
            }
        }
        kernels.sort_by(|a, b| a.symbol.cmp(&b.symbol));
        Ok(kernels)
    }

    fn decode(symbol: &str, bytes: &[u8]) -> Option<Self> {
        let numbers: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let (&[x, y, z, min_blocks, stack, uninit_shared, word_count, parameter_count], rest) =
            numbers.split_first_chunk()?;
        // Both arrays have the same length, with three numbers in a word and two in a layout.
        let (words, layouts) = rest.split_at(rest.len() / 5 * 3);
        let layouts = layouts.as_chunks().0.get(..parameter_count as usize)?;
        Some(Self {
            symbol: symbol.to_owned(),
            block: [x, y, z],
            min_blocks,
            stack,
            uninit_shared: uninit_shared != 0,
            words: words.as_chunks().0.get(..word_count as usize)?.to_vec(),
            layouts: layouts.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low)).collect(),
        })
    }

    pub fn entry(&self, module: Module) -> Value {
        module.function(&format!("{ENTRY_PREFIX}{}", self.symbol)).expect("an entry is never removed")
    }

    /// An entry that lays its parameters in a row for the run function. Optimisation leaves no trace of the row.
    fn entry_text(&self, vendor: Vendor) -> String {
        let (symbol, dialect) = (&self.symbol, Dialect::of(vendor));
        let (mut variables, mut parameters, mut body) = (String::new(), Vec::new(), String::new());
        let mut checks = String::new();
        for (index, &[kind, align, bytes]) in self.words.iter().enumerate() {
            let global = |attributes: &str| {
                let cast = format!("%value{index} = addrspacecast ptr addrspace(1) %word{index} to ptr");
                (format!("ptr addrspace(1) {attributes} align {align}"), cast)
            };
            let shared = |address: String| {
                let cast = format!("%value{index} = addrspacecast ptr addrspace(3) %shared{index} to ptr");
                (
                    "i64".to_owned(),
                    format!("%shared{index} = getelementptr inbounds i8, ptr addrspace(3) {address}\n{cast}"),
                )
            };
            let (parameter, value) = match kind {
                0 => ("i64".to_owned(), format!("%value{index} = bitcast i64 %word{index} to i64")),
                1 => global("noalias readonly"),
                2 => global("noalias"),
                // With `noalias`, a value would be reused across a barrier.
                3 => global(""),
                4 => {
                    let (name, bytes) = (format!("@hipr.shared.{symbol}.{index}"), bytes.max(1));
                    let _ = writeln!(
                        variables,
                        "{name} = internal addrspace(3) global [{bytes} x i8] undef, align {align}"
                    );
                    shared(format!("{name}, i32 0"))
                }
                _ => {
                    // Masking tells LLVM the alignment.
                    let _ = writeln!(body, "%offset{index} = and i64 %word{index}, {}", 0x7fff_ffff & !(align - 1));
                    shared(format!("@hipr$dynamic, i64 %offset{index}"))
                }
            };
            parameters.push(format!("{parameter} noundef %word{index}"));
            if kind == 1 || kind == 2 {
                // Or else each `Option<&T>` that comes of it is compared with null.
                let _ = writeln!(checks, "%valid{index} = icmp ne ptr %value{index}, null");
                let _ = writeln!(checks, "call void @llvm.assume(i1 %valid{index})");
            }
            let kind = if kind == 0 { "i64" } else { "ptr" };
            let _ = writeln!(body, "{value}\n%at{index} = getelementptr inbounds i64, ptr %words, i64 {index}");
            let _ = writeln!(body, "store {kind} %value{index}, ptr %at{index}, align 8");
        }
        let space = dialect.stack_address_space;
        let cast = if space == 0 { "bitcast" } else { "addrspacecast" };
        format!(
            "{variables}declare void @{RUN_PREFIX}{symbol}(ptr)
            define {convention} void @{ENTRY_PREFIX}{symbol}({parameters}) convergent nounwind {attributes} {{
                %row = alloca [{count} x i64], align 16, addrspace({space})
                %words = {cast} ptr addrspace({space}) %row to ptr
                {body}{checks}
                call void @{RUN_PREFIX}{symbol}(ptr %words)
                ret void
            }}\n",
            convention = dialect.kernel_convention,
            parameters = parameters.join(", "),
            attributes = (dialect.block_attributes)(self.block, self.min_blocks),
            count = self.words.len(),
        )
    }

    /// One of [`LAUNCH_VALUES`], worked out in the entry before an instruction.
    fn launch_value(
        &self,
        module: Module,
        index: usize,
        kind: api::Type,
        before: Value,
        builder: api::Builder,
    ) -> Value {
        let word = || api::GetParam(self.entry(module), index as u32);
        match index {
            0 => api::BuildAddrSpaceCast(builder.before(before), word(), kind, UNNAMED),
            1 => api::BuildTrunc(builder.before(before), word(), kind, UNNAMED),
            _ => module.context().constant(32, self.block[index - 2].into()),
        }
    }
}

/// Adds the kernels' entries to their module.
pub fn define(module: Module, kernels: &[Kernel], vendor: Vendor) -> Result<()> {
    let entries: String = kernels.iter().map(|kernel| kernel.entry_text(vendor)).collect();
    module
        .link(module.sibling(&format!("@hipr$dynamic = external addrspace(3) global [0 x i8], align 16\n{entries}"))?);
    Ok(())
}

/// Supplies the launch's values, and the range of thread indices, to all that has been inlined into entries.
pub fn supply_to_entries(module: Module, kernels: &[Kernel], vendor: Vendor) {
    let builder = module.context().builder();
    let kernels: HashMap<_, _> = kernels.iter().map(|kernel| (Some(kernel.entry(module)), kernel)).collect();
    let calls =
        |name: &str| module.calls_of(name).into_iter().filter_map(|call| Some((call, *kernels.get(&call.function())?)));
    for (index, (name, _)) in LAUNCH_VALUES.into_iter().enumerate() {
        for (call, kernel) in calls(name) {
            call.replace(kernel.launch_value(module, index, call.kind(), call, builder));
        }
    }
    for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
        for (call, kernel) in calls(&format!("{}.{letter}", Dialect::of(vendor).thread_index)) {
            match kernel.block[axis] {
                1 => call.replace(module.context().constant(32, 0)),
                size => call.set_range(size),
            }
        }
    }
}

/// Supplies the launch's values to functions that stay out of line, through shared memory.
///
/// Each thread of a kernel with a stack first stores them all, so no barrier is needed.
pub fn supply_to_callees(module: Module, kernels: &[Kernel]) -> Result<()> {
    let builder = module.context().builder();
    for (index, (name, kind)) in LAUNCH_VALUES.into_iter().enumerate() {
        let Some(&call) = module.calls_of(name).first() else { continue };
        let (value_type, place) = (call.kind(), format!("ptr addrspace(3) @{name}.slot"));
        module.link(module.sibling(&format!(
            "@{name}.slot = internal addrspace(3) global {kind} undef
            define {kind} @{name}() alwaysinline {{ %value = load {kind}, {place}  ret {kind} %value }}
            define void @{name}.set({kind} %value) alwaysinline {{ store {kind} %value, {place}  ret void }}"
        ))?);
        let [get, set] = [name, &format!("{name}.set")].map(|name| module.function(name).expect("it was just linked"));
        for kernel in kernels.iter().filter(|kernel| kernel.stack > 0) {
            let first = kernel.entry(module).instructions().next().expect("a function is never empty");
            let value = kernel.launch_value(module, index, value_type, first, builder);
            builder.before(first).call(set, &[value]);
        }
        [get, set].iter().for_each(|function| function.set_linkage(Linkage::Internal));
    }
    Ok(())
}
