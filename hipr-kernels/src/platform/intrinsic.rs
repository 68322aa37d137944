//! Macros that write LLVM IR: calls of intrinsics, from their Rust signatures, and variables in shared memory.

/// The IR type that carries a Rust scalar across a call.
#[rustfmt::skip]
macro_rules! ir_type {
    (f32) => { "float" };
    (f64) => { "double" };
    (f16) => { "i16" };
    (bf16) => { "i16" };
    (i32) => { "i32" };
    (u32) => { "i32" };
    (i64) => { "i64" };
    (u64) => { "i64" };
}

/// The IR of a function that passes its parameters to `$callee`, an intrinsic or inline assembly.
macro_rules! call_ir {
    (($($name:ident: $type:ident),*) -> $output:ident = $($callee:expr),*) => {
        concat!(
            ir_type!($output), " ", call_ir!($($name: $type),*), " {
                %result = call ", ir_type!($output), " ", $($callee,)* call_ir!($($name: $type),*), "
                ret ", ir_type!($output), " %result
            }"
        )
    };
    () => { "()" };
    ($first:ident: $first_type:ident $(, $name:ident: $type:ident)*) => {
        concat!("(", ir_type!($first_type), " %", stringify!($first), $(", ", ir_type!($type), " %", stringify!($name),)* ")")
    };
}

/// Declares functions that are each one call of the named intrinsic, which must be safe for any arguments.
macro_rules! intrinsics {
    ($($(#[$meta:meta])* $vis:vis fn $function:ident($($name:ident: $type:ident),*) -> $output:ident = $intrinsic:literal;)*) => {
        llvm! {$(
            $(#[$meta])*
            $vis safe fn $function($($name: $type),*) -> $output =
                call_ir!(($($name: $type),*) -> $output = "@llvm.", $intrinsic);
        )*}
    };
}

/// Declares functions that each return the address of a variable in shared memory. A kernel uses up shared memory only
/// for those that it calls.
macro_rules! shared_variables {
    ($($(#[$meta:meta])* fn $name:ident() -> $type:ty = [$bytes:literal, align $align:literal];)*) => {
        llvm! {$(
            $(#[$meta])*
            safe fn $name() -> $type = concat!(
                "ptr () { ret ptr addrspacecast (ptr addrspace(3) @hipr.", stringify!($name), " to ptr) }
                @hipr.", stringify!($name), " = internal addrspace(3) global [", $bytes, " x i8] undef, align ", $align
            );
        )*}
    };
}
