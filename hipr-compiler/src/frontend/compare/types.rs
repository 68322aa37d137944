//! Compares the types of kernels' parameters as the host and a GPU define them, from rustc's debug information.
//!
//! A `cfg` in a device dependency can give a type two definitions. The `LAYOUT` constants of `hipr-kernels` describe
//! the inside of a type that derives `DeviceCopy`, but not of one that is `DeviceCopy` through bytemuck. The fields and
//! discriminants of such a type are compared only here.

use std::collections::{BTreeMap, HashMap};

use hipr_target::Vendor;

use super::generated;
use crate::error::{Error, Result};

/// The modules of `hipr-kernels` whose structs are plain values. Its other structs are views.
const VALUE_MODULES: [&str; 2] = ["vector", "dot"];

/// Fails if a kernel's parameter has a type that the two sides lay out differently. `host` and `device` are the text of
/// the module's LLVM IR for each side, with debug information.
pub(super) fn compare(host: &str, device: &str, vendor: Vendor) -> Result<()> {
    let [on_host, on_device] = [host, device].map(|ir| Metadata::parse(ir).parameters());
    let unread =
        || Error::new("hipr cannot read the types in rustc's debug information: update hipr, or use an earlier Rust");
    let (on_host, on_device) = (on_host.ok_or_else(unread)?, on_device.ok_or_else(unread)?);
    for (key @ (symbol, parameter), own) in &on_device {
        if let Some((on_host, on_gpu)) = on_host.get(key).ok_or_else(unread)?.difference(own) {
            let vendor = vendor.name();
            let fault = format!(
                "has in its parameter `{parameter}` a type that is laid out differently on {vendor} GPUs: the host \
                 has {on_host}, and they have {on_gpu}"
            );
            return Err(Error::in_kernel(symbol, fault));
        }
    }
    Ok(())
}

/// The layout of a type, as debug information describes it.
#[derive(Default)]
struct Type {
    name: String,
    /// The type's DWARF tag, which must be the same on both sides. For a primitive type this is its name instead, and
    /// for a type of `core` its name is added.
    sort: String,
    /// The type's size in bits.
    bits: u64,
    /// Whether some bit patterns are invalid for the type, or for a part of it.
    is_restricted: bool,
    /// Whether the type is or contains a view. Each side builds its own view from the words of a launch, so the offsets
    /// in one need not agree.
    is_view: bool,
    /// The offset in bits and the type of each field or variant, by its name and its discriminant.
    parts: BTreeMap<String, (u64, Type)>,
}

impl Type {
    /// Finds the innermost part in which this type differs from `other`, and returns each side's description of that
    /// part.
    fn difference(&self, other: &Self) -> Option<(String, String)> {
        let differs = || Some((self.describe(), other.describe()));
        if self.sort != other.sort || !self.parts.keys().eq(other.parts.keys()) {
            // Crates such as glam keep in one SIMD register on the host what is several fields on a GPU. That is
            // allowed if the sizes agree and every bit pattern is valid.
            let is_plain = |it: &Self| !it.is_restricted && !it.is_view && !it.parts.is_empty();
            return if is_plain(self) && is_plain(other) && self.bits == other.bits { None } else { differs() };
        }
        let pairs = || self.parts.values().zip(other.parts.values());
        pairs().find_map(|((_, own), (_, other))| own.difference(other)).or_else(|| {
            let lies_alike = self.bits == other.bits && pairs().all(|((own, _), (other, _))| own == other);
            if self.is_view || lies_alike { None } else { differs() }
        })
    }

    /// Describes the type and its direct parts, for an error message.
    fn describe(&self) -> String {
        let part = |(name, (offset, part)): (&String, &(u64, Type))| {
            if name.contains('=') || part.sort.is_empty() {
                name.clone()
            } else {
                format!("{name} at byte {}", offset / 8)
            }
        };
        match Vec::from_iter(self.parts.iter().map(part)).join(", ") {
            parts if parts.is_empty() => format!("`{}`", self.name),
            parts => format!("`{}` of {} bytes ({parts})", self.name, self.bits / 8),
        }
    }
}

/// The text of each metadata node in some LLVM IR, by its name, such as `!12`.
struct Metadata<'a>(HashMap<&'a str, &'a str>);

impl<'a> Metadata<'a> {
    fn parse(ir: &'a str) -> Self {
        let nodes = ir.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = "));
        Self(nodes.map(|(number, node)| (number, node.trim_start_matches("distinct "))).collect())
    }

    /// Returns the type of each kernel parameter, by the kernel's symbol and the parameter's name. Returns `None` if
    /// the metadata does not have the expected form.
    fn parameters(&self) -> Option<BTreeMap<(String, String), Type>> {
        let mut parameters = BTreeMap::new();
        for variable in self.0.values().filter(|node| node.starts_with("!DILocalVariable(")) {
            let function = self.scopes(variable).find(|scope| scope.starts_with("!DISubprogram("))?;
            if let Some(symbol) = generated::instance_symbol(field(function, "name")?) {
                let key = (symbol.to_owned(), field(variable, "name")?.to_owned());
                parameters.insert(key, self.read(self.follow(variable, "type")?, &mut Vec::new())?);
            }
        }
        Some(parameters)
    }

    /// Returns the node that the field `name` of `node` refers to.
    fn follow(&self, node: &str, name: &str) -> Option<&'a str> {
        self.0.get(field(node, name)?).copied()
    }

    /// Returns the scopes around `node`, from the innermost outwards.
    fn scopes(&self, node: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(self.follow(node, "scope"), |scope| self.follow(scope, "scope"))
    }

    /// Returns the nodes in the list that the field `name` of `node` refers to.
    fn list(&self, node: &str, name: &str) -> impl Iterator<Item = &'a str> + use<'a, '_> {
        let list = self.follow(node, name).unwrap_or_default().trim_start_matches("!{").trim_end_matches('}');
        list.split(", ").filter_map(|number| self.0.get(number).copied())
    }

    /// Reads the type that `node` describes. `around` holds the enclosing types that are being read, so that a pointer
    /// back to one of them does not recurse for ever.
    fn read(&self, node: &'a str, around: &mut Vec<&'a str>) -> Option<Type> {
        let number = |node, name| field(node, name).and_then(|number| number.parse().ok()).unwrap_or(0);
        let owner = || field(self.follow(node, "scope")?, "name");
        let name = field(node, "name").or_else(owner).unwrap_or_default();
        let tag = field(node, "tag").unwrap_or_default();
        let mut read =
            Type { name: name.to_owned(), sort: tag.to_owned(), bits: number(node, "size"), ..Type::default() };
        if around.contains(&node) {
            return Some(read);
        }
        let mut path: Vec<_> = self.scopes(node).filter_map(|scope| field(scope, "name")).collect();
        path.reverse();
        let parts: Vec<_> = match (tag, &*path) {
            _ if node.starts_with("!DIBasicType(") => {
                (read.sort, read.is_restricted) = (name.to_owned(), ["bool", "char"].contains(&name));
                Vec::new()
            }
            ("DW_TAG_pointer_type" | "DW_TAG_array_type" | "DW_TAG_typedef", _) => {
                read.is_view = tag == "DW_TAG_pointer_type";
                self.follow(node, "baseType")
                    .map(|element| ("elements".to_owned(), 0, Some(element)))
                    .into_iter()
                    .collect()
            }
            ("DW_TAG_structure_type", ["hipr_kernels", module, ..]) if !VALUE_MODULES.contains(module) => {
                read.is_view = true;
                let parameters = self.list(node, "templateParams");
                parameters
                    .map(|it| Some((field(it, "name")?.to_owned(), 0, self.follow(it, "type"))))
                    .collect::<Option<_>>()?
            }
            _ => {
                if let ["core", ..] = *path {
                    read.sort.extend(name.split('<').next());
                }
                read.is_restricted =
                    ["DW_TAG_enumeration_type", "DW_TAG_variant_part"].contains(&tag) || read.sort.contains("NonZero");
                let part = |part: &'a str| {
                    let name = field(part, "name").unwrap_or("tag");
                    let label = match field(part, "value").or_else(|| field(part, "extraData")?.rsplit(' ').next()) {
                        Some(discriminant) => format!("{name} = {discriminant}"),
                        None => name.to_owned(),
                    };
                    match field(part, "tag") {
                        Some("DW_TAG_variant_part") => ("variants".to_owned(), 0, Some(part)),
                        _ => (label, number(part, "offset"), self.follow(part, "baseType")),
                    }
                };
                self.list(node, "elements").chain(self.follow(node, "discriminator")).map(part).collect()
            }
        };
        around.push(node);
        for (label, offset, part) in parts {
            let part = part.map_or(Some(Type::default()), |part| self.read(part, around))?;
            read.is_restricted |= part.is_restricted;
            read.is_view |= part.is_view;
            read.parts.insert(label, (offset, part));
        }
        around.pop();
        Some(read)
    }
}

/// The value of a field in a node such as `!DIBasicType(name: "u8", size: 8)`.
fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = node.split_once('(')?.1;
    loop {
        let (key, value) = rest.split_once(": ")?;
        let (value, after) = match value.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => value.split_at(value.find([',', ')'])?),
        };
        if key == name {
            return Some(value);
        }
        rest = after.strip_prefix(", ")?;
    }
}
