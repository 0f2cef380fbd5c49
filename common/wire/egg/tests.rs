use super::*;
use crate::wire::munga::EggChunk;
use crate::wire::testing::{dialect, utf16_with_bom};

fn push(
    assembler: &mut Assembler,
    index: u32,
    data: &str,
) -> Result<Option<Vec<u8>>, AssemblyError> {
    let chunk = EggChunk {
        index,
        egg_length: 6,
        data: data.as_bytes(),
    };
    assembler.push(chunk, 100)
}

fn pilots(name: &str) -> [Pilot; 1] {
    [Pilot {
        address: "127.0.0.2".to_owned(),
        name: name.to_owned(),
    }]
}

#[test]
fn a_first_chunk_always_starts_afresh() {
    let mut assembler = Assembler::default();
    assert_eq!(push(&mut assembler, 0, "old"), Ok(None));
    assert_eq!(push(&mut assembler, 0, "new"), Ok(None));
    assert!(assembler.is_partial());
    assert_eq!(push(&mut assembler, 1, "egg"), Ok(Some(b"newegg".to_vec())));
    assert!(!assembler.is_partial());
}

#[test]
fn a_gap_a_repeat_or_an_overrun_drops_the_half_egg() {
    let cases = [
        (
            3,
            "ef",
            AssemblyError::Gap {
                index: 3,
                expected: 2,
            },
        ),
        (
            1,
            "cd",
            AssemblyError::Repeat {
                index: 1,
                expected: 2,
            },
        ),
        (
            2,
            "efg",
            AssemblyError::Overrun {
                received: 7,
                length: 6,
            },
        ),
    ];
    for (index, data, error) in cases {
        let mut assembler = Assembler::default();
        push(&mut assembler, 0, "ab").unwrap();
        push(&mut assembler, 1, "cd").unwrap();
        assert_eq!(push(&mut assembler, index, data), Err(error));
        assert_eq!(
            push(&mut assembler, 2, "ef"),
            Err(AssemblyError::NoStart { index: 2 })
        );
    }
}

#[test]
fn an_egg_over_the_limit_is_refused_at_its_first_chunk() {
    let chunk = EggChunk {
        index: 0,
        egg_length: 101,
        data: b"a",
    };
    let error = AssemblyError::TooLarge {
        length: 101,
        limit: 100,
    };
    assert_eq!(Assembler::default().push(chunk, 100), Err(error));
}

#[test]
fn the_summary_is_the_same_however_the_egg_was_saved() {
    let format = dialect("").egg;
    let egg = "[other]\0map=moon\0[ Mission ]\0ADVENTURE = Red Planet\0\0map=canal\0scenario=a=b\0\
               [pilots]\0pilot=127.0.0.1\0Pilot=127.0.0.2\0[127.0.0.1]\0pilot=human";
    let expected = Summary {
        adventure: "Red Planet".to_owned(),
        map: "canal".to_owned(),
        scenario: "a=b".to_owned(),
        pilots: vec!["127.0.0.1".to_owned(), "127.0.0.2".to_owned()],
    };
    for ending in ["\0", "\n", "\r\n"] {
        let egg = egg.replace('\0', ending);
        assert_eq!(format.summary(egg.as_bytes()), expected);
        assert_eq!(format.summary(&utf16_with_bom(&egg)), expected);
    }
    assert_eq!(format.summary(&[0xff, 0x80, b'=']), Summary::default());
}

#[test]
fn a_composed_egg_follows_the_dialect() {
    for encoding in ["utf-16be", "utf-16le", "windows-1252"] {
        let format = dialect(&format!(
            "egg = {{ encoding = '{encoding}', line-separator = '|', summary.pilot = 'peer' }}"
        ))
        .egg;
        let egg = format.compose(Game::BattleTech, &pilots("Zoë"));
        assert!(std::str::from_utf8(&egg).is_err());
        assert_eq!(format.summary(&egg).adventure, "BattleTech");
        assert_eq!(
            format.lines(&egg)[5..],
            ["peer=127.0.0.2", "[127.0.0.2]", "name=Zoë"]
        );
    }
}

#[test]
fn a_pilots_name_cannot_add_a_field() {
    let format = dialect("").egg;
    let egg = format.compose(Game::RedPlanet, &pilots("A\n[pilots]\0pilot=x"));
    let last = Field {
        section: "127.0.0.2",
        key: "name",
        value: "A [pilots] pilot=x",
    };
    assert_eq!(format.fields(&format.text(&egg)).last(), Some(last));
}
