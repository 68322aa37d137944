//! Generates the statements in which threads communicate: shuffles, votes, reductions, shared memory and atomics.
//!
//! Every thread of a block reaches each of these statements, since the only branches around them test a kernel
//! parameter. No result depends on the order in which threads run.

use super::{Generator, forms};
use crate::inputs::{SLOTS, Slot};
use crate::program::Node;
use crate::types::Type;

/// The atomic operations on integers that give the same result in any order, so long as they are not mixed.
const COMMUTATIVE: [&str; 7] =
    ["fetch_add", "fetch_sub", "fetch_min", "fetch_max", "fetch_and", "fetch_or", "fetch_xor"];

impl Generator {
    /// Generates a new variable, and one or two steps that communicate between threads. The steps may be inside a
    /// branch or a loop that is uniform. `block` is the number of threads in a block.
    pub(super) fn collective(&mut self, block: usize) -> Node {
        let name = self.name();
        let ty = self.integer_type();
        let variable = Node::leaf(ty, format!("v{name}"));
        let initial = self.child(ty, 1);
        self.bring_into_scope(variable.clone());
        let count = self.pick(&[1, 1, 2]);
        let steps = self.scope(|this| {
            this.focus = Some(variable.clone());
            Node::sequence((0..count).map(|_| this.collective_step(ty, &variable.to_string(), block)).collect())
        });
        let parameter = format!("args[{}]", self.rng.u8(..2));
        let form = match self.rng.u8(..6) {
            0 => format!("if {parameter} % 3 != 0 {{\n@}}"),
            1 | 2 => format!("for _ in 0..{parameter} % 11 {{\n@}}"),
            _ => "{\n@}".to_owned(),
        };
        Node::statement(format!("let mut v{name} = @;\n{form}"), vec![initial, steps]).declaring([name])
    }

    /// Generates one collective call, use of shared memory or atomic operation. It may assign to `variable`, whose type
    /// is `ty`.
    fn collective_step(&mut self, ty: Type, variable: &str, block: usize) -> Node {
        let tile = format!("this_tile::<{}>()", self.pick(&[2, 4, 16]));
        let lanes = self.pick(&["this_wave()", "this_wave()", &tile]);
        let group = self.pick(&[lanes, lanes, lanes, "this_block()"]);
        let operator = format!("|a, b| {}", self.pick(forms::ASSOCIATIVE));
        let [index, vote] = [Type::Unsigned(32), Type::Bool];
        let (call, types) = match self.rng.u8(..16) {
            0 => (format!("{lanes}.shuffle(@, @ as usize)"), vec![ty, index]),
            1 | 2 => {
                let method = self.pick(&["shuffle_up", "shuffle_down", "shuffle_xor"]);
                (format!("{lanes}.{method}(@, {})", self.pick(&[1, 2, 3, 8, 15, 16, 32])), vec![ty])
            }
            3 => (format!("{variable} ^ {lanes}.ballot(@).to_bits() as {ty}"), vec![vote]),
            4 => (format!("{variable} ^ {group}.{}(@) as {ty}", self.pick(&["any", "all"])), vec![vote]),
            5 => (format!("{group}.broadcast(@, {})", self.rng.u8(..2)), vec![ty]),
            6 => (format!("{group}.{}(@, {operator})", self.pick(&["reduce", "inclusive_scan"])), vec![ty]),
            7..11 => return self.shared_memory_step(ty, variable, block),
            _ => return self.atomic(),
        };
        Node::statement(format!("{variable} = {call};"), types.into_iter().map(|ty| self.child(ty, 1)).collect())
    }

    /// Generates two accesses to shared memory. A barrier comes before each, so the step cannot race with an earlier
    /// one.
    fn shared_memory_step(&mut self, ty: Type, variable: &str, block: usize) -> Node {
        let index = Type::Unsigned(32);
        let cells = format!("shared.cast::<{ty}>()");
        let read = format!("{variable} = {cells}.get(@ as usize % {block});");
        let write = format!("{cells}.set(this_block().rank(), @);");
        let (first, second, types) = match self.rng.u8(..3) {
            0 if ty.bits() >= 32 => {
                let update = format!("{cells}.{}(@ as usize % {block}, @);", self.pick(&COMMUTATIVE));
                (update, read, vec![index, ty, index])
            }
            1 => (read, write, vec![index, ty]),
            _ => (write, read, vec![ty, index]),
        };
        let form = format!("this_block().sync();\n{first}\nthis_block().sync();\n{second}");
        Node::statement(form, types.into_iter().map(|ty| self.child(ty, 1)).collect())
    }

    /// Generates an atomic operation on two elements of the totals that no other statement uses. If no such elements
    /// are left, it generates a plain store.
    fn atomic(&mut self) -> Node {
        let ty = self.pick(&Type::STORED[..6]);
        let used = self.totals.entry(ty).or_insert(0);
        let Some(slot) = Slot::all().find(|slot| slot.ty == ty && slot.index == *used) else { return self.store(1) };
        *used = (*used + 2).min(SLOTS);
        let first = slot.offset / ty.bits() as usize;
        let cells = format!("totals.cast::<{ty}>()");
        let mut children = vec![if self.rng.bool() { self.condition(0) } else { Node::leaf(Type::Bool, "true") }];
        let update = if ty.is_integer() && self.chance(25) {
            // The threads may get their tickets in any order, but the set of tickets is always the same, and so is its
            // XOR.
            format!("let ticket = {cells}.fetch_add({first}, 3); {cells}.fetch_xor({first} + 1, ticket);")
        } else {
            let is_spread = self.chance(40);
            children.extend(is_spread.then(|| self.condition(0)));
            let index = if is_spread { format!("{first} + @ as usize") } else { first.to_string() };
            if ty.is_integer() {
                children.push(self.child(ty, 1));
                format!("{cells}.{}({index}, @);", self.pick(&COMMUTATIVE))
            } else {
                // If all threads add the same float, the sum rounds the same way in any order. No sum of these amounts
                // is subnormal.
                let amount = self.pick(&["1.0".to_owned(), "-0.3".to_owned(), format!("(args[0] as u8 | 1) as {ty}")]);
                format!("{cells}.fetch_add({index}, {amount});")
            }
        };
        Node::statement(format!("if @ {{ {update} }}"), children)
    }
}
