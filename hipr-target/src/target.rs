//! The columns of the table of processors, and how to look a row up.

use crate::{Feature, Features, table};

/// The maker of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vendor {
    /// Its GPUs run code objects.
    Amd,
    /// Its GPUs run PTX.
    Nvidia,
}

impl Vendor {
    /// Both vendors.
    pub const ALL: [Self; 2] = [Self::Amd, Self::Nvidia];

    /// `AMD` or `NVIDIA`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Amd => "AMD",
            Self::Nvidia => "NVIDIA",
        }
    }

    /// The target triple that rustc and LLVM know the vendor's GPUs by.
    pub const fn triple(self) -> &'static str {
        match self {
            Self::Amd => "amdgcn-amd-amdhsa",
            Self::Nvidia => "nvptx64-nvidia-cuda",
        }
    }

    /// The processor that rustc is told to build for. Nothing of it is left in the code for a target.
    pub const fn base_processor(self) -> &'static str {
        table::base_processor(self)
    }
}

/// A microarchitecture, by its maker's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is a product's name")]
pub enum Family {
    Gcn5,
    Cdna1,
    Cdna2,
    Cdna3,
    Cdna4,
    Rdna1,
    Rdna2,
    /// RDNA 3 and 3.5.
    Rdna3,
    Rdna4,
    Volta,
    Turing,
    Ampere,
    Ada,
    Hopper,
    Blackwell,
}

/// A major version of an instruction set. On AMD it decides how code waits for memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// GCN 5 and all of CDNA.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3.
    Gfx11,
    /// RDNA 4.
    Gfx12,
    /// NVIDIA's virtual instruction set, which its driver compiles.
    Ptx,
}

/// The vector register file of one SIMD, which is a quarter of a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorRegisters {
    /// The 32-bit registers of each lane, which the SIMD's waves share out.
    pub count: u32,
    /// A wave gets a multiple of this many.
    pub granule: u32,
}

/// A processor that kernels can be built for: one row of the table.
///
/// ```
/// use hipr_target::{Isa, Target, Vendor};
///
/// let target = Target::named("gfx1100").unwrap();
/// assert_eq!((target.vendor(), target.isa()), (Vendor::Amd, Isa::Gfx11));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The name in `HIPR_TARGETS`, such as `gfx942` or `sm_75`.
    pub name: &'static str,
    /// Its microarchitecture.
    pub family: Family,
    /// The threads in a wave.
    pub wave_size: u32,
    /// The most bytes of shared memory that one block can have.
    pub shared_memory: u32,
    /// Its vector register file.
    pub registers: VectorRegisters,
    /// Its optional instructions, and its faults.
    pub features: Features,
    /// LLVM's feature string. For PTX it names the oldest version that knows the processor, which most drivers load.
    pub llvm_features: &'static str,
    /// Whether it is built when `HIPR_TARGETS` is unset.
    pub is_default: bool,
    /// Whether it is built when `HIPR_TARGETS` is unset, but only for a module whose kernels use matrix units.
    pub is_default_for_matrices: bool,
    /// Whether it is one of AMD's generic targets, which is no processor itself. Its code runs on every processor of its
    /// family, and takes version 6 of the code object format.
    pub is_generic: bool,
    /// For a generic target, a processor for which LLVM generates the same instructions. The two are compiled as one.
    pub same_code_as: Option<&'static str>,
}

impl Target {
    /// Every target: AMD's and then NVIDIA's, each from the oldest.
    pub const ALL: &[Self] = table::TARGETS;

    /// AMD processors that are not targets, but whose code LLVM can disassemble for `hipr inspect`.
    pub const DISASSEMBLED_ONLY: &[&str] = table::DISASSEMBLED_ONLY;

    /// The target of this name, if there is one.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|target| target.name == name)
    }

    /// The targets whose code runs on the processor of this name, from the best to the worst.
    ///
    /// On AMD those are the processor itself, and then its family's generic target. PTX runs on its own compute
    /// capability and on every later one, including those that the table lacks. The exception is a target whose name
    /// ends in `a`. It has instructions that later GPUs dropped, so it runs only on its own, where it is the best.
    ///
    /// ```
    /// use hipr_target::Target;
    ///
    /// let names = |processor| Vec::from_iter(Target::that_run_on(processor).map(|target| target.name));
    /// assert_eq!(names("gfx1103"), ["gfx1103", "gfx11-generic"]);
    /// assert_eq!(names("gfx942"), ["gfx942"]);
    /// assert_eq!(names("sm_87"), ["sm_86", "sm_80", "sm_75", "sm_70"]);
    /// assert_eq!(names("sm_90")[..3], ["sm_90a", "sm_90", "sm_89"]);
    /// assert_eq!(names("sm_100")[..3], ["sm_100", "sm_90", "sm_89"]);
    /// assert!(names("sm_61").is_empty());
    /// ```
    pub fn that_run_on(processor: &str) -> impl Iterator<Item = Self> + use<> {
        let capability = |name: &str| name.strip_prefix("sm_")?.parse::<u32>().ok();
        let newest = capability(processor);
        let runs = move |name: &str| match name.strip_suffix('a') {
            Some(name) => capability(name).is_some_and(|own| Some(own) == newest),
            None => capability(name).is_some_and(|own| Some(own) <= newest),
        };
        let ptx = Self::ALL.iter().rev().filter(move |ptx| runs(ptx.name));
        let exact = Self::named(processor).filter(|target| target.vendor() == Vendor::Amd && !target.is_generic);
        let is_of_family = move |target: &Self| exact.is_some_and(|exact| exact.family == target.family);
        let generic = Self::ALL.iter().filter(move |target| target.is_generic && is_of_family(target));
        exact.into_iter().chain(generic.chain(ptx).copied())
    }

    /// Whether the processor has an instruction or a fault.
    pub const fn has(self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    /// The processor's instruction set.
    pub const fn isa(self) -> Isa {
        use Family::*;
        match self.family {
            Gcn5 | Cdna1 | Cdna2 | Cdna3 | Cdna4 => Isa::Gfx9,
            Rdna1 | Rdna2 => Isa::Gfx10,
            Rdna3 => Isa::Gfx11,
            Rdna4 => Isa::Gfx12,
            Volta | Turing | Ampere | Ada | Hopper | Blackwell => Isa::Ptx,
        }
    }

    /// The processor's maker.
    pub const fn vendor(self) -> Vendor {
        match self.isa() {
            Isa::Gfx9 | Isa::Gfx10 | Isa::Gfx11 | Isa::Gfx12 => Vendor::Amd,
            Isa::Ptx => Vendor::Nvidia,
        }
    }
}
