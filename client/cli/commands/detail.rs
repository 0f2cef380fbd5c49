//! Shows one pod's full status.

use super::fault_words::trigger_words;
use super::{health_words, pod_words};
use crate::api::client::PodNumber;
use crate::api::{enum_words, v1};
use crate::client::cli::Server;
use crate::client::cli::output::{self, Printer};
use crate::model::settings::{switches, timings};
use crate::util::format::{count, duration};

pub fn print(printer: &Printer, server: &Server, pod: &v1::Pod) {
    let title = format!("Pod {}", server.pods_name(&[PodNumber(pod.number)]));
    printer.styled(output::HEADING, title);
    field(printer, "Address", [address(pod)]);
    let adapted = Vec::from_iter(pod.adapted_links().map(enum_words));
    field(printer, "Adapter", [adapted.join(", ")]);
    field(printer, "Power", [enum_words(pod.power())]);
    if pod.power() == v1::Power::On {
        let since = output::time_of_day(pod.state_time);
        let hung = if pod.hung { ", hung" } else { "" };
        let state = pod_words::state(pod);
        field(printer, "State", [format!("{state} since {since}{hung}")]);
    }
    field(printer, "Waits for", pod.missing_peers.iter().cloned());
    let polls = pod.polls.unwrap_or_default().state_queries;
    let consoles = pod.munga_connection_count;
    let traffic = format!("{consoles} connected; state queries so far: {polls}");
    field(printer, "Consoles", [traffic]);
    field(
        printer,
        "Health",
        pod.health.iter().map(health_words::figures),
    );
    field(printer, "Egg", pod.egg.iter().map(pod_words::egg_summary));
    if let Some(settings) = &pod.settings {
        print_settings(printer, pod, settings);
    }
    if let Some(provisioning) = &pod.provisioning {
        print_provisioning(printer, provisioning);
    }
    if let Some(launcher) = &pod.launcher {
        print_launcher(printer, launcher);
    }
    field(printer, "Clock", pod.clock.map(clock));
    let faults = pod.faults.iter().map(|fault| {
        let id = fault.id;
        let fired = count(fault.fire_count as usize, "time");
        let trigger = trigger_words(fault);
        format!("{id}: {} ({trigger}; fired {fired})", fault.description)
    });
    field(printer, "Faults", faults);
    field(printer, "Leased to", [pod.lease_holder.clone()]);
    field(
        printer,
        "Alerts",
        pod.alerts.iter().map(health_words::alert),
    );
}

/// Prints each value that is not empty on a line of its own, with the name before the first.
fn field(printer: &Printer, mut name: &str, values: impl IntoIterator<Item = String>) {
    for value in values.into_iter().filter(|value| !value.is_empty()) {
        printer.line(format!("  {name:<12}{value}"));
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

fn print_settings(printer: &Printer, pod: &v1::Pod, settings: &v1::Settings) {
    let game = pod_words::game(pod);
    let role = enum_words(settings.role());
    let host = settings.host_id();
    field(
        printer,
        "Game",
        [format!("{game}, host id {host}, role {role}")],
    );
    let switch = |(name, on)| format!("{name} {}", if on { "on" } else { "off" });
    let switches = Vec::from_iter(switches(settings).into_iter().map(switch));
    field(
        printer,
        "Settings",
        switches.chunks(3).map(|line| line.join(", ")),
    );
    field(printer, "Assumes", [settings.assumed_peers.join(", ")]);
    let timing = |(name, time)| format!("{name} {}", duration(time));
    let timings = Vec::from_iter(timings(settings).into_iter().map(timing));
    field(
        printer,
        "Timings",
        timings.chunks(5).map(|line| line.join(", ")),
    );
}

fn print_provisioning(printer: &Printer, provisioning: &v1::Provisioning) {
    let key = if provisioning.provisioned {
        "provisioned"
    } else {
        "none; the pod waits to be configured"
    };
    field(printer, "Key", [key.to_owned()]);
    field(printer, "Request ID", [provisioning.request_id.clone()]);
    field(printer, "Passphrase", [provisioning.passphrase.clone()]);
    field(printer, "MAC", [provisioning.mac_address.clone()]);
    let network = provisioning.network.iter().map(|network| {
        format!(
            "{}: {}, mask {}, gateway {}, DNS {} (never applied)",
            network.name, network.address, network.mask, network.gateway, network.dns
        )
    });
    field(printer, "Network", network);
}

fn print_launcher(printer: &Printer, launcher: &v1::Launcher) {
    let port = if launcher.listening {
        format!("listening, {} connected", launcher.connection_count)
    } else {
        "closed".to_owned()
    };
    let volume = launcher.volume;
    field(printer, "Launcher", [format!("{port}; volume {volume:.2}")]);
    field(printer, "Games root", [launcher.games_root.clone()]);
    let apps = launcher.apps.iter().map(|app| {
        let running = pod_words::processes(launcher, app);
        let name = &app.display_name;
        let key = &app.launch_key;
        let exe = &app.exe_file;
        format!("{name} ({key}), {exe}, running: {running}")
    });
    field(printer, "Apps", apps);
    let installs = launcher.installs.iter().map(|install| {
        let phase = enum_words(install.phase());
        let percent = install.percent;
        let line = format!("{}: {phase} at {percent}%", install.job);
        match &*install.error {
            "" => line,
            error => format!("{line}: {error}"),
        }
    });
    field(printer, "Installs", installs);
}

fn clock(clock: v1::Clock) -> String {
    let motion = if clock.paused { "paused" } else { "running" };
    let elapsed = duration(clock.elapsed.unwrap_or_default());
    format!("{motion}, speed {}, at {elapsed}", clock.speed)
}
