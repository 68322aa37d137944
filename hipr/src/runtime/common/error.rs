//! What can go wrong on the host.

use hipr_target::{Feature, Target};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The device stays usable after every error except [`Error::Driver`], and after most driver errors
/// too.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what its fields are")]
pub enum Error {
    /// A kernel panicked. Everything its launch could write is now poisoned.
    #[error("kernel `{kernel}` panicked at {file}:{line}, in block {block:?}, thread {thread:?}: {message}")]
    KernelPanic { kernel: String, file: String, line: u32, block: [u32; 3], thread: [u32; 3], message: String },

    /// Some threads of a group missed a barrier or a collective, or the CPU device's checker found a race.
    #[error("kernel `{kernel}` is faulty: {message}")]
    KernelMisuse { kernel: String, message: String },

    /// The data comes from work that failed. Filling it or copying over it makes it usable again.
    #[error("the data is poisoned until it is overwritten, because {cause}")]
    Poisoned { cause: Box<Error> },

    /// An allocation does not fit, even after hipr has returned its cached memory to the driver.
    #[error("cannot allocate {bytes} bytes {place} {device}, which has {free} of {total} bytes free")]
    OutOfMemory { device: String, place: &'static str, bytes: usize, free: usize, total: usize },

    /// The host has no room for a download, or for the stack of a thread of the CPU device.
    #[error("cannot allocate {bytes} bytes on the host")]
    HostOutOfMemory { bytes: usize },

    /// A size in bytes does not fit in an `isize`.
    #[error("{len} elements of {size} bytes are more than any memory can hold")]
    SizeOverflow { len: usize, size: usize },

    /// The two sides of a copy differ in length.
    #[error("cannot copy {from} elements to {to}: the lengths must be equal")]
    LengthMismatch { from: usize, to: usize },

    /// A library function's arguments do not fit together.
    #[error("cannot {action}: {reason}")]
    InvalidArgument { action: &'static str, reason: String },

    /// A range does not lie within a view.
    #[error("the range {start}..{end} does not fit a length of {len}")]
    OutOfRange { start: usize, end: usize, len: usize },

    /// The number of elements is not a multiple of the width of a row.
    #[error("{len} elements do not make whole rows of {width}")]
    RaggedRows { len: usize, width: usize },

    /// The number of rows is not a multiple of the height of a layer.
    #[error("{rows} rows do not make whole layers of {height}")]
    RaggedLayers { rows: usize, height: usize },

    /// The number of elements, rows or layers is not a multiple of the number of parts.
    #[error("a length of {len} does not divide into {parts} equal parts")]
    UnequalParts { len: usize, parts: usize },

    /// Chunks of no elements were asked for.
    #[error("a chunk must have at least one element")]
    EmptyChunks,

    /// An array would be empty, or larger than the device allows.
    #[error("an array of this shape on {device} can have 1 to {limit} {unit}, and not {size}")]
    ArraySize { device: String, size: usize, unit: &'static str, limit: usize },

    /// The two sides of a copy of texels differ in width, height or depth.
    #[error("cannot copy a box of {from:?} texels to one of {to:?}: the extents must be equal")]
    ExtentMismatch { from: [usize; 3], to: [usize; 3] },

    /// Rows would overlap, or run past the end of their memory.
    #[error("a box of {extent:?} texels, in rows that start {pitch} apart, does not fit in {len} elements")]
    Pitch { extent: [usize; 3], pitch: usize, len: usize },

    /// A matrix has more than 2^31 rows or columns.
    #[error("a matrix of {height} rows of {width} is too large: neither can be more than 2^31")]
    MatrixTooLarge { width: usize, height: usize },

    /// A view cannot be cast, because its bytes are misaligned for the new type or are not a whole number of its
    /// elements.
    #[error("{bytes} bytes at offset {offset} are not whole elements of {size} bytes aligned to {align}")]
    Cast { offset: usize, bytes: usize, size: usize, align: usize },

    /// Memory was used on a device other than its own.
    #[error("memory of {owner} was used on {device}: copy it there, or pass a view marked with `peer()`")]
    WrongDevice { owner: String, device: String },

    /// A grid is beyond the device's limit.
    #[error("kernel `{kernel}` asks for {blocks} blocks {axis}, and {device} allows {limit} with this block size")]
    GridTooLarge { kernel: String, device: String, axis: &'static str, blocks: u64, limit: u64 },

    /// A grid's size was negative.
    #[error("kernel `{kernel}` was given a grid of negative size")]
    NegativeGrid { kernel: String },

    /// A cooperative grid has more blocks than can run at once, so its barrier would never open.
    #[error(
        "kernel `{kernel}` asks for {blocks} cooperative blocks, and {device} is sure to hold only {limit} at once"
    )]
    NotResident { kernel: String, device: String, blocks: u64, limit: u32 },

    /// One block needs more of a resource, such as threads, shared memory or stack, than the device allows.
    #[error("kernel `{kernel}` needs {needed} {resource}, and {device} allows {limit}")]
    BlockTooLarge { kernel: String, device: String, resource: &'static str, needed: usize, limit: usize },

    /// The program holds no code for this GPU.
    #[error(
        "{device} is a {target}, and the kernels were built for {}: {}",
        if built.is_empty() { "no GPU".to_owned() } else { built.join(", ") },
        how_to_get_code(target, built)
    )]
    NoImage { device: String, target: String, built: Vec<String> },

    /// An [`ExternalModule`](crate::ExternalModule) has no kernel of this name.
    #[error("cannot find kernel {name:?}: {reason}")]
    NoKernel { name: String, reason: String },

    /// The device lacks the feature that the call needs.
    #[error("{device} does not support {feature}")]
    Unsupported { device: String, feature: String },

    /// A call cannot be part of a graph, or a replay does not borrow what its graph uses.
    #[error("{reason}")]
    Graph { reason: String },

    /// There is no such device, or its driver cannot be used.
    #[error("cannot open `{name}`: {reason}")]
    NoDevice { name: String, reason: String },

    /// The process is a child of `fork`, which has its parent's devices but none of the threads that serve them.
    #[error("hipr cannot be used after a `fork` of a process that had used it: fork first, or `exec` in the child")]
    Forked,

    /// The driver refused a call.
    #[error("{call} failed with {code}, {description}")]
    Driver { call: &'static str, code: u32, description: String },
}

/// Prints the same message as `Display`, because `main` and `unwrap` show an error in its `Debug` form.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl Error {
    /// Whether the error comes from a kernel's own code. A GPU reports such an error only at a later wait.
    pub(crate) fn is_raised_by_kernel(&self) -> bool {
        matches!(self, Self::KernelPanic { .. } | Self::KernelMisuse { .. })
    }

    /// Appends a note to this launch's error that `count` other launches failed too, and quotes `example`, which is one
    /// of them.
    pub(crate) fn with_others(mut self, count: u64, example: &Self) -> Self {
        let note = match count {
            0 => return self,
            1 => format!(" (1 other launch failed too: {example})"),
            _ => format!(" ({count} other launches failed too, among them: {example})"),
        };
        match &mut self {
            Self::KernelPanic { message, .. } | Self::KernelMisuse { message, .. } => *message += &note,
            Self::Driver { description, .. } => *description += &note,
            Self::Poisoned { cause } => **cause = cause.clone().with_others(count, example),
            _ => {}
        }
        self
    }
}

/// Returns `Err(error())`. It is cold and never inlined, which keeps the code that builds the error off the launch
/// path.
#[cold]
#[inline(never)]
pub(crate) fn refuse<T>(error: impl FnOnce() -> Error) -> Result<T> {
    Err(error())
}

/// Fails if one block of `kernel` needs more of a `resource` than `device` has.
#[inline]
pub(crate) fn require_within_limit(
    device: &str,
    kernel: &str,
    resource: &'static str,
    needed: usize,
    limit: usize,
) -> Result<()> {
    if needed <= limit {
        return Ok(());
    }
    refuse(move || Error::BlockTooLarge {
        kernel: kernel.to_owned(),
        device: device.to_owned(),
        resource,
        needed,
        limit,
    })
}

/// Says how to get code for `processor`, which cannot run any of the targets that were `built`.
fn how_to_get_code(processor: &str, built: &[String]) -> String {
    // A target with `wgmma` needs a newer driver than the others of its GPU.
    let mut targets = Target::that_run_on(processor).filter(|target| !target.has(Feature::Wgmma));
    let Some(best) = targets.next() else { return "hipr cannot build for this GPU".to_owned() };
    let generic = targets.find(|target| target.is_generic && built.iter().any(|name| name == target.name));
    let update = generic.map(|generic| format!("update to ROCm 6.4, which runs {}, or ", generic.name));
    let doctest =
        if built.is_empty() { " (a doctest that rustdoc compiles alone may have code only for the CPU)" } else { "" };
    format!("{}add {} to HIPR_TARGETS and build again{doctest}", update.unwrap_or_default(), best.name)
}
