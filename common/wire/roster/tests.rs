use super::*;
use crate::wire::testing::{assert_mentions, dialect, utf16_with_bom};

const TIME: &str = r#""2026-07-11T19:30:00Z""#;
const FILE: &str = r#"{"sessionKey": "K7Q2", "game": "rp", "state": "launching",
    "writtenAt": "2026-07-11T19:30:00Z", "waiting": 2, "slots": [{"slot": 4, "name": "Zoë"}]}"#;

fn roster() -> Roster {
    Roster {
        session_key: "K7Q2".to_owned(),
        game: Game::RedPlanet,
        written_at: TIME.trim_matches('"').parse().unwrap(),
        waiting: 2,
        slots: vec![Slot {
            number: 4,
            name: "Zoë".to_owned(),
        }],
    }
}

#[test]
fn files_as_dotnet_and_powershell_write_them_read_alike() {
    let format = dialect("").roster;
    assert_eq!(format.read(&utf16_with_bom(FILE)), Ok(roster()));
    let changes = [
        ("\n", "\r\n"),
        ("sessionKey", "SessionKey"),
        ("launching", "Launching"),
        ("rp", "RP"),
        (": 4", ": \"4\""),
        (TIME, r#""2026-07-11T21:30:00.0000000+02:00""#),
        (TIME, r#""2026-07-11 19:30:00z""#),
        (TIME, r#""\/Date(1783798200000)\/""#),
        (TIME, r#""\/Date(1783798200000-0500)\/""#),
        (
            TIME,
            r#"{"value": "\/Date(1783798200000)\/", "DisplayHint": 2}"#,
        ),
        (
            r#"[{"slot": 4, "name": "Zoë"}]"#,
            r#"{"slot": 4, "name": "Zoë"}"#,
        ),
    ];
    for (old, new) in changes {
        assert_eq!(
            format.read(FILE.replace(old, new).as_bytes()),
            Ok(roster()),
            "{new}"
        );
    }
}

#[test]
fn a_file_cut_anywhere_is_truncated() {
    let format = dialect("").roster;
    for file in [FILE.as_bytes().to_vec(), utf16_with_bom(FILE)] {
        for cut in 0..file.len() {
            assert_eq!(format.read(&file[..cut]), Err(RosterError::Truncated(cut)));
        }
    }
}

#[test]
fn a_bad_file_names_its_fault() {
    let format = dialect("").roster;
    let cases = [
        ("launching", "lobby", "its state is \"lobby\""),
        (": 4", ": 9", "slot 9 is out of the range"),
        (": 4", ": 0", "slot 0 is out of the range"),
        ("[", "[{\"slot\": 4}, ", "slot 4 is listed twice"),
        ("00Z", "00", "ambiguous, as it has no time zone"),
        (TIME, "\"07/11/2026\"", "is not an RFC 3339 time"),
        ("rp", "chess", "roster.games"),
        ("slots", "seats", "\"slots\" is missing"),
        (":", "=", "bad JSON"),
    ];
    for (old, new, expected) in cases {
        assert_mentions(
            format.read(FILE.replace(old, new).as_bytes()).unwrap_err(),
            &[expected],
        );
    }
}

#[test]
fn a_roster_must_be_fresh_and_for_the_game() {
    let check = |minutes, game| {
        let now = roster().written_at + jiff::SignedDuration::from_mins(minutes);
        roster().check(now, Duration::from_secs(1800), game)
    };
    assert_eq!(check(30, Some(Game::RedPlanet)), Ok(()));
    assert_eq!(check(-1, None), Ok(()));
    assert_mentions(check(31, None).unwrap_err(), &["stale", "31m ago"]);
    assert_mentions(check(-120, None).unwrap_err(), &["2h in the future"]);
    assert_mentions(
        check(0, Some(Game::BattleTech)).unwrap_err(),
        &["for Red Planet"],
    );
}

#[test]
fn a_written_roster_follows_the_dialect() {
    let format = dialect("roster = { launching = 'go', fields.slots = 'seats' }").roster;
    let file = format.write(&roster(), true);
    assert_mentions(text::decode(&file), &["\"seats\"", "\"go\""]);
    assert_eq!(format.read(&file), Ok(roster()));
    let early = format.read(&format.write(&roster(), false));
    assert!(matches!(early, Err(RosterError::NotLaunching { .. })));
}
