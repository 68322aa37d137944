//! The contract between a kernel, the compiler and the host runtime. None of it is public API.
//!
//! A kernel's arguments are a sequence of 8-byte words: the [`HIDDEN_WORDS`] that the runtime supplies, then each
//! parameter's in order. On a GPU every word is one parameter of the entry, so no aggregate is ever passed by a
//! vendor's calling convention, but for a [tensor map](Word::TensorMap).

mod agreement;
mod compound;
mod context;
mod cooperation;
#[cfg(not(hipr_device))]
pub mod executor;
mod matrix;
mod output;
mod param;
mod signature;
mod surface;
mod texture;

pub use agreement::{Built, Unmarked, Verdict};
pub use context::{ANY_EARLIER, Ancestors, Context, HIDDEN_WORDS, PANIC_RECORDS, PanicKind, PanicRecord};
pub use cooperation::{GridHeader, MAX_COLLECTIVE_BYTES, Membership, Post};
pub use matrix::{BOX_ROW_BYTES, BOX_ROWS, PIPELINE_THREADS, TENSOR_MAP_WORDS, pipeline_bytes};
pub use output::{Format, LineHeader, OUTPUT_WORDS, Output, OutputCounters, Tag};
pub use param::{GridKnown, GridState, GridUnknown, GroupSize, Implicit, Kind, Param, Returns, Words};
pub use signature::{
    Descriptor, Entry, Layout, MAX_SIDE, MAX_STATIC_SHARED, MAX_WORDS, Parameter, Shape, Signature, Word,
};
pub use surface::{Geometry, MAX_ARRAY_SIDE, RawPlane, RawSurface, row_pitch};
pub use texture::{AddressMode, FilterMode, MAX_LEVELS, MAX_TEXTURE_SIDE, RawMipmap, Sampler, has_sampler};

pub use crate::group::Mapper;
pub use crate::platform::is_abandoned;
