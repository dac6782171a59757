//! A fixed-against-random timing test of ML-KEM decapsulation, by the method of dudect
//! (Reparaz, Balasch and Verbauwhede, 2017): Welch's t-test on all times and on the fastest ones.

use std::{hint::black_box, ops::RangeInclusive, time::Instant};

use chacha20::{
    ChaCha20Rng,
    rand_core::{Rng, SeedableRng},
};

use super::{Benchmark, OnProgress, TUNED, chosen, kem, malfunction, random_seed, stopwatch::at_percent};
use crate::base::{
    error::{Error, Result},
    text::thousands,
};

/// The customary bound on |t|. Equal distributions pass it in one test about 7 times in a million.
pub(crate) const THRESHOLD: f64 = 4.5;
const SAMPLES: RangeInclusive<u64> = 1_000..=1_000_000_000;
/// Inputs are made this many at a time, before any is timed. They fit a second-level cache.
const BATCH: u64 = 250;
/// The fastest shares of each batch that are tested, in percent. Interruptions hide a leak in the slow tail.
const CROPS: [usize; 4] = [100, 95, 75, 50];

/// The outcome for one implementation.
pub(crate) struct Test {
    pub(crate) algorithm: &'static str,
    pub(crate) implementation: &'static str,
    /// Whether a leak was put in on purpose.
    pub(crate) is_control: bool,
    /// The t of largest size among the crops. It is positive if the fixed input is slower.
    pub(crate) t: f64,
    /// The t of all samples.
    pub(crate) uncropped_t: f64,
    /// The fixed input's mean time less the random inputs', in the crop that gave `t`.
    pub(crate) difference_ns: f64,
}

/// Tests both implementations and a control for each parameter set in `only`, or for ML-KEM-768.
pub(crate) fn run(only: &[String], samples: u64, progress: OnProgress) -> Result<Vec<Test>> {
    if !SAMPLES.contains(&samples) {
        let (least, most) = (thousands(*SAMPLES.start()), thousands(*SAMPLES.end()));
        return Err(Error::usage(format_args!("--samples must be from {least} to {most}")));
    }
    let usual = ["ML-KEM-768".into()];
    let subjects = chosen(kem::ml_kem_subjects(), if only.is_empty() { &usual } else { only })?;
    let controls = subjects.iter().filter(|subject| subject.implementation == TUNED).map(|subject| (subject, true));
    let runs: Vec<_> = subjects.iter().map(|subject| (subject, false)).chain(controls).collect();
    let (mut done, total) = (0, samples * runs.len() as u64);
    let mut advance = |count| {
        done += count;
        progress(done, total);
    };
    let tests = runs.iter().map(|&(subject, is_control)| test(subject, is_control, samples, &mut advance));
    tests.collect::<Option<_>>().ok_or_else(malfunction)
}

fn test(
    subject: &Benchmark<Box<dyn kem::Kem>>,
    is_control: bool,
    samples: u64,
    advance: &mut impl FnMut(u64),
) -> Option<Test> {
    let key = subject.code.generate()?;
    let fixed = subject.code.encapsulate(&key.public)?.ciphertext;
    let decapsulate = |ciphertext: &[u8]| {
        let secret = (key.decapsulate)(ciphertext);
        (secret, is_control && leaky_equals(ciphertext, &fixed))
    };
    let mut rng = ChaCha20Rng::from_seed(random_seed()?);
    let mut tally = TimingClasses::default();
    // An extra batch warms the caches and the branch predictor.
    time_batch(BATCH, &fixed, &mut rng, decapsulate);
    for start in (0..samples).step_by(BATCH as usize) {
        let count = BATCH.min(samples - start);
        tally.add(&time_batch(count, &fixed, &mut rng, decapsulate));
        advance(count);
    }
    let worst = tally.worst();
    Some(Test {
        algorithm: subject.algorithm,
        implementation: subject.implementation,
        is_control,
        t: worst.t(),
        uncropped_t: tally.crops[0].t(),
        difference_ns: worst.difference(),
    })
}

/// The control's fault: checking the re-encrypted ciphertext with a comparison that stops at the first difference.
fn leaky_equals(received: &[u8], expected: &[u8]) -> bool {
    received.iter().zip(expected).all(|(a, b)| black_box(a) == b)
}

#[derive(Clone, Copy)]
struct LeakageSample {
    is_fixed: bool,
    nanos: f64,
}

/// Both classes lie in one buffer in random order, so that neither drift nor the cache tells them apart.
fn time_batch<T>(
    count: u64,
    fixed: &[u8],
    rng: &mut ChaCha20Rng,
    operation: impl Fn(&[u8]) -> T,
) -> Vec<LeakageSample> {
    let classes: Vec<bool> = (0..count).map(|_| rng.next_u32() & 1 == 1).collect();
    let mut inputs = vec![0; classes.len() * fixed.len()];
    for (input, &is_fixed) in inputs.chunks_mut(fixed.len()).zip(&classes) {
        rng.fill_bytes(input);
        if is_fixed {
            input.copy_from_slice(fixed);
        }
    }
    let time = |input: &[u8]| {
        let started = Instant::now();
        black_box(operation(black_box(input)));
        started.elapsed().as_nanos() as f64
    };
    inputs
        .chunks(fixed.len())
        .map(time)
        .zip(classes)
        .map(|(nanos, is_fixed)| LeakageSample { is_fixed, nanos })
        .collect()
}

/// A running test for each crop, so that memory does not grow with the samples.
#[derive(Default)]
struct TimingClasses {
    crops: [Welch; CROPS.len()],
}

impl TimingClasses {
    fn add(&mut self, batch: &[LeakageSample]) {
        let mut sorted: Vec<f64> = batch.iter().map(|sample| sample.nanos).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        // The cut and the centre come from both classes together. Centring removes drift between batches.
        let centre = at_percent(&sorted, 50);
        for (welch, percent) in self.crops.iter_mut().zip(CROPS) {
            let cut = at_percent(&sorted, percent);
            for sample in batch.iter().filter(|sample| sample.nanos <= cut) {
                let class = if sample.is_fixed { &mut welch.fixed } else { &mut welch.random };
                class.add(sample.nanos - centre);
            }
        }
    }

    fn worst(&self) -> &Welch {
        self.crops
            .iter()
            .fold(&self.crops[0], |worst, crop| if crop.t().abs() > worst.t().abs() { crop } else { worst })
    }
}

#[derive(Default)]
struct Welch {
    fixed: Moments,
    random: Moments,
}

impl Welch {
    fn difference(&self) -> f64 {
        self.fixed.mean - self.random.mean
    }

    /// Zero where a class is too small for its mean to be near normal, or nothing varies.
    fn t(&self) -> f64 {
        let error = (self.fixed.variance_of_mean() + self.random.variance_of_mean()).sqrt();
        let is_sound = self.fixed.count.min(self.random.count) >= 100.0 && error > 0.0;
        if is_sound { self.difference() / error } else { 0.0 }
    }
}

/// Welford's running mean and sum of squares.
#[derive(Default)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, value: f64) {
        let step = value - self.mean;
        self.count += 1.0;
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
    }

    fn variance_of_mean(&self) -> f64 {
        self.squares / (self.count - 1.0) / self.count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 20,000 times near 30 µs that drift, with a long interruption in one of 50.
    fn noisy_tally(leak_ns: f64) -> TimingClasses {
        let (mut rng, mut tally) = (ChaCha20Rng::seed_from_u64(1), TimingClasses::default());
        for drift in 0..80 {
            let sample = |_| {
                let is_fixed = rng.next_u32() & 1 == 1;
                let interruption = if rng.next_u32().is_multiple_of(50) { 4_000_000 } else { 0 };
                let noise = f64::from(30_000 + drift * 100 + rng.next_u32() % 500 + interruption);
                LeakageSample { is_fixed, nanos: noise + if is_fixed { leak_ns } else { 0.0 } }
            };
            tally.add(&(0..BATCH).map(sample).collect::<Vec<_>>());
        }
        tally
    }

    #[test]
    fn t_follows_welchs_formula() {
        let mut welch = Welch::default();
        for _ in 0..50 {
            [4.0, 6.0].into_iter().for_each(|value| welch.fixed.add(value));
            [0.0, 4.0, 0.0, 4.0].into_iter().for_each(|value| welch.random.add(value));
        }
        let expected = (5.0 - 2.0) / (1.0 / 99.0 + 4.0 / 199.0_f64).sqrt();
        assert!((welch.t() - expected).abs() < 1e-9);
    }

    #[test]
    fn noise_and_drift_alone_are_no_leak() {
        assert!(noisy_tally(0.0).worst().t().abs() < THRESHOLD);
    }

    #[test]
    fn cropping_finds_a_small_leak_that_interruptions_hide() {
        let tally = noisy_tally(30.0);
        assert!(tally.crops[0].t().abs() < THRESHOLD);
        assert!(tally.worst().t() > THRESHOLD);
    }
}
