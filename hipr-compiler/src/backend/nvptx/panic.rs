//! Gives each function one exit for all of its panics, so that a check that passes costs only a branch that is not
//! taken.

use std::collections::HashMap;

use crate::error::Result;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED};
use crate::passes::panic::REPORT;

/// Merges each function's calls of [`REPORT`] into one, whose arguments are phis, and marks [`REPORT`] to be inlined.
pub fn merge(module: Module) -> Result<()> {
    let Some(report) = module.function(REPORT) else { return Ok(()) };
    let context = module.context();
    let mut sites = HashMap::<_, Vec<Value>>::new();
    let builder = context.builder();
    // A check's failing side is left with only moves and a jump, so LLVM or ptxas would merge it into the hot path.
    // Each such side therefore gets a fence, which neither of them speculates.
    let text =
        r#"define void @hipr.cold() alwaysinline { call void asm sideeffect "fence.acq_rel.cta;", ""()  ret void }"#;
    module.link(module.sibling(text)?);
    let cold = module.function("hipr.cold").expect("it was just linked");
    cold.set_linkage(Linkage::Internal);
    module.calls_of(REPORT).into_iter().for_each(|call| sites.entry(call.parent_function()).or_default().push(call));
    for (function, calls) in module.functions().filter_map(|function| Some((function, sites.remove(&Some(function))?)))
    {
        let exit = api::AppendBasicBlockInContext(context, function, UNNAMED);
        let phi = |argument: &Value| api::BuildPhi(builder.at_end(exit), argument.ty(), UNNAMED);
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
            // ptxas keeps basic blocks in their order. Only with the failing side moved to the end can a check that
            // passes fall through.
            if block != function.basic_blocks().next().expect("a function has a block") {
                api::MoveBasicBlockBefore(block, exit);
            }
        }
    }
    report.remove_attribute("noinline");
    report.add_attribute("alwaysinline");
    report.set_linkage(Linkage::Internal);
    Ok(())
}
