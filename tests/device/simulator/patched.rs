//! Tests that the simulator catches a compiler's mistakes. Each test patches one into a correct kernel's machine code.

use hipr::Result;
use hipr::sim::Gpu;
use hipr_sim::Line;
use object::{Object, ObjectSection};

use super::{PROCESSORS, is_built, objects, open};

const S_NOP: u32 = 0xbf80_0000;

/// A patchable copy of the code object that holds `kernel`. The kernel takes a pointer to 128 `u32`.
struct Patch {
    processor: &'static str,
    kernel: &'static str,
    bytes: Vec<u8>,
    lines: Vec<Line>,
    vector_registers: u32,
}

impl Patch {
    fn new(processor: &'static str, kernel: &'static str) -> Self {
        let mut objects = objects::embedded().iter().filter(|(_, object)| object.processor() == processor);
        let (bytes, object) = objects.find(|(_, object)| object.functions().any(|name| name == kernel)).unwrap();
        let vector_registers = object.kernels().iter().find(|found| found.name == kernel).unwrap().vector_registers;
        Self { processor, kernel, bytes: bytes.clone(), lines: object.disassemble(kernel).unwrap(), vector_registers }
    }

    /// Returns the index of the first instruction whose text contains one of `parts`.
    fn find(&self, parts: &[&str]) -> usize {
        self.lines.iter().position(|line| parts.iter().any(|part| line.text.contains(part))).unwrap()
    }

    /// Overwrites the code with `words`, starting at the instruction at `index`.
    fn write(&mut self, index: usize, words: &[u32]) {
        let file = object::File::parse(&*self.bytes).unwrap();
        let text = file.section_by_name(".text").unwrap();
        let offset = self.lines[index].address - text.address() as usize + text.file_range().unwrap().0 as usize;
        self.bytes[offset..][..4 * words.len()].copy_from_slice(bytemuck::cast_slice(words));
    }

    /// Replaces every wait after the instruction at `index` with `s_nop`.
    fn drop_waits_after(&mut self, index: usize) {
        for index in index + 1..self.lines.len() {
            if self.lines[index].text.starts_with("s_wait") {
                self.write(index, &[S_NOP]);
            }
        }
    }

    /// Returns the text by which a fault's message names the instruction at `index`.
    fn name(&self, index: usize) -> String {
        format!("`{}` at {:#x}", self.lines[index].text, self.lines[index].address)
    }

    /// Runs one block of 128 threads, and returns the fault that the simulator reported, if any.
    fn fault(&self) -> Result<Option<String>> {
        let (machine, gpu) = open(Gpu::new(self.processor))?;
        let mut words = gpu.zeros::<u32>(128)?;
        // SAFETY: patching keeps the file well formed, and the patched code runs only inside the simulator.
        let kernel = unsafe { gpu.load(&self.bytes) }?.kernel(self.kernel)?;
        // SAFETY: the kernel takes two hidden words that it does not use, a pointer to a `u32` for each thread, and at
        // most one more word, for its shared memory parameter.
        unsafe { kernel.grid(1, 128).value(0u64).value(1u64).writes(&mut words).value(0u64).launch(&gpu) }?;
        assert_eq!(gpu.synchronize().is_ok(), machine.faults().is_empty());
        Ok(machine.faults().pop())
    }

    /// Asserts that the kernel runs cleanly, and that it faults once the waits after the instruction at `in_flight` are
    /// removed. The message must contain `offender`, and `mistake` followed by the instruction in flight.
    fn expect_missing_wait(mut self, in_flight: usize, offender: &str, mistake: &str) -> Result<()> {
        assert_eq!(self.fault()?, None, "{}", self.processor);
        self.drop_waits_after(in_flight);
        let fault = self.fault()?.unwrap_or_else(|| panic!("{} has no fault", self.processor));
        let has_both = fault.contains(offender) && fault.contains(&format!("{mistake} {}: ", self.name(in_flight)));
        assert!(has_both, "{}: {fault}", self.processor);
        Ok(())
    }
}

fn built(processors: &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    processors.iter().copied().filter(|processor| is_built(processor))
}

#[test]
fn using_a_load_without_a_wait_is_a_fault() -> Result<()> {
    for processor in built(&PROCESSORS) {
        let patch = Patch::new(processor, "bare_toggle");
        let load = patch.find(&["global_load"]);
        patch.expect_missing_wait(load, ": `v_xor", "uses a register that is still to be written by")?;
    }
    Ok(())
}

#[test]
fn reaching_a_barrier_without_a_wait_is_a_fault() -> Result<()> {
    for processor in built(&PROCESSORS) {
        let patch = Patch::new(processor, "bare_exchange");
        let store = patch.find(&["ds_write", "ds_store"]);
        let barrier = patch.name(patch.find(&["s_barrier"]));
        patch.expect_missing_wait(store, &barrier, "lets other waves go on before the end of")?;
    }
    Ok(())
}

#[test]
fn publishing_before_a_write_back_has_ended_is_a_fault() -> Result<()> {
    for processor in built(&["gfx90a", "gfx942", "gfx950", "gfx1201"]) {
        let patch = Patch::new(processor, "bare_release");
        let write_back = patch.find(&["buffer_wbl2", "global_wb"]);
        patch.expect_missing_wait(write_back, ": `global_store", "can be seen before the end of")?;
    }
    Ok(())
}

#[test]
fn a_wide_shift_by_the_last_register_of_the_allocation_is_a_fault() -> Result<()> {
    const S_ENDPGM: u32 = 0xbf81_0000;
    // `v_lshlrev_b64 v[0:1], vAMOUNT, v[0:1]`
    let shift = |amount: u32| [0xd28f_0000, 0x0002_0100 | amount, S_ENDPGM];
    for processor in built(&["gfx90a", "gfx942", "gfx950"]) {
        let mut patch = Patch::new(processor, "bare_toggle");
        patch.write(0, &shift(0));
        assert_eq!(patch.fault()?, None);
        patch.write(0, &shift(patch.vector_registers.next_multiple_of(8) - 1));
        let fault = patch.fault()?.unwrap();
        assert!(fault.contains("`v_lshlrev_b64 v[0:1], v") && fault.ends_with("which hardware misreads"), "{fault}");
    }
    Ok(())
}
