//! A snapshot of each library's public API, so that no change to it goes unseen in review.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::mpi;
use crate::shell::{Run, cargo, metadata, published, root};

/// The auto traits that nearly every type has, which the snapshots leave out. `Send` and `Sync` are kept, since
/// soundness depends on them.
const NOISE: [&str; 5] =
    ["::Freeze for ", "::Unpin for ", "::UnsafeUnpin for ", "::UnwindSafe for ", "::RefUnwindSafe for "];

#[derive(clap::Args)]
pub struct Options {
    /// Rewrites the snapshots to match the code.
    #[arg(long)]
    update: bool,
}

/// Compares each published library's API with its snapshot in `tests/api`, or rewrites the snapshots.
pub fn run(options: &Options) -> Result<()> {
    mpi::require()?;
    // Documenting the whole workspace unifies features as the other tasks do, so this task reuses their builds.
    let mut doc = cargo(["doc", "--workspace", "--no-deps", "--lib", "--features=mpi"]);
    doc.env("RUSTDOC", root().join("xtask/rustdoc-json"))
        .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json")
        .run()?;

    let metadata = metadata()?;
    let mut changes = 0;
    for package in published(&metadata) {
        let Some(library) = package.targets.iter().find(|target| target.is_lib() || target.is_proc_macro()) else {
            continue;
        };
        let now = items(metadata.target_directory.join(format!("doc/{}.json", library.name)).as_ref())?;
        let snapshot = root().join(format!("tests/api/{}.txt", package.name));
        let before = fs::read_to_string(&snapshot).unwrap_or_default();
        let before: BTreeSet<_> = before.lines().map(str::to_owned).collect();
        if options.update {
            fs::create_dir_all(snapshot.with_file_name(""))?;
            fs::write(&snapshot, now.iter().flat_map(|item| [item, "\n"]).collect::<String>())?;
            continue;
        }
        for item in before.symmetric_difference(&now) {
            println!("{}: {} {item}", package.name, if now.contains(item) { '+' } else { '-' });
            changes += 1;
        }
    }
    ensure!(
        changes == 0,
        "{changes} lines of the public API changed: if that is meant, run `cargo xtask api --update`"
    );
    Ok(())
}

/// Reads a crate's public items from its rustdoc JSON, one line of text for each.
fn items(json: &Path) -> Result<BTreeSet<String>> {
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build();
    let api =
        api.with_context(|| format!("cannot read {}: a new Rust may need `cargo update public-api`", json.display()))?;
    Ok(api.items().map(ToString::to_string).filter(|item| !NOISE.iter().any(|noise| item.contains(noise))).collect())
}
