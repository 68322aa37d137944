//! One launch on several devices.
//!
//! A multi-grid launch is made of ordinary cooperative launches. HIP's own multi-device call can fail halfway and
//! strand the grids that have started, and CUDA no longer has one. Here a host thread for each device waits for its
//! grid, and then tells the other grids that it has ended, whether it finished, panicked or never started.

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;
use std::thread;

use bytemuck::Pod;
use hipr_kernels::abi::{Membership, Post};
use hipr_kernels::{CommonCells, DeviceCopy, Grid, MultiGrid};

use super::Launch;
use super::argument::{Argument, Arguments};
use super::cooperative::GridMemory;
use crate::runtime::backend::{Address, DeviceKind, Dispatch, Word, pointer};
use crate::runtime::common::{Error, Result, lock};
use crate::runtime::device::Device;
use crate::runtime::memory::{View, ViewMut, transfer};
use crate::runtime::schedule::{Mode, tracker};

/// Memory for a [`CommonCells`] parameter. Unlike the borrow that it is made from, it can be passed to many launches.
///
/// It may be [`Pinned`](crate::Pinned), which every device of a driver reaches, or a buffer of one device that the
/// others [can access](Device::can_access).
#[derive(Clone, Copy, Debug)]
pub struct CommonView<'a, T: DeviceCopy>(View<'a, T>);

impl<'a, T: Pod + DeviceCopy> CommonView<'a, T> {
    /// Lends `&mut Pinned<T>`, `&mut Buffer<T>` or a part of one to several devices at once.
    pub fn new(memory: impl Into<ViewMut<'a, T>>) -> Self {
        Self(memory.into().0.peer())
    }
}

// SAFETY: this adds the address and length that `CommonCells` reads. The memory is borrowed mutably, and a `CommonView`
// can be passed for no other kind of parameter.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: Pod + DeviceCopy> Argument<'a, CommonCells<'static, T>> for CommonView<'a, T> {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.address(self.0.span, Mode::Modify);
        arguments.word(self.0.len());
    }
}

// SAFETY: this adds the words of a `Grid` and of a `Membership` of one grid, which never reads its `posts` pointer.
#[diagnostic::do_not_recommend]
unsafe impl<'a> Argument<'a, MultiGrid<'static>> for () {
    fn bind(self, arguments: &mut Arguments<'a>) {
        Argument::<Grid>::bind((), arguments);
        arguments.membership_words.push(arguments.words.len() as u16);
        arguments.value(Membership::ALONE);
    }
}

/// Runs one cooperative grid on each of several devices, as the one [`MultiGrid`] that their kernels take, and waits
/// for them all. Like HIP's call, it first waits for the devices' earlier work.
///
/// The grids may differ in size. They share data through a [`CommonView`], or read the same peer views.
///
/// ```
/// use hipr::prelude::*;
///
/// #[kernel(block = 64)]
/// fn reverse(all: MultiGrid, values: CommonCells<u32>) {
///     let opposite = values.get(all.size() - 1 - all.rank());
///     all.sync();
///     values.set(all.rank(), opposite);
/// }
///
/// fn main() -> hipr::Result<()> {
///     let devices = [Device::open("cpu:0")?, Device::open("cpu:1")?];
///     let mut values = devices[0].pinned(&Vec::from_iter(0..128u32))?;
///     let common = hipr::CommonView::new(&mut values);
///     hipr::launch_multi_grid(devices.iter().map(|device| (reverse(common).blocks(1), device)))?;
///     assert!(values.to_vec()?.into_iter().eq((0..128).rev()));
///     Ok(())
/// }
/// ```
///
/// # Errors
///
/// Before anything is queued: if [`Launch::launch`] would refuse one of the launches, a device comes twice, two devices
/// are of different drivers, a grid is empty or an argument is poisoned.
///
/// Afterwards: the first failure on any device, whose message names the other failures. A failure ends the other grids
/// at their next barrier, and poisons all that any of the grids could write.
#[doc(alias = "hipLaunchCooperativeKernelMultiDevice", alias = "hipModuleLaunchCooperativeKernelMultiDevice")]
pub fn launch_multi_grid<'a, 'd>(launches: impl IntoIterator<Item = (Launch<'a>, &'d Device)>) -> Result<()> {
    /// Makes multi-grid launches take turns. Two that each occupied a device that the other needs would deadlock.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

    let launches: Vec<_> = launches.into_iter().collect();
    let mut members = check(&launches)?;
    let Some(first) = members.first() else { return Ok(()) };
    let roster = first.device.pinned_zeros::<u8>(Post::bytes_for(members.len()))?;
    members.iter().try_for_each(|member| roster.view().span.require_reachable(member.device.context()))?;
    enrol(&mut members, roster.view().span.address());

    // The tracker would make each launch wait for the one before, since they write the same memory. So the launches are
    // queued with none of their uses. Instead the host waits for that memory here, and keeps it borrowed until they
    // have all ended.
    let uses = || launches.iter().flat_map(|(launch, _)| &launch.arguments().uses);
    members.iter().try_for_each(|member| member.device.synchronize())?;
    uses().try_for_each(|usage| transfer::acquire(usage.span, usage.mode))?;
    let memories = members.iter().map(|member| GridMemory::new(member.device, member.dispatch.blocks));
    let memories = memories.collect::<Result<Vec<_>>>()?;

    let _turn = lock(&ONE_AT_A_TIME);
    let failures = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for (id, (Member { device, arguments, dispatch }, memory)) in members.into_iter().zip(&memories).enumerate() {
            let failures = &failures;
            let posts = roster.view().span.address();
            // The failure is noted before `ended` is set, so that it comes before the failures which that causes in the
            // other grids.
            let end = move |outcome: Result<()>| {
                lock(failures).extend(outcome.err());
                // SAFETY: the post is this grid's, the roster outlives the scope, and the field is only reached
                // atomically.
                unsafe { AtomicU32::from_ptr(&raw mut (*pointer::<Post>(posts).add(id)).ended) }.store(1, Release);
            };
            let run = move || {
                // SAFETY: the dispatch was checked, and its memory is idle and stays borrowed until the wait is over.
                let queued = unsafe { memory.launch(device, dispatch, arguments, &[]) };
                end(queued.and(memory.outcome()));
            };
            if let Err(error) = thread::Builder::new().name("hipr grid".to_owned()).spawn_scoped(scope, run) {
                end(Err(refusal(format!("there is no thread to wait for {device}: {error}"))));
            }
        }
    });
    let Some(error) = summarize(&lock(&failures)) else { return Ok(()) };
    let written = uses().filter(|usage| usage.mode != Mode::Read).filter_map(|usage| usage.access());
    written.for_each(|access| tracker().set_poison(&access, Some(&error)));
    Err(error)
}

/// Returns the first of the grids' failures, with a note of each of the others. Those that only say that another grid
/// ended early are left out.
fn summarize(failures: &[Error]) -> Option<Error> {
    let (first, others) = failures.split_first()?;
    let is_own = |error: &&Error| !matches!(error, Error::KernelPanic { message, .. } if message == Post::ENDED_EARLY);
    Some(others.iter().filter(is_own).fold(first.clone(), |all, other| all.with_others(1, other)))
}

/// One device's launch within a multi-grid, after its checks.
struct Member<'a, 'memory> {
    device: &'a Device,
    arguments: &'a Arguments<'memory>,
    dispatch: Dispatch<'a>,
}

impl Member<'_, '_> {
    fn threads(&self) -> usize {
        self.dispatch.blocks.iter().chain(&self.dispatch.block).map(|&side| side as usize).product()
    }
}

fn refusal(reason: String) -> Error {
    Error::InvalidArgument { action: "launch a multi-grid", reason }
}

/// Checks each launch against its device, and that together they make a valid multi-grid.
fn check<'a, 'memory>(launches: &'a [(Launch<'memory>, &Device)]) -> Result<Vec<Member<'a, 'memory>>> {
    let mut members = Vec::<Member<'_, '_>>::new();
    for (id, &(ref launch, device)) in launches.iter().enumerate() {
        device.core().require_running("a multi-grid launch")?;
        let arguments = launch.arguments();
        if arguments.membership_words.is_empty() {
            return Err(refusal(format!("the kernel of entry {id} has no `MultiGrid` parameter")));
        } else if let Some(earlier) = members.iter().position(|member| member.device == device) {
            return Err(refusal(format!("entries {earlier} and {id} are both on {}", device.properties().id)));
        }
        let dispatch =
            launch.to_dispatch(device)?.ok_or_else(|| refusal(format!("the grid of entry {id} is empty")))?;
        members.push(Member { device, arguments, dispatch });
    }
    let on_cpu = members.iter().filter(|member| member.device.properties().kind == DeviceKind::Cpu);
    match on_cpu.map(Member::threads).sum() {
        ..=hipr_cpu::RESIDENT_THREADS => Ok(members),
        threads => Err(refusal(format!(
            "it has {threads} threads, and the CPU devices hold {} in all",
            hipr_cpu::RESIDENT_THREADS
        ))),
    }
}

/// Writes each grid's [`Membership`] into its arguments: its place among the grids, and the address of the [`Post`]s
/// through which they synchronise.
fn enrol(members: &mut [Member<'_, '_>], posts: Address) {
    let count = members.len();
    let total = members.iter().map(Member::threads).sum::<usize>();
    let mut threads_before = 0;
    for (id, member) in members.iter_mut().enumerate() {
        let threads_elsewhere = total - member.threads();
        let membership = Membership { posts: pointer(posts), id, count, threads_before, threads_elsewhere };
        for &index in &member.arguments.membership_words {
            let words: &mut [Word] = &mut member.dispatch.words.to_mut()[usize::from(index)..];
            // SAFETY: binding put a `Membership` in these words.
            unsafe { words.as_mut_ptr().cast::<Membership>().write(membership) };
        }
        threads_before += member.threads();
    }
}
