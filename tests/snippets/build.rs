//! Writes a module for each Rust code block in the manual, with the code as its documentation, so that it runs as a
//! doctest.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

const ROOT: &str = "../..";
const PLACES: [&str; 3] = ["README.md", "examples/README.md", "docs"];

fn main() -> io::Result<()> {
    let mut modules = String::new();
    for place in PLACES.map(|place| Path::new(ROOT).join(place)) {
        println!("cargo::rerun-if-changed={}", place.display());
        for page in pages(place)? {
            add_snippets(&page, &fs::read_to_string(&page)?, &mut modules);
        }
    }
    // Each kernel costs a device build for each target. One target is enough to show that the kernel compiles for a
    // GPU, and the CPU device runs it.
    println!("cargo::rustc-env=HIPR_TARGETS=gfx1100");
    println!("cargo::rustc-env=HIPR_DEVICE=cpu");
    fs::write(PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("snippets.rs"), modules)
}

/// Lists the Markdown files at `place`, which is a file or a folder to search recursively.
fn pages(place: PathBuf) -> io::Result<Vec<PathBuf>> {
    if !place.is_dir() {
        return Ok(Vec::from_iter((place.is_file() && place.extension() == Some("md".as_ref())).then_some(place)));
    }
    Ok(fs::read_dir(place)?.map(|entry| pages(entry?.path())).collect::<io::Result<Vec<_>>>()?.concat())
}

/// Appends to `modules` one module for each Rust code block in `text`, which is the contents of `page`.
fn add_snippets(page: &Path, text: &str, modules: &mut String) {
    let page = page.strip_prefix(ROOT).unwrap_or(page).display().to_string();
    let mut events = Parser::new(text).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = event else { continue };
        let marks: Vec<_> = info.split([',', ' ']).filter(|mark| !mark.is_empty()).collect();
        let ["rust" | "rs", marks @ ..] = &marks[..] else { continue };
        let line = text[..range.start].matches('\n').count() + 1;
        if let Some(mark) = marks.iter().find(|mark| !["no_run", "compile_fail", "should_panic"].contains(mark)) {
            println!("cargo::error={page}:{line}: a snippet cannot be marked `{mark}`");
        }
        let parts =
            events.by_ref().map_while(|(event, _)| if let Event::Text(part) = event { Some(part) } else { None });
        let code = program(parts.map(|part| part.into_string()).collect());
        let condition = if code.contains("mpi::") { r#"#[cfg(feature = "mpi")]"# } else { "" };
        let name = page.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let doc = format!("````rust,{}\n{code}````", marks.join(","));
        writeln!(modules, "#[cfg(doctest)] {condition} #[doc = {doc:?}] mod {name}_line_{line} {{}}")
            .expect("it is a string");
    }
}

/// Wraps `code` in a `main` that imports the prelude and opens `gpu`, unless it has a `main` of its own.
fn program(code: String) -> String {
    if code.contains("fn main(") {
        return code;
    }
    let start =
        "use hipr::prelude::*;\nfn main() -> Result<(), Box<dyn std::error::Error>> {\nlet gpu = Device::best()?;";
    format!("{start}\n{{\n{code}}};\nOk(())\n}}\n")
}
