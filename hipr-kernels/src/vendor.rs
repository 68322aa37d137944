//! Whose GPU a kernel is running on.

pub use hipr_target::Vendor;

/// The maker of the GPU that runs the calling kernel, or `None` on the CPU. It is a constant in the code for each GPU.
///
/// With [`wave_size`](crate::wave_size), it lets a kernel choose the sizes that suit a family of GPU. The host gets the same
/// answer from `Properties::vendor`.
///
/// ```
/// use hipr_kernels::{Vendor, vendor};
///
/// let items_for_each_thread = if vendor() == Some(Vendor::Nvidia) { 20 } else { 16 };
/// assert_eq!(items_for_each_thread, 16);
/// ```
#[inline(always)]
pub fn vendor() -> Option<Vendor> {
    crate::platform::VENDOR
}
