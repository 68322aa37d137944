//! Plots the `size/*` benchmarks: speed against size, with the bandwidth of a copy as a ceiling.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use plotters::prelude::*;
use serde::Deserialize;

use crate::shell::root;

/// The name of each algorithm, and the bytes that it must read and write for each item.
const ALGORITHMS: [(&str, f64); 6] =
    [("sum", 4.0), ("scan", 8.0), ("select", 6.0), ("histogram", 1.0), ("sort", 36.0), ("sort_pairs", 68.0)];
const COPY_BYTES: f64 = 8.0;

const HIPR: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const BASELINE: RGBColor = RGBColor(0x00, 0x72, 0xb2);

#[derive(clap::Args)]
pub struct Options {
    /// The lines of JSON that the GPU benchmarks wrote.
    results: PathBuf,
}

/// One line of the GPU benchmarks' results.
#[derive(Deserialize)]
struct Comparison {
    name: String,
    hipr_ms: f64,
    baseline_ms: f64,
}

/// Returns the points of one curve: the base-2 logarithm of each size, and the speed in gigabytes a second.
///
/// `bytes` is the bytes moved for each item, and `time` selects hipr's time or the baseline's.
fn speeds(results: &[Comparison], algorithm: &str, bytes: f64, time: fn(&Comparison) -> f64) -> Vec<(i32, f64)> {
    let prefix = format!("size/{algorithm}/");
    let point = |result: &Comparison| {
        let power = result.name.strip_prefix(&prefix)?.parse().ok()?;
        Some((power, 2f64.powi(power) * bytes / time(result) / 1e6))
    };
    results.iter().filter_map(point).collect()
}

pub fn draw(Options { results: path }: &Options) -> Result<()> {
    let read = || serde_json::Deserializer::from_slice(&fs::read(path)?).into_iter().map(|line| Ok(line?)).collect();
    let results: Result<Vec<Comparison>> = read();
    let results = results.with_context(|| format!("cannot read {}", path.display()))?;
    let copy = speeds(&results, "copy", COPY_BYTES, |result| result.baseline_ms).pop();
    let (_, ceiling) = copy.with_context(|| format!("{} lacks the `size/*` benchmarks", path.display()))?;

    let picture = root().join("docs/sizes.svg");
    let page = SVGBackend::new(&picture, (960, 600)).into_drawing_area();
    page.fill(&WHITE)?;
    for (index, (panel, (algorithm, bytes))) in page.split_evenly((2, 3)).iter().zip(ALGORITHMS).enumerate() {
        let mut chart = ChartBuilder::on(panel);
        chart.caption(algorithm, ("sans-serif", 20)).margin(12).x_label_area_size(36).y_label_area_size(52);
        let mut chart = chart.build_cartesian_2d(10..28, 0.0..1.15 * ceiling)?;
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT).bold_line_style(BLACK.mix(0.1)).x_desc("log2 of items").y_desc("GB/s");
        mesh.y_label_formatter(&|speed| format!("{speed:.0}")).draw()?;
        for (label, colour, points) in [
            ("copy", BLACK, vec![(10, ceiling), (28, ceiling)]),
            ("CUB", BASELINE, speeds(&results, algorithm, bytes, |result| result.baseline_ms)),
            ("hipr", HIPR, speeds(&results, algorithm, bytes, |result| result.hipr_ms)),
        ] {
            let style = colour.stroke_width(2);
            let key = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style);
            chart.draw_series(LineSeries::new(points, style))?.label(label).legend(key);
        }
        if index == 0 {
            chart.configure_series_labels().position(SeriesLabelPosition::MiddleLeft).draw()?;
        }
    }
    page.present()?;
    println!("wrote {}", picture.display());
    Ok(())
}
