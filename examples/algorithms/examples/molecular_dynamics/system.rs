//! The atoms on a device, and one step of their motion.

use hipr::closure;
use hipr::prelude::*;
use hipr_algorithms::{Order, Sum, for_each, lower_bound, map_reduce, sort_pairs};

use crate::physics::{Cube, Point, interaction, square};

/// The atoms in the order of their cells.
#[hipr::device]
#[derive(KernelArgs)]
struct CellList<'a> {
    /// The number of each atom.
    atoms: &'a [u32],
    /// Where the atoms of each cell start, and then where those of the last end.
    starts: &'a [usize],
}

/// Sets the force on each atom, and its half of the energy of its pairs, from the atoms in the 27 cells around it.
#[kernel(block = 128)]
fn interact(cube: Cube, positions: &[Point], list: CellList, forces: Disjoint<Point>, energies: Disjoint<f32>) {
    for (i, (force, energy)) in together((forces, energies)) {
        (*force, *energy) = Default::default();
        for neighbour in 0..27 {
            let cell = cube.cell(positions[i], [neighbour % 3 - 1, neighbour / 3 % 3 - 1, neighbour / 9 - 1]) as usize;
            for &other in list.atoms[list.starts[cell]..list.starts[cell + 1]].iter().filter(|&&it| it as usize != i) {
                let (push, pair) = interaction(cube.between(positions[other as usize], positions[i]));
                (*force, *energy) = (*force + push, *energy + 0.5 * pair);
            }
        }
    }
}

pub struct System {
    gpu: Device,
    cube: Cube,
    pub positions: Buffer<Point>,
    pub velocities: Buffer<Point>,
    pub forces: Buffer<Point>,
    energies: Buffer<f32>,
    /// The number of each cell, and then the count of cells.
    cell_numbers: Buffer<u32>,
}

impl System {
    pub fn new(gpu: &Device, cube: Cube, positions: &[Point], velocities: &[Point]) -> hipr::Result<Self> {
        let mut system = Self {
            gpu: gpu.clone(),
            cube,
            positions: gpu.upload(positions)?,
            velocities: gpu.upload(velocities)?,
            forces: gpu.zeros(positions.len())?,
            energies: gpu.zeros(positions.len())?,
            cell_numbers: gpu.upload(&Vec::from_iter(0..=cube.cells.pow(3)))?,
        };
        system.find_forces().map(|()| system)
    }

    /// Moves the atoms on by `time`, with the velocity Verlet method.
    pub fn step(&mut self, time: f32) -> hipr::Result<()> {
        let kick_and_drift = closure!(|force: &Point, velocity: &mut Point, position: &mut Point| {
            *velocity += *force * (0.5 * time);
            *position += *velocity * time;
        });
        for_each(&self.gpu, (&self.forces, &mut self.velocities, &mut self.positions), kick_and_drift)?;
        self.find_forces()?;
        for_each(&self.gpu, (&self.forces, &mut self.velocities), closure!(|force, v| *v += *force * (0.5 * time)))
    }

    /// Returns the kinetic and the potential energy.
    pub fn energy(&self) -> hipr::Result<(f64, f64)> {
        let kinetic = map_reduce(&self.gpu, &self.velocities, closure!(|v| f64::from(0.5 * square(v))), Sum)?;
        let potential = map_reduce(&self.gpu, &self.energies, closure!(|energy| f64::from(energy)), Sum)?;
        Ok((kinetic.get()?, potential.get()?))
    }

    fn find_forces(&mut self) -> hipr::Result<()> {
        let (gpu, count) = (&self.gpu, self.positions.len());
        let (mut cells, mut atoms) = (gpu.scratch::<u32>(count)?, gpu.scratch::<u32>(count)?);
        let items = (0..count, &self.positions, &mut cells, &mut atoms);
        for_each(
            gpu,
            items,
            closure!(|i, point, cell, atom| (*cell, *atom) = (self.cube.cell(*point, [0; 3]), i as u32)),
        )?;
        sort_pairs(gpu, &mut cells, &mut atoms, Order::Ascending)?;
        let mut starts = gpu.scratch(self.cell_numbers.len())?;
        lower_bound(gpu, &cells, &self.cell_numbers, &mut starts)?;
        let list = CellListArgs { atoms: &atoms, starts: &starts };
        interact(self.cube, &self.positions, list, &mut self.forces, &mut self.energies).launch(gpu)
    }
}
