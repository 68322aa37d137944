//! Writes the kernel of a seed.

mod collective;
mod expression;
mod forms;
mod operand;
mod statement;
mod style;

use std::collections::HashMap;

use fastrand::Rng;

use crate::program::{Entry, Node, Program};
use crate::types::Type;
use style::Style;

/// A kernel gets statements until it has this many nodes. The time to build it grows in step.
const NODES: usize = 130;

struct Generator {
    rng: Rng,
    style: Style,
    /// The variables in scope that can be assigned.
    variables: Vec<Node>,
    /// The expressions in scope that are worth using again: variables, arrays' elements and earlier results.
    known: Vec<Node>,
    /// The expression that most operands come from, such as one whose range a guard has just tested.
    focus: Option<Node>,
    /// The places that a `break` or a `continue` can lead to.
    exits: Vec<statement::Exit>,
    /// How many more operations that can panic the kernel may have.
    checks: u32,
    /// Whether a thread may return early, which it must not before a barrier.
    may_return: bool,
    /// The number of variables and labels so far.
    names: u32,
    /// The elements of each of the results' arrays that have been stored to.
    stored: HashMap<Type, usize>,
    /// The elements of each of the totals' arrays that belong to an atomic operation.
    totals: HashMap<Type, usize>,
}

impl Program {
    /// The kernel of a seed, which is always the same.
    pub fn generate(seed: u64) -> Self {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            style: Style::default(),
            variables: Vec::new(),
            known: Vec::new(),
            focus: None,
            exits: Vec::new(),
            checks: 0,
            may_return: false,
            names: 0,
            stored: HashMap::new(),
            totals: HashMap::new(),
        };
        // The seed's remainder picks the sort of kernel, so that any six in a row have every sort.
        let (entry, checks) = match seed % 6 {
            0 => (Entry::Collective, 0),
            1 | 2 => (Entry::Once, 0),
            3 | 4 => (Entry::Loop, 0),
            _ => (Entry::Loop, 2),
        };
        generator.checks = checks;
        let block = generator.pick(&[32, 48, 64, 64, 80, 128]);
        Self { seed, entry, block, body: generator.body(entry, block) }
    }
}

impl Generator {
    fn body(&mut self, entry: Entry, block: usize) -> Node {
        let is_collective = entry == Entry::Collective;
        // The other kernels are straight-line code, where the most operations meet in one basic block.
        let control = self.pick(&[0, 0, 20, 50]);
        let mut statements = Vec::new();
        let mut nodes = 0;
        while nodes < NODES {
            self.restyle();
            self.may_return = !is_collective && nodes > NODES / 2;
            let statement = if is_collective && self.chance(60) {
                // The library's code for a collective is far larger than its call.
                nodes += 15;
                self.collective(block)
            } else if self.checks > 0 && self.chance(30) {
                self.check()
            } else if self.chance(control) {
                self.control(2)
            } else if self.chance(5) {
                // The loop is unrolled.
                nodes += 20;
                self.array_loop()
            } else if self.chance(4 + control / 2) {
                self.declaration()
            } else if self.chance(70) {
                let (ty, depth) = self.specialise();
                let value = self.expression(ty, depth);
                self.observe(value)
            } else {
                self.store(3)
            };
            nodes += statement.walk().count();
            statements.push(statement);
        }
        for variable in std::mem::take(&mut self.variables) {
            statements.push(self.observe(variable));
        }
        Node::block(statements)
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    /// The number of a new variable or label.
    fn name(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    /// Runs `inside`, and then forgets what it brought into scope.
    fn scope<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let [variables, known, exits] = [self.variables.len(), self.known.len(), self.exits.len()];
        let focus = self.focus.clone();
        let result = inside(self);
        self.variables.truncate(variables);
        self.known.truncate(known);
        self.exits.truncate(exits);
        self.focus = focus;
        result
    }

    fn integer_type(&mut self) -> Type {
        let bits = self.pick(&[8, 16, 32, 32, 32, 64, 64]);
        Type::integer(bits, &mut self.rng)
    }

    fn stored_type(&mut self) -> Type {
        if self.chance(22) { Type::Float(self.pick(&[32, 32, 64])) } else { self.integer_type() }
    }

    fn any_type(&mut self) -> Type {
        match self.rng.u8(..60) {
            0 => Type::integer(128, &mut self.rng),
            1 | 2 => Type::Float(16),
            _ => self.stored_type(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_decides_its_kernel() {
        for seed in 0..60 {
            assert_eq!(Program::generate(seed), Program::generate(seed));
            assert_ne!(Program::generate(seed).body, Program::generate(seed + 6).body);
        }
    }
}
