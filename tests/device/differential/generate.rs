//! The workspace's build script, which writes the differential test's kernels.
//!
//! `HIPR_DIFFERENTIAL=100..140` builds those with these seeds. They use only operations whose result Rust defines to
//! the bit, so they let no NaN's sign or payload show, and never panic.

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;

const DEFAULT_SEEDS: Range<u64> = 0..4;
const INTEGERS: [&str; 8] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"];
const FLOATS: [&str; 2] = ["f32", "f64"];
/// Variables of each type: the last starts the same in a whole block, so that the scalar unit has work too.
const COPIES: usize = 3;
const RESULTS: usize = (INTEGERS.len() + FLOATS.len()) * COPIES + 2;
const ARRAY: usize = 6;

// In a pattern, each of `A`, `B` and `C` is an expression of the same type, `N` is any u32 and `T` is the type.
const INTEGER_PATTERNS: &[&str] = &[
    "A.wrapping_add(B)",
    "A.wrapping_sub(B)",
    "A.wrapping_mul(B)",
    "A.wrapping_mul(B).wrapping_add(C)",
    "A.saturating_add(B)",
    "A.saturating_sub(B)",
    "A.checked_mul(B).unwrap_or(C)",
    "A.checked_div(B).unwrap_or(C)",
    "A.checked_rem(B).unwrap_or(C)",
    "(A / 7)",
    "(A % 10)",
    "(A & B)",
    "(A | B)",
    "(A ^ B)",
    "(!A)",
    "(A & !B | C)",
    "A.wrapping_neg()",
    "A.wrapping_shl(N)",
    "A.wrapping_shr(N)",
    "(A >> 3 & 15)",
    "(A << 2)",
    "A.rotate_left(N)",
    "A.min(B)",
    "A.max(B)",
    "A.clamp(3, 90)",
    "(A.abs_diff(B) as T)",
    "A.swap_bytes()",
    "A.reverse_bits()",
    "(A.count_ones() as T)",
    "(A.leading_zeros() as T)",
    "(A.trailing_zeros() as T)",
    "A.midpoint(B)",
    "(((A as i128).wrapping_mul(B as i128) >> T::BITS) as T)",
];
const FLOAT_PATTERNS: &[&str] = &[
    "(A + B)",
    "(A - B)",
    "(A * B)",
    "(A / B)",
    "(A * B + C)",
    "A.mul_add(B, C)",
    "(-A)",
    "A.abs()",
    "A.abs().sqrt()",
    "A.floor()",
    "A.ceil()",
    "A.trunc()",
    "A.round()",
    "A.round_ties_even()",
    "A.clamp(-2.0, 8.5)",
    // Either zero may be the lesser, and adding one makes both positive.
    "(A.min(B) + 0.0)",
    "(A.max(B) + 0.0)",
];

struct Generator {
    rng: Rng,
    text: String,
}

impl Generator {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.rng.usize(..options.len())]
    }

    fn any_type(&mut self) -> &'static str {
        if self.rng.u8(..4) == 0 { self.pick(&FLOATS) } else { self.pick(&INTEGERS) }
    }

    fn variable(&mut self, kind: &str) -> String {
        format!("{kind}_{}", self.rng.usize(..COPIES))
    }

    fn expression(&mut self, kind: &str, depth: u32) -> String {
        let is_float = FLOATS.contains(&kind);
        let Some(depth) = depth.checked_sub(1) else {
            return match self.rng.u8(..6) {
                0 if is_float => format!("({:?}{kind})", f64::from(self.rng.i8(..)) / 8.0),
                0 => format!("({}i64 as {kind})", self.rng.i64(..) >> self.rng.u32(..64)),
                _ => self.variable(kind),
            };
        };
        match self.rng.u8(..16) {
            0..3 => {
                let from = self.any_type();
                format!("({} as {kind})", self.expression(from, depth))
            }
            3 => {
                let [a, b] = [(); 2].map(|()| self.expression(kind, depth));
                format!("(if {} {{ {a} }} else {{ {b} }})", self.condition())
            }
            4 => format!("({} as {kind})", self.element()),
            5 => format!("(words[{} as usize % words.len()] as {kind})", self.variable("u32")),
            _ => {
                let pattern = self.pick(if is_float { FLOAT_PATTERNS } else { INTEGER_PATTERNS }).replace("BITS", "#");
                let fill = |letter| match letter {
                    'A' | 'B' | 'C' => self.expression(kind, depth),
                    'N' => self.expression("u32", 0),
                    'T' => kind.into(),
                    '#' => "BITS".into(),
                    other => other.into(),
                };
                pattern.chars().map(fill).collect()
            }
        }
    }

    fn element(&mut self) -> String {
        format!("{}[{} as usize % {ARRAY}]", self.pick(&["bytes", "numbers"]), self.variable("u16"))
    }

    fn condition(&mut self) -> String {
        let kind = self.any_type();
        let (a, relation) = (self.expression(kind, 1), self.pick(&["<", "<=", ">", ">=", "!=", "=="]));
        let test = format!("{a} {relation} {}", self.expression(kind, 0));
        match self.rng.u8(..6) {
            0 => format!("({test} && {})", self.condition()),
            1 => format!("({test} || {})", self.condition()),
            _ => test,
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    fn block(&mut self, head: String, depth: u32, in_loop: bool) {
        self.line(head + " {");
        (0..self.rng.u8(1..4)).for_each(|_| self.statement(depth, in_loop));
        self.line("}");
    }

    fn statement(&mut self, depth: u32, in_loop: bool) {
        let (kind, selector, condition) = (self.any_type(), self.variable("u32"), self.condition());
        match self.rng.u8(..12) {
            0 | 1 if depth > 0 => {
                self.block(format!("if {condition}"), depth - 1, in_loop);
                self.block("else".into(), depth - 1, in_loop);
            }
            2 | 3 if depth > 0 => self.block(format!("for _ in 0..{selector} % 5"), depth - 1, true),
            4 if depth > 0 => {
                self.line(format!("match {selector} % 6 {{"));
                ["0", "1 | 4", "_"].into_iter().for_each(|arm| self.block(format!("{arm} =>"), depth - 1, in_loop));
                self.line("}");
            }
            5 if in_loop => {
                let jump = self.pick(&["break", "continue"]);
                self.line(format!("if {condition} {{ {jump}; }}"));
            }
            6 => {
                let (element, value) = (self.element(), self.expression(kind, 2));
                self.line(format!("{element} = {value} as _;"));
            }
            _ => {
                let (variable, value) = (self.variable(kind), self.expression(kind, 3));
                self.line(format!("{variable} = {value};"));
            }
        }
    }

    fn kernel(&mut self, seed: u64) {
        self.line(format!("pub fn function_{seed}(words: &[u64], thread: usize, block: usize) -> [u64; {RESULTS}] {{"));
        let mut results = String::new();
        for (kind, copy) in
            INTEGERS.into_iter().chain(FLOATS).flat_map(|kind| (0..COPIES).map(move |copy| (kind, copy)))
        {
            let word =
                format!("words[8 * {} + {}]", if copy + 1 == COPIES { "block" } else { "thread" }, self.rng.u8(..8));
            let name = format!("{kind}_{copy}");
            if FLOATS.contains(&kind) {
                // `min` and `max` may treat a signalling NaN in their own way.
                self.line(format!("let mut {name} = {kind}::from_bits({word} as _);"));
                self.line(format!("if {name}.is_nan() {{ {name} = {kind}::NAN; }}"));
                write!(results, "if {name}.is_nan() {{ 1 }} else {{ {name}.to_bits() as u64 }}, ").unwrap();
            } else {
                let shift = 8 * self.rng.u8(..2);
                self.line(format!("let mut {name} = ({word} >> {shift}) as {kind};"));
                write!(results, "{name} as u64, ").unwrap();
            }
        }
        self.line(format!("let (mut bytes, mut numbers) = ([u8_0; {ARRAY}], [u32_1, 1, u32_2, 3, 4, u32_0]);"));
        (0..12).for_each(|_| self.statement(2, false));
        let digest = |array| format!("{array}.iter().fold(0u64, |sum, &x| sum.rotate_left(11) ^ x as u64)");
        self.line(format!("[{results}{}, {}]\n}}", digest("bytes"), digest("numbers")));
        self.line(format!(
            "#[kernel(block = BLOCK)]
pub fn kernel_{seed}(words: &[u64], results: Disjoint<[u64; {RESULTS}]>) {{
for (thread, results) in results {{ *results = function_{seed}(words, thread, this_block().index()[0]); }}
}}"
        ));
    }
}

fn main() {
    println!("cargo::rerun-if-env-changed=HIPR_DIFFERENTIAL");
    let range =
        |text: String| text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    let seeds = std::env::var("HIPR_DIFFERENTIAL").map_or(Some(DEFAULT_SEEDS), range).filter(|seeds| !seeds.is_empty());
    let seeds = seeds.expect("HIPR_DIFFERENTIAL must be a range of seeds, such as 100..140");

    let mut generator = Generator { rng: Rng::with_seed(0), text: String::new() };
    generator.line("#[hipr::module]\n#[allow(warnings, clippy::all)]\nmod generated {\nuse hipr::prelude::*;\npub const BLOCK: usize = 64;");
    for seed in seeds.clone() {
        generator.rng.seed(seed);
        generator.kernel(seed);
    }
    generator.line(format!(
        "}}
type Results = [u64; {RESULTS}];
type Kernel = (u64, fn(&[u64], usize, usize) -> Results, fn(&Device, &Buffer<u64>, &mut Buffer<Results>) -> Result<()>);
const KERNELS: [Kernel; {}] = [",
        seeds.end - seeds.start
    ));
    for seed in seeds {
        let launch = format!("|device, words, results| generated::kernel_{seed}(words, results).launch(device)");
        generator.line(format!("({seed}, generated::function_{seed}, {launch}),"));
    }
    generator.line("];");
    let folder = std::env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    std::fs::write(folder + "/differential.rs", generator.text).expect("OUT_DIR can be written");
}
