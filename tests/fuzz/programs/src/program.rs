//! A random kernel as a tree.
//!
//! Each node is a piece of Rust with holes for its children. Whatever keeps a kernel well defined, such as a loop's
//! bound or the barrier before a read, is in the text of one node and never in a child. So the reducer can replace any
//! child with another node of the same kind.

use std::fmt;

use crate::types::Type;

/// The kind of a node, which decides what the reducer may replace it with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// An expression of this type. Its text can be an operand or a method's receiver with no parentheses added.
    Value(Type),
    /// A statement. Any statement or sequence may replace it.
    Statement,
    /// A sequence of statements, which are the node's children.
    Sequence,
    /// A node that nothing may replace, such as a variant of an enum.
    Fixed,
}

/// An expression, a statement or a sequence of statements in a random kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub kind: Kind,
    /// The node's Rust source, with an `@` in place of each child, in order.
    pub form: String,
    pub children: Vec<Node>,
    /// The numbers of the variables and labels that `form` declares. Each is spelt `v` followed by its number, and no
    /// two in a program have the same number.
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

    pub fn sequence(statements: Vec<Self>) -> Self {
        Self::new(Kind::Sequence, "@".repeat(statements.len()), statements)
    }

    /// Records that this node declares the variables and labels with these numbers.
    pub fn declaring(self, names: impl IntoIterator<Item = u32>) -> Self {
        Self { declares: names.into_iter().collect(), ..self }
    }

    /// Returns the node's type if it is an expression.
    pub fn ty(&self) -> Option<Type> {
        if let Kind::Value(ty) = self.kind { Some(ty) } else { None }
    }

    /// Wraps this expression in a conversion to `to`, unless it already has that type.
    pub fn convert(self, to: Type) -> Self {
        let from = self.ty().expect("only an expression is converted");
        if from == to { self } else { Self::value(to, from.conversion(to), vec![self]) }
    }

    /// Iterates over this node and all its descendants, in pre-order.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || stack.pop().inspect(|node| stack.extend(node.children.iter().rev())))
    }

    /// Returns the numbers of the variables and labels that this node and its descendants use or declare.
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
    /// The kernel calls its body in a loop over the results, with bounds-checked indexes.
    Loop,
    /// Each thread calls the body at most once, and nothing can panic.
    Once,
    /// Each thread calls the body once, and the body may use collectives, shared memory and atomics. Such a kernel
    /// needs whole blocks, and its reference is the CPU device.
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
    /// Returns the seed from which the kernel and its inputs are generated.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Returns the number that each launch's thread count must be a multiple of.
    pub(crate) fn thread_multiple(&self) -> usize {
        if self.entry == Entry::Collective { self.block } else { 1 }
    }
}
