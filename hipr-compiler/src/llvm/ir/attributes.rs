//! The attributes of functions, parameters and calls.

use std::ffi::c_uint;

use super::{bytes, c_string};
use crate::llvm::api::{self, Attribute, Value};

/// `LLVMAttributeFunctionIndex`: the index of a function's own attributes. Those of its parameters count from 1.
const FUNCTION_INDEX: c_uint = c_uint::MAX;
/// `LLVMAttributeReturnIndex`: the index of the attributes of a function's result.
const RETURN_INDEX: c_uint = 0;

/// Returns LLVM's number for an enum attribute such as `noinline`, or 0 if there is no enum attribute of that name.
fn attribute_kind(name: &str) -> c_uint {
    api::GetEnumAttributeKindForName(name.as_ptr().cast(), name.len())
}

impl Value {
    /// Returns whether this function has the enum attribute `name`.
    pub fn has_attribute(self, name: &str) -> bool {
        api::GetEnumAttributeAtIndex(self, FUNCTION_INDEX, attribute_kind(name)).is_some()
    }

    /// Returns whether this call has the enum attribute `name` itself, whatever its callee has.
    pub fn call_has_attribute(self, name: &str) -> bool {
        api::GetCallSiteEnumAttribute(self, FUNCTION_INDEX, attribute_kind(name)).is_some()
    }

    /// Returns whether this function has the attribute `memory(none)`.
    pub fn accesses_no_memory(self) -> bool {
        let memory = api::GetEnumAttributeAtIndex(self, FUNCTION_INDEX, attribute_kind("memory"));
        memory.is_some_and(|memory| api::GetEnumAttributeValue(memory) == 0)
    }

    /// Returns whether this value is a function's parameter and has the enum attribute `name`.
    pub fn is_parameter_with(self, name: &str) -> bool {
        self.parameter_attribute(name).is_some()
    }

    /// Returns the `align` attribute of this value if it is a function's parameter with one, and otherwise 1.
    pub fn parameter_alignment(self) -> u64 {
        self.parameter_attribute("align").map_or(1, api::GetEnumAttributeValue)
    }

    fn parameter_attribute(self, name: &str) -> Option<Attribute> {
        let function = api::GetParamParent(api::IsAArgument(self)?);
        let (_, index) = function.parameters().zip(1..).find(|(parameter, _)| *parameter == self)?;
        api::GetEnumAttributeAtIndex(function, index, attribute_kind(name))
    }

    /// Returns the `align` attribute of this call's argument at `index`, or 1 if the argument has none.
    pub fn argument_alignment(self, index: c_uint) -> u64 {
        api::GetCallSiteEnumAttribute(self, index + 1, attribute_kind("align")).map_or(1, api::GetEnumAttributeValue)
    }

    /// Adds the enum attribute `name`, with a value of 0, to a function or a call.
    pub fn add_attribute(self, name: &str) {
        let attribute = api::CreateEnumAttribute(self.context(), attribute_kind(name), 0);
        match self.callee() {
            Some(_) => api::AddCallSiteAttribute(self, FUNCTION_INDEX, attribute),
            None => api::AddAttributeAtIndex(self, FUNCTION_INDEX, attribute),
        }
    }

    /// Removes an enum attribute from a function or a call, or a string attribute from a function.
    pub fn remove_attribute(self, name: &str) {
        match (attribute_kind(name), self.callee()) {
            (kind, Some(_)) => api::RemoveCallSiteEnumAttribute(self, FUNCTION_INDEX, kind),
            (0, None) => {
                api::RemoveStringAttributeAtIndex(self, FUNCTION_INDEX, name.as_ptr().cast(), name.len() as c_uint)
            }
            (kind, None) => api::RemoveEnumAttributeAtIndex(self, FUNCTION_INDEX, kind),
        }
    }

    /// Appends `changes`, such as `-dot7-insts,+xnack`, to this function's `target-features` attribute. If the function
    /// has no such attribute yet, the list starts from `defaults`, which must be the target machine's features.
    pub fn change_target_features(self, defaults: &str, changes: &str) {
        let key = c"target-features";
        let own = api::GetStringAttributeAtIndex(self, FUNCTION_INDEX, key.as_ptr(), key.count_bytes() as c_uint).map(
            |own| {
                let mut len = 0;
                let start = api::GetStringAttributeValue(own, &mut len);
                String::from_utf8_lossy(&bytes(start, len as usize)).into_owned()
            },
        );
        let features = format!("{},{changes}", own.as_deref().unwrap_or(defaults));
        api::AddTargetDependentFunctionAttr(self, key.as_ptr(), c_string(features.trim_start_matches(',')).as_ptr());
    }

    /// Adds the function attributes of `model` to this function.
    pub fn copy_attributes(self, model: Self) {
        let mut attributes = vec![None; api::GetAttributeCountAtIndex(model, FUNCTION_INDEX) as usize];
        api::GetAttributesAtIndex(model, FUNCTION_INDEX, attributes.as_mut_ptr());
        attributes
            .into_iter()
            .flatten()
            .for_each(|attribute| api::AddAttributeAtIndex(self, FUNCTION_INDEX, attribute));
    }

    /// Adds a `range` attribute, which says that this call returns a 32-bit number in `0..end`.
    pub fn set_range(self, end: u32) {
        let range = api::CreateConstantRangeAttribute(self.context(), attribute_kind("range"), 32, &0, &end.into());
        api::AddCallSiteAttribute(self, RETURN_INDEX, range);
    }
}
