//! Tests of `hipr devices`.

use std::fs;
use std::process::Command;

use crate::{assert_has, failure, hipr, output};

/// Runs `hipr devices` with `HIPR_DEVICE` set to `device`, and returns the words of the row that is marked as chosen.
fn chosen(device: &str) -> Vec<String> {
    let list = output(hipr(["devices"]).env("HIPR_DEVICE", device));
    let marked: Vec<_> = list.lines().filter_map(|line| line.strip_prefix("* ")).collect();
    assert_eq!(marked.len(), 1, "{list}");
    marked[0].split_whitespace().map(str::to_owned).collect()
}

#[test]
fn the_chosen_device_is_marked() {
    assert_eq!(chosen("cpu").iter().rev().nth(3).unwrap(), "32");
    assert_eq!(chosen("cpu:wave64").iter().rev().nth(3).unwrap(), "64");
}

#[test]
fn each_listed_name_opens_its_device() {
    let row = chosen("cpu:wave64");
    assert_eq!(chosen(&row[0]), row);
}

#[test]
fn a_wrong_choice_fails_after_the_list() {
    let printed = failure(hipr(["devices"]).env("HIPR_DEVICE", "abacus"));
    assert_has(&printed, "  cpu");
    assert_has(&printed, "cannot open `abacus`");
}

#[test]
#[cfg(feature = "sim")]
fn a_simulated_gpu_is_listed_when_chosen() {
    let row = chosen("sim:gfx942");
    assert!(row.contains(&"gfx942".to_owned()) && row.iter().rev().nth(3).unwrap() == "64", "{row:?}");
    assert_eq!(chosen(&row[0]), row);
}

/// Builds the mock HIP library in `data/hip.c` with a GPU that reports `wave_size`, and passes `check` a `hipr devices`
/// command that loads it.
fn over_a_mock_of_hip(wave_size: u32, check: impl FnOnce(&mut Command)) {
    macro_rules! names {
        ($(fn $name:ident $arguments:tt -> $result:ty;)*) => { [$(stringify!($name)),*] };
    }
    let folder = tempfile::tempdir().unwrap();
    let [rest, library] = ["rest.c", "libamdhip64.so"].map(|name| folder.path().join(name));
    // Listing devices calls only the functions in `hip.c`, but the library must export all the others to be loaded.
    let stubs =
        hip_sys::with_functions!(names).map(|name| format!("__attribute__((weak)) int {name}() {{ return 1; }}\n"));
    fs::write(&rest, stubs.concat()).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", &format!("-DWAVE_SIZE={wave_size}"), "-o"]).args([&library, &rest]);
    output(cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/data/hip.c")));
    check(hipr(["devices"]).env("HIPR_HIP_LIBRARY", &library));
}

#[test]
fn of_hips_two_layouts_of_properties_the_newer_is_read() {
    over_a_mock_of_hip(64, |devices| {
        let list = output(devices);
        let row: Vec<_> = list.lines().find(|line| line.contains("hip:0")).unwrap().split_whitespace().collect();
        assert_eq!(row[..8], ["hip:0", "Mock", "discrete", "gfx90a", "64.0", "GiB", "0", "64"]);
    });
}

#[test]
fn a_gpu_whose_waves_are_not_those_of_its_code_is_refused() {
    over_a_mock_of_hip(32, |devices| {
        let printed = failure(devices.env("HIPR_DEVICE", "hip"));
        assert_has(&printed, "it reports waves of 32, and code for gfx90a has waves of 64");
    });
}
