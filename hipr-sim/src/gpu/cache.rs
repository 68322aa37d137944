//! A block's cache of global memory, which is as stale as the hardware may let it be.
//!
//! A plain load keeps returning what its line held when it was fetched, until an acquire at device scope invalidates
//! the line. On CDNA 3, whose chiplets each have their own L2, a plain store also stays here until a release at device
//! scope. On RDNA it stays for a random time, or until a wave waits for its stores. So code that lacks a fence reads
//! old values.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use super::memory::{Allocation, Kind, Memory};
use crate::error::{Fault, Faulty};
use crate::processor::Generation;

/// The bytes in a cache line.
const LINE: usize = 64;
/// The lines in a block's cache, which is direct-mapped.
const LINES: usize = 256;
/// The tag of a line that holds nothing.
const NO_LINE: u64 = u64::MAX;

/// The class of an atomic instruction, which decides the kinds of memory on which it works.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtomicClass {
    /// Integer add, swap and compare-and-swap, which PCIe carries.
    Basic,
    /// The other integer operations, which do nothing over PCIe.
    Integer,
    /// A floating-point operation that does nothing on any fine-grained memory.
    Float,
    /// An operation that works on any memory, since the hardware makes it a read and a write if need be.
    Emulated,
}

struct Line {
    /// The host memory that backs the line.
    backing: *mut u8,
    /// How many of the line's bytes lie inside the allocation.
    len: usize,
    kind: Kind,
    /// A bit for each byte that has not been written back.
    dirty: u64,
    data: [u8; LINE],
}

impl Line {
    /// Whether hardware would cache this memory. Fine-grained and pinned memory is read afresh and written through.
    fn is_cached(&self) -> bool {
        !matches!(self.kind, Kind::FineGrained | Kind::Host)
    }

    /// Writes the dirty bytes to the backing memory.
    #[inline]
    fn write_back(&mut self) {
        if self.dirty == u64::MAX {
            // SAFETY: `backing` is valid for `LINE` bytes, and `Cache::forget_freed` has checked that it is still
            // allocated.
            unsafe { self.backing.cast::<[u8; LINE]>().write(self.data) };
            self.dirty = 0;
        }
        while self.dirty != 0 {
            let start = self.dirty.trailing_zeros() as usize;
            let len = (self.dirty >> start).trailing_ones() as usize;
            // SAFETY: the run of dirty bytes lies within the `LINE` bytes at `backing`, and `Cache::forget_freed` has
            // checked that those are still allocated.
            unsafe { self.backing.add(start).copy_from_nonoverlapping(self.data[start..].as_ptr(), len) };
            self.dirty &= !(u64::MAX >> (LINE - len) << start);
        }
    }

    /// Writes the dirty bytes back, and reads the whole line again.
    fn refresh(&mut self) {
        self.write_back();
        // SAFETY: `backing` is valid for `LINE` bytes, since an allocation is padded past its end, and
        // `Cache::forget_freed` has checked that it is still allocated.
        self.data = unsafe { self.backing.cast::<[u8; LINE]>().read() };
    }
}

/// The addresses of an allocation that the block may access, and where the host keeps its bytes.
struct Region {
    addresses: Range<u64>,
    backing: *mut u8,
    kind: Kind,
}

impl Region {
    fn of(allocation: &Allocation) -> Self {
        let &Allocation { address, kind, .. } = allocation;
        Self { addresses: address..allocation.end(), backing: allocation.at(address), kind }
    }
}

/// One block's cache of global memory.
pub(crate) struct Cache {
    gpu: usize,
    generation: Generation,
    /// For each line, its address divided by [`LINE`], or [`NO_LINE`].
    tags: Box<[u64; LINES]>,
    lines: Vec<Line>,
    /// The indices of the lines that are written back at the end of the current instruction.
    write_through: Vec<usize>,
    /// A bit for each line with a store that is still in flight, on RDNA.
    in_flight: [u64; LINES / 64],
    /// The value of [`Memory::frees`] when [`Self::forget_freed`] last looked.
    frees: u64,
    /// The allocation of the last line that was fetched. The next is usually in it too, which saves a search.
    region: Option<Region>,
    /// A buffer for a value that straddles two lines.
    joined: [u8; 16],
}

// SAFETY: the pointers are into the machine's memory, which is behind the same lock as the cache.
unsafe impl Send for Cache {}

impl Cache {
    pub fn new(gpu: usize, generation: Generation) -> Self {
        let empty = |_| Line { backing: std::ptr::null_mut(), len: 0, kind: Kind::Constant, dirty: 0, data: [0; LINE] };
        let lines = (0..LINES).map(empty).collect();
        Self {
            gpu,
            generation,
            tags: Box::new([NO_LINE; LINES]),
            lines,
            write_through: Vec::new(),
            in_flight: [0; LINES / 64],
            frees: 0,
            region: None,
            joined: [0; 16],
        }
    }

    pub fn gpu(&self) -> usize {
        self.gpu
    }

    /// Drops the lines of allocations that have been freed. It must be called before each turn of a block.
    pub fn forget_freed(&mut self, memory: &Memory) {
        if std::mem::replace(&mut self.frees, memory.frees) != memory.frees {
            self.region = None;
            for (tag, line) in self.tags.iter_mut().zip(&mut self.lines).filter(|(tag, _)| **tag != NO_LINE) {
                let address = *tag * LINE as u64;
                if memory.find(address).is_none_or(|allocation| allocation.at(address) != line.backing) {
                    (*tag, line.dirty) = (NO_LINE, 0);
                }
            }
        }
    }

    /// Writes every dirty line back, as a release does.
    pub fn write_back(&mut self) {
        match self.generation {
            Generation::Cdna3 => self.lines.iter_mut().for_each(Line::write_back),
            _ => self.complete_stores(|| u64::MAX),
        }
    }

    /// Completes stores that are in flight, so that other blocks can see them. For each 64 lines, `choose` returns a
    /// mask of those to write back.
    pub fn complete_stores(&mut self, mut choose: impl FnMut() -> u64) {
        for (waiting, lines) in self.in_flight.iter_mut().zip(self.lines.chunks_mut(64)) {
            let mut chosen = if *waiting == 0 { 0 } else { *waiting & choose() };
            *waiting &= !chosen;
            while chosen != 0 {
                lines[chosen.trailing_zeros() as usize].write_back();
                chosen &= chosen - 1;
            }
        }
    }

    /// Writes every dirty line back and empties the cache, so that later loads see current values.
    pub fn invalidate(&mut self) {
        self.write_back();
        self.tags.fill(NO_LINE);
    }

    /// Returns the index of the line that holds `len` bytes from `address`, and fetches it on a miss. The bytes must
    /// not straddle two lines.
    #[inline(always)]
    fn line(&mut self, memory: &Memory, address: u64, len: usize) -> Faulty<usize> {
        let tag = address / LINE as u64;
        let index = (tag ^ tag >> 8) as usize % LINES;
        if self.tags[index] != tag {
            self.fetch(memory, index, address, len)?;
        }
        if address as usize % LINE + len > self.lines[index].len {
            Err(memory.outside(address, len))
        } else {
            Ok(index)
        }
    }

    /// Evicts the line at `index`, and fills it with the line that contains `address`.
    #[inline(never)]
    fn fetch(&mut self, memory: &Memory, index: usize, address: u64, len: usize) -> Faulty<()> {
        let is_inside =
            |region: &Region| region.addresses.contains(&address) && len as u64 <= region.addresses.end - address;
        let region = match self.region.take().filter(is_inside) {
            Some(region) => region,
            None => Region::of(memory.reach(self.gpu, address, len)?),
        };
        let Region { addresses, backing, kind } = self.region.insert(region);
        let start = address & !(LINE as u64 - 1);
        let line = &mut self.lines[index];
        line.write_back();
        (line.backing, line.kind) = (backing.wrapping_add((start - addresses.start) as usize), *kind);
        line.len = (addresses.end - start).min(LINE as u64) as usize;
        line.refresh();
        // Blocks start in a shuffled order, which defeats the host's hardware prefetcher, so this prefetches for it.
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch of any address does nothing that a program can see.
        unsafe {
            std::arch::x86_64::_mm_prefetch(
                line.backing.wrapping_add(16 * LINE).cast(),
                std::arch::x86_64::_MM_HINT_T0,
            );
        }
        self.tags[index] = start / LINE as u64;
        Ok(())
    }

    /// Reads one lane's `len` bytes, of which there are at most 16. A `coherent` read gets current values and not stale
    /// ones.
    #[inline(always)]
    pub fn read(&mut self, memory: &Memory, address: u64, len: usize, coherent: bool) -> Faulty<&[u8]> {
        let offset = address as usize % LINE;
        if offset + len > LINE {
            return self.read_straddling(memory, address, len, coherent);
        }
        let index = self.line(memory, address, len)?;
        let line = &mut self.lines[index];
        if coherent || !line.is_cached() {
            line.refresh();
        }
        Ok(&line.data[offset..offset + len])
    }

    #[inline(never)]
    fn read_straddling(&mut self, memory: &Memory, address: u64, len: usize, coherent: bool) -> Faulty<&[u8]> {
        let mut joined = [0; 16];
        self.read_run(memory, address, &mut joined[..len], coherent)?;
        self.joined = joined;
        Ok(&self.joined[..len])
    }

    /// Reads any number of bytes, a line at a time.
    #[inline(never)]
    pub fn read_run(&mut self, memory: &Memory, mut address: u64, mut bytes: &mut [u8], coherent: bool) -> Faulty<()> {
        while let Some(part) =
            bytes.split_off_mut(..bytes.len().min(rest_of_line(address))).filter(|part| !part.is_empty())
        {
            match (self.read(memory, address, part.len(), coherent)?, part.first_chunk_mut::<LINE>()) {
                (line, Some(whole)) => whole.copy_from_slice(line),
                (piece, None) => part.copy_from_slice(piece),
            }
            address = address.wrapping_add(part.len() as u64);
        }
        Ok(())
    }

    /// Writes one lane's part of a store. A `coherent` write goes through to memory. Once every lane has written, the
    /// instruction must call [`Self::finish_store`].
    #[inline(always)]
    pub fn write(&mut self, memory: &mut Memory, address: u64, bytes: &[u8], coherent: bool) -> Faulty<()> {
        if bytes.len() > rest_of_line(address) {
            return self.write_run(memory, address, bytes, coherent);
        }
        self.write_within_line(memory, address, bytes, coherent)
    }

    #[inline(always)]
    fn write_within_line(&mut self, memory: &mut Memory, address: u64, bytes: &[u8], coherent: bool) -> Faulty<()> {
        let offset = address as usize % LINE;
        let index = self.line(memory, address, bytes.len())?;
        let line = &mut self.lines[index];
        if line.kind.is_read_only() {
            return Err(read_only(address));
        }
        line.data[offset..offset + bytes.len()].copy_from_slice(bytes);
        line.dirty |= u64::MAX >> (LINE - bytes.len()) << offset;
        if coherent || self.generation == Generation::Cdna2 || !line.is_cached() {
            if self.write_through.last() != Some(&index) {
                self.write_through.push(index);
            }
        } else if !self.generation.is_cdna() {
            self.in_flight[index / 64] |= 1 << (index % 64);
        }
        memory.progress += 1;
        Ok(())
    }

    /// Writes any number of bytes, a line at a time.
    #[inline(never)]
    pub fn write_run(&mut self, memory: &mut Memory, mut address: u64, mut bytes: &[u8], coherent: bool) -> Faulty<()> {
        while let Some(part) = bytes.split_off(..bytes.len().min(rest_of_line(address))).filter(|part| !part.is_empty())
        {
            // A whole line is passed as an array, so that its length is a constant and the copy needs no call to
            // `memcpy`.
            match <&[u8; LINE]>::try_from(part) {
                Ok(line) => self.write_within_line(memory, address, line, coherent)?,
                Err(_) => self.write_within_line(memory, address, part, coherent)?,
            }
            address = address.wrapping_add(part.len() as u64);
        }
        Ok(())
    }

    /// Ends a store instruction: writes back the lines that it must write through.
    pub fn finish_store(&mut self) {
        self.write_through.drain(..).for_each(|index| self.lines[index].write_back());
    }

    /// Applies an atomic read-modify-write to 4 or 8 bytes, and returns their old value. It is a fault if the address
    /// is misaligned, or if an atomic of this `class` would do nothing on that kind of memory.
    pub fn update(
        &mut self,
        memory: &mut Memory,
        address: u64,
        len: usize,
        class: AtomicClass,
        update: &dyn Fn(u64) -> u64,
    ) -> Faulty<u64> {
        if !address.is_multiple_of(len as u64) {
            return Err(Fault::address(format!("is misaligned at {address:#x}")));
        }
        let index = self.line(memory, address, len)?;
        let line = &mut self.lines[index];
        let works = match (line.kind, class) {
            (Kind::Constant | Kind::Descriptor, _) => return Err(read_only(address)),
            (Kind::Device | Kind::Array, _) | (_, AtomicClass::Emulated) => true,
            (Kind::Host, AtomicClass::Basic) => !memory.without_host_atomics.contains(&self.gpu),
            (Kind::Host, _) | (_, AtomicClass::Float) => false,
            (Kind::FineGrained, _) => class == AtomicClass::Basic || memory.span(address, len)?.gpu == self.gpu,
        };
        if !works {
            return Err(Fault::address(format!("would do nothing, since {address:#x} is fine-grained memory")));
        }
        line.write_back();
        let place = line.backing.wrapping_add(address as usize % LINE);
        // SAFETY: the address was checked above to be aligned and inside a live allocation. The update is a real
        // atomic, because the host may be using the same memory.
        let (Ok(old) | Err(old)) = unsafe {
            match len {
                8 => AtomicU64::from_ptr(place.cast()).try_update(SeqCst, SeqCst, |old| Some(update(old))),
                _ => AtomicU32::from_ptr(place.cast())
                    .try_update(SeqCst, SeqCst, |old| Some(update(old.into()) as u32))
                    .map(u64::from)
                    .map_err(u64::from),
            }
        };
        line.refresh();
        memory.progress += u64::from(line.data[address as usize % LINE..][..len] != old.to_le_bytes()[..len]);
        Ok(old)
    }
}

/// Returns the number of bytes from `address` to the end of its line.
fn rest_of_line(address: u64) -> usize {
    LINE - address as usize % LINE
}

#[cold]
fn read_only(address: u64) -> Box<Fault> {
    Fault::address(format!("writes to {address:#x}, which is read-only"))
}
