//! Device memory, its copies and fills, and the bytes that each piece of work uses.
//!
//! A [`Buffer`], a [`Pinned`] or an array owns an `Allocation`, and a [`View`] borrows a [`Span`] of one. Work comes
//! with a [`Use`] for each span that it reads or writes. [`StreamCore::enqueue`] turns those uses into the accesses
//! that the tracker orders, or passes them to a graph's [`Recorder`].

mod allocation;
pub(crate) mod array;
mod borrows;
mod buffer;
mod chunks;
mod claims;
mod pinned;
mod pointer;
mod recorder;
mod shaped;
mod stream_core;
pub(crate) mod transfer;
mod view;

pub(crate) use allocation::{Span, Use};
pub use borrows::Borrows;
pub(crate) use borrows::Loans;
pub use buffer::Buffer;
pub use chunks::{Chunks, ChunksMut};
pub use pinned::Pinned;
pub use pointer::DevicePtr;
pub(crate) use recorder::{Held, Recorder, Step};
pub use shaped::{View2d, View3d, ViewMut2d, ViewMut3d};
pub(crate) use stream_core::StreamCore;
pub use view::{View, ViewMut};
