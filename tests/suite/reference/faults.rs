//! The page of faults, from the comments of `fault.proto`.

use vpod::api::fault_schema::{EFFECTS, EffectSchema};

use super::commands::{help, usage, visible_flags, vpodctl};
use super::{check_page, proto_comment, table};

const INTRODUCTION: &str = "\
`vpodctl fault add` takes each of these, and so do the display and both packages.
[The guide](../testing.md#add-a-fault) explains triggers, and [the pod's page](pod.md#how-faults-combine)
how faults combine.

";

const LINK_FAULTS: &str = "\
## Link faults

These stand for the network, so they run on real time. `--link` chooses `munga`, `launcher` or
`provisioning`. The default is the launcher if `--on` names a call, and else Munga. Unless its text says
otherwise, a link fault can fire on each *transfer*, which is one read or write by the pod.

";

fn describe(effect: &EffectSchema, add: &clap::Command) -> String {
    let kind = effect.descriptor.kind();
    let message = kind.as_message().unwrap();
    let text = proto_comment(&message.parent_file(), message.path());
    let is_own = |flag: &&clap::Arg| {
        let is_field = effect
            .fields
            .iter()
            .any(|it| flag.get_long() == Some(&it.flag));
        is_field || flag.get_long() == Some("direction")
    };
    let flags = visible_flags(add.find_subcommand(&effect.name).unwrap()).filter(is_own);
    let rows = flags.map(|flag| {
        let required = if flag.is_required_set() {
            "Required. "
        } else {
            ""
        };
        [
            format!("`{}`", usage(flag)),
            format!("{required}{}", help(flag)),
        ]
    });
    let flags = table(["flag", "meaning"], rows);
    format!(
        "### {}\n\n{text}\n\n```text\n{}\n```\n\n{flags}",
        effect.name, effect.example
    )
}

#[test]
fn the_page_of_faults_is_current() {
    let vpodctl = vpodctl();
    let add = vpodctl.find_subcommand("fault").unwrap();
    let add = add.find_subcommand("add").unwrap();
    let section = |is_link_fault: bool| {
        let effects = EFFECTS
            .iter()
            .filter(|it| it.is_link_fault == is_link_fault);
        String::from_iter(effects.map(|effect| describe(effect, add)))
    };
    let page = [
        INTRODUCTION,
        "## Faults in the pod\n\n",
        &section(false),
        LINK_FAULTS,
        &section(true),
    ];
    check_page("faults", "Faults", &page.concat());
}
