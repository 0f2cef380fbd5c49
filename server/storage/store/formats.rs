//! The JSON of `LaunchApps.json` and `Network.json`. No dialect changes it.

use std::net::Ipv4Addr;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::util::json::items;
use crate::util::text;
use crate::wire::app::App;
use crate::wire::provisioning::Network;

pub(super) fn write_apps(apps: &[App]) -> String {
    let or_null = |text: &str| Value::from((!text.is_empty()).then_some(text));
    let entries = apps.iter().map(|app| {
        json!({
            "LaunchKey": app.launch_key.to_string(),
            "DisplayName": app.display_name,
            "ExeFile": app.exe_file,
            "WorkingDirectory": or_null(&app.working_directory),
            "Arguments": or_null(&app.arguments),
            "AutoRestart": app.auto_restart,
        })
    });
    format!("{:#}\n", entries.collect::<Value>())
}

pub(super) fn read_apps(bytes: &[u8]) -> Result<Vec<App>, String> {
    let source = text::decode(bytes);
    // PowerShell writes no apps as nothing, and some arrays as `{"value": [...], "Count": 2}`.
    if source.trim().is_empty() {
        return Ok(Vec::new());
    }
    let document = parse(&source)?;
    let entries = items(field(&document, "value").unwrap_or(&document));
    let mut apps = Vec::new();
    let mut numbers = std::collections::HashMap::new();
    for (entry, number) in entries.iter().zip(1..) {
        let app = read_app(entry).map_err(|cause| format!("app {number}: {cause}"))?;
        if let Some(first) = numbers.insert(app.launch_key, number) {
            return Err(format!("apps {first} and {number} have the same LaunchKey"));
        }
        apps.push(app);
    }
    Ok(apps)
}

fn read_app(entry: &Value) -> Result<App, String> {
    let key: String = required_field(entry, "LaunchKey")?;
    let launch_key = Uuid::try_parse(key.trim())
        .map_err(|_| format!("LaunchKey \"{}\" is not a GUID", text::excerpt(&key)))?;
    let display_name = required_field(entry, "DisplayName")?;
    let exe_file = required_field(entry, "ExeFile")?;
    let working_directory: Option<String> = optional_field(entry, "WorkingDirectory")?;
    let arguments: Option<String> = optional_field(entry, "Arguments")?;
    let auto_restart: Option<bool> = optional_field(entry, "AutoRestart")?;
    Ok(App {
        launch_key,
        display_name,
        exe_file,
        working_directory: working_directory.unwrap_or_default(),
        arguments: arguments.unwrap_or_default(),
        auto_restart: auto_restart.unwrap_or_default(),
    })
}

pub(super) fn write_network(network: &Network) -> String {
    let document = json!({
        "Name": network.name,
        "Address": network.address,
        "Mask": network.mask,
        "Gateway": network.gateway,
        "Dns": network.dns,
    });
    format!("{document:#}\n")
}

pub(super) fn read_network(bytes: &[u8]) -> Result<Network, String> {
    let document = parse(&text::decode(bytes))?;
    let name = required_field(&document, "Name")?;
    let address: Ipv4Addr = required_field(&document, "Address")?;
    let mask: Ipv4Addr = required_field(&document, "Mask")?;
    let gateway: Ipv4Addr = required_field(&document, "Gateway")?;
    let dns: Ipv4Addr = required_field(&document, "Dns")?;
    Ok(Network {
        name,
        address,
        mask,
        gateway,
        dns,
    })
}

fn parse(source: &str) -> Result<Value, String> {
    serde_json::from_str(source).map_err(|error| format!("it is not JSON: {error}"))
}

fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = object.as_object()?.iter();
    fields.find_map(|(key, value)| text::same_name(key.trim(), name).then_some(value))
}

fn optional_field<T: DeserializeOwned>(object: &Value, name: &str) -> Result<Option<T>, String> {
    serde::Deserialize::deserialize(field(object, name).unwrap_or(&Value::Null))
        .map_err(|error| format!("{name}: {}", text::excerpt(&error.to_string())))
}

fn required_field<T: DeserializeOwned>(object: &Value, name: &str) -> Result<T, String> {
    optional_field(object, name)?.ok_or_else(|| format!("{name} is missing"))
}
