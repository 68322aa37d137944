use hipr::prelude::*;

#[kernel]
fn generate(f: impl Fn(usize) -> u32, out: Disjoint<u32>) {
    out.into_iter().for_each(|(i, out)| *out = f(i));
}

struct Settings {
    name: String,
}

fn host_memory(out: &mut Buffer<u32>, table: Vec<u32>, settings: Settings) {
    let _ = generate(hipr::closure!(|i| table[i]), &mut *out);
    let _ = generate(hipr::closure!(|_| settings.name.len() as u32), out);
}

fn host_function(out: &mut Buffer<u32>, next: fn(usize) -> u32) {
    let _ = generate(hipr::closure!(|i| next(i)), out);
}

fn no_macro(out: &mut Buffer<u32>) {
    let _ = generate(|_| 1, out);
}

fn main() {}
