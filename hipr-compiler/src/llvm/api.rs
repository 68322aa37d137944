//! The part of LLVM's C interface that the helper uses, looked up at run time in the toolchain's library.
//!
//! The names are those of the `llvm-c` headers without their affixes: [`BuildAdd`] is `LLVMBuildAdd`, and [`Value`] is
//! `LLVMValueRef`.
//!
//! The functions are not marked `unsafe`, yet misuse can crash, since a handle is not tied to its owner's lifetime.
//! That is one reason why all of this runs only in the helper process.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "these are LLVM's names and signatures")]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::OnceLock;

use hipr_target::Vendor;
use libloading::Library;

use crate::error::{self, Context as _};
use crate::llvm::dialect::Dialect;

/// Declares a type for each kind of LLVM object. A handle is never null, so an `Option` of one has the layout of the C
/// pointer.
macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(NonNull<c_void>);
    )*};
}

handles!(Attribute, BasicBlock, Builder, Context, DiagnosticInfo, DisasmContext, Error, MemoryBuffer, Metadata, Module);
handles!(PassBuilderOptions, Target, TargetData, TargetMachine, Type, Use, Value);

/// A pointer to a C string, or to bytes whose length is passed in another argument.
pub type Text = *const c_char;

/// Declares a table of pointers to the listed C functions, and for each one a Rust function that calls it.
macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?;)*) => {
        struct Api {
            $($name: unsafe extern "C" fn($($type),*) $(-> $output)?,)*
        }

        impl Api {
            fn new(library: &'static Library) -> Result<Self, libloading::Error> {
                // SAFETY: each signature matches the one in llvm-c's headers. The library is never closed, so the
                // pointers stay valid.
                unsafe { Ok(Self { $($name: *library.get(concat!("LLVM", stringify!($name)).as_bytes())?,)* }) }
            }
        }

        $(pub fn $name($($argument: $type),*) $(-> $output)? {
            // SAFETY: the signature matches LLVM's, and only LLVM makes handles. The types do not enforce the rest:
            // this crate uses no handle after LLVM has freed it, and passes only valid pointers.
            unsafe { (API.get().expect("LLVM is open").$name)($($argument),*) }
        })*
    };
}

/// The functions of the library that [`open`] loaded.
static API: OnceLock<Api> = OnceLock::new();

/// Returns the major version of the open library, such as 22.
pub fn version() -> u32 {
    let mut major = 0;
    GetVersion(&mut major, &mut 0, &mut 0);
    major
}

/// Loads libLLVM from `path` and initialises the back end for one vendor. Every other function of this module panics
/// until this has been called.
pub fn open(path: &Path, vendor: Vendor) -> error::Result<()> {
    // SAFETY: loading runs the library's initialisers. This is the libLLVM that the toolchain's own rustc loads, so
    // they are as trusted as rustc.
    let library = &*Box::leak(Box::new(unsafe { Library::new(path) }.context("open", path)?));
    let api = Api::new(library).context("use", path)?;
    API.get_or_init(|| api);
    for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser", "Disassembler"] {
        let name = format!("LLVMInitialize{}{part}", Dialect::of(vendor).back_end);
        // SAFETY: every `LLVMInitialize*` function takes no arguments and returns nothing, as this type says.
        match unsafe { library.get::<extern "C" fn()>(name.as_bytes()) } {
            Ok(initialise) => initialise(),
            // PTX is text, so NVIDIA's back end has no assembler and no disassembler.
            Err(_) if vendor == Vendor::Nvidia && matches!(part, "AsmParser" | "Disassembler") => {}
            Err(cause) => return Err(cause).context(&format!("build for {} GPUs with", vendor.name()), path),
        }
    }
    Ok(())
}

functions! {
    fn ParseCommandLineOptions(count: c_int, options: *const Text, overview: Text);
    fn GetVersion(major: &mut c_uint, minor: &mut c_uint, patch: &mut c_uint);
    fn InstallFatalErrorHandler(handler: extern "C" fn(Text));
    fn ContextCreate() -> Context;
    fn ContextSetDiagnosticHandler(context: Context, handler: extern "C" fn(DiagnosticInfo, usize), data: usize);
    fn GetDiagInfoSeverity(diagnostic: DiagnosticInfo) -> c_int;
    fn GetDiagInfoDescription(diagnostic: DiagnosticInfo) -> Text;
    fn GetErrorMessage(error: Error) -> Text;

    fn CreateMemoryBufferWithMemoryRangeCopy(bytes: Text, len: usize, name: Text) -> MemoryBuffer;
    fn GetBufferStart(buffer: MemoryBuffer) -> Text;
    fn GetBufferSize(buffer: MemoryBuffer) -> usize;
    fn ParseIRInContext(
        context: Context, buffer: MemoryBuffer, module: &mut Option<Module>, message: &mut Text
    ) -> c_int;
    fn GetBitcodeModuleInContext2(context: Context, buffer: MemoryBuffer, module: &mut Option<Module>) -> c_int;
    fn WriteBitcodeToMemoryBuffer(module: Module) -> MemoryBuffer;
    fn SetModuleInlineAsm2(module: Module, text: Text, len: usize);
    fn PrintModuleToString(module: Module) -> Text;
    fn LinkModules2(into: Module, from: Module) -> c_int;
    fn VerifyModule(module: Module, action: c_int, message: &mut Text) -> c_int;
    fn GetModuleContext(module: Module) -> Context;
    fn GetModuleDataLayout(module: Module) -> TargetData;
    fn GetDataLayoutStr(module: Module) -> Text;
    fn GetTarget(module: Module) -> Text;
    fn AddModuleFlag(module: Module, behaviour: c_int, key: Text, len: usize, value: Metadata);

    fn GetFirstFunction(module: Module) -> Option<Value>;
    fn GetNextFunction(function: Value) -> Option<Value>;
    fn GetFirstGlobal(module: Module) -> Option<Value>;
    fn GetNextGlobal(variable: Value) -> Option<Value>;
    fn LookupIntrinsicID(name: Text, len: usize) -> c_uint;
    fn GetIntrinsicDeclaration(module: Module, id: c_uint, overloads: *const Type, count: usize) -> Value;
    fn GetNamedFunction(module: Module, name: Text) -> Option<Value>;
    fn AddFunction(module: Module, name: Text, function_type: Type) -> Value;
    fn AddGlobalInAddressSpace(module: Module, ty: Type, name: Text, address_space: c_uint) -> Value;
    fn GetPointerAddressSpace(pointer: Type) -> c_uint;
    fn SetInitializer(variable: Value, value: Value);
    fn SetExternallyInitialized(variable: Value, is_external: c_int);
    fn GetFirstBasicBlock(function: Value) -> Option<BasicBlock>;
    fn GetNextBasicBlock(block: BasicBlock) -> Option<BasicBlock>;
    fn GetFirstInstruction(block: BasicBlock) -> Option<Value>;
    fn GetNextInstruction(instruction: Value) -> Option<Value>;
    fn GetBasicBlockTerminator(block: BasicBlock) -> Value;
    fn GetNumSuccessors(terminator: Value) -> c_uint;
    fn GetSuccessor(terminator: Value, index: c_uint) -> BasicBlock;
    fn SetSuccessor(terminator: Value, index: c_uint, block: BasicBlock);
    fn BasicBlockAsValue(block: BasicBlock) -> Value;
    fn GetInstructionParent(instruction: Value) -> BasicBlock;
    fn GetBasicBlockParent(block: BasicBlock) -> Value;
    fn GetFirstUse(value: Value) -> Option<Use>;
    fn GetNextUse(used: Use) -> Option<Use>;
    fn GetUser(used: Use) -> Value;

    fn GetValueName2(value: Value, len: &mut usize) -> Text;
    fn SetValueName2(value: Value, name: Text, len: usize);
    fn GetGlobalParent(global: Value) -> Module;
    fn IsDeclaration(global: Value) -> c_int;
    fn IsGlobalConstant(variable: Value) -> c_int;
    fn GetInitializer(variable: Value) -> Option<Value>;
    fn GetLinkage(global: Value) -> c_int;
    fn SetLinkage(global: Value, linkage: c_int);
    fn SetVisibility(global: Value, visibility: c_int);
    fn SetComdat(global: Value, comdat: usize);
    fn GlobalGetValueType(global: Value) -> Type;
    fn CountParams(function: Value) -> c_uint;
    fn GetParam(function: Value, index: c_uint) -> Value;
    fn GetParamParent(parameter: Value) -> Value;
    fn ReplaceAllUsesWith(old: Value, new: Value);
    fn InstructionEraseFromParent(instruction: Value);
    fn GetInstructionOpcode(instruction: Value) -> c_int;
    fn GetOrdering(instruction: Value) -> c_int;
    fn SetOrdering(instruction: Value, ordering: c_int);
    fn GetCmpXchgSuccessOrdering(instruction: Value) -> c_int;
    fn GetAtomicSyncScopeID(instruction: Value) -> c_uint;
    fn GetSyncScopeID(context: Context, name: Text, len: usize) -> c_uint;
    fn GetNumOperands(value: Value) -> c_int;
    fn GetOperand(value: Value, index: c_uint) -> Value;
    fn SetOperand(value: Value, index: c_uint, operand: Value);
    fn GetIncomingBlock(phi: Value, index: c_uint) -> BasicBlock;
    fn GetCondition(branch: Value) -> Value;
    fn SetCondition(branch: Value, condition: Value);
    fn InstructionRemoveFromParent(instruction: Value);
    fn InstructionClone(instruction: Value) -> Value;
    fn GetCalledValue(call: Value) -> Value;
    fn GetInlineAsm(
        function_type: Type, text: Text, text_len: usize, constraints: Text, constraints_len: usize,
        has_side_effects: c_int,
        aligns_stack: c_int, dialect: c_int, can_unwind: c_int
    ) -> Value;
    fn GetInlineAsmAsmString(assembly: Value, len: &mut usize) -> Text;
    fn GetInlineAsmHasSideEffects(assembly: Value) -> c_int;
    fn GetAsString(constant: Value, len: &mut usize) -> Text;
    fn GetICmpPredicate(comparison: Value) -> c_int;
    fn GetFCmpPredicate(comparison: Value) -> c_int;
    fn SetAlignment(access: Value, bytes: c_uint);
    fn IsConstant(value: Value) -> c_int;
    fn IsAConstantFP(value: Value) -> Option<Value>;
    fn GetAggregateElement(constant: Value, index: c_uint) -> Option<Value>;
    fn ConstIntGetSExtValue(constant: Value) -> i64;
    fn ConstReal(ty: Type, value: f64) -> Value;
    fn ConstRealGetDouble(constant: Value, is_inexact: &mut c_int) -> f64;
    fn SetNSW(arithmetic: Value, has_no_signed_wrap: c_int);
    fn SetNUW(arithmetic: Value, has_no_unsigned_wrap: c_int);
    fn SetExact(division: Value, is_exact: c_int);
    fn GetNNeg(extension: Value) -> c_int;
    fn SetNNeg(extension: Value, is_not_negative: c_int);
    fn SetICmpSameSign(comparison: Value, has_same_sign: c_int);
    fn GEPSetNoWrapFlags(gep: Value, flags: c_uint);
    fn GetIsDisjoint(or: Value) -> c_int;
    fn GetVolatile(access: Value) -> c_int;
    fn IsAConstantInt(value: Value) -> Option<Value>;
    fn ConstIntGetZExtValue(constant: Value) -> u64;
    fn GetAlignment(value: Value) -> c_uint;
    fn GetConstOpcode(expression: Value) -> c_int;
    fn GetGEPSourceElementType(gep: Value) -> Type;
    fn IsInBounds(gep: Value) -> c_int;
    fn GetNUW(arithmetic: Value) -> c_int;
    fn GetNSW(arithmetic: Value) -> c_int;
    fn IsNull(value: Value) -> c_int;
    fn IsAConstantExpr(value: Value) -> Option<Value>;
    fn IsAGlobalVariable(value: Value) -> Option<Value>;
    fn IsAInstruction(value: Value) -> Option<Value>;
    fn IsAArgument(value: Value) -> Option<Value>;
    fn IsAFunction(value: Value) -> Option<Value>;
    fn IsAInlineAsm(value: Value) -> Option<Value>;
    fn IsAConstantStruct(value: Value) -> Option<Value>;
    fn IsAConstantDataSequential(value: Value) -> Option<Value>;

    fn TypeOf(value: Value) -> Type;
    fn GetTypeKind(ty: Type) -> c_int;
    fn GetVectorSize(vector: Type) -> c_uint;
    fn GetElementType(vector: Type) -> Type;
    fn GetIntTypeWidth(integer: Type) -> c_uint;
    fn SizeOfTypeInBits(layout: TargetData, ty: Type) -> u64;
    fn PrintTypeToString(ty: Type) -> Text;
    fn VectorType(element: Type, len: c_uint) -> Type;
    fn VoidTypeInContext(context: Context) -> Type;
    fn FloatTypeInContext(context: Context) -> Type;
    fn IntTypeInContext(context: Context, bits: c_uint) -> Type;
    fn PointerTypeInContext(context: Context, address_space: c_uint) -> Type;
    fn FunctionType(output: Type, parameters: *const Type, count: c_uint, is_variadic: c_int) -> Type;
    fn ABISizeOfType(layout: TargetData, ty: Type) -> u64;
    fn OffsetOfElement(layout: TargetData, structure: Type, index: c_uint) -> u64;
    fn StructGetTypeAtIndex(structure: Type, index: c_uint) -> Type;
    fn StoreSizeOfType(layout: TargetData, ty: Type) -> u64;
    fn ConstInt(ty: Type, value: u64, sign_extend: c_int) -> Value;
    fn ConstVector(elements: *const Value, len: c_uint) -> Value;
    fn ConstTrunc(constant: Value, ty: Type) -> Value;
    fn GetPoison(ty: Type) -> Value;
    fn ConstNull(ty: Type) -> Value;
    fn ConstAllOnes(ty: Type) -> Value;
    fn ValueAsMetadata(value: Value) -> Metadata;
    fn MetadataAsValue(context: Context, metadata: Metadata) -> Value;
    fn MDStringInContext2(context: Context, text: Text, len: usize) -> Metadata;
    fn MDNodeInContext2(context: Context, operands: *const Metadata, count: usize) -> Metadata;
    fn TemporaryMDNode(context: Context, operands: *const Metadata, count: usize) -> Metadata;
    fn MetadataReplaceAllUsesWith(temporary: Metadata, replacement: Metadata);
    fn GetMDKindIDInContext(context: Context, name: Text, len: c_uint) -> c_uint;
    fn GetMetadata(instruction: Value, kind: c_uint) -> Option<Value>;
    fn SetMetadata(instruction: Value, kind: c_uint, node: Option<Value>);
    fn GetMDString(string: Value, len: &mut c_uint) -> Text;
    fn GetTypeContext(ty: Type) -> Context;

    fn GetEnumAttributeKindForName(name: Text, len: usize) -> c_uint;
    fn CreateEnumAttribute(context: Context, kind: c_uint, value: u64) -> Attribute;
    fn CreateConstantRangeAttribute(context: Context, kind: c_uint, bits: c_uint, start: &u64, end: &u64) -> Attribute;
    fn AddTargetDependentFunctionAttr(function: Value, key: Text, value: Text);
    fn GetStringAttributeAtIndex(function: Value, index: c_uint, key: Text, len: c_uint) -> Option<Attribute>;
    fn GetStringAttributeValue(attribute: Attribute, len: &mut c_uint) -> Text;
    fn GetAttributeCountAtIndex(function: Value, index: c_uint) -> c_uint;
    fn GetAttributesAtIndex(function: Value, index: c_uint, attributes: *mut Option<Attribute>);
    fn GetCallSiteEnumAttribute(call: Value, index: c_uint, kind: c_uint) -> Option<Attribute>;
    fn GetEnumAttributeValue(attribute: Attribute) -> u64;
    fn GetEnumAttributeAtIndex(function: Value, index: c_uint, kind: c_uint) -> Option<Attribute>;
    fn AddAttributeAtIndex(function: Value, index: c_uint, attribute: Attribute);
    fn RemoveEnumAttributeAtIndex(function: Value, index: c_uint, kind: c_uint);
    fn RemoveStringAttributeAtIndex(function: Value, index: c_uint, key: Text, len: c_uint);
    fn AddCallSiteAttribute(call: Value, index: c_uint, attribute: Attribute);
    fn RemoveCallSiteEnumAttribute(call: Value, index: c_uint, kind: c_uint);

    fn CreateBuilderInContext(context: Context) -> Builder;
    fn AppendBasicBlockInContext(context: Context, function: Value, name: Text) -> BasicBlock;
    fn PositionBuilderBefore(builder: Builder, instruction: Value);
    fn PositionBuilderAtEnd(builder: Builder, block: BasicBlock);
    fn BuildCall2(
        builder: Builder, ty: Type, callee: Value, arguments: *const Value, count: c_uint, name: Text
    ) -> Value;
    fn GetBuilderContext(builder: Builder) -> Context;
    fn BuildFenceSyncScope(builder: Builder, ordering: c_int, scope: c_uint, name: Text) -> Value;
    fn BuildPhi(builder: Builder, ty: Type, name: Text) -> Value;
    fn AddIncoming(phi: Value, values: *const Value, blocks: *const BasicBlock, count: c_uint);
    fn BuildBr(builder: Builder, to: BasicBlock) -> Value;
    fn BuildCondBr(builder: Builder, condition: Value, yes: BasicBlock, no: BasicBlock) -> Value;
    fn MoveBasicBlockBefore(block: BasicBlock, next: BasicBlock);
    fn BuildAlloca(builder: Builder, ty: Type, name: Text) -> Value;
    fn BuildLoad2(builder: Builder, ty: Type, address: Value, name: Text) -> Value;
    fn BuildStore(builder: Builder, value: Value, address: Value) -> Value;
    fn BuildBinOp(builder: Builder, opcode: c_int, left: Value, right: Value, name: Text) -> Value;
    fn BuildCast(builder: Builder, opcode: c_int, value: Value, ty: Type, name: Text) -> Value;
    fn BuildAdd(builder: Builder, left: Value, right: Value, name: Text) -> Value;
    fn BuildSub(builder: Builder, left: Value, right: Value, name: Text) -> Value;
    fn BuildICmp(builder: Builder, predicate: c_int, left: Value, right: Value, name: Text) -> Value;
    fn BuildSelect(builder: Builder, condition: Value, yes: Value, no: Value, name: Text) -> Value;
    fn BuildInsertValue(builder: Builder, whole: Value, part: Value, index: c_uint, name: Text) -> Value;
    fn BuildAnd(builder: Builder, left: Value, right: Value, name: Text) -> Value;
    fn BuildLShr(builder: Builder, value: Value, amount: Value, name: Text) -> Value;
    fn BuildZExt(builder: Builder, value: Value, ty: Type, name: Text) -> Value;
    fn BuildXor(builder: Builder, left: Value, right: Value, name: Text) -> Value;
    fn BuildBitCast(builder: Builder, value: Value, ty: Type, name: Text) -> Value;
    fn BuildExtractElement(builder: Builder, vector: Value, index: Value, name: Text) -> Value;
    fn BuildInsertElement(builder: Builder, vector: Value, element: Value, index: Value, name: Text) -> Value;
    fn BuildGEP2(
        builder: Builder, element: Type, base: Value, indices: *const Value, count: c_uint, name: Text
    ) -> Value;
    fn BuildFreeze(builder: Builder, value: Value, name: Text) -> Value;
    fn BuildIntCast2(builder: Builder, value: Value, ty: Type, is_signed: c_int, name: Text) -> Value;
    fn BuildFNeg(builder: Builder, value: Value, name: Text) -> Value;
    fn BuildNot(builder: Builder, value: Value, name: Text) -> Value;
    fn InsertIntoBuilder(builder: Builder, instruction: Value);
    fn BuildUnreachable(builder: Builder) -> Value;
    fn BuildTrunc(builder: Builder, value: Value, ty: Type, name: Text) -> Value;
    fn BuildAddrSpaceCast(builder: Builder, value: Value, ty: Type, name: Text) -> Value;

    fn CreateDisasmCPU(
        triple: Text, cpu: Text, data: usize, tag: c_int, operand_callback: usize, symbol_callback: usize
    ) -> Option<DisasmContext>;
    fn DisasmInstruction(
        disassembler: DisasmContext, bytes: *const u8, len: u64, address: u64, text: *mut u8, room: usize
    ) -> usize;

    fn GetTargetFromTriple(triple: Text, target: &mut Option<Target>, message: &mut Text) -> c_int;
    fn CreateTargetMachine(
        target: Target, triple: Text, cpu: Text, features: Text, level: c_int, relocation: c_int, model: c_int
    ) -> TargetMachine;
    fn CreatePassBuilderOptions() -> PassBuilderOptions;
    fn PassBuilderOptionsSetSLPVectorization(options: PassBuilderOptions, is_on: c_int);
    fn PassBuilderOptionsSetLoopVectorization(options: PassBuilderOptions, is_on: c_int);
    fn PassBuilderOptionsSetLoopInterleaving(options: PassBuilderOptions, is_on: c_int);
    fn RunPasses(
        module: Module, passes: Text, machine: Option<TargetMachine>, options: PassBuilderOptions
    ) -> Option<Error>;
    fn TargetMachineEmitToMemoryBuffer(
        machine: TargetMachine, module: Module, is_object: c_int, message: &mut Text, buffer: &mut Option<MemoryBuffer>
    ) -> c_int;
}
