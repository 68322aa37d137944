//! Loads and stores, and the address calculation that atomics use too.

use super::Action;
use super::operand::{Field, Source};
use super::syntax::{Operand, Place, Syntax};
use super::value::Type;
use super::wave::{Context, Flow, Lanes, Wave, each};
use crate::error::{Fault, Faulty};

/// The high dword of a flat address that is in the block's shared memory (LDS).
pub(super) const SHARED_APERTURE: u32 = 0x1_0000;
/// The high dword of a flat address that is in the lane's stack (private memory).
pub(super) const PRIVATE_APERTURE: u32 = 0x2_0000;
/// The buffer resource descriptor through which gfx90a and RDNA 2 reach the stack.
pub(crate) const PRIVATE_SEGMENT_BUFFER: [u32; 4] = [0, 0x8000_0000 | PRIVATE_APERTURE, u32::MAX, 0];

/// The address space of a memory instruction.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Space {
    Global,
    /// Global memory, shared memory or the stack, according to the aperture that the address is in.
    Flat,
    Shared,
    Stack,
    /// The stack, through the buffer resource in the scalar registers from this one.
    Buffer(usize),
}

/// How an instruction computes each lane's address: the sum of a vector operand, a scalar operand and an offset.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub space: Space,
    vector: Source,
    scalar: Source,
    offset: i64,
}

/// Where one lane's bytes are.
pub(super) enum Location<'a> {
    /// In global memory at this address, to be accessed through the block's cache.
    Global(u64),
    /// In shared memory or the lane's stack, to be accessed directly.
    Local(&'a mut [u8]),
}

impl Address {
    /// Decodes an address. `family` is the first word of the mnemonic, such as `global` or `ds`. `vector` is the
    /// operand with each lane's part of the address, and `rest` has the scalar ones that follow it.
    pub fn new(family: &str, syntax: &Syntax, vector: Operand, rest: &[Operand]) -> Option<Self> {
        let source = |operand: Operand| Source::new(operand, if operand.count == 2 { Type::U64 } else { Type::U32 });
        let (space, scalar) = match (family, rest) {
            ("global", [base]) => (Space::Global, *base),
            ("flat", []) => (Space::Flat, Place::Null.into()),
            ("ds", []) => (Space::Shared, Place::Null.into()),
            ("scratch", [base]) => (Space::Stack, *base),
            ("buffer", [resource, base]) => (Space::Buffer(resource.scalar()?), *base),
            _ => return None,
        };
        Some(Self {
            space,
            vector: source(vector),
            scalar: source(scalar),
            offset: syntax.number("offset").unwrap_or(0),
        })
    }

    /// Computes each active lane's address within the address space.
    pub fn read(&self, wave: &Wave, addresses: &mut Lanes) -> Faulty<()> {
        let addresses = &mut addresses[..64 - wave.exec().leading_zeros() as usize];
        self.vector.read(wave, addresses);
        let mut base = self.scalar.uniform(wave);
        if let Space::Buffer(resource) = self.space {
            if wave.sgprs[resource..][..2] != PRIVATE_SEGMENT_BUFFER[..2] {
                return Err(Fault::instruction("uses a buffer resource other than the stack's"));
            }
            // With buffer instructions, the stack pointer counts the bytes of all the wave's lanes together.
            base /= wave.size as u64;
        }
        let base = base.wrapping_add_signed(self.offset);
        addresses.iter_mut().for_each(|address| *address = address.wrapping_add(base));
        Ok(())
    }
}

impl Space {
    /// Finds the `len` bytes that `lane` accesses at `address`. In shared memory and stacks only the low dword of the
    /// address counts, and an access out of bounds is a fault.
    ///
    /// `stacks` holds the stacks of the whole wave, which has `lanes` lanes.
    #[inline(always)]
    pub fn locate<'a>(
        self,
        address: u64,
        len: usize,
        lane: usize,
        (stacks, lanes): (&'a mut [u8], usize),
        shared: &'a mut [u8],
    ) -> Faulty<Location<'a>> {
        let (bytes, name) = match (self, (address >> 32) as u32) {
            (Self::Shared, _) | (Self::Flat, SHARED_APERTURE) => (shared, "the block's shared memory"),
            (Self::Stack | Self::Buffer(_), _) | (Self::Flat, PRIVATE_APERTURE) => {
                let each = stacks.len() >> lanes.trailing_zeros();
                (&mut stacks[lane * each..][..each], "the thread's stack")
            }
            (Self::Global | Self::Flat, _) => return Ok(Location::Global(address)),
        };
        let start = address as u32 as usize;
        let size = bytes.len();
        bytes.get_mut(start..start + len).map(Location::Local).ok_or_else(|| outside(start, len, size, name))
    }
}

#[cold]
fn outside(start: usize, len: usize, size: usize, name: &str) -> Box<Fault> {
    Fault::address(format!("reaches {len} bytes at offset {start} of {name}, which has {size}"))
}

/// The data operand of a load or a store: its first register, and the bytes that each lane moves.
#[derive(Clone, Copy)]
struct Data {
    register: usize,
    len: usize,
    /// Whether a load of one or two bytes is sign-extended.
    signed: bool,
    /// The half of the register, for the `d16` forms.
    half: Option<Field>,
}

impl Data {
    /// Decodes the size and the extension from `words`, the parts of the mnemonic that follow `load` or `store`.
    fn parse(words: &[&str], register: usize, high: bool) -> Option<Self> {
        let mut sizes = words.iter().filter(|word| !matches!(**word, "d16" | "hi" | "2addr" | "stride64"));
        let (size, None) = (*sizes.next()?, sizes.next()) else { return None };
        let len = match size {
            "byte" | "ubyte" | "sbyte" => 1,
            "short" | "ushort" | "sshort" => 2,
            "dword" => 4,
            _ => match size.strip_prefix("dwordx") {
                Some(count) => 4 * count.parse::<usize>().ok()?,
                None => size.strip_prefix(['b', 'u', 'i'])?.parse::<usize>().ok()? / 8,
            },
        };
        let half = (words.contains(&"d16") || high).then(|| Field::half(high || words.contains(&"hi")));
        Some(Self { register, len, signed: matches!(size, "sbyte" | "sshort" | "i8" | "i16"), half })
    }

    /// Extends one or two bytes to a dword, with zeros or with their sign.
    #[inline(always)]
    fn extend(self, bytes: &[u8]) -> u32 {
        match (bytes, self.signed) {
            (&[byte], true) => byte as i8 as u32,
            (&[byte], false) => byte.into(),
            (_, true) => i16::from_le_bytes([bytes[0], bytes[1]]) as u32,
            (_, false) => u16::from_le_bytes([bytes[0], bytes[1]]).into(),
        }
    }

    /// Loads or stores for every active lane. The lanes' addresses are in the workspace, in `sources[part]`.
    fn run(self, access: Access, part: usize, wave: &mut Wave, context: &mut Context) -> Faulty<()> {
        // Each common address space and length gets its own copy of the loop, in which both are constants.
        macro_rules! loops {
            ($($space:ident $len:literal),*) => {
                match (access.space, self.len, access.loads) {
                    $((Space::$space, $len, true) => Self { len: $len, ..self }.load(Space::$space, access.coherent, part, wave, context),
                    (Space::$space, $len, false) => Self { len: $len, ..self }.store(Space::$space, access.coherent, part, wave, context),)*
                    (space, _, true) => self.load(space, access.coherent, part, wave, context),
                    (space, _, false) => self.store(space, access.coherent, part, wave, context),
                }
            };
        }
        loops!(Global 4, Global 8, Global 16, Shared 4, Shared 8, Shared 16)
    }

    /// Returns the number of active lanes if the access is coalesced: those are the wave's first lanes, and their
    /// dwords are consecutive in global memory. Such an access is made as one run of bytes.
    #[inline(always)]
    fn coalesced_lanes(self, space: Space, active: u64, addresses: &Lanes) -> Option<usize> {
        let lanes = active.trailing_ones() as usize;
        let gap = |pair: &[u64]| pair[1].wrapping_sub(pair[0]) ^ self.len as u64;
        let is_run = space == Space::Global
            && self.len >= 4
            && lanes == 64 - active.leading_zeros() as usize
            && addresses[..lanes].windows(2).map(gap).fold(0, |all, gap| all | gap) == 0;
        is_run.then_some(lanes)
    }

    #[inline(always)]
    fn load(self, space: Space, coherent: bool, part: usize, wave: &mut Wave, context: &mut Context) -> Faulty<()> {
        let Context { memory, cache, shared, workspace } = context;
        let active = wave.exec();
        let addresses = &workspace.sources[part];
        let rows = &mut wave.vgprs[self.register..][..self.len.div_ceil(4)];
        // If the run faults, the loop over lanes below faults too, and its message names one lane's bytes.
        if let Some(lanes) = self.coalesced_lanes(space, active, addresses)
            && let words = &mut workspace.run[..lanes * rows.len()]
            && cache.read_run(memory, addresses[0], words.as_flattened_mut(), coherent).is_ok()
        {
            for (lane, words) in words.chunks_exact(rows.len()).enumerate().take(64) {
                rows.iter_mut().zip(words).for_each(|(row, word)| row[lane] = u32::from_le_bytes(*word));
            }
            return Ok(());
        }
        for lane in each(active) {
            let bytes = match space.locate(addresses[lane], self.len, lane, (&mut wave.stacks, wave.size), shared)? {
                Location::Local(bytes) => bytes,
                Location::Global(address) => cache.read(memory, address, self.len, coherent)?,
            };
            if self.len >= 4 {
                let words = bytes[..self.len].as_chunks().0;
                rows.iter_mut().zip(words).for_each(|(row, word)| row[lane] = u32::from_le_bytes(*word));
            } else {
                let old = &mut rows[0][lane];
                let new = self.extend(bytes);
                *old = self.half.map_or(new, |half| *old & !half.mask() | new << half.offset & half.mask());
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn store(self, space: Space, coherent: bool, part: usize, wave: &mut Wave, context: &mut Context) -> Faulty<()> {
        let Context { memory, cache, shared, workspace } = context;
        let addresses = &workspace.sources[part];
        let shift = self.half.map_or(0, |half| half.offset);
        let rows = &wave.vgprs[self.register..][..self.len.div_ceil(4)];
        if let Some(lanes) = self.coalesced_lanes(space, wave.exec(), addresses) {
            let words = &mut workspace.run[..lanes * rows.len()];
            for (lane, words) in words.chunks_exact_mut(rows.len()).enumerate().take(64) {
                words.iter_mut().zip(rows).for_each(|(word, row)| *word = row[lane].to_le_bytes());
            }
            if cache.write_run(memory, addresses[0], words.as_flattened(), coherent).is_ok() {
                cache.finish_store();
                return Ok(());
            }
        }
        for lane in each(wave.exec()) {
            let mut words = [[0; 4]; 4];
            words.iter_mut().zip(rows).for_each(|(word, row)| *word = (row[lane] >> shift).to_le_bytes());
            let bytes = &words.as_flattened()[..self.len];
            match space.locate(addresses[lane], self.len, lane, (&mut wave.stacks, wave.size), shared)? {
                Location::Local(place) => place.copy_from_slice(bytes),
                Location::Global(address) => cache.write(memory, address, bytes, coherent)?,
            }
        }
        cache.finish_store();
        Ok(())
    }
}

/// What a load or a store does with its [`Data`].
#[derive(Clone, Copy)]
struct Access {
    space: Space,
    loads: bool,
    coherent: bool,
}

/// Decodes `s_load`, which reads memory into scalar registers without going through the block's cache.
fn scalar_load(syntax: &Syntax, words: &[&str]) -> Option<Action> {
    let data = Data::parse(words, syntax.operand(0)?.scalar()?, false)?;
    let base = Source::new(syntax.operand(1)?, Type::U64);
    let extra = syntax.number("offset").unwrap_or(0);
    let offset = syntax.operand(2)?;
    let offset = Source::new(offset, if offset.scalar().is_some() { Type::U32 } else { Type::U64 });
    Some(Box::new(move |wave, context| {
        let address = base.uniform(wave).wrapping_add(offset.uniform(wave)).wrapping_add_signed(extra);
        // The hardware ignores the low bits that would misalign the address.
        let bytes =
            context.memory.read_scalar(context.cache.gpu(), address & !(data.len.min(4) as u64 - 1), data.len)?;
        if data.len < 4 {
            wave.sgprs[data.register] = data.extend(bytes);
        }
        for (register, word) in wave.sgprs[data.register..].iter_mut().zip(bytes.as_chunks().0) {
            *register = u32::from_le_bytes(*word);
        }
        Ok(Flow::Next)
    }))
}

pub(super) fn decode(syntax: &Syntax) -> Option<Action> {
    let words: Vec<_> = syntax.mnemonic.split('_').collect();
    let [family, verb, words @ ..] = &words[..] else { return None };
    let loads = match *verb {
        "load" if *family == "s" => return scalar_load(syntax, words),
        "load" | "read" | "read2" | "read2st64" => true,
        "store" | "write" | "write2" | "write2st64" => false,
        _ => return None,
    };
    let double = verb.contains('2') || words.contains(&"2addr");
    let (address, registers) = match (&syntax.operands[..], loads || *family == "buffer") {
        ([data, vector, rest @ ..], true) => (Address::new(family, syntax, *vector, rest)?, [*data, *data]),
        ([vector, first, second], false) if double => (Address::new(family, syntax, *vector, &[])?, [*first, *second]),
        ([vector, data, rest @ ..], false) => (Address::new(family, syntax, *vector, rest)?, [*data, *data]),
        _ => return None,
    };
    let data = |operand: Operand| Data::parse(words, operand.vector()?, operand.high == Some(true));
    let mut parts = vec![(address, data(registers[0])?)];
    if double {
        let len = parts[0].1.len;
        let stride = len as i64 * if verb.ends_with("st64") || words.contains(&"stride64") { 64 } else { 1 };
        let at = |modifier| Address { offset: stride * syntax.number(modifier).unwrap_or(0), ..address };
        let second = data(registers[1])?;
        let second = Data { register: second.register + if loads { len / 4 } else { 0 }, ..second };
        parts = vec![(at("offset0"), parts[0].1), (at("offset1"), second)];
    }
    let access = Access { space: address.space, loads, coherent: syntax.is_coherent() };
    Some(Box::new(move |wave, context| {
        // Every address is computed before any data moves, since a load may overwrite its own address register.
        for ((address, _), addresses) in parts.iter().zip(&mut context.workspace.sources) {
            address.read(wave, addresses)?;
        }
        for (part, (_, data)) in parts.iter().enumerate() {
            data.run(access, part, wave, context)?;
        }
        Ok(Flow::Next)
    }))
}

/// Returns the mask of the lanes whose flat address is in shared memory, given the `upper` half of each.
pub(super) fn shared_lanes(upper: &[u32]) -> u64 {
    upper.iter().rfold(0, |lanes, &half| lanes << 1 | u64::from(half == SHARED_APERTURE))
}
