//! The kernels that call a closure with the rows of a [`Zip`].
//!
//! No bound can be generic over a closure's number of parameters, so there are kernels for each number of columns.

use hipr::Shareable;
use hipr::prelude::*;
use hipr::zip::{Columns, Inputs, Read, Zip};

use super::mapping::total;
use super::operator::Operator;
use super::tuning::REDUCE_THREADS;

macro_rules! arities {
    ($($for_each:ident, $map_reduce:ident, $map_reduce_with:ident: $($column:ident $item:ident),*;)*) => {$(
        /// Calls `visit` with each row.
        #[kernel]
        pub fn $for_each<$($column: Columns,)* Visit: Fn($($column::Items<'_>),*)>(
            visit: Visit,
            rows: Zip<($($column,)*)>,
        ) {
            rows.for_each(|($($item,)*)| visit($($item),*));
        }

        /// Maps each block's `len` rows, and combines the results with `operator`, whose values have the size of `T`.
        #[kernel(block = REDUCE_THREADS)]
        pub fn $map_reduce<$($column: Inputs,)* T: Pod, O: Operator, Map: Fn($($column::Values),*) -> T>(
            map: Map,
            operator: O,
            rows: Zip<($($column,)*)>,
            len: usize,
            totals: Cells<O::Value>,
        ) {
            let block = this_block();
            let map = |($($item,)*)| bytemuck::cast(map($($item),*));
            let combine = |left, right| operator.combine(left, right);
            let total = total(&rows, (block.id(), len), map, (operator.identity(), combine), O::COMMUTATIVE);
            if block.rank() == 0 {
                totals.set(block.id(), total);
            }
        }

        /// Maps each block's `len` rows, and combines the results in order with a closure.
        #[kernel(block = REDUCE_THREADS)]
        pub fn $map_reduce_with<
            $($column: Inputs,)*
            T: DeviceCopy + Shareable<Form>,
            Form,
            Map: Fn($($column::Values),*) -> T,
            Combine: Fn(T, T) -> T,
        >(
            map: Map,
            identity: T,
            combine: Combine,
            rows: Zip<($($column,)*)>,
            len: usize,
            totals: PerRow<T, Block>,
        ) {
            for (part, out) in totals {
                out.set(total(&rows, (part, len), |($($item,)*)| map($($item),*), (identity, &combine), false));
            }
        }
    )*};
}

arities! {
    for_each_1, map_reduce_1, map_reduce_with_1: A a;
    for_each_2, map_reduce_2, map_reduce_with_2: A a, B b;
    for_each_3, map_reduce_3, map_reduce_with_3: A a, B b, C c;
    for_each_4, map_reduce_4, map_reduce_with_4: A a, B b, C c, D d;
    for_each_5, map_reduce_5, map_reduce_with_5: A a, B b, C c, D d, E e;
    for_each_6, map_reduce_6, map_reduce_with_6: A a, B b, C c, D d, E e, F f;
    for_each_7, map_reduce_7, map_reduce_with_7: A a, B b, C c, D d, E e, F f, G g;
    for_each_8, map_reduce_8, map_reduce_with_8: A a, B b, C c, D d, E e, F f, G g, H h;
}

/// Combines each block's `len` items in order with a closure.
#[kernel(block = REDUCE_THREADS)]
pub fn reduce_with<T: DeviceCopy + Shareable<Form>, Form, Combine: Fn(T, T) -> T>(
    identity: T,
    combine: Combine,
    items: Zip<Read<T>>,
    len: usize,
    totals: PerRow<T, Block>,
) {
    for (part, out) in totals {
        out.set(total(&items, (part, len), |item| item, (identity, &combine), false));
    }
}
