//! Modules and values, in Rust's terms. The helper is short-lived, so nothing here is ever freed.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int, c_uint};
use std::iter::successors;
use std::{process, ptr, slice, thread};

use super::api::{self, Block, Buffer, Builder, Context, Diagnostic, Machine, Module, Text, Type, Value};
use crate::error::{Error, Result};

/// The index of a function's own attributes, as against its parameters'.
const FUNCTION: c_uint = c_uint::MAX;
/// The index of its result's attributes.
const RESULT: c_uint = 0;

/// LLVM's numbers for some instructions.
pub mod opcode {
    pub const RETURN: i32 = 1;
    pub const BRANCH: i32 = 2;
    pub const ADD: i32 = 8;
    pub const FLOAT_ADD: i32 = 9;
    pub const SUBTRACT: i32 = 10;
    pub const FLOAT_SUBTRACT: i32 = 11;
    pub const MULTIPLY: i32 = 12;
    pub const FLOAT_MULTIPLY: i32 = 13;
    pub const UNSIGNED_DIVIDE: i32 = 14;
    pub const SIGNED_DIVIDE: i32 = 15;
    pub const FLOAT_DIVIDE: i32 = 16;
    pub const UNSIGNED_REMAINDER: i32 = 17;
    pub const SIGNED_REMAINDER: i32 = 18;
    pub const FREM: i32 = 19;
    pub const SHIFT_LEFT: i32 = 20;
    pub const UNSIGNED_SHIFT: i32 = 21;
    pub const SIGNED_SHIFT: i32 = 22;
    pub const AND: i32 = 23;
    pub const OR: i32 = 24;
    pub const XOR: i32 = 25;
    pub const LOCAL: i32 = 26;
    pub const LOAD: i32 = 27;
    pub const STORE: i32 = 28;
    pub const ELEMENT_ADDRESS: i32 = 29;
    pub const TRUNCATE: i32 = 30;
    pub const ZERO_EXTEND: i32 = 31;
    pub const SIGN_EXTEND: i32 = 32;
    pub const FLOAT_TO_UNSIGNED: i32 = 33;
    pub const FLOAT_TO_SIGNED: i32 = 34;
    pub const UNSIGNED_TO_FLOAT: i32 = 35;
    pub const SIGNED_TO_FLOAT: i32 = 36;
    pub const NARROW_FLOAT: i32 = 37;
    pub const WIDEN_FLOAT: i32 = 38;
    pub const POINTER_TO_INTEGER: i32 = 39;
    pub const INTEGER_TO_POINTER: i32 = 40;
    pub const BIT_CAST: i32 = 41;
    pub const COMPARE: i32 = 42;
    pub const FLOAT_COMPARE: i32 = 43;
    pub const PHI: i32 = 44;
    pub const CALL: i32 = 45;
    pub const SELECT: i32 = 46;
    pub const EXTRACT_ELEMENT: i32 = 50;
    pub const INSERT_ELEMENT: i32 = 51;
    pub const SHUFFLE: i32 = 52;
    pub const EXTRACT_VALUE: i32 = 53;
    pub const FENCE: i32 = 55;
    pub const COMPARE_EXCHANGE: i32 = 56;
    pub const ATOMIC_UPDATE: i32 = 57;
    pub const ADDRESS_SPACE_CAST: i32 = 60;
    pub const FLOAT_NEGATE: i32 = 66;
    pub const FREEZE: i32 = 68;
}

/// LLVM's numbers for some comparisons. Those whose names do not say otherwise are of unsigned integers.
pub mod predicate {
    pub const FLOAT_GREATER: i32 = 2;
    pub const EQUAL: i32 = 32;
    pub const NOT_EQUAL: i32 = 33;
    pub const ABOVE: i32 = 34;
    pub const AT_LEAST: i32 = 35;
    pub const BELOW: i32 = 36;
    pub const AT_MOST: i32 = 37;
    /// The first of the four signed comparisons, which are in the order of the unsigned ones.
    pub const SIGNED_ABOVE: i32 = 38;
}

/// LLVM's numbers for some atomic orderings. Those above these both acquire and release.
pub mod ordering {
    pub const RELAXED: i32 = 2;
    pub const ACQUIRE: i32 = 4;
    pub const RELEASE: i32 = 5;
}

/// Who can refer to a definition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    External = 0,
    /// Any module, but it is linked only into those that do.
    OnDemand = 3,
    Internal = 8,
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names hold no NUL")
}

fn string(text: Text) -> String {
    // SAFETY: LLVM's messages end in a NUL.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

fn bytes(start: Text, len: usize) -> Vec<u8> {
    // SAFETY: LLVM gave the pointer and the length together.
    if len == 0 { Vec::new() } else { unsafe { slice::from_raw_parts(start.cast(), len) }.to_vec() }
}

/// Ends the helper. Its parent takes what it printed as the error.
pub extern "C" fn fail(message: Text) {
    eprintln!("LLVM failed for {}: {}", thread::current().name().unwrap_or_default(), string(message).trim());
    process::exit(1)
}

impl Buffer {
    fn new(bytes: &[u8]) -> Self {
        api::CreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr())
    }

    fn to_vec(self) -> Vec<u8> {
        bytes(api::GetBufferStart(self), api::GetBufferSize(self))
    }
}

impl Context {
    pub fn new() -> Self {
        extern "C" fn fail_on_error(diagnostic: Diagnostic, _: usize) {
            if api::GetDiagInfoSeverity(diagnostic) == 0 {
                fail(api::GetDiagInfoDescription(diagnostic));
            }
        }
        let context = api::ContextCreate();
        api::ContextSetDiagnosticHandler(context, fail_on_error, 0);
        context
    }

    /// Reads bitcode or text.
    pub fn parse(self, ir: &[u8]) -> Result<Module> {
        let (mut module, mut message) = (None, ptr::null());
        api::ParseIRInContext(self, Buffer::new(ir), &mut module, &mut message);
        module.ok_or_else(|| Error::new(format!("LLVM cannot read its input: {}", string(message))))
    }

    /// Reads bitcode, but leaves each function's body until it is linked.
    pub fn parse_lazily(self, bitcode: &[u8]) -> Module {
        let mut module = None;
        api::GetBitcodeModuleInContext2(self, Buffer::new(bitcode), &mut module);
        module.expect("the diagnostic handler ends the process on an error")
    }

    pub fn constant(self, bits: u32, value: u64) -> Value {
        api::ConstInt(api::IntTypeInContext(self, bits), value, 0)
    }

    pub fn builder(self) -> Builder {
        api::CreateBuilderInContext(self)
    }
}

impl Module {
    pub fn context(self) -> Context {
        api::GetModuleContext(self)
    }

    /// Reads text as a module for the same machine as this one.
    pub fn sibling(self, text: &str) -> Result<Self> {
        let (layout, triple) = (string(api::GetDataLayoutStr(self)), string(api::GetTarget(self)));
        self.context()
            .parse(format!("target datalayout = \"{layout}\"\ntarget triple = \"{triple}\"\n{text}").as_bytes())
    }

    /// Moves in the definitions of `other`, which is used up.
    pub fn link(self, other: Self) {
        api::LinkModules2(self, other);
    }

    pub fn verify(self) -> Result<()> {
        let (return_status, mut message) = (2, ptr::null());
        match api::VerifyModule(self, return_status, &mut message) {
            0 => Ok(()),
            _ => Err(Error::new(format!("the linked device code is malformed: {}", string(message)))),
        }
    }

    pub fn bitcode(self) -> Vec<u8> {
        api::WriteBitcodeToMemoryBuffer(self).to_vec()
    }

    pub fn text(self) -> String {
        string(api::PrintModuleToString(self))
    }

    pub fn functions(self) -> impl Iterator<Item = Value> {
        successors(api::GetFirstFunction(self), |function| api::GetNextFunction(*function))
    }

    pub fn variables(self) -> impl Iterator<Item = Value> {
        successors(api::GetFirstGlobal(self), |variable| api::GetNextGlobal(*variable))
    }

    pub fn globals(self) -> impl Iterator<Item = Value> {
        self.functions().chain(self.variables())
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.functions().flat_map(Value::instructions)
    }

    pub fn function(self, name: &str) -> Option<Value> {
        api::GetNamedFunction(self, c_string(name).as_ptr())
    }

    /// The function of this name, which is declared with this type if there is none.
    pub fn declare(self, name: &str, signature: Type) -> Value {
        self.function(name).unwrap_or_else(|| api::AddFunction(self, c_string(name).as_ptr(), signature))
    }

    /// The intrinsic of this name, for the types that it is overloaded on.
    pub fn intrinsic(self, name: &str, overloads: &[Type]) -> Value {
        let id = api::LookupIntrinsicID(name.as_ptr().cast(), name.len());
        assert_ne!(id, 0, "LLVM has no intrinsic `{name}`");
        api::GetIntrinsicDeclaration(self, id, overloads.as_ptr(), overloads.len())
    }

    /// The calls of the function of this name, if there is one.
    pub fn calls_of(self, name: &str) -> Vec<Value> {
        let Some(function) = self.function(name) else { return Vec::new() };
        function.users().filter(|user| user.callee() == Some(function)).collect()
    }

    pub fn add_flag(self, key: &str, value: u32) {
        let value = api::ValueAsMetadata(self.context().constant(32, value.into()));
        api::AddModuleFlag(self, 0, key.as_ptr().cast(), key.len(), value);
    }

    /// The bytes of a constant that holds no pointer.
    pub fn bytes_of(self, constant: Value) -> Vec<u8> {
        if api::IsAConstantStruct(constant).is_some() {
            return constant.operands().flat_map(|field| self.bytes_of(field)).collect();
        }
        if api::IsAConstantDataSequential(constant).is_some() {
            let mut len = 0;
            let start = api::GetAsString(constant, &mut len);
            return bytes(start, len);
        }
        vec![0; api::ABISizeOfType(api::GetModuleDataLayout(self), constant.kind()) as usize]
    }

    pub fn run(self, passes: &str, machine: Option<Machine>) {
        let options = api::CreatePassBuilderOptions();
        api::PassBuilderOptionsSetSLPVectorization(options, 1);
        // The threads of a wave are the vector already.
        api::PassBuilderOptionsSetLoopVectorization(options, 0);
        api::PassBuilderOptionsSetLoopInterleaving(options, 0);
        if let Some(failure) = api::RunPasses(self, c_string(passes).as_ptr(), machine, options) {
            fail(api::GetErrorMessage(failure));
        }
    }
}

impl Machine {
    pub fn new(triple: &str, processor: &str, features: &str) -> Result<Self> {
        let [triple, processor, features] = [triple, processor, features].map(c_string);
        let (mut back_end, mut message) = (None, ptr::null());
        api::GetTargetFromTriple(triple.as_ptr(), &mut back_end, &mut message);
        let back_end = back_end.ok_or_else(|| Error::new(string(message)))?;
        let (aggressive, position_independent) = (3, 2);
        let (triple, processor, features) = (triple.as_ptr(), processor.as_ptr(), features.as_ptr());
        Ok(api::CreateTargetMachine(back_end, triple, processor, features, aggressive, position_independent, 0))
    }

    /// Generates an object file, or else assembly text.
    pub fn emit(self, module: Module, is_object: bool) -> Result<Vec<u8>> {
        let (mut buffer, mut message) = (None, ptr::null());
        match api::TargetMachineEmitToMemoryBuffer(self, module, is_object.into(), &mut message, &mut buffer) {
            0 => Ok(buffer.map(Buffer::to_vec).unwrap_or_default()),
            _ => Err(Error::new(string(message))),
        }
    }
}

impl Type {
    pub fn text(self) -> String {
        string(api::PrintTypeToString(self))
    }

    /// The type of a function that returns this type.
    pub fn function(self, parameters: &[Type]) -> Self {
        api::FunctionType(self, parameters.as_ptr(), parameters.len() as c_uint, 0)
    }
}

fn attribute_kind(name: &str) -> c_uint {
    api::GetEnumAttributeKindForName(name.as_ptr().cast(), name.len())
}

impl Value {
    pub fn context(self) -> Context {
        api::GetTypeContext(self.kind())
    }

    pub fn kind(self) -> Type {
        api::TypeOf(self)
    }

    pub fn name(self) -> String {
        let mut len = 0;
        let start = api::GetValueName2(self, &mut len);
        String::from_utf8_lossy(&bytes(start, len)).into_owned()
    }

    /// The path that Rust source would use.
    pub fn rust_name(self) -> String {
        // Linking numbers each further private copy of a function, after a dot on AMD and with none on NVIDIA.
        let symbol = self.name();
        let mut stems =
            successors(symbol.split('.').next(), |stem| stem.strip_suffix(|last: char| last.is_ascii_digit()));
        let path = stems.find_map(|stem| rustc_demangle::try_demangle(stem).ok());
        path.map_or_else(|| symbol.clone(), |path| format!("{path:#}"))
    }

    pub fn rename(self, name: &str) {
        api::SetValueName2(self, name.as_ptr().cast(), name.len());
    }

    pub fn is_defined(self) -> bool {
        api::IsDeclaration(self) == 0
    }

    pub fn is_intrinsic(self) -> bool {
        self.name().starts_with("llvm.")
    }

    pub fn has_linkage(self, linkage: Linkage) -> bool {
        api::GetLinkage(self) == linkage as c_int
    }

    pub fn set_linkage(self, linkage: Linkage) {
        api::SetVisibility(self, 0);
        api::SetComdat(self, 0);
        api::SetLinkage(self, linkage as c_int);
    }

    /// Keeps a global out of the image's dynamic symbols.
    pub fn hide(self) {
        api::SetVisibility(self, 1);
    }

    /// A function's type, as against that of a pointer to it.
    pub fn signature(self) -> Type {
        api::GlobalGetValueType(self)
    }

    pub fn parameters(self) -> impl Iterator<Item = Self> {
        (0..api::CountParams(self)).map(move |index| api::GetParam(self, index))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        successors(api::GetFirstBasicBlock(self), |block| api::GetNextBasicBlock(*block))
    }

    pub fn instructions(self) -> impl Iterator<Item = Self> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn users(self) -> impl Iterator<Item = Self> {
        successors(api::GetFirstUse(self), |used| api::GetNextUse(*used)).map(api::GetUser)
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..api::GetNumOperands(self) as c_uint).map(move |index| api::GetOperand(self, index))
    }

    pub fn operand(self, index: u32) -> Self {
        api::GetOperand(self, index)
    }

    /// Whether this is a call of one of the named intrinsics. A name has no `llvm.` before it and no types after it.
    pub fn calls_intrinsic(self, names: &[&str]) -> bool {
        let Some(callee) = self.callee().map(Self::name) else { return false };
        let after = |name: &str| callee.strip_prefix("llvm.")?.strip_prefix(name);
        names.iter().filter_map(|name| after(name)).any(|types| types.is_empty() || types.starts_with('.'))
    }

    /// An instruction's opcode, or 0 for any other value.
    pub fn opcode(self) -> i32 {
        api::GetInstructionOpcode(self)
    }

    /// The opcode of an instruction or of a constant expression, or 0 for any other value.
    pub fn operation(self) -> i32 {
        if api::IsAConstantExpr(self).is_some() { api::GetConstOpcode(self) } else { self.opcode() }
    }

    /// The ordering of a fence or an atomic access, or 0 for any other value.
    pub fn ordering(self) -> i32 {
        match self.opcode() {
            opcode::LOAD | opcode::STORE | opcode::FENCE | opcode::ATOMIC_UPDATE => api::GetOrdering(self),
            opcode::COMPARE_EXCHANGE => api::GetCmpXchgSuccessOrdering(self),
            _ => 0,
        }
    }

    /// What this calls, if it is a call.
    pub fn callee(self) -> Option<Self> {
        (self.opcode() == opcode::CALL).then(|| api::GetCalledValue(self))
    }

    /// Sends a call to another function of the same type.
    pub fn set_callee(self, function: Self) {
        api::SetOperand(self, self.arguments().len() as c_uint, function);
    }

    /// The text of the inline assembly that this calls, if it does.
    pub fn assembly(self) -> Option<String> {
        let mut len = 0;
        let start = api::GetInlineAsmAsmString(api::IsAInlineAsm(self.callee()?)?, &mut len);
        Some(String::from_utf8_lossy(&bytes(start, len)).into_owned())
    }

    /// A call's arguments.
    pub fn arguments(self) -> Vec<Self> {
        let mut operands: Vec<_> = self.operands().collect();
        operands.pop();
        operands
    }

    /// The value that a phi has when its block is entered from `from`.
    pub fn incoming(self, from: Block) -> Self {
        let mut values = self.operands().zip(0..);
        values.find(|(_, index)| api::GetIncomingBlock(self, *index) == from).expect("a phi lists every way in").0
    }

    /// Gives a phi a new value for each block that leads to it. `change` is shown the old value and that block.
    pub fn change_incoming(self, mut change: impl FnMut(Self, Block) -> Self) {
        // A phi that lists one block twice must have the same value for both.
        let mut changed = HashMap::new();
        for (value, index) in self.operands().zip(0..) {
            let from = api::GetIncomingBlock(self, index);
            api::SetOperand(self, index, *changed.entry(from).or_insert_with(|| change(value, from)));
        }
    }

    /// The function that this is in, if it is an instruction.
    pub fn function(self) -> Option<Self> {
        api::IsAInstruction(self).map(|instruction| api::GetBasicBlockParent(api::GetInstructionParent(instruction)))
    }

    /// Puts `new` in this instruction's place.
    pub fn replace(self, new: Self) {
        api::ReplaceAllUsesWith(self, new);
        api::InstructionEraseFromParent(self);
    }

    /// Whether a function has an attribute.
    pub fn has_attribute(self, name: &str) -> bool {
        api::GetEnumAttributeAtIndex(self, FUNCTION, attribute_kind(name)).is_some()
    }

    /// Whether this is a function's parameter that has an attribute.
    pub fn is_parameter_with(self, name: &str) -> bool {
        let Some(function) = api::IsAArgument(self).map(api::GetParamParent) else { return false };
        let index = function.parameters().zip(1..).find(|(parameter, _)| *parameter == self);
        index.is_some_and(|(_, index)| api::GetEnumAttributeAtIndex(function, index, attribute_kind(name)).is_some())
    }

    /// The alignment that a call states for one of its arguments, or 1.
    pub fn argument_alignment(self, index: c_uint) -> u64 {
        api::GetCallSiteEnumAttribute(self, index + 1, attribute_kind("align")).map_or(1, api::GetEnumAttributeValue)
    }

    /// Adds an attribute to a function or a call.
    pub fn add_attribute(self, name: &str) {
        let attribute = api::CreateEnumAttribute(self.context(), attribute_kind(name), 0);
        match self.callee() {
            Some(_) => api::AddCallSiteAttribute(self, FUNCTION, attribute),
            None => api::AddAttributeAtIndex(self, FUNCTION, attribute),
        }
    }

    /// Removes an attribute from a function or a call.
    pub fn remove_attribute(self, name: &str) {
        match (attribute_kind(name), self.callee()) {
            (kind, Some(_)) => api::RemoveCallSiteEnumAttribute(self, FUNCTION, kind),
            (0, None) => api::RemoveStringAttributeAtIndex(self, FUNCTION, name.as_ptr().cast(), name.len() as c_uint),
            (kind, None) => api::RemoveEnumAttributeAtIndex(self, FUNCTION, kind),
        }
    }

    /// Changes a function's processor features, with a list such as `-dot7-insts,+xnack`. A function that has no list yet
    /// starts from `machine`, which is its machine's.
    pub fn change_features(self, machine: &str, changes: &str) {
        let key = c"target-features";
        let own =
            api::GetStringAttributeAtIndex(self, FUNCTION, key.as_ptr(), key.count_bytes() as c_uint).map(|own| {
                let mut len = 0;
                let start = api::GetStringAttributeValue(own, &mut len);
                String::from_utf8_lossy(&bytes(start, len as usize)).into_owned()
            });
        let features = format!("{},{changes}", own.as_deref().unwrap_or(machine));
        api::AddTargetDependentFunctionAttr(self, key.as_ptr(), c_string(features.trim_start_matches(',')).as_ptr());
    }

    /// Gives a function the attributes of another.
    pub fn copy_attributes(self, model: Self) {
        let mut attributes = vec![None; api::GetAttributeCountAtIndex(model, FUNCTION) as usize];
        api::GetAttributesAtIndex(model, FUNCTION, attributes.as_mut_ptr());
        attributes.into_iter().flatten().for_each(|attribute| api::AddAttributeAtIndex(self, FUNCTION, attribute));
    }

    /// Says that a call returns a 32-bit number below `end`.
    pub fn set_range(self, end: u32) {
        let range = api::CreateConstantRangeAttribute(self.context(), attribute_kind("range"), 32, &0, &end.into());
        api::AddCallSiteAttribute(self, RESULT, range);
    }
}

impl Block {
    pub fn terminator(self) -> Value {
        api::GetBasicBlockTerminator(self)
    }

    pub fn successors(self) -> Vec<Self> {
        (0..api::GetNumSuccessors(self.terminator())).map(|index| api::GetSuccessor(self.terminator(), index)).collect()
    }

    /// An empty block in the same function.
    pub fn new_sibling(self) -> Self {
        let function = api::GetBasicBlockParent(self);
        api::AppendBasicBlockInContext(function.context(), function, UNNAMED)
    }

    /// Makes the phis of this block's successors speak of an empty block instead.
    pub fn give_successors_to(self, empty: Self) {
        // The C interface can only do that along with moving the branches to this block, so those are moved back.
        let [this, stand_in] = [self, empty].map(api::BasicBlockAsValue);
        api::ReplaceAllUsesWith(this, stand_in);
        api::ReplaceAllUsesWith(stand_in, this);
        // While the branches were away this block was not its own successor, so its own phis were missed.
        if self.successors().contains(&self) {
            let builder = this.context().builder();
            for old in self.phis().collect::<Vec<_>>() {
                let new = api::BuildPhi(builder.before(old), old.kind(), UNNAMED);
                for (value, index) in old.operands().zip(0..) {
                    let from = api::GetIncomingBlock(old, index);
                    api::AddIncoming(new, &value, if from == self { &empty } else { &from }, 1);
                }
                old.replace(new);
            }
        }
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions().take_while(|value| value.opcode() == opcode::PHI)
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        successors(api::GetFirstInstruction(self), |instruction| api::GetNextInstruction(*instruction))
    }
}

/// The name of a value that needs none.
pub const UNNAMED: Text = c"".as_ptr();

impl Builder {
    pub fn before(self, instruction: Value) -> Self {
        api::PositionBuilderBefore(self, instruction);
        self
    }

    pub fn at_end(self, block: Block) -> Self {
        api::PositionBuilderAtEnd(self, block);
        self
    }

    pub fn after(self, instruction: Value) -> Self {
        self.before(api::GetNextInstruction(instruction).expect("nothing goes after the end of a block"))
    }

    /// Adds inline assembly with no operands, which no access to memory moves across.
    pub fn assembly(self, text: &str) {
        let clobbers = "~{memory}";
        let signature = api::VoidTypeInContext(api::GetBuilderContext(self)).function(&[]);
        let [start, list] = [text, clobbers].map(|text| text.as_ptr().cast());
        let assembly = api::GetInlineAsm(signature, start, text.len(), list, clobbers.len(), 1, 0, 0, 0);
        api::BuildCall2(self, signature, assembly, ptr::null(), 0, UNNAMED);
    }

    /// Adds inline assembly that gives a 32-bit number, and has no inputs and no effects.
    pub fn pure_assembly(self, text: &str, constraint: &str) -> Value {
        let signature = api::IntTypeInContext(api::GetBuilderContext(self), 32).function(&[]);
        let [start, output] = [text, constraint].map(|text| text.as_ptr().cast());
        let assembly = api::GetInlineAsm(signature, start, text.len(), output, constraint.len(), 0, 0, 0, 0);
        let call = api::BuildCall2(self, signature, assembly, ptr::null(), 0, UNNAMED);
        // With no value, `memory` means `memory(none)`.
        ["memory", "nounwind", "willreturn"].into_iter().for_each(|attribute| call.add_attribute(attribute));
        call
    }

    pub fn call(self, function: Value, arguments: &[Value]) -> Value {
        api::BuildCall2(self, function.signature(), function, arguments.as_ptr(), arguments.len() as c_uint, UNNAMED)
    }
}
