//! Reads the declarations in PTX. It relies on LLVM's layout, which has one declaration on each line.

use anyhow::{Context, Result, ensure};

use super::image::Kernel;

const ENTRY: &str = ".visible .entry ";

/// Returns the architecture that the `.target` directive names.
pub fn target(ptx: &str) -> Option<&str> {
    ptx.lines().find_map(|line| line.strip_prefix(".target "))?.split([',', ' ']).next()
}

/// Returns the text of the kernel called `name`, from its `.entry` directive to its closing brace.
pub fn source<'a>(ptx: &'a str, name: &str) -> Option<&'a str> {
    let rest = &ptx[ptx.find(&format!("{ENTRY}{name}("))?..];
    Some(&rest[..rest.find("\n}")? + 2])
}

/// Describes each kernel in `ptx`. Fails if the text is truncated or has no kernel.
pub fn kernels(ptx: &str) -> Result<Vec<Kernel>> {
    // A shared array that one kernel uses is declared inside that kernel. One that several kernels use is declared at
    // module scope, with no indentation.
    let common: Vec<_> = ptx.lines().filter_map(|line| array(line.strip_prefix(".shared ")?)).collect();
    let names = ptx.lines().filter_map(|line| Some(line.strip_prefix(ENTRY)?.split_once('(')?.0));
    let kernels = names.map(|name| {
        let text = source(ptx, name).with_context(|| format!("it is truncated within `{name}`"))?;
        let directives = |word: &'static str| text.lines().filter_map(move |line| line.trim_start().strip_prefix(word));
        let uses = |variable: &str| {
            text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).any(|word| word == variable)
        };
        let shared =
            directives(".shared ").filter_map(array).chain(common.iter().copied().filter(|array| uses(array.name)));
        Ok(Kernel {
            name: name.to_owned(),
            block: directives(".reqntid ").next().and_then(block),
            wave_size: 32,
            registers: None,
            shared: total(shared),
            stack: total(directives(".local ").filter_map(array)),
        })
    });
    let kernels = kernels.collect::<Result<Vec<_>>>()?;
    ensure!(!kernels.is_empty(), "it is truncated, or has no kernel");
    Ok(kernels)
}

/// The declaration of an array of bytes in shared or local memory.
#[derive(Clone, Copy)]
struct Array<'a> {
    name: &'a str,
    align: u32,
    bytes: u32,
}

/// Parses the rest of a declaration after its state space, such as `.align 16 .b8 name[1024];`.
fn array(declaration: &str) -> Option<Array<'_>> {
    let words: Vec<_> = declaration.split([' ', '\t', '[', ']']).filter(|word| !word.is_empty()).collect();
    let [".align", align, ".b8", name, bytes, ..] = words[..] else { return None };
    Some(Array { name, align: align.parse().ok()?, bytes: bytes.parse().ok()? })
}

/// Returns the bytes that `arrays` take when they are laid out in order, each at its own alignment.
fn total<'a>(arrays: impl Iterator<Item = Array<'a>>) -> u64 {
    arrays.fold(0, |end: u64, array| end.next_multiple_of(array.align.max(1).into()) + u64::from(array.bytes))
}

/// Parses the operands of a `.reqntid` directive, such as `32, 8, 1`. A missing dimension is 1.
fn block(sizes: &str) -> Option<[u32; 3]> {
    let mut sizes = sizes.split(',').map(|size| size.trim().parse().ok());
    Some([sizes.next()??, sizes.next().unwrap_or(Some(1))?, sizes.next().unwrap_or(Some(1))?])
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = "\
.target sm_75
.shared .align 16 .b8 both$1[64];
.extern .shared .align 16 .b8 dynamic[];
.visible .entry first(
)
.reqntid 32, 8
{
\t.local .align 8 .b8 \t__local_depot0[40];
\t.shared .align 4 .b8 own[4];
\tmov.b64 %rd1, both$1;
}
.visible .entry second()
{
\tmov.b64 %rd1, both$10;
\tmov.b64 %rd1, dynamic;
}
";

    #[test]
    fn each_kernel_counts_the_memory_that_it_uses() {
        let found = kernels(PTX).unwrap();
        let found: Vec<_> =
            found.iter().map(|kernel| (&*kernel.name, kernel.block, kernel.shared, kernel.stack)).collect();
        assert_eq!(found, [("first", Some([32, 8, 1]), 16 + 64, 40), ("second", None, 0, 0)]);
    }

    #[test]
    fn a_kernel_with_no_end_is_an_error() {
        assert_eq!(kernels(&PTX[..PTX.len() - 3]).unwrap_err().to_string(), "it is truncated within `second`");
    }
}
