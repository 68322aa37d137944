//! The errors that this crate returns to its caller, and the faults that happen inside a simulated GPU.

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
    /// The disassembler in the toolchain's libLLVM cannot be loaded, or does not know the processor.
    #[error("cannot use the disassembler in the libLLVM of the Rust toolchain that built this program: {0}")]
    Disassembler(String),
    /// The process has too many machines, and none was dropped in time.
    #[error("{0} simulated machines are alive, which is the most there can be: drop one, with its devices")]
    TooManyMachines(usize),
}

/// An error of a kernel or a copy, from which a GPU does not recover. It loses all the machine's devices.
#[derive(Debug)]
pub(crate) struct Fault {
    /// The status that every later driver call returns.
    pub status: hipError_t,
    /// What went wrong. It starts as a predicate, such as "is a trap", and callers put the instruction, the wave and
    /// the kernel in front.
    pub message: String,
}

/// The result of work on a simulated GPU. The fault is boxed so that the result of an instruction fits in the host's
/// registers.
pub(crate) type Faulty<T> = Result<T, Box<Fault>>;

impl Fault {
    /// Makes the fault for a bad memory access, whose status is `hipErrorIllegalAddress`.
    #[cold]
    pub fn address(message: String) -> Box<Self> {
        Box::new(Self { status: hipErrorIllegalAddress, message })
    }

    /// Makes the fault for an instruction that cannot be executed, whose status is `hipErrorLaunchFailure`.
    #[cold]
    pub fn instruction(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { status: hipErrorLaunchFailure, message: message.into() })
    }
}
