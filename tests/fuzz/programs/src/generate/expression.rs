//! Generates expressions. An expression has no side effects, except that it may panic.

use super::Generator;
use super::forms::{self, Forms};
use crate::inputs::SLOTS;
use crate::program::Node;
use crate::types::Type;

/// A family of operations, from which an expression's outermost operation is drawn.
#[derive(Clone, Copy)]
pub(super) enum Family {
    /// One of the forms in a table of [`forms`].
    Table(Forms),
    /// An integer division or remainder.
    Division,
    /// One of [`forms::PACKED`].
    Packed,
    /// An integer assembled from the bytes of others.
    Bytes,
    /// A chain of `min` and `max` of floats.
    Extremes,
    /// A conversion from another type.
    Cast,
    /// An `if` that chooses between two values.
    Select,
    /// An operation that is evaluated only if a test shows its operand to be in a known range.
    Bounded,
}

use Family::{Bounded, Bytes, Cast, Division, Extremes, Packed, Select, Table};

const RELATIONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

impl Generator {
    /// Generates an expression of type `ty`, whose operations nest at most `depth` deep.
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> Node {
        if ty == Type::Bool {
            return self.condition(depth);
        }
        let Some(depth) = depth.checked_sub(1) else { return self.operand(ty) };
        let families = if ty.is_integer() { &self.style.integer_families } else { &self.style.float_families };
        let family = families[self.rng.usize(..families.len())];
        let node = match family {
            Table(_) if ty == Type::Float(16) => self.fill(ty, forms::FLOAT_ARITHMETIC, depth),
            Table(forms) => self.fill(ty, forms, depth),
            // A wide division takes hundreds of instructions, so 64-bit ones are kept rare and 128-bit ones are left
            // out.
            Division if ty.bits() <= 32 || ty.bits() == 64 && self.chance(40) => self.fill(ty, forms::DIVISION, depth),
            Division => self.fill(ty, forms::ARITHMETIC, depth),
            Packed if ty.bits() == 32 => self.fill(Type::Unsigned(32), forms::PACKED, depth).convert(ty),
            Bytes if ty.bits() > 8 => self.bytes(ty, depth),
            Extremes => self.extremes(ty, depth),
            Cast | Packed | Bytes => {
                let from = self.any_type();
                let depth = if self.rng.bool() { depth.max(1) } else { depth };
                self.expression(from, depth).convert(ty)
            }
            Select => {
                let children = vec![self.condition(depth), self.child(ty, depth), self.child(ty, depth)];
                Node::value(ty, "(if @ { @ } else { @ })", children)
            }
            Bounded => self.bounded(ty, depth),
        };
        if node.walk().count() < 8 {
            self.known.push(node.clone());
        }
        node
    }

    /// Generates an operand for an operation. It is often a leaf, even if `depth` allows more.
    pub(super) fn child(&mut self, ty: Type, depth: u32) -> Node {
        let depth = if self.chance(45) { 0 } else { depth };
        self.expression(ty, depth)
    }

    /// Picks one of `forms`, and fills its holes as the [`forms`] module describes.
    pub(super) fn fill(&mut self, ty: Type, forms: Forms, depth: u32) -> Node {
        let mut rest = self.pick(forms);
        let mut node = Node::leaf(ty, "");
        while let Some((before, after)) = rest.split_once(['$', '#']) {
            let name;
            (name, rest) = after.split_at(after.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(after.len()));
            node.form += before;
            node.form += &match name {
                "T" => ty.to_string(),
                "U" => Type::Unsigned(ty.bits()).to_string(),
                "S" => Type::Signed(ty.bits()).to_string(),
                "BITS" => ty.bits().to_string(),
                "SHIFT" => self.shift(ty).to_string(),
                "DIVISOR" => self.pick(&[2, 3, 4, 7, 10, 16, 60, 127]).to_string(),
                "INDEX" => self.rng.usize(..SLOTS).to_string(),
                _ => {
                    let child = match name {
                        "x" => ty,
                        "int" => self.integer_type(),
                        "any" => self.stored_type(),
                        _ => Type::named(name).expect("each hole in a form names a type"),
                    };
                    node.children.push(self.child(child, depth));
                    "@".to_owned()
                }
            };
        }
        node.form += rest;
        node
    }

    /// Draws a constant shift amount for `ty`, with a bias toward 1, the largest amount and whole bytes.
    fn shift(&mut self, ty: Type) -> u32 {
        match self.rng.u8(..8) {
            0 | 1 => ty.bits() - 1,
            2 => 1,
            3..6 if ty.bits() > 8 => 8 * self.rng.u32(1..ty.bits() / 8),
            _ => self.rng.u32(1..ty.bits()),
        }
    }

    /// Generates a `bool` expression: a logical operation, a test of one value, or a comparison.
    pub(super) fn condition(&mut self, depth: u32) -> Node {
        if self.chance(self.style.logic + 15 * u8::from(depth > 0)) {
            let logic = std::mem::replace(&mut self.style.logic, 8);
            let both = self.fill(Type::Bool, forms::LOGIC, depth.saturating_sub(1));
            self.style.logic = logic;
            return both;
        }
        if self.chance(20) {
            return self.fill_test();
        }
        let ty = self.any_type();
        let left = if depth > 0 { self.child(ty, depth - 1) } else { self.variable(ty) };
        let right = if self.chance(30) { self.constant(ty) } else { self.operand(ty) };
        Node::value(Type::Bool, format!("(@ {} @)", self.pick(&RELATIONS)), vec![left, right])
    }

    /// Generates a test of a value's bits or floating-point class. The value is never a constant, or the test would be
    /// folded away.
    fn fill_test(&mut self) -> Node {
        let constant = std::mem::take(&mut self.style.constant);
        let test = self.fill(Type::Bool, forms::TESTS, 0);
        self.style.constant = constant;
        test
    }

    /// Generates an integer that is assembled from the bytes of two others, and from constant bytes.
    fn bytes(&mut self, ty: Type, depth: u32) -> Node {
        let sources = [(); 2].map(|()| if self.chance(70) { ty } else { self.integer_type() });
        let byte = |_| match self.rng.usize(..10) {
            8 => "0".to_owned(),
            9 => "255".to_owned(),
            n => format!("{}[{}]", ["a", "b"][n % 2], self.rng.u32(..sources[n % 2].bits() / 8)),
        };
        let bytes = (0..ty.bits() / 8).map(byte).collect::<Vec<_>>().join(", ");
        let form = format!("({{ let a = @.to_le_bytes(); let b = @.to_le_bytes(); {ty}::from_le_bytes([{bytes}]) }})");
        Node::value(ty, form, sources.map(|source| self.child(source, depth)).into())
    }

    /// Generates a chain of `min` and `max` of floats. Those may return either zero when given both, so the chain ends
    /// with a step that hides the sign of a zero.
    fn extremes(&mut self, ty: Type, depth: u32) -> Node {
        let [zero, one] = [0.0, 1.0].map(|number| ty.literal(ty.bits_of(number)));
        let mut children = vec![self.child(ty, depth.max(1))];
        let mut chain = "x".to_owned();
        let is_clamped = self.chance(65);
        for _ in 0..self.rng.u8(1..3) - u8::from(is_clamped && self.rng.bool()) {
            let other = self.pick(&["x.abs()", "x.abs()", "-x", "-x.abs()", "@", "@", "@"]);
            children.extend((other == "@").then(|| self.child(ty, depth)));
            chain += &format!(".{}({other})", self.pick(&["min", "max"]));
        }
        if is_clamped {
            let (low, high) = if self.chance(70) { (zero.as_str(), one.as_str()) } else { ("@", "@") };
            children.extend((0..if low == "@" { 2 } else { 0 }).map(|_| self.constant(ty)));
            chain += &self.pick(&[format!(".max({low}).min({high})"), format!(".min({high}).max({low})")]);
        }
        let last = self.pick(&[format!(" + {zero}"), format!(" + {one}"), ".abs()".to_owned()]);
        Node::value(ty, format!("({{ let x = @; {chain}{last} }})"), children)
    }

    /// Generates a test that tells the compiler the range of an integer, and makes that integer the
    /// [`focus`](Generator::focus).
    pub(super) fn range_test(&mut self, ty: Type) -> Node {
        let tested = self.variable(ty);
        let low = if matches!(ty, Type::Signed(_)) { self.pick(&[-1, -1, -2, -128, 0]) } else { self.pick(&[0, 0, 1]) };
        let width = self.pick(&[5, 6, 7, 8, 15, 16, 23, 24, 31, 32]).min(ty.bits() - 2);
        let high: i128 = if self.rng.bool() { low + self.pick(&[1, 1, 3]) } else { (1 << width) - 1 };
        let [low, high] = [low, high].map(|bound| ty.literal(bound.cast_unsigned()));
        let form = match self.rng.u8(..4) {
            0 => format!("matches!(@, {low} | {high})"),
            _ => format!("({{ let x = @; {low} <= x && x <= {high} }})"),
        };
        self.focus = Some(tested.clone());
        Node::value(Type::Bool, form, vec![tested])
    }

    /// Generates an expression that is evaluated only if one of its operands is in a known range.
    fn bounded(&mut self, ty: Type, depth: u32) -> Node {
        let bits = if self.rng.bool() { ty.bits() } else { (ty.bits() / 2).max(8) };
        let tested = Type::integer(bits, &mut self.rng);
        let families = std::mem::replace(&mut self.style.integer_families, vec![Division, Bytes, Cast]);
        let [test, inside] = self.scope(|this| {
            let test = this.range_test(tested);
            let forms = this.pick(&[forms::SHIFTS, &forms::SHIFTS[..2], forms::ARITHMETIC]);
            let inside =
                if this.chance(75) { this.fill(tested, forms, 0) } else { this.expression(tested, depth.max(1)) };
            [test, inside.convert(ty)]
        });
        self.style.integer_families = families;
        Node::value(ty, "(if @ { @ } else { @ })", vec![test, inside, self.operand(ty)])
    }
}
