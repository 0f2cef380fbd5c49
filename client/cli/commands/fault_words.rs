//! Describes a fault's trigger as text, for `fault list` and `status`.

use crate::api::v1;
use crate::util::format;

pub fn trigger_words(fault: &v1::Fault) -> String {
    let trigger = fault.trigger.clone().unwrap_or_default();
    let mut parts = Vec::new();
    if trigger.on.is_some() || trigger.while_state != 0 {
        parts.push("at a moment".to_owned());
    }
    if trigger.skip > 0 {
        parts.push(format!("skip {}", trigger.skip));
    }
    if let Some(times) = trigger.times {
        parts.push(format!("at most {}", format::count(times as usize, "time")));
    }
    if let Some(share) = trigger.probability {
        parts.push(format!("probability {share}"));
    }
    if parts.is_empty() {
        return "always".to_owned();
    }
    parts.join(", ")
}
