use hipr::prelude::*;
use physics::{Charge, Particle};

#[hipr::module]
mod kernels {
    use hipr::prelude::*;
    use physics::{Charge, Particle};

    #[kernel(block = 1)]
    pub fn measure(x: f32, particle: Particle, first: u32, out: Cells<u32>) {
        let Charge::Of(charge) = particle.charge else { return };
        out.set(0, glam::vec3(x, physics::speed(16.0), 12.0).length() as u32);
        out.set(1, particle.kind.into());
        out.set(2, charge.into());
        out.set(3, particle.id as u32);
        out.set(4, physics::weight() * physics::next(first));
    }

    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Boxed<T>(pub T);

    impl<T: DeviceCopy + core::ops::Add<Output = T>> physics::generic::Wrapper for Boxed<T> {
        type Inner = T;

        fn inner(&mut self) -> &mut T {
            &mut self.0
        }
    }

    hipr::instantiate!(physics::generic::double<Boxed<u32>>);
    hipr::instantiate!(physics::generic::double<Boxed<f32>>);
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (particle, mut out) = (Particle { kind: 1, charge: Charge::Of(77), id: 3 }, gpu.zeros::<u32>(5)?);
    kernels::measure(3.0, particle, 0, &mut out).blocks(1).launch(&gpu)?;
    let (mut whole, mut real) = (gpu.upload(&[kernels::Boxed(3u32)])?, gpu.upload(&[kernels::Boxed(1.5f32)])?);
    physics::generic::double::<kernels::Boxed<u32>>(&mut whole).launch(&gpu)?;
    physics::generic::double::<kernels::Boxed<f32>>(&mut real).launch(&gpu)?;
    let got = out.to_vec()?;
    println!("{} {:?} {} {} {}", got[0], &got[1..4], got[4], whole.to_vec()?[0].0, real.to_vec()?[0].0);

    kernels::measure(3.0, particle, u32::MAX, &mut out).blocks(1).launch(&gpu)?;
    let Err(hipr::Error::KernelPanic { file, line, message, .. }) = out.to_vec() else { panic!("the kernel did not panic") };
    println!("{file}:{line}: {message}");
    Ok(())
}
