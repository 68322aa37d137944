//! Runs some of the device tests on kernels that are compiled as in a release build, which gives them compact entries and
//! leaves the bounds passes other loops. On gfx1100 these need the `panic_operands` workaround.

use crate::project::{Project, Run};

#[test]
fn bad_indexes_and_the_shapes_of_outputs_are_as_in_a_debug_build() {
    let project = Project::unchecked("release-kernels", "");
    project.write("src/lib.rs", "#![cfg(test)]\nmod bounds;\nmod shapes;");
    project.write("src/bounds.rs", include_str!("../device/bounds.rs"));
    project.write("src/shapes.rs", include_str!("../device/shapes.rs"));
    for target in ["gfx942", "gfx1100"] {
        let mut test = project.cargo("test --lib");
        let report = test.env("HIPR_TARGETS", "gfx942,gfx1100").env("HIPR_DEVICE", format!("sim:{target}")).succeeds();
        assert!(report.contains("test bounds::") && report.contains("test shapes::"), "{report}");
    }
}
