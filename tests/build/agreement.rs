//! Tests that a module means the same for the host as for a GPU, and that any difference fails the build with an error
//! at the user's line.

use crate::project::{Project, Run, assert_says, hipr, package, printing};

/// Builds `source` as the project's library. Each line that ends with `// error: TEXT` must get an error that contains
/// that text, and there must be no other errors.
#[track_caller]
pub fn assert_errors(project: &Project, source: &str) {
    let errors = project.write("src/lib.rs", source).cargo("build --message-format=short").fails();
    let lines = source.lines().zip(1..);
    let expected: Vec<_> =
        lines.filter_map(|(line, number)| Some((number, line.split_once("// error: ")?.1))).collect();
    for (number, text) in &expected {
        assert_says(&errors, &[&format!("src/lib.rs:{number}:"), text]);
    }
    assert_says(&errors, &[&format!("due to {} previous error", expected.len())]);
}

/// Creates a project with one device dependency, whose library is `source`. The dependency may use hipr and bytemuck.
fn with_dependency(name: &str, dependency: &str, source: &str) -> Project {
    let manifest = format!("{dependency} = {{ path = \"{dependency}\" }}\n[package.metadata.hipr]\n");
    let project = Project::new(name, &format!("{manifest}device-dependencies = [\"{dependency}\"]"));
    let manifest = format!("{}[dependencies]\nbytemuck = \"1\"\n{}", package(dependency), hipr());
    project.write(&format!("{dependency}/Cargo.toml"), &manifest).write(&format!("{dependency}/src/lib.rs"), source);
    project
}

#[test]
fn what_changes_a_modules_meaning_for_one_side_is_an_error_at_its_line() {
    assert_errors(&Project::new("outside", ""), include_str!("programs/outside.rs"));
}

#[test]
fn a_dependency_that_differs_in_what_a_module_takes_or_names_is_an_error_at_its_line() {
    let project = with_dependency("two-faced-user", "two-faced", include_str!("programs/two_faced.rs"));
    assert_errors(&project, include_str!("programs/two_faced_user.rs"));
}

/// A module file whose kernel, on line 6, calls a trait's method. An inherent `Ball::size` outside the module would
/// take that method's place on the host alone.
const BALL: &str = "hipr::module_file!();
pub struct Ball;
pub trait Shape { fn size(&self) -> u32 { 1 } }
impl Shape for Ball {}
#[hipr::kernel]
pub fn size(out: hipr::Cells<u32>) { out.set(0, Ball.size()); }";

#[test]
fn an_impl_is_found_when_it_is_added_to_a_function_in_another_file() {
    let project = Project::new("late-impl", "");
    project.write("src/lib.rs", "pub mod gpu;\npub mod host;").write("src/gpu.rs", BALL);
    project.write("src/host.rs", "pub fn host() { /* body */ }").cargo("build").succeeds();
    project.edit("src/host.rs", "/* body */", "impl crate::gpu::Ball { pub fn size(&self) -> u32 { 2 } }");
    assert_says(&project.cargo("build").fails(), &["src/gpu.rs:6:", "would compile `size` differently"]);
}

#[test]
fn a_test_module_may_lie_in_a_module_but_not_change_it() {
    let project = Project::new("test-cfg", "");
    project.write("src/lib.rs", "pub mod gpu;").write("src/more.in", "");
    project.write("src/gpu.rs", &format!("{BALL}\ninclude!(\"more.in\");\n#[cfg(test)]\nmod tests {{ /* items */ }}"));
    project.cargo("build --tests").succeeds();
    project.write("src/more.in", "\npub fn double(x: &mut u32) { #[cfg(test)] { *x *= 2 } }");
    assert_says(&project.cargo("build --tests").fails(), &["more.in:2:", "`cfg(test)` differs"]);
    project.write("src/more.in", "");
    project.edit("src/gpu.rs", "/* items */", "impl super::Ball { pub fn size(&self) -> u32 { 2 } }");
    assert_says(&project.cargo("build --tests").fails(), &["src/gpu.rs:6:", "would compile `size` differently"]);
}

#[test]
fn a_dependencys_macro_can_write_a_kernel_that_uses_its_crate() {
    let source = "#![no_std]
        pub use hipr;
        pub fn triple(x: u32) -> u32 { 3 * x }
        #[macro_export]
        macro_rules! tripling {
            ($name:ident, $value:expr) => {
                #[$crate::hipr::kernel]
                pub fn $name(out: $crate::hipr::Cells<u32>) { out.set(0, $crate::triple($value)); }
            };
        }";
    let project = with_dependency("macro-user", "maker", source);
    let main = printing("0").replace("#[kernel]\npub fn store", "#[allow(unused)] fn unused");
    project.write("src/main.rs", &(main + "maker::tripling!(store, 2 + 5);"));
    assert_eq!(project.cargo("run").succeeds(), "21");
}

/// A procedural macro's `Span::call_site` has a different syntax context from the caller's own tokens, but resolves
/// names in the same scope.
#[test]
fn a_procedural_macro_shares_its_callers_variables_unless_it_asks_not_to() {
    let project = Project::new("procedural", "stamp = { path = \"stamp\" }");
    project.write("stamp/Cargo.toml", &(package("stamp") + "[lib]\nproc-macro = true"));
    project.write(
        "stamp/src/lib.rs",
        r#"use proc_macro::*;
        fn fill(tokens: TokenStream) -> TokenStream {
            let token = |token| match token {
                TokenTree::Group(group) => Group::new(group.delimiter(), fill(group.stream())).into(),
                word if word.to_string() == "SHARED" => Ident::new("x", Span::call_site()).into(),
                word if word.to_string() == "OWN" => Ident::new("x", Span::mixed_site()).into(),
                token => token,
            };
            tokens.into_iter().map(token).collect()
        }
        #[proc_macro]
        pub fn stamp(tokens: TokenStream) -> TokenStream { fill(tokens) }"#,
    );
    let program = printing("{ let x = 1; let SHARED = x + 1; let OWN = 5; 10 * x + OWN }");
    project.write("src/main.rs", &format!("stamp::stamp! {{ {program} }}"));
    assert_eq!(project.cargo("run").succeeds(), "25");
}

/// rustc prints a library's item under the shortest path that any of a crate's dependencies exports it by. So a
/// host-only dependency can change how the host's build prints an item of `core`.
#[test]
fn a_host_dependency_that_renames_items_of_core_is_no_difference() {
    let project = Project::new("renaming", "alias = { path = \"alias\" }");
    project.write("alias/Cargo.toml", &package("alias"));
    let names = "pub use core::{cmp::Ordering::*, iter::Iterator as Stream, option::Option as Maybe};";
    project.write("alias/src/lib.rs", names);
    let program = printing("(1..4).chain(Some(core::cmp::Ordering::Greater.reverse().is_lt().into())).sum()");
    assert_eq!(project.write("src/main.rs", &(program + "\npub use alias::Maybe;")).cargo("run").succeeds(), "7");
}

#[test]
fn a_module_learns_the_lines_of_its_file() {
    let source = "#![no_std]
        #[track_caller]
        pub fn here() -> u32 { core::panic::Location::caller().line() }";
    let project = with_dependency("line-user", "places", source);
    let values = [
        "core::line!()",
        "{ macro_rules! here { () => { line!() } }\n here!() - 1 }",
        "core::panic::Location::caller().line()",
        "places::here()",
        "(0..1).sum::<u32>() + core::panic::Location::caller().column() - 24",
        "{ use core::{line as here}; here!() }",
    ];
    for value in values {
        project.write("src/main.rs", &("\n".repeat(10) + &printing(value)));
        assert_eq!(project.cargo("run").succeeds(), "14", "{value}");
    }
}

#[test]
fn a_macro_that_writes_a_kernel_can_be_given_places_and_put_them_in_messages() {
    let kernel = "macro_rules! make { ($name:ident, $later:expr, $earlier:expr) => {
        #[kernel]
        pub fn $name(out: Cells<u32>) { out.set($earlier, Some($later).expect(concat!(file!(), line!()))); }
    }}\nmake!(\nstore,\n100 * line!() + column!(),\n0);\n";
    let main = printing("0").replace("#[kernel]\npub fn store", "#[allow(unused)] fn unused");
    let project = Project::new("macro-places", "");
    assert_eq!(project.write("src/main.rs", &(kernel.to_owned() + &main)).cargo("run").succeeds(), "717");
}

#[test]
fn text_that_only_looks_different_is_no_difference() {
    let value = "{ static TEXT: &str = \"a; // scope 0 at b\"; _ = (TEXT, module_path!(), file!(), stringify!(a+b , c::d(&e))); assert!(1<2); Some(5).expect(\"five\") }";
    assert_eq!(Project::new("text", "").write("src/main.rs", &printing(value)).cargo("run").succeeds(), "5");
}

#[test]
fn an_impl_is_found_when_a_macro_with_a_common_name_adds_it() {
    let project = Project::new("late-macro", "");
    let host =
        "#[allow(unused)] macro_rules! todo { () => { impl crate::gpu::Ball { pub fn size(&self) -> u32 { 2 } } } }
        pub fn host() { /* body */ }";
    project.write("src/lib.rs", "pub mod gpu;\npub mod host;").write("src/gpu.rs", BALL);
    project.write("src/host.rs", host).cargo("build").succeeds();
    project.edit("src/host.rs", "/* body */", "todo!();");
    assert_says(&project.cargo("build").fails(), &["src/gpu.rs:6:", "would compile `size` differently"]);
}

#[test]
fn a_panic_with_a_constant_in_an_old_edition_is_no_difference() {
    let project = Project::new("old-panic", "");
    project.edit("Cargo.toml", "2024", "2018");
    let value = "{ const WHY: &str = \"no\"; if out.len() > 1 { panic!(WHY) } 3 }";
    assert_eq!(project.write("src/main.rs", &printing(value)).cargo("run").succeeds(), "3");
}

#[test]
fn a_library_without_std_may_panic_in_an_old_edition() {
    let project = Project::new("old-library", "");
    let source =
        "#![no_std] #[hipr::kernel] pub fn check(n: u32) { assert!(n < 9, \"large\"); if n == 0 { panic!(\"zero\") } }";
    project.edit("Cargo.toml", "2024", "2018");
    project.write("src/lib.rs", source).cargo("build").succeeds();
}

#[test]
fn a_macro_of_another_edition_may_write_a_kernel_unless_that_changes_its_meaning() {
    let project = Project::new("editions", "older = { path = \"older\" }");
    let macros = "#[macro_export] macro_rules! plain { () => {
            #[hipr::kernel] pub fn copy(x: &[u32], y: hipr::Disjoint<u32>) {
                const fn double(x: Option<u32>) -> u32 { if let Some(x) = x { 2 * x } else { 0 } }
                for (i, y) in y { *y = if let Some(&x) = x.get(i) { x } else { double(x.iter().copied().max()) } }
            }
        }}
        #[macro_export] macro_rules! scoped { () => {
            #[hipr::kernel] pub fn order(out: hipr::Cells<u32>) {
                struct Late<'a>(hipr::Cells<'a, u32>);
                impl Drop for Late<'_> { fn drop(&mut self) { self.0.set(0, 1) } }
                if let 7 = Late(out).0.get(0) {} else { out.set(0, 2) }
            }
        }}";
    project.write("older/Cargo.toml", &package("older").replace("2024", "2021")).write("older/src/lib.rs", macros);
    project.write("src/lib.rs", "older::plain!();").cargo("build").succeeds();
    let errors = project.write("src/lib.rs", "older::scoped!();").cargo("build").fails();
    assert_says(&errors, &["would compile `order` differently"]);
}

#[test]
fn a_macro_that_shadows_one_of_cores_from_outside_a_module_is_an_error() {
    let source =
        "macro_rules! matches { ($value:expr, $pattern:pat) => { match $value { $pattern => false, _ => true } } }
        macro_rules! assert { ($holds:expr) => { if !$holds { return } } }
        #[hipr::kernel]
        pub fn is_zero(value: u32, out: hipr::Cells<u32>) {
            out.set(0, matches!(value, 0).into()); // error: would compile `is_zero` differently
        }
        macro_rules! todo { () => { std::process::exit(0) } }
        #[hipr::kernel]
        pub fn unfinished(value: u32) { if value > 0 { todo!() } } // error: would compile `unfinished` differently
        #[hipr::module]
        pub mod checks {
            pub fn check(value: u32) { assert!(value > 0) } // error: would compile `check` differently
            #[hipr::kernel] pub fn nothing() {}
            pub fn own(value: u32) -> bool { core::matches!(value, 0) }
        }";
    assert_errors(&Project::new("shadowing", ""), source);
}

#[test]
fn a_macro_from_macro_use_that_shadows_one_of_cores_is_an_error() {
    let project = Project::new("macro-use", "lenient = { path = \"lenient\" }");
    let lenient =
        "#[macro_export] macro_rules! assert { ($holds:expr) => {{ if !$holds { return } core::assert!($holds) }} }";
    project.write("lenient/Cargo.toml", &package("lenient")).write("lenient/src/lib.rs", lenient);
    let source = "#[macro_use] extern crate lenient;
        #[hipr::kernel]
        pub fn check(value: u32) { assert!(value > 0) } // error: would compile `check` differently";
    assert_errors(&project, source);
}
