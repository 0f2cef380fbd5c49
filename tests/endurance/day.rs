//! A whole day's missions on a default server. The two that broke a rule must still be known at its
//! end, and must not weigh on the next test.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Instant;

use crate::checks::Part;
use crate::support::operator::{Operator, egg_with};
use crate::support::*;

const POD_COUNT: usize = 64;

pub fn run(part: &Part, mission_count: u32) {
    let server = Server::start(&format!("--pods {POD_COUNT}"));
    let mut operator = Operator::of(&server);
    let early_launch = mission_count / 20;
    let mixed_eggs = mission_count * 3 / 4;
    let start = Instant::now();
    for number in 1..=mission_count {
        if number == early_launch {
            operator.launch_early();
        } else if number == mixed_eggs {
            fly_with_another_map_on_the_last_pod(&mut operator);
        } else {
            operator.fly(1);
        }
    }
    println!("{mission_count} missions flew in {:.1?}", start.elapsed());

    let breaches = [("launch-barrier", early_launch), ("one-egg", mixed_eggs)];
    check_verdict(part, &server, &breaches);
    check_trace(part, &server, mission_count, &breaches);

    let cursor = server.cursor();
    operator.fly(1);
    let verdict = server.ctl(&format!(
        "verify --all --rule all --flew 1 --after {}",
        text(&cursor)
    ));
    part.check(
        "with a fresh cursor, the next sound mission passes",
        verdict.code == Some(0),
        (verdict.stdout + &verdict.stderr).trim(),
    );
}

fn fly_with_another_map_on_the_last_pod(operator: &mut Operator) {
    operator.await_all("WaitingForEgg");
    let usual = operator.egg();
    let odd = egg_with(&["map=arena"], &operator.pilots);
    let (last, others) = operator.consoles.split_last_mut().unwrap();
    for console in others {
        console.load(&usual);
    }
    last.load(&odd);
    operator.launch_and_stop();
}

fn check_verdict(part: &Part, server: &Server, breaches: &[(&str, u32)]) {
    let start = Instant::now();
    let verdict = server.ctl("verify --all --rule all");
    let elapsed = start.elapsed();
    let story = &verdict.stderr;
    let mentions = story.split("in mission ").skip(1);
    let numbers = mentions.filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
    let named: HashSet<u32> = numbers.filter_map(|digits| digits.parse().ok()).collect();
    let names_both = breaches.iter().all(|(rule, number)| {
        story.contains(&format!("{rule} is broken")) && named.contains(number)
    });
    let holds = verdict.code == Some(3) && names_both && named.len() == breaches.len();
    let mut figures = format!("missions {named:?}, in {elapsed:.1?}");
    if !holds {
        figures += &format!("\n{story}");
    }
    part.check("verify names the two broken missions", holds, figures);
}

fn check_trace(part: &Part, server: &Server, mission_count: u32, breaches: &[(&str, u32)]) {
    let start = Instant::now();
    server.ctl("trace save day.zip").ok();
    let elapsed = start.elapsed();
    let path = server.path("day.zip");
    let size_mib = fs::metadata(&path).unwrap().len() as f64 / f64::from(1 << 20);

    let mut missions = Vec::new();
    for_each_line(&path, "missions.jsonl", |mission| missions.push(mission));
    part.check(
        "the trace has every mission",
        missions.len() == mission_count as usize,
        format!(
            "{} missions in {size_mib:.1} MiB, saved in {elapsed:.1?}",
            missions.len()
        ),
    );

    let mut cursors = HashSet::new();
    let mut breach_events = Vec::new();
    for_each_line(&path, "events.jsonl", |event| {
        cursors.insert(text(&event["cursor"]).to_owned());
        breach_events.extend(event.get("breach").cloned());
    });
    for (rule, number) in breaches {
        let mission = missions.iter().find(|it| it["number"] == *number).unwrap();
        let is_kept = |cursor: &Value| cursor.as_str().is_some_and(|it| cursors.contains(it));
        let pods = items(&mission["pods"]).iter();
        let egg_count = pods.filter(|pod| is_kept(&pod["eggCursor"])).count();
        let breach = &mission["breaches"][0];
        let has_breach = breach["rule"] == *rule && is_kept(&breach["cursor"]);
        let has_event = breach_events.iter().any(|it| it["mission"] == *number);
        part.check(
            &format!("the trace has mission {number}, with its breach and its events"),
            has_breach && has_event && egg_count == POD_COUNT,
            format!(
                "the eggs' events of {egg_count} pods, among {} events",
                cursors.len()
            ),
        );
    }
}

fn for_each_line(trace: &Path, entry: &str, mut visit: impl FnMut(Value)) {
    let mut zip = zip::ZipArchive::new(File::open(trace).unwrap()).unwrap();
    for line in BufReader::new(zip.by_name(entry).unwrap()).lines() {
        visit(serde_json::from_str(&line.unwrap()).unwrap());
    }
}
