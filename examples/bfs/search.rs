//! Breadth-first search on a device and on the host.

use std::collections::VecDeque;

use hipr::prelude::*;

pub use kernels::UNREACHED;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    /// The level of a vertex that no path leads to.
    pub const UNREACHED: u32 = u32::MAX;

    /// Counts the calling thread in, and gives its place. The lanes that come together share one atomic.
    fn take_place(counts: Cells<u32>, index: usize) -> usize {
        let active = coalesced();
        let first = if active.rank() == 0 { counts.fetch_add(index, active.size() as u32) } else { 0 };
        active.broadcast(first, 0) as usize + active.rank()
    }

    /// Each level's vertices follow the last's in `queue`, and `counts` has their number. A counter for each level,
    /// rather than one for the queue, is what lets a level get by with one barrier.
    #[kernel]
    pub fn search(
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
        let (mut level, mut frontier) = (0, 0..1);
        while !frontier.is_empty() {
            for i in grid_stride(frontier.len()) {
                let vertex = queue.get(frontier.start + i) as usize;
                for &next in &neighbours[starts[vertex]..starts[vertex + 1]] {
                    if levels.compare_exchange(next as usize, UNREACHED, level as u32 + 1).is_ok() {
                        queue.set(frontier.end + take_place(counts, level), next);
                    }
                }
            }
            grid.sync();
            frontier = frontier.end..frontier.end + counts.get(level) as usize;
            level += 1;
        }
    }
}

/// A directed graph: each vertex's neighbours are a stretch of one list.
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

    /// The fewest edges from `source` to each vertex, found in one launch.
    pub fn levels(&self, gpu: &Device, source: u32) -> hipr::Result<Vec<u32>> {
        let (starts, neighbours, len) =
            (gpu.upload(&self.starts)?, gpu.upload(&self.neighbours)?, self.starts.len() - 1);
        let (mut levels, mut queue, mut counts) = (gpu.filled(len, UNREACHED)?, gpu.zeros(len)?, gpu.zeros(len)?);
        kernels::search(&starts, &neighbours, source, &mut levels, &mut queue, &mut counts).launch(gpu)?;
        levels.to_vec()
    }

    /// The same, by the textbook's method.
    pub fn levels_on_host(&self, source: u32) -> Vec<u32> {
        let (mut levels, mut queue) = (vec![UNREACHED; self.starts.len() - 1], VecDeque::from([(source as usize, 0)]));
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
