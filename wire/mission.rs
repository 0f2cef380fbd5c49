//! The words of a mission: states, games, roles and messages.

/// Declares an enum whose values print under a fixed name, and parse from any spelling of it.
macro_rules! named_enum {
    (
        $(#[$attribute:meta])*
        $name:ident, $what:literal {
            $($(#[$variant_attribute:meta])* $variant:ident = $shown:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$variant_attribute])* $variant,)+
        }

        impl $name {
            pub const ALL: [Self; [$($shown),+].len()] = [$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $shown,)+
                }
            }

            /// The name as command lines and settings spell it, such as `waiting-for-egg`.
            pub fn key(self) -> String {
                $crate::wire::mission::kebab_case(self.name())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                use $crate::wire::text::{excerpt, same_name};
                $(if same_name(text, $shown) $(|| same_name(text, $alias))* {
                    return Ok(Self::$variant);
                })+
                let aliases = [$(concat!("" $(, " (", $alias, ")")*)),+];
                let choices = Self::ALL.map(|choice| choice.key() + aliases[choice as usize]);
                let (text, choices) = (excerpt(text), choices.join(", "));
                Err(format!("\"{text}\" is not a {}; choose from {choices}", $what))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use named_enum;

pub(super) fn kebab_case(name: &str) -> String {
    let mut key = String::new();
    for letter in name.chars() {
        let starts_word = letter == ' ' || letter.is_ascii_uppercase();
        if starts_word && key.ends_with(|last: char| last != '-') {
            key.push('-');
        }
        if letter != ' ' {
            key.push(letter.to_ascii_lowercase());
        }
    }
    key
}

named_enum! {
    /// What a running game reports to the console.
    MissionState, "mission state" {
        WaitingForEgg = "WaitingForEgg",
        LoadingMission = "LoadingMission",
        WaitingForLaunch = "WaitingForLaunch",
        LaunchingMission = "LaunchingMission",
        RunningMission = "RunningMission",
        SuspendingMission = "SuspendingMission",
        ResumingMission = "ResumingMission",
        EndingMission = "EndingMission",
        AbortingMission = "AbortingMission",
    }
}

impl MissionState {
    /// Whether Stop and Abort act in this state.
    pub fn can_be_stopped(self) -> bool {
        !matches!(
            self,
            Self::WaitingForEgg | Self::EndingMission | Self::AbortingMission
        )
    }
}

named_enum! {
    Game, "game" {
        RedPlanet = "Red Planet" | "rp",
        BattleTech = "BattleTech" | "bt",
    }
}

named_enum! {
    /// What a pod is used for. It is shown, and changes nothing else.
    Role, "role" {
        Game = "game",
        LiveCamera = "live camera" | "lc",
        MissionReview = "mission review" | "mr",
    }
}

named_enum! {
    /// The messages of the Munga protocol.
    MessageKind, "Munga message" {
        StateQuery = "StateQuery",
        StateResponse = "StateResponse",
        EggFile = "EggFile",
        EggAck = "EggAck",
        Run = "Run",
        Stop = "Stop",
        Suspend = "Suspend",
        Resume = "Resume",
        Abort = "Abort",
    }
}

impl MessageKind {
    /// Whether the pod sends it. The console sends the others.
    pub fn is_from_pod(self) -> bool {
        matches!(self, Self::StateResponse | Self::EggAck)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_in_any_spelling() {
        for spelling in ["waiting-for-egg", "WAITING_FOR_EGG", "Waiting For Egg"] {
            assert_eq!(spelling.parse(), Ok(MissionState::WaitingForEgg));
        }
        assert_eq!("RP".parse(), Ok(Game::RedPlanet));
        assert_eq!("mr".parse(), Ok(Role::MissionReview));
    }

    #[test]
    fn an_unknown_name_lists_the_choices() {
        assert_eq!(
            "chess".parse::<Game>().unwrap_err(),
            "\"chess\" is not a game; choose from red-planet (rp), battle-tech (bt)"
        );
    }
}
