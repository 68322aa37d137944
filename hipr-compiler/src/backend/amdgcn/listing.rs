//! The machine code of an object file, as text from LLVM's disassembler.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::fmt;

use hipr_target::Target;
use object::{Object as _, ObjectSection, ObjectSymbol, SectionIndex, SymbolKind};

use crate::error::{Context, Error, Result};
use crate::llvm::api::{self, DisasmContext};

/// An object file that LLVM has generated.
pub struct Object<'a> {
    file: object::File<'a>,
    symbols: HashMap<&'a str, Symbol>,
    /// The labels from hipr's inline assembly, in the order that LLVM emitted them.
    labels: Vec<(&'a str, Symbol)>,
    disassembler: DisasmContext,
}

/// Where a symbol lies in the object file.
#[derive(Clone, Copy)]
struct Symbol {
    section: SectionIndex,
    address: u64,
    size: u64,
}

/// One function's machine code. Offsets are in bytes from its start.
pub struct Function {
    pub is_kernel: bool,
    pub instructions: Vec<Instruction>,
    pub size: u64,
    /// Each label's name and offset, in the order that LLVM emitted them.
    pub labels: Vec<(String, u64)>,
}

/// One disassembled instruction.
pub struct Instruction {
    pub offset: u64,
    pub text: String,
}

impl<'a> Object<'a> {
    /// Reads the symbols of the object file `code`, and creates a disassembler for `target`.
    pub fn parse(code: &'a [u8], target: Target) -> Result<Self> {
        let file = object::File::parse(code).context("read", "a code object")?;
        let mut symbols = HashMap::new();
        let mut labels = Vec::new();
        for symbol in file.symbols() {
            let Some(section) = symbol.section_index() else { continue };
            let name = symbol.name().context("read", "a code object")?;
            let place = Symbol { section, address: symbol.address(), size: symbol.size() };
            symbols.insert(name, place);
            if symbol.kind() != SymbolKind::Text && label_number(name).is_some() {
                labels.push((name, place));
            }
        }
        labels.sort_by_key(|(name, _)| label_number(name));

        let [triple, processor] =
            [target.vendor().triple(), target.name].map(|name| CString::new(name).expect("names hold no NUL"));
        let disassembler = api::CreateDisasmCPU(triple.as_ptr(), processor.as_ptr(), 0, 0, 0, 0)
            .ok_or_else(|| Error::new(format!("LLVM has no disassembler for {}", target.name)))?;
        Ok(Self { file, symbols, labels, disassembler })
    }

    /// Returns whether the function `name` is a kernel's entry, which is so if it has a kernel descriptor (`NAME.kd`).
    pub fn is_kernel(&self, name: &str) -> bool {
        self.symbols.contains_key(format!("{name}.kd").as_str())
    }

    /// Disassembles the whole of the function `name`.
    pub fn disassemble(&self, name: &str) -> Result<Function, String> {
        let missing = || format!("the object file has no code for `{name}`");
        let &Symbol { section, address, size } = self.symbols.get(name).ok_or_else(missing)?;
        let code = self.file.section_by_index(section).and_then(|section| section.data_range(address, size));
        let code = code.map_err(|cause| format!("{}: {cause}", missing()))?.ok_or_else(missing)?;

        let mut instructions = Vec::new();
        let mut offset = 0;
        let mut text = [0; 256];
        while offset < size {
            let rest = &code[offset as usize..];
            let room = text.len();
            let len =
                api::DisasmInstruction(self.disassembler, rest.as_ptr(), size - offset, 0, text.as_mut_ptr(), room);
            let text = CStr::from_bytes_until_nul(&text).ok().and_then(|text| text.to_str().ok()).filter(|_| len > 0);
            let text = text.ok_or_else(|| format!("the instruction at offset {offset:#x} cannot be decoded"))?;
            instructions.push(Instruction { offset, text: text.trim_ascii().to_owned() });
            offset += len as u64;
        }
        let is_inside =
            |label: &Symbol| label.section == section && (address..=address + size).contains(&label.address);
        let labels = self.labels.iter().filter(|(_, label)| is_inside(label));
        let labels = labels.map(|(name, label)| ((*name).to_owned(), label.address - address)).collect();
        Ok(Function { is_kernel: self.is_kernel(name), instructions, size, labels })
    }
}

/// Returns the number at the end of one of hipr's labels, such as 3 for `hipr.panic.3`. Returns `None` for any other
/// symbol.
fn label_number(name: &str) -> Option<u64> {
    name.strip_prefix("hipr.")?.rsplit_once('.')?.1.parse().ok()
}

impl Function {
    /// Returns the index of the instruction that starts at `offset`. For the function's end, returns the number of
    /// instructions.
    pub fn index_at(&self, offset: u64) -> Option<usize> {
        let found = self.instructions.binary_search_by_key(&offset, |instruction| instruction.offset);
        found.ok().or((offset == self.size).then_some(self.instructions.len()))
    }

    /// Builds a function for a test, from instructions and labels that are separated by semicolons. Each instruction
    /// takes 4 bytes.
    #[cfg(test)]
    pub fn from_text(is_kernel: bool, text: &str) -> Self {
        let mut function = Self { is_kernel, instructions: Vec::new(), size: 0, labels: Vec::new() };
        for part in text.split(';').map(str::trim) {
            if let Some(label) = part.strip_suffix(':') {
                function.labels.push((label.to_owned(), function.size));
            } else {
                function.instructions.push(Instruction { offset: function.size, text: part.to_owned() });
                function.size += 4;
            }
        }
        function
    }
}

impl Instruction {
    /// Splits the instruction into its mnemonic and the rest of its text.
    pub fn parts(&self) -> (&str, &str) {
        self.text.split_once(' ').unwrap_or((&self.text, ""))
    }

    pub fn is_call(&self) -> bool {
        matches!(self.parts().0, "s_swappc_b64" | "s_call_b64")
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}` at offset {:#x}", self.text, self.offset)
    }
}

/// Parses a number as the disassembler writes it: in decimal or hexadecimal, and perhaps inside `lit(...)`. That marks
/// a number which is encoded as a literal, although it would fit in an inline constant.
pub fn number(text: &str) -> Option<i64> {
    let digits = text.strip_prefix("lit(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
    digits.strip_prefix("0x").map_or_else(|| digits.parse(), |digits| i64::from_str_radix(digits, 16)).ok()
}

/// Returns one more than the highest register that an instruction names in a register file, or 0 if it names none.
/// `file` is `v` for vector, `a` for accumulation or `s` for scalar registers.
pub fn registers_needed(instruction: &str, file: char) -> u32 {
    let words = instruction.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_:[".contains(letter));
    // Besides the forms `v1` and `v[2:3]`, the address of an `image_*` instruction can be a list such as `[v4, v7]`.
    let numbers = words.filter_map(|word| word.trim_start_matches('[').strip_prefix(file));
    let last = numbers
        .filter_map(|numbers| numbers.rsplit([':', '[']).next().filter(|_| !numbers.starts_with(char::is_alphabetic)));
    last.filter_map(|last| last.parse::<u32>().ok()).map(|last| last + 1).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_are_found_in_every_kind_of_operand() {
        for (text, vector, scalar) in [
            ("v_fma_f32 v1, -|v9|, s3, sext(v4)", 10, 4),
            ("image_load v[0:3], [v12, v7], s[8:15] dmask:0xf", 13, 16),
            ("v_mov_b16_e32 v5.h, vcc_lo", 6, 0),
            ("v_mov_b32_sdwa v2, v1 src0_sel:WORD_1", 3, 0),
            ("s_waitcnt vmcnt(31)", 0, 0),
        ] {
            assert_eq!(['v', 's'].map(|file| registers_needed(text, file)), [vector, scalar], "{text}");
        }
    }
}
