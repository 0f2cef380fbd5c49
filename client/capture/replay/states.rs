//! A set of mission states.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use crate::wire::mission::MissionState;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct States(u16);

impl States {
    pub const ALL: Self = Self((1 << MissionState::ALL.len()) - 1);

    pub fn has(self, state: MissionState) -> bool {
        self.0 & (1 << state as usize) != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = MissionState> {
        MissionState::ALL
            .into_iter()
            .filter(move |&state| self.has(state))
    }
}

impl FromIterator<MissionState> for States {
    fn from_iter<I: IntoIterator<Item = MissionState>>(states: I) -> Self {
        let mut bits = 0;
        for state in states {
            bits |= 1 << state as usize;
        }
        Self(bits)
    }
}

impl BitAnd for States {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for States {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for States {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.iter().map(MissionState::name)).join(" or "))
    }
}
