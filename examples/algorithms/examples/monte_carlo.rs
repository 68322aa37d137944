//! Prices options on a share by Monte Carlo, and checks the prices against those that have a formula.
//!
//! Each path of the share's price has a random stream of its own, so the result does not depend on the device's grid.
//! One `map_reduce` follows all the paths and adds up their payoffs, and stores no path.

#![forbid(unsafe_code)]

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use hipr::closure;
use hipr::prelude::*;
use hipr::random::Philox;
use hipr_algorithms::{map_reduce, with_identity};

/// A share whose price is a geometric Brownian motion, and the terms of the options on it.
#[hipr::device]
#[derive(Clone, Copy, DeviceCopy)]
struct Market {
    spot: f32,
    strike: f32,
    rate: f32,
    volatility: f32,
    years: f32,
    /// The number of evenly spaced dates on which the price is noted, the last of which is the expiry.
    dates: u32,
}

/// What an option's payoff may depend on.
#[hipr::device]
struct Path {
    last: f32,
    geometric_mean: f32,
    mean: f32,
}

#[hipr::device]
impl Market {
    fn path(&self, random: &mut Philox) -> Path {
        let step = self.years / self.dates as f32;
        let (drift, spread) = ((self.rate - 0.5 * self.volatility.powi(2)) * step, self.volatility * step.sqrt());
        let (mut log, mut logs, mut prices) = (0.0, 0.0, 0.0);
        for _ in 0..self.dates {
            log += drift + spread * random.normal::<f32>();
            logs += log;
            prices += log.exp();
        }
        let dates = self.dates as f32;
        Path {
            last: self.spot * log.exp(),
            geometric_mean: self.spot * (logs / dates).exp(),
            mean: self.spot * prices / dates,
        }
    }
}

impl Market {
    fn discount(&self) -> f64 {
        f64::from(-self.rate * self.years).exp()
    }

    /// Returns the price of a call on a quantity whose logarithm is normal, by Black and Scholes's formula. Its mean grows
    /// as the share's does for the fraction `drifting` of the term, and its variance for the fraction `varying`.
    fn exact_call(&self, drifting: f64, varying: f64) -> f64 {
        let [spot, strike, rate, volatility, years] =
            [self.spot, self.strike, self.rate, self.volatility, self.years].map(f64::from);
        let mean = spot.ln() + (rate - 0.5 * volatility.powi(2)) * years * drifting;
        let deviation = volatility * (years * varying).sqrt();
        let normal_below = |x: f64| 0.5 * libm::erfc(-x / 2f64.sqrt());
        let margin = (mean - strike.ln()) / deviation;
        let expected = (mean + 0.5 * deviation.powi(2)).exp();
        self.discount() * (expected * normal_below(margin + deviation) - strike * normal_below(margin))
    }
}

/// The sums of three payoffs over some paths, and of their squares.
#[hipr::device]
type Sums = [[f64; 2]; 3];

/// Returns the prices of calls on the last, the geometric mean and the mean price, each with its standard error.
fn prices(gpu: &Device, market: Market, paths: usize, seed: u64) -> hipr::Result<[(f64, f64); 3]> {
    let payoffs = closure!(|index: usize| -> Sums {
        let path = market.path(&mut Philox::new(seed, index as u64));
        let payoff = |price: f32| f64::from((price - market.strike).max(0.0));
        [path.last, path.geometric_mean, path.mean].map(|price| [payoff(price), payoff(price).powi(2)])
    });
    let add = closure!(|a: Sums, b: Sums| -> Sums { std::array::from_fn(|i| [a[i][0] + b[i][0], a[i][1] + b[i][1]]) });
    let sums = map_reduce(gpu, 0..paths, payoffs, with_identity(Sums::default(), add))?.get()?;
    Ok(sums.map(|[sum, squares]| {
        let (mean, count) = (sum / paths as f64, paths as f64);
        (market.discount() * mean, market.discount() * ((squares / count - mean * mean) / count).sqrt())
    }))
}

/// Prices a European and two Asian calls.
#[derive(Parser)]
struct Options {
    /// The number of paths.
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u64).range(1000..))]
    paths: u64,
    /// The seed of the random numbers.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> Result<()> {
    let Options { paths, seed } = Options::parse();
    let gpu = Device::best()?;
    let market = Market { spot: 100.0, strike: 105.0, rate: 0.05, volatility: 0.3, years: 1.0, dates: 12 };
    let [european, geometric, arithmetic] = prices(&gpu, market, paths.try_into()?, seed)?;

    // The mean of a Brownian motion over `n` dates has these fractions of the drift and the variance at the last.
    let n = f64::from(market.dates);
    let exact_geometric = market.exact_call((n + 1.0) / (2.0 * n), (n + 1.0) * (2.0 * n + 1.0) / (6.0 * n * n));
    println!("device:     {gpu}");
    for (name, (price, error), exact) in
        [("European:  ", european, market.exact_call(1.0, 1.0)), ("geometric: ", geometric, exact_geometric)]
    {
        println!("{name} {price:.4} ± {error:.4}, and {exact:.4} by formula");
        ensure!((price - exact).abs() < 5.0 * error, "the price is more than five standard errors off");
    }
    println!("arithmetic: {:.4} ± {:.4}, which has no formula", arithmetic.0, arithmetic.1);
    ensure!(geometric.0 < arithmetic.0 && arithmetic.0 < european.0, "the three prices are out of order");
    Ok(())
}
