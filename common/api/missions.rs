//! Chooses among missions.

use super::{page_size, v1};

impl v1::MissionOutcome {
    pub fn is_cut_short(self) -> bool {
        matches!(self, Self::Aborted | Self::Interrupted)
    }
}

impl v1::Mission {
    /// The name that `vpodctl missions` shows: `7`, or in a lab `bay1/7`.
    pub fn full_name(&self) -> String {
        match self.server.as_str() {
            "" => self.number.to_string(),
            server => format!("{server}/{}", self.number),
        }
    }
}

/// Answers the page's ListMissions for a lab or a trace, newest first. `missions` is oldest first.
/// As on a server, a page token is the name of the page's first mission.
pub fn page(
    missions: &[v1::Mission],
    request: &v1::ListMissionsRequest,
) -> v1::ListMissionsResponse {
    let is_newer = |mission: &&v1::Mission| {
        !request.page_token.is_empty() && mission.full_name() != request.page_token
    };
    let is_wanted = |mission: &&v1::Mission| {
        let is_broken = !mission.breaches.is_empty();
        let is_unsuccessful = is_broken || mission.outcome().is_cut_short();
        (is_broken || !request.only_broken) && (is_unsuccessful || !request.only_unsuccessful)
    };
    let mut wanted = missions.iter().rev().skip_while(is_newer).filter(is_wanted);
    let size = page_size(request.page_size);
    v1::ListMissionsResponse {
        missions: wanted.by_ref().take(size).cloned().collect(),
        next_page_token: wanted
            .next()
            .map(v1::Mission::full_name)
            .unwrap_or_default(),
        ..Default::default()
    }
}
