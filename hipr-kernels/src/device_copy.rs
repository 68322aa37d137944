//! Values that mean the same on the host and on a device.

use crate::abi::Layout;

/// A value that can be copied to a device byte for byte.
///
/// Every [`bytemuck::Pod`] type implements it, as do `bool`, `char` and the `NonZero` integers. Derive it for structs
/// and enums that are made of such types, and of arrays, tuples and `Option`s of them.
///
/// # Safety
///
/// The type must hold no pointer, reference or interior mutability, and its layout must not depend
/// on the target. The derive checks all of this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be copied to a device",
    label = "not `DeviceCopy`",
    note = "numbers, `bool`, `bytemuck::Pod` types and types with `#[derive(DeviceCopy)]` can be; \
            pointers, references and types that own memory cannot",
    note = "for a type of another crate, turn on that crate's `bytemuck` feature, as in \
            `glam = {{ version = \"..\", features = [\"bytemuck\"] }}`"
)]
pub unsafe trait DeviceCopy: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const LAYOUT: Layout = Layout::of::<Self>();

    /// Whether a write that stops halfway can leave an invalid value.
    #[doc(hidden)]
    const CAN_TEAR: bool = size_of::<Self>() > 1;
}

// `NoUninit` covers bytemuck's `Pod` types plus `bool`, `char` and `NonZero`. A blanket impl over `Pod` would rule out
// separate impls for those three, since bytemuck might one day make them `Pod`.
// SAFETY: `NoUninit` rules out pointers, interior mutability and padding, and demands a fixed `repr`. A `cfg` in a
// device dependency could still define the type twice, so the device build compares the two definitions.
#[diagnostic::do_not_recommend]
unsafe impl<T: bytemuck::NoUninit + Send + Sync> DeviceCopy for T {
    const LAYOUT: Layout = Layout::without_padding::<T>();

    // A type with no padding that has an invalid bit pattern uses one for `None`, so its `Option` is no larger.
    const CAN_TEAR: bool = size_of::<T>() > 1 && size_of::<Option<T>>() == size_of::<T>();
}
