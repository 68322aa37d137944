//! Global values, which are functions and global variables.

use std::ffi::c_int;
use std::iter::successors;

use super::Linkage;
use crate::llvm::api::{self, BasicBlock, Type, Value};

impl Value {
    /// Returns the demangled Rust path of this global, or its symbol if that is not a Rust symbol.
    pub fn rust_name(self) -> String {
        // The linker appends a number to each further private copy of a function: after a dot on AMD, and with no
        // separator on NVIDIA. So digits are stripped until the symbol demangles.
        let symbol = self.name();
        let mut stems =
            successors(symbol.split('.').next(), |stem| stem.strip_suffix(|last: char| last.is_ascii_digit()));
        let path = stems.find_map(|stem| rustc_demangle::try_demangle(stem).ok());
        path.map_or_else(|| symbol.clone(), |path| format!("{path:#}"))
    }

    /// Returns whether this global is a definition, and not just a declaration.
    pub fn is_defined(self) -> bool {
        api::IsDeclaration(self) == 0
    }

    pub fn is_intrinsic(self) -> bool {
        self.name().starts_with("llvm.")
    }

    pub fn has_linkage(self, linkage: Linkage) -> bool {
        api::GetLinkage(self) == linkage as c_int
    }

    /// Sets a global's linkage. Also resets its visibility to the default, and takes it out of any comdat.
    pub fn set_linkage(self, linkage: Linkage) {
        api::SetVisibility(self, 0);
        api::SetComdat(self, 0);
        api::SetLinkage(self, linkage as c_int);
    }

    /// Keeps a global out of the image's dynamic symbols.
    pub fn set_hidden_visibility(self) {
        api::SetVisibility(self, 1);
    }

    /// Returns a function's signature. [`ty`](Self::ty) returns only `ptr` for a function.
    pub fn function_type(self) -> Type {
        api::GlobalGetValueType(self)
    }

    pub fn parameters(self) -> impl Iterator<Item = Self> {
        (0..api::CountParams(self)).map(move |index| api::GetParam(self, index))
    }

    /// Iterates over a function's basic blocks, starting with its entry block.
    pub fn basic_blocks(self) -> impl Iterator<Item = BasicBlock> {
        successors(api::GetFirstBasicBlock(self), |block| api::GetNextBasicBlock(*block))
    }

    /// Iterates over all the instructions of a function.
    pub fn instructions(self) -> impl Iterator<Item = Self> {
        self.basic_blocks().flat_map(BasicBlock::instructions)
    }
}
