//! A breadth-first search in one cooperative launch, with a grid barrier between the levels.

mod search;

use std::error::Error;
use std::process::ExitCode;

use clap::{Parser, value_parser};
use hipr::prelude::*;
use hipr_suite::Random;

use search::{Graph, UNREACHED};

/// Searches a random directed graph from its first vertex, and checks the result on the host.
#[derive(Parser)]
struct Options {
    /// The number of vertices.
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u32).range(1..=1 << 26))]
    vertices: u32,
    /// The edges that leave each vertex.
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(..=64))]
    degree: u32,
    /// Chooses the graph.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn run(Options { vertices, degree, seed }: Options) -> Result<(), Box<dyn Error>> {
    let mut random = Random::new(seed);
    let neighbours = |_| Vec::from_iter((0..degree).map(|_| random.below(vertices as usize) as u32));
    let graph = Graph::new((0..vertices).map(neighbours));

    let gpu = Device::best()?;
    let mut levels = graph.levels(&gpu, 0)?;
    if levels != graph.levels_on_host(0) {
        return Err(format!("{gpu} and the host disagree").into());
    }
    println!("device: {gpu}, with which the host agrees");
    // Print the number of vertices at each level.
    levels.sort_unstable();
    for level in levels.chunk_by(PartialEq::eq) {
        let name = if level[0] == UNREACHED { "unreached".to_owned() } else { format!("level {}", level[0]) };
        println!("{name:<10}{:>10}", level.len());
    }
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
