//! The enums of a mission: states, games, roles and messages.

use super::named::named_enum;

named_enum! {
    /// The state that a running game reports to the console.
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
    /// What a pod is used for. The pod behaves alike in every role.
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
