//! `roster write`.

use std::path::PathBuf;

use jiff::Timestamp;

use super::banner::print_banner;
use crate::api::client::slot_number;
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::roster::{Flaw, encode, slot};
use crate::util::whole_file;
use crate::wire::mission::Game;
use crate::wire::roster::{Roster, Slot};

#[derive(Clone, clap::Args)]
pub struct Write {
    /// The file to write, or to replace
    file: PathBuf,
    /// The claimed slots, with pilots' names if you like: 1-4,7=Ace
    #[arg(long, value_name = "SLOTS", default_value = "1-8", value_delimiter = ',', value_parser = claims)]
    claim: Vec<Claims>,
    /// The session's game
    #[arg(long, value_name = "rp|bt", default_value = "rp")]
    game: Game,
    /// The session's key [default: a random one]
    #[arg(long, value_name = "KEY")]
    session_key: Option<String>,
    /// How many players are waiting
    #[arg(long, value_name = "N", default_value = "0")]
    waiting: u32,
    /// Make a roster that a console must not use
    #[arg(long, ignore_case = true)]
    flaw: Option<Flaw>,
}

#[derive(Clone)]
struct Claims(Vec<Slot>);

fn claims(text: &str) -> Result<Claims, String> {
    let (range, name) = text.split_once('=').unzip();
    let range = range.unwrap_or(text);
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let numbers = slot_number(first)?..=slot_number(last)?;
    if numbers.is_empty() {
        return Err(format!("{range} runs backwards"));
    }
    Ok(Claims(numbers.map(|number| slot(number, name)).collect()))
}

impl Write {
    pub fn run(self, context: &Context) -> Outcome {
        let dialect = context.dialect()?;
        let mut slots: Vec<Slot> = self.claim.into_iter().flat_map(|claims| claims.0).collect();
        slots.sort_by_key(|slot| slot.number);
        if let Some(pair) = slots.windows(2).find(|it| it[0].number == it[1].number) {
            let twice = pair[0].number;
            return Err(Failure::usage(format!(
                "slot {twice} is claimed twice; for such a roster, use --flaw slot-twice"
            )));
        }
        let roster = Roster {
            session_key: self
                .session_key
                .unwrap_or_else(|| dialect.provisioning.random_request_id()),
            game: self.game,
            written_at: Timestamp::now(),
            waiting: self.waiting,
            slots,
        };
        let file = self.file.display();
        whole_file::write(&self.file, &encode(&dialect, roster.clone(), self.flaw))
            .map_err(|error| Failure::failed(format!("cannot write {file}: {error}")))?;
        match self.flaw {
            None => print_banner(context, &roster),
            Some(_) => context
                .printer
                .note(format!("Wrote a flawed roster to {file}.")),
        }
        Ok(())
    }
}
