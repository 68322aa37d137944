//! Safe GPU compute in Rust, for AMD, NVIDIA and the CPU.
