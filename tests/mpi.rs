//! Tests of `hipr::Exchange` among any number of MPI ranks. `cargo xtask mpi` runs them under `mpirun`.
//!
//! The MPI ranks must run the cases in step and initialise MPI once, so this is a program and not a set of `#[test]`s.

use hipr::prelude::*;
use hipr::{DeviceKind, Driver, Error, Exchange, Result};
use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};

#[kernel]
fn divide(by: i32, numbers: Disjoint<i32>) {
    for (_, number) in numbers {
        *number /= by;
    }
}

/// One MPI rank's place in a ring of all of them, with its device.
struct Ring {
    world: SimpleCommunicator,
    gpu: Device,
    exchange: Exchange<i32>,
    me: Rank,
    next: Rank,
    previous: Rank,
}

impl Ring {
    /// Sends `elements` to the next MPI rank, and returns the `len` elements that the previous one sent.
    fn pass(&mut self, elements: &Buffer<i32>, len: usize) -> Result<Vec<i32>> {
        let mut received = self.gpu.zeros(len)?;
        self.exchange.send(self.next, elements)?;
        self.exchange.receive([(self.previous, received.view_mut())])?;
        received.to_vec()
    }
}

fn ranks_take_turns_among_the_gpus(ring: &mut Ring) -> Result<()> {
    let id = &ring.gpu.properties().id;
    let named = std::env::var("HIPR_DEVICE").unwrap_or_default();
    if named.starts_with("sim:") && named != *id {
        // A simulated machine has four GPUs.
        assert!(id.ends_with(&format!(":{}", ring.me % 4)), "rank {} has {id}", ring.me);
    } else if named.is_empty() {
        let has_gpu = [Driver::hip(), Driver::cuda()].iter().flatten().any(|driver| !driver.devices().is_empty());
        assert_eq!(ring.gpu.properties().kind != DeviceKind::Cpu, has_gpu);
    }
    Ok(())
}

/// MPI does not buffer a message this long, so MPI ranks that each blocked in a send before they received would
/// deadlock.
fn long_messages_go_round_a_ring(ring: &mut Ring) -> Result<()> {
    let len = 1 << 18;
    assert!(ring.pass(&ring.gpu.filled(len, ring.me + 1)?, len)? == vec![ring.previous + 1; len]);
    Ok(())
}

fn messages_hold_what_was_there_when_they_were_sent_and_keep_their_order(ring: &mut Ring) -> Result<()> {
    let (mut mine, mut theirs) = (ring.gpu.filled(3, 60)?, ring.gpu.zeros(5)?);
    for len in [2, 0, 3] {
        divide(2, &mut mine).launch(&ring.gpu)?;
        ring.exchange.send(ring.next, mine.slice(..len)?)?;
    }
    ring.gpu.fill(&mut mine, -1)?;
    let (first, mut rest) = theirs.split_at_mut(2)?;
    let (second, third) = rest.split_at_mut(0)?;
    ring.exchange.receive([(ring.previous, first), (ring.previous, second), (ring.previous, third)])?;
    assert_eq!(theirs.to_vec()?, [30, 30, 7, 7, 7]);
    Ok(())
}

fn the_programs_own_messages_are_left_alone(ring: &mut Ring) -> Result<()> {
    let own = 99u8;
    let world = ring.world.duplicate();
    let mut exchange = Exchange::new(&ring.gpu, &world)?;
    let (mine, mut theirs) = (ring.gpu.upload(&[5u8])?, ring.gpu.zeros(1)?);
    mpi::request::scope(|scope| {
        let sent = world.process_at_rank(ring.next).immediate_send(scope, &own);
        let passed =
            exchange.send(ring.next, &mine).and_then(|()| exchange.receive([(ring.previous, theirs.view_mut())]));
        assert_eq!(world.process_at_rank(ring.previous).receive::<u8>().0, own);
        sent.wait();
        passed
    })?;
    assert_eq!(theirs.to_vec()?, [5]);
    Ok(())
}

fn wrong_lengths_and_ranks_are_errors(ring: &mut Ring) -> Result<()> {
    let mut four = ring.gpu.filled(4, 1)?;
    for len in [3, 5] {
        let expected = format!("rank {} sent 16 bytes for a view of {}", ring.previous, 4 * len);
        assert!(ring.pass(&four, len).unwrap_err().to_string().ends_with(&expected));
    }
    for rank in [-1, ring.world.size()] {
        for refused in [ring.exchange.send(rank, &four), ring.exchange.receive([(rank, four.view_mut())])] {
            assert!(refused.unwrap_err().to_string().contains(&format!("no rank {rank} ")));
        }
    }
    assert_eq!(ring.pass(&four, 4)?, [1; 4]);
    Ok(())
}

fn a_panic_reaches_the_rank_that_waits_for_its_result(ring: &mut Ring) -> Result<()> {
    let mut numbers = ring.gpu.filled(4, 12)?;
    divide(ring.me, &mut numbers).launch(&ring.gpu)?;
    match (ring.me, ring.previous, ring.pass(&numbers, 4)) {
        (0, _, outcome) => assert!(matches!(outcome, Err(Error::KernelPanic { .. })), "{outcome:?}"),
        (_, 0, outcome) => assert!(outcome.unwrap_err().to_string().contains("rank 0 sent 0 bytes")),
        (_, previous, outcome) => assert_eq!(outcome?, [12 / previous; 4]),
    }
    Ok(())
}

fn main() -> Result<()> {
    let universe = mpi::initialize().unwrap();
    // Abort the whole job on a panic. Otherwise an MPI rank that fails would wait in `MPI_Finalize` for others that
    // wait for it.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() == Some("main") {
            report(panic);
            SimpleCommunicator::world().abort(1);
        }
    }));
    let world = universe.world();
    let gpu = Device::for_rank(&world)?;
    let me = world.rank();
    let size = world.size();
    let exchange = Exchange::new(&gpu, &world)?;
    let mut ring = Ring { world, gpu, exchange, me, next: (me + 1) % size, previous: (me + size - 1) % size };
    let cases = [
        ranks_take_turns_among_the_gpus,
        long_messages_go_round_a_ring,
        messages_hold_what_was_there_when_they_were_sent_and_keep_their_order,
        the_programs_own_messages_are_left_alone,
        wrong_lengths_and_ranks_are_errors,
        a_panic_reaches_the_rank_that_waits_for_its_result,
    ];
    cases.iter().for_each(|case| case(&mut ring).unwrap());
    println!("rank {me} of {size} passed {} cases on {}", cases.len(), ring.gpu);
    Ok(())
}
