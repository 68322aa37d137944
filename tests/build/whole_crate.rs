//! Tests of kernels that need more than one module: what the build finds, what it refuses, and what it costs.

use crate::agreement::assert_errors;
use crate::project::{Project, Run, assert_says, hipr, package, storing};

#[test]
fn an_unmarked_item_is_an_error_that_says_what_to_mark() {
    assert_errors(&Project::new("unmarked", ""), include_str!("programs/unmarked.rs"));
}

/// A library with a generic kernel whose parameter has a type from glam, which only the library lists.
const SHAPES: &str = "use hipr::prelude::*;
    pub use glam::Vec3 as Point;
    #[hipr::device]
    pub struct Guard(pub f32);
    impl Drop for Guard { fn drop(&mut self) { panic!() } }
    #[kernel]
    pub fn apply<T: DeviceCopy>(f: impl Fn(T) -> T, values: Disjoint<T>) {
        values.into_iter().for_each(|(_, value)| *value = f(*value));
    }
    #[kernel]
    fn fill<T: DeviceCopy>(value: T, values: Disjoint<T>) {
        values.into_iter().for_each(|(_, old)| *old = value);
    }
    pub fn filled<T: DeviceCopy + Default>(value: T) -> T {
        let gpu = Device::best().unwrap();
        let mut values = gpu.upload(&[T::default()]).unwrap();
        fill(value, &mut values).launch(&gpu).unwrap();
        values.to_vec().unwrap()[0]
    }";

fn with_shapes(name: &str, rest: &str) -> Project {
    let project = Project::new(name, &format!("shapes = {{ path = \"shapes\" }}\n{rest}"));
    let glam = "glam = { version = \"*\", features = [\"bytemuck\"] }\n";
    let listed = "[package.metadata.hipr]\ndevice-dependencies = [\"glam\"]";
    project.write("shapes/Cargo.toml", &format!("{}[dependencies]\n{}{glam}{listed}", package("shapes"), hipr()));
    project.write("shapes/src/lib.rs", SHAPES);
    project
}

#[test]
fn a_crate_with_no_macro_fails_to_link_until_it_asks_for_its_instances() {
    let project = with_shapes("no-macro", "");
    project.write("src/main.rs", "fn main() { print!(\"{}\", shapes::filled(shapes::Point::Y)); } //");
    assert_says(&project.cargo("build").fails(), &["undefined", "Add `hipr::find_instances!();` to that crate"]);
    project.edit("src/main.rs", "//", "hipr::find_instances!();");
    assert_eq!(project.cargo("run").succeeds(), "[0, 1, 0]");
}

#[test]
fn an_edit_to_a_closure_or_to_a_library_is_built_and_compared() {
    let project = with_shapes("edited", "");
    let main = "fn main() -> hipr::Result<()> {
        let gpu = hipr::Device::best()?;
        let mut points = gpu.upload(&[shapes::Point::X])?;
        shapes::apply(hipr::closure!(|point: shapes::Point| point * 2.0), &mut points).launch(&gpu)?;
        print!(\"{}\", points.to_vec()?[0].x);
        Ok(())
    }";
    assert_eq!(project.write("src/main.rs", main).cargo("run").succeeds(), "2");
    project.edit("src/main.rs", "2.0", "3.0");
    assert_eq!(project.cargo("run").succeeds(), "3");
    project.edit("shapes/src/lib.rs", "f(*value)", "f(f(*value))");
    assert_eq!(project.cargo("run").succeeds(), "9");
    project.edit("src/main.rs", "3.0", "shapes::Guard(3.0).0");
    assert_says(&project.cargo("build").fails(), &["would not run the `Drop` of `Guard` at shapes/src/lib.rs:5"]);
}

/// A program that launches a generic kernel with a value of `TYPE`, and a closure whose body is `BODY`.
const LAUNCH: &str = "use hipr::prelude::*;
    #[kernel]
    fn call<T: DeviceCopy>(value: T, f: impl Fn(T) -> u32, out: Cells<u32>) { out.set(0, f(value)) }
    #[derive(Clone, Copy, Default, DeviceCopy)]
    struct Unmarked(u32);
    #[hipr::device]
    #[derive(Clone, Copy, Default, DeviceCopy)]
    #[repr(C)]
    struct Wide(u8, u128);
    #[hipr::device]
    trait Size: Sized { fn size(self) -> u32 { 1 } }
    #[hipr::device]
    impl Size for Wide {}
    impl Wide { fn size(self) -> u32 { 2 } }
    fn main() {
        let gpu = Device::best().unwrap();
        let f = hipr::closure!(|value: TYPE| BODY);
        call(TYPE::default(), f, &mut gpu.zeros(1).unwrap()).blocks(1).launch(&gpu).unwrap();
    }";

#[test]
fn a_found_instance_is_refused_for_what_a_listed_one_would_be() {
    let project = Project::new("refused-instance", "");
    for (ty, body, parts) in [
        ("Unmarked", "value.0", ["`Unmarked` is not compiled for the GPU", "`struct Unmarked`"]),
        ("Wide", "value.0.into()", ["parameter 1 of kernel `call<", "laid out differently on AMD"]),
        ("Wide", "value.size()", ["src/main.rs:17:", "would compile this closure differently"]),
        ("u32", "vec![1; value as usize].into_iter().rev().sum()", ["kernel `call<u32, a closure in", "needs a heap"]),
    ] {
        project.write("src/main.rs", &LAUNCH.replace("TYPE", ty).replace("BODY", body));
        assert_says(&project.cargo("build --message-format=short").fails(), &parts);
    }
}

#[test]
fn only_a_real_build_of_a_crate_that_needs_it_writes_a_slice() {
    let project = Project::new("no-slice", "");
    let dumps_slice = |command: &str| {
        let folder = tempfile::tempdir().unwrap();
        project.cargo(command).env("HIPR_DUMP", folder.path()).succeeds();
        folder.path().join("no_slice.rs").exists()
    };
    project.write("src/lib.rs", &storing("1"));
    assert!(!dumps_slice("build"));
    project.write("src/lib.rs", &(storing("ONE") + "#[hipr::device] const ONE: u32 = 1;"));
    assert!(!dumps_slice("check") && dumps_slice("build"));
}

/// rustdoc gives such a doctest to rustc on its standard input, so nothing can read it again.
#[test]
fn a_doctest_that_is_compiled_alone_runs_its_closures_on_the_cpu() {
    let project = with_shapes("lone-doctest", "");
    let source = "//! ```standalone_crate
        //! let gpu = hipr::Device::best().unwrap();
        //! let mut values = gpu.upload(&[2]).unwrap();
        //! shapes::apply(hipr::closure!(|x: i32| -x), &mut values).launch(&gpu).unwrap();
        //! assert_eq!(values.to_vec().unwrap(), [-2]);
        //! ```";
    let report = project.write("src/lib.rs", source).cargo("test --doc").env_remove("HIPR_DEVICE").succeeds();
    assert_says(&report, &["1 passed"]);
}
