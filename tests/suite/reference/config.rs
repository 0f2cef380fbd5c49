//! The page of the server's flags, the pods' settings, and the limits.

use prost_reflect::{FieldDescriptor, ReflectMessage};
use vpod::api::{json, v1};
use vpod::model::Limits;

use super::commands::{help, usage, visible_flags};
use super::{check_page, proto_comment, table};

const INTRODUCTION: &str = "\
A flag of `vpod-server`, such as `--data-dir`, is also a variable, and the key `data-dir` of the
[config file](server.md#the-config-file). Flags win over variables, and variables over the file.
A switch can be turned off, as in `--open=off`.

";

const SETTINGS: &str = "\
## Settings

These are keys of `[settings]`, or of one pod's `settings`. `vpodctl set` changes them while the pod
runs, as in `vpodctl set --all --watchdog off --loading-time 200ms`. Timings run on the pod's clock.

";

const LIMITS: &str = "\
## Limits

These are keys of `[limits]`. Whatever exceeds one is refused with an error that names it. Timeouts
are in real time. [Other limits](server.md#fixed-limits) are fixed.

";

fn flags() -> String {
    let mut server = vpod::server::command_line();
    server.build();
    let rows = visible_flags(&server).map(|flag| {
        let variable = flag.get_env().map(|it| format!("`{}`", it.display()));
        [
            format!("`{}`", usage(flag)),
            variable.unwrap_or_default(),
            help(flag),
        ]
    });
    table(["flag", "variable", "meaning"], rows)
}

fn settings() -> String {
    let fields = json::reflect(&v1::Settings::default()).descriptor();
    let row = |prefix: &str, field: &FieldDescriptor| {
        let key = format!("`{prefix}{}`", field.name().replace('_', "-"));
        [key, proto_comment(&field.parent_file(), field.path())]
    };
    let rows = fields
        .fields()
        .flat_map(|field| match field.kind().as_message() {
            Some(timings) => Vec::from_iter(timings.fields().map(|it| row("timings.", &it))),
            None => vec![row("", &field)],
        });
    table(["key", "meaning"], rows)
}

fn doc_comment(field: &syn::Field) -> String {
    let lines = field.attrs.iter().filter_map(|attribute| {
        let syn::Expr::Lit(line) = &attribute.meta.require_name_value().ok()?.value else {
            return None;
        };
        match &line.lit {
            syn::Lit::Str(text) => Some(text.value()),
            _ => None,
        }
    });
    String::from_iter(lines)
}

fn limits() -> String {
    let source = syn::parse_file(include_str!("../../../common/model/limits.rs")).unwrap();
    let fields = source.items.iter().find_map(|item| match item {
        syn::Item::Struct(limits) => Some(&limits.fields),
        _ => None,
    });
    let defaults = serde_json::to_value(Limits::default()).unwrap();
    let rows = fields.unwrap().iter().map(|field| {
        let key = field.ident.as_ref().unwrap().to_string().replace('_', "-");
        let meaning = doc_comment(field);
        assert!(!meaning.is_empty(), "the limit {key} needs a doc comment");
        let default = defaults[&key]
            .to_string()
            .replace('"', "")
            .replace(".0 ", " ");
        [format!("`{key}`"), default, meaning]
    });
    table(["key", "default", "meaning"], rows)
}

#[test]
fn the_page_of_the_config_is_current() {
    let page = [
        INTRODUCTION,
        &flags(),
        SETTINGS,
        &settings(),
        LIMITS,
        &limits(),
    ];
    check_page("config", "Flags, settings and limits", &page.concat());
}
