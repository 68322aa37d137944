//! Reads an AMD code object: its ELF segments, its metadata and its kernel descriptors.

mod disassembler;

use std::fmt::Display;
use std::ops::Range;

use object::elf::{EM_AMDGPU, ET_DYN, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable};
use object::{RelocationFlags, RelocationTarget, SymbolKind};
use serde::Deserialize;

pub(crate) use disassembler::Disassembler;

use crate::Error;
use crate::processor::Processor;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

const ELFABIVERSION_AMDGPU_HSA_V6: u8 = 4;
const EF_AMDGPU_GENERIC_VERSION: u32 = 0xff00_0000;
const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;
/// The most bytes in a code object, as a file or in memory. It is far beyond any real object, and stops a corrupt
/// header from asking for all of memory.
const MAX_IMAGE: u64 = 1 << 30;

/// A linked code object for one AMD processor.
#[derive(Clone, Debug)]
pub struct CodeObject {
    processor: String,
    /// Whether the ELF header is that of generic code: version 6 of the format, with a generic version that is not 0.
    pub(crate) is_generic: bool,
    kernels: Vec<Kernel>,
    /// The loadable segments, as they lie in memory.
    pub(crate) image: Vec<u8>,
    /// The range of `image` that the `.text` section takes.
    pub(crate) code: Range<usize>,
    /// The dynamic relocations. Each is the offset in `image` of a pointer, and the offset that it must point at.
    pub(crate) relocations: Vec<(usize, u64)>,
    /// The name of each function and its range in `image`, in the order of their addresses.
    functions: Vec<(String, Range<usize>)>,
}

/// A kernel's arguments and the resources that it uses, from the code object's metadata.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The name of the kernel's entry function.
    #[serde(rename = ".name")]
    pub name: String,
    /// The kernel's arguments, hidden ones included.
    #[serde(rename = ".args", default)]
    pub arguments: Vec<Argument>,
    /// The vector registers (VGPRs) of one thread, accumulator registers (AGPRs) included.
    #[serde(rename = ".vgpr_count")]
    pub vector_registers: u32,
    /// The scalar registers (SGPRs) of one wave.
    #[serde(rename = ".sgpr_count")]
    pub scalar_registers: u32,
    /// The bytes of static shared memory (LDS) of one block.
    #[serde(rename = ".group_segment_fixed_size")]
    pub shared_bytes: u32,
    /// The bytes of stack (scratch) of one thread.
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch_bytes: u32,
    /// Whether a thread may need more stack than [`scratch_bytes`](Self::scratch_bytes).
    #[serde(rename = ".uses_dynamic_stack", default)]
    pub dynamic_stack: bool,
    /// The threads in a wave.
    #[serde(rename = ".wavefront_size")]
    pub wave_size: u32,
    /// The most threads in a block.
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_block_size: u32,
    /// The block size along x, y and z that every launch must use, if the kernel requires one.
    #[serde(rename = ".reqd_workgroup_size", default)]
    pub block: Option<[u32; 3]>,
    /// The accumulator registers (AGPRs) of one thread.
    #[serde(rename = ".agpr_count", default)]
    pub(crate) accumulators: u32,
    /// The size of the kernarg segment, which holds the arguments.
    #[serde(rename = ".kernarg_segment_size")]
    pub(crate) argument_bytes: usize,
    /// The name of the kernel descriptor's symbol.
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(skip)]
    pub(crate) descriptor: KernelDescriptor,
}

/// One argument of a kernel.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Argument {
    /// The kind of the argument, such as `by_value`, `global_buffer` or `hidden_block_count_x`.
    #[serde(rename = ".value_kind")]
    pub kind: String,
    /// The argument's offset in bytes from the start of the kernel's arguments.
    #[serde(rename = ".offset")]
    pub offset: usize,
    /// The argument's size in bytes.
    #[serde(rename = ".size")]
    pub size: usize,
}

/// One disassembled instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// The instruction's address in the code object.
    pub address: usize,
    /// The instruction, in LLVM's syntax.
    pub text: String,
}

/// The fields of AMD's kernel descriptor that tell the hardware how to start a wave.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KernelDescriptor {
    /// The address of the kernel's first instruction in the code object.
    pub entry: u64,
    /// `COMPUTE_PGM_RSRC1` and `COMPUTE_PGM_RSRC2`: the VGPR count, the float mode and the system registers to set up.
    pub pgm_rsrc: [u32; 2],
    /// `kernel_code_properties`, whose low bits say which user SGPRs to set up.
    pub code_properties: u32,
}

/// The parts of the `NT_AMDGPU_METADATA` note that the simulator reads.
#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: String,
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<Kernel>,
}

fn invalid(reason: impl Display) -> Error {
    Error::InvalidObject(reason.to_string())
}

impl CodeObject {
    /// Reads a code object, for any AMD processor.
    ///
    /// # Errors
    ///
    /// If `bytes` is truncated, corrupt or not a linked AMD code object, or needs a symbol that it does not define.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        // The ELF parser reads its structures in place, so the bytes are first copied to aligned memory.
        let mut words = vec![0u64; bytes.len().div_ceil(8)];
        let aligned = &mut object::pod::bytes_of_slice_mut(&mut words)[..bytes.len()];
        aligned.copy_from_slice(bytes);
        let elf = Elf::parse(aligned).map_err(invalid)?;
        if (elf.elf_header().e_machine(LittleEndian), elf.elf_header().e_type(LittleEndian)) != (EM_AMDGPU, ET_DYN) {
            return Err(invalid("it is not a linked ELF file for an AMD GPU"));
        }
        if let Some(symbol) = elf.dynamic_symbols().find(ObjectSymbol::is_undefined) {
            return Err(invalid(format!("`{}` is undefined", symbol.name().map_err(invalid)?)));
        }
        let image = image(&elf)?;
        let Metadata { target, mut kernels } = metadata(&elf)?;
        for kernel in &mut kernels {
            kernel.complete(&elf, &image)?;
        }
        let within = |start: u64, len: u64| match start.checked_add(len) {
            Some(end) if end <= image.len() as u64 => Ok(start as usize..end as usize),
            _ => Err(invalid("an address lies outside its segments")),
        };
        let code = elf.section_by_name(".text").map_or(Ok(0..0), |text| within(text.address(), text.size()))?;
        let symbols = if elf.symbol_table().is_some() { elf.symbols() } else { elf.dynamic_symbols() };
        let mut functions = Vec::new();
        for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text) {
            functions.push((symbol.name().map_err(invalid)?.to_owned(), within(symbol.address(), symbol.size())?));
        }
        functions.sort_by_key(|(_, range)| range.start);
        let mut relocations = Vec::new();
        for (place, relocation) in elf.dynamic_relocations().into_iter().flatten() {
            let base = match (relocation.flags(), relocation.target(), elf.dynamic_symbol_table()) {
                (RelocationFlags::Elf { r_type: R_AMDGPU_RELATIVE64 }, ..) => 0,
                (RelocationFlags::Elf { r_type: R_AMDGPU_ABS64 }, RelocationTarget::Symbol(index), Some(table)) => {
                    table.symbol_by_index(index).map_err(invalid)?.address()
                }
                (flags, ..) => return Err(invalid(format!("it has the unknown relocation {flags:?}"))),
            };
            relocations.push((within(place, 8)?.start, base.wrapping_add_signed(relocation.addend())));
        }
        let header = elf.elf_header();
        let is_generic = header.e_ident().abi_version >= ELFABIVERSION_AMDGPU_HSA_V6
            && header.e_flags(LittleEndian) & EF_AMDGPU_GENERIC_VERSION != 0;
        Ok(Self { processor: processor(&target)?.to_owned(), is_generic, kernels, image, code, relocations, functions })
    }

    /// Returns the length of the ELF file that starts with `header`. Like HIP, it takes the file to end with its table
    /// of section headers.
    pub(crate) fn file_len(header: &[u64; 8]) -> Option<usize> {
        let header = FileHeader64::<LittleEndian>::parse(object::pod::bytes_of_slice(header)).ok()?;
        let table = u64::from(header.e_shnum(LittleEndian)) * u64::from(header.e_shentsize(LittleEndian));
        header.e_shoff(LittleEndian).checked_add(table).filter(|&len| len <= MAX_IMAGE).map(|len| len as usize)
    }

    /// Returns the processor that the code object was built for, such as `gfx942`.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// Returns the code object's kernels.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// Returns the names of the kernels and the other functions, in the order of their addresses.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|(name, _)| name.as_str())
    }

    /// Returns how many waves of `kernel` fit on one SIMD, given the registers that it uses. Returns `None` if the
    /// processor is not one of those simulated.
    pub fn waves_per_simd(&self, kernel: &Kernel) -> Option<u32> {
        Processor::named(&self.processor).ok().map(|processor| processor.waves_per_simd(kernel))
    }

    /// Returns the instructions of a kernel or other function.
    ///
    /// # Errors
    ///
    /// If there is no such function, or no disassembler for the processor.
    pub fn disassemble(&self, function: &str) -> Result<Vec<Line>, Error> {
        let found = self.functions.iter().find(|(name, _)| name == function);
        let (_, range) = found.ok_or_else(|| invalid(format!("it has no function `{function}`")))?;
        let disassembler = self.disassembler()?;
        let mut lines = Vec::new();
        let mut address = range.start;
        while address < range.end {
            let decoded = disassembler.instruction(&self.image[address..range.end]);
            let (text, len) = decoded.unwrap_or_else(|| ("<invalid>".into(), 4));
            lines.push(Line { address, text });
            address += len;
        }
        Ok(lines)
    }

    /// Returns the wave size of the first kernel, or 64 if there is no kernel.
    pub(crate) fn wave_size(&self) -> u32 {
        self.kernels.first().map_or(64, |kernel| kernel.wave_size)
    }

    pub(crate) fn disassembler(&self) -> Result<Disassembler, Error> {
        Disassembler::new(&self.processor, self.wave_size())
    }
}

impl Kernel {
    /// Checks the kernel's metadata, and reads the kernel descriptor that it names.
    fn complete(&mut self, elf: &Elf, image: &[u8]) -> Result<(), Error> {
        let fits = |argument: &Argument| argument.offset.saturating_add(argument.size) <= self.argument_bytes;
        if !self.arguments.iter().all(fits) || !matches!(self.wave_size, 32 | 64) || self.vector_registers > 512 {
            return Err(invalid(format!("the metadata of `{}` is impossible", self.name)));
        }
        let missing = || invalid(format!("the descriptor `{}` is missing", self.symbol));
        let address =
            elf.dynamic_symbols().find(|symbol| symbol.name() == Ok(&self.symbol)).ok_or_else(missing)?.address();
        let bytes = image.get(address as usize..).and_then(<[u8]>::first_chunk::<64>).ok_or_else(missing)?;
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let entry = address.wrapping_add(u64::from(word(4)) | u64::from(word(5)) << 32);
        self.descriptor = KernelDescriptor { entry, pgm_rsrc: [word(12), word(13)], code_properties: word(14) };
        Ok(())
    }
}

/// Returns the processor in a target ID, which has a triple of four parts before it and may have features after it.
fn processor(target: &str) -> Result<&str, Error> {
    let id = target.splitn(5, '-').nth(4).ok_or_else(|| invalid(format!("`{target}` names no processor")))?;
    Ok(id.split_once(':').map_or(id, |(processor, _features)| processor))
}

/// Lays out the loadable segments as they lie in memory.
fn image(elf: &Elf) -> Result<Vec<u8>, Error> {
    let mut image = Vec::new();
    for segment in elf.segments() {
        let (start, data) = (segment.address(), segment.data().map_err(invalid)?);
        let end = start.saturating_add(segment.size().max(data.len() as u64));
        if end > MAX_IMAGE {
            return Err(invalid(format!("a segment ends at {end:#x}")));
        }
        image.resize(image.len().max(end as usize), 0);
        image[start as usize..][..data.len()].copy_from_slice(data);
    }
    Ok(image)
}

/// Finds and parses the `NT_AMDGPU_METADATA` note.
fn metadata(elf: &Elf) -> Result<Metadata, Error> {
    for header in elf.elf_program_headers() {
        for note in header.notes(LittleEndian, elf.data()).map_err(invalid)?.into_iter().flatten() {
            let note = note.map_err(invalid)?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA {
                return rmp_serde::from_slice(note.desc()).map_err(invalid);
            }
        }
    }
    Err(invalid("it has no metadata"))
}

#[cfg(test)]
mod tests {
    use super::processor;

    #[test]
    fn the_processor_is_found_in_the_targets_of_llvm_22_and_23() {
        assert_eq!(processor("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"), Ok("gfx90a"));
        assert_eq!(processor("amdgcn-amd-amdhsa-unknown-gfx942"), Ok("gfx942"));
        assert_eq!(processor("amdgcn-amd-amdhsa--gfx10-3-generic"), Ok("gfx10-3-generic"));
        assert!(processor("amdgcn-amd-amdhsa").is_err());
    }
}
