//! `hipr new`: creates a Cargo package that depends on hipr and has a first kernel.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;
use toml::{Value, toml};

/// The path and the text of each file that is written into the new package.
const FILES: [(&str, &str); 2] = [
    ("src/main.rs", include_str!("../template/main.rs")),
    ("rust-toolchain.toml", include_str!("../template/toolchain.toml")),
];

/// The tables that are added to the new manifest.
const FEATURES: &str = include_str!("../template/features.toml");
const PROFILES: &str = include_str!("../template/profiles.toml");

#[derive(Args)]
pub struct Options {
    /// The folder to create. Its last component is the package's name.
    name: PathBuf,
    /// Depend on hipr from this git repository.
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// Depend on hipr from this checkout. The default is the checkout that this command was built from, or else
    /// crates.io.
    #[arg(long, value_name = "DIR", conflicts_with = "git")]
    path: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<()> {
    let folder = &options.name;
    let dependency = options.dependency()?;
    ensure!(!folder.ends_with("hipr"), "a package called `hipr` could not depend on hipr: choose another name");
    // `cargo new` does the work, since it knows which names are valid, and whether to make a repository or join a
    // workspace.
    let mut cargo = cargo();
    cargo.args(["new", "--quiet", "--edition", "2024", "--"]).arg(folder);
    let status = cargo.status().context("cannot run cargo: install Rust with rustup, from https://rustup.rs")?;
    ensure!(status.success(), "cargo could not make a package in {}", folder.display());

    let manifest = fs::read_to_string(folder.join("Cargo.toml")).context("cannot read the new manifest")?;
    let manifest = manifest.replacen("[dependencies]\n", &format!("[dependencies]\nhipr = {dependency}\n"), 1);
    // Cargo ignores the profiles of a workspace's members, and warns of them.
    let profiles = if is_member(folder)? { "" } else { PROFILES };
    let manifest = [&manifest, FEATURES, profiles].concat();
    for (name, text) in FILES.into_iter().chain([("Cargo.toml", &*manifest)]) {
        let path = folder.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(writeln!(
        io::stdout(),
        "Made {}. Go there and run `cargo run`. For a simulated GPU: `HIPR_DEVICE=sim:gfx942 cargo run --features sim`.",
        folder.display()
    )?)
}

fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Whether the package in `folder` is a member of a workspace whose root lies elsewhere.
fn is_member(folder: &Path) -> Result<bool> {
    let mut cargo = cargo();
    cargo.args(["locate-project", "--workspace", "--message-format=plain"]).current_dir(folder);
    let root = String::from_utf8(cargo.output().context("cannot run cargo")?.stdout)?;
    Ok(Path::new(root.trim_end_matches('\n')).canonicalize().ok() != folder.join("Cargo.toml").canonicalize().ok())
}

impl Options {
    /// Returns the value of the `hipr` entry in the new manifest's `[dependencies]`.
    fn dependency(&self) -> Result<Value> {
        if let Some(url) = self.git.as_deref() {
            return Ok(toml! { git = url }.into());
        }
        let library = match &self.path {
            Some(checkout) => Some(library_in(checkout).with_context(|| {
                format!("{} is not a checkout of hipr: it has no hipr/Cargo.toml", checkout.display())
            })?),
            None => Path::new(env!("CARGO_MANIFEST_DIR")).parent().and_then(library_in),
        };
        let Some(library) = library else { return Ok(env!("CARGO_PKG_VERSION").into()) };
        let library = library.to_str().with_context(|| format!("Cargo needs UTF-8, unlike {}", library.display()))?;
        Ok(toml! { path = library }.into())
    }
}

/// Returns the absolute path of the `hipr` crate in `checkout`, if the crate is there.
fn library_in(checkout: &Path) -> Option<PathBuf> {
    checkout.join("hipr").canonicalize().ok().filter(|library| library.join("Cargo.toml").is_file())
}
