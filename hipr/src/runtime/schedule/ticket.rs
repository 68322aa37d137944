//! The numbers that a stream gives its operations.

use hipr_kernels::abi::PANIC_RECORDS;

/// An operation's number in its stream, from 1.
pub(crate) type Ticket = u64;

/// The most operations that a stream has in flight: each launch among them needs a panic record of its own.
pub(crate) const MAX_IN_FLIGHT: Ticket = PANIC_RECORDS as Ticket;

/// Kernels see a ticket in 32 bits, so the numbers come round again. A stream clears its flag this often, or a launch
/// could take a panic of long ago for its own.
pub(crate) const TICKET_PERIOD: Ticket = 1 << 31;
