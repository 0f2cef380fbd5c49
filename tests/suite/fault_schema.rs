//! Each fault of `fault.proto` is complete. A failure names the fault, and what it lacks.

use std::collections::BTreeMap;
use std::process::Command;

use vpod::api::fault_schema::{EFFECTS, EffectSchema, fault_line};
use vpod::api::{json, v1};
use vpod::model::faults::Fault;
use vpod::util::words;

use crate::support::*;

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The example's effect, with a trigger that suits any fault.
fn at_a_moment(effect: &EffectSchema) -> v1::Fault {
    let trigger = v1::Trigger {
        on: Some(v1::trigger::On::OnMessage(v1::MungaMessage::Run.into())),
        ..Default::default()
    };
    v1::Fault {
        trigger: Some(trigger),
        ..effect.example_fault()
    }
}

/// Runs `fault add` with these words on pod 1, and returns the fault that the pod then has.
fn add(server: &Server, line: &str) -> v1::Fault {
    server.ctl("fault clear --pod 1").ok();
    let mut command: Command = server.ctl_command("fault add --pod 1");
    let output = command.args(words::split(line).unwrap()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "fault add {line}: {errors}");
    let fault = json::from_str(&server.pod(1)["faults"][0].to_string()).unwrap();
    v1::Fault { id: 0, ..fault }
}

#[test]
fn each_fault_and_field_has_its_help() {
    assert!(EFFECTS.len() >= 22);
    for effect in EFFECTS.iter() {
        let name = &effect.name;
        assert!(
            !effect.help.is_empty() && !effect.help.contains(". "),
            "fault.proto: the comment of {name} needs one sentence of help, not {:?}",
            effect.help
        );
        for field in &effect.fields {
            let field_name = field.descriptor.full_name();
            assert!(
                !field.help.is_empty(),
                "fault.proto: {field_name} needs a comment"
            );
        }
    }
}

#[test]
fn each_example_adds_its_fault_and_the_faults_line_adds_it_again() {
    let server = Server::paused("");
    for effect in EFFECTS.iter() {
        let name = &effect.name;
        let Some(line) = effect.example.strip_prefix("vpodctl fault add --pod 3 ") else {
            panic!("fault.proto: {name} needs \"Example: `vpodctl fault add --pod 3 {name} ...`\"");
        };
        let fault = add(&server, line);
        assert_eq!(fault.effect, effect.example_fault().effect, "{line}");
        let written = fault_line(&fault);
        assert_eq!(add(&server, &written), fault, "{line} became {written}");
    }
}

/// The ids of findings, and the scenarios that users keep, have these lines.
#[test]
fn a_line_has_the_flags_that_are_needed_in_a_fixed_order() {
    let server = Server::paused("");
    for line in [
        "latency --delay 20ms --link munga --direction from-pod",
        "close-after --bytes 0 --link launcher --direction to-pod --on BeginInstall --times 1",
        "crash --on state-query --while waiting-for-egg --times 1",
        "crash --in running-mission",
        "misreport --state running-mission --while waiting-for-egg",
        "fail-call --method LaunchApp",
        "fail-install --at 0",
        "refuse --link launcher --skip 1",
        "slow-extract --for 1m30s",
    ] {
        assert_eq!(fault_line(&add(&server, line)), line);
    }
}

#[test]
fn the_comments_say_what_the_model_accepts() {
    let accepts = |fault: v1::Fault| Fault::parse(fault, 1).is_ok();
    for effect in EFFECTS.iter() {
        let name = &effect.name;
        if let Err(refusal) = Fault::parse(at_a_moment(effect), 1) {
            panic!("the model refuses the example of {name}: {refusal:?}");
        }
        let on_a_link = v1::Fault {
            link: v1::Link::Launcher.into(),
            ..at_a_moment(effect)
        };
        assert_eq!(
            effect.is_link_fault,
            accepts(on_a_link),
            "fault.proto must say \"A link fault\" of {name} exactly if it takes a link"
        );
        let to_the_pod = v1::Fault {
            direction: v1::Direction::ToPod.into(),
            ..at_a_moment(effect)
        };
        assert_eq!(
            effect.has_direction,
            accepts(to_the_pod),
            "fault.proto must say \"with no choice of direction\" of {name} exactly if it has none"
        );
        assert_eq!(
            effect.needs_moment,
            !accepts(effect.example_fault()),
            "fault.proto must say \"It needs a moment.\" of {name} exactly if it does"
        );
        for field in effect.fields.iter().filter(|it| !it.is_required) {
            let without_it = effect.fault(|other| {
                let is_kept = other.descriptor != field.descriptor;
                other.example.clone().filter(|_| is_kept)
            });
            let without_it = v1::Fault {
                effect: without_it.effect,
                ..at_a_moment(effect)
            };
            assert!(
                effect.needs_at_least_one_field || accepts(without_it),
                "fault.proto must say \"Required.\" of {}",
                field.descriptor.full_name()
            );
        }
    }
}

#[test]
fn each_flag_has_the_name_that_the_sdks_give_its_option() {
    let sdk_words: BTreeMap<String, String> =
        serde_json::from_str(&read("sdk/words.json")).unwrap();
    for field in EFFECTS.iter().flat_map(|effect| &effect.fields) {
        let name = field.descriptor.name();
        let option = sdk_words.get(name).map_or(name, String::as_str);
        // These two are keywords in the SDKs' languages.
        let is_keyword = matches!(
            (option, &*field.flag),
            ("state", "in") | ("duration", "for")
        );
        assert!(
            is_keyword || field.flag == option.replace('_', "-"),
            "fault.proto: {} needs \"Flag: `--{option}`\", as sdk/words.json has it",
            field.descriptor.full_name()
        );
    }
}
