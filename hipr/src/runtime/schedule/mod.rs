//! Orders work across streams, and learns of its panics and its output.
//!
//! [`Work`] goes to a [`Queue`], which wraps one stream of a driver. The queue asks the [tracker](mod@tracker) what the
//! work must wait for, and then passes it to the back end. Once the host knows that the work has ended, the tracker
//! retires it: it reads the launch's panic record in [`records`], hands what the launch printed to [`output`], and
//! poisons what failed work wrote.

mod exit;
mod handles;
pub(crate) mod output;
pub(crate) mod queue;
pub(crate) mod records;
mod ticket;
mod tracker;
mod waiter;
mod work;

pub(crate) use exit::print_unreported_at_exit;
pub(crate) use handles::{DriverEvent, DriverStream};
pub(crate) use queue::{Queue, tracker};
pub(crate) use records::{GraphRecords, Records};
pub(crate) use ticket::Ticket;
pub(crate) use tracker::{Access, Accesses, Mark, MemoryId, Mode, Operation, QueueId};
pub(crate) use waiter::{Reply, Request, Waiter};
pub(crate) use work::Work;
