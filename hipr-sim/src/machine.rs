//! The handle through which a test makes, disturbs and inspects a simulated machine.

use std::fmt;
use std::sync::Arc;

use hip_sys::{Api, hipError_t, hipErrorIllegalAddress, hipSuccess};

use crate::driver::{Driver, Trigger};
use crate::{Config, Error};

/// Simulated GPUs and their driver. It lives as long as any clone of it, or any [`Api`] from it.
///
/// Machines share nothing, so tests that each have their own can run in parallel.
#[derive(Clone)]
pub struct Machine {
    driver: Arc<Driver>,
}

/// What has been made through a machine's driver and not yet released.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Live {
    /// Allocations of device memory.
    pub allocations: usize,
    /// The bytes of those allocations.
    pub bytes: usize,
    /// Allocations of pinned host memory.
    pub host_allocations: usize,
    /// Streams.
    pub streams: usize,
    /// Events.
    pub events: usize,
    /// Modules.
    pub modules: usize,
    /// Arrays.
    pub arrays: usize,
    /// Surface objects.
    pub surfaces: usize,
    /// Graphs, executable or not.
    pub graphs: usize,
}

/// Keeps queued work from running until it is dropped.
#[derive(Debug)]
#[must_use = "work resumes when this is dropped"]
pub struct Hold(Machine);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.driver.lock().holds -= 1;
    }
}

impl Machine {
    /// Makes a machine. If 32 are alive, it waits a while for one to be dropped.
    ///
    /// # Errors
    ///
    /// If a processor is not one of those simulated, or none of the other machines goes.
    pub fn new(config: Config) -> Result<Self, Error> {
        Driver::start(config).map(|driver| Self { driver })
    }

    /// The driver's functions, as if from libamdhip64.
    pub fn api(&self) -> Api {
        self.driver.api()
    }

    /// The driver calls so far, apart from those for its version and the text of an error.
    pub fn calls(&self) -> u64 {
        self.driver.lock().calls.values().sum()
    }

    /// The calls so far to one function, such as `hipMalloc`.
    ///
    /// # Panics
    /// If the driver has no such function.
    pub fn calls_to(&self, function: &str) -> u64 {
        self.expect_function(function);
        self.driver.lock().calls.get(function).copied().unwrap_or(0)
    }

    /// The instructions that all waves have executed so far.
    pub fn wave_instructions(&self) -> u64 {
        self.driver.lock().hardware.workspace.executed
    }

    /// What has not been released.
    pub fn live(&self) -> Live {
        self.driver.lock().live()
    }

    /// What has gone wrong so far: faults and hangs of kernels, and calls that no correct program makes, such as one
    /// with a stale handle. Injected failures are not among them.
    pub fn faults(&self) -> Vec<String> {
        self.driver.lock().faults.clone()
    }

    /// Makes the call after the next `skipped` ones return `status`.
    ///
    /// A call that waits for or releases something still does so. Any other does nothing.
    ///
    /// # Panics
    ///
    /// If `status` is `hipSuccess`.
    pub fn fail_call(&self, skipped: u64, status: hipError_t) {
        self.inject(Trigger::After(skipped), status);
    }

    /// As [`Self::fail_call`], for the next call to `function`.
    ///
    /// # Panics
    /// If the driver has no such function, or `status` is `hipSuccess`.
    pub fn fail_next(&self, function: &str, status: hipError_t) {
        self.expect_function(function);
        self.inject(Trigger::Function(function.into()), status);
    }

    /// A misspelt name would otherwise make a test pass without checking anything.
    fn expect_function(&self, function: &str) {
        assert!(self.driver.has_function(function), "the simulated driver has no function `{function}`");
    }

    fn inject(&self, trigger: Trigger, status: hipError_t) {
        // Whoever made the call would go on to read results that were never written.
        assert_ne!(status, hipSuccess, "a call cannot fail with hipSuccess");
        self.driver.lock().failures.push((trigger, status));
    }

    /// Acts as after a page fault: queued work is dropped, and every call from now on returns
    /// `hipErrorIllegalAddress`.
    pub fn lose_devices(&self) {
        self.driver.lock().lose(hipErrorIllegalAddress);
    }

    /// Stops all queued work until the guard is dropped. A call that waits for that work waits for the guard too.
    pub fn hold(&self) -> Hold {
        self.driver.lock().holds += 1;
        Hold(self.clone())
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}
