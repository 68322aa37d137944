//! `math/*`: hipr's accurate maths functions against the vendor's own. Each thread makes so many calls that the speed
//! of memory does not matter.

use hipr::prelude::*;
use hipr_suite::Random;

use crate::harness::{Bench, Case, Result, agree};

#[hipr::module]
mod kernels {
    use hipr::math::erf;
    use hipr::prelude::*;

    macro_rules! sums {
        ($($name:ident: $float:ty = |$x:ident, $y:pat_param| $value:expr;)*) => {$(
            /// Sums the function at `count` points, which start at the thread's element of `starts` and go up by
            /// `step`.
            #[kernel]
            pub fn $name(count: u32, step: f32, starts: &[f32], mut sums: Disjoint<f32>) {
                let Some(out) = sums.first_mut() else { return };
                let mut $x = <$float>::from(starts[grid_rank()]);
                let step = <$float>::from(step);
                let mut sum = 0.0;
                let mut y: $float = 1.5;
                for _ in 0..count {
                    let $y = y;
                    sum += $value;
                    ($x, y) = ($x + step, y - step);
                }
                *out = sum.to_f32();
            }
        )*};
    }

    sums! {
        sin_f32: f32 = |x, _| x.sin();
        exp_f32: f32 = |x, _| x.exp();
        log_f32: f32 = |x, _| x.ln();
        pow_f32: f32 = |x, y| x.powf(y);
        sin_f64: f64 = |x, _| x.sin();
        exp_f64: f64 = |x, _| x.exp();
        log_f64: f64 = |x, _| x.ln();
        pow_f64: f64 = |x, y| x.powf(y);
    }

    /// Prices a European call and put for each spot price, strike and time to expiry.
    #[kernel]
    pub fn black_scholes(
        rate: f32,
        volatility: f32,
        spots: &[f32],
        strikes: &[f32],
        years: &[f32],
        mut prices: Disjoint<Vector2<f32>>,
    ) {
        let Some(out) = prices.first_mut() else { return };
        let (spot, strike, years) = (spots[grid_rank()], strikes[grid_rank()], years[grid_rank()]);
        let normal = |d: f32| erf(d * core::f32::consts::FRAC_1_SQRT_2).mul_add(0.5, 0.5);
        let spread = volatility * years.sqrt();
        let d1 = (0.5 * volatility).mul_add(volatility, rate).mul_add(years, (spot / strike).ln()) / spread;
        let discounted = strike * (-rate * years).exp();
        let call = spot.mul_add(normal(d1), -discounted * normal(d1 - spread));
        *out = Vector2::new(call, call + (discounted - spot));
    }
}

const THREADS: usize = 1 << 21;
/// The calls that each thread makes.
const COUNT: u32 = 256;
const STEP: f32 = 1.0 / 128.0;

macro_rules! cases {
    ($($name:ident)*) => {
        pub const CASES: &[Case] = &[
            $(case(concat!("math/", stringify!($name)), |bench| {
                sums(bench, concat!("math_", stringify!($name)), |starts, sums| {
                    kernels::$name(COUNT, STEP, starts, sums).launch(bench.gpu)
                })
            }),)*
            case("twin/black_scholes", black_scholes),
        ];
    };
}
cases!(sin_f32 exp_f32 log_f32 pow_f32 sin_f64 exp_f64 log_f64 pow_f64);

const fn case(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline: "C++", source: Some("math"), run }
}

/// Uploads `len` random floats between `low` and `high`.
fn between(gpu: &Device, seed: u64, len: usize, low: f32, high: f32) -> Result<Buffer<f32>> {
    let values: Vec<_> = Random::new(seed).floats(len).iter().map(|x| low + (x + 1.0) / 2.0 * (high - low)).collect();
    Ok(gpu.upload(&values)?)
}

fn is_close(ours: &f32, theirs: &f32) -> bool {
    (ours - theirs).abs() <= 1e-4 + 1e-5 * theirs.abs()
}

/// Compares a summing kernel, which `launch` queues, with the C++ function called `name`.
fn sums(bench: &Bench<'_>, name: &str, launch: impl Fn(&Buffer<f32>, &mut Buffer<f32>) -> hipr::Result<()>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline(name)?;
    let starts = between(gpu, 1, THREADS, 0.1, 20.0)?;
    let (mut ours, mut theirs) = (gpu.zeros(THREADS)?, gpu.zeros(THREADS)?);
    let words = |(starts, sums)| [COUNT.into(), STEP.to_bits().into(), starts as u64, sums as u64, THREADS as u64];
    let timing = bench.time(|| Ok(launch(&starts, &mut ours)?), || baseline.call((&starts, &mut theirs), words))?;
    agree(&ours.to_vec()?, &theirs.to_vec()?, is_close).map(|()| timing)
}

fn black_scholes(bench: &Bench<'_>) -> Result {
    const OPTIONS: usize = 1 << 25;
    let gpu = bench.gpu;
    let baseline = bench.baseline("twin_black_scholes")?;
    let (rate, volatility) = (0.02f32, 0.3f32);
    let (spots, strikes) = (between(gpu, 1, OPTIONS, 5.0, 30.0)?, between(gpu, 2, OPTIONS, 1.0, 100.0)?);
    let years = between(gpu, 3, OPTIONS, 0.25, 10.0)?;
    let (mut ours, mut theirs) = (gpu.zeros(OPTIONS)?, gpu.zeros::<Vector2<f32>>(OPTIONS)?);
    let [r, v] = [rate, volatility].map(|x| x.to_bits().into());
    let timing = bench.time(
        || Ok(kernels::black_scholes(rate, volatility, &spots, &strikes, &years, &mut ours).launch(gpu)?),
        || {
            let words = |(s, k, t, out)| [r, v, s as u64, k as u64, t as u64, out as u64, OPTIONS as u64];
            baseline.call((&spots, &strikes, &years, &mut theirs), words)
        },
    )?;
    agree(&ours.to_vec()?, &theirs.to_vec()?, |a, b| is_close(&a.x, &b.x) && is_close(&a.y, &b.y)).map(|()| timing)
}
