#[hipr::module]
pub mod statics {
    use core::sync::atomic::{AtomicU32, Ordering};

    static COUNT: AtomicU32 = AtomicU32::new(0);

    #[hipr::kernel]
    pub fn blameless() {}

    #[hipr::kernel]
    pub fn count() {
        COUNT.fetch_add(1, Ordering::Relaxed);
    }
}

#[hipr::module]
pub mod atomics {
    use core::sync::atomic::{AtomicU32, Ordering};

    #[hipr::kernel]
    pub fn tally(out: hipr::Cells<u32>) {
        out.set(0, AtomicU32::new(1).fetch_add(1, Ordering::SeqCst));
    }
}

#[hipr::module]
pub mod recursion {
    fn fibonacci(n: u32) -> u32 {
        if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
    }

    #[hipr::kernel]
    pub fn recurse(out: hipr::Cells<u32>) {
        out.set(0, fibonacci(out.get(0)));
    }
}

#[hipr::module]
pub mod pointers {
    const STEPS: [fn(u32) -> u32; 3] = [|n| n / 2, |n| n ^ 7, |n| n % 9];

    #[hipr::kernel]
    pub fn dispatch(step: usize, out: hipr::Cells<u32>) {
        out.set(0, STEPS[step](out.get(0)));
    }
}

#[hipr::module]
pub mod objects {
    #[hipr::kernel]
    pub fn choose(out: hipr::Cells<u32>) {
        let step: &dyn Fn(u32) -> u32 = if out.get(1) == 0 { &|n| n + 1 } else { &|n| n * 2 };
        out.set(0, step(out.get(0)));
    }
}

#[hipr::module]
pub mod generic {
    #[hipr::kernel(instances(<0>, <1>))]
    pub fn second<const N: usize>(out: hipr::Cells<usize>) {
        if N == 1 {
            out.set(0, out.get(0).to_string().len());
        }
    }
}

#[hipr::module]
pub mod foreign {
    unsafe extern "C" {
        safe fn getpid() -> u32;
    }

    #[hipr::kernel]
    pub fn pid(out: hipr::Cells<u32>) {
        out.set(0, getpid());
    }
}

#[hipr::module]
pub mod layout {
    /// A `u128` is 16-aligned on the host, and 8-aligned on AMD GPUs.
    #[derive(Clone, Copy, hipr::DeviceCopy)]
    #[repr(C)]
    pub struct Ledger {
        pub entries: u64,
        pub total: u128,
    }

    #[hipr::kernel]
    pub fn balance(ledger: Ledger, out: hipr::Cells<u64>) {
        out.set(0, ledger.total as u64 / ledger.entries);
    }
}

#[hipr::module]
pub mod stack {
    #[hipr::kernel]
    pub fn also_blameless() {}

    #[hipr::kernel]
    pub fn enormous(out: hipr::Cells<usize>) {
        let mut marks = [0; 1 << 20];
        marks[out.get(0)] = 1;
        out.set(0, marks[out.get(1)]);
    }
}
