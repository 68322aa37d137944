//! Checks that each GPU in the machine has a driver, and that this user may use it.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use hipr::Driver;

use super::Finding;

/// The layers of software between one vendor's GPU and hipr, with advice for when each layer is missing.
struct DriverStack {
    vendor: &'static str,
    /// The vendor's PCI identifier, as sysfs prints it.
    pci_vendor: &'static str,
    /// The device node that the vendor's kernel driver creates, relative to the root of the file system.
    node: &'static str,
    /// Whether the vendor's library also opens each GPU's render node, `/dev/dri/renderD*`.
    has_render_nodes: bool,
    library: &'static str,
    /// An environment variable that holds the library's path. If it is set, the user expects the library to work.
    variable: Option<&'static str>,
    open: fn() -> hipr::Result<Driver>,
    /// The advice for a GPU that has no device node.
    fix_node: &'static str,
    /// The advice for WSL, where the kernel driver is Windows' own.
    fix_in_wsl: &'static str,
    /// The advice for a library that does not load.
    fix_library: &'static str,
    /// The advice for a library that loads but finds no device.
    fix_no_device: &'static str,
}

/// The device node through which WSL offers every vendor's GPUs.
const WSL_NODE: &str = "dev/dxg";

const DRIVER_STACKS: [DriverStack; 2] = [
    DriverStack {
        vendor: "AMD",
        pci_vendor: "0x1002",
        node: "dev/kfd",
        has_render_nodes: true,
        library: "HIP",
        variable: Some("HIPR_HIP_LIBRARY"),
        open: Driver::hip,
        fix_node: "run `sudo modprobe amdgpu`, or start the container with `--device /dev/kfd --device /dev/dri`",
        fix_in_wsl: "install AMD's Adrenalin driver in Windows, and ROCm for WSL here",
        fix_library: "install ROCm's HIP runtime, 6.1 or later, or set HIPR_HIP_LIBRARY to its libamdhip64.so",
        fix_no_device: "check HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES, and that `rocminfo` lists the GPU",
    },
    DriverStack {
        vendor: "NVIDIA",
        pci_vendor: "0x10de",
        node: "dev/nvidiactl",
        has_render_nodes: false,
        library: "CUDA",
        variable: None,
        open: Driver::cuda,
        fix_node: "install NVIDIA's driver and run `nvidia-smi`, or start the container with `--gpus all`",
        fix_in_wsl: "install or update NVIDIA's driver in Windows, and none here",
        fix_library: "install the libcuda.so.1 that goes with the kernel's NVIDIA driver, and reboot after an update",
        fix_no_device: "check CUDA_VISIBLE_DEVICES, and that `nvidia-smi` lists the GPU",
    },
];

/// Checks each vendor's device nodes and library.
pub fn check() -> impl Iterator<Item = Finding> {
    DRIVER_STACKS.iter().flat_map(|stack| {
        let is_named = stack.variable.and_then(env::var_os).is_some_and(|path| !path.is_empty());
        stack.check(Path::new("/"), is_named, (stack.open)().map(|driver| driver.devices().len()))
    })
}

impl DriverStack {
    /// Diagnoses this vendor's layers on the system whose files are under `root`.
    ///
    /// `devices` is the number of devices that the library found, or its error. `is_named` says whether the user has
    /// set [`variable`](Self::variable).
    fn check(&self, root: &Path, is_named: bool, devices: hipr::Result<usize>) -> Vec<Finding> {
        let Self { vendor, library, .. } = self;
        let node = root.join(self.node);
        let mut findings = Vec::new();
        if node.exists() {
            let renders = children(&root.join("dev/dri"))
                .filter(|path| self.has_render_nodes && self.is_its_render_node(root, path));
            findings.extend([node].into_iter().chain(renders).map(|node| access(root, &node)));
        } else if root.join(WSL_NODE).exists() {
            // The PCI bus there shows no vendor's card, so only a library that finds a device shows that there is one.
            if !matches!(devices, Ok(1..)) {
                let cause = devices.map_or_else(|error| error.to_string(), |_| format!("{library} finds no device"));
                let advice = self.fix_in_wsl;
                return vec![Finding::Absent(format!("no {vendor} GPU in WSL ({cause}). If there is one, {advice}"))];
            }
            findings.push(access(root, &root.join(WSL_NODE)));
        } else if !matches!(devices, Ok(1..)) && !is_named {
            return vec![if children(&root.join("sys/bus/pci/devices")).any(|card| self.is_its_gpu(&card)) {
                Finding::problem(format!("there is an {vendor} GPU, but no {}", node.display()), self.fix_node)
            } else {
                Finding::Absent(format!("no {vendor} GPU"))
            }];
        }
        findings.push(match devices {
            Ok(0) => Finding::problem(format!("{library} loads, but finds no device"), self.fix_no_device),
            Ok(1) => Finding::Good(format!("{library} finds 1 device")),
            Ok(count) => Finding::Good(format!("{library} finds {count} devices")),
            Err(error) => Finding::problem(error, self.fix_library),
        });
        findings
    }

    /// Whether the PCI device whose sysfs folder is `card` is this vendor's, and is a display controller or an
    /// accelerator.
    fn is_its_gpu(&self, card: &Path) -> bool {
        let read = |name| fs::read_to_string(card.join(name)).unwrap_or_default();
        read("vendor").trim() == self.pci_vendor && matches!(read("class").get(..4), Some("0x03" | "0x12"))
    }

    /// Whether `node` is the render node of one of this vendor's GPUs.
    fn is_its_render_node(&self, root: &Path, node: &Path) -> bool {
        let name = node.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("renderD") && self.is_its_gpu(&root.join("sys/class/drm").join(&*name).join("device"))
    }
}

/// Checks that this user can open a device node for reading and writing.
fn access(root: &Path, node: &Path) -> Finding {
    match File::options().read(true).write(true).open(node) {
        Ok(_) => Finding::Good(format!("{} can be read and written", node.display())),
        Err(error) => refusal(root, node, &error),
    }
}

/// Describes a failure to open `node`. If joining the node's group would help, the advice names that group.
fn refusal(root: &Path, node: &Path, error: &io::Error) -> Finding {
    let group = node.metadata().ok().filter(|file| file.gid() != 0).map(|file| group_name(root, file.gid()));
    let fix = match group {
        Some(group) if error.kind() == io::ErrorKind::PermissionDenied => {
            format!("run `sudo usermod --append --groups {group} $USER` and log in again")
        }
        _ => "give this user or container access to it".to_owned(),
    };
    Finding::problem(format!("cannot open {}: {error}", node.display()), fix)
}

/// Returns the name of the group `id`, or else its number, which `usermod` also accepts.
fn group_name(root: &Path, id: u32) -> String {
    let groups = fs::read_to_string(root.join("etc/group")).unwrap_or_default();
    let id = id.to_string();
    let line = groups.lines().find(|line| line.split(':').nth(2) == Some(&id));
    line.and_then(|line| line.split(':').next()).unwrap_or(&id).to_owned()
}

/// Lists the paths in `folder`, sorted. A folder that cannot be read counts as empty.
fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut children: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    children.sort();
    children.into_iter()
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    const AMD: &DriverStack = &DRIVER_STACKS[0];
    const CARD: [(&str, &str); 2] =
        [("sys/bus/pci/devices/1/vendor", "0x1002\n"), ("sys/bus/pci/devices/1/class", "0x030000\n")];

    /// Makes a temporary root folder that holds these files, each given as its path and its text.
    fn system(files: &[(&str, &str)]) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    fn report(stack: &DriverStack, root: &TempDir, devices: hipr::Result<usize>) -> String {
        let lines: Vec<_> = stack.check(root.path(), false, devices).iter().map(Finding::to_string).collect();
        lines.join("\n")
    }

    fn missing() -> hipr::Result<usize> {
        Err(hipr::Error::NoDevice { name: "hip".into(), reason: "it was not found".into() })
    }

    #[test]
    fn a_missing_library_is_no_problem_without_a_gpu() {
        let sound_card = system(&[CARD[0], ("sys/bus/pci/devices/1/class", "0x040300\n")]);
        assert_eq!(report(AMD, &sound_card, missing()), "  -     no AMD GPU");
        assert_eq!(report(&DRIVER_STACKS[1], &system(&CARD), Ok(0)), "  -     no NVIDIA GPU");
    }

    #[test]
    fn the_lowest_missing_layer_is_the_one_to_fix() {
        assert!(report(AMD, &system(&CARD), missing()).contains("modprobe amdgpu"));
        let with_node = system(&[("dev/kfd", "")]);
        assert!(report(AMD, &with_node, missing()).contains("install ROCm"));
        assert!(report(AMD, &with_node, Ok(0)).contains("HIP_VISIBLE_DEVICES"));
        assert!(!report(AMD, &with_node, Ok(2)).contains("FAIL"));
    }

    #[test]
    fn in_wsl_the_node_is_dxg_and_the_kernel_driver_is_windows() {
        let wsl = system(&[("dev/dxg", "")]);
        let working = report(AMD, &wsl, Ok(1));
        assert!(working.contains("dev/dxg can be read") && working.contains("HIP finds 1 device"), "{working}");
        let lacking = report(AMD, &wsl, missing());
        assert!(lacking.contains("ROCm for WSL") && !lacking.contains("FAIL"), "{lacking}");
    }

    #[test]
    fn only_the_vendors_render_nodes_are_checked() {
        let root = system(&[
            ("dev/kfd", ""),
            ("dev/dri/renderD128", ""),
            ("dev/dri/renderD129", ""),
            ("sys/class/drm/renderD129/device/vendor", "0x1002\n"),
            ("sys/class/drm/renderD129/device/class", "0x120000\n"),
        ]);
        let report = report(AMD, &root, Ok(1));
        assert!(report.contains("renderD129") && !report.contains("renderD128"), "{report}");
    }

    #[test]
    fn groups_go_by_name_where_they_have_one() {
        let root = system(&[("etc/group", "video:x:44:\nrender:x:109:ann\n")]);
        assert_eq!([109, 7].map(|id| group_name(root.path(), id)), ["render", "7"]);
    }
}
