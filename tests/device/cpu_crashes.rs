//! Tests that a kernel which a GPU can run does not end the process on the CPU device. If a kernel must end the
//! process, as after a stack overflow, the message names the kernel.

use std::cell::OnceCell;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc;
use std::{env, panic};

use hipr::prelude::*;

#[hipr::module]
mod kernels {
    use hipr::prelude::*;

    /// Keeps a local count, and adds it to a bin when it is dropped.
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

    /// A large value, which unoptimised code copies on the stack at each call of `with`.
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

    /// `Aliased`, `Annotated` and `Generated` each have a destructor that reads element 9, but spell it differently.
    struct Aliased<'a>(&'a [u32]);
    struct Annotated<'a>(&'a [u32]);
    struct Generated<'a>(&'a [u32]);

    use core::ops::Drop as Finish;

    impl Finish for Aliased<'_> {
        fn r#drop(&mut self) {
            assert_eq!(self.0[9], 0);
        }
    }

    impl Drop for Annotated<'_> {
        #[allow(clippy::unused_unit, clippy::needless_lifetimes)]
        fn drop<'this>(&'this mut self) -> ()
        where
            u32: Copy,
        {
            assert_eq!(self.0[9], 0);
        }
    }

    macro_rules! on_drop {
        ($name:ident, fn drop(&mut $this:ident) $body:block) => {
            impl Drop for $name<'_> {
                fn drop(&mut $this) $body
            }
        };
    }
    on_drop!(
        Generated,
        fn drop(&mut self) {
            assert_eq!(self.0[9], 0)
        }
    );

    #[kernel(block = 1)]
    pub fn spellings(x: &[u32]) {
        let _checks = (Aliased(x), Annotated(x), Generated(x));
        assert_eq!(x[9], 0);
    }

    /// A macro supplies the name of this type's destructor, so hipr does not see it and cannot skip it after a panic.
    struct Unseen<'a>(Cells<'a, u32>, bool);

    macro_rules! unseen_destructor {
        ($name:ident) => {
            impl Drop for Unseen<'_> {
                fn $name(&mut self) {
                    self.0.set(grid_rank(), self.0.get(grid_rank()));
                    assert!(self.1, "the destructor objects");
                    while self.0.len() == 1 && self.0.fetch_add(0, 0) == 1 {}
                }
            }
        };
    }
    unseen_destructor!(drop);

    /// Panics before it stores the value that the destructor of `Unseen` then waits for.
    #[kernel(block = 1)]
    pub fn spinning(flag: Cells<u32>) {
        let unseen = Unseen(flag, true);
        assert_eq!(unseen.0.fetch_add(0, 1), 9);
        flag.set(0, 2);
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
    kernels::spellings(&gpu.zeros(1)?).blocks(1).launch(&gpu)?;
    assert!(matches!(gpu.synchronize(), Err(hipr::Error::KernelPanic { .. })));
    kernels::unseen(true, &mut gpu.zeros(10)?).threads(32).launch(&gpu)?;
    assert!(matches!(gpu.synchronize(), Err(hipr::Error::KernelPanic { .. })));
    Ok(())
}

#[test]
fn a_kernel_that_a_host_destructor_launches_in_a_panic_fails_like_any_other() -> hipr::Result<()> {
    struct Launcher<'a>(&'a Device, &'a mut hipr::Result<()>);
    impl Drop for Launcher<'_> {
        fn drop(&mut self) {
            let launched = self.0.zeros(1).and_then(|x| kernels::spellings(&x).blocks(1).launch(self.0));
            *self.1 = launched.and_then(|()| self.0.synchronize());
        }
    }
    let gpu = Device::best()?;
    let mut outcome = Ok(());
    let unwound = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        let _launcher = Launcher(&gpu, &mut outcome);
        panic::resume_unwind(Box::new(()));
    }));
    assert!(unwound.is_err() && matches!(outcome, Err(hipr::Error::KernelPanic { .. })), "{outcome:?}");
    Ok(())
}

#[test]
fn a_kernel_may_panic_while_its_thread_ends() -> hipr::Result<()> {
    struct Last(Device, mpsc::Sender<hipr::Result<()>>);
    impl Last {
        fn launch(&self) {
            let launched = self.0.zeros(0).and_then(|x| lone(&x).blocks(1).launch(&self.0));
            self.1.send(launched.and_then(|()| self.0.synchronize())).unwrap();
        }
    }
    impl Drop for Last {
        fn drop(&mut self) {
            self.launch();
        }
    }
    thread_local!(static LAST: OnceCell<Last> = const { OnceCell::new() });

    let cpu = Device::cpu()?;
    let (sender, outcomes) = mpsc::channel();
    std::thread::spawn(|| LAST.with(|last| last.get_or_init(|| Last(cpu, sender)).launch())).join().unwrap();
    assert_eq!(outcomes.iter().filter(|outcome| matches!(outcome, Err(hipr::Error::KernelPanic { .. }))).count(), 2);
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
        Ok("spinning") => return kernels::spinning(&mut cpu.zeros(1)?).threads(1).launch(&cpu),
        Ok(_) => return kernels::unseen(false, &mut cpu.zeros(0)?).threads(32).launch(&cpu),
        Err(_) => {}
    }
    for (kernel, words) in [
        ("bottomless", "overflowed its stack"),
        ("unseen", "index out of bounds"),
        ("spinning", "waits in a destructor"),
    ] {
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
        // SAFETY: all zeros are a valid `sigaction`, and the handler does nothing, so it may run at any time.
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
        // SAFETY: `raise` touches no memory. The first signal goes to the empty handler, and the second ends the
        // process.
        (0..2).for_each(|_| _ = unsafe { libc::raise(libc::SIGSEGV) });
        return Ok(());
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let child = child.arg("a_handler_that_was_to_run_once_does").env(CHILD, "1").current_dir(env::temp_dir());
    assert_eq!(child.output().unwrap().status.signal(), Some(libc::SIGSEGV));
    Ok(())
}
