//! The memory plot, as coordinates for an SVG of 100 by 100.

use jigworks_comfy::results::{Sample, WorkflowResult};
use serde::Serialize;

/// More points than a plot has room for are thinned to their peaks.
const MOST_POINTS: usize = 240;

#[derive(Debug, Serialize)]
pub struct Plot {
    /// The GiB at the top edge. The bottom edge is zero.
    top: f64,
    /// The time at the right edge.
    seconds: f64,
    ram: String,
    /// Empty without a GPU.
    vram: String,
}

impl Plot {
    pub fn of(workflow: &WorkflowResult) -> Option<Self> {
        let samples = &workflow.resources.as_ref()?.timeline;
        let seconds = (samples.last()?.seconds)
            .max(workflow.duration_seconds)
            .max(0.001);
        let sizes = samples
            .iter()
            .map(|sample| sample.ram_gb.max(sample.vram_gb.unwrap_or_default()));
        let top = sizes.fold(0.01, f64::max) * 1.15;
        let line = |size: fn(&Sample) -> Option<f64>| {
            let groups = samples.chunks(samples.len().div_ceil(MOST_POINTS));
            let mut points: Vec<_> = groups
                .filter_map(|group| {
                    let peak = group.iter().filter_map(size).reduce(f64::max)?;
                    Some((group[0].seconds / seconds, 1.0 - peak / top))
                })
                .collect();
            // Level to both edges, so that even a single sample draws a line.
            if let Some((&(_, first), &(_, last))) = points.first().zip(points.last()) {
                points.insert(0, (0.0, first));
                points.push((1.0, last));
            }
            let points = points
                .iter()
                .map(|(x, y)| format!("{:.1},{:.1}", x * 100.0, y * 100.0));
            points.collect::<Vec<_>>().join(" ")
        };
        Some(Self {
            top,
            seconds,
            ram: line(|sample| Some(sample.ram_gb)),
            vram: line(|sample| sample.vram_gb),
        })
    }
}

#[cfg(test)]
mod tests {
    use jigworks_comfy::results::Resources;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 32, ..Config::default() })]

        #[test]
        fn a_plot_of_any_length_is_small_and_keeps_its_peak(count in 1..4000u32, spike: u32) {
            let sample = |index| Sample {
                seconds: f64::from(index),
                ram_gb: if index == spike % count { 8.0 } else { 1.0 },
                vram_gb: None,
            };
            let resources = Resources { timeline: (0..count).map(sample).collect(), ..Resources::default() };
            let plot = Plot::of(&WorkflowResult { resources: Some(resources), ..WorkflowResult::default() }).unwrap();
            prop_assert!((3..=MOST_POINTS + 2).contains(&plot.ram.split(' ').count()));
            prop_assert!(plot.ram.contains(",13.0") && plot.vram.is_empty());
        }
    }
}
