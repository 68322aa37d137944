//! The instances of generic kernels that the build found, rather than read from a list.
//!
//! An instance is compiled for the GPUs by the crate in which rustc monomorphises [`find_instance`] for it, and lies in
//! that crate's [`Instances`]. Generic code cannot name such a crate, but the linker can: see [`instances_of_crate`].

use std::any::type_name;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::hint::black_box;
use std::ptr;
use std::sync::Mutex;

use hipr_cpu::Program;
use hipr_kernels::abi::{Entry, MAX_WORDS, Signature};

use super::{Kernel, Module};
use crate::runtime::common::lock;

/// The instances that one crate has built.
#[doc(hidden)]
pub struct Instances {
    module: Module,
    /// The name of each instance's `Entry` type, and the symbol of its code.
    symbols: &'static [(&'static str, &'static CStr)],
    /// The instances that have been used, by the address of their [`Instance`].
    used: Mutex<BTreeMap<usize, &'static Kernel>>,
}

impl Instances {
    /// Pairs a crate's images with the symbol of each instance in them.
    ///
    /// # Safety
    ///
    /// Each symbol must be hipr's own build of the `Entry` type of that name, with the host's layouts.
    pub const unsafe fn new(module: Module, symbols: &'static [(&'static str, &'static CStr)]) -> Self {
        Self { module, symbols, used: Mutex::new(BTreeMap::new()) }
    }

    fn kernel(&'static self, instance: &'static Instance) -> &'static Kernel {
        static NO_IMAGES: Module = Module::new(&[]);
        lock(&self.used).entry(ptr::from_ref(instance).addr()).or_insert_with(|| {
            let name = (instance.name)();
            let built = self.symbols.iter().find(|(built, _)| *built == name);
            let (module, symbol) = built.map_or((&NO_IMAGES, c""), |&(_, symbol)| (&self.module, symbol));
            Box::leak(Box::new(Kernel::of(module, symbol, instance.signature, instance.program)))
        })
    }
}

/// What the host knows of an instance. Two constants of this type have one address only if they are alike.
struct Instance {
    name: fn() -> &'static str,
    signature: Signature,
    program: Program,
}

/// Returns the instance `E` of a kernel that has no list of instances.
///
/// The compiler finds each monomorphisation of this function in the host's LLVM IR, and reads the constants of `facts`.
#[doc(hidden)]
#[inline(never)]
pub fn find_instance<E: Entry>() -> &'static Kernel {
    const {
        if let Some(fault) = E::SIGNATURE.fault() {
            panic!("{}", fault);
        }
    }
    black_box(facts::<E> as fn() -> _);
    let instance = const { &Instance { name: type_name::<E>, signature: E::SIGNATURE, program: Program::of::<E>() } };
    instances_of_crate::<E>().kernel(instance)
}

/// Returns the name of `E`, and the fingerprints of its parameters.
fn facts<E: Entry>() -> (&'static str, &'static [[u32; 2]; MAX_WORDS]) {
    (type_name::<E>(), const { &{ E::SIGNATURE.descriptor(true).layouts } })
}

/// A function that is never shared between crates, so that the symbol of `this_crate::<()>` differs in each.
#[doc(hidden)]
#[inline(always)]
pub fn this_crate<T>() {
    black_box(type_name::<T>());
}

/// Returns the [`Instances`] of the crate that monomorphises this function.
///
/// It is a naked function because rustc itself writes a symbol into those, so that no optimisation can rename it.
#[unsafe(naked)]
#[allow(clippy::extra_unused_type_parameters, reason = "it makes a copy in the crate that has the instance")]
extern "C" fn instances_of_crate<E>() -> &'static Instances {
    std::arch::naked_asm!(__jump!(__instances_symbol!()), this_crate = sym this_crate::<()>)
}
