//! Reads the kernel instances that a crate uses from its LLVM IR.
//!
//! Symbols of the v0 scheme spell each generic argument by the path that defines it. Here the crate's own paths are made
//! to start with `crate`.

use std::collections::HashMap;

use crate::frontend::syntax::types::Type;

/// An instance of a kernel.
pub(crate) struct Instance {
    /// The instance's `Entry` type.
    pub entry: Type,
    pub origin: Origin,
}

/// How the host comes to have an instance.
pub(crate) enum Origin {
    /// The crate launches it, and no list names it.
    Found {
        /// What `type_name` gives for the `Entry` type, by which the runtime looks the instance up.
        name: String,
        /// The host's fingerprint of each parameter's layout.
        layouts: Vec<u64>,
    },
    /// A module lists it, or it is a kernel that is not generic.
    Listed {
        /// A type in that module, whose name ends with the instance's symbol.
        tag: Type,
    },
}

/// Returns the instances in the IR of the crate `name`, or `None` if the IR does not have the expected form.
pub(super) fn read(ir: &str, name: &str) -> Option<Vec<Instance>> {
    let own_hash = ir.split_once(&format!("source_filename = \"{name}."))?.1.split(['-', '"']).next()?;
    let own = format!("{name}[{}]", own_hash.trim_start_matches('0'));
    let globals = ir.lines().filter(|line| line.starts_with('@')).filter_map(|line| line[1..].split_once(" = "));
    let functions = Vec::from_iter(ir.split("\ndefine ").skip(1).filter_map(|text| {
        let (symbol, rest) = text.split_once('@')?.1.split_once('(')?;
        Some((symbol, rest.split("\n}").next()?))
    }));
    let names = functions.iter().copied().filter(|(symbol, _)| symbol.contains("9type_name"));
    let definitions = HashMap::from_iter(globals.chain(names));
    let mut instances = Vec::new();
    for (symbol, body) in functions {
        if !symbol.contains("5facts") && !symbol.contains("__parameters") {
            continue;
        }
        let text =
            without_hashes(&rustc_demangle::demangle(symbol.trim_matches('"')).to_string().replace(&own, "crate"));
        let function = Type::parse(&text);
        match function.as_path()? {
            [first, .., module, last] if [&*first.name, &module.name, &last.name] == ["hipr", "found", "facts"] => {
                let (layouts, names): (Vec<_>, Vec<_>) =
                    constants(body, &definitions).into_iter().partition(|bytes| bytes.contains(&0));
                let name =
                    names.into_iter().filter_map(|it| String::from_utf8(it).ok()).find(|it| it.contains("Entry"))?;
                let layouts = layouts.iter().max_by_key(|bytes| bytes.len())?.as_chunks().0;
                let layouts = layouts.iter().copied().map(u64::from_le_bytes).collect();
                instances
                    .push(Instance { entry: last.arguments.first()?.clone(), origin: Origin::Found { name, layouts } });
            }
            [head, last] if last.name == "__parameters" => {
                let (entry, tag) = (head.arguments.first()?.clone(), last.arguments.first()?.clone());
                instances.push(Instance { entry, origin: Origin::Listed { tag } });
            }
            _ => {}
        }
    }
    Some(instances)
}

/// Removes the hash that follows the name of each crate, as in `core[1f2e]::option::Option`.
fn without_hashes(text: &str) -> String {
    let mut parts = text.split('[');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |mut plain, part| {
        let follows_name = plain.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        match part.split_once(']').filter(|_| follows_name) {
            Some((_, rest)) => plain.push_str(rest),
            None => plain.extend(["[", part]),
        }
        plain
    })
}

/// Returns the byte strings in `text`, and in the `definitions` that it refers to.
fn constants(text: &str, definitions: &HashMap<&str, &str>) -> Vec<Vec<u8>> {
    let (code, string) = text.split_once(" c\"").unwrap_or((text, ""));
    let symbols = code.split('@').skip(1).filter_map(|rest| rest.split([',', '(', ' ', ')', '\n']).next());
    let referred = symbols.filter_map(|symbol| definitions.get(symbol)).flat_map(|text| constants(text, definitions));
    referred.chain(string.split_once('"').map(|(escaped, _)| unescape(escaped.as_bytes()))).collect()
}

/// Decodes the inside of a string of LLVM's, in which a byte may be a backslash and two hexadecimal digits.
fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let digit = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or(0) as u8;
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match escaped {
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] => (digit(high) << 4 | digit(low), rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        escaped = rest;
    }
}
