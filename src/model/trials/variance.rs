//! How much of the variance of a grid's times each axis accounts for.

use schemars::JsonSchema;
use serde::Serialize;

use super::Spread;

/// Shares of the variance over all trials, in percent. They add up to 100.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct VarianceShares {
    /// For each axis, the variance of the means of its values: its main effect.
    pub(crate) axes_percent: Vec<f64>,
    /// What axes do together, as when a loss costs more on a longer path.
    pub(crate) interactions_percent: f64,
    /// Within the cells: which packets happened to be lost.
    pub(crate) chance_percent: f64,
}

impl VarianceShares {
    /// The analysis of variance of a full grid with equal cells, each given with its position.
    /// `None` if no time varies, or a cell has none.
    pub(crate) fn of<'a>(lengths: &[usize], cells: impl Iterator<Item = (&'a [usize], &'a Spread)>) -> Option<Self> {
        let moments = |(position, spread): (&'a [usize], &Spread)| {
            Some((position, spread.mean?.as_millis(), spread.deviation?.as_millis().powi(2)))
        };
        let cells: Vec<(&[usize], f64, f64)> = cells.map(moments).collect::<Option<_>>()?;
        let between = variance(&cells.iter().map(|&(_, mean, _)| mean).collect::<Vec<_>>());
        let within = cells.iter().map(|&(.., variance)| variance).sum::<f64>() / cells.len() as f64;
        let main_effect = |(axis, &length): (usize, &usize)| {
            let mut means = vec![0.0; length];
            for &(position, mean, _) in &cells {
                means[position[axis]] += mean * length as f64 / cells.len() as f64;
            }
            variance(&means)
        };
        let effects: Vec<f64> = lengths.iter().enumerate().map(main_effect).collect();
        let percent = |part: f64| (1e4 * part.max(0.0) / (between + within)).round() / 100.0;
        // Below a square microsecond, it is rounding.
        (between + within > 1e-6).then(|| Self {
            interactions_percent: percent(between - effects.iter().sum::<f64>()),
            chance_percent: percent(within),
            axes_percent: effects.into_iter().map(percent).collect(),
        })
    }
}

fn variance(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Nanos;

    #[test]
    fn effects_interactions_and_chance_share_the_variance() {
        // 100 ms, ± 4 by the first axis, ± 2 by the second and ± 1 by both, with a deviation of 2 in each cell.
        let spread =
            |mean| Spread { mean: Some(Nanos::millis(mean)), deviation: Some(Nanos::millis(2)), ..Spread::default() };
        let cells = [([0, 0], spread(95)), ([0, 1], spread(97)), ([1, 0], spread(101)), ([1, 1], spread(107))];
        let shares = VarianceShares::of(&[2, 2], cells.iter().map(|(position, spread)| (&position[..], spread)));
        let expected =
            VarianceShares { axes_percent: vec![64.0, 16.0], interactions_percent: 4.0, chance_percent: 16.0 };
        assert_eq!(shares, Some(expected));
    }
}
