//! Carries a running total from tile to tile within one launch: Merrill and Garland's decoupled look-back.
//!
//! Each block publishes its own tile's total at once, and then its total with all that came before. To learn the
//! latter it adds up earlier tiles' own totals, back to the nearest tile that already knows.
//!
//! A block's tile is the ticket it draws, not its place in the grid. So it only waits for blocks that have started,
//! in whatever order the device starts them.
//!
//! Every word that is published carries its own state beside 7 bytes of the total, so none depends on another
//! having arrived, and no fence is needed.

use hipr::prelude::*;

use super::operator::Operator;

/// The states of a word, after the 0 that it starts as.
const OWN: u8 = 1;
const RUNNING: u8 = 2;

/// The bytes of a total in each word. The state is the last byte.
const PIECE: usize = 7;

/// The ticket counter has a cache line of its own.
pub const TICKET_WORDS: usize = 16;

/// The zeroed words that a chain of `tiles` needs, for totals of `bytes`.
pub const fn words(tiles: usize, bytes: usize) -> usize {
    TICKET_WORDS + tiles * bytes.div_ceil(PIECE)
}

/// The next number from `counter`, for the whole block. Nothing may write `slot` before the next barrier.
#[inline(always)]
pub fn draw_ticket(counter: Cells<u64>, slot: SharedSlice<u32>) -> usize {
    let block = this_block();
    if block.rank() == 0 {
        slot.set(0, counter.fetch_add(0, 1) as u32);
    }
    block.sync();
    slot.get(0) as usize
}

/// One block's link in the chain.
#[derive(Clone, Copy)]
pub struct Link<'a, O: Operator> {
    operator: O,
    words: Cells<'a, u64>,
    bytes: usize,
    pub tile: usize,
}

impl<'a, O: Operator> Link<'a, O> {
    #[inline(always)]
    pub fn draw(operator: O, words: Cells<'a, u64>, slot: SharedSlice<u32>) -> Self {
        Self { operator, words, bytes: size_of::<O::Value>(), tile: draw_ticket(words, slot) }
    }

    /// For totals whose later bytes are always the identity's.
    #[inline(always)]
    pub fn low_bytes(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// Takes the calling wave's total. Gives `initial` combined with that of every earlier wave in the launch.
    #[inline(always)]
    pub fn prefix(self, initial: O::Value, total: O::Value, totals: SharedSlice<O::Value>) -> O::Value {
        let (block, wave) = (this_block(), this_wave());
        let combine = |left, right| self.operator.combine(left, right);
        if wave.lane() == 0 {
            totals.set(wave.id(), total);
        }
        block.sync();
        if wave.id() == 0 {
            let (lane, waves) = (wave.lane(), wave.count());
            let through = wave.inclusive_scan(totals.get(lane.min(waves - 1)), combine);
            let own = wave.broadcast(through, waves - 1);
            self.publish(OWN, own);
            let before = self.look_back(initial);
            self.publish(RUNNING, combine(before, own));
            wave.sync();
            if lane < waves {
                totals.set((lane + 1) % waves, if lane + 1 < waves { combine(before, through) } else { before });
            }
        }
        block.sync();
        totals.get(wave.id())
    }

    #[inline(always)]
    fn publish(self, state: u8, total: O::Value) {
        if this_wave().lane() != 0 {
            return;
        }
        for (piece, bytes) in bytemuck::bytes_of(&total)[..self.bytes].chunks(PIECE).enumerate() {
            let mut word = [0, 0, 0, 0, 0, 0, 0, state];
            word[..bytes.len()].copy_from_slice(bytes);
            self.word(self.tile, piece).store(u64::from_le_bytes(word), Ordering::Relaxed);
        }
    }

    /// The total of all earlier tiles.
    #[inline(always)]
    fn look_back(self, initial: O::Value) -> O::Value {
        let (wave, identity) = (this_wave(), self.operator.identity());
        let combine = |left, right| self.operator.combine(left, right);
        let (mut distance, mut total) = (wave_size(), identity);
        let (mut known, mut value);
        loop {
            (known, value) = self.settle(distance, initial);
            if O::EXACT {
                total = combine(wave.reduce(value, combine), total);
            }
            if known {
                break;
            }
            distance += wave_size();
        }
        if O::EXACT {
            return total;
        }
        // Each running total is the one before it combined with one tile, so going on from any of them one tile
        // at a time gives the same bits.
        loop {
            total = if known { identity } else { total };
            for lane in 0..wave_size() {
                total = combine(total, wave.broadcast(value, lane));
            }
            distance -= wave_size();
            if distance == 0 {
                return total;
            }
            (known, value) = self.settle(distance, initial);
        }
    }

    /// Reads a tile in each lane, from `distance` back. Before the first tile, the running total is `initial`.
    #[inline(always)]
    fn glance(self, distance: usize, initial: O::Value) -> Glance<O::Value> {
        let Some(tile) = (self.tile + this_wave().lane()).checked_sub(distance) else {
            return Glance { value: initial, least: RUNNING, most: RUNNING, slowest: 0 };
        };
        let mut glance = Glance { value: self.operator.identity(), least: RUNNING, most: OWN, slowest: 0 };
        for piece in 0..self.bytes.div_ceil(PIECE) {
            glance.take(self.word(tile, piece).load(Ordering::Relaxed), piece, self.bytes);
        }
        glance
    }

    /// Waits until each lane has a whole total, and says whether any is a running one. If so, the lanes below the
    /// last such get the identity.
    #[inline(always)]
    fn settle(self, distance: usize, initial: O::Value) -> (bool, O::Value) {
        let (wave, mut glance) = (this_wave(), self.glance(distance, initial));
        while glance.least < glance.most {
            let word = self.word(self.tile + wave.lane() - distance, glance.slowest);
            let word = word.wait_until(|word| word.to_le_bytes()[PIECE] >= glance.most);
            if self.bytes <= PIECE {
                glance.take(word, 0, self.bytes);
                break;
            }
            glance = self.glance(distance, initial);
        }
        let last = wave.ballot(glance.most == RUNNING).last();
        (last.is_some(), if wave.lane() >= last.unwrap_or(0) { glance.value } else { self.operator.identity() })
    }

    #[inline(always)]
    fn word(self, tile: usize, piece: usize) -> hipr::Atomic<'a, u64> {
        self.words.atomic(words(tile, self.bytes) + piece)
    }
}

/// What one reading of a tile's words found. It is a total only if they were all in one state.
#[derive(Clone, Copy)]
struct Glance<T> {
    value: T,
    least: u8,
    most: u8,
    /// A piece that was in the least state.
    slowest: usize,
}

impl<T: Pod> Glance<T> {
    #[inline(always)]
    fn take(&mut self, word: u64, piece: usize, bytes: usize) {
        let (word, start) = (word.to_le_bytes(), piece * PIECE);
        let len = PIECE.min(bytes - start);
        bytemuck::bytes_of_mut(&mut self.value)[start..][..len].copy_from_slice(&word[..len]);
        if word[PIECE] < self.least {
            (self.least, self.slowest) = (word[PIECE], piece);
        }
        self.most = self.most.max(word[PIECE]);
    }
}
