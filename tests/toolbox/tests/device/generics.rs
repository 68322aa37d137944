//! Generic kernels that list no instances.

use std::num::NonZeroU8;

use hipr::prelude::*;
use toolbox::{Metres, Scaled};

#[kernel(block = N)]
fn fill<T: DeviceCopy, const N: usize>(value: T, out: Disjoint<T>, threads: Cells<usize>) {
    threads.fetch_max(0, this_block().size());
    for (_, out) in out {
        *out = value;
    }
}

fn check_fill<T: DeviceCopy + PartialEq + std::fmt::Debug, const N: usize>(old: T, new: T) -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (mut out, mut threads) = (gpu.upload(&[old; 3])?, gpu.zeros(1)?);
    fill::<T, N>(new, &mut out, &mut threads).launch(&gpu)?;
    assert_eq!((out.to_vec()?, threads.to_vec()?), (vec![new; 3], vec![N]));
    Ok(())
}

#[test]
fn instances_are_found_through_generic_functions_whichever_crate_has_their_types() -> hipr::Result<()> {
    check_fill::<_, 32>([0u8; 3], [1, 2, 3])?;
    check_fill::<_, 64>([0u8; 3], [1, 2, 3])?;
    check_fill::<_, 32>(NonZeroU8::MIN, NonZeroU8::MAX)?;
    check_fill::<_, 32>(f16::ZERO, f16::ONE)?;
    check_fill::<_, 32>(Vector2::splat(0i32), Vector2::splat(-1))?;
    check_fill::<_, 32>(Metres(0.0), Metres(1.5))
}

#[hipr::module]
mod explicit {
    use hipr::prelude::*;

    #[kernel]
    pub fn negate<T: Float>(values: Disjoint<T>) {
        values.into_iter().for_each(|(_, value)| *value = -*value);
    }

    hipr::instantiate!(negate<f32>);
}

#[test]
fn an_unlisted_kernel_still_takes_instantiate_and_a_bound_on_its_instances() -> hipr::Result<()> {
    fn negated<T: Float>(value: T) -> hipr::Result<Vec<T>>
    where
        (): explicit::negate::Instance<T>,
    {
        let gpu = Device::best()?;
        let mut values = gpu.upload(&[value])?;
        explicit::negate::<T>(&mut values).launch(&gpu)?;
        values.to_vec()
    }

    assert_eq!((negated(1.0f32)?, negated(2.0f64)?), (vec![-1.0], vec![-2.0]));
    Ok(())
}

/// Defines a private type whose `scaled` has this body.
macro_rules! scaled {
    ($module:ident, |$value:ident, $factor:ident| $body:expr) => {
        mod $module {
            #[hipr::device]
            #[derive(Clone, Copy, Debug, hipr::DeviceCopy)]
            struct Count(u32);

            #[hipr::device]
            impl super::Scaled for Count {
                fn scaled(self, $factor: u8) -> Self {
                    let $value = self.0;
                    let factor = $body;
                    Self(factor + 0 * u32::from($factor))
                }
            }

            pub fn times_six(value: u32) -> hipr::Result<u32> {
                Ok(toolbox::times_six([Count(value)])?[0].0)
            }
        }
    };
}

scaled!(product, |value, factor| value * u32::from(factor));
scaled!(power, |value, factor| value.pow(factor.into()));

#[test]
fn a_librarys_private_kernel_and_closure_are_built_for_private_types_of_one_name() -> hipr::Result<()> {
    assert_eq!((product::times_six(5)?, power::times_six(5)?), (30, 15625));
    Ok(())
}

#[test]
fn a_library_reads_its_own_environment() -> hipr::Result<()> {
    assert_eq!(
        toolbox::tabulate(7, hipr::closure!(|i| toolbox::NAME.as_bytes().get(i).copied().unwrap_or(0)))?,
        b"toolbox"
    );
    Ok(())
}

#[test]
fn a_library_and_its_user_may_launch_the_same_instance() -> hipr::Result<()> {
    assert_eq!(toolbox::lengths_times_six(&[Metres(0.5)])?, [Metres(3.0)]);
    assert_eq!(toolbox::times_six(vec![Metres(2.0)])?, [Metres(12.0)]);
    Ok(())
}
