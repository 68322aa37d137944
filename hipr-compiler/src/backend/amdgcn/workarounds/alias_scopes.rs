//! Keeps the AMD back end from turning the `noalias` attributes of a kernel's parameters into alias scopes.
//!
//! As it turns parameters into loads, LLVM 23 marks each access with the parameters that it cannot touch. Where it
//! loses track of a pointer, it concludes that the access touches none of them, and so may reorder a load and a store
//! of one element. The pass that lowers kernel arguments in IR is therefore switched off, and instruction selection
//! loads the parameters instead.
//!
//! Needed by: LLVM 23, and applied only from that version.
//! Price: the loads of parameters are merged less often.

use crate::backend::workarounds::Workaround;
use crate::llvm::api;

pub const WORKAROUND: Workaround = Workaround::options("alias_scopes", &[c"-amdgpu-ir-lower-kernel-arguments=false"])
    .only_if(|_| api::version() >= 23);
