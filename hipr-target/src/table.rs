//! The table of processors. No other file in hipr's libraries names one.
//!
//! To support another processor of a known family, add its row.

use crate::Family::{self, *};
use crate::Feature::*;
use crate::{Features, Target, VectorRegisters, Vendor};

const GCN5: Features = Features::of(&[Images, Samplers, CycleCounter]);
const CDNA1: Features = GCN5.with(&[Dot, DotI16, Mfma, AtomicAddFlushes]);
const CDNA2: Features = Features::of(&[Images, CycleCounter, Dot, DotI16, Mfma, Mfma2, PackedF32]).with(&[
    AtomicAddFlushes,
    DotFlushes,
    ShiftAmountFault,
]);
const CDNA3: Features = Features::of(&[CycleCounter, Dot, DotI16, Mfma, Mfma2, Mfma3, PackedF32, ShiftAmountFault]);
const CDNA4: Features = CDNA3.with(&[Mfma4, PackedClamp]);
const RDNA1: Features = GCN5.with(&[PermlaneX16, FullRangeTrig]);
const RDNA2: Features = RDNA1.with(&[Dot, DotI16]);
const RDNA_WITH_WMMA: Features = Features::of(&[Images, Samplers, PermlaneX16, FullRangeTrig, Dot, Wmma]);
const RDNA3: Features = RDNA_WITH_WMMA.with(&[DualIssueFault]);
const RDNA4: Features = RDNA_WITH_WMMA.with(&[Wmma2]);
const VOLTA: Features = Features::of(&[Images, Samplers, Dot]);
const TURING: Features = VOLTA.with(&[Mma]);
const AMPERE: Features = TURING.with(&[Bf16Fma, Mma2, AsyncCopy]);
const HOPPER: Features = AMPERE.with(&[Bf16Rounding]);

/// The columns are the arguments of [`row`].
#[rustfmt::skip]
pub(crate) const TARGETS: &[Target] = &[
    row("gfx900",  Gcn5,      64,  64, ( 256,  4), GCN5),
    row("gfx902",  Gcn5,      64,  64, ( 256,  4), GCN5),
    row("gfx904",  Gcn5,      64,  64, ( 256,  4), GCN5),
    row("gfx906",  Gcn5,      64,  64, ( 256,  4), GCN5.with(&[Dot, DotI16])),
    row("gfx908",  Cdna1,     64,  64, ( 256,  4), CDNA1),
    row("gfx909",  Gcn5,      64,  64, ( 256,  4), GCN5),
    row("gfx90a",  Cdna2,     64,  64, ( 512,  8), CDNA2).by_default(),
    row("gfx90c",  Gcn5,      64,  64, ( 256,  4), GCN5),
    row("gfx942",  Cdna3,     64,  64, ( 512,  8), CDNA3.with(&[MfmaXf32])).by_default(),
    row("gfx950",  Cdna4,     64, 160, ( 512,  8), CDNA4).by_default(),
    row("gfx1010", Rdna1,     32,  64, (1024,  8), RDNA1),
    row("gfx1011", Rdna1,     32,  64, (1024,  8), RDNA1.with(&[Dot, DotI16])),
    row("gfx1012", Rdna1,     32,  64, (1024,  8), RDNA1.with(&[Dot, DotI16])),
    row("gfx1013", Rdna1,     32,  64, (1024,  8), RDNA1),
    row("gfx1030", Rdna2,     32,  64, (1024, 16), RDNA2).by_default(),
    row("gfx1031", Rdna2,     32,  64, (1024, 16), RDNA2),
    row("gfx1032", Rdna2,     32,  64, (1024, 16), RDNA2),
    row("gfx1033", Rdna2,     32,  64, (1024, 16), RDNA2),
    row("gfx1034", Rdna2,     32,  64, (1024, 16), RDNA2),
    row("gfx1035", Rdna2,     32,  64, (1024, 16), RDNA2),
    row("gfx1036", Rdna2,     32,  64, (1024, 16), RDNA2),
    row("gfx10-3-generic", Rdna2, 32, 64, (1024, 16), RDNA2).generic(Some("gfx1030")).by_default(),
    row("gfx1100", Rdna3,     32,  64, (1536, 24), RDNA3).by_default(),
    row("gfx1101", Rdna3,     32,  64, (1536, 24), RDNA3),
    row("gfx1102", Rdna3,     32,  64, (1024, 16), RDNA3),
    row("gfx1103", Rdna3,     32,  64, (1024, 16), RDNA3),
    row("gfx1150", Rdna3,     32,  64, (1024, 16), RDNA3),
    row("gfx1151", Rdna3,     32,  64, (1536, 24), RDNA3),
    row("gfx1152", Rdna3,     32,  64, (1024, 16), RDNA3),
    row("gfx1153", Rdna3,     32,  64, (1024, 16), RDNA3),
    row("gfx11-generic",   Rdna3, 32, 64, (1024, 16), RDNA3).generic(None).by_default(),
    row("gfx1200", Rdna4,     32,  64, (1536, 24), RDNA4),
    row("gfx1201", Rdna4,     32,  64, (1536, 24), RDNA4).by_default(),
    row("gfx12-generic",   Rdna4, 32, 64, (1536, 24), RDNA4).generic(Some("gfx1201")).by_default(),
    row("sm_70",   Volta,     32,  96, ( 512,  8), VOLTA).llvm("+ptx78").by_default(),
    row("sm_75",   Turing,    32,  64, ( 512,  8), TURING).llvm("+ptx78").for_matrices(),
    row("sm_80",   Ampere,    32, 163, ( 512,  8), AMPERE).llvm("+ptx78").for_matrices(),
    row("sm_86",   Ampere,    32,  99, ( 512,  8), AMPERE).llvm("+ptx78"),
    row("sm_89",   Ada,       32,  99, ( 512,  8), AMPERE).llvm("+ptx78"),
    row("sm_90",   Hopper,    32, 227, ( 512,  8), HOPPER).llvm("+ptx78"),
    row("sm_90a",  Hopper,    32, 227, ( 512,  8), HOPPER.with(&[Wgmma])).llvm("+ptx80").for_matrices(),
    row("sm_100",  Blackwell, 32, 227, ( 512,  8), HOPPER).llvm("+ptx86"),
    row("sm_120",  Blackwell, 32,  99, ( 512,  8), HOPPER).llvm("+ptx87"),
];

/// See [`Target::DISASSEMBLED_ONLY`].
pub(crate) const DISASSEMBLED_ONLY: &[&str] = &["gfx1250", "gfx1251"];

/// See [`Vendor::base_processor`].
pub(crate) const fn base_processor(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Amd => "gfx900",
        Vendor::Nvidia => "sm_70",
    }
}

/// A target that is not built by default. Its registers are the two fields of [`VectorRegisters`].
const fn row(
    name: &'static str,
    family: Family,
    wave_size: u32,
    shared_kib: u32,
    (count, granule): (u32, u32),
    features: Features,
) -> Target {
    let registers = VectorRegisters { count, granule };
    let shared_memory = shared_kib * 1024;
    Target {
        name,
        family,
        wave_size,
        shared_memory,
        registers,
        features,
        llvm_features: "",
        is_default: false,
        is_default_for_matrices: false,
        is_generic: false,
        same_code_as: None,
    }
}

impl Target {
    const fn by_default(self) -> Self {
        Self { is_default: true, ..self }
    }

    const fn for_matrices(self) -> Self {
        Self { is_default_for_matrices: true, ..self }
    }

    const fn generic(self, same_code_as: Option<&'static str>) -> Self {
        Self { is_generic: true, same_code_as, ..self }
    }

    const fn llvm(self, llvm_features: &'static str) -> Self {
        Self { llvm_features, ..self }
    }
}
