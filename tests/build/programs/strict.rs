//! Uses each of hipr's macros in a crate that forbids lints.

#![forbid(dead_code, deprecated, missing_docs, non_camel_case_types, non_snake_case)]
#![forbid(non_upper_case_globals, unsafe_code, unused_imports, unused_macros, unused_qualifications, unused_variables)]
#![deny(meta_variable_misuse, warnings)]

use hipr::prelude::*;

#[kernel]
fn double(values: Disjoint<u32>) {
    for (_, value) in values {
        *value *= 2;
    }
}

#[kernel(instances(<f32>))]
fn square<T: Float>(values: Disjoint<T>) {
    for (_, value) in values {
        *value = *value * *value;
    }
}

/// The two variables called `value` come from different expansions.
macro_rules! scaling {
    ($name:ident, $factor:ident) => {
        #[hipr::module]
        mod $name {
            use hipr::prelude::*;

            #[derive(Clone, Copy, DeviceCopy)]
            pub struct Factor(pub u32);

            #[derive(KernelArgs)]
            pub struct Job<'a> {
                pub factor: Factor,
                pub values: Disjoint<'a, u32>,
            }

            pub mod nested {
                #[hipr::kernel]
                pub fn scale(job: super::Job<'_>) {
                    let $factor = job.factor.0;
                    for (_, value) in job.values {
                        *value *= $factor;
                    }
                }
            }
        }
    };
}

scaling!(scaling, value);

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (mut values, mut float) = (gpu.upload(&[1u32, 2])?, gpu.upload(&[2.0f32])?);
    double(&mut values).launch(&gpu)?;
    scaling::nested::scale(scaling::JobArgs { factor: scaling::Factor(3), values: &mut values }).launch(&gpu)?;
    square(&mut float).launch(&gpu)?;
    print!("{:?} {:?}", values.to_vec()?, float.to_vec()?);
    Ok(())
}
