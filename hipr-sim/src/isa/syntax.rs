//! Splits the disassembler's text into a mnemonic, operands and modifiers.

use super::access::{PRIVATE_APERTURE, SHARED_APERTURE};
use super::wave::{EXEC, FIRST_AGPR, FLAT_SCRATCH, M0, SCC, TTMP, VCC};
use crate::processor::Generation;

/// The modifiers that the simulator honours, or that only tune a cache. Any other makes the instruction unknown.
const MODIFIERS: &str = "offset offset0 offset1 offen glc slc dlc sc0 sc1 nt scc th scope clamp mul div bitop3 \
    op_sel op_sel_hi neg_lo neg_hi dst_sel dst_unused src0_sel src1_sel row_mask bank_mask bound_ctrl fi dpp8 \
    quad_perm row_shl row_shr row_ror row_mirror row_half_mirror row_bcast row_newbcast row_share row_xmask \
    wave_shl wave_shr wave_rol wave_ror dmask dim unorm da d16";

/// Where an operand's value is: in a register, or in the instruction as a constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// A scalar register, by its index in `Wave::sgprs`.
    Scalar(usize),
    /// A vector or accumulator register, by its index in `Wave::vgprs`.
    Vector(usize),
    /// An inline integer constant, which is sign-extended to any width.
    Integer(i64),
    /// An inline floating-point constant, which takes the format of the instruction.
    Float(f64),
    /// A literal constant: bits that follow the instruction, usually 32 of them.
    Literal(u64),
    /// `null` or `off`: reads as zero, and ignores writes.
    Null,
    /// The index of the lane. It is only ever an implicit source, and appears in no instruction's text.
    Lane,
}

/// One operand in an instruction's text, with its input modifiers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Operand {
    pub place: Place,
    /// The number of consecutive registers.
    pub count: usize,
    /// `Some(true)` for the high half of a register (`.h`), `Some(false)` for the low half (`.l`), and otherwise
    /// `None`.
    pub high: Option<bool>,
    pub negate: bool,
    pub absolute: bool,
    pub sign_extend: bool,
}

impl From<Place> for Operand {
    fn from(place: Place) -> Self {
        Self { place, count: 1, high: None, negate: false, absolute: false, sign_extend: false }
    }
}

impl Operand {
    pub fn vector(self) -> Option<usize> {
        if let Place::Vector(register) = self.place { Some(register) } else { None }
    }

    pub fn scalar(self) -> Option<usize> {
        if let Place::Scalar(register) = self.place { Some(register) } else { None }
    }

    fn parse(text: &str) -> Option<Self> {
        let inside = |open: &str, close: &str| text.strip_prefix(open)?.strip_suffix(close);
        if let Some(place) = constant(inside("lit(", ")").unwrap_or(text)) {
            Some(place.into())
        } else if let Some(rest) = text.strip_prefix('-').or(inside("neg(", ")")) {
            Some(Self { negate: true, ..Self::parse(rest)? })
        } else if let Some(rest) = inside("|", "|").or(inside("abs(", ")")) {
            Some(Self { absolute: true, ..Self::parse(rest)? })
        } else if let Some(rest) = inside("sext(", ")") {
            Some(Self { sign_extend: true, ..Self::parse(rest)? })
        } else if let Some((rest, half @ ("l" | "h"))) = text.split_once('.') {
            Some(Self { high: Some(half == "h"), ..Self::parse(rest)? })
        } else {
            register(text).map(|(place, count)| Self { count, ..place.into() })
        }
    }
}

fn integer(text: &str) -> Option<i64> {
    match (text.strip_prefix('-'), text.strip_prefix("0x")) {
        (Some(rest), _) => integer(rest).map(i64::wrapping_neg),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok().map(|bits| bits as i64),
        _ => text.parse().ok(),
    }
}

fn constant(text: &str) -> Option<Place> {
    match integer(text) {
        Some(bits) if text.starts_with("0x") => Some(Place::Literal(bits as u64)),
        Some(value) => Some(Place::Integer(value)),
        None => text.parse().ok().map(Place::Float),
    }
}

/// Parses the name of a register or a range of them, and returns the first one and their number.
fn register(text: &str) -> Option<(Place, usize)> {
    let pair = |name| match name {
        "vcc" => Some(VCC),
        "exec" => Some(EXEC),
        "flat_scratch" => Some(FLAT_SCRATCH),
        _ => None,
    };
    Some(match (text, text.rsplit_once('_')) {
        ("null" | "off", _) => (Place::Null, 1),
        ("m0", _) => (Place::Scalar(M0), 1),
        ("scc" | "src_scc", _) => (Place::Scalar(SCC), 1),
        ("src_shared_base", _) => (Place::Integer(i64::from(SHARED_APERTURE) << 32), 2),
        ("src_private_base", _) => (Place::Integer(i64::from(PRIVATE_APERTURE) << 32), 2),
        (_, Some((name, half @ ("lo" | "hi")))) => (Place::Scalar(pair(name)? + usize::from(half == "hi")), 1),
        _ if pair(text).is_some() => (Place::Scalar(pair(text)?), 2),
        _ => {
            let (file, numbers) = text.split_at(text.find(|c: char| !c.is_ascii_lowercase())?);
            let numbers = numbers.trim_matches(['[', ']']);
            let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
            let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
            let place = match file {
                "s" => Place::Scalar(first),
                "ttmp" => Place::Scalar(TTMP + first),
                "v" => Place::Vector(first),
                "a" => Place::Vector(FIRST_AGPR + first),
                _ => return None,
            };
            (place, last + 1 - first)
        }
    })
}

/// The parsed text of one instruction, or of one half of a dual-issue instruction.
#[derive(Clone, Debug)]
pub(super) struct Syntax<'a> {
    /// The mnemonic, without a suffix that names the encoding, such as `_e32` or `_dpp`.
    pub mnemonic: &'a str,
    /// The operands, in order. A bracketed list of registers counts as that many operands.
    pub operands: Vec<Operand>,
    /// Each modifier's name, and the text after its colon, which is empty if it has none.
    modifiers: Vec<(&'a str, &'a str)>,
    /// The low 16 bits of the encoding, for immediates whose text is harder to read than their bits.
    pub immediate: u16,
    pub generation: Generation,
    pub wave_size: usize,
}

impl<'a> Syntax<'a> {
    /// Parses an instruction into one part, or two for a dual-issue (VOPD) one. `word` is the first dword of its
    /// encoding.
    pub fn parts(text: &'a str, word: u32, generation: Generation, wave_size: u32) -> Option<Vec<Self>> {
        text.split(" :: ").map(|part| Self::parse(part, word, generation, wave_size)).collect()
    }

    fn parse(text: &'a str, word: u32, generation: Generation, wave_size: u32) -> Option<Self> {
        let (mut mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
        for encoding in ["_dpp", "_sdwa", "_e32", "_e64"] {
            mnemonic = mnemonic.strip_suffix(encoding).unwrap_or(mnemonic);
        }
        let mut operands = Vec::new();
        let mut modifiers = Vec::new();
        let mut depth = 0;
        let tokens = rest.split(|c| {
            depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
            depth == 0 && matches!(c, ' ' | ',')
        });
        for token in tokens.filter(|token| !token.is_empty()) {
            let (key, value) = token.split_once(':').unwrap_or((token, ""));
            if let Some(list) = token.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
                operands.extend(list.split(", ").map(Operand::parse).collect::<Option<Vec<_>>>()?);
            } else if token == "a16" && mnemonic.starts_with("image_") && !modifiers.is_empty() {
                // After the operands, `a16` is not the accumulator register but the modifier for 16-bit coordinates.
                modifiers.push((key, value));
            } else if let Some(operand) = Operand::parse(token) {
                operands.push(operand);
            } else if MODIFIERS.split_whitespace().any(|known| known == key) {
                modifiers.push((key, value));
            } else if !mnemonic.starts_with("s_") {
                // An unknown token makes the instruction unknown, except in a scalar one. Those spell out their
                // immediates, as in `hwreg(..)` and `vmcnt(0)`, which are read from `immediate` instead.
                return None;
            }
        }
        Some(Self { mnemonic, operands, modifiers, immediate: word as u16, generation, wave_size: wave_size as usize })
    }

    pub fn operand(&self, index: usize) -> Option<Operand> {
        self.operands.get(index).copied()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.text(modifier).is_some()
    }

    /// Returns the text after a modifier's colon, or `None` if the instruction lacks that modifier.
    pub fn text(&self, modifier: &str) -> Option<&'a str> {
        self.modifiers.iter().find(|(key, _)| *key == modifier).map(|(_, value)| *value)
    }

    pub fn number(&self, modifier: &str) -> Option<i64> {
        integer(self.text(modifier)?)
    }

    /// Returns the entries of a modifier such as `quad_perm:[1,0,3,2]`, or none if the instruction lacks it.
    pub fn list(&self, modifier: &str) -> Vec<usize> {
        let items = self.text(modifier).unwrap_or_default().trim_matches(['[', ']']).split(',');
        items.filter_map(|item| item.parse().ok()).collect()
    }

    /// Returns whether the entry at `index` of a modifier such as `op_sel:[0,1]` is 1, or `None` if there is no such
    /// entry.
    pub fn flag(&self, modifier: &str, index: usize) -> Option<bool> {
        self.list(modifier).get(index).map(|&bit| bit == 1)
    }

    /// Whether the cache policy of an access or a fence (`glc`, `sc1` or `scope`) reaches past the caches of one block.
    pub fn is_coherent(&self) -> bool {
        self.has("glc") || self.has("sc1") || matches!(self.text("scope"), Some("SCOPE_DEV" | "SCOPE_SYS"))
    }
}
