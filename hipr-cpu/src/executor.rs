//! Implements [`Executor`], through which a kernel calls this crate. Each call goes to the [`Scheduler`], the race
//! checker or the code that unwinds a failed block.
//!
//! A thread that is unwinding must not be suspended, so each method that could wait first tests `can_wait`.

use std::panic::Location;

use hipr_kernels::abi::executor::{Access, Call, Effect, Executor, LaneWord, Purpose, Site};
use hipr_kernels::{Ordering, Scope};

use crate::checker::{self, Kind};
use crate::scheduler::{Scheduler, State};
use crate::unwind;

impl Executor for Scheduler<'_> {
    #[inline]
    fn can_wait(&self) -> bool {
        !self.is_unwinding()
    }

    fn sync_block(&self, call: Call) {
        if self.can_wait() {
            self.wait(State::AtBarrier(call));
        }
    }

    fn sync_grid(&self, call: Call) {
        if self.can_wait() {
            self.wait(State::AtGridBarrier(call));
        }
    }

    fn sync_lanes(&self, site: Site, members: u64) {
        if self.can_wait() {
            self.wave_barrier(site, members);
        }
    }

    fn grid_barriers(&self) -> Option<u32> {
        self.can_wait().then(|| self.grid_barriers.get())
    }

    fn pause(&self) -> bool {
        self.can_wait().then(|| self.wait(State::Spinning)).is_some()
    }

    fn note_futile_spin(&self) {
        unwind::count_futile_pause();
    }

    fn expect_lanes(&self, needed: u64, purpose: Purpose) {
        if self.can_wait() {
            self.expected.set((needed, purpose));
        }
    }

    fn shuffle(&self, site: Site, members: u64, value: LaneWord, source: u32) -> Option<LaneWord> {
        self.can_wait().then(|| self.wave_collective(site, members, value).value_of(source)).flatten()
    }

    fn ballot(&self, site: Site, members: u64, vote: bool) -> Option<u64> {
        self.can_wait().then(|| self.wave_collective(site, members, vote.into()).nonzero)
    }

    fn panic_at(&self, message: &'static str, site: &Location<'_>) -> ! {
        unwind::panic_at(message, site)
    }

    fn check_access(&self, access: Access, writes: bool) {
        checker::check_plain(self, access, if writes { Kind::WRITE } else { Kind::READ });
    }

    fn check_atomic(&self, access: Access, order: Ordering, scope: Scope, operate: &mut dyn FnMut() -> Effect) {
        checker::check_atomic(self, access, order, scope, operate);
    }

    fn check_fence(&self, order: Ordering, scope: Scope) {
        checker::fence(self, order, scope);
    }

    fn name_texel(&self, handle: u64, place: [u32; 3]) {
        checker::name_texel(self, handle, place);
    }

    fn allow_races(&self, change: i32) {
        checker::allow_races(self, change);
    }
}
