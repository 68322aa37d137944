//! Atomics on the CPU device. They are Rust's own, so every scope is in effect the whole process.

use core::cell::Cell;
use core::cmp::{max_by, min_by};
use core::sync::atomic::{self, AtomicI32, AtomicI64, AtomicU16, AtomicU32, AtomicU64};

use bytemuck::Pod;
use half::{bf16, f16};

use super::checker;
use crate::abi::executor::{self, Effect};
use crate::platform::{Bf16Bits, F16Bits, Update};
use crate::{Ordering, Scope};

/// The integers that atomics work on. For every method, `address` must be aligned, in bounds and only accessed
/// atomically.
pub trait Bits: Pod + Eq {
    unsafe fn load(address: *mut Self, order: Ordering) -> Self;
    unsafe fn store(address: *mut Self, value: Self, order: Ordering);
    unsafe fn compare_exchange(address: *mut Self, current: Self, new: Self, order: Ordering) -> Self;
    unsafe fn update(update: Update, address: *mut Self, value: Self, order: Ordering) -> Self;
}

/// Returns the bits that an update leaves, given those of the old float and of the operand.
macro_rules! float_update {
    ($float:ty, $update:expr, $old:expr, $value:expr) => {{
        let (a, b) = (<$float>::from_bits($old), <$float>::from_bits($value));
        let new = match $update {
            Update::FloatAdd => a + b,
            // Given `0.0` and `-0.0`, `min` and `max` may return either, so `total_cmp` decides.
            Update::FloatMin if a == b => min_by(a, b, <$float>::total_cmp),
            Update::FloatMax if a == b => max_by(a, b, <$float>::total_cmp),
            Update::FloatMin => crate::Float::min(a, b),
            Update::FloatMax => crate::Float::max(a, b),
            _ => b,
        };
        new.to_bits()
    }};
}

macro_rules! bits {
    ($($bits:ty: $unsigned:ty, $signed:ty, $float:ty;)*) => {$(
        impl Bits for $bits {
            #[inline(always)]
            unsafe fn load(address: *mut Self, order: Ordering) -> Self {
                // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
                unsafe { <$unsigned>::from_ptr(address) }.load(for_load(order))
            }

            #[inline(always)]
            unsafe fn store(address: *mut Self, value: Self, order: Ordering) {
                // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
                unsafe { <$unsigned>::from_ptr(address) }.store(value, for_store(order));
            }

            #[inline(always)]
            unsafe fn compare_exchange(address: *mut Self, current: Self, new: Self, order: Ordering) -> Self {
                // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
                let cell = unsafe { <$unsigned>::from_ptr(address) };
                cell.compare_exchange(current, new, order, for_load(order)).unwrap_or_else(|old| old)
            }

            #[inline]
            unsafe fn update(update: Update, address: *mut Self, value: Self, order: Ordering) -> Self {
                // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically. The
                // two atomic types have the same size.
                let (cell, signed) = unsafe { (<$unsigned>::from_ptr(address), <$signed>::from_ptr(address.cast())) };
                match update {
                    Update::Swap => cell.swap(value, order),
                    Update::Add => cell.fetch_add(value, order),
                    Update::And => cell.fetch_and(value, order),
                    Update::Or => cell.fetch_or(value, order),
                    Update::Xor => cell.fetch_xor(value, order),
                    Update::SignedMin => signed.fetch_min(value.cast_signed(), order).cast_unsigned(),
                    Update::SignedMax => signed.fetch_max(value.cast_signed(), order).cast_unsigned(),
                    Update::UnsignedMin => cell.fetch_min(value, order),
                    Update::UnsignedMax => cell.fetch_max(value, order),
                    Update::FloatAdd | Update::FloatMin | Update::FloatMax => {
                        cell.update(order, for_load(order), |old| float_update!($float, update, old, value))
                    }
                }
            }
        }
    )*};
}

bits! {
    u32: AtomicU32, AtomicI32, f32;
    u64: AtomicU64, AtomicI64, f64;
}

macro_rules! half_bits {
    ($($bits:ty: $float:ty),*) => {$(
        impl Bits for $bits {
            #[inline(always)]
            unsafe fn load(address: *mut Self, order: Ordering) -> Self {
                // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
                Self(unsafe { AtomicU16::from_ptr(address.cast()) }.load(for_load(order)))
            }

            #[inline(always)]
            unsafe fn store(address: *mut Self, value: Self, order: Ordering) {
                // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
                unsafe { AtomicU16::from_ptr(address.cast()) }.store(value.0, for_store(order));
            }

            #[inline(always)]
            unsafe fn compare_exchange(address: *mut Self, current: Self, new: Self, order: Ordering) -> Self {
                // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
                let cell = unsafe { AtomicU16::from_ptr(address.cast()) };
                Self(cell.compare_exchange(current.0, new.0, order, for_load(order)).unwrap_or_else(|old| old))
            }

            #[inline]
            unsafe fn update(update: Update, address: *mut Self, value: Self, order: Ordering) -> Self {
                // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
                let cell = unsafe { AtomicU16::from_ptr(address.cast()) };
                Self(cell.update(order, for_load(order), |old| float_update!($float, update, old, value.0)))
            }
        }
    )*};
}
half_bits!(F16Bits: f16, Bf16Bits: bf16);

#[inline(always)]
pub fn fence(order: Ordering, scope: Scope) {
    if order != Ordering::Relaxed {
        atomic::fence(order);
        checker::fence(order, scope);
        count_access(true);
    }
}

/// Loads the value at `address` atomically.
///
/// # Safety
///
/// `address` must be aligned, in bounds and only ever accessed atomically.
#[inline(always)]
#[track_caller]
pub unsafe fn atomic_load<B: Bits>(address: *mut B, order: Ordering, scope: Scope) -> B {
    // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
    let value = checker::atomic(address, order, scope, || (unsafe { B::load(address, order) }, Effect::Load));
    count_access(true);
    value
}

/// Stores `value` at `address` atomically.
///
/// # Safety
///
/// `address` must be aligned, in bounds and only ever accessed atomically.
#[inline(always)]
#[track_caller]
pub unsafe fn atomic_store<B: Bits>(address: *mut B, value: B, order: Ordering, scope: Scope) {
    // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
    checker::atomic(address, order, scope, || (unsafe { B::store(address, value, order) }, Effect::Store));
}

/// Stores `new` at `address` if it holds `current`, and returns the previous value in either case.
///
/// # Safety
///
/// `address` must be aligned, in bounds and only ever accessed atomically.
#[inline(always)]
#[track_caller]
pub unsafe fn compare_exchange<B: Bits>(address: *mut B, current: B, new: B, order: Ordering, scope: Scope) -> B {
    let old = checker::atomic(address, order, scope, || {
        // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
        let old = unsafe { B::compare_exchange(address, current, new, order) };
        (old, if old == current { Effect::Update } else { Effect::Load })
    });
    count_access(old != current || old == new);
    old
}

/// Does an atomic read-modify-write at `address`, and returns the previous value.
///
/// # Safety
///
/// `address` must be aligned, in bounds and only ever accessed atomically.
#[inline(always)]
#[track_caller]
pub unsafe fn atomic_update<B: Bits>(update: Update, address: *mut B, value: B, order: Ordering, scope: Scope) -> B {
    let old = checker::atomic(address, order, scope, || {
        // SAFETY: the caller ensures that the address is aligned, in bounds and only accessed atomically.
        (unsafe { B::update(update, address, value, order) }, Effect::Update)
    });
    count_access(!matches!(update, Update::Add | Update::FloatAdd) || value == B::zeroed());
    old
}

/// Counts an atomic access or a fence that may be an iteration of a spin loop. After many, it lets the rest of the
/// block run, and ends the thread if the launch has failed.
///
/// `may_be_idle` says that the access may have changed nothing, as in a poll, and makes it count 16 times as much. So a
/// kernel that only accumulates sums seldom pays for the fibers that a pause starts.
#[inline(always)]
fn count_access(may_be_idle: bool) {
    const BETWEEN_PAUSES: u32 = 1 << 20;
    std::thread_local! {
        static COUNT: Cell<u32> = const { Cell::new(0) };
    }
    COUNT.set(COUNT.get() + if may_be_idle { 16 } else { 1 });
    if COUNT.get() >= BETWEEN_PAUSES {
        COUNT.set(0);
        if !super::pause() {
            executor::with(|executor| executor.note_futile_spin());
        }
    }
}

/// Removes the release part of an ordering, which a load cannot have.
#[inline(always)]
fn for_load(order: Ordering) -> Ordering {
    match order {
        Ordering::Release => Ordering::Relaxed,
        Ordering::AcqRel => Ordering::Acquire,
        order => order,
    }
}

/// Removes the acquire part of an ordering, which a store cannot have.
#[inline(always)]
fn for_store(order: Ordering) -> Ordering {
    match order {
        Ordering::Acquire => Ordering::Relaxed,
        Ordering::AcqRel => Ordering::Release,
        order => order,
    }
}
