//! Tests of the build's caches: an edit rebuilds every image that it affects, and no other.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::project::{Project, Run, printing, storing, tool};

#[test]
fn switching_targets_gives_each_its_own_image_and_the_same_one_again() {
    let project = Project::new("switching", "");
    project.write("src/lib.rs", &storing("core::cmp::max(wave_size(), out.len()) as u32"));
    let build = |target| project.cargo("build").env("HIPR_TARGETS", target).images();
    let (first, second) = (build("gfx90a"), build("gfx1100"));
    // Asking for a dump makes the compiler run again.
    let third = project.cargo("build").env("HIPR_TARGETS", "gfx90a").env("HIPR_DUMP", project.path("")).images();
    // The low byte of an ELF file's flags is the processor, numbered as in LLVM's AMDGPU guide.
    for (images, target, number) in [(&first, "gfx90a", 0x3f), (&second, "gfx1100", 0x41)] {
        assert!(images.keys().eq([target]));
        assert_eq!(images[target][48], number);
    }
    assert!(first == third);
}

#[test]
fn included_files_and_variables_are_never_stale() {
    let project = Project::new("including", "");
    let value = r#"include!("hundreds.txt") + env!("TENS").len() as u32 * 10 + file!().len() as u32 % 10"#;
    project.write("src/main.rs", &printing(value)).write("src/hundreds.txt", "100");
    assert_eq!(project.cargo("run").env("TENS", "x").succeeds(), "111");
    project.write("src/hundreds.txt", "200");
    assert_eq!(project.cargo("run").env("TENS", "x").succeeds(), "211");
    assert_eq!(project.cargo("run").env("TENS", "xyz").succeeds(), "231");
}

#[test]
fn a_module_in_its_own_files_is_never_stale_and_panics_with_their_paths() {
    let project = Project::new("own-files", "");
    let main = printing("0").replace("#[kernel]\npub fn store", "#[allow(unused)] fn unused");
    project.write("src/main.rs", &(main + "mod gpu;\nuse gpu::store;"));
    project.write("src/gpu.rs", &format!("hipr::module_file!();\nmod child;\n{}", storing("child::value()")));
    project.write("src/gpu/child.rs", "pub fn value() -> u32 {\n    1\n}");
    assert_eq!(project.cargo("run").succeeds(), "1");
    project.edit("src/gpu/child.rs", "1", "None.expect(\"no value\")");
    let error = project.cargo("run").fails();
    assert!(error.contains("panicked at src/gpu/child.rs:2,") && error.contains("no value"), "{error}");
}

/// rustc uses absolute paths for the files of a crate outside the workspace, as it does for those of a downloaded
/// crate.
#[test]
fn a_module_file_outside_the_workspace_builds_and_is_never_stale() {
    let library = Project::new("far-library", "");
    library
        .write("src/lib.rs", "pub mod gpu;")
        .write("src/gpu.rs", &format!("hipr::module_file!();\n{}", storing("41")));
    let project = Project::new("far-user", &format!("far-library = {{ path = {:?} }}", library.path("")));
    let main = printing("0").replace("#[kernel]\npub fn store", "#[allow(unused)] fn unused");
    project.write("src/main.rs", &(main + "use far_library::gpu::store;"));
    assert_eq!(project.cargo("run").succeeds(), "41");
    library.edit("src/gpu.rs", "41", "42");
    assert_eq!(project.cargo("run").succeeds(), "42");
}

#[test]
fn editing_host_code_does_no_device_build_and_editing_nothing_does_no_build() {
    let project = Project::new("host-edits", "");
    // The process ID makes this image differ from any that is already in the cache.
    project.write("src/lib.rs", &storing(&format!("{} + 0x4000_0000", std::process::id())));
    let build = || {
        let artifact = project.cargo("build").artifacts().pop().unwrap();
        let rule = fs::read_to_string(artifact["filenames"][0].as_str().unwrap().replace(".rlib", ".d")).unwrap();
        let image = rule
            .replace("\\ ", "\0")
            .split_whitespace()
            .find(|file| file.ends_with("/gfx1100"))
            .unwrap()
            .replace('\0', " ");
        let file = fs::metadata(image).unwrap();
        (artifact["fresh"] == true, (file.ctime(), file.ctime_nsec()))
    };
    let (_, written) = build();
    assert_eq!(build(), (true, written));
    project.edit("src/lib.rs", "#[kernel]", "pub fn above_the_kernel() {}\n\n#[kernel]");
    assert_eq!(build(), (false, written));
}

#[test]
fn sccache_sees_a_change_of_target() {
    let Some(sccache) = tool("sccache") else { return };
    let project = Project::new("under-sccache", "");
    project.write("src/lib.rs", &storing("1"));
    // Build hipr itself first, without the sccache server.
    project.cargo("build").succeeds();
    let server = [("SCCACHE_DIR", project.path("sccache")), ("SCCACHE_SERVER_UDS", project.path("socket"))];
    let build = |target| {
        let mut cargo = project.cargo("build");
        cargo.env("RUSTC_WRAPPER", &sccache).envs(server.clone()).env("SCCACHE_IDLE_TIMEOUT", "120");
        cargo.env("HIPR_TARGETS", target).images().into_keys().collect::<Vec<_>>()
    };
    let targets = ["gfx90a", "gfx1100", "gfx90a"];
    let built = targets.map(build);
    let statistics = Command::new(&sccache).arg("--stop-server").envs(server.clone()).succeeds();
    assert_eq!(built, targets.map(|target| [target]));
    let hits = statistics.lines().find_map(|line| line.strip_prefix("Cache hits  "));
    assert_ne!(hits.unwrap().trim(), "0", "sccache took no part:\n{statistics}");
}
