//! The types, other than buffers, that the algorithms take and return.

use std::ops::Deref;

use hipr::Result;
use hipr::prelude::*;

/// One value in a device's memory, such as a sum or a count, which may not have been computed yet.
///
/// It can be the initial value of a scan. It also dereferences to a buffer of one element, which any kernel can
/// take. Neither use copies it to the host.
#[derive(Debug)]
#[doc(alias = "future_value", alias = "FutureValue")]
pub struct DeviceValue<T: DeviceCopy>(pub(super) Buffer<T>);

impl<T: DeviceCopy> DeviceValue<T> {
    /// Copies a value to the device.
    ///
    /// # Errors
    ///
    /// If there is no memory for it.
    pub fn new(stream: &Stream, value: T) -> Result<Self> {
        stream.upload(&[value]).map(Self)
    }

    /// Waits for the value, and copies it to the host.
    ///
    /// # Errors
    ///
    /// If the work that computes it failed.
    pub fn get(&self) -> Result<T> {
        Ok(self.0.to_vec()?[0])
    }

    /// Returns a view of the one element, for a kernel to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.0.view_mut()
    }
}

impl<T: DeviceCopy> Deref for DeviceValue<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

/// A key and its value, or a buffer of keys and a buffer of their values. With the default `V`, it is a key alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, DeviceCopy)]
#[doc(alias = "key_value_pair", alias = "KeyValuePair")]
pub struct KeyValue<K, V = ()> {
    /// The key that is sorted by, or the index at which an item was found.
    pub key: K,
    /// The value that belongs to the key, or the item that was found.
    pub value: V,
}

impl<K: DeviceCopy, V: DeviceCopy> KeyValue<DeviceValue<K>, DeviceValue<V>> {
    /// Waits for the key and the value, and copies them to the host.
    ///
    /// # Errors
    ///
    /// If the work that computes them failed.
    pub fn get(&self) -> Result<KeyValue<K, V>> {
        Ok(KeyValue { key: self.key.get()?, value: self.value.get()? })
    }
}

/// Two buffers of the same length, for work that repeatedly reads one, writes the other and swaps them.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut state = hipr_algorithms::DoubleBuffer::new(gpu.upload(&[1u32, 2, 3])?)?;
/// let (current, next) = state.split();
/// gpu.copy(current, next)?;
/// state.swap();
/// assert_eq!(state.into_current().to_vec()?, [1, 2, 3]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[doc(alias = "double_buffer")]
pub struct DoubleBuffer<T: DeviceCopy> {
    current: Buffer<T>,
    alternate: Buffer<T>,
}

impl<T: DeviceCopy + Pod> DoubleBuffer<T> {
    /// Pairs `current` with a new buffer of zeros, of the same length and on the same device.
    ///
    /// # Errors
    ///
    /// If there is no memory for the new buffer.
    pub fn new(current: Buffer<T>) -> Result<Self> {
        Ok(Self { alternate: current.device().scratch(current.len())?, current })
    }

    /// Returns the current buffer, which holds the data.
    pub fn current(&self) -> &Buffer<T> {
        &self.current
    }

    /// Returns a view of the current buffer, to change the data in place.
    pub fn current_mut(&mut self) -> ViewMut<'_, T> {
        self.current.view_mut()
    }

    /// Returns a view of the current buffer to read, and a view of the other buffer to write.
    pub fn split(&mut self) -> (View<'_, T>, ViewMut<'_, T>) {
        (self.current.view(), self.alternate.view_mut())
    }

    /// Makes the other buffer the current one. Nothing is copied.
    pub fn swap(&mut self) {
        std::mem::swap(&mut self.current, &mut self.alternate);
    }

    /// Returns the current buffer, and drops the other.
    pub fn into_current(self) -> Buffer<T> {
        self.current
    }

    /// Returns views of the current buffer and the other, in that order.
    pub(super) fn both_mut(&mut self) -> [ViewMut<'_, T>; 2] {
        [self.current.view_mut(), self.alternate.view_mut()]
    }
}
