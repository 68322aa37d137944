//! Makes a device current for a while. Each thread has one current device for each driver, which every library on that
//! thread shares.

use std::marker::PhantomData;

use super::{Backend, Handle};
use crate::runtime::common::{Result, log_failure};

/// Keeps a device current on the calling thread. Dropping it makes current whatever was current before.
pub(crate) struct Current<'a, B: Backend + ?Sized> {
    backend: &'a B,
    /// What to make current again, or `None` if the device was current already.
    previous: Option<Handle>,
    on_one_thread: PhantomData<*const ()>,
}

impl<'a, B: Backend + ?Sized> Current<'a, B> {
    #[inline]
    pub fn set(backend: &'a B) -> Result<Self> {
        Ok(Self { backend, previous: backend.make_current()?, on_one_thread: PhantomData })
    }
}

impl<B: Backend + ?Sized> Drop for Current<'_, B> {
    #[inline]
    fn drop(&mut self) {
        let Some(previous) = self.previous else { return };
        // SAFETY: `make_current` returned `previous` on this thread.
        let restore = || unsafe { self.backend.restore_current(previous) };
        log_failure(restore().or_else(|_| restore()));
    }
}
