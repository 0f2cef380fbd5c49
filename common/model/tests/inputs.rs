//! The random inputs that the property test gives a pod.

use std::net::Ipv4Addr;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::api::v1::{self, fault::Effect};
use crate::model::{Credentials, Identity, Outcome, Pod, Port};
use crate::wire::app::SessionKey;
use crate::wire::mission::{MessageKind, MissionState};
use crate::wire::munga::{EggChunk, Message};

pub const PEERS: [Ipv4Addr; 2] = [Ipv4Addr::new(127, 0, 0, 2), Ipv4Addr::new(127, 0, 0, 3)];
const EGG: &[u8] = b"[pilots]\0pilot=127.0.0.2\0pilot=127.0.0.3\0";

#[derive(Clone, Debug)]
pub enum Input {
    Command(fn(&mut Pod) -> Outcome),
    Restore,
    Connect,
    Frame(usize, Message<'static>),
    Bytes(usize, Vec<u8>),
    /// The consoles stop reading, or go on.
    Congest,
    /// Faults that meet at one point, and whether each fires only once.
    Faults(Vec<(Effect, bool)>),
    /// A fault that fires this many milliseconds after a message.
    Moment(Effect, MessageKind, u64),
    RemoveFault(usize),
    /// watchdog, exit-on-abort, wait-for-peers, real-launch, and whether a peer is assumed.
    Switch([bool; 5]),
    /// A peer joins a mission, or leaves it.
    Peer(Ipv4Addr),
    /// Another program takes the port, or lets go of it.
    Occupy(Port),
    Wait(u64),
    /// Each app's key and name.
    Register(Vec<(u128, &'static str)>),
    Launch(u128),
    Kill(u128),
    /// The oldest real process ends by itself.
    Exit,
    /// The install, or a new one, tries to reach this percentage.
    Install(u8),
    Call,
    /// The pod writes so many bytes.
    Transfer(usize),
}

pub fn identity() -> Arc<Identity> {
    Arc::new(Identity {
        request_id: "ABCD".to_owned(),
        passphrase: "ABCDEFGH".to_owned(),
        passphrase_key: Default::default(),
    })
}

pub fn inputs() -> impl Strategy<Value = Input> {
    let commands: [fn(&mut Pod) -> Outcome; 11] = [
        |pod| Ok(pod.power_on()),
        |pod| Ok(pod.power_on()),
        |pod| Ok(pod.power_off()),
        |pod| Ok(pod.stop_game()),
        |pod| Ok(pod.remove_faults(|_| true)),
        |pod| Ok(pod.game.eggs.clear(&mut pod.context)),
        |pod| {
            pod.set_credentials(Credentials::Key(SessionKey([1; 32])), None);
            Ok(true)
        },
        |pod| {
            pod.set_credentials(Credentials::Waiting(identity()), None);
            Ok(true)
        },
        Pod::reboot,
        Pod::start_game,
        Pod::reset_game,
    ];
    let chunk = |index, egg_length, data| {
        Message::EggFile(EggChunk {
            index,
            egg_length,
            data,
        })
    };
    let messages = vec![
        chunk(0, 1, b"x"),
        chunk(0, EGG.len() as u32, EGG),
        chunk(0, 2, b"x"),
        chunk(1, 2, b"x"),
        Message::Run,
        Message::Run,
        Message::Suspend,
        Message::Resume,
        Message::Abort,
        Message::Stop { exit_code: 0 },
        Message::StateQuery,
    ];
    let app = (0..3_u128, select(vec!["Red", "RED", "Blue"]));
    prop_oneof![
        6 => select(commands.to_vec()).prop_map(Input::Command),
        1 => Just(Input::Restore),
        5 => Just(Input::Connect),
        24 => (0..2_usize, select(messages)).prop_map(|(from, message)| Input::Frame(from, message)),
        1 => (0..2_usize, vec(any::<u8>(), 28..60)).prop_map(|(a, b)| Input::Bytes(a, b)),
        1 => Just(Input::Congest),
        4 => faults().prop_map(Input::Faults),
        1 => moments(),
        3 => (0..3_usize).prop_map(Input::RemoveFault),
        2 => any::<[bool; 5]>().prop_map(Input::Switch),
        3 => select(PEERS.to_vec()).prop_map(Input::Peer),
        1 => select(Port::ALL.to_vec()).prop_map(Input::Occupy),
        8 => (0..2500_u64).prop_map(Input::Wait),
        1 => vec(app, 0..4).prop_map(Input::Register),
        2 => (0..3_u128).prop_map(Input::Launch),
        1 => (0..3_u128).prop_map(Input::Kill),
        1 => Just(Input::Exit),
        4 => select(vec![30, 60, 95, 95]).prop_map(Input::Install),
        1 => Just(Input::Call),
        2 => (1..6_usize).prop_map(Input::Transfer),
    ]
}

fn moments() -> impl Strategy<Value = Input> {
    let duration = Some(prost_types::Duration {
        seconds: 1,
        nanos: 0,
    });
    let effects = vec![
        Effect::PowerCut(v1::PowerCutFault { duration: None }),
        Effect::PowerCut(v1::PowerCutFault { duration }),
        Effect::Crash(v1::CrashFault { state: 0 }),
    ];
    let messages = vec![
        MessageKind::StateQuery,
        MessageKind::EggFile,
        MessageKind::Run,
    ];
    (select(effects), select(messages), select(vec![0, 700]))
        .prop_map(|(effect, message, delay)| Input::Moment(effect, message, delay))
}

fn faults() -> impl Strategy<Value = Vec<(Effect, bool)>> {
    let delay = Some(prost_types::Duration {
        seconds: 1,
        nanos: 0,
    });
    let in_state = |state: MissionState| {
        let state = state.into();
        let hang = Effect::Hang(v1::HangFault { state });
        vec![hang.clone(), hang, Effect::Crash(v1::CrashFault { state })]
    };
    let ignore = |message: MessageKind| {
        let message = message.into();
        Effect::Ignore(v1::IgnoreFault { message })
    };
    let lie = |host_id| {
        Effect::Misreport(v1::MisreportFault {
            host_id: Some(host_id),
            ..Default::default()
        })
    };
    let fail_call = |error: &str| {
        Effect::FailCall(v1::FailCallFault {
            method: "Ping".to_owned(),
            error: error.to_owned(),
        })
    };
    let close_after = |size_bytes| Effect::CloseAfter(v1::CloseAfterFault { size_bytes });
    let slice = |size_bytes| {
        Effect::Slice(v1::SliceFault {
            size_bytes,
            gap: None,
        })
    };
    let corrupt = |offset| Effect::Corrupt(v1::CorruptFault { offset });
    let points = vec![
        vec![Effect::Refuse(v1::RefuseFault {})],
        vec![Effect::SlowBoot(v1::SlowBootFault { delay })],
        vec![Effect::LoseBeacons(v1::LoseBeaconsFault {})],
        vec![
            Effect::DropEggAck(v1::DropEggAckFault {}),
            Effect::DelayEggAck(v1::DelayEggAckFault { delay }),
        ],
        vec![
            ignore(MessageKind::Run),
            ignore(MessageKind::StateQuery),
            lie(8),
            lie(9),
        ],
        vec![fail_call("first"), fail_call("second")],
        vec![
            Effect::FailInstall(v1::FailInstallFault { percent: 60 }),
            Effect::StallInstall(v1::StallInstallFault {
                percent: 60,
                duration: None,
            }),
        ],
        vec![
            Effect::ResetConnection(v1::ResetConnectionFault {}),
            close_after(0),
            close_after(3),
            slice(1),
            slice(2),
            corrupt(Some(3)),
            corrupt(None),
        ],
    ];
    let states = select(MissionState::ALL.to_vec()).prop_map(in_state);
    let point = prop_oneof![1 => states, 2 => select(points)];
    point.prop_flat_map(|effects| vec((select(effects), any::<bool>()), 1..4))
}
