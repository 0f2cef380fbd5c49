//! Formats parts of a pod's status as text, for the commands that show them.

use crate::api::v1;
use crate::util::format;

pub fn game(pod: &v1::Pod) -> String {
    let game = pod
        .settings
        .as_ref()
        .and_then(|settings| settings.game().known());
    game.map(|game| game.to_string()).unwrap_or_default()
}

pub fn state(pod: &v1::Pod) -> String {
    match (pod.state().known(), pod.power()) {
        (Some(state), _) => state.to_string(),
        (None, v1::Power::On) => "game stopped".to_owned(),
        (None, _) => "-".to_owned(),
    }
}

pub fn faults(pod: &v1::Pod) -> impl Iterator<Item = String> {
    let faults = pod.faults.iter();
    faults.map(|fault| format!("fault {}: {}", fault.id, fault.description))
}

/// Whatever may keep the pod from doing what a console expects.
pub fn problems(pod: &v1::Pod) -> Vec<String> {
    let mut notes = Vec::new();
    if pod.hung {
        notes.push("hung".to_owned());
    }
    notes.extend(faults(pod));
    if !pod.missing_peers.is_empty() {
        notes.push(format!("waits for {}", pod.missing_peers.join(", ")));
    }
    if pod.clock.is_some_and(|clock| clock.paused) {
        notes.push("clock paused".to_owned());
    }
    notes.extend(pod.warnings.iter().cloned());
    notes
}

/// The ids of an app's processes, or "no".
pub fn processes(launcher: &v1::Launcher, app: &v1::App) -> String {
    let ids: Vec<String> = launcher
        .running_apps
        .iter()
        .filter(|process| process.launch_key == app.launch_key)
        .map(|process| {
            if process.real {
                process.process_id.to_string()
            } else {
                format!("{} (simulated)", process.process_id)
            }
        })
        .collect();
    if ids.is_empty() {
        "no".to_owned()
    } else {
        ids.join(", ")
    }
}

pub fn egg_summary(egg: &v1::EggSummary) -> String {
    let [adventure, map, scenario] = [&egg.adventure, &egg.map, &egg.scenario]
        .map(|value| if value.is_empty() { "?" } else { value });
    let pilots = format::count(egg.pilot_count as usize, "pilot");
    let size = egg.size_bytes;
    format!("{adventure} / {map} / {scenario} / {pilots} ({size} bytes)")
}
