//! One kernel of a batch, as its generated code describes it.

use bytemuck::Pod;
use hipr::{Buffer, Device, Launch, Result};
use hipr_fuzz::{Finding, Inputs, ROW_WORDS};

use crate::compare;
use crate::panics::{self, Panic};

/// A random kernel. `R` is the `Row` of its module.
pub struct Case<R> {
    /// The seed from which the kernel and its inputs are generated.
    pub seed: u64,
    /// The threads in a block.
    pub block: usize,
    /// The source of the expected results.
    pub reference: Reference<R>,
    /// The kernel's launcher, which `#[kernel]` generated.
    pub launch: Launcher<R>,
}

/// A kernel's launcher, which takes the rows, the scalar parameter, the results and the totals.
pub type Launcher<R> = for<'a> fn(&'a Buffer<R>, [u64; 2], &'a mut Buffer<R>, &'a mut Buffer<u64>) -> Launch<'a>;

/// A kernel's body as a plain function. It takes the thread's row, the first row, all the rows, the scalar parameter, the thread's
/// rank and the thread's results.
pub type Body<R> = fn(&R, &R, &[R], [u64; 2], usize, &mut R);

/// What a device's results are compared with.
pub enum Reference<R> {
    /// The kernel's body, called on the host as a plain function for each thread.
    Host(Body<R>),
    /// The checked CPU device at the same wave size, for a kernel whose threads work together. Such a kernel is
    /// launched only on whole blocks.
    CpuDevice,
}

/// What a launch should do, according to the kernel's reference.
pub(crate) struct Expected {
    /// A row of results for each thread, and then the row of totals.
    pub words: Vec<u64>,
    /// For each thread, its panic, if it has one.
    pub panics: Vec<Option<Panic>>,
}

/// A [`Case`] with its row type erased, so that the comparison code is compiled once rather than with every batch.
pub(crate) trait Subject {
    fn seed(&self) -> u64;

    fn block(&self) -> usize;

    /// Returns the number of threads in a block, if the kernel must be launched on whole blocks.
    fn whole_block(&self) -> Option<usize>;

    /// Loads the kernel on `device` without running it.
    fn load(&self, device: &Device) -> Result<()>;

    /// Runs the kernel on `device`. Returns a row of results for each thread, followed by the row of totals.
    fn run(&self, device: &Device, inputs: &Inputs) -> Result<Vec<u64>>;

    /// Runs the kernel's reference, for comparison with a device whose waves have `wave_size` lanes.
    fn expected(&self, wave_size: u32, inputs: &Inputs) -> Result<Expected>;
}

impl<R: Pod + Send + Sync> Case<R> {
    /// Launches the kernel on many inputs, and returns the first difference between `device` and the reference, if any.
    ///
    /// # Errors
    ///
    /// If the reference itself fails, which is a bug in the generator or in the CPU device.
    pub fn check(&self, device: &Device) -> Result<Option<Finding>> {
        compare::check(self, device)
    }
}

impl<R: Pod + Send + Sync> Subject for Case<R> {
    fn seed(&self) -> u64 {
        self.seed
    }

    fn block(&self) -> usize {
        self.block
    }

    fn whole_block(&self) -> Option<usize> {
        matches!(self.reference, Reference::CpuDevice).then_some(self.block)
    }

    fn load(&self, device: &Device) -> Result<()> {
        (self.launch)(&device.zeros(1)?, [0; 2], &mut device.zeros(1)?, &mut device.zeros(1)?)
            .occupancy(device)
            .map(drop)
    }

    fn run(&self, device: &Device, inputs: &Inputs) -> Result<Vec<u64>> {
        let rows: &[R] = bytemuck::cast_slice(&inputs.rows);
        let mut results = device.upload(rows)?;
        let mut totals = device.upload(&inputs.rows[..ROW_WORDS])?;
        (self.launch)(&device.upload(rows)?, inputs.args, &mut results, &mut totals).launch(device)?;
        Ok([bytemuck::cast_slice(&results.to_vec()?), &totals.to_vec()?[..]].concat())
    }

    fn expected(&self, wave_size: u32, inputs: &Inputs) -> Result<Expected> {
        let Reference::Host(body) = self.reference else {
            let cpu = Device::open(if wave_size == 64 { "cpu:wave64:checked" } else { "cpu:checked" })?;
            return Ok(Expected { words: self.run(&cpu, inputs)?, panics: vec![None; inputs.threads()] });
        };
        let rows: &[R] = bytemuck::cast_slice(&inputs.rows);
        let mut words = [&inputs.rows[..], &inputs.rows[..ROW_WORDS]].concat();
        let results: &mut [R] = bytemuck::cast_slice_mut(&mut words);
        let call = |thread| {
            panics::catch(&mut || body(&rows[thread], &rows[0], rows, inputs.args, thread, &mut results[thread]))
        };
        let panics = (0..rows.len()).map(call).collect();
        Ok(Expected { words, panics })
    }
}
