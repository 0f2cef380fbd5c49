//! `clock`: the pods' own time.

use crate::api::v1::advance_clock_request::Amount;
use crate::client::cli::selection::Selection;
use crate::client::cli::values;
use crate::client::control::Action;

#[derive(clap::Args)]
pub struct Clock {
    #[command(subcommand)]
    change: Change,
    #[command(flatten)]
    pub pods: Selection,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Stop the clock, so that no timer fires
    #[command(after_help = examples!["clock pause --pod 3"])]
    Pause,
    /// Let the clock run
    #[command(after_help = examples!["clock resume --all"])]
    Resume,
    /// Change how fast the clock runs
    #[command(after_help = examples!["clock speed --all 100"])]
    Speed {
        /// Pod seconds for each real second
        speed: f64,
    },
    /// Move the clock forward, and fire the timers that fall due
    #[command(after_help = examples!["clock advance --pod 3 1s", "clock advance --all --until-idle"])]
    Advance {
        /// How far
        #[arg(value_parser = values::api_duration, required_unless_present = "until_idle")]
        time: Option<prost_types::Duration>,
        /// Until the pod waits for something other than time
        #[arg(long, conflicts_with = "time")]
        until_idle: bool,
    },
}

impl Clock {
    pub fn action(&self) -> Action {
        match self.change {
            Change::Pause => Action::PauseClock,
            Change::Resume => Action::ResumeClock,
            Change::Speed { speed } => Action::SetClockSpeed(speed),
            Change::Advance { time, .. } => {
                Action::AdvanceClock(time.map_or(Amount::UntilIdle(true), Amount::Duration))
            }
        }
    }
}
