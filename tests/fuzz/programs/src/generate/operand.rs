//! Generates the leaves of expressions.

use super::Generator;
use crate::inputs::SLOTS;
use crate::program::Node;
use crate::types::Type;

impl Generator {
    /// Generates a leaf of type `ty`: a constant, the focus, a narrow integer or a variable. It sometimes has a unary
    /// operator applied.
    pub(super) fn operand(&mut self, ty: Type) -> Node {
        if ty == Type::Bool {
            return self.condition(0);
        }
        if self.chance(self.style.constant) {
            return self.constant(ty);
        }
        if let Some(focus) = self.focus.clone()
            && self.chance(60)
        {
            return focus.convert(ty);
        }
        let is_narrow = ty.is_integer() && ty.bits() > 8 && self.chance(self.style.narrow);
        let operand = if is_narrow { self.narrow(ty) } else { self.variable(ty) };
        if !self.chance(if ty.is_integer() { 8 } else { 16 }) {
            return operand;
        }
        let form = self.pick(if ty.is_integer() { &["(!@)", "@.wrapping_neg()"] } else { &["(-@)", "@.abs()"] });
        Node::value(ty, form, vec![operand])
    }

    pub(super) fn constant(&mut self, ty: Type) -> Node {
        let bits = match self.rng.u8(..if ty.is_integer() { 20 } else { 10 }) {
            0..3 => ty.bits_of(0.0),
            3 | 4 => ty.bits_of(1.0),
            5 => ty.bits_of(self.pick(&[-1.0, -0.0, 2.0, 0.5, 4.0])),
            _ => ty.boundary_value(&mut self.rng),
        };
        Node::leaf(ty, ty.literal(bits))
    }

    /// Generates a value that the compiler cannot fold: an input, or something that was computed from inputs earlier.
    pub(super) fn variable(&mut self, ty: Type) -> Node {
        if !self.known.is_empty() && self.style.uniform < 100 && self.chance(35) {
            let same: Vec<_> = self.known.iter().filter(|known| known.ty() == Some(ty)).cloned().collect();
            if !same.is_empty() {
                return self.pick(&same[same.len().saturating_sub(4)..]);
            }
            if self.chance(30) {
                let any = self.rng.usize(..self.known.len());
                return self.known[any].clone().convert(ty);
            }
        }
        self.input(ty)
    }

    /// Generates a read of an input. `row` and `thread` differ between threads, while `first` and `args` are uniform.
    fn input(&mut self, ty: Type) -> Node {
        if ty == Type::Float(16) {
            return self.input(Type::Float(32)).convert(ty);
        }
        if ty.bits() == 128 {
            let halves = [(); 2].map(|()| self.input(Type::Unsigned(64)));
            return Node::value(ty, format!("((@ as {ty}) << 64 | @ as {ty})"), halves.into());
        }
        let is_uniform = self.chance(self.style.uniform);
        let row = if is_uniform { "first" } else { "row" };
        match self.rng.u8(..30) {
            0..10 if is_uniform && ty.is_integer() => {
                Node::leaf(Type::Unsigned(64), format!("args[{}]", self.rng.u8(..2))).convert(ty)
            }
            0 if !is_uniform => Node::leaf(ty, format!("(thread as {ty})")),
            10 => {
                let index = self.variable(Type::Unsigned(32));
                Node::value(ty, format!("{row}.{ty}[@ as usize % {SLOTS}]"), vec![index])
            }
            _ => Node::leaf(ty, format!("{row}.{ty}[{}]", self.rng.usize(..SLOTS / 2))),
        }
    }

    /// Generates an integer whose upper bits the compiler knows to be zeros, or copies of the sign bit.
    fn narrow(&mut self, ty: Type) -> Node {
        let bits = ty.bits();
        let mut width = if self.chance(70) { self.style.width } else { self.pick(&[8, 16, 24, 32]) };
        if width >= bits {
            width = bits / 2;
        }
        if self.chance(12) {
            width = self.pick(&[1, width - 1, width + 1]);
        }
        let is_signed = self.style.signed != self.chance(15);
        let with_sign = |bits| if is_signed { Type::Signed(bits) } else { Type::Unsigned(bits) };
        if width >= 8 && width.is_power_of_two() && self.chance(60) {
            let source = if self.chance(70) { with_sign(width) } else { ty };
            return self.variable(source).convert(with_sign(width)).convert(ty);
        }
        let spare = bits - width;
        let mask = with_sign(bits).literal((1 << width) - 1);
        let form = match self.rng.u8(..5) {
            0 | 1 => format!("(@ >> {spare})"),
            _ if is_signed => format!("(@ << {spare} >> {spare})"),
            2 => format!("(@ >> {} & {mask})", self.rng.u32(..=spare / 8) * 8),
            _ => format!("(@ & {mask})"),
        };
        Node::value(with_sign(bits), form, vec![self.variable(with_sign(bits))]).convert(ty)
    }
}
