//! Keeps the AMD back end from folding shifts into the operands of other instructions.

use crate::backend::workaround::Workaround;

pub const WORKAROUND: Workaround = Workaround::options("sdwa", &[c"-amdgpu-sdwa-peephole=false"]);
