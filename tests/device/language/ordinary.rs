//! Tests of ordinary ways to lay out a module: statics that refer to each other, glob imports, and host-only methods.

use hipr::prelude::*;

#[hipr::module]
mod lights {
    use hipr::prelude::*;

    pub struct State {
        seconds: u32,
        next: &'static State,
    }

    static STOP: State = State { seconds: 30, next: &GO };
    static GO: State = State { seconds: 45, next: &WAIT };
    static WAIT: State = State { seconds: 5, next: &STOP };
    static BROKEN: State = State { seconds: 1, next: &BROKEN };

    pub mod outer {
        const SCALE: u32 = 2;

        pub mod inner {
            use super::*;

            pub fn scale(x: u32) -> u32 {
                SCALE * x
            }
        }
    }

    #[kernel]
    pub fn elapsed(steps: Disjoint<u32>) {
        for (i, steps) in steps {
            let states = core::iter::successors(Some(if i == 0 { &BROKEN } else { &STOP }), |state| Some(state.next));
            *steps = outer::inner::scale(states.take(*steps as usize).map(|state| state.seconds).sum());
        }
    }
}

#[test]
fn statics_may_form_a_cycle_and_nested_modules_may_import_their_parents() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut steps = gpu.upload(&[7, 0, 1, 2, 3, 10])?;
    lights::elapsed(&mut steps).launch(&gpu)?;
    assert_eq!(steps.to_vec()?, [14, 0, 60, 150, 160, 540]);
    Ok(())
}

#[hipr::module]
mod polygons {
    extern crate alloc;

    use std::cell::Cell;
    use std::collections::HashMap;
    use std::io::Write;

    use hipr::prelude::*;

    thread_local!(pub static DESCRIBED: Cell<u32> = const { Cell::new(0) });

    #[derive(Clone, Copy, Debug, DeviceCopy)]
    pub struct Polygon {
        pub sides: u32,
    }

    impl Polygon {
        fn inner_angle(self) -> f32 {
            (std::f32::consts::PI * (self.sides - 2) as f32 / self.sides as f32).to_degrees().round()
        }

        pub fn describe(self) -> std::io::Result<String> {
            let names = HashMap::from([(3, "triangle".to_owned()), (4, "square".to_owned())]);
            let mut text = alloc::vec::Vec::new();
            DESCRIBED.set(DESCRIBED.get() + 1);
            write!(text, "{} {}", names[&self.sides], self.inner_angle())?;
            println!("{self:?} on {} at {:?}", std::env::consts::OS, std::time::Instant::now());
            Ok(std::thread::spawn(move || String::from_utf8_lossy(&text).into_owned()).join().unwrap())
        }
    }

    #[kernel]
    pub fn angles(polygons: &[Polygon], angles: Disjoint<f32>) {
        for (i, angle) in angles {
            *angle = polygons[i].inner_angle();
        }
    }
}

#[test]
fn what_no_kernel_reaches_may_use_a_heap_and_an_operating_system() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let shapes = [3, 4, 6].map(|sides| polygons::Polygon { sides });
    let mut angles = gpu.zeros(3)?;
    polygons::angles(&gpu.upload(&shapes)?, &mut angles).launch(&gpu)?;
    assert_eq!(angles.to_vec()?, [60.0, 90.0, 120.0]);
    assert_eq!(shapes[1].describe().unwrap(), "square 90");
    assert_eq!(polygons::DESCRIBED.get(), 1);
    Ok(())
}
