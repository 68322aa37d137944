//! The failures of one stream that no call has returned yet.
//!
//! A program may queue any number of failing launches before it waits, so failures are kept in groups. One error
//! reports a whole group: it describes the first failure, and counts the others. A live event ends a group, so that
//! waiting for the event reports only the launches before it. There is therefore at most one more group than there are
//! live events.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::Mark;
use crate::runtime::common::Error;
use crate::runtime::schedule::ticket::Ticket;

/// Why an operation failed. Every range that the operation poisoned shares one of these.
pub(crate) struct Failure {
    pub error: Error,
    /// The operation that failed, if a later wait is to report the error. It is `None` if the operation's own call
    /// returned the error.
    pub deferred: Option<Mark>,
}

impl Failure {
    /// Makes a failure whose error the current call is about to return, so that no wait reports it again.
    pub fn returned(error: &Error) -> Arc<Self> {
        Arc::new(Self { error: error.clone(), deferred: None })
    }
}

/// Failures with no live event between them.
struct Group {
    first: Arc<Failure>,
    last: Arc<Failure>,
    last_ticket: Ticket,
    count: u64,
}

impl Group {
    fn into_error(self) -> Error {
        self.first.error.clone().with_others(self.count - 1, &self.last.error)
    }
}

/// One stream's unreported failures, and the live events that divide them into groups.
#[derive(Default)]
pub(super) struct Reports {
    /// The groups, keyed by the ticket of their first failure.
    groups: BTreeMap<Ticket, Group>,
    /// For each ticket, how many live events were recorded directly after it.
    events: BTreeMap<Ticket, usize>,
}

impl Reports {
    /// Adds a failure that is later than all the others.
    pub fn add(&mut self, ticket: Ticket, failure: Arc<Failure>) {
        self.groups.insert(ticket, Group { first: failure.clone(), last: failure, last_ticket: ticket, count: 1 });
        self.merge_across(ticket - 1);
    }

    /// Notes an event recorded directly after `ticket`, which is the stream's last.
    pub fn add_event(&mut self, ticket: Ticket) {
        *self.events.entry(ticket).or_default() += 1;
    }

    /// Notes that an event recorded after `ticket` has been dropped, and merges the groups that only it kept apart.
    pub fn remove_event(&mut self, ticket: Ticket) {
        if let Entry::Occupied(mut count) = self.events.entry(ticket) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
                if self.groups.len() > 1 {
                    self.merge_across(ticket);
                }
            }
        }
    }

    /// Merges the last group that starts at or before `ticket` with the next group, unless a live event lies between
    /// them.
    fn merge_across(&mut self, ticket: Ticket) {
        let later = self.groups.range(ticket + 1..).next().map(|(&start, _)| start);
        if let (Some(earlier), Some(later)) = (self.start_up_to(ticket), later)
            && self.events.range(earlier..later).next().is_none()
            && let Some(Group { last, last_ticket, count, .. }) = self.groups.remove(&later)
            && let Some(group) = self.groups.get_mut(&earlier)
        {
            (group.last, group.last_ticket, group.count) = (last, last_ticket, group.count + count);
        }
    }

    /// Returns the first ticket of the last group that starts at or before `ticket`.
    fn start_up_to(&self, ticket: Ticket) -> Option<Ticket> {
        self.groups.range(..=ticket).next_back().map(|(&start, _)| start)
    }

    /// Whether the failure of this ticket is still to be reported.
    pub fn holds(&self, ticket: Ticket) -> bool {
        self.start_up_to(ticket).is_some_and(|start| ticket <= self.groups[&start].last_ticket)
    }

    /// Removes the first group and returns its error, if the group starts at or before `ticket`.
    pub fn take_first(&mut self, ticket: Ticket) -> Option<Error> {
        self.groups.first_entry().filter(|first| *first.key() <= ticket).map(|first| first.remove().into_error())
    }

    /// Removes the last group that starts at or before `ticket`, and returns its error.
    ///
    /// The error describes the group's first failure. But if `lead_with_it` is set and `ticket` is the group's last
    /// failure, it describes that one.
    pub fn take_nearest(&mut self, ticket: Ticket, lead_with_it: bool) -> Option<Error> {
        let mut group = self.groups.remove(&self.start_up_to(ticket)?)?;
        if lead_with_it && group.last_ticket == ticket {
            std::mem::swap(&mut group.first, &mut group.last);
        }
        Some(group.into_error())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_at_most_one_more_group_than_there_are_events() {
        let mut reports = Reports::default();
        let failure = Failure::returned(&Error::Forked);
        for ticket in 1..=1000 {
            reports.add(ticket, failure.clone());
            reports.add_event(ticket);
            if ticket > 3 {
                reports.remove_event(ticket - 3);
            }
            assert!(reports.groups.len() <= 4);
        }
        assert_eq!(reports.groups.values().map(|group| group.count).collect::<Vec<_>>(), [998, 1, 1]);
    }
}
