//! Runs random work from several threads, on several streams and devices, and compares it with a sequential model.

use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use hipr::prelude::*;
use hipr::{Error, Result};
use hipr_suite::Random;

use super::{is_hardware, kernels, second_device};

const THREADS: u64 = 3;
const SLOTS: usize = 6;

/// What the model knows of one element.
#[derive(Clone, Copy, Debug)]
struct Cell {
    /// The element's value, or `None` if it is poisoned.
    value: Option<u32>,
    /// Whether the element may be poisoned even though it has a value here, because a call that involved it failed.
    doubtful: bool,
}

enum Memory {
    Buffer(Buffer<u32>),
    Pinned(Pinned<u32>),
}

/// A buffer or pinned memory, and the model of each of its elements.
struct Slot {
    memory: Memory,
    model: Vec<Cell>,
}

impl Slot {
    fn new(stream: &Stream, random: &mut Random) -> Result<Self> {
        let len = 1 + random.below(300);
        let value = random.bits() as u32;
        let memory = match random.below(4) {
            0 => Memory::Pinned(stream.pinned(&vec![value; len])?),
            1 => Memory::Buffer(stream.upload(&vec![value; len])?),
            _ => Memory::Buffer(stream.filled(len, value)?),
        };
        Ok(Self { memory, model: vec![Cell { value: Some(value), doubtful: false }; len] })
    }

    /// Returns a view of the elements in `range` that any device may use, and the model of those elements.
    fn part(&mut self, range: Range<usize>) -> (ViewMut<'_, u32>, &mut [Cell]) {
        let view = match &mut self.memory {
            Memory::Buffer(buffer) => buffer.slice_mut(range.clone()),
            Memory::Pinned(pinned) => pinned.slice_mut(range.clone()),
        };
        (view.expect("the range fits").peer(), &mut self.model[range])
    }
}

/// Updates `to`, the model of an operation's output, given the operation's `result`. `inputs` are all the elements that
/// it reads, and `values` computes each element that it writes.
fn apply(result: &Result<()>, to: &mut [Cell], inputs: &[Cell], values: impl Fn(usize) -> Option<u32>) {
    let poisoned = inputs.iter().any(|c| c.value.is_none());
    let doubtful = inputs.iter().any(|c| c.doubtful);
    for (i, cell) in to.iter_mut().enumerate() {
        match result {
            Ok(()) => *cell = Cell { value: values(i).filter(|_| !poisoned), doubtful },
            Err(Error::Unsupported { .. }) => {}
            Err(_) => cell.doubtful = true,
        }
    }
}

/// Compares what `read` returns with `model`, and returns whether the data was clean rather than poisoned. Retries
/// while the read reports a panic or, if `faults` are being injected, any other error.
fn verify(read: impl Fn() -> Result<Vec<u32>>, model: &[Cell], faults: bool) -> bool {
    for _ in 0..100 {
        match read() {
            Ok(values) => {
                assert!(
                    values.iter().zip(model).all(|(&value, cell)| cell.value == Some(value)),
                    "{values:?} {model:?}"
                );
                return true;
            }
            Err(Error::Poisoned { cause }) => {
                assert!(model.iter().any(|cell| cell.value.is_none() || cell.doubtful), "wrongly poisoned by {cause}");
                return false;
            }
            Err(Error::KernelPanic { .. }) => {}
            Err(error) => assert!(faults, "{error}"),
        }
    }
    panic!("a read never succeeds");
}

/// Performs one random operation. If it was a read, returns whether the data was clean, and otherwise `None`.
fn step(from: &mut Slot, to: &mut Slot, stream: &Stream, random: &mut Random, faults: bool) -> Option<bool> {
    let len = 1 + random.below(from.model.len().min(to.model.len()));
    let [source, target] = [&*from, &*to].map(|slot| random.below(slot.model.len() - len + 1));
    let (from_view, from_model) = from.part(source..source + len);
    let (mut to_view, to_model) = to.part(target..target + len);
    let value = random.bits() as u32;
    let old = to_model.to_vec();
    let result = match random.below(20) {
        0..5 => {
            let result = kernels::mix(&from_view, to_view).blocks(1 + random.below(3)).launch(stream);
            let mixed = |i: usize| Some(old[i].value?.wrapping_mul(3).wrapping_add(from_model[i].value?));
            apply(&result, to_model, &[&old, &*from_model].concat(), mixed);
            result
        }
        5..7 => {
            let forbidden = random.below(len * 8);
            let result = kernels::increment(to_view, forbidden).launch(stream);
            apply(&result, to_model, &old, |i| Some(old[i].value?.wrapping_add(1)).filter(|_| forbidden >= len));
            result
        }
        7..10 => {
            let result = stream.copy(&from_view, to_view);
            apply(&result, to_model, from_model, |i| from_model[i].value);
            result
        }
        10..13 => {
            let result = stream.fill(to_view, value);
            apply(&result, to_model, &[], |_| Some(value));
            result
        }
        13 => {
            // A failed wait leaves either the old elements or the new, so retry until the model is sure of them.
            let values = random.values(len);
            let result = (0..100).map(|_| to_view.copy_from(&values)).find(Result::is_ok).expect("a write succeeds");
            apply(&result, to_model, &[], |i| Some(values[i]));
            result
        }
        14 => stream.synchronize(),
        15 => Slot::new(stream, random).map(|slot| *to = slot),
        16 => return Some(verify(|| stream.download(&to_view)?.wait(), to_model, faults)),
        _ => return Some(verify(|| to_view.to_vec(), to_model, faults)),
    };
    match result {
        Ok(()) | Err(Error::Unsupported { .. } | Error::KernelPanic { .. } | Error::Poisoned { .. }) => {}
        Err(error) => assert!(faults, "{error}"),
    }
    None
}

/// Runs `steps` random operations on each of [`THREADS`] host threads, and checks each read against the model.
/// `sabotage` is called now and then, and may make a later call to the driver fail.
pub fn run(devices: &[Device], seed: u64, steps: usize, sabotage: Option<&(dyn Fn(&mut Random) + Sync)>) -> Result<()> {
    eprintln!("seed {seed} on {devices:?}");
    let mut random = Random::new(seed);
    let streams = (0..5).map(|index| devices[index % devices.len()].stream().map(Mutex::new));
    let streams = streams.collect::<Result<Vec<_>>>()?;
    let slots = (0..SLOTS).map(|index| Slot::new(&devices[index % devices.len()], &mut random).map(Mutex::new));
    let slots = slots.collect::<Result<Vec<_>>>()?;

    let worker = |mut random: Random| {
        let mut reads = Vec::new();
        for _ in 0..steps {
            let mut shared = streams[random.below(streams.len())].lock().unwrap();
            let stream = shared.clone();
            match random.below(100) {
                0 => *shared = stream.device().stream().unwrap_or_else(|_| stream.clone()),
                1 => stream.device().trim(),
                2..10 => sabotage.into_iter().for_each(|sabotage| sabotage(&mut random)),
                _ => {}
            }
            drop(shared);
            let low = random.below(SLOTS - 1);
            let mut pair = [low, low + 1 + random.below(SLOTS - 1 - low)].map(|index| slots[index].lock().unwrap());
            pair.rotate_left(random.below(2));
            let [from, to] = &mut pair;
            reads.extend(step(from, to, &stream, &mut random, sabotage.is_some()));
        }
        reads
    };
    let reads: Vec<bool> = thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..THREADS).map(|_| Random::new(random.bits())).map(|r| scope.spawn(|| worker(r))));
        threads.into_iter().flat_map(|thread| thread.join().expect("the model agrees")).collect()
    });
    assert!(reads.contains(&true) && reads.contains(&false), "the run met both clean and poisoned data");
    Ok(())
}

#[test]
fn random_work_agrees_with_a_sequential_model() -> Result<()> {
    let gpu = Device::best()?;
    let steps = if is_hardware(&gpu) { 10_000 } else { 600 };
    run(std::slice::from_ref(&gpu), 1, steps, None)?;
    run(&[second_device(&gpu)?, gpu], 2, steps, None)
}
