//! Tests of `hipr inspect`. The command inspects its own executable, which holds the kernel of `hipr doctor`.

use std::fs;
use std::path::Path;
use std::process::Command;

use hipr_target::{Target, Vendor};

use crate::{assert_has, failure, hipr, output};

const PROGRAM: &str = env!("CARGO_BIN_EXE_hipr");

fn inspect(file: impl AsRef<Path>) -> Command {
    let mut command = hipr(["inspect"]);
    command.arg(file.as_ref());
    command
}

/// Returns the targets that the `hipr` command was built for, and reports a skip if there are none.
fn targets() -> Vec<Target> {
    let targets = hipr_compiler::selected_targets().unwrap();
    if targets.is_empty() {
        hipr_skip::skip_part("HIPR_TARGETS is empty");
    }
    targets
}

/// Finds the row of `list` for `hipr doctor`'s kernel on `target`, and returns its words.
fn row(list: &str, target: &Target) -> Vec<String> {
    let mut rows = list.lines().map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
    rows.find(|row| row.starts_with(&["reverse_blocks", target.name].map(str::to_owned))).expect(list)
}

#[test]
fn each_target_has_a_row_and_assembly() {
    for target in targets() {
        let text = output(inspect(PROGRAM).args(["--asm", "--kernel", "reverse_b", "--target", target.name]));
        let row = row(&text, &target);
        // The kernel has blocks of 256 threads, and 256 `u32`s of shared memory.
        assert_eq!([&row[2], &row[3], &row[6], &row[7]], ["256x1x1", &target.wave_size.to_string(), "1024", "0"]);
        assert_eq!(text.matches("\n// reverse_blocks for ").count(), 1);
        if target.vendor() == Vendor::Amd {
            assert!(row[4..6].iter().all(|count| (1..128).contains(&count.parse::<u32>().unwrap())), "{row:?}");
            assert_has(&text, "s_barrier");
            assert_has(&text, "s_endpgm");
        } else {
            assert_has(&text, "st.global");
        }
    }
}

#[test]
fn extracted_files_hold_the_same_kernels_until_they_are_cut() {
    let folder = tempfile::tempdir().unwrap();
    for target in targets() {
        let mut command = inspect(PROGRAM);
        let list = output(
            command.args(["--kernel", "reverse_blocks", "--target", target.name, "--extract"]).arg(folder.path()),
        );
        let extension = if target.vendor() == Vendor::Amd { "hsaco" } else { "ptx" };
        let file = folder.path().join(format!("reverse_blocks.{}.{extension}", target.name));
        assert_eq!(row(&output(&mut inspect(&file)), &target), row(&list, &target));

        let code = fs::read(&file).unwrap();
        let entry = memchr::memmem::find(&code, b".entry").unwrap_or(code.len() / 2);
        fs::write(&file, &code[..entry + 100]).unwrap();
        assert_has(&failure(&mut inspect(&file)), "truncated");
    }
}

#[test]
fn a_filter_that_matches_nothing_lists_the_choices() {
    if let Some(target) = targets().first() {
        assert_has(&failure(inspect(PROGRAM).args(["--target", "gfx1"])), &format!("only for {}", target.name));
        assert_has(&failure(inspect(PROGRAM).args(["--kernel", "no such"])), "reverse_blocks");
    }
}

#[test]
fn other_files_get_a_reason() {
    let folder = tempfile::tempdir().unwrap();
    let (program, shell) = (fs::read(PROGRAM).unwrap(), fs::read("/bin/sh").unwrap());
    let framed =
        |len: u64, code: &[u8]| [&shell[..], b"hiprimg1gfx942\0\0\0\0\0\0\0\0\0\0", &len.to_le_bytes(), code].concat();
    for (bytes, reason) in [
        (&b""[..], "is not a Linux program"),
        (b"GIF89a", "is not a Linux program"),
        (&program[..10], "truncated"),
        (&program[..program.len() / 2], "truncated"),
        (&program[..program.len() - 1], "truncated"),
        (&shell, "has no GPU code"),
        (&framed(u64::MAX, b"abc"), "claims 18446744073709551615 bytes, and 3 follow"),
        (&framed(5, b"\x7fELF\x02"), "the gfx942 image at byte"),
        (b".target ../up\n.visible .entry a()\n{\n}", "is not a target"),
    ] {
        let file = folder.path().join("file");
        fs::write(&file, bytes).unwrap();
        assert_has(&failure(&mut inspect(&file)), reason);
    }
    assert_has(&failure(&mut inspect(&folder)), "is not a file");
    assert_has(&failure(&mut inspect(folder.path().join("missing"))), "No such file");
}

/// From LLVM 23 a code object spells its target `amdgcn-amd-amdhsa-unknown-gfx942`.
#[test]
fn a_code_object_from_llvm_23_is_found_by_its_target_and_loads_on_the_simulator() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/llvm23.gfx942.hsaco");
    assert_has(&output(inspect(&file).args(["--target", "gfx942", "--asm"])), "// fails for gfx942");
    #[cfg(feature = "sim")]
    {
        let gpu = hipr::Device::open("sim:gfx942").unwrap();
        // SAFETY: the code object is well formed.
        unsafe { gpu.load(&fs::read(file).unwrap()) }.unwrap().kernel("fails").unwrap();
    }
}
