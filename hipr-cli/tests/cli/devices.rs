use crate::{assert_has, failure, hipr, output};

/// The words in the row of the device that programs would choose.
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
