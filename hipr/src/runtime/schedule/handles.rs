//! A driver's events and streams, destroyed when they are dropped.

use std::sync::Arc;

use crate::runtime::backend::{Backend, EventKind, Handle};
use crate::runtime::common::{Result, fork, log_failure};

/// A driver's event: a `hipEvent_t` or a `CUevent`.
pub(crate) struct DriverEvent {
    backend: Arc<dyn Backend>,
    pub raw: Handle,
}

impl DriverEvent {
    pub fn new(backend: &Arc<dyn Backend>, kind: EventKind) -> Result<Self> {
        Ok(Self { raw: backend.create_event(kind)?, backend: backend.clone() })
    }
}

impl Drop for DriverEvent {
    fn drop(&mut self) {
        if !fork::is_child() {
            // SAFETY: `self` owns the event, and drivers defer destroying an event that work still waits for.
            log_failure(unsafe { self.backend.destroy_event(self.raw) });
        }
    }
}

/// A driver's stream: a `hipStream_t` or a `CUstream`. It must be idle when this is dropped.
pub(crate) struct DriverStream {
    pub backend: Arc<dyn Backend>,
    pub raw: Handle,
}

impl DriverStream {
    pub fn new(backend: &Arc<dyn Backend>) -> Result<Self> {
        Ok(Self { raw: backend.create_stream()?, backend: backend.clone() })
    }
}

impl Drop for DriverStream {
    fn drop(&mut self) {
        if !fork::is_child() {
            // SAFETY: `self` owns the stream, and is dropped only when the stream is idle.
            log_failure(unsafe { self.backend.destroy_stream(self.raw) });
        }
    }
}
