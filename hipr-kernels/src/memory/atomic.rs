//! Atomic access to [`Cells`], fences, and spin waits.

use core::marker::PhantomData;
pub use core::sync::atomic::Ordering;

use bytemuck::Pod;
use half::{bf16, f16};

use super::{Cells, Space};
use crate::platform::{self, Bf16Bits, F16Bits, Update};

/// The set of threads among which an atomic is indivisible and its ordering holds. A wider scope costs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// The threads of the calling thread's block.
    #[doc(alias = "workgroup")]
    Block,
    /// Every thread on this device.
    #[doc(alias = "agent")]
    Device,
    /// Every thread on every device, and the host.
    System,
}

/// A type with atomic operations: the 32- and 64-bit integers, and the floats.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomic operations",
    note = "`u32`, `i32`, `u64`, `i64`, `usize`, `isize`, `f16`, `bf16`, `f32` and `f64` have them"
)]
pub trait AtomicValue: Pod + sealed::Operations {}

/// An [`AtomicValue`] that also has the bit operations.
#[diagnostic::on_unimplemented(message = "`{Self}` has no atomic bit operations")]
pub trait AtomicInteger: AtomicValue {}

mod sealed {
    use crate::platform::{Bits, Update};

    /// How a type's atomics map onto the platform's, which work on unsigned integers.
    pub trait Operations {
        /// The unsigned integer of the same size.
        type Bits: Bits;
        const ADD: Update;
        const MIN: Update;
        const MAX: Update;
        /// The value that `fetch_sub` adds. Integers wrap.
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
        f16: F16Bits, bf16: Bf16Bits, f32: u32, f64: u64 => FloatAdd FloatMin FloatMax, neg;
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
/// An operation ignores any part of an ordering that does not apply to it: a load ignores `Release`, and a store
/// ignores `Acquire`.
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
    /// Returns the element at `index` as an [`Atomic`], whose operations take an ordering and a scope.
    ///
    /// The atomic methods of `Cells` itself are relaxed, and their scope is all the threads that can reach the memory.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn atomic(self, index: usize) -> Atomic<'launch, T> {
        Atomic { address: self.address(index), scope: S::SCOPE, launch: PhantomData }
    }

    /// Atomically replaces the element at `index` with `new` if it has the same bits as `current`, and returns its
    /// previous value. The ordering is relaxed.
    ///
    /// # Errors
    ///
    /// If the bits differ, the element is left unchanged and its value is the error.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "atomicCAS")]
    pub fn compare_exchange(self, index: usize, current: T, new: T) -> Result<T, T> {
        self.atomic(index).compare_exchange(current, new, Ordering::Relaxed)
    }
}

impl<T: AtomicValue> Atomic<'_, T> {
    /// Returns a handle to the same element whose operations have this `scope`.
    #[inline(always)]
    #[must_use]
    #[doc(alias = "atomicAdd_system", alias = "atomicAdd_block")]
    pub fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// Atomically reads the element.
    #[inline(always)]
    #[track_caller]
    pub fn load(self, order: Ordering) -> T {
        // SAFETY: `Cells::atomic` checked the index, and `Cells` lends no references to its elements.
        bytemuck::cast(unsafe { platform::atomic_load(self.bits(), order, self.scope) })
    }

    /// Atomically writes `value` to the element.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, value: T, order: Ordering) {
        // SAFETY: `Cells::atomic` checked the index, and `Cells` lends no references to its elements.
        unsafe { platform::atomic_store(self.bits(), bytemuck::cast(value), order, self.scope) }
    }

    /// Atomically replaces the element with `new` if it has the same bits as `current`, and returns its previous value.
    ///
    /// # Errors
    ///
    /// If the bits differ, the element is left unchanged and its value is the error.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(self, current: T, new: T, order: Ordering) -> Result<T, T> {
        let (current, new) = (bytemuck::cast(current), bytemuck::cast(new));
        // SAFETY: `Cells::atomic` checked the index, and `Cells` lends no references to its elements.
        let old = unsafe { platform::compare_exchange(self.bits(), current, new, order, self.scope) };
        if old == current { Ok(bytemuck::cast(old)) } else { Err(bytemuck::cast(old)) }
    }

    /// Spins until the element satisfies `done`, and returns that value, read with `Acquire` ordering.
    ///
    /// Each iteration ends the calling thread if another thread of the launch has panicked, and on the CPU device lets
    /// the other threads run. A spin loop that you write yourself does both too, but only after many iterations.
    ///
    /// The thread that is to write the value must be running, which is guaranteed only if it is in the same block or
    /// the launch is cooperative. On AMD it must also be in another wave.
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

    /// Does an atomic read-modify-write with `value` as its operand, and returns the element's previous value.
    #[inline(always)]
    #[track_caller]
    fn update(self, update: Update, value: T, order: Ordering) -> T {
        // SAFETY: `Cells::atomic` checked the index, and `Cells` lends no references to its elements.
        bytemuck::cast(unsafe {
            platform::atomic_update(update, self.bits(), bytemuck::cast(value), order, self.scope)
        })
    }

    #[inline(always)]
    fn bits(self) -> *mut T::Bits {
        self.address.cast()
    }
}

/// Defines, for each row, a read-modify-write method of [`Atomic`] and a method of [`Cells`] that calls it with relaxed
/// ordering.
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
    /// Atomically adds `value` to the element, and returns its previous value. Integers wrap.
    #[doc(alias = "atomicAdd")]
    AtomicValue, fetch_add(value) = T::ADD, value;
    /// Atomically subtracts `value` from the element, and returns its previous value. Integers wrap.
    #[doc(alias = "atomicSub")]
    AtomicValue, fetch_sub(value) = T::ADD, value.negated();
    /// Atomically sets the element to the smaller of itself and `value`, and returns its previous value. If just one of
    /// the two is NaN, the other is kept.
    #[doc(alias = "atomicMin")]
    AtomicValue, fetch_min(value) = T::MIN, value;
    /// Atomically sets the element to the larger of itself and `value`, and returns its previous value. If just one of
    /// the two is NaN, the other is kept.
    #[doc(alias = "atomicMax")]
    AtomicValue, fetch_max(value) = T::MAX, value;
    /// Atomically replaces the element with `value`, and returns its previous value.
    #[doc(alias = "atomicExch")]
    AtomicValue, swap(value) = Update::Swap, value;
    /// Atomically sets the element to `element & value`, and returns its previous value.
    #[doc(alias = "atomicAnd")]
    AtomicInteger, fetch_and(value) = Update::And, value;
    /// Atomically sets the element to `element | value`, and returns its previous value.
    #[doc(alias = "atomicOr")]
    AtomicInteger, fetch_or(value) = Update::Or, value;
    /// Atomically sets the element to `element ^ value`, and returns its previous value.
    #[doc(alias = "atomicXor")]
    AtomicInteger, fetch_xor(value) = Update::Xor, value;
}

/// A memory fence: orders this thread's accesses before and after the call, as the threads in `scope` see them.
///
/// With `Ordering::Relaxed` it does nothing.
#[inline(always)]
#[doc(alias = "__threadfence", alias = "__threadfence_block", alias = "__threadfence_system")]
pub fn fence(order: Ordering, scope: Scope) {
    platform::fence(order, scope);
}
