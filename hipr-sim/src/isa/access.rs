//! Loads and stores, and the addresses that they share with atomics.

use super::Action;
use super::operand::{Field, Source};
use super::syntax::{Operand, Place, Syntax};
use super::value::Type;
use super::wave::{Context, Flow, Lanes, Wave, each};
use crate::error::{Fault, Faulty};

/// The upper word of a flat address in a block's shared memory.
pub(super) const SHARED_APERTURE: u32 = 0x1_0000;
/// The upper word of a flat address in a lane's stack.
pub(super) const PRIVATE_APERTURE: u32 = 0x2_0000;
/// The buffer resource through which gfx90a and RDNA 2 reach the stack.
pub(crate) const SCRATCH_RESOURCE: [u32; 4] = [0, 0x8000_0000 | PRIVATE_APERTURE, u32::MAX, 0];

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Global,
    Flat,
    Shared,
    Stack,
    /// The stack, through the resource in these scalar registers.
    Buffer(usize),
}

/// How an instruction works out each lane's address.
#[derive(Clone, Copy)]
pub(super) struct Address {
    space: Space,
    vector: Source,
    scalar: Source,
    offset: i64,
}

/// Where one lane's bytes are.
pub(super) enum Location<'a> {
    Global(u64),
    Local(&'a mut [u8]),
}

impl Address {
    /// `vector` and `rest` are the operands that make up the address.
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

    /// Works out a flat address for each active lane.
    pub fn read(&self, wave: &Wave, addresses: &mut Lanes) -> Faulty<()> {
        let addresses = &mut addresses[..64 - wave.exec().leading_zeros() as usize];
        self.vector.read(wave, addresses);
        let mut base = self.scalar.uniform(wave);
        let (aperture, kept) = match self.space {
            Space::Global | Space::Flat => (0, u64::MAX),
            Space::Shared => (SHARED_APERTURE, u32::MAX.into()),
            Space::Stack => (PRIVATE_APERTURE, u32::MAX.into()),
            Space::Buffer(resource) if wave.scalars[resource..][..2] == SCRATCH_RESOURCE[..2] => {
                // The stack pointer counts the bytes of all lanes.
                base /= wave.size as u64;
                (PRIVATE_APERTURE, u32::MAX.into())
            }
            Space::Buffer(_) => return Err(Fault::instruction("uses a buffer resource other than the stack's")),
        };
        let base = base.wrapping_add_signed(self.offset);
        addresses
            .iter_mut()
            .for_each(|address| *address = address.wrapping_add(base) & kept | u64::from(aperture) << 32);
        Ok(())
    }

    #[inline(always)]
    pub fn locate<'a>(
        &self,
        address: u64,
        len: usize,
        stack: &'a mut [u8],
        shared: &'a mut [u8],
    ) -> Faulty<Location<'a>> {
        let (bytes, name) = match (address >> 32) as u32 {
            SHARED_APERTURE if self.space != Space::Global => (shared, "the block's shared memory"),
            PRIVATE_APERTURE if self.space != Space::Global => (stack, "the thread's stack"),
            _ => return Ok(Location::Global(address)),
        };
        let (start, size) = (address as u32 as usize, bytes.len());
        bytes.get_mut(start..start + len).map(Location::Local).ok_or_else(|| outside(start, len, size, name))
    }
}

#[cold]
fn outside(start: usize, len: usize, size: usize, name: &str) -> Box<Fault> {
    Fault::address(format!("reaches {len} bytes at offset {start} of {name}, which has {size}"))
}

/// The stack of `lane`, out of those of a whole wave of `size` lanes.
#[inline(always)]
pub(super) fn stack(scratch: &mut [u8], size: usize, lane: usize) -> &mut [u8] {
    let len = scratch.len() >> size.trailing_zeros();
    &mut scratch[lane * len..][..len]
}

/// The registers of one load or store, and how many bytes they take.
#[derive(Clone, Copy)]
struct Data {
    register: usize,
    len: usize,
    signed: bool,
    /// The half of the register, for the `d16` forms.
    half: Option<Field>,
}

impl Data {
    /// `words` are those of the mnemonic that follow `load` or `store`.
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

    /// Extends one or two bytes to a word.
    #[inline(always)]
    fn extend(self, bytes: &[u8]) -> u32 {
        match (bytes, self.signed) {
            (&[byte], true) => byte as i8 as u32,
            (&[byte], false) => byte.into(),
            (_, true) => i16::from_le_bytes([bytes[0], bytes[1]]) as u32,
            (_, false) => u16::from_le_bytes([bytes[0], bytes[1]]).into(),
        }
    }

    fn load(
        self,
        address: &Address,
        coherent: bool,
        wave: &mut Wave,
        context: &mut Context,
        part: usize,
    ) -> Faulty<()> {
        for lane in each(wave.exec()) {
            let stack = stack(&mut wave.scratch, wave.size, lane);
            let bytes = match address.locate(context.workspace.sources[part][lane], self.len, stack, context.shared)? {
                Location::Local(bytes) => bytes,
                Location::Global(address) => context.cache.read(context.memory, address, self.len, coherent)?,
            };
            if let Ok(word) = bytes.try_into() {
                wave.vectors[self.register][lane] = u32::from_le_bytes(word);
            } else if self.len > 4 {
                for (row, word) in wave.vectors[self.register..][..self.len / 4].iter_mut().zip(bytes.as_chunks().0) {
                    row[lane] = u32::from_le_bytes(*word);
                }
            } else {
                let (old, new) = (&mut wave.vectors[self.register][lane], self.extend(bytes));
                *old = self.half.map_or(new, |half| *old & !half.mask() | new << half.offset & half.mask());
            }
        }
        Ok(())
    }

    fn store(
        self,
        address: &Address,
        coherent: bool,
        wave: &mut Wave,
        context: &mut Context,
        part: usize,
    ) -> Faulty<()> {
        let (rows, shift) =
            (&wave.vectors[self.register..][..self.len.div_ceil(4)], self.half.map_or(0, |half| half.offset));
        for lane in each(wave.exec()) {
            let mut words = [[0; 4]; 4];
            words.iter_mut().zip(rows).for_each(|(word, row)| *word = (row[lane] >> shift).to_le_bytes());
            let (bytes, stack) = (&words.as_flattened()[..self.len], stack(&mut wave.scratch, wave.size, lane));
            match address.locate(context.workspace.sources[part][lane], self.len, stack, context.shared)? {
                Location::Local(place) => crate::gpu::copy_few(place, bytes),
                Location::Global(address) => context.cache.write(context.memory, address, bytes, coherent)?,
            }
        }
        context.cache.finish_store();
        Ok(())
    }
}

fn scalar_load(syntax: &Syntax, words: &[&str]) -> Option<Action> {
    let data = Data::parse(words, syntax.operand(0)?.scalar()?, false)?;
    let (base, extra) = (Source::new(syntax.operand(1)?, Type::U64), syntax.number("offset").unwrap_or(0));
    let offset = syntax.operand(2)?;
    let offset = Source::new(offset, if offset.scalar().is_some() { Type::U32 } else { Type::U64 });
    Some(Box::new(move |wave, context| {
        let address = base.uniform(wave).wrapping_add(offset.uniform(wave)).wrapping_add_signed(extra);
        // The hardware ignores the bits that would misalign it.
        let bytes =
            context.memory.read_scalar(context.cache.gpu(), address & !(data.len.min(4) as u64 - 1), data.len)?;
        if data.len < 4 {
            wave.scalars[data.register] = data.extend(bytes);
        }
        for (register, word) in wave.scalars[data.register..].iter_mut().zip(bytes.as_chunks().0) {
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
    let coherent = syntax.is_coherent();
    Some(Box::new(move |wave, context| {
        // A load may overwrite its own address.
        for ((address, _), addresses) in parts.iter().zip(&mut context.workspace.sources) {
            address.read(wave, addresses)?;
        }
        for (part, (address, data)) in parts.iter().enumerate() {
            (if loads { Data::load } else { Data::store })(*data, address, coherent, wave, context, part)?;
        }
        Ok(Flow::Next)
    }))
}
