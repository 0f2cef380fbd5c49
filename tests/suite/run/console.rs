//! A small console with switches for bugs. The helper program plays it, so that it needs no shell
//! and no other language.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{self, Command};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::support::{VPODCTL, command, egg_frames, frame};

const MUNGA_PORT: u16 = 1501;
const POLL_PERIOD: Duration = Duration::from_millis(100);
const STEP_PAUSE: Duration = Duration::from_millis(20);
const REPLY_TIMEOUT: Duration = Duration::from_secs(3);
const STEP_TIMEOUT: Duration = Duration::from_secs(50);
const ABORT_TRIES: usize = 3;
const RUNS_BEFORE_TIRING: usize = 12;
pub const MARKUP: &str = "<script>alert(1)</script>";

// The states' numbers on the wire.
const IDLE: u32 = 1;
const LOADING: u32 = 2;
const LOADED: u32 = 3;
const LAUNCHING: u32 = 4;
const RUNNING: u32 = 5;

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Switch {
    /// It stays open, polls, and flies a mission at each press.
    Stay,
    /// It presses the button of the console that stays.
    Press,
    /// It flies a mission, and exits with 1 if that fails.
    Fly,
    /// It exits with 0 before it has done anything.
    Quits,

    // These are for a console that stays.
    NeverPolls,
    PollsOnce,
    DiesWithAPod,
    NeverReconnects,
    HasNoTimeout,
    HasNoPause,
    SharesALock,
    Leaks,
    StaysBusy,

    // These are for a command that exits.
    Twice,
    SitsOut,
    HidesFailure,
    HidesSecondFailure,
    /// It hides its failures only once it has been run many times.
    Tires,
    AbortsBlindly,
    GivesUpOnLatency,
    /// Its map is markup, with the number of its pilots.
    MarkupInEgg,
    /// It prints markup, and fails.
    MarkupInOutput,
}

static SWITCHES: OnceLock<Vec<Switch>> = OnceLock::new();

fn has(switch: Switch) -> bool {
    SWITCHES.wait().contains(&switch)
}

/// The program and the arguments that start it with these switches.
pub fn words(switches: &str) -> Vec<String> {
    crate::helper::words(&format!("be-console {switches}"))
}

pub fn main(switches: &[&str]) {
    SWITCHES.get_or_init(|| Vec::from_iter(switches.iter().map(|it| it.parse().expect(it))));
    if has(Switch::Quits) {
        return;
    }
    let pids = OpenOptions::new().create(true).append(true).open("pids");
    let line = format!("{}\n", process::id());
    pids.unwrap().write_all(line.as_bytes()).unwrap();

    let addresses = std::env::var("VPOD_LEASED_ADDRESSES").unwrap();
    let pods = Vec::from_iter(addresses.split(',').map(Pod::new));
    let button_file = format!("button-{}", pods[0].address);
    if has(Switch::Stay) {
        stay(&pods, &button_file);
    } else if has(Switch::Press) {
        press(&button_file);
    } else if has(Switch::Fly) && !fly_and_report(&pods) {
        process::exit(1);
    }
}

struct Pod {
    address: String,
    link: Mutex<Option<TcpStream>>,
}

impl Pod {
    fn new(address: &str) -> Self {
        Self {
            address: address.to_owned(),
            link: Mutex::default(),
        }
    }

    fn connect(&self) -> io::Result<TcpStream> {
        let stream = TcpStream::connect((self.address.as_str(), MUNGA_PORT))?;
        stream.set_nodelay(true)?;
        if !has(Switch::HasNoTimeout) {
            stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
        }
        Ok(stream)
    }

    /// Sends the frames, and then asks for the state. A connection that fails is given up.
    fn ask(&self, frames: &[u8]) -> Option<u32> {
        let mut link = self.link.lock();
        let mut stream = link.take().or_else(|| self.connect().ok())?;
        let question = [frames, &command("StateQuery")].concat();
        stream.write_all(&question).ok()?;
        let state = read_state(&mut stream).ok()?;
        *link = Some(stream);
        Some(state)
    }

    fn keep_polling(&self) {
        static SHARED_LOCK: Mutex<()> = Mutex::new(());
        loop {
            let turn = has(Switch::SharesALock).then(|| SHARED_LOCK.lock());
            let is_lost = self.ask(&[]).is_none();
            drop(turn);
            if is_lost && has(Switch::DiesWithAPod) {
                process::exit(70);
            }
            if has(Switch::PollsOnce) || (is_lost && has(Switch::NeverReconnects)) {
                return;
            }
            if !(is_lost && has(Switch::HasNoPause)) {
                thread::sleep(POLL_PERIOD);
            }
        }
    }

    /// The game exits at a mission's end, so this waits until it has started again.
    fn stop(&self) -> bool {
        let deadline = Instant::now() + STEP_TIMEOUT;
        let mut state = self.ask(&command("Stop"));
        while !matches!(state, Some(IDLE | RUNNING)) && Instant::now() < deadline {
            thread::sleep(STEP_PAUSE);
            state = self.ask(&[]);
        }
        state == Some(IDLE)
    }

    fn abort(&self) {
        for _ in 0..ABORT_TRIES {
            let state = self.ask(&command("Abort"));
            let is_free = state.is_some_and(|it| !(LOADING..=RUNNING).contains(&it));
            if is_free || has(Switch::AbortsBlindly) {
                return;
            }
        }
    }
}

fn read_state(stream: &mut TcpStream) -> io::Result<u32> {
    let egg_ack = frame("EggAck", &[]);
    let mut header = [0; 28];
    stream.read_exact(&mut header)?;
    // The state tells as much as an EggAck, so that is passed over.
    while header[..4] == egg_ack[..4] {
        stream.read_exact(&mut header)?;
    }
    let mut body = [0; 12];
    stream.read_exact(&mut body)?;
    Ok(body[4].into())
}

/// Sends the frames to each pod. Returns whether all went through `passing` to `wanted`.
fn step(pods: &[&Pod], frames: &[u8], passing: u32, wanted: u32) -> bool {
    let deadline = Instant::now() + STEP_TIMEOUT;
    let mut states = Vec::from_iter(pods.iter().map(|pod| pod.ask(frames)));
    for (pod, state) in pods.iter().zip(&mut states) {
        while *state == Some(passing) && Instant::now() < deadline {
            thread::sleep(STEP_PAUSE);
            *state = pod.ask(&[]);
        }
    }
    states.iter().all(|state| *state == Some(wanted))
}

fn egg(pilots: &[&Pod]) -> Vec<u8> {
    let mut map = "canal".to_owned();
    if has(Switch::MarkupInEgg) {
        map = format!("{MARKUP}{}", pilots.len());
    }
    let mut text = format!("[mission]\0adventure=Red Planet\0map={map}\0scenario=race\0[pilots]\0");
    text.extend(pilots.iter().map(|pod| format!("pilot={}\0", pod.address)));
    egg_frames(text.as_bytes()).concat()
}

/// Returns whether the mission flew.
fn fly(pods: &[Pod]) -> bool {
    let pilots = Vec::from_iter(pods.iter().filter(|pod| pod.ask(&[]) == Some(IDLE)));
    if pilots.is_empty() || (pilots.len() < pods.len() && !has(Switch::SitsOut)) {
        return false;
    }
    let has_flown = step(&pilots, &egg(&pilots), LOADING, LOADED)
        && step(&pilots, &command("Run"), LAUNCHING, RUNNING)
        && pilots.iter().all(|pod| pod.stop());
    if !has_flown {
        pilots.iter().for_each(|pod| pod.abort());
    }
    has_flown
}

/// Returns whether the command claims success.
fn fly_and_report(pods: &[Pod]) -> bool {
    if has(Switch::MarkupInOutput) {
        println!("{MARKUP}");
        return false;
    }
    if has(Switch::GivesUpOnLatency) && has_latency() {
        return pods[0].ask(&[]).is_some();
    }
    let run_count = fs::read_to_string("pids").unwrap().lines().count();
    let is_tired = has(Switch::Tires) && run_count > RUNS_BEFORE_TIRING;
    if !fly(pods) {
        return has(Switch::HidesFailure) || is_tired;
    }
    !has(Switch::Twice) || fly(pods) || has(Switch::HidesSecondFailure)
}

/// It asks the server, since a busy machine would trip a short timeout with no fault too.
fn has_latency() -> bool {
    let listed = Command::new(VPODCTL).args(["fault", "list"]).output();
    String::from_utf8_lossy(&listed.unwrap().stdout).contains("latency")
}

fn stay(pods: &[Pod], button_file: &str) {
    let button = TcpListener::bind("127.0.0.1:0").unwrap();
    let place = format!("{} {}", button.local_addr().unwrap(), process::id());
    fs::write(button_file, place).unwrap();
    thread::scope(|scope| {
        for pod in pods.iter().filter(|_| !has(Switch::NeverPolls)) {
            scope.spawn(|| pod.keep_polling());
        }
        let mut leaked = Vec::new();
        let mut is_busy = false;
        // The press ends when its connection is dropped.
        for _press in button.incoming() {
            if !is_busy {
                is_busy = !fly(pods) && has(Switch::StaysBusy);
            }
            if has(Switch::Leaks) {
                leaked.push(Pod::new(&pods[0].address));
                // The mission's end has closed the earlier ones, and this connects them again.
                for pod in &leaked {
                    *pod.link.lock() = pod.connect().ok();
                }
            }
        }
    });
}

fn press(button_file: &str) {
    let place = fs::read_to_string(button_file).unwrap();
    let (address, console_id) = place.split_once(' ').unwrap();
    // An attached console's id is not known.
    if let Ok(given_id) = std::env::var("VPOD_CONSOLE_PID") {
        assert_eq!(given_id, console_id);
    }
    let mut console = TcpStream::connect(address).unwrap();
    console.read_to_end(&mut Vec::new()).unwrap();
}
