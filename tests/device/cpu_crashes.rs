//! A kernel that a GPU can run does not end the process on the CPU device. What must end it names the kernel.

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use hipr::prelude::*;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    /// Adds up in a register, and flushes when it goes out of scope.
    struct Tally<'a> {
        bins: Cells<'a, u32>,
        places: &'a [usize],
        count: u32,
    }

    impl Drop for Tally<'_> {
        fn drop(&mut self) {
            self.bins.fetch_add(self.places[grid_rank()], self.count);
        }
    }

    #[kernel(block = 32)]
    pub fn tally(weights: &[u32], places: &[usize], bins: Cells<u32>) {
        let mut tally = Tally { bins, places, count: 0 };
        this_block().sync();
        tally.count += weights[grid_rank()];
    }

    /// Unoptimised code copies this at each call.
    struct List {
        items: [u32; 30_000],
        len: usize,
    }

    impl List {
        fn with(mut self, item: u32) -> Self {
            self.items[self.len] = item;
            self.len += 1;
            self
        }
    }

    #[kernel(block = 2)]
    pub fn large_locals(y: Disjoint<u32>) {
        let list = List { items: [0; 30_000], len: 0 }.with(1).with(2).with(3).with(4);
        this_block().sync();
        for (i, y) in y {
            *y = list.items[i];
        }
    }

    fn depth(n: u64) -> u64 {
        if n == 0 { 0 } else { core::hint::black_box(depth(n - 1)) ^ n }
    }

    #[kernel(block = 2, unsafe(stack = 1024))]
    pub fn bottomless(n: u64, y: Disjoint<u64>) {
        this_block().sync();
        y.into_iter().for_each(|(i, y)| *y = depth(i as u64 * n));
    }

    /// Its destructor names the trait by an alias, so hipr does not see it and cannot leave it out.
    struct Unseen<'a>(Cells<'a, u32>, bool);

    use core::ops::Drop as Finish;

    impl Finish for Unseen<'_> {
        fn drop(&mut self) {
            self.0.set(grid_rank(), self.0.get(grid_rank()));
            assert!(self.1, "the destructor objects");
        }
    }

    #[kernel(block = 32)]
    pub fn unseen(is_content: bool, cells: Cells<u32>) {
        Unseen(cells, is_content).0.set(grid_rank(), 1);
    }
}

#[kernel(block = 1)]
fn lone(x: &[u32]) {
    struct Check<'a>(&'a [u32]);
    impl Drop for Check<'_> {
        fn drop(&mut self) {
            assert_eq!(self.0[0], 0);
        }
    }
    assert_eq!(Check(x).0[0], 0);
}

#[test]
fn a_destructor_that_would_panic_too_leaves_the_first_panic_as_the_error() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut bins = gpu.zeros(10)?;
    kernels::tally(&gpu.filled(32, 2)?, &gpu.zeros(32)?, &mut bins).threads(32).launch(&gpu)?;
    assert_eq!(bins.to_vec()?[0], 64);

    kernels::tally(&gpu.zeros(10)?, &gpu.zeros(10)?, &mut bins).threads(32).launch(&gpu)?;
    assert!(matches!(gpu.synchronize(), Err(hipr::Error::KernelPanic { .. })));
    lone(&gpu.zeros(0)?).blocks(1).launch(&gpu)?;
    assert!(matches!(gpu.synchronize(), Err(hipr::Error::KernelPanic { .. })));
    kernels::unseen(true, &mut gpu.zeros(10)?).threads(32).launch(&gpu)?;
    assert!(matches!(gpu.synchronize(), Err(hipr::Error::KernelPanic { .. })));
    Ok(())
}

#[test]
fn locals_that_fit_on_a_gpu_fit_on_the_cpu() -> hipr::Result<()> {
    let cpu = Device::cpu()?;
    let mut y = cpu.zeros(2)?;
    let launch = || kernels::large_locals(&mut y).launch(&cpu);
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, launch).unwrap().join()
    })
    .unwrap()?;
    assert_eq!(y.to_vec()?, [1, 2]);
    Ok(())
}

#[test]
fn a_kernel_that_ends_the_process_is_named() -> hipr::Result<()> {
    const KERNEL: &str = "HIPR_TEST_CRASH";
    let cpu = Device::cpu()?;
    match env::var(KERNEL).as_deref() {
        Ok("bottomless") => return kernels::bottomless(1 << 40, &mut cpu.zeros(2)?).launch(&cpu),
        Ok(_) => return kernels::unseen(false, &mut cpu.zeros(0)?).threads(32).launch(&cpu),
        Err(_) => {}
    }
    for (kernel, words) in [("bottomless", "overflowed its stack"), ("unseen", "index out of bounds")] {
        let mut child = Command::new(env::current_exe().unwrap());
        let child = child.args(["--nocapture", "a_kernel_that_ends_the_process_is_named"]).env(KERNEL, kernel);
        let output = child.current_dir(env::temp_dir()).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code().is_none(), "{error}");
        assert!(error.contains(&format!("kernel `{kernel}`")) && error.contains(words), "{error}");
    }
    Ok(())
}

#[test]
fn a_handler_that_was_to_run_once_does() -> hipr::Result<()> {
    const CHILD: &str = "HIPR_TEST_HANDLER";
    extern "C" fn report(_: std::ffi::c_int) {}

    if env::var_os(CHILD).is_some() {
        // SAFETY: zeros are a valid action, and the handler does nothing.
        unsafe {
            let action = libc::sigaction {
                sa_sigaction: report as *const () as usize,
                sa_flags: libc::SA_RESETHAND,
                ..std::mem::zeroed()
            };
            libc::sigaction(libc::SIGSEGV, &raw const action, std::ptr::null_mut());
        }
        let cpu = Device::cpu()?;
        lone(&cpu.zeros(1)?).blocks(1).launch(&cpu)?;
        // SAFETY: the first signal goes to the handler, and the second ends the process.
        (0..2).for_each(|_| _ = unsafe { libc::raise(libc::SIGSEGV) });
        return Ok(());
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let child = child.arg("a_handler_that_was_to_run_once_does").env(CHILD, "1").current_dir(env::temp_dir());
    assert_eq!(child.output().unwrap().status.signal(), Some(libc::SIGSEGV));
    Ok(())
}
