//! Carries a running total from tile to tile within one launch: Merrill and Garland's decoupled look-back.
//!
//! Each block first publishes its *aggregate*, the total of its own tile. Later it publishes its *inclusive prefix*,
//! the total of its tile and all earlier ones. To find that prefix it combines the aggregates of earlier tiles, back to
//! the nearest tile that has published an inclusive prefix.
//!
//! A block takes its tile's number from an atomic counter, not from its position in the grid. So it waits only for
//! blocks that have already started, in whatever order the device starts them.
//!
//! A total is published in 64-bit *status words*. Each holds its own state beside 7 bytes of the total, so no word
//! depends on another having arrived, and no fence is needed.

use hipr::prelude::*;

use super::operator::Operation;

/// The state of a status word that holds a piece of its tile's aggregate. A word starts in state 0, which is empty.
const AGGREGATE: u8 = 1;
/// The state of a status word that holds a piece of its tile's inclusive prefix.
const INCLUSIVE_PREFIX: u8 = 2;

/// How many bytes of a total each status word holds. The word's last byte is its state.
const PIECE: usize = 7;

/// The number of words before the first status word. They give the tile counter a cache line of its own.
pub const TILE_COUNTER_WORDS: usize = 16;

/// The number of zeroed words that a look-back over `tiles` tiles needs, if a total has `bytes` bytes.
pub const fn words(tiles: usize, bytes: usize) -> usize {
    TILE_COUNTER_WORDS + tiles * bytes.div_ceil(PIECE)
}

/// Takes the next tile number from `counter`, and returns it to every thread of the block.
///
/// The number is broadcast through `slot`, so nothing may write `slot` before the block's next barrier.
#[inline(always)]
pub fn claim_tile(counter: Cells<u64>, slot: SharedSlice<u32>) -> usize {
    let block = this_block();
    if block.rank() == 0 {
        slot.set(0, counter.fetch_add(0, 1) as u32);
    }
    block.sync();
    slot.get(0) as usize
}

/// One block's part in a decoupled look-back: its link in the chain of tiles.
#[derive(Clone, Copy)]
pub struct Link<'a, O: Operation> {
    operator: O,
    /// The tile counter, followed by the status words of every tile.
    words: Cells<'a, u64>,
    /// How many bytes of a total are published.
    bytes: usize,
    /// The number of this block's tile.
    pub tile: usize,
}

impl<'a, O: Operation> Link<'a, O> {
    /// Claims the next tile for the calling block, with [`claim_tile`].
    #[inline(always)]
    pub fn claim(operator: O, words: Cells<'a, u64>, slot: SharedSlice<u32>) -> Self {
        Self { operator, words, bytes: size_of::<O::Value>(), tile: claim_tile(words, slot) }
    }

    /// Publishes only the first `bytes` bytes of each total. The other bytes of every total must equal the identity's.
    #[inline(always)]
    pub fn low_bytes(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// Returns the calling wave's exclusive prefix: `initial` combined with the totals of all earlier waves in the
    /// launch.
    ///
    /// Every thread of the block must call it, with its wave's `total`. `totals` needs one element for each wave.
    #[inline(always)]
    pub fn prefix(self, initial: O::Value, total: O::Value, totals: SharedSlice<O::Value>) -> O::Value {
        let block = this_block();
        let wave = this_wave();
        let combine = |left, right| self.operator.combine(left, right);
        if wave.lane() == 0 {
            totals.set(wave.id(), total);
        }
        block.sync();
        if wave.id() == 0 {
            let lane = wave.lane();
            let waves = wave.count();
            let inclusive = wave.inclusive_scan(totals.get(lane.min(waves - 1)), combine);
            let aggregate = wave.broadcast(inclusive, waves - 1);
            self.publish(AGGREGATE, aggregate);
            let before = self.look_back(initial);
            self.publish(INCLUSIVE_PREFIX, combine(before, aggregate));
            wave.sync();
            if lane < waves {
                totals.set((lane + 1) % waves, if lane + 1 < waves { combine(before, inclusive) } else { before });
            }
        }
        block.sync();
        totals.get(wave.id())
    }

    /// Writes `total` to this tile's status words, in the given state.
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

    /// Returns this tile's exclusive prefix: `initial` combined with the aggregates of all earlier tiles.
    ///
    /// The wave reads a window of one tile for each lane, and moves the window back until it holds an inclusive prefix.
    #[inline(always)]
    fn look_back(self, initial: O::Value) -> O::Value {
        let wave = this_wave();
        let identity = self.operator.identity();
        let combine = |left, right| self.operator.combine(left, right);
        let mut distance = wave_size();
        let mut total = identity;
        let (mut has_prefix, mut value);
        loop {
            (has_prefix, value) = self.wait_for_window(distance, initial);
            if O::EXACT {
                total = combine(wave.reduce(value, combine), total);
            }
            if has_prefix {
                break;
            }
            distance += wave_size();
        }
        if O::EXACT {
            return total;
        }
        // For this operator the grouping can change the result. Each inclusive prefix is the previous one combined
        // with one aggregate, so going forwards one tile at a time gives the same bits from any starting tile.
        loop {
            total = if has_prefix { identity } else { total };
            for lane in 0..wave_size() {
                total = combine(total, wave.broadcast(value, lane));
            }
            distance -= wave_size();
            if distance == 0 {
                return total;
            }
            (has_prefix, value) = self.wait_for_window(distance, initial);
        }
    }

    /// Reads a tile's status words once, without waiting. Lane 0 reads the tile `distance` before this one, and each
    /// further lane the next tile. A lane that is before the first tile gets `initial` as an inclusive prefix.
    #[inline(always)]
    fn read_status(self, distance: usize, initial: O::Value) -> TileStatus<O::Value> {
        let Some(tile) = (self.tile + this_wave().lane()).checked_sub(distance) else {
            return TileStatus { value: initial, min_state: INCLUSIVE_PREFIX, max_state: INCLUSIVE_PREFIX, slowest: 0 };
        };
        let mut status = TileStatus {
            value: self.operator.identity(),
            min_state: INCLUSIVE_PREFIX,
            max_state: AGGREGATE,
            slowest: 0,
        };
        for piece in 0..self.bytes.div_ceil(PIECE) {
            status.take(self.word(tile, piece).load(Ordering::Relaxed), piece, self.bytes);
        }
        status
    }

    /// Waits until every tile of the window that starts `distance` tiles back has published a whole total.
    ///
    /// Returns whether any of the totals is an inclusive prefix, and the calling lane's total. The lanes below the last
    /// inclusive prefix get the identity, since that prefix already includes their tiles.
    #[inline(always)]
    fn wait_for_window(self, distance: usize, initial: O::Value) -> (bool, O::Value) {
        let (wave, mut status) = (this_wave(), self.read_status(distance, initial));
        while status.min_state < status.max_state {
            let word = self.word(self.tile + wave.lane() - distance, status.slowest);
            let word = word.wait_until(|word| word.to_le_bytes()[PIECE] >= status.max_state);
            if self.bytes <= PIECE {
                status.take(word, 0, self.bytes);
                break;
            }
            status = self.read_status(distance, initial);
        }
        let last = wave.ballot(status.max_state == INCLUSIVE_PREFIX).last();
        (last.is_some(), if wave.lane() >= last.unwrap_or(0) { status.value } else { self.operator.identity() })
    }

    /// The status word that holds one piece of a tile's total.
    #[inline(always)]
    fn word(self, tile: usize, piece: usize) -> hipr::Atomic<'a, u64> {
        self.words.atomic(words(tile, self.bytes) + piece)
    }
}

/// What one read of a tile's status words found. `value` is a valid total only if all the words were in the same state,
/// and not empty.
#[derive(Clone, Copy)]
struct TileStatus<T> {
    value: T,
    /// The lowest state among the words.
    min_state: u8,
    /// The highest state among the words, and at least [`AGGREGATE`]. Every word must reach it.
    max_state: u8,
    /// A piece whose word was in the lowest state, and so is the one to wait for.
    slowest: usize,
}

impl<T: Pod> TileStatus<T> {
    /// Records one status word, which holds the given piece of a total of `bytes` bytes.
    #[inline(always)]
    fn take(&mut self, word: u64, piece: usize, bytes: usize) {
        let word = word.to_le_bytes();
        let start = piece * PIECE;
        let len = PIECE.min(bytes - start);
        bytemuck::bytes_of_mut(&mut self.value)[start..][..len].copy_from_slice(&word[..len]);
        if word[PIECE] < self.min_state {
            (self.min_state, self.slowest) = (word[PIECE], piece);
        }
        self.max_state = self.max_state.max(word[PIECE]);
    }
}
