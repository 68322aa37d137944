use hipr::prelude::*;

fn send(_: impl Send) {}

fn hand_over(y: Disjoint<f32>) {
    send(y);
}

fn main() {}
