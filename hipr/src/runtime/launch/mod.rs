//! A kernel with its arguments, from the checks to the stream.
//!
//! A launch goes down through the runtime in these steps:
//!
//! 1. A kernel's launcher binds each [`Argument`] into [`Arguments`], and returns a [`Launch`].
//! 2. [`Launch::launch`] calls [`check`], which loads the kernel, checks the memory, the block and the grid against the
//!    device, and makes a [`Dispatch`].
//! 3. [`StreamCore::enqueue`](super::memory::StreamCore::enqueue) records the launch for a graph, or turns its borrows
//!    into accesses for the tracker.
//! 4. [`Work::submit`] describes it as an operation, for the stream's queue.
//! 5. [`Queue::submit`](super::schedule::Queue::submit) asks the tracker to admit it, in
//!    `schedule/tracker/admission.rs`, and makes the stream wait for any conflicting work on other streams.
//! 6. [`Work::send`] passes it to [`Backend::launch`](super::backend::Backend::launch), which calls the driver.

mod argument;
mod compact;
mod compound;
mod cooperative;
pub(crate) mod grid;
mod matrix;
mod multi_grid;
mod shaped;
mod texture;
mod zip;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use hipr_kernels::abi::{GridKnown, Signature};

pub use self::argument::{Argument, Arguments};
pub use self::compound::Optional;
use self::cooperative::GridMemory;
pub use self::grid::Extent;
pub use self::multi_grid::{CommonView, launch_multi_grid};
pub use self::zip::IntoZip;
use crate::runtime::backend::{Dispatch, Source, volume};
use crate::runtime::common::{Error, Result, fork, refuse};
use crate::runtime::context::{Context, Function};
use crate::runtime::device::Stream;
use crate::runtime::kernel::Kernel;
use crate::runtime::schedule::Work;

/// A kernel and its arguments, ready to [`launch`](Self::launch). Calling a kernel on the host returns one.
///
/// `G` says whether the size of the grid is known. It is known if the kernel has an output for the default grid to
/// cover (one of the `Disjoint` views, a `PerRow` or a `SurfaceMut`) or a `Grid` parameter, and after [`blocks`](Self::blocks) or
/// [`threads`](Self::threads).
#[must_use = "a kernel does not run until `.launch(&device)` is called"]
pub struct Launch<'a, G = GridKnown> {
    kernel: &'static Kernel,
    arguments: Arguments<'a>,
    size: Size,
    known: PhantomData<G>,
}

/// The size of a launch's grid.
#[derive(Clone, Copy, Debug)]
enum Size {
    /// The grid covers the kernel's first output that is not empty. A cooperative grid has one block for each
    /// multiprocessor instead, if that many fit.
    Default,
    /// The blocks along each axis that the user asked for, or `None` if an axis was negative.
    Blocks(Option<[u64; 3]>),
}

/// Implemented for the `G` of a [`Launch`] whose grid has a known size, and which can therefore be launched.
#[diagnostic::on_unimplemented(
    message = "this launch does not say how many threads to run",
    label = "call `.threads(n)` or `.blocks(n)` first",
    note = "only a kernel with one of the `Disjoint` views, a `PerRow`, a `SurfaceMut` or a `Grid` has a default grid, and not if that is in an `Option`"
)]
pub trait HasGrid {}

#[diagnostic::do_not_recommend]
impl HasGrid for GridKnown {}

/// How much of a device one kernel can fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The blocks that one multiprocessor holds at once, according to the driver.
    pub blocks_per_multiprocessor: u32,
    /// The blocks that the whole device is sure to hold at once, and so the largest cooperative grid. On AMD it leaves
    /// a margin, since HIP's figure can be too high.
    pub resident_blocks: u32,
    /// The registers of one thread, or 0 on the CPU.
    pub registers: u32,
    /// The bytes of shared memory of one block.
    pub shared_memory: usize,
}

impl<'a, G> Launch<'a, G> {
    /// Pairs a kernel with its arguments. The launchers that `#[kernel]` generates call this.
    ///
    /// # Safety
    ///
    /// The kernel's module must hold hipr's own build of it, and `arguments` must be bound for its parameters, in
    /// order.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn new(kernel: &'static Kernel, arguments: Arguments<'a>) -> Self {
        Self { kernel, arguments, size: Size::Default, known: PhantomData }
    }

    /// Sets the grid to exactly this many blocks: `n`, `(x, y)` or `(x, y, z)`.
    #[inline]
    #[doc(alias = "gridDim")]
    pub fn blocks(self, blocks: impl Extent) -> Launch<'a> {
        self.sized(grid::axes(blocks))
    }

    /// Sets the grid to the fewest blocks that have this many threads: `n` in all, or `(x, y)` or `(x, y, z)`.
    #[inline]
    pub fn threads(self, threads: impl Extent) -> Launch<'a> {
        let blocks = grid::blocks_for(threads, self.kernel.signature.block);
        self.sized(blocks)
    }

    #[inline]
    fn sized(self, blocks: Option<[u64; 3]>) -> Launch<'a> {
        Launch { kernel: self.kernel, arguments: self.arguments, size: Size::Blocks(blocks), known: PhantomData }
    }

    pub(crate) fn arguments(&self) -> &Arguments<'a> {
        &self.arguments
    }

    /// Makes the checks of [`launch`](Self::launch) without queueing anything. Returns `None` if the grid is empty.
    pub(crate) fn to_dispatch(&self, stream: &Stream) -> Result<Option<Dispatch<'_>>> {
        check(self.kernel, &self.arguments, self.size, stream, |dispatch| Ok(Some(dispatch)))
    }

    /// The GPU targets that the kernel was built for, as `HIPR_TARGETS` spells them.
    pub fn targets(&self) -> impl Iterator<Item = &'static str> + use<G> {
        self.kernel.targets()
    }

    /// Returns how much of a device the kernel can fill. Of the arguments, only the lengths of `SharedSlice`s matter,
    /// so you can pass empty views for scratch whose size depends on the answer.
    ///
    /// # Errors
    ///
    /// If the device cannot run even one block.
    #[doc(alias = "hipOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn occupancy(&self, device: &Stream) -> Result<Occupancy> {
        fork::check()?;
        let context = device.context();
        let shared = self.arguments.dynamic_shared_on(context);
        occupancy(context, self.kernel, prepare(context, self.kernel, shared)?.0, shared)
    }

    /// Queues the kernel on a stream, or on a device's default stream, and returns. An empty grid does nothing.
    ///
    /// A panic in the kernel comes back from the next wait, as [`Error::KernelPanic`].
    ///
    /// # Errors
    ///
    /// If the grid or its shared memory is too large, an argument is another device's, or the program has no code for
    /// this GPU. Nothing is queued then.
    #[inline]
    #[doc(alias = "hipLaunchKernel", alias = "hipLaunchCooperativeKernel", alias = "hipLaunchKernelGGL")]
    pub fn launch(self, stream: &Stream) -> Result<()>
    where
        G: HasGrid,
    {
        launch(self.kernel, &self.arguments, self.size, stream)
    }
}

/// Loads the kernel if need be, and checks that one block fits the device. Returns the function, and `dynamic_shared`
/// as the `u32` that drivers take.
#[inline]
fn prepare<'a>(context: &'a Context, kernel: &Kernel, dynamic_shared: usize) -> Result<(&'a Function, u32)> {
    let function = context.library.function(kernel)?;
    let signature = &kernel.signature;
    Ok((
        function,
        grid::check_block(context, signature.name, function, signature.block_size() as usize, dynamic_shared)?,
    ))
}

/// Asks the driver how many blocks of `function` fit at once, with this much dynamic shared memory.
fn occupancy(context: &Context, kernel: &Kernel, function: &Function, dynamic_shared: usize) -> Result<Occupancy> {
    // SAFETY: `function` was loaded by this context's library, and stays valid as long as the context.
    let (blocks_per_multiprocessor, resident_blocks) =
        unsafe { context.backend.occupancy(function.entry.handle, kernel.signature.block_size(), dynamic_shared) }?;
    let registers = function.resources.registers;
    let shared_memory = function.resources.static_shared + dynamic_shared;
    Ok(Occupancy { blocks_per_multiprocessor, resident_blocks, registers, shared_memory })
}

/// Checks a launch that has arguments in pinned memory or on another device. Fails if the device cannot reach one of
/// them, or the kernel could use atomics on one.
#[cold]
fn check_foreign_memory(context: &Arc<Context>, arguments: &Arguments<'_>) -> Result<()> {
    arguments.uses.iter().try_for_each(|usage| usage.span.require_reachable(context))?;
    // Across PCIe, most atomics silently do nothing.
    if !arguments.atomic_spans().all(|span| span.is_on(context)) {
        return Err(context.unsupported("`Cells` in pinned memory or in another device's"));
    }
    Ok(())
}

/// The most blocks that a cooperative launch may have, since all must be resident.
#[inline(never)]
fn resident_limit(context: &Context, kernel: &Kernel, function: &Function, shared: usize) -> Result<u32> {
    if !context.properties.cooperative {
        return Err(context.unsupported(format!("cooperative launches, which `{}` needs", kernel.signature.name)));
    }
    Ok(occupancy(context, kernel, function, shared)?.resident_blocks)
}

/// Checks a launch against the stream's device, chooses its grid, and passes the resulting [`Dispatch`] to `then`. If
/// the grid is empty, it returns `R::default()` instead.
///
/// The dispatch goes to a callback because returning it in a `Result` would copy it twice, which takes a tenth of a
/// launch's time.
#[inline(always)]
fn check<'a, R: Default>(
    kernel: &'static Kernel,
    arguments: &'a Arguments<'_>,
    size: Size,
    stream: &Stream,
    then: impl FnOnce(Dispatch<'a>) -> Result<R>,
) -> Result<R> {
    fork::check()?;
    if let Some(refusal) = &arguments.refusal {
        return refuse(|| Error::clone(refusal));
    }
    let context = stream.context();
    let Signature { name, block, .. } = kernel.signature;
    if !arguments.uses.iter().all(|usage| usage.span.is_on(context)) {
        check_foreign_memory(context, arguments)?;
    }
    let shared = arguments.dynamic_shared_on(context);
    let (function, dynamic_shared) = prepare(context, kernel, shared)?;
    let limit = kernel.cooperative.then(|| resident_limit(context, kernel, function, shared));
    let limit = limit.transpose()?;
    let blocks = match (size, limit) {
        (Size::Blocks(blocks), _) => blocks,
        (Size::Default, Some(limit)) => Some([context.properties.multiprocessors.min(limit).max(1).into(), 1, 1]),
        (Size::Default, None) => Some(
            arguments
                .cover
                .map_or([1; 3], |cover| cover.blocks(block, context.properties.wave_size, context.grid_limits)),
        ),
    };
    let Some(blocks) = grid::check_grid(context, name, blocks, block)? else { return Ok(R::default()) };
    if let Some(limit) = limit.filter(|&limit| volume(blocks) > limit.into()) {
        let blocks = volume(blocks);
        return refuse(move || Error::NotResident { kernel: name.to_owned(), device: context.id(), blocks, limit });
    }
    let is_compact = |_: &_| arguments.demand.allows_compact(blocks, block, context.properties.wave_size);
    let entry = function.compact.filter(is_compact).unwrap_or(function.entry);
    let source = Source::Rust { kernel, steering: entry.steering };
    let cooperative = kernel.cooperative;
    let words = arguments.words_on(context)?;
    then(Dispatch { function: entry.handle, source, blocks, block, dynamic_shared, cooperative, words })
}

/// The body of [`Launch::launch`], without its generic parameter. Checks the launch, and passes it to the next step,
/// [`StreamCore::enqueue`](super::memory::StreamCore::enqueue).
fn launch(kernel: &'static Kernel, arguments: &Arguments<'_>, size: Size, stream: &Stream) -> Result<()> {
    if kernel.cooperative {
        return launch_cooperative(kernel, arguments, size, stream);
    }
    check(kernel, arguments, size, stream, |dispatch| {
        let blocks = dispatch.blocks;
        let work = Work::Launch(dispatch);
        let _span = trace(kernel, blocks);
        // SAFETY: the words were bound for this kernel and point only into `arguments.uses`, and `check` has accepted
        // the launch for this device.
        unsafe { stream.core().enqueue(&work, &arguments.uses) }
    })
}

/// Checks and queues a cooperative launch, which also needs [`GridMemory`] for its grid's barriers.
#[inline(never)]
fn launch_cooperative(kernel: &'static Kernel, arguments: &Arguments<'_>, size: Size, stream: &Stream) -> Result<()> {
    check(kernel, arguments, size, stream, |dispatch| {
        let _span = trace(kernel, dispatch.blocks);
        // SAFETY: the words were bound for this kernel and point only into `arguments.uses`, and `check` has accepted
        // the launch for this device.
        unsafe { GridMemory::new(stream, dispatch.blocks)?.launch(stream, dispatch, arguments, &arguments.uses) }
    })
}

#[inline]
fn trace(kernel: &Kernel, blocks: [u32; 3]) -> tracing::span::EnteredSpan {
    tracing::trace_span!("launch", kernel = kernel.signature.name, ?blocks).entered()
}

impl<G> fmt::Debug for Launch<'_, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("kernel", &self.kernel.signature.name).finish_non_exhaustive()
    }
}
