//! The one table of targets, and what sets the two vendors apart.

use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The variable that names the targets to build.
pub(crate) const TARGETS_VARIABLE: &str = "HIPR_TARGETS";

/// The maker of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Vendor {
    /// Runs code objects.
    Amd,
    /// Runs PTX.
    Nvidia,
}

/// How rustc and LLVM spell things for one vendor.
pub(crate) struct Dialect {
    pub triple: &'static str,
    /// The processor that rustc builds for. Nothing about it survives in an image.
    pub base_processor: &'static str,
    /// The back end's name in LLVM's initialisers.
    pub back_end: &'static str,
    pub kernel_convention: &'static str,
    pub stack_address_space: u32,
    /// The intrinsic for a thread's index in its block, less the axis.
    pub thread_index: &'static str,
    /// The intrinsic for a block's index in the grid, less the axis.
    pub block_index: &'static str,
    /// The intrinsic for a block's barrier, as kernels are written with it.
    pub barrier: &'static str,
    /// Options for LLVM, besides those that both vendors get.
    pub options: &'static [&'static std::ffi::CStr],
}

impl Vendor {
    /// Both vendors.
    pub const ALL: [Self; 2] = [Self::Amd, Self::Nvidia];

    /// `AMD` or `NVIDIA`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd => "AMD",
            Self::Nvidia => "NVIDIA",
        }
    }

    pub(crate) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Amd => &Dialect {
                triple: "amdgcn-amd-amdhsa",
                base_processor: "gfx900",
                back_end: "AMDGPU",
                kernel_convention: "amdgpu_kernel",
                stack_address_space: 5,
                thread_index: "llvm.amdgcn.workitem.id",
                block_index: "llvm.amdgcn.workgroup.id",
                barrier: "llvm.amdgcn.s.barrier",
                options: &[],
            },
            Self::Nvidia => &Dialect {
                triple: "nvptx64-nvidia-cuda",
                base_processor: "sm_75",
                back_end: "NVPTX",
                kernel_convention: "ptx_kernel",
                stack_address_space: 0,
                thread_index: "llvm.nvvm.read.ptx.sreg.tid",
                block_index: "llvm.nvvm.read.ptx.sreg.ctaid",
                barrier: "llvm.nvvm.barrier.cta.sync.all",
                // By default a short loop is unrolled only twice, and then marked so that ptxas leaves it.
                options: &[c"-unroll-partial-threshold=300"],
            },
        }
    }

    /// What an entry's definition says about its block, in LLVM IR.
    pub(crate) fn block_attributes(self, [x, y, z]: [u32; 3], min_blocks: u32) -> String {
        let registers = match self {
            _ if min_blocks == 0 => String::new(),
            // AMD counts the waves on each of four SIMDs. Those of 32 lanes have about twice the registers to share.
            Self::Amd => format!(r#""amdgpu-waves-per-eu"="{}""#, (min_blocks * x * y * z).div_ceil(4 * 64)),
            Self::Nvidia => format!(r#""nvvm.minctasm"="{min_blocks}""#),
        };
        match self {
            Self::Amd => format!(
                r#"{registers} "amdgpu-flat-work-group-size"="{size},{size}" "uniform-work-group-size"="true" !reqd_work_group_size !{{i32 {x}, i32 {y}, i32 {z}}}"#,
                size = x * y * z
            ),
            Self::Nvidia => format!(r#"{registers} "nvvm.reqntid"="{x},{y},{z}""#),
        }
    }
}

/// A processor that kernels can be built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// The name in `HIPR_TARGETS`, such as `gfx942` or `sm_75`.
    pub name: &'static str,
    /// Its maker.
    pub vendor: Vendor,
    /// Threads in a wave.
    pub wave_size: u32,
    /// Whether it is built when `HIPR_TARGETS` is unset.
    pub is_default: bool,
    /// LLVM's feature string. For PTX it names the oldest version that will do, which most drivers load.
    pub(crate) features: &'static str,
}

const fn amd(name: &'static str, wave_size: u32) -> Target {
    Target { name, vendor: Vendor::Amd, wave_size, is_default: false, features: "" }
}

const fn nvidia(name: &'static str, features: &'static str) -> Target {
    Target { name, vendor: Vendor::Nvidia, wave_size: 32, is_default: false, features }
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[
        amd("gfx900", 64),
        amd("gfx902", 64),
        amd("gfx904", 64),
        amd("gfx906", 64),
        amd("gfx908", 64),
        amd("gfx909", 64),
        amd("gfx90a", 64).by_default(),
        amd("gfx90c", 64),
        amd("gfx942", 64).by_default(),
        amd("gfx950", 64).by_default(),
        amd("gfx1010", 32),
        amd("gfx1011", 32),
        amd("gfx1012", 32),
        amd("gfx1013", 32),
        amd("gfx1030", 32).by_default(),
        amd("gfx1031", 32),
        amd("gfx1032", 32),
        amd("gfx1033", 32),
        amd("gfx1034", 32),
        amd("gfx1035", 32),
        amd("gfx1036", 32),
        amd("gfx1100", 32).by_default(),
        amd("gfx1101", 32),
        amd("gfx1102", 32),
        amd("gfx1103", 32),
        amd("gfx1150", 32),
        amd("gfx1151", 32),
        amd("gfx1152", 32),
        amd("gfx1153", 32),
        amd("gfx1200", 32),
        amd("gfx1201", 32).by_default(),
        nvidia("sm_70", "+ptx78"),
        nvidia("sm_75", "+ptx78").by_default(),
        nvidia("sm_80", "+ptx78"),
        nvidia("sm_86", "+ptx78"),
        nvidia("sm_89", "+ptx78"),
        nvidia("sm_90", "+ptx78"),
        nvidia("sm_100", "+ptx86"),
        nvidia("sm_120", "+ptx87"),
    ];

    const fn by_default(self) -> Self {
        Self { is_default: true, ..self }
    }

    /// The target of this name.
    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|target| target.name == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|target| target.name).collect();
            Error::new(format!("`{name}` in {TARGETS_VARIABLE} is not a target: choose from {}", known.join(", ")))
        })
    }

    /// The targets that a build has: those in `HIPR_TARGETS`, or else the defaults and this machine's GPUs.
    ///
    /// An empty `HIPR_TARGETS` selects none, which leaves only the CPU device.
    pub fn selected() -> Result<Vec<Self>> {
        let chosen = match env::var_os(TARGETS_VARIABLE) {
            Some(list) => Self::parse_list(&list.to_string_lossy())?,
            None => Self::ALL.iter().copied().filter(|target| target.is_default).chain(Self::installed()).collect(),
        };
        Ok(Self::ALL.iter().copied().filter(|target| chosen.contains(target)).collect())
    }

    fn parse_list(list: &str) -> Result<Vec<Self>> {
        list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Self::named).collect()
    }

    /// The AMD GPUs that the kernel driver lists. NVIDIA's need no search, since they compile the default PTX.
    fn installed() -> impl Iterator<Item = Self> {
        let nodes = fs::read_dir("/sys/class/kfd/kfd/topology/nodes").into_iter().flatten().flatten();
        nodes.filter_map(|node| Self::of_node(&fs::read_to_string(node.path().join("properties")).ok()?))
    }

    fn of_node(properties: &str) -> Option<Self> {
        let version: u32 =
            properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?.parse().ok()?;
        Self::named(&format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100)).ok()
    }

    /// The number that platform code compares: 0x90a for `gfx90a`, 75 for `sm_75`.
    pub(crate) fn processor(self) -> u32 {
        let radix = if self.vendor == Vendor::Amd { 16 } else { 10 };
        u32::from_str_radix(&self.name[3..], radix).expect("a name is three characters and a number")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn driver_versions_name_processors() {
        let name = |version: u32| {
            Target::of_node(&format!("simd_count 4\ngfx_target_version {version}\n")).map(|target| target.name)
        };
        assert_eq!([90_010, 90_402, 110_501].map(name), [Some("gfx90a"), Some("gfx942"), Some("gfx1151")]);
        assert_eq!(name(0), None, "the CPU's node");
    }

    #[test]
    fn lists_may_be_spaced_or_empty() {
        let targets = Target::parse_list(" gfx90a, sm_75,").unwrap();
        assert_eq!(targets.iter().map(|target| target.processor()).collect::<Vec<_>>(), [0x90a, 75]);
        assert_eq!(Target::parse_list("").unwrap(), []);
    }
}
