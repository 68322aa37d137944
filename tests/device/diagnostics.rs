//! Tests of assertions and other panics, `println!` and the clock, in kernels.

use std::env;
use std::process::Command;

use hipr::prelude::*;
use hipr::{DeviceKind, Error, Result};

#[hipr::module]
pub mod kernels {
    use hipr::prelude::*;

    /// The line of the `match` in [`fail`]. The arm for `form` is that many lines below it.
    pub const FIRST_LINE: u32 = line!() + 6;

    /// Panics in the thread of rank `culprit` alone, in the way that `form` selects.
    #[kernel]
    pub fn fail(form: u32, culprit: usize) {
        let fine = grid_rank() != culprit;
        match form {
            1 => assert!(fine),
            2 => assert!(fine, "not fine"),
            3 => assert_eq!(u8::from(fine), 1),
            4 => assert_ne!(grid_rank(), culprit, "the culprit"),
            5 if !fine => panic!("thread {} gave up", grid_rank()),
            6 => fine.then_some(()).unwrap(),
            7 => fine.then_some(()).expect("a reason"),
            8 => _ = u8::try_from(if fine { 0 } else { 300 }).unwrap(),
            9 if !fine => unreachable!(),
            10 if !fine => hipr::abort(),
            11 => debug_assert!(fine),
            12 if !fine => hipr::println!("{:.1$}", "", culprit << 16),
            _ => {}
        }
    }

    /// Passes one format string after another to `$print`, with values that depend on `$n`.
    macro_rules! formats {
        ($print:ident, $n:ident) => {
            let (x, width, word) = ($n as f32 / 8.0, $n as usize + 5, if $n < 0 { "" } else { "grüße, \"you\"" });
            $print!("");
            $print!("plain {{text}} that is longer than a word");
            $print!("{} {0:?} {1} {x} {name}", $n, -$n as i8, name = u128::MAX - $n as u128);
            $print!("[{0:5}] [{0:<5}] [{0:*^6}] [{0:é>+5}] [{0:05}] [{0:width$}] [{0:1$}]", $n, 2);
            $print!(
                "{0:x} {0:#X} {0:#o} {0:#012b} {1:e} {1} {2}",
                -$n as i8,
                i128::MIN + $n as i128,
                i64::MIN + $n as i64
            );
            $print!("{x:.1} {x:8.3} {x:+e} {x:E} {:.*} {:?} {}", 2, f64::from(x) / 3.0, x * 1e20, f32::NAN + x);
            $print!("{word} {word:?} [{word:-<20.4}] {0} {0:?} {1:>6}", 'λ', $n > 2);
            $print!(
                "{:?} {:.2?} {:02x?}",
                ($n, Some(x), None::<u8>),
                Vector2::new(x, -x),
                &[[1u8, 200]; 3][..$n as usize - 1]
            );
            $print!("{:#?} {} {:p}", [Some(($n, word))], f16::from_f32(x), core::ptr::without_provenance::<u8>(width));
            $print!("{0:x} {0:X} {0:b} {0:x?} {0:9.1} {1:b} {1:e} {2:X?}", f16::from_f32(x), bf16::from_f32(x), -$n);
            let संख्या = $n;
            $print!("a name with a combining mark: {संख्या}");
            $print!("{:_>4} {:^4}", "\u{10ffff}a", 'b');
        };
    }
    #[allow(unused_imports, reason = "only the host uses it")]
    pub(crate) use formats;

    #[kernel(block = 1)]
    pub fn print_formats(n: i32) {
        formats!(println, n);
    }

    #[kernel]
    pub fn print_ranks(round: u32, lines: u32, then_panic: bool) {
        for line in 0..lines {
            hipr::println!("round {round} thread {} line {line}", grid_rank());
        }
        assert!(!then_panic);
    }

    #[kernel(block = 1)]
    pub fn time(steps: u32, work: Cells<u32>, readings: Cells<u64>) {
        for reading in 0..readings.len() {
            readings.set(reading, hipr::clock());
            for _ in 0..steps {
                work.fetch_add(0, 1);
            }
        }
    }
}

#[test]
fn every_way_to_fail_is_reported_with_its_place() -> Result<()> {
    let gpu = Device::best()?;
    let messages = [
        "assertion failed: fine",
        "not fine",
        "assertion `left == right` failed",
        "assertion `left != right` failed: the culprit",
        "thread ",
        "called `Option::unwrap()` on a `None` value",
        "a reason",
        "called `Result::unwrap()` on an `Err` value",
        "internal error: entered unreachable code",
        "kernel aborted",
        "assertion failed: fine",
        "Formatting argument out of range",
    ];
    for (form, start) in (1..).zip(messages) {
        kernels::fail(form, usize::MAX).blocks(2).launch(&gpu)?;
        gpu.synchronize()?;
        kernels::fail(form, 256 + 70).blocks(2).launch(&gpu)?;
        match gpu.synchronize() {
            Ok(()) if form == 11 && !cfg!(debug_assertions) => {}
            Err(Error::KernelPanic { kernel, file, line, block, thread, message, .. }) => {
                assert_eq!((&*kernel, &*file, line), ("fail", file!(), kernels::FIRST_LINE + form));
                assert_eq!((block, thread), ([1, 0, 0], [70, 0, 0]), "form {form}");
                assert!(message.starts_with(start), "form {form} said {message:?} on {gpu}");
            }
            other => panic!("form {form} gave {other:?} on {gpu}"),
        }
    }
    Ok(())
}

/// Runs the calling test again in a child process, in which this calls `print`. Returns the child's standard output
/// from that call on, and its standard error.
fn printed(print: impl FnOnce(&Device) -> Result<()>) -> (String, String) {
    const CHILD: &str = "HIPR_TEST_PRINTS";
    const START: &str = "<output>";
    if env::var_os(CHILD).is_some() {
        print!("{START}");
        Device::best().and_then(|gpu| print(&gpu).and_then(|()| gpu.synchronize())).unwrap();
        std::process::exit(0);
    }
    let mut command = Command::new(env::current_exe().unwrap());
    // The variable needs a value. compute-sanitizer drops an empty one, and the child would then start its own child.
    let child = command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(CHILD, "1");
    let output = child.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{stderr}");
    (stdout.split_once(START).unwrap().1.to_owned(), stderr)
}

/// Parses what `print_ranks` printed into the round, thread and line number of each line.
fn ranks(text: &str) -> Vec<[usize; 3]> {
    let parse = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        ["round", round, "thread", thread, "line", line] => [round, thread, line].map(|word| word.parse().unwrap()),
        _ => panic!("the line {line:?} is not whole"),
    };
    text.lines().map(parse).collect()
}

#[test]
fn a_kernel_formats_as_the_host_does() {
    let (text, _) = printed(|gpu| kernels::print_formats(3).blocks(1).launch(gpu));
    let n = 3i32;
    let mut expected = String::new();
    macro_rules! append {
        ($($argument:tt)*) => { expected += &(format!($($argument)*) + "\n") };
    }
    kernels::formats!(append, n);
    assert_eq!(text, expected);
}

#[test]
fn lines_come_whole_and_in_order_from_launches_and_graphs() {
    let (text, warnings) = printed(|gpu| {
        let round = |stream: &Stream, round| kernels::print_ranks(round, 2, false).blocks(2).launch(stream);
        round(gpu, 0)?;
        gpu.record(|stream| round(stream, 1).and(round(stream, 2)))?.replay(gpu, ())?;
        // Together these launches print enough to wrap around the output's ring buffer.
        (3..10).try_for_each(|number| round(gpu, number).and(gpu.synchronize()))
    });
    let mut lines = ranks(&text);
    assert!(lines.is_sorted_by_key(|[round, ..]| *round), "launches are out of order");
    lines.sort_by_key(|&[round, thread, _]| (round, thread));
    assert!(lines.into_iter().eq((0..10 * 1024).map(|n| [n / 1024, n % 1024 / 2, n % 2])));
    assert_eq!(warnings, "");
}

#[test]
fn dropped_output_is_announced_and_printing_recovers() -> Result<()> {
    let (text, warnings) = printed(|gpu| {
        kernels::print_ranks(0, 32, false).blocks(1).launch(gpu)?;
        gpu.synchronize()?;
        kernels::print_ranks(1, 1, false).blocks(1).launch(gpu)
    });
    let count = |wanted| ranks(&text).into_iter().filter(|[round, ..]| *round == wanted).count();
    if Device::best()?.properties().kind == DeviceKind::Cpu {
        assert_eq!((count(0), &*warnings), (32 * 256, ""));
    } else {
        assert!((4000..32 * 256).contains(&count(0)), "{} lines came", count(0));
        assert!(warnings.starts_with("hipr: some of what `print_ranks` printed was dropped"), "{warnings}");
    }
    assert_eq!(count(1), 256);
    Ok(())
}

#[test]
fn what_was_printed_before_a_panic_is_kept() {
    let (text, _) = printed(|gpu| {
        kernels::print_ranks(0, 1, true).blocks(1).launch(gpu)?;
        assert!(matches!(gpu.synchronize(), Err(Error::KernelPanic { .. })));
        Ok(())
    });
    assert!(!ranks(&text).is_empty());
}

#[test]
fn the_clock_rises_as_a_thread_works() -> Result<()> {
    let gpu = Device::best()?;
    let mut readings = gpu.zeros(4)?;
    kernels::time(1000, &mut gpu.zeros(1)?, &mut readings).blocks(1).launch(&gpu)?;
    let readings = readings.to_vec()?;
    assert!(readings.is_sorted_by(|earlier, later| earlier < later), "{readings:?} on {gpu}");
    Ok(())
}
