//! The faults, each as a subcommand of `fault add`.

use prost_types::Duration;

use crate::api::v1;
use crate::client::cli::args::values::{api_duration, api_enum};
use crate::wire::mission::Game;

#[derive(Clone, clap::Args)]
pub struct OnLink {
    /// The link [default: launcher if --on names a call, else munga]
    #[arg(long, value_parser = api_enum::<v1::Link>())]
    link: Option<i32>,
    /// The bytes that it meets [default: both for bandwidth and stall, else from-pod]
    #[arg(long, value_parser = api_enum::<v1::Direction>())]
    direction: Option<i32>,
}

#[derive(Clone, clap::Subcommand)]
#[command(defer = true)]
pub enum Kind {
    /// Delay each transfer on a link
    #[command(after_help = examples!["fault add --pod 3 latency --delay 200ms --jitter 50ms"])]
    Latency {
        /// The least delay
        #[arg(long, value_name = "TIME", value_parser = api_duration)]
        delay: Duration,
        /// Up to this much more, at random
        #[arg(long, value_name = "TIME", value_parser = api_duration)]
        jitter: Option<Duration>,
        #[command(flatten)]
        on: OnLink,
    },
    /// Cap the rate of each connection
    #[command(after_help = examples!["fault add --pod 3 bandwidth --rate 64KiB --link launcher"])]
    Bandwidth {
        /// Bytes a second
        #[arg(long, value_name = "SIZE", value_parser = size::<u32>)]
        rate: u32,
        #[command(flatten)]
        on: OnLink,
    },
    /// Cut what the pod sends into small writes
    #[command(after_help = examples!["fault add --pod 3 slice --bytes 1"])]
    Slice {
        /// The size of a write
        #[arg(long, value_name = "SIZE", value_parser = size::<u32>)]
        bytes: u32,
        /// The pause between writes [default: 1ms]
        #[arg(long, value_name = "TIME", value_parser = api_duration)]
        gap: Option<Duration>,
        #[command(flatten)]
        on: OnLink,
    },
    /// Hold the bytes, with the connection open
    #[command(after_help = examples!["fault add --pod 3 stall --for 5s --times 1"])]
    Stall {
        /// How long [default: until the fault is removed]
        #[arg(long = "for", value_name = "TIME", value_parser = api_duration)]
        duration: Option<Duration>,
        #[command(flatten)]
        on: OnLink,
    },
    /// Reset the connection in place of a transfer
    #[command(after_help = examples!["fault add --pod 3 reset-connection --probability 0.1"])]
    ResetConnection(OnLink),
    /// Close a connection after so many bytes
    #[command(after_help = examples!["fault add --pod 3 close-after --bytes 1MiB --link launcher --direction to-pod"])]
    CloseAfter {
        /// The bytes that pass first
        #[arg(long, value_name = "SIZE", value_parser = size::<i64>)]
        bytes: i64,
        #[command(flatten)]
        on: OnLink,
    },
    /// Keep the pod's end of a closing connection open
    #[command(after_help = examples!["fault add --pod 3 slow-close --delay 2s"])]
    SlowClose {
        /// How long
        #[arg(long, value_name = "TIME", value_parser = api_duration)]
        delay: Duration,
        #[command(flatten)]
        on: OnLink,
    },
    /// Turn new connections away
    #[command(after_help = examples!["fault add --pod 3 refuse --link launcher"])]
    Refuse(OnLink),
    /// Flip one bit of a transfer
    #[command(after_help = examples!["fault add --pod 3 corrupt --offset 16 --times 1"])]
    Corrupt {
        /// The byte to damage [default: a random one]
        #[arg(long, value_name = "N")]
        offset: Option<u32>,
        #[command(flatten)]
        on: OnLink,
    },
    /// Stick in a state, until Stop or Abort
    #[command(after_help = examples!["fault add --pod 3 hang --in loading-mission"])]
    Hang {
        /// The state
        #[arg(long = "in", value_parser = api_enum::<v1::MissionState>())]
        state: i32,
    },
    /// End the game as it enters a state, or at the moment that --on names
    #[command(after_help = examples!["fault add --pod 3 crash --in running-mission --times 1"])]
    Crash {
        /// The state
        #[arg(long = "in", value_parser = api_enum::<v1::MissionState>())]
        state: Option<i32>,
    },
    /// Switch the pod off at the moment that --on names
    #[command(after_help = examples!["fault add --pod 3 power-cut --on running-mission --after 2s"])]
    PowerCut {
        /// Come on again after this long, on the pod's clock [default: stay off]
        #[arg(long = "for", value_name = "TIME", value_parser = api_duration)]
        duration: Option<Duration>,
    },
    /// Take no notice of a message
    #[command(after_help = examples!["fault add --pod 3 ignore --message run"])]
    Ignore {
        /// The message
        #[arg(long, value_parser = api_enum::<v1::MungaMessage>())]
        message: i32,
    },
    /// Load an egg, and never acknowledge it
    #[command(after_help = examples!["fault add --pod 3 drop-egg-ack"])]
    DropEggAck,
    /// Acknowledge an egg late
    #[command(after_help = examples!["fault add --pod 3 delay-egg-ack --delay 3s"])]
    DelayEggAck {
        /// How late, on the pod's clock
        #[arg(long, value_name = "TIME", value_parser = api_duration)]
        delay: Duration,
    },
    /// Report a wrong state, game or host id
    #[command(after_help = examples!["fault add --pod 3 misreport --game bt"])]
    Misreport {
        /// The state to report
        #[arg(long, value_parser = api_enum::<v1::MissionState>(), required_unless_present_any = ["game", "host_id"])]
        state: Option<i32>,
        /// The game to report
        #[arg(long, value_name = "rp|bt")]
        game: Option<Game>,
        /// The host id to report
        #[arg(long, value_name = "N")]
        host_id: Option<u32>,
    },
    /// Answer a launcher method with an error
    #[command(after_help = examples!["fault add --pod 3 fail-call --method LaunchApp --error \"Out of memory\""])]
    FailCall {
        /// The method's name in the built-in dialect
        #[arg(long)]
        method: String,
        /// The error's text
        #[arg(long, value_name = "TEXT")]
        error: Option<String>,
    },
    /// Fail an install part of the way in
    #[command(after_help = examples!["fault add --pod 3 fail-install --at 60"])]
    FailInstall {
        /// The progress, up to 95
        #[arg(long = "at", value_parser = percent)]
        percent: u32,
    },
    /// Hold an install
    #[command(after_help = examples!["fault add --pod 3 stall-install --at 30"])]
    StallInstall {
        /// The progress, up to 95
        #[arg(long = "at", value_parser = percent)]
        percent: u32,
        /// How long, on the pod's clock [default: until the fault is removed]
        #[arg(long = "for", value_name = "TIME", value_parser = api_duration)]
        duration: Option<Duration>,
    },
    /// Let an install's progress rise slowly from 50 to 95
    #[command(after_help = examples!["fault add --pod 3 slow-extract --for 10s"])]
    SlowExtract {
        /// How long that takes, on the pod's clock
        #[arg(long = "for", value_name = "TIME", value_parser = api_duration)]
        duration: Duration,
    },
    /// Drop provisioning beacons
    #[command(after_help = examples!["fault add --pod 3 lose-beacons --probability 0.5"])]
    LoseBeacons,
    /// Stay dark for a while after power-on
    #[command(after_help = examples!["fault add --pod 3 slow-boot --delay 20s"])]
    SlowBoot {
        /// How long, on the pod's clock
        #[arg(long, value_name = "TIME", value_parser = api_duration)]
        delay: Duration,
    },
}

fn size<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let size = (text.parse::<bytesize::ByteSize>())
        .map_err(|_| "write a size like 512, 64KiB or 2MB".to_owned())?;
    T::try_from(size.as_u64()).map_err(|_| "that is too much".to_owned())
}

fn percent(text: &str) -> Result<u32, std::num::ParseIntError> {
    text.trim_end_matches('%').parse()
}

impl From<Kind> for v1::Fault {
    fn from(kind: Kind) -> Self {
        use v1::{fault::Effect::*, *};
        let mut fault = Self::default();
        let mut on_link = |on: OnLink, effect| {
            fault.link = on.link.unwrap_or_default();
            fault.direction = on.direction.unwrap_or_default();
            effect
        };
        fault.effect = Some(match kind {
            Kind::Latency { delay, jitter, on } => {
                let delay = Some(delay);
                on_link(on, Latency(LatencyFault { delay, jitter }))
            }
            Kind::Bandwidth { rate, on } => {
                let bytes_per_second = rate;
                on_link(on, Bandwidth(BandwidthFault { bytes_per_second }))
            }
            Kind::Slice { bytes, gap, on } => {
                let size_bytes = bytes;
                on_link(on, Slice(SliceFault { size_bytes, gap }))
            }
            Kind::Stall { duration, on } => on_link(on, Stall(StallFault { duration })),
            Kind::ResetConnection(on) => on_link(on, ResetConnection(ResetConnectionFault {})),
            Kind::CloseAfter { bytes, on } => {
                on_link(on, CloseAfter(CloseAfterFault { size_bytes: bytes }))
            }
            Kind::SlowClose { delay, on } => {
                on_link(on, SlowClose(SlowCloseFault { delay: Some(delay) }))
            }
            Kind::Refuse(on) => on_link(on, Refuse(RefuseFault {})),
            Kind::Corrupt { offset, on } => on_link(on, Corrupt(CorruptFault { offset })),
            Kind::Hang { state } => Hang(HangFault { state }),
            Kind::Crash { state } => Crash(CrashFault {
                state: state.unwrap_or_default(),
            }),
            Kind::PowerCut { duration } => PowerCut(PowerCutFault { duration }),
            Kind::Ignore { message } => Ignore(IgnoreFault { message }),
            Kind::DropEggAck => DropEggAck(DropEggAckFault {}),
            Kind::DelayEggAck { delay } => DelayEggAck(DelayEggAckFault { delay: Some(delay) }),
            Kind::Misreport {
                state,
                game,
                host_id,
            } => Misreport(MisreportFault {
                state: state.unwrap_or_default(),
                game: game.map(Into::into).unwrap_or_default(),
                host_id,
            }),
            Kind::FailCall { method, error } => FailCall(FailCallFault {
                method,
                error: error.unwrap_or_default(),
            }),
            Kind::FailInstall { percent } => FailInstall(FailInstallFault { percent }),
            Kind::StallInstall { percent, duration } => {
                StallInstall(StallInstallFault { percent, duration })
            }
            Kind::SlowExtract { duration } => SlowExtract(SlowExtractFault {
                duration: Some(duration),
            }),
            Kind::LoseBeacons => LoseBeacons(LoseBeaconsFault {}),
            Kind::SlowBoot { delay } => SlowBoot(SlowBootFault { delay: Some(delay) }),
        });
        fault
    }
}
