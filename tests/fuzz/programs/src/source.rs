//! Writes the source of whole Rust programs that contain random kernels.

use std::fmt::Write;

use crate::inputs::{ROW_WORDS, SLOTS, Slot};
use crate::program::{Entry, Program};
use crate::types::Type;
use crate::{Finding, Inputs};

const ALLOW: &str = "#[allow(warnings, arithmetic_overflow, unconditional_panic, clippy::all)]";

/// The definition of an enum that the kernels match on, besides `Option` and `Result`.
const SHAPE: &str = "enum Shape<A, B> { Empty, One(A), Two(B, A) }\n";

/// Returns the start of a module of kernels, up to the definition of `Row`, which derives the traits in `derives`.
fn module_start(derives: &str) -> String {
    let fields = Type::STORED.map(|ty| format!("pub {ty}: [{ty}; {SLOTS}]")).join(", ");
    format!(
        "#[hipr::module]\nmod kernels {{\nuse hipr::prelude::*;\n\n\
         #[derive({derives})]\n#[repr(C)]\npub struct Row {{ {fields} }}\n"
    )
}

/// Returns the source of the function `body` and of the kernel `run` that calls it, each with `suffix` after its name.
fn kernel(program: &Program, suffix: &str) -> String {
    let Program { entry, block, body, .. } = program;
    let mut body_parameters =
        "row: &Row, first: &Row, rows: &[Row], args: [u64; 2], thread: usize, out: &mut Row".to_owned();
    let mut parameters = "rows: &[Row], args: [u64; 2], mut results: Disjoint<Row>".to_owned();
    let find = "let thread = grid_rank();\n\
                let (Some(row), Some(out)) = (rows.get(thread), results.first_mut()) else { return };";
    let call = match entry {
        Entry::Loop => {
            format!(
                "for (thread, out) in results {{ body{suffix}(&rows[thread], &rows[0], &rows, args, thread, out); }}"
            )
        }
        Entry::Once => format!("{find}\nbody{suffix}(row, &rows[0], &rows, args, thread, out);"),
        Entry::Collective => {
            body_parameters += ", totals: Cells<u64>, shared: SharedSlice<u64>";
            write!(parameters, ", totals: Cells<u64>, shared: Shared<u64, {block}>").expect("a string takes any text");
            format!(
                "{find}\nshared.set(this_block().rank(), row.u64[0]);\n\
                 body{suffix}(row, &rows[0], &rows, args, thread, out, totals, *shared);"
            )
        }
    };
    format!(
        "\npub fn body{suffix}({body_parameters}) {{\n{body}}}\n\n\
         #[kernel(block = {block})]\npub fn run{suffix}({parameters}) {{\n{call}\n}}\n"
    )
}

/// Returns the source of a module of these kernels, and of a constant `CASES` that lists them for `hipr-fuzz-runner`.
pub fn batch(programs: &[Program]) -> String {
    let mut module = module_start("Clone, Copy")
        + "// SAFETY: a row is numbers with no padding between them.\n\
           unsafe impl hipr::Zeroable for Row {}\nunsafe impl Pod for Row {}\n"
        + SHAPE;
    let mut cases = String::new();
    for (index, program) in programs.iter().enumerate() {
        module += &kernel(program, &format!("_{index}"));
        let (reference, totals) = match program.entry {
            Entry::Collective => ("CpuDevice".to_owned(), ", totals"),
            _ => (format!("Host(kernels::body_{index})"), ""),
        };
        cases += &format!(
            "hipr_fuzz_runner::Case {{ seed: {}, block: {}, reference: hipr_fuzz_runner::Reference::{reference}, \
             launch: |rows, args, results, totals| kernels::run_{index}(rows, args, results{totals}) }},\n",
            program.seed, program.block
        );
    }
    format!("{ALLOW}\n{module}}}\n\n{ALLOW}\nconst CASES: &[hipr_fuzz_runner::Case<kernels::Row>] = &[\n{cases}];\n")
}

/// Returns the source of a program that reproduces `finding`, and depends only on hipr. The program holds the finding's
/// inputs, and fails if the best device differs from the host.
///
/// `heading` is the first paragraph of the program's documentation.
pub fn standalone(program: &Program, finding: &Finding, heading: &str) -> String {
    let drawn = Inputs::draw(program.seed, 0, program.thread_multiple());
    let inputs = finding.inputs.as_ref().unwrap_or(&drawn);
    let kernel = kernel(program, "");
    let comment: String = format!("{heading}\n\n{finding}").lines().map(|line| format!("//! {line}\n")).collect();
    let shape = if kernel.contains("Shape") { SHAPE } else { "" };
    let (run, expected) = if program.entry == Entry::Collective {
        (
            "let mut totals = device.upload(&TOTALS)?;
            kernels::run(&device.upload(&rows)?, args, &mut results, &mut totals).launch(device)?;
            // SAFETY: a row is as large as the totals, and any bits are a row.
            let totals: Row = unsafe { totals.to_vec()?.as_ptr().cast::<Row>().read() };
            Ok([results.to_vec()?, vec![totals]].concat())"
                .replace("TOTALS", &format!("{:?}", &inputs.rows[..ROW_WORDS])),
            "Some(run(&Device::open(if gpu.properties().wave_size == 64 { \"cpu:wave64\" } else { \"cpu\" })?)?)",
        )
    } else {
        (
            "kernels::run(&device.upload(&rows)?, args, &mut results).launch(device)?;\nresults.to_vec()".to_owned(),
            "std::panic::catch_unwind(|| {
                let mut results = rows;
                for (thread, out) in results.iter_mut().enumerate() {
                    kernels::body(&rows[thread], &rows[0], &rows, args, thread, out);
                }
                results.to_vec()
            }).ok()",
        )
    };
    format!(
        "{comment}#!{allow}\nuse hipr::prelude::*;\nuse kernels::Row;\n\n{start}{shape}{kernel}}}

fn main() -> hipr::Result<()> {{
    let args = [{args}];
    let mut rows = [Row::default(); {threads}];
    {columns}
    let run = |device: &Device| -> hipr::Result<Vec<Row>> {{
        let mut results = device.upload(&rows)?;
        {run}
    }};
    let gpu = Device::best()?;
    let expected = {expected};
    let found = match run(&gpu) {{
        Err(panic @ hipr::Error::KernelPanic {{ .. }}) => {{ eprintln!(\"{{panic}}\"); None }}
        other => Some(other?),
    }};
    assert_eq!(found.is_none(), expected.is_none(), \"only one of the device and the host panicked\");
    for (thread, (found, expected)) in found.iter().flatten().zip(expected.iter().flatten()).enumerate() {{
        // As text, all NaNs are equal and the two zeros differ.
        assert_eq!(format!(\"{{found:?}}\"), format!(\"{{expected:?}}\"), \"thread {{thread}}\");
    }}
    Ok(())
}}
",
        allow = &ALLOW[1..],
        start = module_start("Clone, Copy, Debug, Default, DeviceCopy"),
        args = inputs.args.map(|word| format!("{word:#x}")).join(", "),
        threads = inputs.threads(),
        columns = columns(&kernel, inputs),
    )
}

/// Returns statements that fill in `rows` from `inputs`. Only the elements that the source `kernel` may access are
/// filled in.
fn columns(kernel: &str, inputs: &Inputs) -> String {
    let is_used = |&Slot { ty, index, .. }: &Slot| {
        let array = format!(".{ty}[");
        let mut indexes = kernel.split(&array).skip(1).map(|rest| rest.split(']').next()?.parse::<usize>().ok());
        indexes.any(|constant| constant.is_none_or(|constant| constant == index))
    };
    let fill = |slot: Slot| {
        let Slot { ty, index, .. } = slot;
        let values = inputs.rows.chunks(ROW_WORDS).map(|row| ty.literal(slot.read(row).into()).replace(['(', ')'], ""));
        let values = values.collect::<Vec<_>>().join(", ");
        if inputs.threads() == 1 {
            format!("rows[0].{ty}[{index}] = {values};\n")
        } else {
            format!("for (row, value) in rows.iter_mut().zip([{values}]) {{ row.{ty}[{index}] = value; }}\n")
        }
    };
    Slot::all().filter(is_used).map(fill).collect()
}
