//! Random numbers that have the same bits on every device and on the host.
//!
//! A [`Philox`] costs nothing to make, so each element of a kernel's output can have its own. The results then do not
//! depend on the grid.
//!
//! ```
//! use hipr_kernels::random::Philox;
//!
//! /// Whether dart number `dart` lands in the unit circle.
//! fn hits(seed: u64, dart: u64) -> bool {
//!     let [x, y] = Philox::new(seed, dart).uniform::<[f32; 2]>();
//!     x * x + y * y < 1.0
//! }
//!
//! let pi = 4.0 * (0..10_000).filter(|&dart| hits(7, dart)).count() as f32 / 10_000.0;
//! assert!((pi - 3.14).abs() < 0.05);
//! ```

mod block;
mod draw;
mod generator;
mod normal;
mod traits;

pub use block::philox4x32_10;
pub use draw::{Normal, Uniform};
pub use generator::Philox;
/// The version of `rand_core` whose traits [`Philox`] implements.
pub use rand_core;
