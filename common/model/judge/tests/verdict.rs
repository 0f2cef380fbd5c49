//! Asks a day's judges for their verdict, as `verify --rule all` does of a server or a lab.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use super::day::Day;
use super::plan::Random;
use crate::model::judge::lab::{self, ServerEvidence};
use crate::model::judge::{Rule, Scope};

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    /// The rule and the story of each breach.
    pub breaches: Vec<(String, String)>,
    pub doubts: Vec<(String, String)>,
    pub mission_count: usize,
}

impl Verdict {
    pub fn broken_rules(&self) -> Vec<&str> {
        let rules = BTreeSet::from_iter(self.breaches.iter().map(|(rule, _)| rule.as_str()));
        Vec::from_iter(rules)
    }

    fn add(&mut self, is_certain: bool, rule: &str, story: String) {
        if is_certain {
            self.breaches.push((rule.to_owned(), story));
        } else {
            self.doubts.push((rule.to_owned(), story));
        }
    }
}

impl Day {
    /// Returns the verdict on the whole day, asked for `age` after its end.
    pub fn verdict(&self, age: Duration) -> Verdict {
        let is_lab = self.site.servers.len() > 1;
        let mut verdict = Verdict::default();
        for (index, server) in self.site.servers.iter().enumerate() {
            let places = self.site.places.iter().filter(|it| it.server == index);
            let scope = Scope {
                starts: places.map(|it| (it.spec.number, 0)).collect(),
                is_since_restore: !self.plan.has_trouble,
            };
            let check = server.judge.check(scope, &Rule::ALL);
            verdict.mission_count = check.mission_count as usize;
            for finding in check.findings() {
                if !(is_lab && finding.is_about_other_pilot) {
                    verdict.add(finding.is_certain, finding.rule.name(), finding.story);
                }
            }
        }
        if is_lab {
            let joined = lab::join(&self.evidence(age), &[], None);
            verdict.mission_count = joined.missions.len();
            for finding in joined.cross_findings {
                verdict.add(
                    finding.is_certain,
                    &finding.breach.rule,
                    finding.breach.story,
                );
            }
        }
        verdict
    }

    /// Measures each server's clock anew, and gets it wrong by up to the stated error.
    fn evidence(&self, age: Duration) -> Vec<ServerEvidence> {
        let mut random = Random::new(self.plan.seed ^ age.as_secs());
        let now = self.site.now + age;
        let wall = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000) + now;
        let cursor = |position: u64| position.to_string();
        let servers = self.site.servers.iter().map(|server| {
            // An error past half a millisecond on each server may cause a doubt by itself.
            let errors = if self.plan.has_drift {
                10..2000
            } else {
                10..500
            };
            let clock_error = random.micros(errors);
            let offset = clock_error.mul_f64(1.0 + random.signed());
            let uptime = server.uptime(now);
            let evidence = server.judge.lab_evidence(Duration::ZERO, &cursor);
            ServerEvidence {
                name: server.name.clone(),
                evidence: evidence.into_proto(&cursor),
                start_time: wall - uptime - clock_error + offset,
                clock_error,
                uptime,
            }
        });
        servers.collect()
    }
}
