//! Taking samples in turns, and printing their median and spread.

use std::fmt;
use std::time::Instant;

pub struct Samples(Vec<f64>);

impl Samples {
    pub fn take(count: usize, sample: impl FnMut() -> f64) -> Self {
        std::iter::repeat_with(sample).take(count).collect()
    }

    pub fn quantile(&self, share: f64) -> f64 {
        self.0[((self.0.len() - 1) as f64 * share).round() as usize]
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = match self.median() {
            ..0.1 => 4,
            ..100.0 => 2,
            _ => 0,
        };
        let [least, median, most] = [0.0, 0.5, 1.0].map(|share| self.quantile(share));
        write!(
            out,
            "{median:.digits$} ({least:.digits$} to {most:.digits$})"
        )
    }
}

pub fn report(what: &str, value: impl fmt::Display) {
    println!("  {what}: {value}");
}

/// Each round's ratio comes from two samples taken one after the other, so that a slow spell of
/// the machine meets both.
pub fn compare(
    what: &str,
    rounds: usize,
    mut ours: impl FnMut() -> f64,
    mut baseline: impl FnMut() -> f64,
) {
    let pairs: Vec<_> = (0..rounds).map(|_| (ours(), baseline())).collect();
    let column = |pick: fn(&(f64, f64)) -> f64| pairs.iter().map(pick).collect::<Samples>();
    report(what, column(|pair| pair.0));
    report("  baseline", column(|pair| pair.1));
    report("  ratio", column(|pair| pair.0 / pair.1));
}

pub fn millis<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let result = work();
    let elapsed = start.elapsed();
    drop(result);
    elapsed.as_secs_f64() * 1000.0
}

/// Of many calls, each of which gives its milliseconds.
pub fn median_micros(call: impl FnMut() -> f64) -> f64 {
    Samples::take(300, call).median() * 1000.0
}
