//! Runs `vpodctl` around the tests' own console, with no shell.

use vpod::util::words;

use super::*;

/// These leave out the long outages, the repeated ones, and the cases that restart the console.
pub const PLAIN_CASES: &str = "--except \" for \" --except before --except \"3 times\"";

pub struct Rig {
    home: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        let home = TempDir::new().unwrap();
        Self { home }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.home().join(file)).unwrap()
    }

    /// `console` and `command` are the switches of each, or empty if there is none.
    pub fn command(&self, line: &str, console: &str, command: &str) -> Command {
        let mut vpodctl = program(VPODCTL, self.home());
        use_as_temporary_folder(&mut vpodctl, self.home());
        vpodctl.args(words::split(line).unwrap());
        if !console.is_empty() {
            let console = helper::line(&format!("be-console {console}"));
            vpodctl.args(["--console", &console]);
        }
        if !command.is_empty() {
            vpodctl.arg("--").args(console::words(command));
        }
        vpodctl
    }

    pub fn explore(&self, flags: &str, console: &str, command: &str) -> Ran {
        let line = format!("explore --out out --speed 100 --jobs 1 {flags}");
        run(&mut self.command(&line, console, command))
    }

    pub fn report(&self) -> Value {
        explore::report(self.home())
    }

    /// Asserts that the exploration has failed for this one finding, and returns it.
    #[track_caller]
    pub fn only_finding(&self, ran: Ran, id: &str) -> Value {
        assert_eq!(ran.code, Some(3), "{ran}");
        let report = self.report();
        let mut findings = items(&report["findings"]).to_vec();
        findings.retain(|it| it["status"] == "repeated" || it["status"] == "unrecovered");
        let ids = Vec::from_iter(findings.iter().map(|it| text(&it["id"])));
        assert_eq!(ids, [id], "{ran}");
        assert_has(&ran.stdout, id);
        findings.remove(0)
    }

    /// Asserts that the exploration has passed, with this many cases whose faults all fired.
    #[track_caller]
    pub fn assert_passed(&self, ran: Ran, case_count: usize) {
        ran.ok();
        let report = self.report();
        let cases = items(&report["cases"]).iter();
        let met = cases.filter(|it| !it["class"].is_null() && it["neverFired"] == false);
        assert_eq!(met.count(), case_count, "{report:#}");
    }

    /// Runs a finding's repeat line, with one text in it replaced.
    pub fn repeat(&self, finding: &Value, old: &str, new: &str) -> Ran {
        let line = text(&finding["repeat"]).strip_prefix("vpodctl ").unwrap();
        assert_has(line, old);
        run(&mut self.command(&line.replace(old, new), "", ""))
    }
}
