//! One pod's status in full.

use super::{egg, fault, site, status};
use crate::api::{enum_words, v1};
use crate::client::cli::{Server, output};
use crate::model::settings::{switches, timings};
use crate::util::format::{count, duration};

pub fn print(server: &Server, pod: &v1::Pod) {
    let title = format!("Pod {}", server.pods_name(&[pod.number]));
    output::styled(output::HEADING, title);
    field("Address", [address(pod)]);
    let adapted = Vec::from_iter(pod.adapted_links().map(enum_words));
    field("Adapter", [adapted.join(", ")]);
    field("Power", [enum_words(pod.power())]);
    if pod.power() == v1::Power::On {
        let since = output::time_of_day(pod.state_time);
        let hung = if pod.hung { ", hung" } else { "" };
        let state = status::state(pod);
        field("State", [format!("{state} since {since}{hung}")]);
    }
    field("Waits for", pod.missing_peers.iter().cloned());
    let polls = pod.polls.unwrap_or_default().state_queries;
    let consoles = pod.munga_connection_count;
    let traffic = format!("{consoles} connected; state queries so far: {polls}");
    field("Consoles", [traffic]);
    field("Egg", pod.egg.iter().map(egg::summary));
    if let Some(settings) = &pod.settings {
        print_settings(pod, settings);
    }
    if let Some(provisioning) = &pod.provisioning {
        print_provisioning(provisioning);
    }
    if let Some(launcher) = &pod.launcher {
        print_launcher(launcher);
    }
    field("Clock", pod.clock.map(clock));
    let faults = pod.faults.iter().map(|fault| {
        let (id, fired) = (fault.id, count(fault.fire_count as usize, "time"));
        let trigger = fault::trigger_words(fault);
        format!("{id}: {} ({trigger}; fired {fired})", fault.description)
    });
    field("Faults", faults);
    field("Leased to", [pod.lease_holder.clone()]);
    field("Warnings", pod.warnings.iter().cloned());
}

/// Prints each value that is not empty on a line of its own, with the name before the first.
fn field(mut name: &str, values: impl IntoIterator<Item = String>) {
    for value in values.into_iter().filter(|value| !value.is_empty()) {
        output::line(format!("  {name:<12}{value}"));
        name = "";
    }
}

fn address(pod: &v1::Pod) -> String {
    let ports = pod.ports.unwrap_or_default();
    let management = match ports.launcher {
        0 => "no site management".to_owned(),
        port => format!("launcher {port}, provisioning {}", ports.provisioning),
    };
    format!("{} (Munga {}, {management})", pod.address, ports.munga)
}

fn print_settings(pod: &v1::Pod, settings: &v1::Settings) {
    let (game, role) = (status::game(pod), enum_words(settings.role()));
    let host = settings.host_id();
    field("Game", [format!("{game}, host id {host}, role {role}")]);
    let switch = |(name, on)| format!("{name} {}", if on { "on" } else { "off" });
    let switches = Vec::from_iter(switches(settings).into_iter().map(switch));
    field("Settings", switches.chunks(3).map(|line| line.join(", ")));
    field("Assumes", [settings.assumed_peers.join(", ")]);
    let timing = |(name, time)| format!("{name} {}", duration(time));
    let timings = Vec::from_iter(timings(settings).into_iter().map(timing));
    field("Timings", timings.chunks(5).map(|line| line.join(", ")));
}

fn print_provisioning(provisioning: &v1::Provisioning) {
    let key = match provisioning.provisioned {
        true => "provisioned",
        false => "none; the pod waits to be configured",
    };
    field("Key", [key.to_owned()]);
    field("Request ID", [provisioning.request_id.clone()]);
    field("Passphrase", [provisioning.passphrase.clone()]);
    field("MAC", [provisioning.mac_address.clone()]);
    let network = provisioning.network.iter().map(|network| {
        format!(
            "{}: {}, mask {}, gateway {}, DNS {} (never applied)",
            network.name, network.address, network.mask, network.gateway, network.dns
        )
    });
    field("Network", network);
}

fn print_launcher(launcher: &v1::Launcher) {
    let port = match launcher.listening {
        true => format!("listening, {} connected", launcher.connection_count),
        false => "closed".to_owned(),
    };
    let volume = launcher.volume;
    field("Launcher", [format!("{port}; volume {volume:.2}")]);
    field("Games root", [launcher.games_root.clone()]);
    let apps = launcher.apps.iter().map(|app| {
        let running = site::processes(launcher, app);
        let (name, key, exe) = (&app.display_name, &app.launch_key, &app.exe_file);
        format!("{name} ({key}), {exe}, running: {running}")
    });
    field("Apps", apps);
    let installs = launcher.installs.iter().map(|install| {
        let (phase, percent) = (enum_words(install.phase()), install.percent);
        let line = format!("{}: {phase} at {percent}%", install.job);
        match &*install.error {
            "" => line,
            error => format!("{line}: {error}"),
        }
    });
    field("Installs", installs);
}

fn clock(clock: v1::Clock) -> String {
    let motion = if clock.paused { "paused" } else { "running" };
    let elapsed = duration(clock.elapsed.unwrap_or_default());
    format!("{motion}, speed {}, at {elapsed}", clock.speed)
}
