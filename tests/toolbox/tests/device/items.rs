//! Kernels that use items from elsewhere in the crate.

use std::cmp::Ordering;

use hipr::prelude::*;

use crate::physics::{self, Body};
use crate::{forces, panic_of};

#[hipr::device]
const OFFSET: i32 = 7;

#[hipr::device]
macro_rules! twice {
    ($value:expr) => {{
        let x = 2;
        x * $value
    }};
}

/// This hides the prelude's type, as it would in any function.
#[hipr::device]
struct Tile(i32);

#[test]
fn a_lone_kernel_uses_marked_items_by_the_hosts_paths() -> hipr::Result<()> {
    #[kernel]
    fn mix(bodies: &[Body], out: Disjoint<[i32; 4]>, count: Cells<u32>) {
        for (i, out) in out {
            let (x, Tile(offset)) = (bodies[i], Tile(self::OFFSET));
            *out = [(x + x).energy(), twice!(x.mass + offset), super::GRAVITY, physics::TEXT[i].into()];
            // The host's import of another `Ordering` does not reach a kernel.
            count.fetch_add(0, u32::from(matches!(Ordering::Relaxed, Ordering::Relaxed)));
        }
    }

    let gpu = Device::best()?;
    let bodies = gpu.upload(&[Body::named()["apple"], Body { mass: 1, height: -1 }])?;
    let (mut out, mut count) = (gpu.zeros(2)?, gpu.zeros(1)?);
    mix(&bodies, &mut out, &mut count).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [[120, 18, 10, 104], [-20, 16, 10, 105]]);
    assert_eq!(count.to_vec()?[0].cmp(&2), Ordering::Equal);
    Ok(())
}

#[hipr::module]
mod geometry {
    pub trait Area {
        fn area(self) -> i32;
    }

    impl Area for [i32; 2] {
        fn area(self) -> i32 {
            self[0] * self[1]
        }
    }
}

#[hipr::module]
mod survey {
    use hipr::prelude::*;

    use super::geometry::Area;

    #[kernel(instances(<1>, <2>))]
    pub fn areas<const N: i32>(sides: &[[i32; 2]], out: Disjoint<i32>) {
        for (i, out) in out {
            *out = N * sides[i].area() + crate::forces::drag::loss(1);
        }
    }
}

#[test]
fn one_module_uses_others() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (sides, mut out) = (gpu.upload(&[[2, 3], [4, 5]])?, gpu.zeros(2)?);
    survey::areas::<1>(&sides, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [5, 19]);
    survey::areas::<2>(&sides, &mut out).launch(&gpu)?;
    assert_eq!(out.to_vec()?, [11, 39]);
    Ok(())
}

#[test]
fn kernels_lie_in_any_file() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (mut bodies, mut out) = (gpu.upload(&[Body { mass: 1, height: 1 }])?, gpu.zeros(2)?);
    forces::lift(&mut bodies).launch(&gpu)?;
    forces::drag::lift(&mut out).launch(&gpu)?;
    assert_eq!((bodies.to_vec()?, out.to_vec()?), (vec![Body { mass: 1, height: 4 }], vec![14, 13]));
    Ok(())
}

#[test]
fn a_panic_in_a_marked_item_has_its_own_file_and_line() {
    let (file, line, message) = panic_of(toolbox::tabulate(5, hipr::closure!(|i| physics::prime(i))));
    assert!(file.ends_with("physics/mod.rs") && message.contains("the len is 4"), "{file}: {message}");
    assert_eq!(line, physics::PRIME_LINE);
}

#[test]
fn a_closure_uses_the_marked_items_and_the_imports_of_its_function() -> hipr::Result<()> {
    use std::f32::consts::PI;

    #[hipr::device]
    const OFFSET: i32 = 1000;

    #[hipr::device]
    #[derive(Clone, Copy, Debug, Default, PartialEq, DeviceCopy)]
    struct Pair(i32, i32);

    let pairs =
        toolbox::tabulate(2, hipr::closure!(|i| Pair(OFFSET + self::OFFSET, super::GRAVITY * (PI as i32 + i as i32))))?;
    assert_eq!(pairs, [Pair(1007, 30), Pair(1007, 40)]);
    Ok(())
}
