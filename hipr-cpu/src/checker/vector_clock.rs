//! A vector clock with an entry for every thread and block of a grid.
//!
//! An array would be too large for millions of threads. A map that is copied would be too slow: in a single-pass scan,
//! each block acquires the whole clock of the block before it. So a clock is a persistent trie whose nodes are shared
//! with other clocks, and joining two visits only the parts in which they differ.

use std::sync::Arc;

const FAN_OUT: u64 = 4;

/// A logical time for each key, which is 0 until it is raised. Cloning a clock takes constant time.
#[derive(Clone, Default)]
pub struct VectorClock(Option<Arc<Node>>);

/// A node of the trie. It holds the time of key 0. Any other key `k` is in child `(k - 1) % FAN_OUT`, as that child's
/// key `(k - 1) / FAN_OUT`.
#[derive(Clone, Default)]
struct Node {
    time: u32,
    children: [VectorClock; FAN_OUT as usize],
}

impl VectorClock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, key: u64) -> u32 {
        match (&self.0, key.checked_sub(1)) {
            (None, _) => 0,
            (Some(node), None) => node.time,
            (Some(node), Some(rest)) => node.children[(rest % FAN_OUT) as usize].get(rest / FAN_OUT),
        }
    }

    /// Sets the time of `key` to `time`, unless it is later already. Nodes that other clocks share are copied first.
    pub fn raise(&mut self, key: u64, time: u32) {
        let node = Arc::make_mut(self.0.get_or_insert_default());
        match key.checked_sub(1) {
            None => node.time = node.time.max(time),
            Some(rest) => node.children[(rest % FAN_OUT) as usize].raise(rest / FAN_OUT, time),
        }
    }

    /// Raises the time of every key to its time in `other`: the pointwise maximum. A node that comes out the same as in
    /// one of the two clocks is shared with that clock.
    pub fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (_, None) => {}
            (None, _) => self.clone_from(other),
            (Some(ours), Some(theirs)) if !Arc::ptr_eq(ours, theirs) => {
                let mut node = Node { time: ours.time.max(theirs.time), children: ours.children.clone() };
                node.children.iter_mut().zip(&theirs.children).for_each(|(ours, theirs)| ours.join(theirs));
                if node.shallow_eq(theirs) {
                    self.clone_from(other);
                } else if !node.shallow_eq(ours) {
                    self.0 = Some(Arc::new(node));
                }
            }
            _ => {}
        }
    }
}

impl Node {
    /// Whether the two nodes have the same time and the very same children, compared by address.
    fn shallow_eq(&self, other: &Self) -> bool {
        let address = |clock: &VectorClock| clock.0.as_ref().map(Arc::as_ptr);
        self.time == other.time && self.children.iter().map(address).eq(other.children.iter().map(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_takes_the_later_time_of_each_key_and_leaves_clones_alone() {
        let (mut evens, mut thirds) = (VectorClock::default(), VectorClock::default());
        (0..300).step_by(2).for_each(|key| evens.raise(key, key as u32));
        (0..300).step_by(3).for_each(|key| thirds.raise(key, 150));
        let before = evens.clone();
        evens.join(&thirds);
        evens.raise(u64::MAX, 9);
        for key in 0..300 {
            let even = if key % 2 == 0 { key as u32 } else { 0 };
            assert_eq!((before.get(key), evens.get(key)), (even, even.max(if key % 3 == 0 { 150 } else { 0 })));
        }
        assert_eq!((before.get(u64::MAX), evens.get(u64::MAX)), (0, 9));
    }
}
