//! What a panic does on a GPU: it writes the launch's panic record, and then ends the thread.
//!
//! Nothing is formatted, since that would need a stack. The compiler's `passes/panic.rs` redirects those panic
//! functions of `core` whose arguments are worth keeping to the `hipr_panic_*` functions here. These have the same
//! signatures, with the caller's location as the last parameter. All of them end in [`report`].
//!
//! What this file assumes about `core` is checked for each toolchain by the compiler's `probe.rs`.

use core::fmt::{Arguments, Debug};
use core::mem::transmute;
use core::panic::{Location, PanicInfo, PanicMessage};

use super::{Update, atomic_update, block_index, context, exit, thread_index, ticket};
use crate::abi::{Context, PANIC_RECORDS, PanicKind, PanicRecord};
use crate::{Ordering, Scope};

/// Passed in place of a message's length when the message is a `core::fmt` template, which has its own terminator.
const TEMPLATE: usize = usize::MAX;

/// The text that goes before a message: none at index 0, and then the text for each `core::panicking::AssertKind`.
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

/// Replaces `core`'s panic for an index out of bounds.
#[unsafe(no_mangle)]
fn hipr_panic_index(index: usize, len: usize, location: &Location<'_>) -> ! {
    // SAFETY: `report` reads through its values only for a `Message`, and this is an `Index`.
    unsafe { report(location, PanicKind::Index, index, len, 0) }
}

/// Replaces `core`'s panic for a range that does not fit a slice.
#[unsafe(no_mangle)]
fn hipr_panic_range(start: usize, end: usize, len: usize, location: &Location<'_>) -> ! {
    // SAFETY: `report` reads through its values only for a `Message`, and this is a `Range`.
    unsafe { report(location, PanicKind::Range, start, end, len) }
}

/// Reports a message that is a plain string, such as that of `Option::expect` or `Result::unwrap`.
#[unsafe(no_mangle)]
pub(super) fn hipr_panic_expect(message: &str, location: &Location<'_>) -> ! {
    // SAFETY: the address and the length are those of a string, and 0 is an index in `PREFIXES`.
    unsafe { report(location, PanicKind::Message, message.as_ptr().expose_provenance(), message.len(), 0) }
}

/// Replaces `core`'s panic for `assert_eq!` and the like. The two operands are left out.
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
        // SAFETY: the length is 0, so no text is read, and `PREFIXES` has an entry for each kind of assertion.
        None => unsafe { report(location, PanicKind::Message, 1, 0, prefix) },
    }
}

/// Reports that not all the threads of a group reached the barrier or the collective at `location`, and ends the
/// thread.
#[inline(always)]
pub(super) fn diverge(location: &Location<'_>) -> ! {
    // SAFETY: `report` reads through its values only for a `Message`, and this is a `Divergence`.
    unsafe { report(location, PanicKind::Divergence, 0, 0, 0) }
}

/// Reports the literal parts of a message, after `PREFIXES[prefix]`. The message's values go unused, so the code that
/// would format them is removed.
fn formatted(prefix: usize, message: Arguments<'_>, location: &Location<'_>) -> ! {
    // SAFETY: `Arguments` is two pointers. The first points to the text if `as_str` returns one, and otherwise to a
    // template.
    let [text, _] = unsafe { transmute::<Arguments<'_>, [*const u8; 2]>(message) };
    let len = message.as_str().map_or(TEMPLATE, str::len);
    // SAFETY: `text` points to `len` bytes, or to a template if `len` is `TEMPLATE`. Both callers pass an index in
    // `PREFIXES`.
    unsafe { report(location, PanicKind::Message, text.expose_provenance(), len, prefix) }
}

/// Passes a panic to [`record`], together with the launch's context and the thread's indices.
///
/// # Safety
///
/// If `kind` is `Message`, then `first` must be the address of its text, `second` its length or [`TEMPLATE`], and
/// `third` an index in [`PREFIXES`].
#[unsafe(export_name = "hipr_panic")]
#[inline(never)]
#[cold]
unsafe extern "C" fn report(location: &Location<'_>, kind: PanicKind, first: usize, second: usize, third: usize) -> ! {
    let [bx, by, bz] = block_index();
    let [tx, ty, tz] = thread_index();
    // SAFETY: the context and the ticket are this launch's, and the caller ensures that the values suit `kind`.
    unsafe { record(context(), location, first, second, third, kind, ticket(), bx, by, bz, tx, ty, tz) }
}

/// Writes the panic record, if this is the launch's first panic, and ends the thread.
///
/// On AMD, kernels jump here without a call, so this may use its arguments and nothing else: no thread index, no stack,
/// and no more registers than the compiler makes kernels reserve. The 64-bit arguments come first, since some
/// processors need those in even-numbered registers.
///
/// # Safety
///
/// `first`, `second` and `third` must be as [`report`] requires for `kind`, and `context` must be that of the launch
/// with this `ticket`.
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

            let file = location.file();
            let mut writer = Writer::new(&mut record.file);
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
    // On AMD this ends the whole wave, so no lane may get here before the lane that writes the record has finished.
    exit()
}

llvm! {
    /// Returns `address`, and tells LLVM that it is in global memory, not in shared memory or on the stack.
    pub(super) safe fn as_global(address: *mut u8) -> *mut u8 = "ptr (ptr %address) {
        %bits = ptrtoint ptr %address to i64
        %global = inttoptr i64 %bits to ptr addrspace(1)
        %generic = addrspacecast ptr addrspace(1) %global to ptr
        ret ptr %generic
    }";
    /// Copies `len` bytes in a loop that is never unrolled or turned into a `memcpy`. It must be small, since every
    /// kernel contains it and hardly any runs it.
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

/// Appends bytes to a text field of the panic record, and drops those that do not fit.
struct Writer<'a> {
    room: &'a mut [u8],
    len: u32,
}

impl<'a> Writer<'a> {
    fn new(room: &'a mut [u8]) -> Self {
        Self { room, len: 0 }
    }

    /// Appends the `len` bytes at `text`, or as many as fit.
    ///
    /// # Safety
    ///
    /// `len` bytes at `text` must be readable.
    unsafe fn copy(&mut self, text: *const u8, len: usize) {
        let len = len.min(self.room.len() - self.len as usize) as u32;
        // SAFETY: the caller ensures that the text is readable, and `len` has been limited to the room that is left.
        unsafe { copy_bytes(self.room.as_mut_ptr().add(self.len as usize), text, len) };
        self.len += len;
    }

    /// Appends `prefix` and a message. Each placeholder of a template is written as `{}`.
    ///
    /// # Safety
    ///
    /// Either `len` bytes at `text` must be readable, or `len` must be [`TEMPLATE`] and `text` must point to a
    /// template.
    unsafe fn message(&mut self, prefix: &str, mut text: *const u8, len: usize) {
        // SAFETY: the caller ensures that `text` is a string of `len` bytes or a template. A template is read as
        // `core::fmt::Arguments` documents it, up to the 0 that ends it.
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
