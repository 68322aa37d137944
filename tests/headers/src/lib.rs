//! Has the C compiler check claims about a vendor's header. A *claim* is a constant expression in C that must be true.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Returns the folder of the SDK that an environment variable names. If that is unset, reports the calling test as
/// skipped and returns `None`.
pub fn sdk(variable: &str) -> Option<PathBuf> {
    let path = std::env::var_os(variable).filter(|path| !path.is_empty());
    if path.is_none() {
        hipr_skip::skip(format!("{variable} is not set"));
    }
    path.map(PathBuf::from)
}

/// A header of an installed SDK.
pub struct Header {
    include: PathBuf,
    name: &'static str,
}

impl Header {
    /// The header `name` of the [`sdk`] that the environment variable `root` names, if there is one.
    pub fn under(root: &str, name: &'static str) -> Option<Self> {
        Some(Self { include: sdk(root)?.join("include"), name })
    }

    /// Asserts that all of `claims` hold, and that the compiler refuses `wrong`, which shows that a claim can fail.
    #[track_caller]
    pub fn assert(&self, claims: &[String], wrong: &str) {
        self.check(claims).unwrap_or_else(|errors| panic!("{errors}"));
        assert!(self.check(&[wrong.to_owned()]).is_err_and(|errors| errors.contains(wrong)), "a false claim fails");
    }

    /// Returns whether one claim holds, such as one about the header's version.
    pub fn holds(&self, claim: &str) -> bool {
        self.check(&[claim.to_owned()]).is_ok()
    }

    /// Checks each claim with `_Static_assert`. The error is what the compiler printed.
    fn check(&self, claims: &[String]) -> Result<(), String> {
        let mut source = format!("#include <stddef.h>\n#include <{}>\n", self.name);
        // HIP's header gives this structure only a tag.
        source += "typedef struct hipResourceViewDesc hipResourceViewDesc;\n";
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
