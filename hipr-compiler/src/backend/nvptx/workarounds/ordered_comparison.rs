//! Keeps NVIDIA's assembler from folding a comparison of floats because of the range of an operand.
//!
//! The assembler knows the range of an absolute value, an exponential or a sine, and forgets that each may be a NaN. So
//! `x.abs() > -1.0` is always true. It leaves alone the unordered comparisons, which are true for a NaN, so every `<`,
//! `<=`, `>` and `>=` is replaced in the PTX by the negation of its opposite.
//!
//! Needed by: NVIDIA's assembler, with any LLVM.
//! Price: none, since an instruction can negate a predicate as it reads it.

use crate::backend::nvptx::text;
use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround =
    Workaround::assembly("ordered_comparison", |_| true, |ptx| Ok(text::replace_instructions(ptx, negate_opposite)));

/// Each ordered comparison, and the unordered one that is true exactly when it is false.
const OPPOSITES: [(&str, &str); 4] = [("lt", "geu"), ("le", "gtu"), ("gt", "leu"), ("ge", "ltu")];

/// Returns the replacement for an ordered `setp` of floats: the opposite, unordered `setp`, followed by a `not.pred`.
fn negate_opposite(mnemonic: &str, results: &str, operands: &str) -> Option<String> {
    let (comparison, ty) = mnemonic.strip_prefix("setp.")?.split_once('.')?;
    let (_, opposite) = OPPOSITES.iter().find(|(ordered, _)| *ordered == comparison)?;
    // A comparison of packed pairs, such as `f16x2`, has two results.
    let negations: String = results.split('|').map(|result| format!(" not.pred {result}, {result};")).collect();
    ty.starts_with(['f', 'b']).then(|| format!("setp.{opposite}.{ty} {results}, {operands};{negations}"))
}
