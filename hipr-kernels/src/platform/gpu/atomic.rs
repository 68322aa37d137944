//! Atomics with a scope, which Rust's own lack.
//!
//! Read-modify-writes are always relaxed, with fences around them for their ordering, because NVPTX drops
//! the ordering of the instruction itself.

use bytemuck::Pod;

use super::{context, ticket};
use crate::platform::{
    Bf16Bits, F16Bits, Update, acquires, atomic_add_flushes, exit, releases, scope_name, sleep, update_ir,
};
use crate::{Ordering, Scope};

/// Calls a function whose body is the IR that `$ir!(scope, ..)` expands to for `$scope`. Each scope has a function of
/// its own, since the IR must name it as a constant.
macro_rules! in_scope {
    ($scope:expr, fn($($name:ident: $type:ty),*) $(-> $output:ty)? = $ir:ident!($($argument:tt)*)) => {{
        llvm! {
            fn block($($name: $type),*) $(-> $output)? = $ir!(Block, $($argument)*);
            fn device($($name: $type),*) $(-> $output)? = $ir!(Device, $($argument)*);
            fn system($($name: $type),*) $(-> $output)? = $ir!(System, $($argument)*);
        }
        match $scope {
            Scope::Block => block($($name),*),
            Scope::Device => device($($name),*),
            Scope::System => system($($name),*),
        }
    }};
}

// On AMD, LLVM moves a plain load of a uniform address across a fence, but not across a memory clobber. So each fence
// is followed by a clobber.
macro_rules! fence_ir {
    ($scope:ident, $order:literal) => {
        concat!(
            "void () { fence ",
            scope_name!($scope),
            " ",
            $order,
            "
                call void asm sideeffect \"\", \"~{memory}\"()
                ret void
            }"
        )
    };
}

macro_rules! load_ir {
    ($scope:ident, $int:tt, $bytes:literal, $order:literal) => {
        concat!(
            $int,
            " (ptr %at) {
                %racy = load atomic ",
            $int,
            ", ptr %at ",
            scope_name!($scope),
            " ",
            $order,
            ", align ",
            $bytes,
            "
                %value = freeze ",
            $int,
            " %racy
                ret ",
            $int,
            " %value
            }"
        )
    };
}

macro_rules! store_ir {
    ($scope:ident, $int:tt, $bytes:literal, $order:literal) => {
        concat!(
            "void (ptr %at, ",
            $int,
            " %value) {
                store atomic ",
            $int,
            " %value, ptr %at ",
            scope_name!($scope),
            " ",
            $order,
            ", align ",
            $bytes,
            "
                ret void
            }"
        )
    };
}

macro_rules! compare_exchange_ir {
    ($scope:ident, $int:tt) => {
        concat!(
            $int,
            " (ptr %at, ",
            $int,
            " %current, ",
            $int,
            " %new) {
                %pair = cmpxchg ptr %at, ",
            $int,
            " %current, ",
            $int,
            " %new ",
            scope_name!($scope),
            " monotonic monotonic
                %racy = extractvalue { ",
            $int,
            ", i1 } %pair, 0
                %old = freeze ",
            $int,
            " %racy
                ret ",
            $int,
            " %old
            }"
        )
    };
}

/// The IR of a relaxed read-modify-write. `$value` is the IR type that the operation works on, and `$ptx` is the
/// operation's name in PTX, if it has one.
macro_rules! read_modify_write_ir {
    ($scope:ident, $int:tt, $operation:literal, $value:tt $(, $ptx:expr)?) => {
        concat!(
            $int, " (ptr %at, ", $int, " %bits) {
                %value = bitcast ", $int, " %bits to ", $value, "
                %racy = ", update_ir!($scope, $operation, $value $(, $ptx)?), "
                %old = freeze ", $value, " %racy
                %old.bits = bitcast ", $value, " %old to ", $int, "
                ret ", $int, " %old.bits
            }"
        )
    };
}

/// The integers that atomics work on. For every method, `address` must be aligned and in bounds.
pub trait Bits: Pod + Eq {
    unsafe fn load(address: *mut Self, acquire: bool, scope: Scope) -> Self;
    unsafe fn store(address: *mut Self, value: Self, release: bool, scope: Scope);
    unsafe fn compare_exchange(address: *mut Self, current: Self, new: Self, scope: Scope) -> Self;
    unsafe fn update(update: Update, address: *mut Self, value: Self, scope: Scope) -> Self;
}

macro_rules! bits {
    ($($bits:ty: $int:tt, $bytes:literal, $updates:ident!($($argument:tt)*);)*) => {$(
        impl Bits for $bits {
            #[inline(always)]
            unsafe fn load(at: *mut Self, acquire: bool, scope: Scope) -> Self {
                // SAFETY: the caller ensures that the address is aligned and in bounds.
                unsafe {
                    if acquire {
                        in_scope!(scope, fn(at: *mut $bits) -> $bits = load_ir!($int, $bytes, "acquire"))
                    } else {
                        in_scope!(scope, fn(at: *mut $bits) -> $bits = load_ir!($int, $bytes, "monotonic"))
                    }
                }
            }

            #[inline(always)]
            unsafe fn store(at: *mut Self, value: Self, release: bool, scope: Scope) {
                // SAFETY: the caller ensures that the address is aligned and in bounds.
                unsafe {
                    if release {
                        in_scope!(scope, fn(at: *mut $bits, value: $bits) = store_ir!($int, $bytes, "release"))
                    } else {
                        in_scope!(scope, fn(at: *mut $bits, value: $bits) = store_ir!($int, $bytes, "monotonic"))
                    }
                }
            }

            #[inline(always)]
            unsafe fn compare_exchange(at: *mut Self, current: Self, new: Self, scope: Scope) -> Self {
                // SAFETY: the caller ensures that the address is aligned and in bounds.
                unsafe {
                    in_scope!(scope, fn(at: *mut $bits, current: $bits, new: $bits) -> $bits = compare_exchange_ir!($int))
                }
            }

            #[inline(always)]
            unsafe fn update(update: Update, at: *mut Self, value: Self, scope: Scope) -> Self {
                $updates!(update, scope, at, value, $bits, $int, $($argument)*)
            }
        }
    )*};
}

/// The read-modify-writes of an integer that is `$width` bits wide, and of the float of that size.
macro_rules! word_updates {
    ($update:ident, $scope:ident, $at:ident, $value:ident, $bits:ty, $int:tt, $float:tt, $width:literal) => {
        updates!($update, $scope, $at, $value, $bits, $int;
            Swap => ("xchg", $int, concat!("exch.b", $width)),
            Add => ("add", $int, concat!("add.u", $width)),
            And => ("and", $int, concat!("and.b", $width)),
            Or => ("or", $int, concat!("or.b", $width)),
            Xor => ("xor", $int, concat!("xor.b", $width)),
            SignedMin => ("min", $int, concat!("min.s", $width)),
            SignedMax => ("max", $int, concat!("max.s", $width)),
            UnsignedMin => ("umin", $int, concat!("min.u", $width)),
            UnsignedMax => ("umax", $int, concat!("max.u", $width)),
            FloatAdd => ("fadd", $float, concat!("add.f", $width)),
            FloatMin => ("fmin", $float),
            FloatMax => ("fmax", $float),
        )
    };
}

/// The read-modify-writes of a 16-bit float. Where there is no instruction for one, LLVM makes a compare-and-swap loop on the
/// aligned 32 bits around the element, which leaves the other half as it is.
macro_rules! half_updates {
    ($update:ident, $scope:ident, $at:ident, $value:ident, $bits:ty, $int:tt, $float:tt) => {
        // SAFETY: the caller of `Bits::update` ensures that the address is aligned and in bounds.
        unsafe {
            match $update {
                // NVPTX would give its instruction the device's scope, and has none that subtracts.
                Update::FloatAdd if $scope == Scope::System => {
                    let $value = Self($value.0 ^ 0x8000);
                    in_scope!($scope, fn($at: *mut $bits, $value: $bits) -> $bits = read_modify_write_ir!($int, "fsub", $float))
                }
                Update::FloatAdd => {
                    in_scope!($scope, fn($at: *mut $bits, $value: $bits) -> $bits = read_modify_write_ir!($int, "fadd", $float))
                }
                Update::FloatMin => {
                    in_scope!($scope, fn($at: *mut $bits, $value: $bits) -> $bits = read_modify_write_ir!($int, "fmin", $float))
                }
                Update::FloatMax => {
                    in_scope!($scope, fn($at: *mut $bits, $value: $bits) -> $bits = read_modify_write_ir!($int, "fmax", $float))
                }
                _ => in_scope!($scope, fn($at: *mut $bits, $value: $bits) -> $bits = read_modify_write_ir!($int, "xchg", $int)),
            }
        }
    };
}

macro_rules! updates {
    ($update:ident, $scope:ident, $at:ident, $value:ident, $bits:ty, $int:tt; $($variant:ident => ($($row:tt)*),)*) => {
        // SAFETY: the caller of `Bits::update` ensures that the address is aligned and in bounds.
        unsafe {
            match $update {$(
                Update::$variant => {
                    in_scope!($scope, fn($at: *mut $bits, $value: $bits) -> $bits = read_modify_write_ir!($int, $($row)*))
                }
            )*}
        }
    };
}

bits! {
    u32: "i32", 4, word_updates!("float", 32);
    u64: "i64", 8, word_updates!("double", 64);
    F16Bits: "i16", 2, half_updates!("half");
    Bf16Bits: "i16", 2, half_updates!("bfloat");
}

#[inline(always)]
pub fn fence(order: Ordering, scope: Scope) {
    if order != Ordering::Relaxed {
        clobber();
    }
    // SAFETY: a fence touches no memory.
    unsafe {
        match order {
            Ordering::Relaxed => {}
            Ordering::Acquire => in_scope!(scope, fn() = fence_ir!("acquire")),
            Ordering::Release => in_scope!(scope, fn() = fence_ir!("release")),
            Ordering::AcqRel => in_scope!(scope, fn() = fence_ir!("acq_rel")),
            _ => in_scope!(scope, fn() = fence_ir!("seq_cst")),
        }
    }
}

/// Loads the value at `address` atomically.
///
/// # Safety
///
/// `address` must be aligned and in bounds.
#[inline(always)]
pub unsafe fn atomic_load<B: Bits>(address: *mut B, order: Ordering, scope: Scope) -> B {
    if order == Ordering::SeqCst {
        fence(order, scope);
    }
    // SAFETY: the caller ensures that the address is aligned and in bounds.
    let value = unsafe { B::load(address, acquires(order), scope) };
    if acquires(order) {
        clobber();
    }
    value
}

/// Stores `value` at `address` atomically.
///
/// # Safety
///
/// `address` must be aligned and in bounds.
#[inline(always)]
pub unsafe fn atomic_store<B: Bits>(address: *mut B, value: B, order: Ordering, scope: Scope) {
    if order == Ordering::SeqCst {
        fence(order, scope);
    } else if releases(order) {
        clobber();
    }
    // SAFETY: the caller ensures that the address is aligned and in bounds.
    unsafe { B::store(address, value, releases(order), scope) }
}

/// Stores `new` at `address` if it holds `current`, and returns the previous value in either case.
///
/// # Safety
///
/// `address` must be aligned and in bounds.
#[inline(always)]
pub unsafe fn compare_exchange<B: Bits>(address: *mut B, current: B, new: B, order: Ordering, scope: Scope) -> B {
    // SAFETY: the caller ensures that the address is aligned and in bounds.
    fenced(order, scope, || unsafe { B::compare_exchange(address, current, new, scope) })
}

/// Does an atomic read-modify-write at `address`, and returns the previous value.
///
/// # Safety
///
/// `address` must be aligned and in bounds.
#[inline(always)]
pub unsafe fn atomic_update<B: Bits>(update: Update, address: *mut B, value: B, order: Ordering, scope: Scope) -> B {
    // SAFETY: the caller ensures that the address is aligned and in bounds. It is cast to `*mut u32` only where
    // `try_cast` has shown that `B` is `u32`.
    fenced(order, scope, || unsafe {
        match bytemuck::try_cast(value).map(f32::from_bits) {
            Ok(addend) if update == Update::FloatAdd && atomic_add_flushes() && addend.abs() < LEAST_SAFE_ADDEND => {
                bytemuck::cast(add_with_subnormals(address.cast(), addend, order, scope))
            }
            _ => B::update(update, address, value, scope),
        }
    })
}

/// 2^-100. An addend of at least this magnitude yields the same sum whether or not subnormals are flushed, since its
/// neighbouring floats are over twice as far from it as any subnormal is from zero.
const LEAST_SAFE_ADDEND: f32 = f32::from_bits((127 - 100) << 23);

/// Atomically adds to an `f32` without flushing subnormals, and returns its previous bits.
///
/// This subtracts the negated addend. No GPU has an atomic that subtracts floats, so LLVM expands it to a
/// compare-and-swap loop, which flushes nothing.
///
/// # Safety
///
/// `at` must be aligned and in bounds.
#[inline(always)]
unsafe fn add_with_subnormals(at: *mut u32, addend: f32, order: Ordering, scope: Scope) -> u32 {
    // SAFETY: the caller ensures that the address is aligned and in bounds.
    unsafe {
        // Zero is a common addend, and can only change `-0.0`. For any other value, a load is enough.
        if addend == 0.0 && order == Ordering::Relaxed {
            let old = u32::load(at, false, scope);
            if old != (-0.0f32).to_bits() {
                return old;
            }
        }
        let bits = (-addend).to_bits();
        in_scope!(scope, fn(at: *mut u32, bits: u32) -> u32 = read_modify_write_ir!("i32", "fsub", "float"))
    }
}

/// One iteration of a spin loop. Ends the thread if the launch has panicked, and otherwise returns `true`, which tells
/// the loop to continue.
#[inline(always)]
pub fn pause() -> bool {
    // SAFETY: the context outlives the launch, and its `panicked` field is only written atomically.
    if unsafe { Bits::load(&raw mut (*context()).panicked, false, Scope::Device) } == ticket() {
        exit();
    }
    sleep();
    true
}

/// Calls `access`, a relaxed atomic, between the fences that give it the ordering `order`.
#[inline(always)]
fn fenced<B>(order: Ordering, scope: Scope, access: impl FnOnce() -> B) -> B {
    if releases(order) {
        fence(if order == Ordering::SeqCst { order } else { Ordering::Release }, scope);
    }
    let old = access();
    if acquires(order) {
        fence(Ordering::Acquire, scope);
    }
    old
}

llvm! {
    /// Keeps the compiler from moving any access across this point.
    safe fn clobber() = r#"void () { call void asm sideeffect "", "~{memory}"()  ret void }"#;
}
