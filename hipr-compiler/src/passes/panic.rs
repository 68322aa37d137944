//! Routes every panic to one cheap exit. The other half of this is `platform/panic.rs` in `hipr-kernels`.

use std::collections::HashMap;

use crate::Vendor;
use crate::error::Result;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED};

/// The function that every panic ends in. It calls the recorder with the launch's and the thread's own values.
const REPORT: &str = "hipr_panic";
/// The function that writes the panic record and ends the thread.
pub const RECORDER: &str = "hipr_panic_recorder";

/// The function that stays a call while kernels are optimised, so that each check costs them one small block.
pub fn exit(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Amd => RECORDER,
        Vendor::Nvidia => REPORT,
    }
}

/// Whether this names one of the functions that handle a panic.
pub fn is_handler(name: &str) -> bool {
    name.starts_with(REPORT)
}

/// Functions of `core` whose arguments would be lost in formatting, and those that take their place.
const REDIRECTS: [(&str, &str); 6] = [
    ("core::panicking::panic_bounds_check", "hipr_panic_index"),
    ("core::slice::index::slice_index_fail", "hipr_panic_range"),
    ("core::option::expect_failed", "hipr_panic_expect"),
    ("core::result::unwrap_failed", "hipr_panic_unwrap"),
    ("core::panicking::assert_failed_inner", "hipr_panic_assert"),
    ("core::panicking::panic_display::<&str>", "hipr_panic_display"),
];

/// Sends the calls of [`REDIRECTS`] to declarations of their replacements.
pub fn redirect(module: Module) {
    super::link::redirect(module, "4core", &REDIRECTS);
}

/// Stops the vendor's [`exit`] from being inlined.
pub fn keep_apart(module: Module, vendor: Vendor) {
    if let Some(exit) = module.function(exit(vendor)) {
        exit.remove_attribute("alwaysinline");
        exit.add_attribute("noinline");
    }
}

/// Leaves each function with at most one call of the report, ready to be inlined.
pub fn merge(module: Module) -> Result<()> {
    let Some(report) = module.function(REPORT) else { return Ok(()) };
    let (context, mut sites) = (module.context(), HashMap::<_, Vec<Value>>::new());
    let builder = context.builder();
    // Left with only moves and a jump, a check's block is merged into the hot path, by LLVM or by ptxas. A fence is
    // something that neither will speculate.
    let text =
        r#"define void @hipr.cold() alwaysinline { call void asm sideeffect "fence.acq_rel.cta;", ""()  ret void }"#;
    module.link(module.sibling(text)?);
    let cold = module.function("hipr.cold").expect("it was just linked");
    cold.set_linkage(Linkage::Internal);
    module.calls_of(REPORT).into_iter().for_each(|call| sites.entry(call.function()).or_default().push(call));
    for (function, calls) in module.functions().filter_map(|function| Some((function, sites.remove(&Some(function))?)))
    {
        let exit = api::AppendBasicBlockInContext(context, function, UNNAMED);
        let phi = |argument: &Value| api::BuildPhi(builder.at_end(exit), argument.kind(), UNNAMED);
        let phis: Vec<_> = calls[0].arguments().iter().map(phi).collect();
        builder.call(report, &phis);
        api::BuildUnreachable(builder);
        for call in calls {
            let block = api::GetInstructionParent(call);
            for (phi, argument) in phis.iter().zip(call.arguments()) {
                api::AddIncoming(*phi, &argument, &block, 1);
            }
            api::InstructionEraseFromParent(block.terminator());
            api::InstructionEraseFromParent(call);
            builder.at_end(block).call(cold, &[]);
            api::BuildBr(builder, exit);
            // ptxas keeps the order of blocks, so only this lets a check that passes fall through.
            if block != function.blocks().next().expect("a function has a block") {
                api::MoveBasicBlockBefore(block, exit);
            }
        }
    }
    report.remove_attribute("noinline");
    report.add_attribute("alwaysinline");
    report.set_linkage(Linkage::Internal);
    Ok(())
}
