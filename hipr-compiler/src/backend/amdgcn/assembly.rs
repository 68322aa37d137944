//! Reads lines of AMD assembly, and assembles it into an object file.
//!
//! Every code object is made by way of its assembly text, for two reasons. Some workarounds can act only on that text.
//! And the assembler refuses an operand that cannot be encoded, where the back end alone would silently encode another
//! number.

use std::mem::offset_of;
use std::ops::Range;

use hipr_target::Target;
use object::elf::{NoteHeader32, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection};

use crate::error::{Context, Result};
use crate::llvm::api::{self, Module, TargetMachine};

fn without_comment(line: &str) -> &str {
    line.split(';').next().unwrap_or_default().trim_ascii()
}

/// Returns whether a line of LLVM's assembly defines a label.
pub fn is_label(line: &str) -> bool {
    without_comment(line).ends_with(':')
}

/// Returns the instruction on a line without its comment, or an empty string for a directive or a label. An instruction
/// that names a symbol is also returned as empty, since a symbol may look like a register.
pub fn code(line: &str) -> &str {
    let code = without_comment(line);
    if code.starts_with('.') || code.ends_with(':') || code.contains('@') { "" } else { code }
}

/// Returns the numbers of the vector registers in an operand such as `v3`, `v3.h` or `v[4:5]`. The range is empty for
/// any other operand.
pub fn vector_registers(operand: &str) -> Range<u32> {
    let numbers = operand.strip_prefix('v').unwrap_or_default().trim_start_matches('[');
    let numbers = numbers.split(|letter: char| !letter.is_ascii_digit() && letter != ':').next().unwrap_or_default();
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    first.parse().ok().zip(last.parse::<u32>().ok()).map_or(0..0, |(first, last)| first..last + 1)
}

/// The version of the code object format for a target. Only a generic target gets version 6, since HIP has not always
/// been able to load that.
fn format_version(target: Target) -> u32 {
    if target.is_generic { 6 } else { 5 }
}

/// Tells LLVM which version of the code object format to make of `module`.
pub fn set_format(module: Module, target: Target) {
    module.add_flag("amdhsa_code_object_version", 100 * format_version(target));
}

/// Returns the assembly for `from` with its directives changed to name `to`, whose instructions must be the same.
pub fn retarget(text: &str, from: Target, to: Target) -> String {
    let line = |line: &str| match line.split_ascii_whitespace().next() {
        Some(".amdgcn_target" | "amdhsa.target:") => line.replace(from.name, to.name),
        Some(".amdhsa_code_object_version") => format!(".amdhsa_code_object_version {}\n", format_version(to)),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(line).collect()
}

/// Assembles `text`, which was generated from `module`, into an object file for `target`.
pub fn assemble(text: &str, module: Module, target: Target, machine: TargetMachine) -> Result<Vec<u8>> {
    // LLVM's C interface reaches the assembler only through a module's inline assembly.
    let holder = module.sibling("")?;
    set_format(holder, target);
    api::SetModuleInlineAsm2(holder, text.as_ptr().cast(), text.len());
    let mut code = machine.emit(holder, true)?;
    keep_first_note(&mut code).context("find the kernels' metadata in", "a code object")?;
    Ok(code)
}

/// Shrinks the `.note` section to its first note, which is the kernels' metadata. LLVM adds a second note for the empty
/// module that held the assembly, and that note says that there are no kernels.
fn keep_first_note(code: &mut [u8]) -> Result<(), Box<dyn std::error::Error>> {
    type Header = SectionHeader64<LittleEndian>;
    let file = ElfFile64::<LittleEndian>::parse(&*code)?;
    let section = file.section_by_name(".note").ok_or("it has no such section")?;
    let mut notes = section.elf_section_header().notes(LittleEndian, &*code)?.ok_or("it holds no notes")?;
    let note = notes.next()?.ok_or("it is empty")?;
    let parts = [note.n_namesz(LittleEndian), note.n_descsz(LittleEndian)];
    let size =
        size_of::<NoteHeader32<LittleEndian>>() as u32 + parts.map(|len| len.next_multiple_of(4)).iter().sum::<u32>();
    let header = file.elf_header().e_shoff(LittleEndian) as usize + section.index().0 * size_of::<Header>();
    code[header + offset_of!(Header, sh_size)..][..8].copy_from_slice(&u64::from(size).to_le_bytes());
    Ok(())
}
