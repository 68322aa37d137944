//! Random work from several threads, on several streams and devices, against a model that runs one thing at a time.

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
    /// `None` if it is poisoned.
    value: Option<u32>,
    /// Whether it may be poisoned all the same, because a call failed.
    doubtful: bool,
}

enum Memory {
    Buffer(Buffer<u32>),
    Pinned(Pinned<u32>),
}

struct Slot {
    memory: Memory,
    model: Vec<Cell>,
}

impl Slot {
    fn new(stream: &Stream, random: &mut Random) -> Result<Self> {
        let (len, value) = (1 + random.below(300), random.bits() as u32);
        let memory = match random.below(4) {
            0 => Memory::Pinned(stream.pinned(&vec![value; len])?),
            1 => Memory::Buffer(stream.upload(&vec![value; len])?),
            _ => Memory::Buffer(stream.filled(len, value)?),
        };
        Ok(Self { memory, model: vec![Cell { value: Some(value), doubtful: false }; len] })
    }

    /// Some of the elements, for any device, and the model of them.
    fn part(&mut self, range: Range<usize>) -> (ViewMut<'_, u32>, &mut [Cell]) {
        let view = match &mut self.memory {
            Memory::Buffer(buffer) => buffer.slice_mut(range.clone()),
            Memory::Pinned(pinned) => pinned.slice_mut(range.clone()),
        };
        (view.expect("the range fits").peer(), &mut self.model[range])
    }
}

/// Brings the model of an operation's output up to date. `inputs` are all that it reads.
fn apply(result: &Result<()>, to: &mut [Cell], inputs: &[Cell], values: impl Fn(usize) -> Option<u32>) {
    let (poisoned, doubtful) = (inputs.iter().any(|c| c.value.is_none()), inputs.iter().any(|c| c.doubtful));
    for (i, cell) in to.iter_mut().enumerate() {
        match result {
            Ok(()) => *cell = Cell { value: values(i).filter(|_| !poisoned), doubtful },
            Err(Error::Unsupported { .. }) => {}
            Err(_) => cell.doubtful = true,
        }
    }
}

/// Reads until no other stream's panic or injected fault gets in the way, and compares.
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

/// Does one random thing. Gives whether it was a read, and then whether that found the data clean.
fn step(from: &mut Slot, to: &mut Slot, stream: &Stream, random: &mut Random, faults: bool) -> Option<bool> {
    let len = 1 + random.below(from.model.len().min(to.model.len()));
    let [source, target] = [&*from, &*to].map(|slot| random.below(slot.model.len() - len + 1));
    let (from_view, from_model) = from.part(source..source + len);
    let (mut to_view, to_model) = to.part(target..target + len);
    let (value, old) = (random.bits() as u32, to_model.to_vec());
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
            // A failed wait leaves either the old elements or the new.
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

/// Runs the test. `sabotage` is called now and then, and may make a later call to the driver fail.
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
