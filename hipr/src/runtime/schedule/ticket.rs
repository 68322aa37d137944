//! The numbers that a stream gives its operations.

use hipr_kernels::abi::PANIC_RECORDS;

/// An operation's number in its stream, from 1.
pub(crate) type Ticket = u64;

/// The most operations that a stream can have in flight. Each launch among them needs a panic record of its own.
pub(crate) const MAX_IN_FLIGHT: Ticket = PANIC_RECORDS as Ticket;

/// The number of tickets after which those that kernels see repeat, since kernels have only 32 bits for one.
///
/// A stream clears the panic flag in its `abi::Context` once in each period. Otherwise a launch could mistake an old
/// panic with the same ticket for its own.
pub(crate) const TICKET_PERIOD: Ticket = 1 << 31;
