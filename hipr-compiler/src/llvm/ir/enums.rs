//! The values of the enums in LLVM's C interface that hipr uses.

/// Values of `LLVMOpcode`, which identifies an instruction. The passes use 0 for a value that is not an instruction.
pub mod opcode {
    pub const RET: i32 = 1;
    pub const SWITCH: i32 = 3;
    pub const UNREACHABLE: i32 = 7;
    pub const ADD: i32 = 8;
    pub const FADD: i32 = 9;
    pub const SUB: i32 = 10;
    pub const FSUB: i32 = 11;
    pub const MUL: i32 = 12;
    pub const FMUL: i32 = 13;
    pub const UDIV: i32 = 14;
    pub const SDIV: i32 = 15;
    pub const FDIV: i32 = 16;
    pub const UREM: i32 = 17;
    pub const SREM: i32 = 18;
    pub const FREM: i32 = 19;
    pub const SHL: i32 = 20;
    pub const LSHR: i32 = 21;
    pub const ASHR: i32 = 22;
    pub const AND: i32 = 23;
    pub const OR: i32 = 24;
    pub const XOR: i32 = 25;
    pub const ALLOCA: i32 = 26;
    pub const LOAD: i32 = 27;
    pub const STORE: i32 = 28;
    pub const GET_ELEMENT_PTR: i32 = 29;
    pub const TRUNC: i32 = 30;
    pub const ZEXT: i32 = 31;
    pub const SEXT: i32 = 32;
    pub const FP_TO_UI: i32 = 33;
    pub const FP_TO_SI: i32 = 34;
    pub const UI_TO_FP: i32 = 35;
    pub const SI_TO_FP: i32 = 36;
    pub const FP_TRUNC: i32 = 37;
    pub const FP_EXT: i32 = 38;
    pub const PTR_TO_INT: i32 = 39;
    pub const INT_TO_PTR: i32 = 40;
    pub const BIT_CAST: i32 = 41;
    pub const ICMP: i32 = 42;
    pub const FCMP: i32 = 43;
    pub const PHI: i32 = 44;
    pub const CALL: i32 = 45;
    pub const SELECT: i32 = 46;
    pub const EXTRACT_ELEMENT: i32 = 50;
    pub const INSERT_ELEMENT: i32 = 51;
    pub const SHUFFLE_VECTOR: i32 = 52;
    pub const EXTRACT_VALUE: i32 = 53;
    pub const INSERT_VALUE: i32 = 54;
    pub const FENCE: i32 = 55;
    pub const ATOMIC_CMP_XCHG: i32 = 56;
    pub const ATOMIC_RMW: i32 = 57;
    pub const ADDR_SPACE_CAST: i32 = 60;
    pub const FNEG: i32 = 66;
    pub const FREEZE: i32 = 68;
}

/// Values of `LLVMIntPredicate` and `LLVMRealPredicate`, which say what an `icmp` or an `fcmp` tests.
pub mod predicate {
    /// Ordered and greater than. This is the only predicate here that is for floats.
    pub const OGT: i32 = 2;
    pub const EQ: i32 = 32;
    pub const NE: i32 = 33;
    pub const UGT: i32 = 34;
    pub const UGE: i32 = 35;
    pub const ULT: i32 = 36;
    pub const ULE: i32 = 37;
    /// The first of the four signed predicates. SGT, SGE, SLT and SLE are numbered in the same order as the four
    /// unsigned ones.
    pub const SGT: i32 = 38;
}

/// Values of `LLVMAtomicOrdering`. An ordering above `RELEASE` both acquires and releases.
pub mod ordering {
    /// Rust's `Relaxed`.
    pub const MONOTONIC: i32 = 2;
    pub const ACQUIRE: i32 = 4;
    pub const RELEASE: i32 = 5;
}

/// Values of `LLVMLinkage`, which says which modules can refer to a definition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    /// Any module can refer to the definition, so it is kept even if it is unused.
    External = 0,
    /// Any module can refer to the definition, but it is linked only into a module that does.
    LinkOnceOdr = 3,
    /// Only the definition's own module can refer to it, so it can be removed once it is unused.
    Internal = 8,
}
