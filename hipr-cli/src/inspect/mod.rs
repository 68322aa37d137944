//! `hipr inspect`: lists, prints and extracts the GPU code in a program.

mod find;
mod image;
mod ptx;

use std::collections::HashSet;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tabwriter::TabWriter;

use image::{Image, Kernel};

#[derive(Args)]
pub struct Options {
    /// A program or library built with hipr, or a file that `--extract` wrote.
    binary: PathBuf,
    /// Print each kernel's machine code or PTX too.
    #[arg(long)]
    asm: bool,
    /// Write each image to this folder, as NAME.TARGET.hsaco or NAME.TARGET.ptx.
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
    /// Show only the kernels whose names contain this text.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Show only this target, such as gfx942 or sm_75.
    #[arg(long)]
    target: Option<String>,
}

pub fn run(options: Options) -> Result<()> {
    let path = &options.binary;
    let bytes = read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let images = find::images(&bytes).with_context(|| format!("cannot inspect {}", path.display()))?;
    let images = options.select(images)?;

    let mut out = BufWriter::new(io::stdout().lock());
    list(&mut out, &images)?;
    if options.asm {
        for (image, Kernel { name, .. }) in kernels(&images) {
            writeln!(out, "\n// {name} for {}\n{}", image.target, image.assembly(name)?)?;
        }
    }
    if let Some(folder) = &options.extract {
        writeln!(out)?;
        for file in extract(&images, folder)? {
            writeln!(out, "wrote {}", file.display())?;
        }
    }
    Ok(out.flush()?)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    // Reading a device node or a pipe might never end.
    ensure!(path.metadata()?.is_file(), "it is not a file");
    Ok(fs::read(path)?)
}

impl Options {
    /// Keeps the images and kernels that match `--target` and `--kernel`. If none match, the error lists the choices.
    fn select<'a>(&self, mut images: Vec<Image<'a>>) -> Result<Vec<Image<'a>>> {
        let path = self.binary.display();
        if let Some(target) = &self.target {
            let built = distinct(images.iter().map(|image| &*image.target));
            images.retain(|image| image.target == *target);
            ensure!(!images.is_empty(), "{path} has no code for {target}, only for {built}");
        }
        if let Some(part) = &self.kernel {
            let names = distinct(kernels(&images).map(|(_, kernel)| &*kernel.name));
            images.iter_mut().for_each(|image| image.kernels.retain(|kernel| kernel.name.contains(part)));
            images.retain(|image| !image.kernels.is_empty());
            ensure!(!images.is_empty(), "{path} has no kernel with `{part}` in its name, only {names}");
        }
        Ok(images)
    }
}

/// Joins `names` with commas, leaving out repeats.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).collect::<Vec<_>>().join(", ")
}

/// Returns every kernel of every image, sorted by name and then by target.
fn kernels<'a>(images: &'a [Image]) -> impl Iterator<Item = (&'a Image<'a>, &'a Kernel)> {
    let all = images.iter().flat_map(|image| image.kernels.iter().map(move |kernel| (image, kernel)));
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|&(image, kernel)| (&kernel.name, image.target_position()));
    all.into_iter()
}

/// Writes a table with a row for each kernel and target.
fn list(out: impl Write, images: &[Image]) -> io::Result<()> {
    let mut table = TabWriter::new(out);
    writeln!(table, "KERNEL\tTARGET\tBLOCK\tWAVE\tVECTOR REGISTERS\tSCALAR REGISTERS\tSHARED BYTES\tSCRATCH BYTES")?;
    for (image, Kernel { name, block, wave_size, registers, shared, stack }) in kernels(images) {
        let block = block.map_or("any".to_owned(), |[x, y, z]| format!("{x}x{y}x{z}"));
        let registers = registers.map_or("-\t-".to_owned(), |(vector, scalar)| format!("{vector}\t{scalar}"));
        writeln!(table, "{name}\t{}\t{block}\t{wave_size}\t{registers}\t{shared}\t{stack}", image.target)?;
    }
    table.flush()
}

/// Writes each image to a file in `folder`, and returns the files' paths.
///
/// A file is named after its alphabetically first kernel, with a number added if another module's file has that name.
fn extract(images: &[Image], folder: &Path) -> Result<Vec<PathBuf>> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut written = Vec::new();
    for image in images {
        let first = image.kernels.iter().map(|kernel| &*kernel.name).min().unwrap_or("empty");
        let stem = first.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let name = |stem: &str| folder.join(format!("{stem:.100}.{}.{}", image.target, image.extension()));
        let mut paths = [name(&stem)].into_iter().chain((2..).map(|number| name(&format!("{stem:.90}-{number}"))));
        let path = paths.find(|path| !written.contains(path)).expect("numbers never run out");
        fs::write(&path, image.code).with_context(|| format!("cannot write {}", path.display()))?;
        written.push(path);
    }
    Ok(written)
}
