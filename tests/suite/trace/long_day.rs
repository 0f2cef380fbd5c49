//! Traces of a server whose journal has overflowed, and traces of one mission.

use super::*;

/// Events on two servers have a certain order only if they are further apart than the clocks' error.
const CLOCK_MARGIN: std::time::Duration = std::time::Duration::from_millis(300);

/// A console that drives its pods' clocks.
struct Operator<'a> {
    pods: Vec<(&'a Server, u32, Console)>,
    mission_count: u32,
}

impl<'a> Operator<'a> {
    fn new(pods: &[(&'a Server, u32)]) -> Self {
        let connect = |&(server, pod): &(&'a Server, u32)| {
            server.ctl(&format!("clock pause --pod {pod}")).ok();
            (server, pod, server.console(pod))
        };
        Self {
            pods: pods.iter().map(connect).collect(),
            mission_count: 0,
        }
    }

    /// Each mission's egg is unlike all others.
    fn egg_of(&self, mission: u32) -> Vec<u8> {
        let pods = self.pods.iter();
        let addresses = pods.map(|(server, pod, _)| server.address(*pod, "munga").ip().to_string());
        let addresses = Vec::from_iter(addresses);
        let mut bytes = egg(&Vec::from_iter(addresses.iter().map(String::as_str)));
        bytes.extend(format!("serial={mission}\0").bytes());
        bytes
    }

    fn advance_to(&mut self, index: usize, state: &str) {
        let (server, pod, console) = &mut self.pods[index];
        eventually(state, || {
            server.advance(*pod, "60s");
            (console.state() == state).then_some(())
        });
    }

    /// With `is_early`, each pod is launched before the next one has loaded.
    fn fly(&mut self, is_early: bool) {
        self.mission_count += 1;
        let egg = self.egg_of(self.mission_count);
        let indexes = 0..self.pods.len();
        let first_server = self.pods[0].0;
        let spans_servers = self.pods.iter().any(|it| !std::ptr::eq(it.0, first_server));
        for index in indexes.clone() {
            self.advance_to(index, "WaitingForEgg");
        }
        for (_, _, console) in &mut self.pods {
            console.load(&egg);
        }
        if !is_early {
            for index in indexes.clone() {
                self.advance_to(index, "WaitingForLaunch");
            }
        }
        for index in indexes {
            self.advance_to(index, "WaitingForLaunch");
            self.pods[index].2.send("Run");
            self.advance_to(index, "RunningMission");
            if spans_servers {
                std::thread::sleep(CLOCK_MARGIN);
            }
        }
        for (server, pod, console) in &mut self.pods {
            console.send("Stop");
            // The game exits, which closes the connection, and the watchdog starts it again.
            server.advance(*pod, "60s");
            *console = server.console(*pod);
        }
    }

    fn fly_day(&mut self, count: u32, broken: &[u32]) {
        for mission in 1..=count {
            self.fly(broken.contains(&mission));
        }
    }
}

fn small_server() -> Server {
    let limits = "[limits]\njournal = '256KiB'\negg-history = '20KiB'";
    Server::configured("--pods 2 --no-manage --record", limits)
}

impl Unpacked {
    fn missions(&self) -> Vec<Value> {
        let missions = serde_json::Deserializer::from_slice(&self.0["missions.jsonl"]);
        missions.into_iter().map(Result::unwrap).collect()
    }

    fn broken_missions(&self) -> Vec<u64> {
        let manifest = self.manifest();
        let breaches = items(&manifest["breaches"]).iter();
        breaches.map(|it| it["mission"].as_u64().unwrap()).collect()
    }

    /// Whether the trace has the egg's event on each pod of the mission.
    fn has_events_of(&self, mission: &Value) -> bool {
        let events = self.events();
        let has_egg_event = |pod: &Value| events.iter().any(|it| it["cursor"] == pod["eggCursor"]);
        items(&mission["pods"]).iter().all(has_egg_event)
    }

    fn count_of(&self, words: &str) -> usize {
        let events = self.events();
        let matching = events.iter().filter(|it| text(&it["text"]).contains(words));
        matching.count()
    }
}

#[test]
fn missions_with_a_breach_keep_their_events_and_eggs_when_the_journal_is_full() {
    let server = small_server();
    let mut operator = Operator::new(&[(&server, 1), (&server, 2)]);
    let start = server.cursor();
    operator.fly_day(40, &[3, 15]);

    let trace = Unpacked::save(&server, "");
    let missions = trace.missions();
    assert_eq!(missions.len(), 40);
    assert_eq!(trace.broken_missions(), [3, 15]);
    for number in 1..=16 {
        let is_broken = number == 3 || number == 15;
        let mission = &missions[number as usize - 1];
        assert_eq!(trace.has_events_of(mission), is_broken, "{number}");
    }
    assert!(trace.has(&operator.egg_of(3)) && trace.has(&operator.egg_of(15)));

    let manifest = trace.manifest();
    let is_hole = |gap: &&Value| gap["pod"] == 1 && gap["kind"] == "KIND_EVENTS";
    let holes = Vec::from_iter(items(&manifest["gaps"]).iter().filter(is_hole));
    assert_eq!(holes.len(), 3);
    assert!(holes[0]["startTime"].is_null() && holes[0]["resumePod"].is_null());
    for hole in &holes[1..] {
        assert!(hole["startTime"].is_string());
        assert_eq!(hole["resumePod"]["number"], 1);
    }

    let log = offline(server.home.path(), "log t.zip --limit all").ok();
    assert_eq!(log.matches("launch-barrier").count(), 2);
    let request = json!({"afterCursor": start});
    server
        .api
        .refused("JournalService/ListEvents", request, "HISTORY_LOST");
}

#[test]
fn when_every_mission_breaks_a_rule_the_oldest_lose_their_events_but_not_their_breaches() {
    let server = small_server();
    let all = Vec::from_iter(1..=30);
    Operator::new(&[(&server, 1), (&server, 2)]).fly_day(30, &all);

    let trace = Unpacked::save(&server, "");
    assert_eq!(trace.broken_missions(), Vec::from_iter(1..=30));
    let missions = trace.missions();
    let kept = Vec::from_iter(missions.iter().map(|it| trace.has_events_of(it)));
    assert!(!kept[0] && kept[29] && kept.is_sorted(), "{kept:?}");
}

#[test]
fn one_mission_is_saved_by_its_number_with_or_without_its_events() {
    let server = small_server();
    let mut operator = Operator::new(&[(&server, 1), (&server, 2)]);
    operator.fly_day(30, &[3]);

    for number in [3, 29] {
        let trace = Unpacked::save(&server, &format!("--mission {number}"));
        let missions = trace.missions();
        assert_eq!(missions.len(), 1);
        assert_eq!(missions[0]["number"], number);
        assert_eq!(trace.broken_missions().len(), usize::from(number == 3));
        assert_eq!(trace.count_of("received Run"), 2);
        assert!(trace.has_events_of(&missions[0]) && trace.has(&operator.egg_of(number)));
        assert!(!trace.has(format!("serial={}\0", number + 1).as_bytes()));
        assert!(!trace.gaps().iter().any(|gap| gap.contains("EVENTS")));
        let manifest = trace.manifest();
        assert_eq!(items(&manifest["startPods"]).len(), 2);
        assert_eq!(items(&manifest["endPods"]).len(), 2);
        assert_has(&offline(server.home.path(), "decode t.zip").ok(), "Run");
    }

    let warnings = server.ctl("trace save t.zip --mission 5").stderr;
    assert_has(&warnings, "(limits.journal)");
    let trace = Unpacked::of(&server.path("t.zip"));
    assert_eq!(trace.missions()[0]["number"], 5);
    assert_eq!(trace.events().len(), 0);
    assert_eq!(trace.gaps(), ["1 KIND_EVENTS", "2 KIND_EVENTS"]);
    offline(server.home.path(), "log t.zip").ok();

    let refusal = server.ctl("trace save none.zip --mission 31").fails(1);
    assert_has(&refusal, "there is no mission 31");
    assert!(!server.path("none.zip").exists());
}

#[test]
fn a_labs_trace_has_each_early_launch_also_after_a_restore() {
    let servers = [(); 2].map(|()| Server::start("--no-manage"));
    write_lab_file(&servers);
    let lab = |line: &str| offline(servers[0].home.path(), &format!("--lab lab.toml {line}"));
    let mut operator = Operator::new(&[(&servers[0], 1), (&servers[1], 1)]);
    for is_early in [true, false, true] {
        operator.fly(is_early);
    }
    lab("restore --all").ok();

    lab("trace save t.zip").ok();
    let trace = Unpacked::of(&servers[0].path("t.zip"));
    let missions = trace.missions();
    let counts = |field| Vec::from_iter(missions.iter().map(|it| items(&it[field]).len()));
    assert_eq!(counts("pods"), [2, 2, 2]);
    assert_eq!(counts("breaches"), [1, 0, 1]);
    let manifest: Value = serde_json::from_str(&trace.text("lab.json")).unwrap();
    assert_eq!(items(&manifest["servers"][0]["breaches"]).len(), 2);

    let name = format!("{}/{}", text(&missions[2]["server"]), missions[2]["number"]);
    lab(&format!("trace save one.zip --mission {name}")).ok();
    let one = Unpacked::of(&servers[0].path("one.zip"));
    assert_eq!(one.missions().len(), 1);
    let log = offline(servers[0].home.path(), "log one.zip --limit all").ok();
    assert_eq!(log.matches("received Run").count(), 2);
    assert_has(&lab("trace save one.zip --mission 3").fails(2), "bay1/");
}
