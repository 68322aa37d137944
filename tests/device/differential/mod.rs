//! Compares a few of the random kernels of `cargo xtask fuzz` with the host. `tests/support/build.rs` generates them
//! when the tests are built.

use hipr::{Device, Result};

include!(concat!(env!("OUT_DIR"), "/differential.rs"));

#[test]
fn random_kernels_agree_with_the_host() -> Result<()> {
    let gpu = Device::best()?;
    for case in CASES {
        if let Some(finding) = case.check(&gpu)? {
            panic!("seed {}, in {}/differential.rs: {finding}", case.seed, env!("OUT_DIR"));
        }
    }
    Ok(())
}
