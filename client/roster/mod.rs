//! Reads and writes the roster, in which a lobby lists the claimed slots, and finds the pods for
//! those slots.

mod lineup;
mod read;
mod write;

pub use self::lineup::{ClaimError, lineup, other_game};
pub use self::read::RosterFile;
pub use self::write::{Flaw, encode, slot};
