//! Generates loops and stencils that index a slice, which are what the compiler's bounds passes rewrite.
//!
//! Each stays within `rows`, unless a *slack* that depends on the data takes it one step too far.

use super::Generator;
use crate::inputs::SLOTS;
use crate::program::Node;
use crate::types::Type;

/// Indexes in terms of a counter `i`, a length `n` and a stride `k`, each with the range of `i` that keeps it in bounds.
const INDEXES: &[(&str, usize, &str)] = &[
    ("i", 0, "n"),
    ("i", 0, "n"),
    ("i + 1", 0, "n - 1"),
    ("i + 3", 0, "n.saturating_sub(3)"),
    ("i.wrapping_sub(1)", 1, "n"),
    ("i.wrapping_sub(k)", 4, "n"),
    ("2 * i", 0, "n.div_ceil(2)"),
    ("i * k", 0, "n.div_ceil(k)"),
    ("i * i", 0, "n.isqrt()"),
    ("i / 2", 0, "n"),
    ("i + thread / 2", 0, "n - thread / 2"),
    ("n.wrapping_sub(i + 1)", 0, "n"),
    ("(i as i32 - 2) as usize", 2, "n"),
    ("(i as u32).wrapping_mul(3) as usize", 0, "n.div_ceil(3)"),
    ("(i as u8).wrapping_add(250) as usize", 6, "n"),
    ("rows[i].u8[0] as usize % n", 0, "n"),
    ("rows[i].u8[1] as usize * (n + slack) / 256", 0, "n"),
    ("rows[rows[i].u8[2] as usize % n].u8[3] as usize % (n + slack)", 0, "n"),
];

/// Ways to run a body for each `i` in `start..end`, or for some of them.
const LOOPS: &[&str] = &[
    "for i in start..end { BODY }",
    "for i in start..end { BODY }",
    "for i in (start..end).rev() { BODY }",
    "for i in (start..end).step_by(3) { BODY }",
    "for i in (start..end).step_by(k) { BODY }",
    "for i in (start + thread % k..end).step_by(k) { BODY }",
    "for i in start + 1..=end { let i = i - 1; BODY }",
    "for i in start as i32..end as i32 { let i = i as usize; BODY }",
    "for i in start as u32..end as u32 { let i = i as usize; BODY }",
    "for i in 0..n + 2 { if i >= start && i < end { BODY } }",
    "for i in -2..n as i32 { if i >= start as i32 && i < end as i32 { let i = i as usize; BODY } }",
    "for (i, other) in rows.iter().enumerate().take(end).skip(start) { sum ^= other.u32[7]; BODY }",
    "(start..end).for_each(|i| { BODY });",
    "let mut i = start; while i < end { BODY i += k; }",
    "let mut i = end; while i > start { i -= 1; BODY }",
    "for _ in 0..k { for i in start..end { BODY } }",
    "for i in [start, start + 1, start + k, thread] { if i >= start && i < end { BODY } }",
    "let i = thread; if i >= start && i < end { BODY }",
];

/// What a body does with one `ELEMENT`.
const USES: &[&str] = &[
    "sum = sum.rotate_left(1) ^ ELEMENT;",
    "sum = sum.wrapping_mul(3).wrapping_add(ELEMENT);",
    "sum = sum.wrapping_add(ELEMENT).rotate_left(3);",
    "if sum & 1 == 0 { sum ^= ELEMENT; }",
    "if i % 3 != 1 { sum = sum.wrapping_sub(ELEMENT); }",
    "out.u16[i % 8] ^= ELEMENT as u16;",
];

impl Generator {
    /// Generates a statement that reads `rows` at a few indexes, in a loop or once, and stores a sum of what it read.
    pub(super) fn indexing(&mut self) -> Node {
        let indexes: Vec<_> = (0..self.pick(&[1, 2, 2, 3, 5])).map(|_| self.pick(INDEXES)).collect();
        let start = indexes.iter().map(|&(_, start, _)| start).max().unwrap_or(0);
        let end: String = indexes.iter().map(|(.., end)| format!(".min({end})")).collect();
        let mut body = String::from("\n");
        for (index, ..) in indexes {
            let element = format!("rows[{index}].u32[{}]", self.rng.usize(..SLOTS));
            body += &(self.pick(USES).replace("ELEMENT", &element) + "\n");
        }
        let (early, late) = self.pick(&[("0", "0"), ("0", "slack"), ("0", "slack"), ("slack", "0")]);
        let form = format!(
            "({{ let (n, k, slack) = (rows.len(), @ as usize % 4 + 1, usize::from(@ % 8 == 3));\n\
             let (start, end, mut sum) = ({start}usize.saturating_sub({early}), n{end} + {late}, 0u32);\n{}\nsum }})",
            self.pick(LOOPS).replace("BODY", &body)
        );
        let children = [(); 2].map(|()| self.child(Type::Unsigned(32), 0));
        self.observe(Node::value(Type::Unsigned(32), form, children.into()))
    }
}
