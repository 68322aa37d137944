//! Tests of builds whose sources are vendored, with nothing in Cargo's home.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::project::{Project, ROOT, Run, images_in, package, storing};

/// The program. It has a kernel of its own, and uses one of each library.
const MAIN: &str = "use hipr::prelude::*;
    #[kernel]
    fn cast(out: Cells<u32>) { out.set(0, bytemuck::cast(1.0f32)); }
    fn main() -> hipr::Result<()> {
        let gpu = Device::best()?;
        let mut out = gpu.zeros::<u32>(3)?;
        cast(&mut out).blocks(1).launch(&gpu)?;
        inside::store(out.slice_mut(1..)?).blocks(1).launch(&gpu)?;
        outside::store(out.slice_mut(2..)?).blocks(1).launch(&gpu)?;
        print!(\"{:x?}\", out.to_vec()?);
        Ok(())
    }";

/// Writes a library with one kernel, which stores `value`.
fn write_library(folder: &Path, name: &str, value: &str) {
    let manifest = format!("{}[dependencies]\nhipr = \"*\"\nbytemuck = \"1\"\n", package(name));
    fs::create_dir_all(folder.join("src")).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest + "[package.metadata.hipr]\ndevice-dependencies = [\"bytemuck\"]")
        .unwrap();
    fs::write(folder.join("src/lib.rs"), storing(value)).unwrap();
}

#[test]
fn kernels_build_in_the_project_in_its_vendored_sources_and_outside_it() {
    let elsewhere = tempfile::tempdir().unwrap();
    let [outside, home] = ["outside", "home"].map(|name| elsewhere.path().join(name));
    // Cargo keeps a clone for every URL that it has seen, so the repository has the same path in every run.
    let inside = Path::new(env!("CARGO_TARGET_TMPDIR")).join("inside");
    _ = fs::remove_dir_all(&inside);
    write_library(&inside, "inside", "2");
    // This one needs `std`, whose own dependencies must come from the vendored sources too.
    write_library(&outside, "outside", "std::cmp::max(1, 3)");
    for arguments in ["init", "add .", "-c user.name=test -c user.email= -c commit.gpgsign=false commit -m inside"] {
        Command::new("git").current_dir(&inside).args(arguments.split(' ')).succeeds();
    }
    let hipr = Path::new(ROOT).join("hipr");
    let project = Project::with_manifest(&format!(
        "{}[workspace]\n[dependencies]
        hipr = \"*\"
        bytemuck = \"1\"
        inside = {{ git = \"file://{}\" }}
        outside = {{ path = {outside:?} }}
        host-only = {{ path = \"host-only\" }}
        [patch.crates-io]\nhipr = {{ path = {hipr:?} }}
        [package.metadata.hipr]\ndevice-dependencies = [\"bytemuck\"]",
        package("vendored"),
        inside.display()
    ));
    let bytemuck = "[dependencies]\nbytemuck = { version = \"1\", features = [\"extern_crate_alloc\"] }";
    project.write("host-only/Cargo.toml", &(package("host-only") + bytemuck)).write("host-only/src/lib.rs", "");
    project.write("src/main.rs", MAIN);
    let sources = project.cargo("vendor").env_remove("CARGO_NET_OFFLINE").succeeds();

    let run = |arguments: &str| {
        let mut cargo = project.cargo(arguments);
        cargo.env("CARGO_HOME", &home).env("CARGO_TARGET_DIR", elsewhere.path().join("target"));
        // The simulator would double the time of this build. Its absence is made up for by looking for the images.
        cargo.env("HIPR_CACHE", elsewhere.path().join("cache")).env("HIPR_DEVICE", "cpu");
        assert_eq!(cargo.succeeds(), "[3f800000, 2, 3]");
        let program = fs::read(elsewhere.path().join("target/debug/vendored")).unwrap();
        assert_eq!(hipr_suite::embedded_images(&program).count(), 3);
        assert!(images_in(&program).keys().eq(["gfx1100"]));
    };
    project.write(".cargo/config.toml", &sources);
    run("run");
    // The vendored sources have a space in their paths, as does a file that rand_core includes. That must not make Cargo
    // rebuild them, and with them the kernel library.
    let built_at = || {
        let mut find = Command::new("find");
        find.arg(elsewhere.path().join("cache/cargo"))
            .args(["-name", "libhipr_kernels-*.rlib", "-printf", "%T@"])
            .succeeds()
    };
    let first = built_at();

    fs::rename(project.path(".cargo"), project.path("settings")).unwrap();
    fs::remove_dir_all(elsewhere.path().join("cache/dependencies")).unwrap();
    fs::remove_dir_all(elsewhere.path().join("cache/images")).unwrap();
    run("--config settings/config.toml run");
    assert!(!first.is_empty() && built_at() == first, "a library was built again");
}
