//! Generates the random kernel of a seed.

mod collective;
mod expression;
mod forms;
mod indexing;
mod operand;
mod statement;
mod style;

use std::collections::HashMap;

use fastrand::Rng;

use crate::program::{Entry, Node, Program};
use crate::types::Type;
use style::Style;

/// Statements are added to a kernel until it has this many nodes. The time to build a kernel grows in proportion.
const NODES: usize = 130;

/// The state of the generation of one kernel.
struct Generator {
    rng: Rng,
    style: Style,
    /// The variables in scope that can be assigned.
    variables: Vec<Node>,
    /// The expressions in scope that are worth using again: variables, elements of arrays and earlier results.
    known: Vec<Node>,
    /// The expression that most operands are taken from, if any. An example is an integer whose range was just tested.
    focus: Option<Node>,
    /// The enclosing loops and labelled blocks, which a `break` or a `continue` can name.
    exits: Vec<statement::Exit>,
    /// The number of operations that can panic which may still be added to the kernel.
    checks: u32,
    /// Whether most statements index the slice of all rows.
    indexes: bool,
    /// Whether a thread may return early. It must not in a kernel that has barriers.
    may_return: bool,
    /// The number of variables and labels that have been named so far.
    names: u32,
    /// For each type, the number of elements of the results' array that statements already store to.
    stored: HashMap<Type, usize>,
    /// For each type, the number of elements of the totals' array that already belong to an atomic operation.
    totals: HashMap<Type, usize>,
}

impl Program {
    /// Generates the kernel of `seed`. The same seed always produces the same kernel.
    pub fn generate(seed: u64) -> Self {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            style: Style::default(),
            variables: Vec::new(),
            known: Vec::new(),
            focus: None,
            exits: Vec::new(),
            checks: 0,
            indexes: seed % 6 == 4,
            may_return: false,
            names: 0,
            stored: HashMap::new(),
            totals: HashMap::new(),
        };
        // The seed modulo 6 picks the kind of kernel, so that any six consecutive seeds include every kind.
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
    /// Generates the statements of a kernel whose blocks have `block` threads. The last statements store every
    /// variable.
    fn body(&mut self, entry: Entry, block: usize) -> Node {
        let is_collective = entry == Entry::Collective;
        // The chance that a statement is control flow. Half of the kernels have none, since straight-line code puts the
        // most operations together in one basic block.
        let control = self.pick(&[0, 0, 20, 50]);
        let mut statements = Vec::new();
        let mut nodes = 0;
        while nodes < NODES {
            self.restyle();
            self.may_return = !is_collective && nodes > NODES / 2;
            let statement = if is_collective && self.chance(60) {
                // A collective counts as extra nodes, since the library's code for it is far larger than its call.
                nodes += 15;
                self.collective(block)
            } else if self.indexes && self.chance(60) {
                // A loop counts as extra nodes, since the compiler copies it.
                nodes += 25;
                self.indexing()
            } else if self.checks > 0 && self.chance(30) {
                self.check()
            } else if self.chance(control) {
                self.control(2)
            } else if self.chance(5) {
                // An array loop counts as extra nodes, since LLVM unrolls it.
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
        Node::sequence(statements)
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    /// Returns the number of a new variable or label.
    fn name(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    /// Runs `inside` in a nested scope. Afterwards its variables, known expressions and exits are forgotten, and the
    /// focus is restored.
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

    /// Draws a type that a row has an array of.
    fn stored_type(&mut self) -> Type {
        if self.chance(22) { Type::Float(self.pick(&[32, 32, 64])) } else { self.integer_type() }
    }

    /// Draws any numeric type, including on rare occasions `f16` and the 128-bit integers.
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
