use hipr::prelude::*;

#[kernel]
fn generate(f: impl Fn(usize) -> u32, out: Disjoint<u32>) {
    out.into_iter().for_each(|(i, out)| *out = f(i));
}

fn reads_its_output(mut out: Buffer<u32>) {
    let _ = generate(hipr::closure!(|i| out[i]), &mut out);
}

fn writes(mut count: u32, mut other: Buffer<u32>, out: &mut Buffer<u32>) {
    let _ = generate(hipr::closure!(|i| { count += 1; other[i] = 1; 0 }), out);
    (count, other) = (count + 1, other);
    drop((count, other));
}

fn keeps_a_slice(table: &'static Buffer<u32>, out: &mut Buffer<u32>) {
    fn keep(_: &'static [u32]) -> u32 {
        0
    }
    let _ = generate(hipr::closure!(|_| keep(table)), out);
}

fn main() {}
