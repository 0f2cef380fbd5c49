use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::api::v1::event::Detail;
use crate::model::{Event, StatusFacts};

fn entry(pod: u32) -> Entry {
    let facts = StatusFacts {
        power: v1::Power::On,
        state: None,
        console_connected: false,
        egg_kept: false,
        provisioned: false,
        install_phase: v1::InstallPhase::Unspecified,
        volume: 1.0,
    };
    let event = Event {
        detail: Detail::Power(v1::PowerEvent::default()),
        clock_elapsed: Duration::ZERO,
        facts,
        app_changes: Vec::new(),
    };
    Entry::new(pod, SystemTime::UNIX_EPOCH, facts, event)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_reader_gets_all_since_its_cursor_or_is_told_of_the_loss(
        room in 10..600_usize,
        batches in proptest::collection::vec(1..10_u32, 1..150),
        resume_at in any::<proptest::sample::Index>(),
    ) {
        let journal = Journal::new(room * entry(0).size, 1 << 20);
        let mut total = 0;
        for count in batches {
            journal.append((total..total + count).map(entry).collect());
            total += count;
            assert!(journal.size() <= room * entry(0).size);
        }
        let start = resume_at.index(total as usize + 1) as u32;
        let mut position = journal.position(&journal.cursor(start.into())).unwrap();
        if (total - start) as usize > room {
            assert_eq!(journal.read(position, Position::MAX, |_, _| true).err(), Some(CursorError::HistoryLost));
            return Ok(());
        }
        let mut seen = Vec::new();
        while position < journal.head() {
            for entry in journal.read(position, Position::MAX, |_, _| true).unwrap() {
                position = entry.position;
                seen.push(entry.pod);
            }
        }
        assert_eq!(seen, Vec::from_iter(start..total));
    }
}

#[test]
fn the_pod_with_the_most_old_events_loses_them_and_only_its_readers_are_told() {
    let journal = Journal::new(100 * entry(0).size, 1 << 20);
    for pod in [[1; 20].as_slice(), &[2; 1000], &[3; 10], &[2; 1000]].concat() {
        journal.append(vec![entry(pod)]);
    }
    let kept = |wanted| {
        let entries = journal.read(0, Position::MAX, |pod, _| pod == wanted);
        entries.map(|all| all.iter().filter(|it| it.pod == wanted).count())
    };
    assert_eq!(
        [1, 2, 3].map(kept),
        [Ok(20), Err(CursorError::HistoryLost), Ok(10)]
    );
    assert_eq!(journal.size(), 100 * entry(0).size);
}

#[test]
fn only_a_cursor_that_the_journal_gave_is_taken() {
    let journal = Journal::new(1 << 20, 1 << 20);
    for cursor in ["", "5", "x-y", &journal.cursor(1)] {
        assert_eq!(
            journal.position(cursor),
            Err(CursorError::Malformed),
            "{cursor}"
        );
    }
    let foreign = Journal::new(1, 1).cursor(0);
    assert_eq!(journal.position(&foreign), Err(CursorError::OtherBoot));
}
