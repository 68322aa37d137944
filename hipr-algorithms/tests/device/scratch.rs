//! Checks the AMD code of the kernels that this program holds.

use std::{env, fs};

use hipr::Vendor;
use hipr::sim::CodeObject;

#[test]
fn no_kernel_uses_scratch_on_amd() {
    let program = fs::read(env::current_exe().unwrap()).unwrap();
    let (mut kernels, mut with_scratch) = (0, Vec::new());
    for image in hipr_suite::embedded_images(&program).filter(|image| image.target.vendor() == Vendor::Amd) {
        for kernel in CodeObject::parse(image.code).unwrap().kernels() {
            kernels += 1;
            if kernel.scratch_bytes > 0 {
                with_scratch.push(format!("{} on {}: {}", kernel.name, image.target.name, kernel.scratch_bytes));
            }
        }
    }
    if kernels == 0 {
        hipr_suite::skip("no AMD target was built");
    }
    assert!(with_scratch.is_empty(), "{with_scratch:#?}");
}
