//! Tests that popular crates work in kernels as `cargo add` gives them.

use crate::project::{Project, Run};

const CRATES: [(&str, &str); 8] = [
    ("arrayvec", "0.7.9"),
    ("itertools", "0.16.0"),
    ("nalgebra", "0.35.0"),
    ("num-complex", "0.4.6"),
    ("palette", "0.7.7"),
    ("rand", "0.10.5"),
    ("rand_distr", "0.6.0"),
    ("sha2", "0.11.3"),
];

#[test]
fn popular_crates_work_with_their_default_features() {
    let dependencies = CRATES.map(|(name, version)| format!("{name} = \"={version}\"\n")).concat();
    let names = CRATES.map(|(name, _)| name);
    let project =
        Project::new("popular", &format!("{dependencies}[package.metadata.hipr]\ndevice-dependencies = {names:?}"));
    project.write("src/main.rs", include_str!("programs/crates.rs"));
    for processor in ["gfx942", "gfx1100"] {
        let mut cargo = project.cargo("run");
        cargo.env_remove("CARGO_NET_OFFLINE").env("HIPR_TARGETS", "gfx942,gfx1100,sm_70");
        assert_eq!(cargo.env("HIPR_DEVICE", format!("sim:{processor}")).succeeds(), processor);
    }
}
