//! Tests of the code objects that this test program embeds, as the simulator and AMD's own parser read them.

use std::ffi::{CStr, CString, c_void};
use std::path::Path;
use std::sync::LazyLock;

use hipr::sim::{CodeObject, Gpu};
use hipr_suite::Random;
use hipr_target::Target;
use hipr_target::Vendor;
use libloading::Library;
use object::{Object, ObjectSection};

/// Returns each code object in this test program, as bytes and as parsed. Reports a skip if there are none.
pub fn embedded() -> &'static [(Vec<u8>, CodeObject)] {
    static OBJECTS: LazyLock<Vec<(Vec<u8>, CodeObject)>> = LazyLock::new(|| {
        let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        let program = object::File::parse(&*program).unwrap().section_by_name(".rodata").unwrap().data().unwrap();
        let images = hipr_suite::embedded_images(program).filter(|image| image.target.vendor() == Vendor::Amd);
        let codes = images.map(|image| image.code);
        codes.map(|code| (code.to_vec(), CodeObject::parse(code).unwrap())).collect()
    });
    assert!(!OBJECTS.is_empty() || option_env!("HIPR_TARGETS").is_some());
    if OBJECTS.is_empty() {
        hipr_suite::skip("the tests were built for no AMD GPU");
    }
    &OBJECTS
}

/// The host passes the driver a pointer to each 8-byte word of the arguments in turn, so the metadata must list one
/// argument for each word.
#[test]
fn every_kernel_takes_its_arguments_as_consecutive_words() {
    for kernel in embedded().iter().flat_map(|(_, object)| object.kernels()) {
        let explicit = kernel.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        for (index, argument) in explicit.enumerate() {
            assert_eq!((argument.offset, argument.size), (8 * index, 8), "{}", kernel.name);
        }
    }
}

#[test]
fn every_kernel_is_built_for_the_waves_that_its_gpu_reports() -> hipr::Result<()> {
    for (_, object) in embedded() {
        let runs_it = |gpu: &&Target| Target::that_run_on(gpu.name).any(|target| target.name == object.processor());
        let (_machine, gpu) = super::open(Gpu::new(Target::ALL.iter().find(runs_it).unwrap().name))?;
        for kernel in object.kernels() {
            assert_eq!(kernel.wave_size, gpu.properties().wave_size, "{} on {}", kernel.name, object.processor());
        }
    }
    Ok(())
}

/// Tests the `dual_issue` workaround. The simulator models no pipeline and cannot show the fault, so this inspects the
/// disassembly.
#[test]
fn no_dual_instruction_on_gfx11_reads_a_fresh_result_beside_a_register_of_the_same_parity() {
    let registers = |text: &str| -> Vec<Option<u32>> {
        text.split([' ', ','])
            .filter(|word| !word.is_empty())
            .skip(1)
            .map(|word| word.strip_prefix('v')?.parse().ok())
            .collect()
    };
    if !embedded().iter().any(|(_, object)| object.processor().starts_with("gfx11")) {
        return hipr_suite::skip("the tests were built for no gfx11 GPU");
    }
    for (_, object) in embedded().iter().filter(|(_, object)| object.processor().starts_with("gfx11")) {
        for name in object.functions() {
            let lines = object.disassemble(name).unwrap();
            let vector: Vec<_> = lines.iter().map(|line| &*line.text).filter(|text| text.starts_with("v_")).collect();
            for &[before, text] in vector.array_windows() {
                let Some((x, y)) = text.split_once(" :: ") else { continue };
                let written: Vec<_> = before.split(" :: ").filter_map(|half| *registers(half).first()?).collect();
                let sources = registers(x).into_iter().zip(registers(y)).skip(1).take(2);
                for (x, y) in sources.filter_map(|(x, y)| x.zip(y)) {
                    let is_fresh = written.contains(&x) || written.contains(&y);
                    assert!(!is_fresh || x % 2 != y % 2, "`{text}` after `{before}` in {name}");
                }
            }
        }
    }
}

#[test]
fn a_damaged_object_is_an_error_and_never_a_panic() {
    let Some((bytes, _)) = embedded().iter().min_by_key(|(bytes, _)| bytes.len()) else {
        return hipr_suite::skip("the tests were built for no AMD GPU");
    };
    let mut random = Random::new(1);
    for _ in 0..300 {
        assert!(CodeObject::parse(&bytes[..random.below(bytes.len())]).is_err());
        let mut damaged = bytes.clone();
        for _ in 0..8 {
            damaged[random.below(bytes.len())] ^= 1 << random.below(8);
        }
        if let Ok(object) = CodeObject::parse(&damaged) {
            assert!(object.kernels().iter().all(|kernel| matches!(kernel.wave_size, 32 | 64)));
        }
    }
}

/// AMD's code object manager (comgr), through which HIP reads what it loads. Its handles are all 64-bit numbers.
struct Comgr(Library);

impl Comgr {
    /// Calls `amd_comgr_{function}`, and returns its status. Its parameters must all be numbers or pointers. A function
    /// with fewer than three ignores the spare arguments.
    fn call(&self, function: &str, arguments: [usize; 3]) -> u32 {
        type Function = unsafe extern "C" fn(usize, usize, usize) -> u32;
        // SAFETY: each caller in this file passes the arguments that `amd_comgr.h` declares for the function.
        unsafe {
            self.0.get::<Function>(format!("amd_comgr_{function}").as_bytes()).unwrap()(
                arguments[0],
                arguments[1],
                arguments[2],
            )
        }
    }

    /// Calls a function whose last parameter points to its result, and returns that result. Panics if the call fails.
    fn get(&self, function: &str, arguments: &[usize]) -> usize {
        let mut all = [0; 3];
        let mut result = 0usize;
        all[..arguments.len()].copy_from_slice(arguments);
        all[arguments.len()] = address(&raw mut result);
        assert_eq!(self.call(function, all), 0, "{function}");
        result
    }

    /// Calls a function that returns a string, once for the length and once for the text.
    fn text(&self, function: &str, handle: usize) -> Option<String> {
        let mut bytes = vec![0u8; self.get(function, &[handle]).max(1)];
        let status = self.call(function, [handle, address(&mut bytes.len()), address(bytes.as_mut_ptr())]);
        (status == 0).then(|| CStr::from_bytes_until_nul(&bytes).unwrap().to_string_lossy().into_owned())
    }

    fn child(&self, node: usize, key: &str) -> usize {
        let key = CString::new(key).unwrap();
        self.get("metadata_lookup", &[node, address(key.as_ptr().cast_mut())])
    }

    fn value(&self, node: usize, key: &str) -> String {
        self.text("get_metadata_string", self.child(node, key)).unwrap()
    }

    fn list(&self, node: usize, key: &str) -> Vec<usize> {
        let list = self.child(node, key);
        (0..self.get("get_metadata_list_size", &[list]))
            .map(|index| self.get("index_list_metadata", &[list, index]))
            .collect()
    }
}

fn address<T>(pointer: *mut T) -> usize {
    pointer.cast::<c_void>().expose_provenance()
}

#[test]
fn comgr_reads_the_same_kernels_and_arguments() {
    const EXECUTABLE: usize = 8;
    let Some(rocm) = std::env::var_os("ROCM_PATH").filter(|path| !path.is_empty()) else {
        return hipr_suite::skip("ROCM_PATH is not set");
    };
    // SAFETY: the library is AMD's comgr from the user's ROCm installation, whose initialisers are trusted.
    let comgr = Comgr(unsafe { Library::new(Path::new(&rocm).join("lib/libamd_comgr.so")) }.unwrap());
    for (bytes, object) in embedded() {
        let data = comgr.get("create_data", &[EXECUTABLE]);
        assert_eq!(comgr.call("set_data", [data, bytes.len(), address(bytes.as_ptr().cast_mut())]), 0);
        // The comgr of ROCm 6.3 is older than gfx950.
        if object.processor() != "gfx950" {
            let name = comgr.text("get_data_isa_name", data);
            assert_eq!(name, Some(format!("amdgcn-amd-amdhsa--{}", object.processor())));
        }
        let kernels = comgr.list(comgr.get("get_data_metadata", &[data]), "amdhsa.kernels");
        assert_eq!(kernels.len(), object.kernels().len());
        for (node, kernel) in kernels.into_iter().zip(object.kernels()) {
            let theirs = [".name", ".wavefront_size", ".group_segment_fixed_size"].map(|key| comgr.value(node, key));
            assert_eq!(theirs, [kernel.name.clone(), kernel.wave_size.to_string(), kernel.shared_bytes.to_string()]);
            let theirs = comgr
                .list(node, ".args")
                .into_iter()
                .map(|node| [".value_kind", ".offset", ".size"].map(|key| comgr.value(node, key)));
            let ours =
                kernel.arguments.iter().map(|ours| [ours.kind.clone(), ours.offset.to_string(), ours.size.to_string()]);
            assert!(theirs.eq(ours), "{}", kernel.name);
        }
    }
    // Never unload the library, since its threads and exit handlers outlive any use of it.
    std::mem::forget(comgr);
}
