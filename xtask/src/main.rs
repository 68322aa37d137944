//! Set-up, demo, tests and GPU bundles.

fn main() {}
