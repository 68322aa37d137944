//! Refuses a `size_of`, `align_of`, `offset_of!` or `Layout` that gives the host and a GPU different numbers.
//!
//! LLVM aligns 128-bit integers to 8 on AMD GPUs and to 16 elsewhere, and rustc accepts no other layout for the target.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use hipr_target::Vendor;

use super::mir::{self, Statement};
use super::{MIR_FLAGS, VARIABLE, generated};
use crate::error::{Error, Result};
use crate::frontend::root::Root;

/// A property of a type's layout that code can read. It is also an index into an entry of [`Layouts`].
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Size,
    Alignment,
    Offset,
}

/// The text that comes before the type in each call that measures one, and what that call measures.
const CALLS: [(&str, Measure); 11] = [
    ("mem::size_of::<", Measure::Size),
    ("mem::size_of_val::<", Measure::Size),
    ("mem::align_of::<", Measure::Alignment),
    ("mem::align_of_val::<", Measure::Alignment),
    ("Layout::new::<", Measure::Size),
    ("Layout::new::<", Measure::Alignment),
    ("Layout::for_value::<", Measure::Size),
    ("Layout::for_value::<", Measure::Alignment),
    ("Layout::array::<", Measure::Size),
    ("Layout::array::<", Measure::Alignment),
    ("intrinsics::offset_of::<", Measure::Offset),
];

/// What `-Zprint-type-sizes` says of each [`Measure`] of some structs, enums and closures, by their paths. One path can
/// have several types, if they are defined in sibling scopes of one function.
type Layouts = HashMap<String, Vec<[String; 3]>>;

/// Checks each call in `code`, the module's MIR for the GPU, that measures a type. A measure of a type parameter cannot
/// be checked, since the MIR does not name the type. rustc writes its files in the folder `temporary`.
pub(super) fn check(root: &Root<'_>, code: &str, temporary: &Path) -> Result<()> {
    let bodies = mir::bodies(code);
    let vendor = root.sysroot.vendor;
    let measuring = bodies
        .iter()
        .filter(|body| !generated::is_derived_constant(body) && CALLS.iter().any(|(call, _)| body.mentions(call)));
    let statements =
        Vec::from_iter(measuring.flat_map(|body| body.statements("").into_iter().map(move |it| (body, it))));
    let measures = statements.iter().flat_map(|(body, it)| measures(it).map(move |measure| (body, it, measure)));
    let mut sides = None;
    for (body, statement, (call, measure)) in measures {
        let measured =
            call.split_once('<').map_or(call, |(_, rest)| &rest[..rest.len() - 1]).replace("std::", "core::");
        // The alignments of a tuple's parts decide their offsets, so any measure of a tuple depends on their whole
        // layouts.
        let parts = parts(&measured);
        let is_tuple = measured.contains('(');
        let is_wide = parts.iter().any(|part| ["u128", "i128"].contains(part));
        let mut differs = vendor == Vendor::Amd && is_wide && (is_tuple || measure == Measure::Alignment);
        // Only a module that measures a struct, an enum or a closure pays for two more runs of rustc.
        if parts.iter().any(|part| part.contains("::") || part.contains("dyn ") || part.starts_with('{')) {
            let [host, device] = match &sides {
                Some(sides) => sides,
                None => sides.insert([
                    layouts(root, root.source.for_host()?, "host", temporary)?,
                    layouts(root, root.for_gpu()?, "device", temporary)?,
                ]),
            };
            // A trait object may be any of the module's types.
            let is_measured = |name: &str| {
                parts.contains(&name)
                    || measured.contains("dyn ") && !name.starts_with("core::") && !name.starts_with("hipr")
            };
            let measured_types = host.iter().filter(|(name, _)| is_measured(name));
            let namesakes = measured_types.filter_map(|(name, layouts)| Some(layouts.iter().zip(device.get(name)?)));
            let mut pairs = namesakes.flatten();
            let index = measure as usize;
            differs |= pairs.any(|(host, device)| if is_tuple { host != device } else { host[index] != device[index] });
        }
        if differs {
            let message = format!(
                "`{call}` can differ between the host and {} GPUs; the usual cause is a 128-bit integer, which AMD aligns \
                 to 8: wrap it in a `#[repr(C, align(16))]` struct. A type that stands for the operating system's, \
                 such as a `Mutex`, differs too: measure it outside the module",
                vendor.name(),
            );
            // `offset_of!` expands to a constant whose locations are all in `core`, so the error points to the function
            // that contains it.
            let function =
                || bodies.iter().find(|other| other.path == body.path)?.statements("").into_iter().next()?.location;
            let location = if measure == Measure::Offset { function() } else { statement.location.clone() };
            return Err(Error { location, ..Error::new(message) });
        }
    }
    Ok(())
}

/// Splits a type at its tuples and arrays: `(u8, [A<B, C>; 2])` gives `u8`, `A<B, C>` and `2`.
fn parts(measured: &str) -> Vec<&str> {
    let mut depth_after = angle_depth();
    let parts = measured.split(|character| depth_after(character) == 0 && "()[],;".contains(character));
    parts.map(str::trim).collect()
}

/// Returns a closure that takes the characters of a type in order, and returns how many angle brackets are open after
/// each. The `>` of a `->` does not count.
fn angle_depth() -> impl FnMut(char) -> i32 {
    let mut depth = 0;
    let mut last = ' ';
    move |character| {
        let is_arrow = std::mem::replace(&mut last, character) == '-';
        depth += i32::from(character == '<') - i32::from(character == '>' && !is_arrow);
        depth
    }
}

/// Returns each measuring function that a statement calls or passes on, such as `mem::size_of::<u8>`, and what it
/// measures.
fn measures<'a>(statement: &'a Statement<'_>) -> impl Iterator<Item = (&'a str, Measure)> {
    let with_type = |rest: &'a str| {
        let mut depth_after = angle_depth();
        let end = rest.find(|character| depth_after(character) == 0 && character == '>')?;
        Some(&rest[..=end])
    };
    CALLS.iter().flat_map(move |&(call, measure)| {
        statement.text.match_indices(call).filter_map(move |(at, _)| Some((with_type(&statement.text[at..])?, measure)))
    })
}

/// Runs `rustc`, which compiles the module for one `side`, and returns the layouts of the types that it uses.
fn layouts(root: &Root<'_>, mut rustc: Command, side: &str, temporary: &Path) -> Result<Layouts> {
    rustc.env(VARIABLE, side).args(MIR_FLAGS).args([
        "-Zprint-type-sizes",
        "-Clink-dead-code",
        "-Cno-prepopulate-passes",
    ]);
    rustc.args(["-Ccodegen-units=1", "--emit=llvm-bc", "--out-dir"]).arg(temporary.join(side));
    let unknown = || {
        let message = format!("hipr cannot learn the sizes of the module's types on the {side}");
        Error { rejected_by_rustc: true, ..Error::new(message) }
    };
    let output = root.source.run(&mut rustc, |_| unknown())?;
    let text = String::from_utf8_lossy(&output.stdout).replace("std::", "core::");
    let types = text.split("print-type-size type: `").filter_map(|entry| {
        let (heading, fields) = entry.split_once('\n')?;
        let (name, layout) = heading.rsplit_once("`: ")?;
        let (size, alignment) = layout.split_once(", ")?;
        // Each line gives the size of a field or of the padding before one.
        let fields =
            fields.lines().filter(|line| !line.contains("end padding")).filter_map(|line| line.split(", ").next());
        Some((name.to_owned(), [size.to_owned(), alignment.to_owned(), fields.collect()]))
    });
    let types = types.fold(Layouts::new(), |mut all, (name, layout)| {
        all.entry(name).or_default().push(layout);
        all
    });
    if types.is_empty() { Err(unknown()) } else { Ok(types) }
}
