//! Tests of kernels that macros write, and of `cfg`s that reach a module from a macro or an included file, where its
//! attribute cannot see them. Expected values are literals.

use hipr::prelude::*;

/// Launches one block of a kernel that takes one value and an output, and evaluates to the `u32` that it stored.
macro_rules! run {
    ($kernel:path, $input:expr) => {{
        let gpu = Device::best()?;
        let mut out = gpu.zeros::<u32>(1)?;
        $kernel($input, &mut out).blocks(1).launch(&gpu)?;
        out.to_vec()?[0]
    }};
}

macro_rules! scaled {
    ($name:ident, |$x:ident| $body:expr) => {
        #[kernel(block = 1)]
        fn $name(a: u32, out: Cells<u32>) {
            let $x = 2;
            out.set(0, a * $body);
        }
    };
}
scaled!(thrice, |a| a + 1);

#[test]
fn a_macros_variable_is_not_its_callers() -> hipr::Result<()> {
    assert_eq!(run!(thrice, 10), 30);
    Ok(())
}

/// Each expansion adds its own variable named `digit`. The last expansion writes a module that uses them all.
macro_rules! digits {
    ($($name:ident = $value:literal)*; $next:literal $($rest:literal)*) => {
        digits!($($name = $value)* digit = $next; $($rest)*);
    };
    ($($name:ident = $value:literal)*;) => {
        #[hipr::module]
        mod nested {
            #[hipr::kernel(block = 1)]
            pub fn append(digit: u32, out: hipr::Cells<u32>) {
                $(let $name = $value;)*
                macro_rules! first {
                    () => { digit };
                }
                out.set(0, [$($name),*].into_iter().fold(first!(), |number, digit| number * 10 + digit));
            }
        }
    };
}
digits!(; 1 2 3);

#[test]
fn each_of_several_nested_expansions_has_its_own_variables() -> hipr::Result<()> {
    assert_eq!(run!(nested::append, 9), 9123);
    Ok(())
}

macro_rules! counted {
    ($name:ident, $label:lifetime, $leave:stmt) => {
        #[kernel(block = 1)]
        fn $name(rounds: u32, out: Cells<u32>) {
            $label: for _ in 0..rounds {
                'rounds: for step in 0..2 {
                    if step > rounds {
                        continue 'rounds;
                    }
                    out.fetch_add(0, 1);
                    if out.get(0) == 3 {
                        $leave
                    }
                }
            }
        }
    };
}
counted!(three_steps, 'rounds, break 'rounds);

#[test]
fn a_macros_label_is_not_its_callers() -> hipr::Result<()> {
    assert_eq!(run!(three_steps, 5), 3);
    Ok(())
}

macro_rules! checked {
    ($name:ident, $input:ident, $message:literal) => {
        #[kernel(block = 1)]
        fn $name($input: u32, out: Cells<u32>) {
            // A float has no `LowerHex`, so the caller's format string would not compile if it captured this variable.
            let value = 7.0;
            assert!($input > 0, $message);
            out.set(0, value as u32 + $input);
        }
    };
}
checked!(add_seven, value, "{value:x} is too small");

#[test]
fn a_format_string_finds_its_callers_variable() -> hipr::Result<()> {
    assert_eq!(run!(add_seven, 5), 12);
    Ok(())
}

macro_rules! documented {
    ($(#[$doc:meta])* $option:meta) => {
        #[hipr::module]
        mod documented {
            $(#[$doc])*
            #[hipr::kernel($option)]
            pub fn threads(extra: u32, out: hipr::Cells<u32>) {
                out.fetch_add(0, 1 + extra);
            }
        }
    };
}
documented! {
    /// Counts its threads.
    block = 3
}

#[test]
fn a_macro_can_pass_on_attributes_and_options() -> hipr::Result<()> {
    assert_eq!(run!(documented::threads, 1), 6);
    Ok(())
}

#[hipr::module]
mod hidden_cfgs {
    use hipr::prelude::*;

    include!("steps.in");

    macro_rules! constant {
        ($name:ident($($predicate:tt)*), $value:expr) => {
            #[$name($($predicate)*)]
            const WIDTH: u32 = $value;
        };
    }
    constant!(cfg(target_os = "linux"), 8);
    constant!(cfg(not(target_os = "linux")), 1);

    #[kernel(block = 1)]
    pub fn step(step: Step, out: Cells<u32>) {
        out.set(0, apply(step, WIDTH));
    }
}

#[test]
fn a_cfg_from_an_included_file_or_a_macro_has_the_hosts_value() -> hipr::Result<()> {
    use hidden_cfgs::Step;
    let results = [run!(hidden_cfgs::step, Step::Keep), run!(hidden_cfgs::step, Step::Double)];
    assert_eq!(results, [108, 116]);
    Ok(())
}

#[hipr::module]
mod extended {
    use hipr::prelude::*;

    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Ball(pub u32);

    pub trait Shape {
        fn size(&self) -> u32;
    }

    impl Shape for Ball {
        fn size(&self) -> u32 {
            self.0
        }
    }

    #[kernel(block = 1)]
    pub fn size(ball: Ball, out: Cells<u32>) {
        out.set(0, ball.size());
    }
}

impl extended::Ball {
    fn of_diameter(diameter: u32) -> Self {
        Self(diameter / 2)
    }
}

impl std::fmt::Display for extended::Ball {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "ball {}", self.0)
    }
}

#[test]
fn impls_outside_a_module_are_allowed_if_they_change_nothing_in_it() -> hipr::Result<()> {
    let ball = extended::Ball::of_diameter(6);
    assert_eq!((run!(extended::size, ball), &*ball.to_string()), (3, "ball 3"));
    Ok(())
}

#[test]
fn a_module_may_lie_in_a_closure_be_named_by_a_keyword_and_hold_async_code() -> hipr::Result<()> {
    let run = || -> hipr::Result<u32> {
        #[hipr::module]
        mod r#type {
            struct Counted<'a>(hipr::Cells<'a, u32>);

            impl Drop for Counted<'_> {
                fn drop(&mut self) {
                    self.0.fetch_add(0, 1);
                }
            }

            #[hipr::kernel(block = 1)]
            pub fn count(start: u32, out: hipr::Cells<u32>) {
                out.set(0, start * c"x".count_bytes() as u32);
                let counted = Counted(out);
                drop(async move { drop(async { counted }.await) });
            }
        }
        Ok(run!(r#type::count, 4))
    };
    assert_eq!(run()?, 5);
    Ok(())
}

macro_rules! fragments {
    ($name:ident, $type:ty, $low:literal, $range:expr, $size:path) => {
        #[kernel(block = 1)]
        fn $name(a: u32, out: Cells<u32>) {
            fn magnitude<const N: i32>() -> u32 {
                N.unsigned_abs()
            }
            let mut digits = u32::from(a as $type << 1) * 10 + u32::from(matches!(-(a as i32), $low..=0));
            for digit in $range {
                digits = digits * 10 + digit;
            }
            out.set(0, (digits * 10 + magnitude::<$low>()) * 10 + $size() as u32);
        }
    };
}
fragments!(spell, u8, -3, core::ops::Range { start: 5, end: 7 }, size_of<u64>);

#[test]
fn a_fragment_stays_whole_beside_any_token() -> hipr::Result<()> {
    assert_eq!(run!(spell, 2), 415_638);
    Ok(())
}

/// Writes one body twice, as a plain host function and as a kernel, so that a test can compare their results.
macro_rules! both {
    ($name:ident($a:ident) $body:tt) => {
        #[allow(unused, clippy::all)]
        mod $name {
            pub fn plain($a: u32) -> u32 $body

            #[hipr::kernel(block = 1)]
            pub fn kernel(a: u32, out: hipr::Cells<u32>) {
                fn compute($a: u32) -> u32 $body
                out.set(0, compute(a));
            }
        }
    };
}

macro_rules! expressions {
    ($a:ident, $named:ident; $field:expr, $leave:expr, $holds:expr, $size:path) => {
        both!(expressions($a) {
            struct Named<F> { get: F }
            impl<F> Named<F> {
                fn get(&self, x: u32) -> u32 { x }
            }
            let $named = Named { get: |x: u32| x * 2 };
            let leave = || -> u32 { $leave as u32 + 1 };
            let size = $size;
            if $holds { $field($a) * 100 + leave() * 10 + size() as u32 } else { 0 }
        });
    };
}
expressions!(a, named; named.get, return 3, Named { get: () }.get(a) > 0, size_of<u16>);

macro_rules! patterns_and_statements {
    ($a:ident; $rest:pat, $copy:pat, $either:pat, $($statement:stmt);* => $total:expr) => {
        both!(patterns_and_statements($a) {
            let [first, $rest] = [($a, 1), (2, 3), (4, 5)][..] else { return 0 };
            let &$copy = &first.0;
            let Some(whole @ $either) = Some(Err::<u32, u32>(4)) else { return 1 };
            $($statement)*
            if $a == 0 { return 2 }
            $total + whole.unwrap_err()
        });
    };
}
patterns_and_statements!(a; .., mut n, Ok(ref m) | Err(ref m), let b = n + m; n += b; n = n.pow(2) => n);

macro_rules! squaring {
    ($base:expr, $object:ty) => {
        #[hipr::module]
        mod squared {
            const _: &$object = &();

            macro_rules! define {
                ($method:ident) => {
                    const SQUARE: i32 = $base.$method(2);

                    #[hipr::kernel(block = 1)]
                    pub fn add(a: i32, out: hipr::Cells<u32>) {
                        out.set(0, (a + SQUARE) as u32);
                    }
                };
            }
            define!(pow);
        }
    };
}
squaring!(-3i32, dyn Send + Sync);

#[test]
fn a_fragment_means_what_it_does_in_plain_rust() -> hipr::Result<()> {
    assert_eq!([expressions::plain(7), run!(expressions::kernel, 7)], [1432; 2]);
    assert_eq!([patterns_and_statements::plain(7), run!(patterns_and_statements::kernel, 7)], [328; 2]);
    assert_eq!(run!(squared::add, 10), 19);
    Ok(())
}

/// The layout is the test: `mut` ends in the same column in which the invocation's second name starts, on another line.
/// The two must not be joined into one word.
#[rustfmt::skip]
macro_rules! aligned {
    ($first:ident, $second:ident) => {
        #[kernel(block = 1)]
        #[allow(unused)]
        fn shadow(a: u32, out: Cells<u32>) {
            let $first = a;
                 let mut $second = 2; out.set(0, $second);
        }
    };
}
#[rustfmt::skip]
aligned!(x,             x);

#[test]
fn words_from_different_lines_stay_apart() -> hipr::Result<()> {
    assert_eq!(run!(shadow, 1), 2);
    Ok(())
}

#[hipr::module]
mod board {
    /// This shares its name with `core::panic::Location`, whose values depend on the position of the code.
    pub struct Location {
        pub column: u32,
    }

    #[hipr::kernel(block = 1)]
    pub fn column(column: u32, out: hipr::Cells<u32>) {
        let caller = Location { column };
        out.set(0, caller.column);
    }
}

#[test]
fn a_module_may_have_its_own_location() -> hipr::Result<()> {
    assert_eq!(run!(board::column, 4), 4);
    Ok(())
}
