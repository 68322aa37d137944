//! Atomic access to [`Cells`], fences, and the one way to spin.

use core::marker::PhantomData;
pub use core::sync::atomic::Ordering;

use bytemuck::Pod;

use super::{Cells, Space};
use crate::platform::{self, Update};

/// The threads among which an atomic is indivisible and its ordering holds. A wider scope costs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// This thread's block.
    #[doc(alias = "workgroup")]
    Block,
    /// Every thread on this device.
    #[doc(alias = "agent")]
    Device,
    /// Every device, and the host.
    System,
}

/// A type with atomic operations: the 32- and 64-bit integers and floats.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomic operations",
    note = "`u32`, `i32`, `u64`, `i64`, `usize`, `isize`, `f32` and `f64` have them"
)]
pub trait AtomicValue: Pod + sealed::Operations {}

/// An [`AtomicValue`] that also has the bit operations.
#[diagnostic::on_unimplemented(message = "`{Self}` has no atomic bit operations")]
pub trait AtomicInteger: AtomicValue {}

mod sealed {
    use crate::platform::{Bits, Update};

    pub trait Operations {
        type Bits: Bits;
        const ADD: Update;
        const MIN: Update;
        const MAX: Update;
        fn negated(self) -> Self;
    }
}

macro_rules! atomic_values {
    ($($($value:ty: $bits:ty),+ => $add:ident $min:ident $max:ident, $negate:ident;)*) => {$($(
        impl AtomicValue for $value {}

        impl sealed::Operations for $value {
            type Bits = $bits;
            const ADD: Update = Update::$add;
            const MIN: Update = Update::$min;
            const MAX: Update = Update::$max;

            #[inline(always)]
            fn negated(self) -> Self {
                use core::ops::Neg as _;
                self.$negate()
            }
        }
    )+)*};
}

#[allow(unused_imports, reason = "only floats negate through `Neg`")]
const _: () = {
    atomic_values! {
        u32: u32, u64: u64, usize: u64 => Add UnsignedMin UnsignedMax, wrapping_neg;
        i32: u32, i64: u64, isize: u64 => Add SignedMin SignedMax, wrapping_neg;
        f32: u32, f64: u64 => FloatAdd FloatMin FloatMax, neg;
    }
};

impl AtomicInteger for u32 {}
impl AtomicInteger for i32 {}
impl AtomicInteger for u64 {}
impl AtomicInteger for i64 {}
impl AtomicInteger for usize {}
impl AtomicInteger for isize {}

/// One element of [`Cells`], for atomic access with a chosen ordering and scope.
///
/// An ordering that says more than an operation can do is cut down to what it can: a load ignores
/// `Release`, and a store `Acquire`.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Block 0 hands a value to the others, which must be running already.
/// fn hand_over(value: Cells<f32>, ready: Cells<u32>) -> f32 {
///     if grid_rank() == 0 {
///         value.set(0, 42.0);
///         ready.atomic(0).store(1, Ordering::Release);
///     }
///     this_block().sync();
///     ready.atomic(0).wait_until(|ready| ready == 1);
///     value.get(0)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Atomic<'launch, T> {
    address: *mut T,
    scope: Scope,
    launch: PhantomData<&'launch ()>,
}

impl<'launch, T: AtomicValue, S: Space> Cells<'launch, T, S> {
    /// The element at `index`, for atomics with an ordering or a scope. The atomic methods of `Cells`
    /// itself are relaxed, among all the threads that can reach the memory.
    #[inline(always)]
    #[track_caller]
    pub fn atomic(self, index: usize) -> Atomic<'launch, T> {
        Atomic { address: self.address(index), scope: S::SCOPE, launch: PhantomData }
    }

    /// Replaces the element at `index` with `new` if it has the bits of `current`.
    ///
    /// # Errors
    ///
    /// The value it had instead.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "atomicCAS")]
    pub fn compare_exchange(self, index: usize, current: T, new: T) -> Result<T, T> {
        self.atomic(index).compare_exchange(current, new, Ordering::Relaxed)
    }
}

impl<T: AtomicValue> Atomic<'_, T> {
    /// The same element, with `scope` for the operations that follow.
    #[inline(always)]
    #[must_use]
    #[doc(alias = "atomicAdd_system", alias = "atomicAdd_block")]
    pub fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// Reads the element.
    #[inline(always)]
    #[track_caller]
    pub fn load(self, order: Ordering) -> T {
        // SAFETY: `Cells::atomic` checked the address, and nothing holds a reference to the element.
        bytemuck::cast(unsafe { platform::atomic_load(self.bits(), order, self.scope) })
    }

    /// Writes the element.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, value: T, order: Ordering) {
        // SAFETY: as in `load`.
        unsafe { platform::atomic_store(self.bits(), bytemuck::cast(value), order, self.scope) }
    }

    /// Replaces the element with `new` if it has the bits of `current`, and returns what it was.
    ///
    /// # Errors
    ///
    /// The value it had instead.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(self, current: T, new: T, order: Ordering) -> Result<T, T> {
        let (current, new) = (bytemuck::cast(current), bytemuck::cast(new));
        // SAFETY: as in `load`.
        let old = unsafe { platform::compare_exchange(self.bits(), current, new, order, self.scope) };
        if old == current { Ok(bytemuck::cast(old)) } else { Err(bytemuck::cast(old)) }
    }

    /// Waits until the element satisfies `done`, and returns that value with `Acquire` ordering.
    ///
    /// At each turn it ends the thread if another has panicked, and lets the others run on the CPU device. A loop of
    /// your own does both too, but only after many turns. The thread it waits for must be running, which is sure only in
    /// this block or a cooperative launch, and on AMD it must be in another wave.
    #[inline(always)]
    #[track_caller]
    pub fn wait_until(self, mut done: impl FnMut(T) -> bool) -> T {
        loop {
            let value = self.load(Ordering::Acquire);
            if done(value) || !platform::pause() {
                return value;
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    fn update(self, update: Update, value: T, order: Ordering) -> T {
        // SAFETY: as in `load`.
        bytemuck::cast(unsafe {
            platform::atomic_update(update, self.bits(), bytemuck::cast(value), order, self.scope)
        })
    }

    #[inline(always)]
    fn bits(self) -> *mut T::Bits {
        self.address.cast()
    }
}

/// Each row gives a method of [`Atomic`], and its relaxed short form on [`Cells`].
macro_rules! updates {
    ($($(#[$doc:meta])* $bound:ident, $method:ident($value:ident) = $update:expr, $operand:expr;)*) => {$(
        impl<T: $bound> Atomic<'_, T> {
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            pub fn $method(self, $value: T, order: Ordering) -> T {
                self.update($update, $operand, order)
            }
        }

        impl<T: $bound, S: Space> Cells<'_, T, S> {
            $(#[$doc])*
            #[inline(always)]
            #[track_caller]
            pub fn $method(self, index: usize, $value: T) -> T {
                self.atomic(index).$method($value, Ordering::Relaxed)
            }
        }
    )*};
}

updates! {
    /// Atomically adds `value` to the element, and returns what it was. Integers wrap.
    #[doc(alias = "atomicAdd")]
    AtomicValue, fetch_add(value) = T::ADD, value;
    /// Atomically subtracts `value` from the element, and returns what it was.
    #[doc(alias = "atomicSub")]
    AtomicValue, fetch_sub(value) = T::ADD, value.negated();
    /// Atomically lowers the element to `value`, and returns what it was. A NaN loses to a number.
    #[doc(alias = "atomicMin")]
    AtomicValue, fetch_min(value) = T::MIN, value;
    /// Atomically raises the element to `value`, and returns what it was. A NaN loses to a number.
    #[doc(alias = "atomicMax")]
    AtomicValue, fetch_max(value) = T::MAX, value;
    /// Atomically replaces the element with `value`, and returns what it was.
    #[doc(alias = "atomicExch")]
    AtomicValue, swap(value) = Update::Swap, value;
    /// Atomically clears the element's bits that `value` lacks, and returns what it was.
    #[doc(alias = "atomicAnd")]
    AtomicInteger, fetch_and(value) = Update::And, value;
    /// Atomically sets the element's bits that `value` has, and returns what it was.
    #[doc(alias = "atomicOr")]
    AtomicInteger, fetch_or(value) = Update::Or, value;
    /// Atomically flips the element's bits that `value` has, and returns what it was.
    #[doc(alias = "atomicXor")]
    AtomicInteger, fetch_xor(value) = Update::Xor, value;
}

/// Orders this thread's accesses around the call, as the threads in `scope` see them. `Relaxed` does nothing.
#[inline(always)]
#[doc(alias = "__threadfence", alias = "__threadfence_block", alias = "__threadfence_system")]
pub fn fence(order: Ordering, scope: Scope) {
    platform::fence(order, scope);
}
