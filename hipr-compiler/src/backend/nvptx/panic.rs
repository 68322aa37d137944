//! Gives each function one exit for all of its panics, so that a check which passes costs one branch not taken.

use std::collections::HashMap;

use crate::error::Result;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED};
use crate::passes::panic::REPORT;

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
