//! What can go wrong: for the caller of this crate, and inside a simulated GPU.

use hip_sys::{hipError_t, hipErrorIllegalAddress, hipErrorLaunchFailure};

use crate::processor::Processor;

/// Why a machine could not be made or a code object read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The processor is not one of those simulated.
    #[error("cannot simulate `{0}`: choose from {choices}", choices = Processor::choices())]
    UnknownProcessor(String),
    /// The bytes are not a whole AMD code object.
    #[error("not a valid AMD code object: {0}")]
    InvalidObject(String),
    /// The toolchain's disassembler is not to be had.
    #[error("cannot use the disassembler in the libLLVM of the Rust toolchain that built this program: {0}")]
    Disassembler(String),
    /// The process has too many machines, and none was dropped in time.
    #[error("{0} simulated machines are alive, which is the most there can be: drop one, with its devices")]
    TooManyMachines(usize),
}

/// Something that a GPU does not recover from.
#[derive(Debug)]
pub(crate) struct Fault {
    pub status: hipError_t,
    pub message: String,
}

/// Boxed, so that the result of an instruction fits in registers.
pub(crate) type Faulty<T> = Result<T, Box<Fault>>;

impl Fault {
    #[cold]
    pub fn address(message: String) -> Box<Self> {
        Box::new(Self { status: hipErrorIllegalAddress, message })
    }

    #[cold]
    pub fn instruction(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { status: hipErrorLaunchFailure, message: message.into() })
    }
}
