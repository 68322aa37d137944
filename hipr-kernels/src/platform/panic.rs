//! What a panic does on a GPU: write the launch's record, then end the thread.
//!
//! Nothing is formatted, which would take a stack. The compiler sends the functions of `core` whose
//! arguments are worth keeping to the `hipr_panic_*` functions here, which have the same signatures, with
//! the caller's location last. All of them end in [`report`].

use core::fmt::{Arguments, Debug};
use core::mem::transmute;
use core::panic::{Location, PanicInfo, PanicMessage};

use super::{Update, atomic_update, block_index, context, exit, thread_index, ticket};
use crate::abi::{Context, PANIC_RECORDS, PanicKind, PanicRecord};
use crate::{Ordering, Scope};

/// Stands for the length of a message that is a template of `core::fmt`, which marks its own end.
const TEMPLATE: usize = usize::MAX;

/// What goes before a message: nothing, or the words for each `core::panicking::AssertKind`.
const PREFIXES: [&str; 4] = [
    "",
    "assertion `left == right` failed",
    "assertion `left != right` failed",
    "assertion `left matches right` failed",
];

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    // SAFETY: a `PanicMessage` is a reference to the arguments, and nothing else.
    let message = unsafe { transmute::<PanicMessage<'_>, &Arguments<'_>>(info.message()) };
    // SAFETY: `core` gives every panic a location.
    formatted(0, *message, unsafe { info.location().unwrap_unchecked() })
}

#[unsafe(no_mangle)]
fn hipr_panic_index(index: usize, len: usize, location: &Location<'_>) -> ! {
    // SAFETY: these values are only numbers.
    unsafe { report(location, PanicKind::Index, index, len, 0) }
}

#[unsafe(no_mangle)]
fn hipr_panic_range(start: usize, end: usize, len: usize, location: &Location<'_>) -> ! {
    // SAFETY: these values are only numbers.
    unsafe { report(location, PanicKind::Range, start, end, len) }
}

#[unsafe(no_mangle)]
pub(super) fn hipr_panic_expect(message: &str, location: &Location<'_>) -> ! {
    // SAFETY: the address and the length are those of a string.
    unsafe { report(location, PanicKind::Message, message.as_ptr().expose_provenance(), message.len(), 0) }
}

#[unsafe(no_mangle)]
fn hipr_panic_unwrap(message: &str, _error: &dyn Debug, location: &Location<'_>) -> ! {
    hipr_panic_expect(message, location)
}

#[unsafe(no_mangle)]
fn hipr_panic_display(message: &&str, location: &Location<'_>) -> ! {
    hipr_panic_expect(message, location)
}

#[unsafe(no_mangle)]
fn hipr_panic_assert(
    kind: u8,
    _: &dyn Debug,
    _: &dyn Debug,
    message: Option<Arguments<'_>>,
    location: &Location<'_>,
) -> ! {
    let prefix = usize::from(kind) + 1;
    match message {
        Some(message) => formatted(prefix, message, location),
        // SAFETY: no text is read, and there is a prefix for each kind.
        None => unsafe { report(location, PanicKind::Message, 1, 0, prefix) },
    }
}

/// Reports that not all the threads of a group came to the barrier or the collective at `location`.
#[inline(always)]
pub(super) fn diverge(location: &Location<'_>) -> ! {
    // SAFETY: this kind has no values.
    unsafe { report(location, PanicKind::Divergence, 0, 0, 0) }
}

/// Reports the literal parts of a message. Its values go unused, so the code that would format them is removed.
fn formatted(prefix: usize, message: Arguments<'_>, location: &Location<'_>) -> ! {
    // SAFETY: `Arguments` is two pointers. The first is to the text if `as_str` gives it, or else to a template.
    let [text, _] = unsafe { transmute::<Arguments<'_>, [*const u8; 2]>(message) };
    let len = message.as_str().map_or(TEMPLATE, str::len);
    // SAFETY: as above.
    unsafe { report(location, PanicKind::Message, text.expose_provenance(), len, prefix) }
}

/// # Safety
///
/// For a message, the values are the address of its text, its length or [`TEMPLATE`], and an index in [`PREFIXES`].
#[unsafe(export_name = "hipr_panic")]
#[inline(never)]
#[cold]
unsafe extern "C" fn report(location: &Location<'_>, kind: PanicKind, first: usize, second: usize, third: usize) -> ! {
    let ([bx, by, bz], [tx, ty, tz]) = (block_index(), thread_index());
    // SAFETY: the context is the launch's, and the caller vouches for the rest.
    unsafe { record(context(), location, first, second, third, kind, ticket(), bx, by, bz, tx, ty, tz) }
}

/// Writes the record, if this is the launch's first panic, and ends the thread.
///
/// On AMD kernels jump here without a call, so this may use its arguments and nothing else: no index of the
/// thread, no stack, and no more registers than the compiler has kernels reserve. The 64-bit arguments
/// come first, since some processors want those in even registers.
///
/// # Safety
///
/// As [`report`], and `context` is that of the launch with this ticket.
#[unsafe(export_name = "hipr_panic_recorder")]
#[inline(never)]
#[cold]
#[allow(clippy::too_many_arguments, reason = "each is a register")]
unsafe extern "C" fn record(
    context: *mut Context,
    location: &Location<'_>,
    first: usize,
    second: usize,
    third: usize,
    kind: PanicKind,
    ticket: u32,
    bx: u32,
    by: u32,
    bz: u32,
    tx: u32,
    ty: u32,
    tz: u32,
) -> ! {
    let context = as_global(context.cast()).cast::<Context>();
    // SAFETY: the context and its records outlive the launch, and only the thread that wins the swap writes the record.
    unsafe {
        let earlier =
            atomic_update(Update::Swap, &raw mut (*context).panicked, ticket, Ordering::Relaxed, Scope::Device);
        if earlier != ticket {
            (*context).earlier_panics[ticket as usize % PANIC_RECORDS] = earlier;
            let record =
                &mut *as_global((*context).records.add(ticket as usize % PANIC_RECORDS).cast()).cast::<PanicRecord>();
            (record.kind, record.line) = (kind as u32, location.line());
            (record.block, record.thread) = ([bx, by, bz], [tx, ty, tz]);
            record.values = [first as u64, second as u64, third as u64];

            let (file, mut writer) = (location.file(), Writer::new(&mut record.file));
            let skipped = file.len().saturating_sub(writer.room.len());
            writer.copy(file.as_ptr().add(skipped), file.len() - skipped);
            record.file_len = writer.len;

            let mut writer = Writer::new(&mut record.message);
            if kind == PanicKind::Message {
                writer.message(PREFIXES.get_unchecked(third), core::ptr::with_exposed_provenance(first), second);
            }
            record.message_len = writer.len;
        }
    }
    // On AMD this ends the whole wave, so no lane may get here before the one that writes.
    exit()
}

llvm! {
    /// Tells LLVM that an address is not of shared memory or the stack.
    pub(super) safe fn as_global(address: *mut u8) -> *mut u8 = "ptr (ptr %address) {
        %bits = ptrtoint ptr %address to i64
        %global = inttoptr i64 %bits to ptr addrspace(1)
        %generic = addrspacecast ptr addrspace(1) %global to ptr
        ret ptr %generic
    }";
    /// A loop that is never unrolled or made a `memcpy`: every kernel has it, and hardly any runs it.
    fn copy_bytes(to: *mut u8, from: *const u8, len: u32) = r#"void (ptr %to, ptr %from, i32 %len) {
        start:
            %is_empty = icmp eq i32 %len, 0
            br i1 %is_empty, label %end, label %loop
        loop:
            %index = phi i32 [0, %start], [%next, %loop]
            %source = getelementptr inbounds nuw i8, ptr %from, i32 %index
            %target = getelementptr inbounds nuw i8, ptr %to, i32 %index
            %byte = load i8, ptr %source
            store atomic i8 %byte, ptr %target unordered, align 1
            %next = add nuw nsw i32 %index, 1
            %is_done = icmp eq i32 %next, %len
            br i1 %is_done, label %end, label %loop, !llvm.loop !0
        end:
            ret void
    }
    !0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}"#;
}

/// Fills a field of the record, and drops what does not fit.
struct Writer<'a> {
    room: &'a mut [u8],
    len: u32,
}

impl<'a> Writer<'a> {
    fn new(room: &'a mut [u8]) -> Self {
        Self { room, len: 0 }
    }

    /// # Safety
    ///
    /// `len` bytes at `text` are readable.
    unsafe fn copy(&mut self, text: *const u8, len: usize) {
        let len = len.min(self.room.len() - self.len as usize) as u32;
        // SAFETY: `len` was cut to the room that is left.
        unsafe { copy_bytes(self.room.as_mut_ptr().add(self.len as usize), text, len) };
        self.len += len;
    }

    /// # Safety
    ///
    /// `len` bytes at `text` are readable, or `len` is [`TEMPLATE`] and `text` points at one.
    unsafe fn message(&mut self, prefix: &str, mut text: *const u8, len: usize) {
        // SAFETY: this reads a template as `core::fmt::Arguments` describes it, up to the 0 that ends it.
        unsafe {
            if !prefix.is_empty() {
                self.copy(prefix.as_ptr(), prefix.len());
                self.copy(": ".as_ptr(), if len == 0 { 0 } else { 2 });
            }
            if len != TEMPLATE {
                return self.copy(text, len);
            }
            while *text != 0 {
                let (piece, len, step) = match usize::from(*text) {
                    len @ ..0x80 => (text.add(1), len, 1 + len),
                    0x80 => {
                        let len = usize::from(*text.add(1)) | usize::from(*text.add(2)) << 8;
                        (text.add(3), len, 3 + len)
                    }
                    // A placeholder, whose low bits say which of one 4-byte and three 2-byte fields follow.
                    fields => ("{}".as_ptr(), 2, 1 + 2 * ((fields & 1) + (fields & 0xf).count_ones() as usize)),
                };
                self.copy(piece, len);
                text = text.add(step);
            }
        }
    }
}
