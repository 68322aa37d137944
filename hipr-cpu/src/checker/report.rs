//! Words the checker's findings as error messages.

use hipr_kernels::abi::{HIDDEN_WORDS, Word};

use super::shadow::{Access, Fault};
use crate::place::block;
use crate::scheduler::Scheduler;
use crate::unwind::misuse;

/// What an access was to, for naming it in a report.
#[derive(Clone, Copy)]
pub enum Accessed {
    Element {
        address: usize,
        bytes: usize,
    },
    /// The handle of a surface, and the x, y and z of a texel in it.
    Texel(u64, [u32; 3]),
}

/// Fails the running block with a message that describes `fault`, which was found at `access`.
#[cold]
pub fn fault(scheduler: &Scheduler<'_>, target: Accessed, access: Access, fault: Fault) -> ! {
    let target = name(scheduler, target);
    let describe = |access: Access, [reads, writes]: [&str; 2]| {
        let kind = access.kind();
        let index = scheduler.job.index_of((access.thread / block().size) as usize);
        format!(
            "thread {} of block {index:?} {}{} it at {}",
            access.thread % block().size,
            if kind.is_atomic() { "atomically " } else { "" },
            if kind.writes() { writes } else { reads },
            access.site.expect("an access that is reported was made"),
        )
    };
    misuse(match fault {
        Fault::RacesWith(earlier) => {
            let reason = if earlier.kind().is_atomic() && access.kind().is_atomic() {
                "an atomic of `Scope::Block` is not atomic for other blocks"
            } else {
                "no barrier, or release and acquire, orders the two"
            };
            let (earlier, access) = (describe(earlier, ["read", "wrote"]), describe(access, ["reads", "writes"]));
            format!("race on {target}: {earlier}, and {access}; {reason}")
        }
        Fault::Unwritten => {
            format!("nothing has written {target}, in shared memory, yet {}", describe(access, ["reads", "updates"]))
        }
    })
}

/// Names an element or a texel by the kernel's parameter that holds it. An address is taken to be in the parameter with
/// the greatest start at or below it.
fn name(scheduler: &Scheduler<'_>, target: Accessed) -> String {
    let signature = scheduler.job.program.signature;
    let parameter = |index| signature.parameter_of_word(index);
    let words =
        |wanted: fn(Word) -> bool| (HIDDEN_WORDS..signature.word_count()).filter(move |&i| wanted(signature.word(i)));
    match target {
        Accessed::Element { address, bytes } => {
            let starts =
                words(|word| matches!(word, Word::Racy { .. } | Word::Shared { .. } | Word::SharedOffset { .. }));
            // SAFETY: the index is within the signature, and a word of these kinds is an address, so it has no padding.
            let starts = starts.map(|index| (unsafe { scheduler.word(index) } as usize, index));
            let (start, index) = starts.filter(|&(start, _)| start <= address).max().unwrap_or((0, HIDDEN_WORDS));
            format!("element {} of `{}`", (address - start) / bytes, parameter(index))
        }
        Accessed::Texel(handle, place) => {
            // SAFETY: the index is within the signature, and a surface's handle fills its word.
            let has_handle = |&index: &usize| unsafe { scheduler.word(index) } == handle;
            let index = words(|word| word == Word::Surface).find(has_handle);
            format!("texel {place:?} of `{}`", index.map_or("a surface", parameter))
        }
    }
}
