//! Breadth-first search on a device and on the host.

use std::collections::VecDeque;

use hipr::prelude::*;

/// The level of a vertex that no path leads to.
#[hipr::device]
pub const UNREACHED: u32 = u32::MAX;

/// Adds 1 to `counts[index]`, and returns a value of that counter that no other thread gets.
///
/// It is a wave-aggregated atomic: the lanes that call it together share one `fetch_add`.
#[hipr::device]
fn reserve_slot(counts: Cells<u32>, index: usize) -> usize {
    let active = coalesced();
    let first = if active.rank() == 0 { counts.fetch_add(index, active.size() as u32) } else { 0 };
    active.broadcast(first, 0) as usize + active.rank()
}

/// Sets `levels[vertex]` to the vertex's distance from `source`. `levels` must start as [`UNREACHED`], and `counts`
/// as zeros.
///
/// `queue` holds the vertices in the order found, one level after another. The *frontier* is the part that holds
/// the current level, and `counts[level]` counts the new vertices found from it. Having a counter for each level,
/// rather than one for the whole queue, means that a level needs only one barrier.
#[kernel]
fn search(
    grid: Grid,
    starts: &[usize],
    neighbours: &[u32],
    source: u32,
    levels: Cells<u32>,
    queue: Cells<u32>,
    counts: Cells<u32>,
) {
    if grid.rank() == 0 {
        levels.set(source as usize, 0);
        queue.set(0, source);
    }
    grid.sync();
    let mut level = 0;
    let mut frontier = 0..1;
    while !frontier.is_empty() {
        for i in grid_stride(frontier.len()) {
            let vertex = queue.get(frontier.start + i) as usize;
            for &next in &neighbours[starts[vertex]..starts[vertex + 1]] {
                // Several threads may reach a vertex at once. Only the one that sets its level adds it to the
                // queue.
                if levels.compare_exchange(next as usize, UNREACHED, level as u32 + 1).is_ok() {
                    queue.set(frontier.end + reserve_slot(counts, level), next);
                }
            }
        }
        grid.sync();
        frontier = frontier.end..frontier.end + counts.get(level) as usize;
        level += 1;
    }
}

/// A directed graph in compressed sparse row form. The neighbours of vertex `v` are
/// `neighbours[starts[v]..starts[v + 1]]`.
pub struct Graph {
    starts: Vec<usize>,
    neighbours: Vec<u32>,
}

impl Graph {
    /// Makes a graph from the neighbours of each vertex in turn.
    pub fn new<N: IntoIterator<Item = u32>>(vertices: impl IntoIterator<Item = N>) -> Self {
        let mut graph = Self { starts: vec![0], neighbours: vec![] };
        for neighbours in vertices {
            graph.neighbours.extend(neighbours);
            graph.starts.push(graph.neighbours.len());
        }
        graph
    }

    /// Returns each vertex's level: the fewest edges on a path to it from `source`. One launch finds them all.
    pub fn levels(&self, gpu: &Device, source: u32) -> hipr::Result<Vec<u32>> {
        let starts = gpu.upload(&self.starts)?;
        let neighbours = gpu.upload(&self.neighbours)?;
        let len = self.starts.len() - 1;
        let mut levels = gpu.filled(len, UNREACHED)?;
        let mut queue = gpu.zeros(len)?;
        let mut counts = gpu.zeros(len)?;
        search(&starts, &neighbours, source, &mut levels, &mut queue, &mut counts).launch(gpu)?;
        levels.to_vec()
    }

    /// Returns each vertex's level, found on the host by the textbook's sequential search, to check [`Graph::levels`].
    pub fn levels_on_host(&self, source: u32) -> Vec<u32> {
        let mut levels = vec![UNREACHED; self.starts.len() - 1];
        let mut queue = VecDeque::from([(source as usize, 0)]);
        while let Some((vertex, level)) = queue.pop_front() {
            if levels[vertex] == UNREACHED {
                levels[vertex] = level;
                let neighbours = &self.neighbours[self.starts[vertex]..self.starts[vertex + 1]];
                queue.extend(neighbours.iter().map(|&next| (next as usize, level + 1)));
            }
        }
        levels
    }
}
