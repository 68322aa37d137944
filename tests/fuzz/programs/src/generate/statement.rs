//! Generates the statements that a thread runs on its own. Every loop has a bound in its own text, so every kernel
//! terminates.

use super::{Generator, forms};
use crate::inputs::SLOTS;
use crate::program::{Kind, Node};
use crate::types::Type;

/// The variants of an enum, each as its path and the types of its fields.
type Variants = Vec<(&'static str, Vec<Type>)>;

/// A target of a `break` or a `continue`.
#[derive(Clone)]
pub(super) enum Exit {
    /// A loop with this label. `may_continue` is false if the loop tests its bound at the bottom, since a `continue`
    /// would skip that test.
    Loop { label: u32, may_continue: bool },
    /// A labelled block whose value is an enum, like the body of an inlined function that has early returns.
    Block { label: u32, variants: Variants },
}

impl Generator {
    /// Generates an expression, and a statement that stores it in the next free element of the results.
    pub(super) fn store(&mut self, max_depth: u32) -> Node {
        let ty = self.any_type();
        let depth = self.pick(&[1, 1, 2, 2, 3]).min(max_depth);
        let value = self.expression(ty, depth);
        self.observe(value)
    }

    /// Generates a statement that stores `value` in the results, so that it is compared with the reference. A value of
    /// a type that rows lack is converted first.
    pub(super) fn observe(&mut self, value: Node) -> Node {
        let (ty, value) = match value.ty().expect("only an expression is stored") {
            Type::Unsigned(bits) | Type::Signed(bits) if bits <= 64 => {
                // The signed and the unsigned array of this width both keep every bit. So once the value's own array is
                // more than half full, the emptier of the two is used.
                let used = |ty: &Type| self.stored.get(ty).copied().unwrap_or(0).max(SLOTS / 2);
                let arrays = value.ty().into_iter().chain([Type::Unsigned(bits), Type::Signed(bits)]);
                let ty = arrays.min_by_key(used).expect("there are arrays to choose from");
                (ty, value.convert(ty))
            }
            ty if ty.is_stored() => (ty, value),
            Type::Float(_) => (Type::Float(32), value.convert(Type::Float(32))),
            _ => {
                let both_halves = "({ let x = @; x as u64 ^ (x >> 64) as u64 })";
                (Type::Unsigned(64), Node::value(Type::Unsigned(64), both_halves, vec![value]))
            }
        };
        let slot = self.claim(ty, 1);
        Node::statement(format!("out.{ty}[{slot}] = @;"), vec![value])
    }

    /// Reserves `count` consecutive elements of the results' array of `ty`, and returns the index of the first. If too
    /// few are left, the last elements are reused.
    fn claim(&mut self, ty: Type, count: usize) -> usize {
        let stored = self.stored.entry(ty).or_insert(0);
        let first = (*stored).min(SLOTS - count);
        *stored = first + count;
        first
    }

    /// Generates the declaration of a variable, or of a small array whose indexes are known only at run time.
    pub(super) fn declaration(&mut self) -> Node {
        let name = self.name();
        let ty = self.any_type();
        if self.chance(75) {
            let value = self.child(ty, 1);
            self.bring_into_scope(Node::leaf(ty, format!("v{name}")));
            return Node::statement(format!("let mut v{name} = @;"), vec![value]).declaring([name]);
        }
        let len = self.pick(&[2, 3, 4, 6]);
        let elements = (0..len).map(|_| self.operand(ty)).collect();
        for _ in 0..2 {
            let index = self.variable(Type::Unsigned(32));
            self.bring_into_scope(Node::leaf(ty, format!("v{name}[{index} as usize % {len}]")));
        }
        Node::statement(format!("let mut v{name} = [{}];", vec!["@"; len].join(", ")), elements).declaring([name])
    }

    /// Makes `variable` available to later statements, both to read and to assign.
    pub(super) fn bring_into_scope(&mut self, variable: Node) {
        self.known.push(variable.clone());
        self.variables.push(variable);
    }

    /// Generates a loop that does the same work on each element of a few short arrays, which LLVM unrolls and
    /// vectorises.
    pub(super) fn array_loop(&mut self) -> Node {
        let [index, sum] = [self.name(), self.name()];
        let len = self.pick(&[2, 2, 3, 4, 4, 4, 8]);
        let narrow = self.pick(&[8, 16, 16]);
        let element = if self.rng.bool() { Type::integer(narrow, &mut self.rng) } else { self.stored_type() };
        let ty = if self.chance(65) { element } else { self.stored_type() };
        let value = self.scope(|this| {
            let [first, second] =
                [format!("row.{element}[v{index}]"), format!("row.{element}[{} - v{index}]", SLOTS - 1)];
            let second = if len <= 4 && this.rng.bool() { format!("row.{element}[v{index} + 4]") } else { second };
            this.known.extend(std::iter::repeat_n(Node::leaf(element, second).convert(ty), 4));
            this.focus = Some(Node::leaf(element, first));
            let depth = if len > 4 { 1 } else { this.pick(&[1, 1, 2]) };
            this.expression(ty, depth)
        });
        let head = format!("for v{index} in 0..{len}");
        let form = if ty.is_integer() && self.chance(35) {
            let step = self.pick(&forms::ASSOCIATIVE[..4]).replace("a.", &format!("v{sum}.")).replace("(b)", "(@)");
            let slot = self.claim(ty, 1);
            format!("let mut v{sum} = row.{ty}[0];\n{head} {{ v{sum} = {step}; }}\nout.{ty}[{slot}] = v{sum};")
        } else {
            format!("{head} {{ out.{ty}[{} + v{index}] = @; }}", self.claim(ty, len))
        };
        Node::statement(form, vec![value]).declaring([index, sum])
    }

    /// Generates a statement that panics for some inputs.
    pub(super) fn check(&mut self) -> Node {
        self.checks -= 1;
        match self.rng.u8(..5) {
            0 => Node::statement("assert!(@ || @);", vec![self.condition(1), self.condition(0)]),
            1 => {
                let condition = self.condition(1);
                let work = self.scope(|this| if this.rng.bool() { this.repeat(0) } else { this.sequence(0) });
                Node::statement("if @ {\n@panic!();\n}", vec![condition, work])
            }
            _ => {
                let ty = self.integer_type();
                let value = self.fill(ty, forms::CHECKS, 1);
                self.observe(value)
            }
        }
    }

    /// Generates a branch, a loop or a `match`. Control flow nests up to `depth` levels deep, counting this statement.
    pub(super) fn control(&mut self, depth: u32) -> Node {
        let inner = depth - 1;
        self.scope(|this| match this.rng.u8(..10) {
            0 => {
                let ty = this.integer_type();
                Node::statement("if @ {\n@}", vec![this.range_test(ty), this.sequence(inner)])
            }
            1 | 2 => Node::statement(
                "if @ {\n@} else {\n@}",
                vec![this.condition(1), this.sequence(inner), this.sequence(inner)],
            ),
            3 => {
                let children =
                    vec![this.child(Type::Unsigned(32), 1), this.sequence(inner), this.sequence(0), this.sequence(0)];
                Node::statement("match @ % 6 {\n0 => {\n@}\n1 | 4 => {\n@}\n2 => {}\n_ => {\n@}\n}", children)
            }
            4..7 if this.exits.is_empty() => this.match_enum(),
            _ => this.repeat(inner),
        })
    }

    /// Generates one or two statements in a scope of their own, as the body of a branch or a loop.
    fn sequence(&mut self, depth: u32) -> Node {
        self.scope(|this| Node::sequence((0..this.rng.u8(1..3)).map(|_| this.nested(depth)).collect()))
    }

    /// Generates one statement inside a branch or a loop.
    fn nested(&mut self, depth: u32) -> Node {
        match self.rng.u8(..10) {
            0..3 if depth > 0 => self.control(depth),
            0..6 if !self.exits.is_empty() => self.jump(),
            6 if self.may_return => Node::statement("if @ { return; }", vec![self.condition(0)]),
            7 if self.checks > 0 => self.check(),
            _ if !self.variables.is_empty() && self.chance(70) => {
                let variable = self.variables[self.rng.usize(..self.variables.len())].clone();
                let ty = variable.ty().expect("a variable is an expression");
                Node::statement(format!("{variable} = @;"), vec![self.child(ty, 1)])
            }
            _ => self.store(1),
        }
    }

    /// Generates a condition that often splits a wave evenly, so that every path through nested branches has some
    /// lanes.
    fn branch_condition(&mut self) -> Node {
        if self.chance(40) {
            return self.condition(0);
        }
        let byte = Node::leaf(Type::Unsigned(8), format!("row.u8[{}]", self.rng.usize(..SLOTS)));
        Node::value(Type::Bool, format!("(@ & {} == 0)", self.pick(&[1, 2, 4])), vec![byte])
    }

    /// Generates a conditional `break` or `continue` to one of the enclosing exits.
    fn jump(&mut self) -> Node {
        let condition = self.branch_condition();
        match self.exits[self.rng.usize(..self.exits.len())].clone() {
            Exit::Loop { label, may_continue } => {
                let jump = if may_continue && self.rng.bool() { "continue" } else { "break" };
                Node::statement(format!("if @ {{ {jump} 'v{label}; }}"), vec![condition])
            }
            Exit::Block { label, variants } => {
                Node::statement(format!("if @ {{ break 'v{label} @; }}"), vec![condition, self.variant(&variants)])
            }
        }
    }

    /// Generates a loop whose trip count depends on the data. It carries a value from each iteration to the next, and
    /// stores that value at the end.
    fn repeat(&mut self, depth: u32) -> Node {
        let [label, step, carried] = [self.name(), self.name(), self.name()];
        let ty = self.stored_type();
        let mut children = vec![self.operand(ty), self.child(Type::Unsigned(32), 1)];
        let shape = self.rng.u8(..3);
        self.scope(|this| {
            this.exits.push(Exit::Loop { label, may_continue: shape < 2 });
            this.known.push(Node::value(
                Type::Unsigned(32),
                format!("row.u32[v{step} as usize % {SLOTS}]"),
                Vec::new(),
            ));
            this.known.push(Node::leaf(Type::Unsigned(32), format!("v{step}")));
            this.focus = Some(Node::leaf(Type::Unsigned(32), format!("v{step}")));
            children.push(if this.chance(75) { this.sequence(depth) } else { Node::sequence(Vec::new()) });
            this.focus = Some(Node::leaf(ty, format!("v{carried}")));
            children.push(this.expression(ty, 1));
        });
        let body = format!("@v{carried} = @;\n");
        let repeat = match shape {
            0 => format!("'v{label}: for v{step} in 0..@ % 37 {{\n{body}}}"),
            1 => format!("let mut v{step} = @;\n'v{label}: while v{step} != 0 {{\nv{step} &= v{step} - 1;\n{body}}}"),
            _ => format!(
                "let mut v{step} = @;\n'v{label}: loop {{\nv{step} /= 3;\n{body}if v{step} < 2 {{ break; }}\n}}"
            ),
        };
        let form = format!("let mut v{carried} = @;\n{repeat}\nout.{ty}[{}] = v{carried};", self.claim(ty, 1));
        Node::statement(form, children).declaring([label, step, carried])
    }

    /// Generates a labelled block with several exits whose value is an enum, and a `match` on that enum.
    fn match_enum(&mut self) -> Node {
        let [a, b] = [self.stored_type(), self.stored_type()];
        let (name, variants) = match self.rng.u8(..4) {
            0 | 1 => (format!("Option<{a}>"), vec![("Some", vec![a]), ("None", vec![])]),
            2 => (format!("Result<{a}, {b}>"), vec![("Ok", vec![a]), ("Err", vec![b])]),
            _ => (
                format!("Shape<{a}, {b}>"),
                vec![("Shape::One", vec![a]), ("Shape::Two", vec![b, a]), ("Shape::Empty", vec![])],
            ),
        };
        let [label, wide] = [self.name(), self.name()];
        // The exits' fields are made from a 64-bit value that is still live after them.
        let mut children = vec![self.expression(Type::Unsigned(64), 1)];
        children.extend(self.scope(|this| {
            this.focus = Some(Node::leaf(Type::Unsigned(64), format!("v{wide}")));
            this.exits.push(Exit::Block { label, variants: variants.clone() });
            let statement = |_| match this.rng.u8(..4) {
                0 => this.jump(),
                1 => this.repeat(0),
                _ => Node::statement("if @ {\n@} else {\n@}", vec![this.branch_condition(), this.jump(), this.jump()]),
            };
            [Node::sequence((0..2).map(statement).collect()), this.variant(&variants)]
        }));
        let mut form = format!("let v{wide} = @;\nout.u64[{}] = v{wide};\n", self.claim(Type::Unsigned(64), 1));
        form += &format!("let found: {name} = 'v{label}: {{\n@@\n}};\nmatch found {{\n");
        let mut declared = vec![label, wide];
        for (variant, payload) in variants {
            let names: Vec<_> = payload.iter().map(|_| self.name()).collect();
            let fields: Vec<_> = names.iter().map(|name| format!("v{name}")).collect();
            form += &format!("{} => {{\n@}}\n", construct(variant, &fields));
            let mut arm = Vec::new();
            for (ty, field) in payload.into_iter().zip(fields) {
                let value = self.scope(|this| {
                    this.focus = Some(Node::leaf(ty, field.clone()));
                    if this.rng.bool() { this.expression(ty, 1) } else { Node::leaf(ty, field) }
                });
                arm.push(self.observe(value));
            }
            children.push(if arm.is_empty() { self.scope(|this| this.store(1)) } else { Node::sequence(arm) });
            declared.extend(names);
        }
        Node::statement(form + "}", children).declaring(declared)
    }

    /// Generates an expression that constructs one of `variants`.
    fn variant(&mut self, variants: &Variants) -> Node {
        let (variant, payload) = if self.rng.bool() { variants[0].clone() } else { self.pick(variants) };
        let form = construct(variant, &vec!["@".to_owned(); payload.len()]);
        let field = |ty| {
            let depth = self.pick(&[0, 0, 1]);
            self.expression(ty, depth)
        };
        Node::new(Kind::Fixed, form, payload.into_iter().map(field).collect())
    }
}

/// Formats a variant with its fields, as an expression or a pattern.
fn construct(variant: &str, fields: &[String]) -> String {
    if fields.is_empty() { variant.to_owned() } else { format!("{variant}({})", fields.join(", ")) }
}
