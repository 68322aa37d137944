//! Raw pointers and streams, for vendors' libraries.

use std::ffi::c_void;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::argument::Arguments;
use super::backend::{Address, Handle, pointer};
use super::memory::Use;
use super::tracker::{Mode, Operation};
use super::{Borrows, Result, Stream, log_failure, transfer};

/// An address on a device, for a `*const T` or `*mut T` parameter. It borrows nothing and is not tracked.
#[doc(alias = "hipDeviceptr_t")]
pub struct DevicePtr<T>(Address, std::marker::PhantomData<fn(T) -> T>);

impl<T> DevicePtr<T> {
    /// Wraps a pointer, such as one that another library allocated.
    pub fn new(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance(), std::marker::PhantomData)
    }

    /// The pointer. The host must not dereference it, unless it is to pinned memory or of the CPU device.
    pub fn as_ptr(self) -> *mut T {
        pointer(self.0)
    }
}

impl<T> Clone for DevicePtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DevicePtr<T> {}

impl<T> fmt::Debug for DevicePtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DevicePtr").field(&self.as_ptr()).finish()
    }
}

/// A driver's own handle to a stream, valid during [`Stream::with_raw`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawStream(Handle);

impl RawStream {
    /// The `hipStream_t` or `cudaStream_t`. It is null for the CPU device, whose work is done by the time it is lent.
    pub fn as_ptr(self) -> *mut c_void {
        self.0.pointer()
    }
}

impl Stream {
    /// Lends the raw stream and the addresses of some memory to code that queues work of its own, such as a call to
    /// rocBLAS or cuBLAS. The device is current while `work` runs.
    ///
    /// What `work` queues on that stream is ordered and tracked as a launch with the same borrows would be. Using the
    /// pointers takes `unsafe`, and is sound if they are used only on that stream, as they were lent, to write valid
    /// elements.
    ///
    /// ```
    /// # fn main() -> hipr::Result<()> {
    /// let cpu = hipr::Device::cpu()?;
    /// let (x, mut y) = (cpu.upload(&[1, 2, 3])?, cpu.zeros::<i32>(3)?);
    /// // SAFETY: both have three elements, and the CPU device's memory is the host's.
    /// cpu.with_raw((&x, &mut y), |_stream, (x, y)| unsafe { y.copy_from(x, 3) })?;
    /// assert_eq!(y.to_vec()?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If some of the memory is another device's, or is poisoned and of a type that has invalid values, such as an
    /// enum.
    pub fn with_raw<'a, B: Borrows<'a>, R>(
        &self,
        memory: B,
        work: impl FnOnce(RawStream, B::Pointers) -> R,
    ) -> Result<R> {
        self.require_running("another library's work")?;
        let mut list = Arguments::new();
        let pointers = memory.lend(&mut list);
        list.uses.iter().try_for_each(|usage| usage.span.require_reachable(self.context()))?;
        list.uses.iter().try_for_each(|usage| usage.refuse_if_recorded(None))?;
        let mut fragile = list.uses.iter().filter(|usage| usage.span.allocation.can_tear);
        fragile.try_for_each(|usage| transfer::acquire(usage.span, Mode::Read))?;
        // The first submission queues the waits and the second stands for the work, so no lock is held in between.
        let (queue, accesses) = (self.queue(), list.uses.iter().filter_map(Use::access));
        let submit = || queue.submit(Operation::Plain, accesses.clone(), false, |_| Ok(()));
        submit()?;
        queue.backend().enter()?;
        let outcome = catch_unwind(AssertUnwindSafe(|| work(RawStream(queue.channel.raw), pointers)));
        let tracked = submit().inspect_err(|_| log_failure(queue.wait_for(queue.last().ticket, None)));
        let value = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        tracked.map(|()| value)
    }
}
