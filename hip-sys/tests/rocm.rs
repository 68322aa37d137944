//! Compares this crate with the ROCm installation that `ROCM_PATH` names. It needs no GPU.

use std::fmt::Write as _;
use std::io::Write as _;
use std::mem::offset_of;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use hip_sys::*;

/// Returns `ROCM_PATH`, or reports the test as skipped if that is not set.
fn rocm() -> Option<PathBuf> {
    let path = std::env::var_os("ROCM_PATH").filter(|path| !path.is_empty());
    if path.is_none() {
        hipr_skip::skip("ROCM_PATH is not set");
    }
    path.map(PathBuf::from)
}

/// Calls `$check!` for each structure that HIP 5 and HIP 6 lay out alike, with its fields.
macro_rules! with_structures {
    ($check:ident) => {
        $check!(hipChannelFormatDesc: x y z w f);
        $check!(hipExtent: width height depth);
        $check!(hipPos: x y z);
        $check!(hipPitchedPtr: ptr pitch xsize ysize);
        $check!(hipMemcpy3DParms: srcArray srcPos srcPtr dstArray dstPos dstPtr extent kind);
        $check!(hipResourceDesc: resType);
    };
}

/// Translates a Rust type from a function's signature into C.
fn c_type(rust: &str) -> String {
    match rust.trim_start_matches('*').trim().split_once(char::is_whitespace) {
        Some(("mut", pointee)) => format!("{}*", c_type(pointee)),
        Some(("const", pointee)) => format!("const {}*", c_type(pointee)),
        _ => match rust {
            "c_uint" => "unsigned",
            "u8" => "unsigned char",
            "u16" => "unsigned short",
            "u64" => "unsigned long long",
            "usize" => "size_t",
            "f32" => "float",
            "hipLimit_t" => "enum hipLimit_t",
            other => other.trim_start_matches("c_"),
        }
        .to_owned(),
    }
}

/// Has the C compiler check each claim, a C expression, against HIP's headers with `_Static_assert`. Returns `None` if
/// there is no ROCm, and otherwise any errors that the compiler printed.
fn check_in_c(claims: &[String]) -> Option<Result<(), String>> {
    let mut source = String::from("#include <stddef.h>\n#include <hip/hip_runtime_api.h>\n");
    claims.iter().for_each(|claim| writeln!(source, "_Static_assert({claim}, \"{claim}\");").unwrap());
    let include = rocm()?.join("include");
    let mut compiler = Command::new("cc");
    compiler.args(["-fsyntax-only", "-w", "-D__HIP_PLATFORM_AMD__", "-xc", "-", "-I"]).arg(include);
    let mut compiler = compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("there is a C compiler");
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    Some(if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) })
}

#[test]
fn constants_layouts_and_signatures_are_those_of_the_headers() {
    let mut claims: Vec<_> = CONSTANTS.iter().map(|(_, name, value)| format!("{name} == {value}")).collect();
    macro_rules! offsets {
        ($name:ident: $($field:ident)*) => {$(
            claims.push(format!("offsetof({}, {}) == {}", stringify!($name), stringify!($field), offset_of!($name, $field)));
        )*};
    }
    macro_rules! layout {
        ($name:ident: $($field:ident)*) => {
            claims.push(format!("sizeof({}) == {}", stringify!($name), size_of::<$name>()));
            claims.push(format!("_Alignof({}) == {}", stringify!($name), align_of::<$name>()));
            offsets!($name: $($field)*);
        };
    }
    with_structures!(layout);
    layout!(hipFunctionLaunchParams: function gridDimX gridDimY gridDimZ blockDimX blockDimY blockDimZ sharedMemBytes hStream kernelParams);
    offsets!(hipDeviceProp_tR0600: name totalGlobalMem gcnArchName);
    claims.push(format!("sizeof(hipDeviceProp_tR0600) <= {}", size_of::<hipDeviceProp_tR0600>()));
    claims.push(format!("offsetof(hipResourceDesc, res.array.array) == {}", offset_of!(hipResourceDesc, array)));
    macro_rules! signatures {
        ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
            let arguments: &[String] = &[$(c_type(stringify!($type))),*];
            let arguments = if arguments.is_empty() { "void".into() } else { arguments.join(", ") };
            let (name, result) = (stringify!($name), c_type(stringify!($result)));
            claims.push(format!("__builtin_types_compatible_p(__typeof__({name}), {result}({arguments}))"));
        )*};
    }
    with_functions!(signatures);

    let Some(result) = check_in_c(&claims) else { return };
    result.unwrap_or_else(|errors| panic!("{errors}"));
    let wrong = "__builtin_types_compatible_p(__typeof__(hipMalloc), hipError_t(void**, unsigned))";
    assert!(matches!(check_in_c(&[wrong.into()]), Some(Err(errors)) if errors.contains(wrong)), "a false claim fails");
}

#[test]
fn the_library_has_every_function_and_the_same_status_codes() {
    if rocm().is_none() {
        return;
    }
    let hip = Api::open().unwrap();
    for &(_, name, code) in CONSTANTS.iter().filter(|(kind, ..)| *kind == "hipError_t") {
        assert_eq!(hip.error_name(code as hipError_t), name);
    }
    let mut count = -1;
    // SAFETY: `count` is valid for a write.
    let status = unsafe { (hip.hipGetDeviceCount)(&mut count) };
    assert_eq!(status, if count == 0 { hipErrorNoDevice } else { hipSuccess });
}

/// hip-runtime-sys was generated from HIP 5.4, so this covers only what has not changed since.
#[test]
#[cfg(feature = "hip-runtime-sys")]
fn unchanged_layouts_and_values_are_those_of_hip_runtime_sys() {
    use hip_runtime_sys as theirs;

    macro_rules! layout {
        ($name:ident: $($field:ident)*) => {
            assert_eq!(std::alloc::Layout::new::<$name>(), std::alloc::Layout::new::<theirs::$name>());
            $(assert_eq!(offset_of!($name, $field), offset_of!(theirs::$name, $field));)*
        };
    }
    with_structures!(layout);
    macro_rules! values {
        ($($kind:ident: $($name:ident)*;)*) => { $($(assert_eq!($name, theirs::$kind::$name as u32);)*)* };
    }
    values! {
        hipError_t: hipErrorOutOfMemory hipErrorNoDevice hipErrorNotReady hipErrorCooperativeLaunchTooLarge;
        hipMemcpyKind: hipMemcpyHostToDevice hipMemcpyDeviceToHost hipMemcpyDeviceToDevice hipMemcpyDefault;
        hipChannelFormatKind: hipChannelFormatKindSigned hipChannelFormatKindUnsigned hipChannelFormatKindFloat;
        hipDeviceAttribute_t: hipDeviceAttributeWarpSize hipDeviceAttributeCooperativeLaunch hipDeviceAttributeImageSupport;
    }
}
