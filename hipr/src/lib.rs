//! Safe GPU compute in Rust, for AMD, NVIDIA and the CPU.
//!
//! A [`kernel`] is an ordinary function. `cargo build` compiles it to AMD code objects and to PTX, with
//! no vendor SDK, and embeds them. On the host its name is a function that returns a launch:
//!
//! ```
//! use hipr::prelude::*;
//!
//! #[kernel]
//! fn saxpy(a: f32, x: &[f32], y: Disjoint<f32>) {
//!     for (i, y) in y {
//!         *y += a * x[i];
//!     }
//! }
//!
//! fn main() -> hipr::Result<()> {
//!     let gpu = Device::best()?;
//!     let x = gpu.upload(&[1.0f32, 2.0, 3.0])?;
//!     let mut y = gpu.zeros::<f32>(3)?;
//!     saxpy(2.0, &x, &mut y).launch(&gpu)?;
//!     assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
//!     Ok(())
//! }
//! ```
//!
//! | On the host | Like | In a kernel |
//! |---|---|---|
//! | [`Buffer<T>`] | `Box<[T]>` | |
//! | `&Buffer<T>`, [`View`] | `&[T]` | `&[T]` |
//! | `&mut Buffer<T>`, [`ViewMut`] | `&mut [T]` | [`Disjoint<T>`], [`Disjoint2d<T>`] or [`Cells<T>`] |
//! | `&Array2d<P>`, `&mut Array2d<P>` | a picture | `Surface2d<P>`, `SurfaceMut2d<P>`: see [`surface`], and [`texture`] for sampling |
//! | nothing, or a length | | [`Shared<T, N>`], [`SharedSlice<T>`] |
//!
//! In a device build, where `cfg(hipr_device)` is set, this crate is `no_std` and holds only what kernels use.

#![cfg_attr(hipr_device, no_std)]

#[doc(hidden)]
#[path = "closure/mod.rs"]
pub mod __closure;
#[cfg(not(hipr_device))]
#[macro_use]
mod instances_symbol;
#[cfg(not(hipr_device))]
mod runtime;

pub use __closure::{Closure, DeviceClosure};
#[doc(hidden)]
pub use hipr_kernels::abi as __abi;
pub use hipr_kernels::abi::{GridKnown, GridUnknown, Implicit, Param};
pub use hipr_kernels::*;
/// Implements [`DeviceCopy`](trait@DeviceCopy) for a struct or an enum, which must also be `Copy`.
///
/// The type needs no `repr`: the build checks that every device lays it out as the host does. A type that
/// is `Pod` is `DeviceCopy` already.
///
/// ```
/// #[derive(Clone, Copy, hipr::DeviceCopy)]
/// enum Material {
///     Mirror,
///     Matte { colour: [f32; 3], glow: Option<f32> },
/// }
/// ```
pub use hipr_macros::DeviceCopy;
/// Lets a struct of views be one kernel parameter, and writes an `Args` struct for the host to fill in: `Csr` gets
/// `CsrArgs`.
///
/// The `Args` struct has the same fields, except for any `Shared`, `Grid` and `Pipeline`. Each field takes what a launcher would
/// take for a parameter of that field's type.
///
/// ```
/// use hipr::prelude::*;
///
/// #[hipr::module]
/// mod sparse {
///     use hipr::prelude::*;
///
///     #[derive(KernelArgs)]
///     pub struct Csr<'a> {
///         pub starts: &'a [usize],
///         pub values: &'a [f32],
///     }
///
///     #[kernel]
///     pub fn row_sums(matrix: Csr, sums: Disjoint<f32>) {
///         for (row, sum) in sums {
///             *sum = matrix.values[matrix.starts[row]..matrix.starts[row + 1]].iter().sum();
///         }
///     }
/// }
///
/// fn main() -> hipr::Result<()> {
///     let gpu = Device::best()?;
///     let (starts, values) = (gpu.upload(&[0usize, 2, 3])?, gpu.upload(&[1.0f32, 2.0, 4.0])?);
///     let mut sums = gpu.zeros(2)?;
///     sparse::row_sums(sparse::CsrArgs { starts: &starts, values: &values }, &mut sums).launch(&gpu)?;
///     assert_eq!(sums.to_vec()?, [3.0, 4.0]);
///     Ok(())
/// }
/// ```
pub use hipr_macros::KernelArgs;
/// Makes an ordinary closure into a [`Closure`], which any kernel can take for a parameter with an `Fn` bound.
///
/// The closure copies the [`DeviceCopy`](trait@DeviceCopy) values that it uses, and borrows the buffers and views, which
/// it reads as slices. Of `a.b` it captures only that field. It may use the items that a kernel may.
///
/// ```
/// use hipr::prelude::*;
///
/// #[kernel]
/// fn generate<T: DeviceCopy>(f: impl Fn(usize) -> T, out: Disjoint<T>) {
///     for (i, out) in out {
///         *out = f(i);
///     }
/// }
///
/// fn main() -> hipr::Result<()> {
///     let gpu = Device::best()?;
///     let (heights, step) = (gpu.upload(&[1.0f32, 2.0, 4.0])?, 0.5);
///     let mut slopes = gpu.zeros::<f32>(2)?;
///     generate(hipr::closure!(|i| (heights[i + 1] - heights[i]) / step), &mut slopes).launch(&gpu)?;
///     assert_eq!(slopes.to_vec()?, [2.0, 4.0]);
///     Ok(())
/// }
/// ```
///
/// A macro has only spellings to go by. It takes a name for an item, and not for a variable, if the name is called or
/// starts with a capital letter. So pass a function on as `|x| helper(x)`, or by a path such as `self::helper`.
pub use hipr_macros::closure;
/// Lets kernels and closures anywhere in the crate use an item: a function, a type, a constant, a trait, an `impl`, a
/// macro or an inline `mod`. Put it before any `derive`.
///
/// ```
/// use hipr::prelude::*;
///
/// #[hipr::device]
/// const LIMIT: u32 = 9;
///
/// #[kernel]
/// fn clip(values: Disjoint<u32>) {
///     for (_, value) in values {
///         *value = LIMIT.min(*value);
///     }
/// }
///
/// fn main() -> hipr::Result<()> {
///     let gpu = Device::best()?;
///     let mut values = gpu.upload(&[3, 30])?;
///     clip(&mut values).launch(&gpu)?;
///     assert_eq!(values.to_vec()?, [3, LIMIT]);
///     Ok(())
/// }
/// ```
pub use hipr_macros::device;
/// Builds the generic kernels of other crates for the types that this crate launches them with:
/// `hipr::find_instances!();`, anywhere in the crate.
///
/// A [`closure!`], a [`device`] item and a generic kernel without `instances(..)` each do the same. A crate that has none
/// of those gives hipr no chance to compile anything, and the linker's error then asks for this line.
pub use hipr_macros::find_instances;
/// Adds an instance to another crate's kernel that has `instances(..)`: `instantiate!(library::scale<Metres>);`.
///
/// Put the call in the [`module`] that defines the types. The library must be a device dependency, and at least one of
/// the types must be this crate's. The library's own launcher then accepts those types.
pub use hipr_macros::instantiate;
/// Compiles a function for every device. On the host, the function's name becomes that of its launcher, which returns a
/// [`Launch`].
///
/// | Parameter | The host passes | A thread may |
/// |---|---|---|
/// | a [`DeviceCopy`](trait@DeviceCopy) value | the value | read it |
/// | `&[T]` | `&Buffer<T>` or a view | read anywhere |
/// | [`Slice2d<T>`], [`Slice3d<T>`] | a [`View2d`], a [`View3d`] | read anywhere, by coordinates |
/// | [`Disjoint<T>`], [`Disjoint2d<T>`], [`Disjoint3d<T>`] | `&mut Buffer<T>` or a view | hold `&mut` to its own elements |
/// | [`DisjointRows<T, G>`], [`PerRow<T, G>`] | a [`ViewMut2d`]; `&mut Buffer<T>` or a view | write its share of its group's rows |
/// | [`Cells<T>`] | `&mut Buffer<T>` or a view | get, set and use atomics anywhere |
/// | [`Cells2d<T>`], [`Cells3d<T>`] | a [`ViewMut2d`]; that or a [`ViewMut3d`] | do the same, by coordinates |
/// | an array or an `Option` of one of those views | an array or an `Option` of what the view takes | use each |
/// | [`Zip<C>`](zip::Zip) | a view, a range of indices or a tuple of those | visit its own rows |
/// | [`Shared<T, N>`], [`Shared2d<T, W, H>`], [`SharedSlice<T>`] | nothing; nothing; a length | get, set and use atomics in its block's shared memory |
/// | `Surface2d<P>`, `SurfaceMut2d<P>` and the other [surfaces](surface) | `&Array2d<P>`, `&mut Array2d<P>` | read texels; read and write them |
/// | [`Plane<P>`](surface::Plane), `PlaneMut<P>` | a 2D array, or a [`Region`] or [`RegionMut`] of one or of a buffer | read texels; read and write them |
/// | `Texture2d<P>`, `Mipmap2d<P>` and the other [textures](texture) | `&Array2d<P>`; `&[Array2d<P>]` | sample anywhere |
/// | [`Matrices<T>`](matrix::Matrices), [`Pipeline`](matrix::Pipeline) | a [`View2d`] or a [`View3d`]; nothing | multiply [matrices](matrix) with its block |
/// | [`Grid`], [`MultiGrid`] | nothing | synchronise the grid; the grids of several devices |
/// | [`CommonCells<T>`] | a [`CommonView`] | get and set anywhere, as other devices do |
/// | `impl Fn(..)`, or a type parameter with an `Fn` bound | a [`closure!`] | call it |
/// | a [`KernelArgs`] struct | its `Args` struct | use its fields |
/// | `*const T`, `*mut T` | a device pointer | only in an `unsafe fn`, whose launcher is `unsafe` too |
///
/// | Option | Meaning |
/// |---|---|
/// | `block = 128`, `block = (32, 8)` | The threads in a block, as constants. The default is 256 |
/// | `min_blocks = 2` | Uses few enough registers for this many blocks to share a multiprocessor, as `__launch_bounds__` does |
/// | `fma` | Lets a GPU fuse a multiplication and an addition into one operation with one rounding, in all that the kernel calls |
/// | `uninit_shared` | Leaves out the filling of shared memory with zeros |
/// | `instances(<f32, 4>, <f64, 2>)` | Builds a generic kernel for these arguments, and makes launching another a compile error. Without it, the build finds the instances |
/// | `unsafe(stack = 4096)` | Allows recursion and indirect calls, on your word that they fit in this many bytes |
///
/// A kernel sees the [`prelude`], the crate's [`device`] items and [`module`]s, and the crates listed in `Cargo.toml` as
/// `[package.metadata.hipr] device-dependencies = [..]`.
pub use hipr_macros::kernel;
/// Compiles an inline module for every device, so that its kernels can share functions, types, traits, constants and
/// macros. The host sees the same items.
///
/// It may use other modules and [`device`] items too. The only `cfg`s it may
/// test are `feature` and `debug_assertions`, and `test` on a child module. For a module in its own file
/// use [`module_file!`]. [`KernelArgs`] has an example.
pub use hipr_macros::module;
/// Makes the file that contains this call a [`module`]: `hipr::module_file!();`.
///
/// The file's child modules are part of it.
pub use hipr_macros::module_file;
/// Prints a line from a kernel, with the syntax of std's `println!` and any [`Printable`] values.
///
/// A kernel that uses the [`prelude`] can write plain `println!`. A GPU sends the values to the host, which
/// formats and prints them when it next waits for that launch. Lines stay whole, and each thread's stay in
/// order. A stream holds 1 MiB of them between waits, and says on standard error if it had to drop some.
/// The CPU device prints at once.
pub use hipr_macros::println;
#[cfg(not(hipr_device))]
pub use runtime::*;

/// What most programs and their kernels use.
pub mod prelude {
    pub use hipr_kernels::prelude::*;
    pub use hipr_macros::{DeviceCopy, KernelArgs, kernel};
    // This passes its input to `hipr::println!`. The prelude of a GPU's `std` has the same macro, so the two do not clash.
    #[cfg(hipr_device)]
    pub use hipr_sysroot::println;

    pub use crate::Closure;
    #[cfg(not(hipr_device))]
    pub use crate::runtime::prelude::*;
}
