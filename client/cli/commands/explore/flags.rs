//! The flags that only `explore` has.

use std::num::{NonZeroU8, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use crate::api::v1;
use crate::client::cli::args::values::api_enum;
use crate::client::cli::commands::run::STAYING;
use crate::client::cli::values;
use crate::client::explore::cases::Case;
use crate::client::run::scenario::GivenLimits;

#[derive(clap::Args)]
pub struct SearchFlags {
    /// The folder for the report, and for each finding's scenario, output and trace
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// How many cases at once [default: up to four for each core; with --bind or on a named server, one]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroU8>,
    /// The most faults in one case. Each later one strikes as the console recovers from the one before
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=5))]
    pub depth: u8,
    /// Search for this long. If the cases end sooner, go on with random ones
    #[arg(long = "for", value_name = "TIME", value_parser = values::duration)]
    pub budget: Option<Duration>,
    /// Stop at the first finding
    #[arg(long)]
    pub fail_fast: bool,
    /// Also print the table of all cases
    #[arg(long)]
    pub cases: bool,
    /// One more rule: each pilot had answered this recently when its egg came
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    checked_within: Option<Duration>,
    /// The most connections that a port may have at once [default: from the run with no fault]
    #[arg(long, value_name = "N")]
    max_connections: Option<NonZeroU32>,
    /// The most polls and connects on a link in one second [default: from the run with no fault]
    #[arg(long, value_name = "N")]
    max_rate: Option<NonZeroU32>,
    /// Do not hold the console to this rule
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = api_enum::<v1::Rule>())]
    skip_rule: Vec<i32>,
    /// List the finding with this id, and do not fail for it. An id up to its dot stands for every cause
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub accept: Vec<String>,
    /// Only the cases that have this in their line, such as hang or "--pod 2". Repeat for more cases
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    only: Vec<String>,
    /// Leave out the cases that have this in their line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    except: Vec<String>,
    /// How long it may leave a healthy pod unpolled while another is faulty [default: 10 polls, and at least 1.5s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = STAYING)]
    polled_within: Option<Duration>,
}

impl SearchFlags {
    pub fn given_limits(&self) -> GivenLimits {
        GivenLimits {
            checked_within: self.checked_within,
            polled_within: self.polled_within,
            max_connections: self.max_connections.map(u32::from),
            max_rate: self.max_rate.map(u32::from),
        }
    }

    pub fn skipped_rules(&self) -> Vec<v1::Rule> {
        let rules = self.skip_rule.iter().map(|it| v1::Rule::try_from(*it));
        rules.flatten().collect()
    }

    pub fn wants(&self, case: &Case) -> bool {
        // With a space at its end, so that "--pod 2 " can be told from "--pod 21" wherever it stands.
        let plain = |text: &str| text.replace([',', ';'], " ,").to_lowercase();
        let line = format!(" {} ", plain(&case.name()));
        let has = |text: &String| line.contains(&plain(text));
        (self.only.is_empty() || self.only.iter().any(has)) && !self.except.iter().any(has)
    }
}
