//! Finds the pods of a mission from the slots that a roster claims.

use crate::client::console::Pod;
use crate::client::console::mission::Lineup;
use crate::wire::mission::Game;
use crate::wire::roster::{Roster, RosterError};

pub enum ClaimError<E> {
    NoPod(E),
    /// Two slots refer to the same pod.
    SamePod(u8, u8, Box<Pod>),
    /// These pods were chosen, and the roster does not claim them.
    Unclaimed(Vec<Pod>),
}

/// The pods of the claimed slots, less those that sit out or are not among `chosen`.
pub fn lineup<E>(
    roster: &Roster,
    sit_out: &[u8],
    chosen: Option<&[Pod]>,
    pod_of: impl Fn(u8) -> Result<Pod, E>,
) -> (Lineup, Vec<ClaimError<E>>) {
    let mut lineup = Lineup::default();
    let mut errors = Vec::new();
    let mut claimed: Vec<(u8, Pod)> = Vec::new();
    for slot in &roster.slots {
        let takes_part = !sit_out.contains(&slot.number);
        let pod = match pod_of(slot.number) {
            Ok(pod) => pod,
            Err(error) => {
                if takes_part && chosen.is_none() {
                    errors.push(ClaimError::NoPod(error));
                }
                continue;
            }
        };
        if let Some((first, _)) = claimed.iter().find(|(_, other)| *other == pod) {
            errors.push(ClaimError::SamePod(*first, slot.number, pod.clone().into()));
        } else if takes_part && chosen.is_none_or(|chosen| chosen.contains(&pod)) {
            lineup.add(pod.clone(), &slot.name);
        }
        claimed.push((slot.number, pod));
    }
    let mut unclaimed = chosen.unwrap_or_default().to_vec();
    unclaimed.retain(|pod| !claimed.iter().any(|(_, other)| other == pod));
    if !unclaimed.is_empty() {
        errors.push(ClaimError::Unclaimed(unclaimed));
    }
    (lineup, errors)
}

/// Returns an error if none of the pods plays the roster's game, `found`.
pub fn other_game(found: Game, played: impl IntoIterator<Item = Game>) -> Option<RosterError> {
    let played: Vec<Game> = played.into_iter().collect();
    if played.contains(&found) {
        return None;
    }
    let expected = *played.first()?;
    Some(RosterError::OtherGame { found, expected })
}
