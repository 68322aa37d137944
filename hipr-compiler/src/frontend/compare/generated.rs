//! Recognises the items that hipr's macros generate, by their names. These must agree with `hipr-macros`.

use super::mir::Body;

/// The start of the name of the variable in which a `closure!` holds its captures. The id of its piece completes it.
pub(super) const CAPTURES: &str = "__hipr_captures_";

/// Returns what an error calls the body at `path`.
pub(super) fn describe(path: &str) -> String {
    let name = path.rsplit("::").next().unwrap_or(path);
    if name.starts_with(CAPTURES) { "this closure".to_owned() } else { format!("`{name}`") }
}

/// If `line` of MIR declares that a closure holds the captures of a `closure!`, returns the name of their variable.
pub(super) fn held_captures(line: &str) -> Option<&str> {
    let (name, place) = line.trim_start().strip_prefix("debug ")?.split_once(" => ")?;
    (name.starts_with(CAPTURES) && place.starts_with('(')).then_some(name)
}

/// Whether an identifier is one that the macros made up, such as the label that keeps a token's hygiene.
pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with("__hipr")
}

/// Whether a body belongs to the items that the macros add to a module: the function that
/// [`Request::anchor`](crate::Request::anchor) names, and the static that holds the images. No kernel runs those.
pub(super) fn is_module_item(body: &Body<'_>) -> bool {
    body.path.contains("__HIPR_")
}

/// Whether a body is one of the constants in which `#[derive(DeviceCopy)]` measures a type. Their values are compared
/// in the host build, if the type is passed to a kernel.
pub(super) fn is_derived_constant(body: &Body<'_>) -> bool {
    ["impl::LAYOUT", "impl::CAN_TEAR"].iter().any(|name| body.path.ends_with(name))
}

/// Whether a body is the closure in which `#[derive(DeviceCopy)]` checks the types of fields. It never runs.
pub(super) fn is_field_check(body: &Body<'_>) -> bool {
    body.header.contains("::LAYOUT::{closure")
}

/// If `function` is the name of the function whose variables have the types of a kernel instance's parameters, returns
/// the instance's symbol. Such a name is `__parameters<..::__hipr_instance_SYMBOL>`.
pub(super) fn instance_symbol(function: &str) -> Option<&str> {
    function.rsplit_once("__hipr_instance_").map(|(_, symbol)| symbol.trim_end_matches('>'))
}
