//! Has the C compiler check claims about a vendor's header. A *claim* is a constant expression in C that must be true.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// A header of an installed SDK.
pub struct Header {
    include: PathBuf,
    name: &'static str,
}

impl Header {
    /// The header `name` of the SDK that the environment variable `root` names. If that is unset, reports the calling
    /// test as skipped and returns `None`.
    pub fn under(root: &str, name: &'static str) -> Option<Self> {
        let Some(path) = std::env::var_os(root).filter(|path| !path.is_empty()) else {
            hipr_skip::skip(format!("{root} is not set"));
            return None;
        };
        Some(Self { include: PathBuf::from(path).join("include"), name })
    }

    /// Checks each claim with `_Static_assert`. The error is what the compiler printed.
    pub fn check(&self, claims: &[String]) -> Result<(), String> {
        let mut source = format!("#include <stddef.h>\n#include <{}>\n", self.name);
        source.extend(claims.iter().map(|claim| format!("_Static_assert({claim}, \"{claim}\");\n")));
        let mut compiler = Command::new("cc");
        compiler.args(["-fsyntax-only", "-w", "-D__HIP_PLATFORM_AMD__", "-xc", "-", "-I"]).arg(&self.include);
        let mut compiler =
            compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("there is a C compiler");
        compiler.stdin.take().expect("it is a pipe").write_all(source.as_bytes()).expect("the compiler reads");
        let output = compiler.wait_with_output().expect("the compiler ends");
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }
}

/// Returns the claim that the C function `name` has these parameters and this result, which are types in Rust.
pub fn signature(name: &str, parameters: &[&str], result: &str) -> String {
    let parameters = Vec::from_iter(parameters.iter().map(|rust| c_type(rust)));
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    format!("__builtin_types_compatible_p(__typeof__({name}), {}({parameters}))", c_type(result))
}

/// Translates a Rust type from a function's signature into C.
fn c_type(rust: &str) -> String {
    match rust.strip_prefix('*').and_then(|rest| rest.trim().split_once(char::is_whitespace)) {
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
