use hipr::prelude::*;

#[kernel]
fn owns_memory(_text: String) {}

#[kernel(instances(<f32>, <f64>))]
fn lacks_a_bound<T>(_values: &[T]) {}

#[derive(KernelArgs)]
struct Table<'a> {
    rows: &'a [f32],
    title: String,
}

fn main() -> hipr::Result<()> {
    owns_memory(String::new()).blocks(1).launch(&*Device::best()?)
}
