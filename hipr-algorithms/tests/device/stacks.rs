//! Stacks of matrices that are regions of larger ones, with other data all around them.

use hipr::prelude::*;
use hipr::{Result, View3d, ViewMut3d};

/// How a stack lies in its buffer.
#[derive(Clone, Copy, Debug)]
pub enum Margins {
    /// It is the whole buffer, unless it is empty.
    None,
    /// It has neighbours on every side, and each of its rows starts at a multiple of 16 bytes.
    Aligned,
    /// It has neighbours on every side, and an odd pitch and offset.
    Odd,
}

impl Margins {
    pub const ALL: [Self; 3] = [Self::Odd, Self::Aligned, Self::None];
}

/// Matrices on the device, with a copy on the host.
pub struct Stack<T> {
    buffer: Buffer<T>,
    /// What the whole buffer held at first.
    initial: Vec<T>,
    /// The columns, the rows and the layers.
    pub shape: [usize; 3],
    /// The position of the first element among the buffer's layers.
    corner: [usize; 3],
    /// The width and the height of the buffer's layers.
    outer: [usize; 2],
}

impl<T: Pod + DeviceCopy> Stack<T> {
    /// Makes a stack of what `element` returns, with `outside` all around it.
    pub fn new(
        gpu: &Device,
        shape: [usize; 3],
        margins: Margins,
        outside: T,
        mut element: impl FnMut() -> T,
    ) -> Result<Self> {
        let [width, height, depth] = shape;
        let (corner, outer, layers) = match margins {
            Margins::None => ([0; 3], [width.max(1), height.max(1)], depth),
            Margins::Aligned => ([16, 1, 1], [width.next_multiple_of(16) + 32, height + 3], depth + 2),
            Margins::Odd => ([1, 2, 0], [(width + 2) | 1, height + 3], depth + 1),
        };
        let mut stack =
            Self { buffer: gpu.zeros(0)?, initial: vec![outside; outer[0] * outer[1] * layers], shape, corner, outer };
        for position in stack.positions() {
            let index = stack.index(position);
            stack.initial[index] = element();
        }
        stack.buffer = gpu.upload(&stack.initial)?;
        Ok(stack)
    }

    /// Iterates over the `[column, row, layer]` of each element, in the order of memory.
    pub fn positions(&self) -> impl Iterator<Item = [usize; 3]> + use<T> {
        let [width, height, depth] = self.shape;
        (0..width * height * depth).map(move |i| [i % width, i / width % height, i / width / height])
    }

    fn index(&self, [x, y, z]: [usize; 3]) -> usize {
        ((self.corner[2] + z) * self.outer[1] + self.corner[1] + y) * self.outer[0] + self.corner[0] + x
    }

    /// Returns what an element was at first.
    pub fn initial(&self, position: [usize; 3]) -> T {
        self.initial[self.index(position)]
    }

    fn ranges(&self) -> [std::ops::Range<usize>; 3] {
        [0, 1, 2].map(|axis| self.corner[axis]..self.corner[axis] + self.shape[axis])
    }

    pub fn view(&self) -> View3d<'_, T> {
        let [columns, rows, layers] = self.ranges();
        self.buffer.layers(self.outer[0], self.outer[1]).unwrap().region(columns, rows, layers).unwrap()
    }

    pub fn view_mut(&mut self) -> ViewMut3d<'_, T> {
        let [columns, rows, layers] = self.ranges();
        self.buffer.layers_mut(self.outer[0], self.outer[1]).unwrap().region(columns, rows, layers).unwrap()
    }

    /// Copies the elements to the host with their positions, and asserts that nothing around them has changed.
    pub fn read(&self) -> Result<Vec<([usize; 3], T)>> {
        let mut all = self.buffer.to_vec()?;
        let restore = |position| (position, std::mem::replace(&mut all[self.index(position)], self.initial(position)));
        let elements = self.positions().map(restore).collect();
        let is_untouched = bytemuck::cast_slice::<T, u8>(&all) == bytemuck::cast_slice::<T, u8>(&self.initial);
        assert!(is_untouched, "memory around a stack of {:?} has changed", self.shape);
        Ok(elements)
    }
}
