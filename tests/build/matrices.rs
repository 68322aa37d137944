//! Tests of what the compiler adds for matrix units: more images, and the votes and checks that keep waves whole.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use crate::codegen::section;
use crate::project::{Project, Run, assert_says};

const AMD: &str = "gfx1100";
const PTX: &str = "sm_80";

/// The optimised IR of `programs/votes.rs` for [`AMD`], its PTX, and the IR of that.
static DUMPS: LazyLock<[String; 3]> = LazyLock::new(|| {
    let project = Project::unchecked("votes", "");
    project.write("src/lib.rs", include_str!("programs/votes.rs"));
    project.cargo("build").env("HIPR_TARGETS", [AMD, PTX].join(",")).env("HIPR_DUMP", project.path("")).succeeds();
    [format!("votes.{AMD}.ll"), format!("votes.{PTX}.s"), format!("votes.{PTX}.ll")]
        .map(|file| fs::read_to_string(project.path(&file)).unwrap())
});

fn ptx(kernel: &str) -> &'static str {
    section(&DUMPS[1], &format!(".entry {kernel}("), "\n}")
}

/// Returns a kernel's votes, barriers and matrix instructions: those that run once, and then those that lie in a loop.
fn outline(kernel: &str) -> [String; 2] {
    let lines = Vec::from_iter(ptx(kernel).lines().map(str::trim));
    let next = |index: usize| {
        let line = lines[index];
        let label = line.contains("bra").then(|| line.rsplit(['\t', ' ']).next().unwrap().replace(';', ":"));
        let falls_through = !["bra", "exit", "ret"].iter().any(|end| line.starts_with(end)) && index + 1 < lines.len();
        let jump = label.and_then(|label| lines.iter().position(|line| *line == label));
        jump.into_iter().chain(falls_through.then_some(index + 1))
    };
    let is_in_loop = |start: usize| {
        let (mut pending, mut is_seen) = (Vec::from_iter(next(start)), vec![false; lines.len()]);
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut is_seen[index], true) {
                pending.extend(next(index));
            }
        }
        is_seen[start]
    };
    let mut parts = [Vec::new(), Vec::new()];
    for (index, line) in lines.iter().enumerate() {
        let name = line.split('.').next().unwrap();
        if ["vote", "match", "bar", "barrier", "mma", "ldmatrix", "movmatrix"].contains(&name) {
            parts[usize::from(is_in_loop(index))].push(name);
        }
    }
    // LLVM may lay a loop out from any of its basic blocks.
    parts[1].sort_unstable();
    parts.map(|names| names.join(" "))
}

#[test]
fn a_wave_votes_only_where_it_may_have_lost_a_lane() {
    for (kernel, once, repeated) in [
        ("unchecked", "", "mma mma"),
        ("product", "", "mma mma movmatrix movmatrix movmatrix movmatrix"),
        ("by_some_waves", "mma mma", ""),
        ("checked_first", "vote", "mma mma"),
        ("indexed_by_a_broadcast", "", "mma mma"),
        ("polled", "", "mma mma vote"),
        ("checked_each_round", "", "mma mma vote"),
        ("checked_by_one_lane", "", "mma mma vote"),
        ("tiled", "", "bar bar ldmatrix ldmatrix mma mma vote"),
        ("copy", "", ""),
    ] {
        assert_eq!(outline(kernel), [once, repeated], "{kernel}");
    }
}

#[test]
fn each_copy_of_a_product_is_checked_with_a_token_of_its_own() {
    let ir = section(&DUMPS[2], " @on_both_sides(", "\n}");
    let tokens = Vec::from_iter(ir.lines().filter_map(|line| Some(line.split_once("@llvm.nvvm.match.any")?.1)));
    // Each side has a product and a store.
    assert!(matches!(tokens[..], [first, _, second, _] if first != second), "{ir}");
}

#[test]
fn a_product_that_a_race_may_steer_is_checked() {
    for (kernel, is_checked) in [("steered_by_an_input", false), ("steered_by_a_race", true)] {
        assert_eq!(ptx(kernel).contains("match.any"), is_checked, "{kernel}:{}", ptx(kernel));
        // Only the check of lanes uses shared memory.
        let ir = section(&DUMPS[0], &format!(" @{kernel}("), "\n}");
        assert_eq!(ir.contains("addrspace(3)"), is_checked, "{kernel}:{ir}");
    }
}

#[test]
fn a_tile_that_a_wave_loads_together_is_filled_only_if_it_is_not_all_written() {
    for (kernel, stores) in [("tiled", 1), ("half_written", 2)] {
        assert_eq!(ptx(kernel).matches("st.shared").count(), stores, "{kernel}:{}", ptx(kernel));
    }
}

#[test]
fn a_thread_waits_for_its_copies_before_it_exits_only_if_it_may_have_started_some() {
    let ir = section(&DUMPS[2], " @streamed(", "\n}");
    let blocks = Vec::from_iter(ir.split("\n\n"));
    let [wait] = Vec::from_iter(blocks.iter().filter(|block| block.contains("cp.async.wait_all")))[..] else {
        panic!("{ir}")
    };
    // The panics share one exit, and a phi says whether a thread's panic is one that comes after the copies.
    let label = format!("label %{},", wait.split(':').next().unwrap());
    let branch = ir.lines().find(|line| line.contains("br i1 ") && line.contains(&label)).expect(ir);
    let flag = section(ir, &format!("{} = phi i1 ", section(branch, "br i1 ", ",")), "\n");
    assert!(flag.contains("true") && flag.contains("false"), "{ir}");
    assert!(!DUMPS[2].contains("@hipr.marker") && !DUMPS[1].contains(".func"));
}

#[test]
fn a_pipeline_cannot_share_its_kernel_with_a_call_that_stays_out_of_line() {
    let project = Project::new("pipeline-and-stack", "");
    let program = r#"
        use hipr::prelude::*;

        #[kernel(unsafe(stack = 1024))]
        pub fn walk(source: hipr::matrix::Matrices<f16>, next: Cells<u32>, mut pipeline: hipr::matrix::Pipeline) {
            fn visit(next: Cells<u32>, node: u32) -> u32 {
                if node == 0 { 1 } else { visit(next, next.get(node as usize)) ^ visit(next, node / 2) }
            }
            let body = |_, _: [hipr::matrix::Staged<f16, 1, 1>; 1]| next.set(0, visit(next, 9));
            pipeline.stream([source], 9, |_| [(0, 0, 0)], body);
        }"#;
    project.write("src/lib.rs", program);
    let errors = project.cargo("build").env("HIPR_TARGETS", PTX).fails();
    assert_says(&errors, &["kernel `walk`", "has a pipeline, and also a call"]);
}

#[test]
fn a_default_build_has_more_images_only_for_kernels_that_use_matrix_units() {
    let project = Project::new("more-images", "");
    let program = r#"
        use hipr::prelude::*;

        #[hipr::device]
        fn square(out: Cells2d<f32>) {
            let left = hipr::matrix::Left::<f16>::from_fn(|_| f16::ONE);
            let mut sums = hipr::matrix::Accumulator::zero();
            sums.add_product(&left, &left.transposed());
            sums.store(out, (0, 0));
        }

        #[kernel]
        pub fn alone(out: Cells2d<f32>) {
            let left = hipr::matrix::Left::<f16>::from_fn(|_| f16::ONE);
            let mut sums = hipr::matrix::Accumulator::zero();
            sums.add_product(&left, &left.transposed());
            sums.store(out, (0, 0));
        }

        #[kernel]
        pub fn joined(out: Cells2d<f32>) {
            square(out);
        }

        #[kernel]
        pub fn found<const IS_USED: bool>(out: Cells2d<f32>) {
            if IS_USED {
                square(out);
            }
        }

        #[kernel(instances(<false>))]
        pub fn unused<const IS_USED: bool>(out: Cells2d<f32>) {
            if IS_USED {
                square(out);
            }
        }

        fn main() -> hipr::Result<()> {
            let gpu = Device::best()?;
            let mut out = gpu.zeros(256)?;
            alone(out.rows_mut(16)?).blocks(1).launch(&gpu)?;
            joined(out.rows_mut(16)?).blocks(1).launch(&gpu)?;
            found::<true>(out.rows_mut(16)?).blocks(1).launch(&gpu)?;
            unused::<false>(out.rows_mut(16)?).blocks(1).launch(&gpu)
        }"#;
    project.write("src/main.rs", program);
    let ptx_targets = |cargo: &mut std::process::Command| {
        let file = fs::read(cargo.artifacts().pop().unwrap()["filenames"][0].as_str().unwrap()).unwrap();
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        for image in hipr_suite::embedded_images(&file).filter(|image| image.target.name.starts_with("sm_")) {
            let entry = section(str::from_utf8(image.code).unwrap(), ".entry ", "(");
            targets.entry(entry.split('_').next().unwrap().to_owned()).or_default().push(image.target.name);
        }
        targets.values_mut().for_each(|names| names.sort_unstable());
        targets
    };
    let expected = |of_matrices: &[&'static str]| {
        let kernels = ["alone", "joined", "found"].map(|kernel| (kernel.to_owned(), of_matrices.to_vec()));
        BTreeMap::from_iter(kernels.into_iter().chain([("unused".to_owned(), vec!["sm_70"])]))
    };
    // Both builds ask NVIDIA's back end for `sm_70` alone, and must not share their entries in the cache.
    assert_eq!(ptx_targets(project.cargo("build").env("HIPR_TARGETS", "sm_70")), expected(&["sm_70"]));
    let all = ["sm_70", "sm_75", "sm_80", "sm_90a"];
    assert_eq!(ptx_targets(project.cargo("build").env_remove("HIPR_TARGETS")), expected(&all));
}

#[test]
fn on_hopper_a_roll_is_called_only_where_a_thread_may_have_ended_and_no_poll_splits_the_products() {
    let project = Project::unchecked("roll-calls", "");
    let program = r#"
        #[hipr::module]
        pub mod hopper {
            use hipr::matrix::{Accumulator, Left, Matrices, Pipeline, Staged};
            use hipr::prelude::*;

            fn twice(source: Matrices<f16>, out: Cells2d<f32>, mut pipeline: Pipeline, between: impl Fn()) {
                let (left, mut sums) = (Left::<f16, 1, 4>::from_fn(|_| f16::ONE), Accumulator::zero());
                pipeline.stream([source], source.height(), |y| [(0, y, 0)], |_, [right]: [Staged<f16, 4, 4>; 1]| {
                    sums.add_staged_product(&left, right);
                    between();
                    sums.add_staged_product(&left, right.transposed());
                });
                sums.store(out, (0, 0));
            }

            #[kernel]
            pub fn unchecked(source: Matrices<f16>, out: Cells2d<f32>, pipeline: Pipeline) {
                twice(source, out, pipeline, || {});
            }

            #[kernel]
            pub fn checked(source: Matrices<f16>, out: Cells2d<f32>, flags: Cells<u32>, pipeline: Pipeline) {
                twice(source, out, pipeline, || assert!(flags.get(grid_rank()) == 0));
            }

            /// Another thread decides how deep the product is.
            #[kernel]
            pub fn steered(a: Matrices<f16>, b: Matrices<f16>, choice: Cells<u32>, mut pipeline: Pipeline) {
                let a = if this_block().broadcast(choice.fetch_add(0, 1), 0) == 0 { a } else { b };
                pipeline.products::<f16>(a, a.transposed(), |_, sums| {
                    sums.reduce_rows(f32::max).for_each(|y, sum| choice.set(y, sum as u32));
                });
            }
        }"#;
    project.write("src/lib.rs", program);
    project.cargo("build").env("HIPR_TARGETS", "sm_90a").env("HIPR_DUMP", project.path("")).succeeds();
    let dump = fs::read_to_string(project.path("hopper.sm_90a.s")).unwrap();
    let ptx = |kernel: &str| section(&dump, &format!(".entry {kernel}("), "\n}");
    let roll_calls = |kernel| ptx(kernel).matches("barrier.red.popc").count();
    assert_eq!(roll_calls("checked"), roll_calls("unchecked") + 1, "{dump}");
    // A poll is the only relaxed load at the scope of the device, and the loop over patches has one.
    assert_eq!(ptx("steered").matches("ld.relaxed.gpu").count(), 1, "{}", ptx("steered"));
}
