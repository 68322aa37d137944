//! What closures capture, and where they can be written.

use std::sync::Arc;

use hipr::closure;
use hipr::prelude::*;
use toolbox::tabulate;

use crate::panic_of;
use crate::physics::Body;

#[test]
fn a_closure_copies_values_and_reads_buffers() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let owned = gpu.upload(&[1, 2, 3, 4])?;
    let (borrowed, view, rows, counted) = (&owned, owned.slice(2..)?, owned.rows(2)?, Arc::new(gpu.upload(&[5u8, 6])?));
    let (body, flag, maybe) = (Body { mass: 8, height: 9 }, true, Some(11));
    let (reference, bodies) = (&body, [Body::default(), body]);
    let seen = closure!(|i: usize| {
        let values = [body.mass, Body::energy(reference), bodies[i].height, flag.into(), maybe.unwrap_or(0)];
        [values, [owned.iter().sum(), borrowed[i], view[i], rows[(0, i)], counted[i].into()]]
    });
    let expected = [[[8, 720, 0, 1, 11], [10, 1, 3, 1, 5]], [[8, 720, 9, 1, 11], [10, 2, 4, 3, 6]]];
    assert_eq!(tabulate(2, seen)?, expected);
    Ok(())
}

#[test]
fn a_closures_own_variables_hide_those_around_it_only_in_their_scope() -> hipr::Result<()> {
    let (a, b, c, d, height) = (1usize, 20usize, 300usize, 4000usize, 5);
    let (on_host, _hidden) = (String::new(), 0);
    let mass = on_host.len() as i32;
    let sums = closure!(|i: usize| {
        let a = a + i;
        let mut sum = if let Some(b) = a.checked_sub(2) { b } else { b };
        for c in 0..c / 100 {
            sum += c;
        }
        sum += [1].map(|on_host| on_host + a)[0] + usize::from(matches!(Some(i), Some(c) if c * d > 0));
        assert!(d > 0, "{d}");
        sum + Body { mass, height }.height as usize
    });
    assert_eq!(tabulate(2, sums)?, [20 + 3 + 2 + 5, 3 + 3 + 1 + 5]);
    Ok(())
}

#[test]
fn a_variable_that_a_macro_declares_hides_a_captured_one() -> hipr::Result<()> {
    #[hipr::device]
    macro_rules! declare {
        ($name:ident) => {
            let $name = Body { mass: 2, height: 0 };
        };
    }

    let body = Body { mass: 1, height: 0 };
    let masses = closure!(|_| {
        let outer = body.mass;
        declare!(body);
        [outer, body.mass]
    });
    assert_eq!(tabulate(1, masses)?, [[1, 2]]);
    Ok(())
}

#[hipr::device]
mod slow {
    pub const RATE: usize = 1;
}

#[hipr::device]
mod fast {
    pub const RATE: usize = 100;
}

use self::slow::*;

#[test]
fn a_glob_in_a_function_hides_one_in_its_module() -> hipr::Result<()> {
    assert_eq!(tabulate(1, closure!(|_| RATE))?, [1]);
    {
        use self::fast::*;
        assert_eq!(tabulate(1, closure!(|_| RATE))?, [100]);
    }
    Ok(())
}

#[test]
fn a_closure_has_constants_and_items_of_its_own_in_each_impl_of_a_macro() -> hipr::Result<()> {
    macro_rules! sums {
        ($($name:ident($ty:ty)),*) => {$(
            struct $name($ty);

            impl $name {
                fn sum(&self) -> hipr::Result<Vec<$ty>> {
                    tabulate(1, closure!(|_| const { 1 as $ty } + {
                        struct Own($ty);
                        [1u8, 2].iter().filter(|x| (2..5).contains(*x)).fold(Own(self.0), |sum, x| Own(sum.0 + *x as $ty)).0
                    }))
                }
            }
        )*};
    }
    sums!(Whole(u16), Real(f32));

    assert_eq!((Whole(4).sum()?, Real(0.5).sum()?), (vec![7], vec![3.5]));
    Ok(())
}

/// A type that only the host has.
struct Solver<T, const N: usize> {
    _name: String,
    step: T,
    state: Buffer<T>,
}

impl<T: Float + Default, const N: usize> Solver<T, N> {
    fn advanced<const M: usize>(&self) -> hipr::Result<Vec<T>> {
        tabulate(self.state.len(), closure!(|i| (0..N * M).fold(self.state[i].abs(), |x, _| x + self.step)))
    }
}

#[test]
fn a_closure_in_a_generic_method_captures_fields_of_self() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let narrow = Solver::<f32, 2> { _name: "narrow".into(), step: 0.5, state: gpu.upload(&[-1.0, 2.0])? };
    let wide = Solver::<f64, 1> { _name: "wide".into(), step: 0.25, state: gpu.upload(&[1.0])? };
    assert_eq!((narrow.advanced::<1>()?, narrow.advanced::<3>()?), (vec![2.0, 3.0], vec![4.0, 5.0]));
    assert_eq!(wide.advanced::<1>()?, [1.25]);
    Ok(())
}

/// A trait with a method that `u32` also has of its own.
#[hipr::device]
trait Odd: DeviceCopy + Default {
    fn count_ones(self) -> u32;
}

#[hipr::device]
impl Odd for u32 {
    fn count_ones(self) -> u32 {
        self + 1000
    }
}

#[test]
fn a_closure_calls_what_its_generic_function_would() -> hipr::Result<()> {
    fn ones(value: impl Odd + std::fmt::Display) -> hipr::Result<Vec<u32>> {
        tabulate(1, closure!(|_| value.count_ones()))
    }

    fn first<I: Iterator<Item: Odd>>(mut values: I) -> hipr::Result<Vec<u32>> {
        let value = values.next().unwrap();
        tabulate(1, closure!(|_| value.count_ones()))
    }

    assert_eq!((ones(7u32)?, first([8u32].into_iter())?), (vec![1007], vec![1008]));
    Ok(())
}

#[test]
fn a_macro_writes_closures_with_its_usual_hygiene() -> hipr::Result<()> {
    macro_rules! plus_hundred {
        ($outer:expr) => {{
            let i = 100;
            tabulate(1, closure!(|index| index + i + 2 * $outer))?[0]
        }};
    }

    let (i, index) = (1, 2);
    assert_eq!([plus_hundred!(i + index), plus_hundred!(i + index)], [106; 2]);
    Ok(())
}

#[test]
fn a_kernel_takes_several_closures_of_each_kind() -> hipr::Result<()> {
    #[kernel]
    fn chain<F, G: FnMut(&mut i32) + Copy>(
        first: F,
        mut second: G,
        last: impl FnOnce(i32) -> i32 + Copy,
        out: Disjoint<i32>,
    ) where
        F: for<'a> Fn(&'a [i32; 2]) -> &'a i32,
    {
        for (i, out) in out {
            *out = *first(&[5, i as i32]);
            second(out);
            *out = last(*out);
        }
    }

    let gpu = Device::best()?;
    let mut out = gpu.zeros(2)?;
    for (factor, expected) in [(3, [-3, -6]), (5, [-5, -10])] {
        chain(closure!(|pair| &pair[1]), closure!(|x| *x += 1), closure!(move |x| -x * factor), &mut out)
            .launch(&gpu)?;
        assert_eq!(out.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn a_captured_buffer_is_checked_and_tracked_like_any_argument() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (input, mut middle) = (gpu.upload(&[1u32, 2])?, gpu.zeros::<u32>(3)?);
    let (past_the_end, line) = (closure!(|i: usize| input[i]), line!());
    toolbox::generate(past_the_end, &mut middle).launch(&gpu)?;
    // The next closure reads what the failed launch wrote, and so fails with the same panic.
    let (file, found, _) = panic_of(tabulate(1, closure!(|i| middle[i])));
    assert!(file.ends_with("closures.rs") && found == line, "{file}:{found}");
    Ok(())
}
