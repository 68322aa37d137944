//! The checker's findings in words.

use hipr_kernels::abi::{HIDDEN_WORDS, Word};

use super::shadow::{Access, Fault};
use crate::place::block;
use crate::scheduler::Scheduler;
use crate::unwind::misuse;

/// What an access reached.
#[derive(Clone, Copy)]
pub enum Target {
    Element {
        address: usize,
        bytes: usize,
    },
    /// The surface's handle, and a place in it.
    Texel(u64, [u32; 3]),
}

#[cold]
pub fn fault(scheduler: &Scheduler<'_>, target: Target, access: Access, fault: Fault) -> ! {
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

/// An address is in the last parameter that starts at or below it.
fn name(scheduler: &Scheduler<'_>, target: Target) -> String {
    let signature = scheduler.job.program.signature;
    let parameter = |index| signature.parameter_of_word(index);
    let words =
        |wanted: fn(Word) -> bool| (HIDDEN_WORDS..signature.word_count()).filter(move |&i| wanted(signature.word(i)));
    match target {
        Target::Element { address, bytes } => {
            let starts =
                words(|word| matches!(word, Word::Racy { .. } | Word::Shared { .. } | Word::SharedOffset { .. }));
            // SAFETY: words of those kinds are addresses.
            let starts = starts.map(|index| (unsafe { scheduler.word(index) } as usize, index));
            let (start, index) = starts.filter(|&(start, _)| start <= address).max().unwrap_or((0, HIDDEN_WORDS));
            format!("element {} of `{}`", (address - start) / bytes, parameter(index))
        }
        Target::Texel(handle, place) => {
            // SAFETY: a handle fills its word.
            let is_it = |&index: &usize| unsafe { scheduler.word(index) } == handle;
            let index = words(|word| word == Word::Surface).find(is_it);
            format!("texel {place:?} of `{}`", index.map_or("a surface", parameter))
        }
    }
}
