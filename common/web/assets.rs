//! The files of the page, compiled in.

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;

use super::fault_schema;

pub const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("page/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = files![
    "core/alerts.js",
    "core/connect.js",
    "core/fleet.js",
    "core/format.js",
    "core/history.js",
    "core/log.js",
    "core/marks.js",
    "core/member.js",
    "core/missions.js",
    "core/names.js",
    "core/phases.js",
    "core/pods.js",
    "core/polls.js",
    "core/series.js",
    "core/source.js",
    "core/trace.js",
    "fleet/card.js",
    "fleet/grid.js",
    "fleet/groups.js",
    "fleet/pins.js",
    "fleet/search.js",
    "fleet/timeline.js",
    "fleet/view.js",
    "fleet/window.js",
    "index.html",
    "logo.svg",
    "main.js",
    "missions/details.js",
    "missions/span.js",
    "missions/table.js",
    "missions/view.js",
    "pod/bench.js",
    "pod/egg.js",
    "pod/launcher.js",
    "pod/mission.js",
    "pod/settings.js",
    "pod/view.js",
    "style/alerts.css",
    "style/base.css",
    "style/controls.css",
    "style/fleet.css",
    "style/missions.css",
    "style/pod.css",
    "style/trace.css",
    "style/viewers.css",
    "trace/address.js",
    "trace/logs.js",
    "trace/save.js",
    "trace/scale.js",
    "trace/summary.js",
    "ui/alerts.js",
    "ui/busy.js",
    "ui/commands.js",
    "ui/controls.js",
    "ui/dom.js",
    "ui/fault-form.js",
    "ui/faults.js",
    "ui/health.js",
    "ui/icons.js",
    "ui/inputs.js",
    "ui/log.js",
    "ui/moment.js",
    "ui/overlays.js",
];

/// The response for a path, if it names a file of the page.
pub fn find(path: &str) -> Option<Response> {
    let wanted = match path.strip_prefix('/')? {
        "" => "index.html",
        name => name,
    };
    if wanted == fault_schema::PATH {
        let module = fault_schema::MODULE.as_str();
        return Some(([(CONTENT_TYPE, JAVASCRIPT)], module).into_response());
    }
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => JAVASCRIPT,
    };
    Some(([(CONTENT_TYPE, content_type)], *text).into_response())
}
