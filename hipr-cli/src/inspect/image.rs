//! One description of an image, whether it is an AMD code object or PTX.

use anyhow::{Context, Result, ensure};
use hipr_sim::CodeObject;
use hipr_target::Target;

use super::ptx;

/// One module's kernels for one target.
pub struct Image<'a> {
    pub target: String,
    pub code: &'a [u8],
    pub kernels: Vec<Kernel>,
    format: Format<'a>,
}

enum Format<'a> {
    CodeObject(CodeObject),
    Ptx(&'a str),
}

/// One kernel of an image, and the resources that it needs.
#[derive(Debug, PartialEq)]
pub struct Kernel {
    pub name: String,
    /// The block size that the kernel requires, or `None` if it accepts any.
    pub block: Option<[u32; 3]>,
    pub wave_size: u32,
    /// The numbers of vector and scalar registers. This is `None` for PTX, whose registers the driver allocates when it
    /// loads the code.
    pub registers: Option<(u32, u32)>,
    /// The bytes of static shared memory for each block.
    pub shared: u64,
    /// The bytes of stack for each thread (AMD: scratch; CUDA: local memory).
    pub stack: u64,
}

impl<'a> Image<'a> {
    /// Parses an AMD code object or PTX.
    pub fn parse(code: &'a [u8]) -> Result<Self> {
        let image = if code.starts_with(&object::elf::ELFMAG) {
            let object = CodeObject::parse(code)?;
            let kernels = object.kernels().iter().map(Kernel::from).collect();
            Self { target: object.processor().to_owned(), code, kernels, format: Format::CodeObject(object) }
        } else {
            let text = str::from_utf8(code).context("it is neither a code object nor text")?;
            let target = ptx::target(text).context("it is not PTX")?.to_owned();
            Self { target, code, kernels: ptx::kernels(text)?, format: Format::Ptx(text) }
        };
        // `--extract` puts the target in a file's name, so the target must not hold characters such as `/`.
        let is_word = image.target.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        ensure!(is_word, "{:?} is not a target", image.target);
        Ok(image)
    }

    /// Returns the position of the image's target in [`Target::ALL`], by which images are sorted.
    pub fn target_position(&self) -> Option<usize> {
        Target::ALL.iter().position(|target| target.name == self.target)
    }

    /// Returns the file extension for the image's format.
    pub fn extension(&self) -> &'static str {
        match self.format {
            Format::CodeObject(_) => "hsaco",
            Format::Ptx(_) => "ptx",
        }
    }

    /// Returns the disassembly or the PTX of the kernel called `kernel`.
    pub fn assembly(&self, kernel: &str) -> Result<String> {
        match &self.format {
            Format::CodeObject(object) => {
                let lines = object.disassemble(kernel)?.into_iter();
                Ok(lines.map(|line| format!("{:8x}  {}", line.address, line.text)).collect::<Vec<_>>().join("\n"))
            }
            Format::Ptx(text) => Ok(ptx::source(text, kernel).context("there is no such kernel")?.to_owned()),
        }
    }
}

impl From<&hipr_sim::Kernel> for Kernel {
    fn from(kernel: &hipr_sim::Kernel) -> Self {
        Self {
            name: kernel.name.clone(),
            block: kernel.block,
            wave_size: kernel.wave_size,
            registers: Some((kernel.vector_registers, kernel.scalar_registers)),
            shared: kernel.shared_bytes.into(),
            stack: kernel.scratch_bytes.into(),
        }
    }
}
