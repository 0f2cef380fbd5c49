//! Time that passes only while this program runs, and not while it is stopped, as by Ctrl+Z.

use std::time::Duration;

use tokio::time::Instant;

/// No system tells a program for how long it was stopped, so the time is counted in steps.
const STEP: Duration = Duration::from_millis(50);
/// No step counts for more than this. A busy machine makes a step late, and Ctrl+Z makes it much
/// later.
const MAX_STEP: Duration = Duration::from_millis(250);

pub async fn sleep(duration: Duration) {
    let mut left = duration;
    while !left.is_zero() {
        let step_start = Instant::now();
        tokio::time::sleep(left.min(STEP)).await;
        left = left.saturating_sub(step_start.elapsed().min(MAX_STEP));
    }
}
