//! Measures what the runtime's checks and tracking cost the host, over a mock driver that does nothing.

use criterion::Criterion;
use hipr::prelude::*;
use hipr_suite::{mock_cuda, twins};

fn main() -> hipr::Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    let gpu = mock_cuda::open("sm_90")?;
    let other = gpu.stream()?;
    let (x, mut y) = (gpu.zeros(256)?, gpu.zeros(256)?);
    let mut launch = |stream: &Stream| twins::saxpy(2.0, &x, &mut y).launch(stream);
    launch(&gpu)?;

    criterion.bench_function("host/launch", |bencher| bencher.iter(|| launch(&gpu).unwrap()));
    criterion.bench_function("host/launch_on_two_streams", |bencher| {
        bencher.iter(|| launch(&gpu).and_then(|()| launch(&other)).unwrap());
    });
    criterion.bench_function("host/zeros_and_drop", |bencher| bencher.iter(|| gpu.zeros::<f32>(256).unwrap()));
    criterion.final_summary();
    Ok(())
}
