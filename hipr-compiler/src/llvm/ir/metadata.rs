//! The metadata of instructions, and in particular that of loops.

use std::ffi::c_uint;
use std::ptr;

use super::bytes;
use crate::llvm::api::{self, Value};

/// The kind of the metadata that describes a loop. It is attached to the branch that ends the loop's latch.
const LOOP: &str = "llvm.loop";
/// The property of a loop that must not be unrolled. LLVM gives it to each loop that it has unrolled itself.
const NO_UNROLLING: &str = "llvm.loop.unroll.disable";

impl Value {
    fn metadata_kind(self, name: &str) -> c_uint {
        api::GetMDKindIDInContext(self.context(), name.as_ptr().cast(), name.len() as c_uint)
    }

    /// Attaches `node` to this instruction as its metadata of the named kind, or removes that metadata.
    pub(super) fn set_metadata(self, kind: &str, node: Option<Self>) {
        api::SetMetadata(self, self.metadata_kind(kind), node);
    }

    /// Returns whether this branch, which ends a loop's latch, says that the loop must not be unrolled.
    pub fn forbids_unrolling(self) -> bool {
        // A loop's node holds itself, and then a node for each property, which starts with the property's name.
        let properties = api::GetMetadata(self, self.metadata_kind(LOOP)).into_iter().flat_map(Self::operands).skip(1);
        properties.filter_map(|property| property.operands().next()).any(|name| {
            let mut len = 0;
            let start = api::GetMDString(name, &mut len);
            bytes(start, len as usize) == NO_UNROLLING.as_bytes()
        })
    }

    /// Makes this branch, which ends a loop's latch, say that the loop must not be unrolled.
    pub fn forbid_unrolling(self) {
        let context = self.context();
        let name = api::MDStringInContext2(context, NO_UNROLLING.as_ptr().cast(), NO_UNROLLING.len());
        let itself = api::TemporaryMDNode(context, ptr::null(), 0);
        let node = api::MDNodeInContext2(context, [itself, api::MDNodeInContext2(context, &name, 1)].as_ptr(), 2);
        api::MetadataReplaceAllUsesWith(itself, node);
        self.set_metadata(LOOP, Some(api::MetadataAsValue(context, node)));
    }
}
