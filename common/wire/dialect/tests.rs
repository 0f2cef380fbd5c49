use proptest::prelude::*;

use super::*;
use crate::wire::testing::{assert_mentions, dialect, seeded, utf16_with_bom};

#[test]
fn an_empty_file_changes_nothing() {
    assert_eq!(dialect("").to_toml(), Dialect::builtin().to_toml());
}

#[test]
fn the_dialect_in_force_parses_back_to_itself() {
    assert_eq!(dialect(BUILTIN).to_toml(), BUILTIN);
    let shown = dialect(
        "secure.proof = [0x01, 0x02]
        [[munga.messages.run.body]]
        offset = 0
        holds = 'magic'
        value = 'GO'",
    )
    .to_toml();
    assert_mentions(&shown, &["proof = [0x01, 0x02] ", "# what each side sends"]);
    assert_mentions(
        &shown,
        &["body = [{ offset = 0, holds = 'magic', value = 'GO' }]"],
    );
    assert_eq!(dialect(&shown).to_toml(), shown);
}

#[test]
fn a_file_as_windows_saves_it_reads_alike() {
    let file = utf16_with_bom("[Secure]\r\n\r\nLength_Width = 2\r\n");
    assert_eq!(Dialect::parse(&file).unwrap().secure.prefix_length(), 2);
}

#[test]
fn a_refusal_gives_the_key_the_line_and_the_cause() {
    let length = "{ offset = 0, width = 1, holds = 'length', counts-from = 0 }";
    let overlapping =
        format!("[munga]\nheader = [\n{length},\n{{ offset = 0, width = 2, holds = 'id' }}]");
    let one_id = format!("[munga]\nheader = [{length}, {{ offset = 1, width = 1, holds = 'id' }}]");
    let cases = [
        (
            "[munga]\n\nbyte-odrer = 'big'",
            "line 3: munga.byte-odrer: unknown key",
        ),
        (
            "[munga]\nbyte-order = 'middle'",
            "line 2: munga.byte-order: \"middle\" is not",
        ),
        (
            "[munga]\nheader-size = 'x'",
            "line 2: munga.header-size: invalid type",
        ),
        (
            "[munga]\nheader-size = 65",
            "line 2: munga.header-size: 65 is not within 4 to 64",
        ),
        (
            "[munga]\nheader-size = 24",
            "line 2: munga.header[6]: flags (bytes 24 to 27",
        ),
        ("munga = 1", "line 1: munga: this is a section"),
        (
            "[munga]\nheader = []",
            "line 2: munga.header: it needs a field that holds the length",
        ),
        (
            "[munga]\nheader = [\n{ ofset = 1 }]",
            "line 3: munga.header[0].ofset: unknown field",
        ),
        (
            &overlapping,
            "line 4: munga.header[1]: id (bytes 0 to 1 of the frame) overlaps length",
        ),
        (
            &one_id,
            "line 2: munga.messages.state-query.id: it has 2 number(s)",
        ),
        (
            "munga.messages.abort.id = [4, 5]",
            "Abort cannot be told apart from Run",
        ),
        (
            "\nmunga.messages.run.id = [4, 11]",
            "line 2: munga.messages.abort.id: Abort cannot",
        ),
        (
            "munga.messages.state-response.body = []",
            "one field that holds the state",
        ),
        (
            "munga.messages.run.body = [{ offset = 0, width = 3, holds = 'sender' }]",
            "not 3",
        ),
        (
            "munga.messages.run.body = [{ offset = 0, width = 1, holds = 'game' }]",
            "only StateResponse",
        ),
        (
            "munga.states.waiting-for-egg = 2",
            "2 is also the number of munga.states.waiting-for-egg",
        ),
        (
            "munga.games.red-planet = 1",
            "1 is also the number of munga.games.red-planet",
        ),
        ("egg.encoding = 'klingon'", "line 1: egg.encoding: "),
        (
            "launcher.methods.ping.name = 'KillApp'",
            "cannot be told from launcher.methods.ping.name",
        ),
        (
            "launcher.methods.kill-app.arguments = []",
            "takes [launch-key, process-id]",
        ),
        (
            "launcher.app.exe-file = ''",
            "launcher.app.exe-file: this cannot be empty",
        ),
        (
            "provisioning.alphabet = 'AA'",
            "line 1: provisioning.alphabet: ",
        ),
        (
            "provisioning.rsa.bits = 512",
            "line 1: provisioning.rsa.bits: 512 is not within",
        ),
        (
            "roster.games.battle-tech = 'RP'",
            "cannot be told from roster.games.red-planet",
        ),
        ("\n[munga", "line 2: "),
    ];
    for (file, expected) in cases {
        assert_mentions(Dialect::parse(file.as_bytes()).unwrap_err(), &[expected]);
    }
}

#[test]
fn loading_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.toml");
    let refusal = || Dialect::load(&path, drop).unwrap_err();
    assert_mentions(refusal(), &["cannot read", "mine.toml"]);
    std::fs::write(&path, "colour = 1").unwrap();
    assert_mentions(refusal(), &["mine.toml", "line 1"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn any_number_in_any_place_is_taken_or_refused_with_a_line(
        place: prop::sample::Index,
        number in prop_oneof![0..70_i64, Just(-1), Just(i64::MAX), Just(u32::MAX.into())],
    ) {
        let is_number = |at: &usize| BUILTIN.as_bytes()[at + 2].is_ascii_digit();
        let places: Vec<_> = BUILTIN.match_indices("= ").map(|it| it.0).filter(is_number).collect();
        let (before, rest) = BUILTIN.split_at(place.get(&places) + 2);
        let rest = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        if let Err(error) = Dialect::parse(format!("{before}{number}{rest}").as_bytes()) {
            prop_assert!(error.line.is_some(), "{error}");
        }
    }
}
