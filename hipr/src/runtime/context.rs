//! What every handle to one device shares.

use std::ptr;
use std::sync::{Arc, Mutex, Weak};

use super::backend::{Backend, GridLimits};
use super::cache::Cache;
use super::kernel::Library;
use super::panics::Records;
use super::{Driver, Error, Properties, Result, fork, lock};

/// An open device. Everything made on it keeps it alive, so it is dropped only when it has no work.
pub(super) struct Context {
    pub backend: Box<dyn Backend>,
    pub properties: Properties,
    pub grid_limits: GridLimits,
    pub driver: Driver,
    /// For each [`Place`](super::backend::Place).
    pub caches: Mutex<[Cache; 2]>,
    pub library: Library,
    /// Left by dropped streams, since freeing pinned memory would wait for the whole device.
    pub spare_records: Mutex<Vec<Records>>,
    /// The devices that have been asked about, and whether this one reaches their memory.
    peers: Mutex<Vec<(Weak<Context>, bool)>>,
}

impl Context {
    pub fn new(driver: Driver, properties: Properties, backend: Box<dyn Backend>) -> Self {
        tracing::info!(device = properties.id, name = properties.name, target = properties.target, "opened");
        Self {
            grid_limits: backend.grid_limits(),
            backend,
            properties,
            driver,
            caches: Mutex::default(),
            library: Library::default(),
            spare_records: Mutex::default(),
            peers: Mutex::default(),
        }
    }

    /// The device, as errors name it.
    pub fn id(&self) -> String {
        self.properties.id.clone()
    }

    pub fn unsupported(&self, feature: impl Into<String>) -> Error {
        Error::Unsupported { device: self.id(), feature: feature.into() }
    }

    /// Whether this device can use `other`'s memory in place. Asking turns that on.
    pub fn reaches(&self, other: &Arc<Self>) -> Result<bool> {
        if ptr::eq(self, &**other) {
            return Ok(true);
        }
        fork::check()?;
        let mut peers = lock(&self.peers);
        if let Some(&(_, reached)) = peers.iter().find(|(peer, _)| peer.as_ptr() == Arc::as_ptr(other)) {
            return Ok(reached);
        }
        let reached = self.driver.is_compatible(&other.driver) && self.backend.enable_peer(&*other.backend)?;
        peers.retain(|(peer, _)| peer.strong_count() > 0);
        peers.push((Arc::downgrade(other), reached));
        Ok(reached)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.trim();
        // SAFETY: the device has no stream left, and so no work.
        unsafe { self.library.unload(&*self.backend) };
    }
}
