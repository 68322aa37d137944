//! Writes each kernel's entry from its descriptor, and supplies the values that are fixed for a launch.

use std::collections::HashMap;
use std::fmt::Write;

use hipr_target::{COMPACT_SUFFIX, Vendor};

use crate::error::{Error, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{Linkage, UNNAMED};

/// The prefix of a kernel's run function, which takes a pointer to the launch's words. The kernel's symbol follows.
pub const RUN_PREFIX: &str = "hipr_run_";
/// The prefix of the global variable that holds a kernel's descriptor. The kernel's symbol follows.
const DESCRIPTOR_PREFIX: &str = "hipr_descriptor_";
/// The prefix of an entry's name during the build. The entry is renamed to its kernel's bare symbol only at the end,
/// when no other name can clash with that.
pub const ENTRY_PREFIX: &str = "hipr.entry.";

/// The names and result types of the functions that return what is fixed for a launch: the two hidden words, the
/// block's dimensions, and whether the entry is compact. Device code only declares them, and this module supplies their values.
pub const LAUNCH_VALUES: [(&str, &str); 6] = [
    ("hipr.context", "ptr"),
    ("hipr.ticket", "i32"),
    ("hipr.block_dim.x", "i32"),
    ("hipr.block_dim.y", "i32"),
    ("hipr.block_dim.z", "i32"),
    ("hipr.is_compact", "i32"),
];

/// One kernel instance, decoded from the `abi::Descriptor` of `hipr-kernels` that the device build wrote.
#[derive(Clone)]
pub struct Kernel {
    /// The name by which the runtime finds the entry in an image.
    pub symbol: String,
    /// The block's dimensions in threads.
    pub block: [u32; 3],
    /// How many blocks must fit on one multiprocessor, or 0 if the kernel does not say.
    pub min_blocks: u32,
    /// The bound that the kernel declares for its stack, in bytes. If it is 0, the kernel may call nothing out of line
    /// but the panic handler.
    pub stack: u32,
    /// Whether the kernel opted out of the zero fill of its shared memory.
    pub uninit_shared: bool,
    /// Whether the kernel allows a multiplication and an addition to be fused.
    pub fma: bool,
    /// Whether the kernel is to have a [compact entry](COMPACT_SUFFIX) too.
    has_compact_entry: bool,
    /// Whether the kernel is generic and has no `instances(..)`.
    pub is_unlisted: bool,
    /// The kind, alignment and size in bytes of each word of the arguments. The kind numbers a variant of `abi::Word`.
    words: Vec<[u32; 3]>,
    /// A fingerprint of each parameter's layout and then one of the block, for comparison with the host's.
    pub layouts: Vec<u64>,
}

impl Kernel {
    /// Decodes the descriptors in a module, and returns the kernels sorted by symbol.
    pub fn all(module: Module) -> Result<Vec<Self>> {
        let mut kernels = Vec::new();
        for variable in module.global_variables() {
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

    /// Decodes a descriptor, or returns `None` if `bytes` is too short for one.
    fn decode(symbol: &str, bytes: &[u8]) -> Option<Self> {
        let numbers: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let (&[x, y, z, min_blocks, stack], rest) = numbers.split_first_chunk()?;
        let (&[uninit_shared, fma, has_compact_entry, is_unlisted, word_count, layout_count], rest) =
            rest.split_first_chunk()?;
        // The two arrays have the same number of elements. A word takes three numbers, and a layout takes two.
        let (words, layouts) = rest.split_at(rest.len() / 5 * 3);
        let layouts = layouts.as_chunks().0.get(..layout_count as usize)?;
        Some(Self {
            symbol: symbol.to_owned(),
            block: [x, y, z],
            min_blocks,
            stack,
            uninit_shared: uninit_shared != 0,
            fma: fma != 0,
            has_compact_entry: has_compact_entry != 0,
            is_unlisted: is_unlisted != 0,
            words: words.as_chunks().0.get(..word_count as usize)?.to_vec(),
            layouts: layouts.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low)).collect(),
        })
    }

    /// Returns `kernels`, followed by a kernel for each of their compact entries.
    pub fn with_compact_entries(kernels: &[Self]) -> Vec<Self> {
        let compact = |kernel: &Self| Self { symbol: format!("{}{COMPACT_SUFFIX}", kernel.symbol), ..kernel.clone() };
        kernels.iter().cloned().chain(kernels.iter().filter(|kernel| kernel.has_compact_entry).map(compact)).collect()
    }

    /// Returns whether this is the compact entry of another kernel.
    pub fn is_compact(&self) -> bool {
        self.symbol.ends_with(COMPACT_SUFFIX)
    }

    /// Returns the kernel's entry, which [`define`] must have added to the module.
    pub fn entry(&self, module: Module) -> Value {
        module.function(&format!("{ENTRY_PREFIX}{}", self.symbol)).expect("an entry is never removed")
    }

    /// Iterates over the words that point to a known number of elements, which the next word holds. Each item is the
    /// word's index, and then the size and the alignment of an element in bytes. Elements of no size are left out.
    pub fn slices(&self) -> impl Iterator<Item = (usize, u32, u32)> {
        self.words.windows(2).enumerate().filter_map(|(index, pair)| match *pair {
            [[1..=3, align, _], [6, _, size]] if size > 0 => Some((index, size, align)),
            _ => None,
        })
    }

    /// Returns the IR text of the kernel's entry. It has one parameter for each word, stores them all in an array, and
    /// passes that array to the run function. Optimisation removes the array.
    fn entry_text(&self, vendor: Vendor) -> String {
        let symbol = &self.symbol;
        let dialect = Dialect::of(vendor);
        let mut variables = String::new();
        let mut parameters = Vec::new();
        let mut body = String::new();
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
            // The kinds are 0 for plain bits, 1 for read-only memory, 2 for memory in which each byte belongs to one
            // thread, 3 for memory that threads may race on, 4 for static shared memory, 5 for an offset into
            // dynamic shared memory, 6 for a length and 7 for a tensor map.
            let (parameter, value) = match kind {
                7 if let Some(parameter) = dialect.tensor_map => {
                    (parameter.to_owned(), format!("%value{index} = bitcast ptr %word{index} to ptr"))
                }
                0 | 6 | 7 => ("i64".to_owned(), format!("%value{index} = bitcast i64 %word{index} to i64")),
                1 => global("noalias readonly"),
                2 => global("noalias"),
                // Other threads write this memory. With `noalias`, LLVM would reuse a loaded value across a barrier.
                3 => global(""),
                4 => {
                    let name = format!("@hipr.shared.{symbol}.{index}");
                    let bytes = bytes.max(1);
                    let _ = writeln!(
                        variables,
                        "{name} = internal addrspace(3) global [{bytes} x i8] undef, align {align}"
                    );
                    shared(format!("{name}, i32 0"))
                }
                _ => {
                    // The mask tells LLVM how the offset is aligned.
                    let _ = writeln!(body, "%offset{index} = and i64 %word{index}, {}", 0x7fff_ffff & !(align - 1));
                    shared(format!("@hipr$dynamic, i64 %offset{index}"))
                }
            };
            parameters.push(format!("{parameter} noundef %word{index}"));
            if kind == 1 || kind == 2 {
                // Unless LLVM knows that the pointer is not null, it tests each `Option<&T>` that is made from it.
                let _ = writeln!(checks, "%valid{index} = icmp ne ptr %value{index}, null");
                let _ = writeln!(checks, "call void @llvm.assume(i1 %valid{index})");
            }
            let ty = if matches!((kind, dialect.tensor_map), (0 | 6, _) | (7, None)) { "i64" } else { "ptr" };
            let _ = writeln!(body, "{value}\n%at{index} = getelementptr inbounds i64, ptr %words, i64 {index}");
            let _ = writeln!(body, "store {ty} %value{index}, ptr %at{index}, align 8");
        }
        let run = symbol.trim_end_matches(COMPACT_SUFFIX);
        let declaration = if run == symbol { format!("declare void @{RUN_PREFIX}{run}(ptr)") } else { String::new() };
        let space = dialect.alloca_address_space;
        let cast = if space == 0 { "bitcast" } else { "addrspacecast" };
        format!(
            "{variables}{declaration}
            define {convention} void @{ENTRY_PREFIX}{symbol}({parameters}) convergent nounwind {attributes} {{
                %row = alloca [{count} x i64], align 16, addrspace({space})
                %words = {cast} ptr addrspace({space}) %row to ptr
                {body}{checks}
                call void @{RUN_PREFIX}{run}(ptr %words)
                ret void
            }}\n",
            convention = dialect.calling_convention,
            parameters = parameters.join(", "),
            attributes = (dialect.block_attributes)(self.block, self.min_blocks),
            count = self.words.len(),
        )
    }

    /// Returns the value of [`LAUNCH_VALUES`] at `index`, as a `ty`. Any cast that it needs is inserted in the entry,
    /// just ahead of the instruction `before`.
    fn launch_value(&self, module: Module, index: usize, ty: api::Type, before: Value, builder: api::Builder) -> Value {
        let word = || api::GetParam(self.entry(module), index as u32);
        match index {
            0 => api::BuildAddrSpaceCast(builder.before(before), word(), ty, UNNAMED),
            1 => api::BuildTrunc(builder.before(before), word(), ty, UNNAMED),
            2..5 => module.context().const_int(32, self.block[index - 2].into()),
            _ => module.context().const_int(32, self.is_compact().into()),
        }
    }
}

/// Adds an entry for each kernel to the module, and the symbol for dynamic shared memory.
pub fn define(module: Module, kernels: &[Kernel], vendor: Vendor) -> Result<()> {
    let entries: String = kernels.iter().map(|kernel| kernel.entry_text(vendor)).collect();
    module
        .link(module.sibling(&format!("@hipr$dynamic = external addrspace(3) global [0 x i8], align 16\n{entries}"))?);
    Ok(())
}

/// Replaces each call of one of [`LAUNCH_VALUES`] in an entry with its value, and tells LLVM the range of each thread
/// index there.
///
/// It reaches only the calls that have been inlined into entries, so it runs again after each round of inlining.
pub fn supply_to_entries(module: Module, kernels: &[Kernel], vendor: Vendor) {
    let builder = module.context().builder();
    let kernels: HashMap<_, _> = kernels.iter().map(|kernel| (Some(kernel.entry(module)), kernel)).collect();
    let calls = |name: &str| {
        module.calls_of(name).into_iter().filter_map(|call| Some((call, *kernels.get(&call.parent_function())?)))
    };
    for (index, (name, _)) in LAUNCH_VALUES.into_iter().enumerate() {
        for (call, kernel) in calls(name) {
            call.replace(kernel.launch_value(module, index, call.ty(), call, builder));
        }
    }
    for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
        for (call, kernel) in calls(&format!("{}.{letter}", Dialect::of(vendor).thread_index)) {
            match kernel.block[axis] {
                1 => call.replace(module.context().const_int(32, 0)),
                size => call.set_range(size),
            }
        }
    }
}

/// Defines the functions of [`LAUNCH_VALUES`] for callers that stay out of line, as loads from shared memory.
///
/// The entry of each kernel that has a stack starts by storing the values there. Every thread stores the same values
/// before it reads them, so no barrier is needed.
pub fn supply_to_callees(module: Module, kernels: &[Kernel]) -> Result<()> {
    let builder = module.context().builder();
    for (index, (name, ty)) in LAUNCH_VALUES.into_iter().enumerate() {
        let Some(&call) = module.calls_of(name).first() else { continue };
        let value_type = call.ty();
        let place = format!("ptr addrspace(3) @{name}.slot");
        module.link(module.sibling(&format!(
            "@{name}.slot = internal addrspace(3) global {ty} undef
            define {ty} @{name}() alwaysinline {{ %value = load {ty}, {place}  ret {ty} %value }}
            define void @{name}.set({ty} %value) alwaysinline {{ store {ty} %value, {place}  ret void }}"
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
