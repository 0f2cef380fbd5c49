//! Writes a fault as the words that follow `fault add`.

use std::fmt::Debug;

use super::EffectSchema;
use super::field::duration_word;
use crate::api::v1::trigger::On;
use crate::api::{enum_words, json, v1};

/// The line is quoted as a scenario needs it, and names no pod.
pub fn fault_line(fault: &v1::Fault) -> String {
    let mut words = effect_words(fault);
    if fault.link != 0 {
        words.push(format!("--link {}", name(fault.link())));
    }
    if fault.direction != 0 {
        words.push(format!("--direction {}", name(fault.direction())));
    }
    words.extend(fault.trigger.iter().flat_map(trigger_words));
    words.join(" ")
}

fn effect_words(fault: &v1::Fault) -> Vec<String> {
    let Some(schema) = EffectSchema::of(fault) else {
        return Vec::new();
    };
    let fault = json::reflect(fault);
    let effect = fault.get_field(&schema.descriptor);
    let effect = effect.as_message().expect("each effect is a message");
    let mut words = vec![schema.name.clone()];
    for field in &schema.fields {
        // A number that is zero counts as unset, and yet its flag may be required.
        if field.is_required || effect.has_field(&field.descriptor) {
            let value = field.word(&effect.get_field(&field.descriptor));
            words.push(format!("--{} {}", field.flag, quoted(value)));
        }
    }
    words
}

fn trigger_words(trigger: &v1::Trigger) -> Vec<String> {
    let mut words = Vec::new();
    match &trigger.on {
        Some(On::OnMessage(message)) => {
            let message = v1::MungaMessage::try_from(*message).unwrap_or_default();
            words.push(format!("--on {}", name(message)));
        }
        Some(On::OnState(state)) => {
            let state = v1::MissionState::try_from(*state).unwrap_or_default();
            words.push(format!("--on {}", name(state)));
        }
        Some(On::OnMethod(method)) => words.push(format!("--on {method}")),
        None => {}
    }
    if let Some(delay) = trigger.delay {
        let delay = duration_word(delay.try_into().unwrap_or_default());
        words.push(format!("--after {delay}"));
    }
    if trigger.while_state != 0 {
        words.push(format!("--while {}", name(trigger.while_state())));
    }
    if trigger.skip != 0 {
        words.push(format!("--skip {}", trigger.skip));
    }
    if let Some(times) = trigger.times {
        words.push(format!("--times {times}"));
    }
    if let Some(share) = trigger.probability {
        words.push(format!("--probability {share}"));
    }
    words
}

fn name(value: impl Debug) -> String {
    enum_words(value).replace(' ', "-")
}

fn quoted(word: String) -> String {
    if word.contains('"') {
        format!("'{word}'")
    } else if word.is_empty() || word.contains(char::is_whitespace) || word.contains('\'') {
        format!("\"{word}\"")
    } else {
        word
    }
}
