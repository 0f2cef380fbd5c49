//! Describes events and statuses as text. This runs when they are read, never when they happen.

use std::fmt::Write;

use crate::api::v1::event::Detail;
use crate::api::v1::{self, Direction, Power};
use crate::api::{MAX_SECONDS, enum_words};
use crate::util::text::{hex_dump, printable, short_list};

/// Describes an event in one line that has no control codes.
pub fn event(detail: &Detail) -> String {
    let text = match detail {
        Detail::Fleet(fleet) => enum_words(fleet.change()),
        Detail::Power(power) if power.power() == Power::Booting => "booting".to_owned(),
        Detail::Power(power) => format!("power {}", enum_words(power.power())),
        Detail::Game(game) if game.running => format!("game started ({})", game.cause),
        Detail::Game(game) => format!("game exited ({})", game.cause),
        Detail::State(change) => match change.previous().known() {
            Some(previous) => format!("{previous} -> {:?}", change.state()),
            None => format!("{:?}", change.state()),
        },
        Detail::Settings(now) => settings(now),
        Detail::Connection(each) => connection(each),
        Detail::Frame(each) => frame(each),
        Detail::Egg(each) => egg(each),
        Detail::Peers(peers) if peers.missing.is_empty() => "all peers have come".to_owned(),
        Detail::Peers(peers) => format!("waiting for {}", short_list(&peers.missing)),
        Detail::Call(call) if call.reply.is_empty() => format!("unexpected call: {}", call.request),
        Detail::Call(call) if call.unexpected => {
            format!("unexpected call {} -> {}", call.request, call.reply)
        }
        Detail::Call(call) => format!("{} -> {}", call.request, call.reply),
        Detail::Provisioning(each) => provisioning(each),
        Detail::Install(each) if each.error.is_empty() => {
            format!("install {} {}%", enum_words(each.phase()), each.percent)
        }
        Detail::Install(each) => format!("install failed at {}%: {}", each.percent, each.error),
        Detail::App(each) => app(each),
        Detail::Output(output) => format!("{}: {}", output.source, output.line),
        Detail::Volume(volume) => format!("volume {}", volume.volume),
        Detail::Fault(each) => {
            let fault = each.fault.as_deref().cloned().unwrap_or_default();
            let change = enum_words(each.change());
            format!("fault {} {change}: {}", fault.id, fault.description)
        }
        Detail::Clock(each) => clock(each),
        Detail::Lease(lease) => format!("lease of {} {}", lease.holder, enum_words(lease.change())),
        Detail::Notice(notice) if notice.warning => format!("warning: {}", notice.text),
        Detail::Notice(notice) => notice.text.clone(),
        Detail::Breach(breach) => {
            let headline = breach.story.lines().next().unwrap_or_default();
            format!("mission {}: {headline}", breach.mission)
        }
        Detail::Report(report) => {
            let game = report.game().known().map_or("", |game| game.name());
            format!("answered {:?} ({game})", report.state())
        }
        Detail::LeftOut(marker) if !marker.cause.is_empty() => {
            format!("the console's input may be lost: {}", marker.cause)
        }
        Detail::LeftOut(marker) => {
            let what = match marker.message().known() {
                Some(message) => message.to_string(),
                None => enum_words(marker.kind()),
            };
            let unexpected = if marker.unexpected { "unexpected " } else { "" };
            let count = marker.count;
            format!("{count} more {unexpected}{what} events came too fast to keep")
        }
    };
    printable(&text).into_owned()
}

/// Describes a pod's state, and everything that may keep it in that state.
pub fn pod(pod: &v1::Pod) -> String {
    let mut parts = vec![match (pod.power(), pod.state().known()) {
        (_, Some(state)) => format!("is in {state}"),
        (Power::On, None) => "is on, with its game not running".to_owned(),
        (power, None) => format!("is {}", enum_words(power)),
    }];
    if pod.clock.is_some_and(|clock| clock.paused) {
        parts.push("its clock is paused".to_owned());
    }
    if !pod.missing_peers.is_empty() {
        parts.push(format!("it waits for {}", short_list(&pod.missing_peers)));
    }
    for fault in &pod.faults {
        parts.push(format!("it has fault {} ({})", fault.id, fault.description));
    }
    parts.extend(pod.warnings.iter().cloned());
    printable(&parts.join("; ")).into_owned()
}

fn settings(now: &v1::Settings) -> String {
    let switches = super::settings::switches(now).into_iter();
    let on = Vec::from_iter(switches.filter_map(|(name, on)| on.then_some(name)));
    let on = if on.is_empty() {
        "nothing"
    } else {
        &on.join(", ")
    };
    let game = now.game().known().map_or("", |game| game.name());
    let host_id = now.host_id();
    let role = enum_words(now.role());
    format!("settings: {game}, host id {host_id}, role {role}; on: {on}")
}

fn connection(event: &v1::ConnectionEvent) -> String {
    let link = enum_words(event.link());
    let id = event.connection;
    let name = format!("{link} connection {id}");
    if event.open {
        format!("{name} from {}", event.remote_address)
    } else {
        format!("{name} closed ({})", event.cause)
    }
}

fn frame(event: &v1::FrameEvent) -> String {
    let verb = match event.direction() {
        Direction::FromPod => "sent",
        _ if event.unexpected => "received unexpected",
        _ => "received",
    };
    match event.message().known() {
        None => format!("{verb} bytes: {} [{}]", event.note, hex_dump(&event.data)),
        Some(message) if event.note.is_empty() => format!("{verb} {message}"),
        Some(message) => format!("{verb} {message} ({})", event.note),
    }
}

fn egg(event: &v1::EggEvent) -> String {
    match &event.summary {
        Some(egg) => format!(
            "egg: {} / {} / {} / {} pilot{}, {} bytes",
            egg.adventure,
            egg.map,
            egg.scenario,
            egg.pilot_count,
            if egg.pilot_count == 1 { "" } else { "s" },
            egg.size_bytes
        ),
        None if event.cause.is_empty() => "egg cleared".to_owned(),
        None => format!("half egg dropped: {}", event.cause),
    }
}

fn provisioning(event: &v1::ProvisioningEvent) -> String {
    use v1::provisioning_event::Step;
    match (event.step(), &event.network) {
        (Step::Waiting, _) => format!("unprovisioned, with request ID {}", event.request_id),
        (Step::Assigned, Some(to)) => format!("assigned the name {} at {}", to.name, to.address),
        (Step::Rejected, _) => format!("reply to {} refused: {}", event.request_id, event.cause),
        (step, _) => enum_words(step),
    }
}

fn app(event: &v1::AppEvent) -> String {
    let mut text = format!("app {} {}", event.display_name, enum_words(event.change()));
    if let Some(code) = event.exit_code {
        let _ = write!(text, " with code {code}");
    }
    if event.process_id != 0 {
        let _ = write!(text, " (process {})", event.process_id);
    }
    text
}

fn clock(clock: &v1::Clock) -> String {
    let elapsed = clock.elapsed.unwrap_or_default();
    let reading = match elapsed.seconds {
        MAX_SECONDS => "clock past 10,000 years".to_owned(),
        seconds => format!("clock at {seconds}.{:03}s", elapsed.nanos / 1_000_000),
    };
    if clock.paused {
        format!("{reading}, paused")
    } else {
        format!("{reading}, speed {}", clock.speed)
    }
}
