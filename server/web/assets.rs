//! The files of the page, compiled in.

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;

macro_rules! files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("page/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = files![
    "core/connect.js",
    "core/fleet.js",
    "core/format.js",
    "core/history.js",
    "core/phases.js",
    "fleet/card.js",
    "fleet/grid.js",
    "fleet/timeline.js",
    "fleet/view.js",
    "index.html",
    "logo.svg",
    "main.js",
    "pod/bench.js",
    "pod/egg.js",
    "pod/launcher.js",
    "pod/log.js",
    "pod/mission.js",
    "pod/settings.js",
    "pod/view.js",
    "style/base.css",
    "style/controls.css",
    "style/fleet.css",
    "style/pod.css",
    "style/viewers.css",
    "ui/commands.js",
    "ui/controls.js",
    "ui/dom.js",
    "ui/fault-form.js",
    "ui/icons.js",
    "ui/overlays.js",
];

/// The response for a path, if it names a file of the page.
pub fn find(path: &str) -> Option<Response> {
    let wanted = match path.strip_prefix('/')? {
        "" => "index.html",
        name => name,
    };
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some(([(CONTENT_TYPE, content_type)], *text).into_response())
}
