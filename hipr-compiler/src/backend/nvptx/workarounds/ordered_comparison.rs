//! Keeps NVIDIA's assembler from deciding a comparison of floats by the range of an operand.
//!
//! The assembler knows the range of a magnitude, an exponential or a sine, and forgets that each may be a NaN. So
//! `x.abs() > -1.0` is always true. It leaves alone the comparisons that are true for a NaN, so every `<`, `<=`, `>` and
//! `>=` is replaced in the PTX by the negation of its opposite.
//!
//! Needed by: NVIDIA's assembler, with any LLVM.
//! Price: none, since an instruction can negate a predicate as it reads it.

use crate::backend::nvptx::text;
use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround =
    Workaround::assembly("ordered_comparison", |_| true, |ptx| Ok(text::replace_instructions(ptx, negate_opposite)));

/// Each ordered comparison, and the unordered one that is true exactly when it is false.
const OPPOSITES: [(&str, &str); 4] = [("lt", "geu"), ("le", "gtu"), ("gt", "leu"), ("ge", "ltu")];

fn negate_opposite(mnemonic: &str, results: &str, operands: &str) -> Option<String> {
    let (comparison, kind) = mnemonic.strip_prefix("setp.")?.split_once('.')?;
    let (_, opposite) = OPPOSITES.iter().find(|(ordered, _)| *ordered == comparison)?;
    // A comparison of two pairs has two results.
    let negations: String = results.split('|').map(|result| format!(" not.pred {result}, {result};")).collect();
    kind.starts_with(['f', 'b']).then(|| format!("setp.{opposite}.{kind} {results}, {operands};{negations}"))
}
