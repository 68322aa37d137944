//! Helpers that the examples, tests and benchmarks share.

pub mod mock_cuda;
mod random;
pub mod twins;

pub use hipr_skip::{skip, skip_part};
use hipr_target::Image;
pub use random::Random;

/// Returns the images that a program or a library embeds, given the bytes of its file.
pub fn embedded_images(file: &[u8]) -> impl Iterator<Item = Image<'_>> {
    memchr::memmem::find_iter(file, Image::MAGIC).filter_map(|start| Image::read(&file[start..]).ok())
}

/// Whether `device` is a real GPU. Only there are large tests quick, and does work take time while the host goes on.
///
/// An emulator behind a real driver looks like hardware. Set `HIPR_TEST_EMULATED=1` to make this return `false` there.
pub fn is_hardware(device: &hipr::Device) -> bool {
    let hipr::Properties { kind, id, .. } = device.properties();
    *kind != hipr::DeviceKind::Cpu && !id.starts_with("sim") && std::env::var_os("HIPR_TEST_EMULATED").is_none()
}
