//! A random kernel as a tree.
//!
//! Each node is a piece of Rust with holes for its children. Whatever keeps a kernel well defined, such as a loop's
//! bound or the barrier before a read, is in the text of one node and never in a child. So the reducer can replace
//! any child with another of its kind.

use std::fmt;

use crate::types::Type;

/// What may stand in a node's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// Any expression of this type. Its text can be an operand or a method's receiver with no parentheses added.
    Value(Type),
    /// Any statement or block.
    Statement,
    /// Any statements in a row, which are its children.
    Block,
    /// Nothing else, as with a variant of an enum.
    Fixed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub kind: Kind,
    /// Rust with an `@` for each child, in order.
    pub form: String,
    pub children: Vec<Node>,
    /// The variables and labels that the form declares. Each is spelt `v` and a number that the program uses only once.
    pub declares: Vec<u32>,
}

impl Node {
    pub fn new(kind: Kind, form: impl Into<String>, children: Vec<Self>) -> Self {
        Self { kind, form: form.into(), children, declares: Vec::new() }
    }

    pub fn value(ty: Type, form: impl Into<String>, children: Vec<Self>) -> Self {
        Self::new(Kind::Value(ty), form, children)
    }

    pub fn leaf(ty: Type, text: impl Into<String>) -> Self {
        Self::value(ty, text, Vec::new())
    }

    pub fn statement(form: impl Into<String>, children: Vec<Self>) -> Self {
        Self::new(Kind::Statement, form.into() + "\n", children)
    }

    pub fn block(statements: Vec<Self>) -> Self {
        Self::new(Kind::Block, "@".repeat(statements.len()), statements)
    }

    pub fn declaring(self, names: impl IntoIterator<Item = u32>) -> Self {
        Self { declares: names.into_iter().collect(), ..self }
    }

    /// The type of an expression.
    pub fn ty(&self) -> Option<Type> {
        if let Kind::Value(ty) = self.kind { Some(ty) } else { None }
    }

    /// This expression as another type.
    pub fn convert(self, to: Type) -> Self {
        let from = self.ty().expect("only an expression is converted");
        if from == to { self } else { Self::value(to, from.conversion(to), vec![self]) }
    }

    /// This node and all below it, each before its children.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || stack.pop().inspect(|node| stack.extend(node.children.iter().rev())))
    }

    /// The variables and labels that this node and those below it use or declare.
    pub fn names(&self) -> impl Iterator<Item = u32> {
        let words = self.walk().flat_map(|node| node.form.split(|c: char| !c.is_ascii_alphanumeric()));
        words.filter_map(|word| word.strip_prefix('v')?.parse().ok())
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut children = self.children.iter();
        self.form.split('@').try_for_each(|text| {
            f.write_str(text)?;
            children.next().map_or(Ok(()), |child| child.fmt(f))
        })
    }
}

/// How a kernel calls its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// In a loop over the results, with checked indexes.
    Loop,
    /// Once, with nothing that can panic.
    Once,
    /// Once in every thread of whole blocks, with shared memory and atomics. The CPU device is then the reference.
    Collective,
}

/// One random kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub(crate) seed: u64,
    pub(crate) entry: Entry,
    /// The threads in a block.
    pub(crate) block: usize,
    pub(crate) body: Node,
}

impl Program {
    /// The seed that gave the kernel, and that gives its inputs.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The number that each launch's threads are a multiple of.
    pub(crate) fn thread_multiple(&self) -> usize {
        if self.entry == Entry::Collective { self.block } else { 1 }
    }
}
