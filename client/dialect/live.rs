//! Checks a dialect against a live pod, one step at a time.

use std::net::SocketAddr;

use tokio::time::timeout;

use super::game::GameCheck;
use super::probe::{ConnectError, Probe, StepError, StepResult};
use crate::client::capture::explain::Decoder;
use crate::client::capture::finding::Protocol::{self, Launcher, Munga};
use crate::client::console::Options;
use crate::client::console::game::{RESUME, RUN, SUSPEND, Transition};
use crate::client::console::launcher::LauncherConnection;
use crate::util::text;
use crate::wire::egg::Pilot;
use crate::wire::launcher::{Method, Request};
use crate::wire::mission::{Game, MissionState};
use crate::wire::secure::SecureStream;

pub struct LiveCheck<'a> {
    pub decoder: &'a Decoder<'a>,
    pub options: Options,
    pub on_step: &'a dyn Fn(Protocol, &str, &StepResult),
}

impl LiveCheck<'_> {
    /// Reports a step, and returns whether it passed.
    fn step(&self, protocol: Protocol, name: &str, result: StepResult) -> bool {
        (self.on_step)(protocol, name, &result);
        result.is_ok()
    }

    /// Flies a short mission, unless the pod is in one. Returns whether every step passed.
    pub async fn munga(
        &self,
        address: SocketAddr,
        egg: Option<Vec<u8>>,
    ) -> Result<bool, ConnectError> {
        let mut pod = GameCheck::connect(address, self.decoder, self.options).await?;
        let mut game = Game::RedPlanet;
        let idle = pod.query().await.and_then(|(report, reading)| {
            game = report.game.unwrap_or(game);
            if report.state == MissionState::WaitingForEgg {
                return Ok(reading.verdict.text().to_owned());
            }
            let reason = format!(
                "the pod is in a mission ({}), so it was left alone; if it is really idle, see munga.states",
                report.state
            );
            Err(pod.connection.transport.error(reason, Some(reading)))
        });
        if !self.step(Munga, "query", idle) {
            return Ok(false);
        }
        let pilot = Pilot {
            address: address.ip().to_string(),
            name: "Pilot 1".to_owned(),
        };
        let egg = egg.unwrap_or_else(|| self.decoder.dialect.egg.compose(game, &[pilot]));
        let mut passed = self.step(Munga, "load", pod.load(&egg).await);
        for Transition(_, message, goal) in [RUN, SUSPEND, RESUME] {
            let name = message.kind().key();
            passed = passed && self.step(Munga, &name, pod.command(message, goal).await);
        }
        if passed {
            return Ok(self.step(Munga, "abort", pod.abort().await));
        }
        let is_idle = pod.reconnect().await && pod.abort().await.is_ok();
        let cleanup = if is_idle {
            Ok("the pod is idle again".to_owned())
        } else {
            Err("the pod may still be in the mission; reset it before the next check")
        };
        self.step(Munga, "abort", cleanup.map_err(StepError::new));
        Ok(false)
    }

    /// Calls the methods that change nothing. Returns whether every step passed.
    pub async fn launcher(&self, address: SocketAddr) -> Result<bool, ConnectError> {
        let decoder = self.decoder;
        let limit = self.options.timeout;
        let mut probe = Probe::connect(address, Launcher, decoder, limit).await?;
        let key = &decoder.session_keys[0];
        let dialect = decoder.dialect;
        let handshake = SecureStream::connect(&mut probe, key, &dialect.secure);
        let stream = match timeout(limit, handshake).await {
            Ok(stream) => stream.map_err(|error| error.to_string()),
            Err(_) => Err("the pod sent no IV and proof in time; see secure.proof".to_owned()),
        };
        let mut launcher = match stream {
            Ok(stream) => LauncherConnection {
                stream,
                codec: &dialect.launcher,
                address,
            },
            Err(reason) => {
                return Ok(self.step(Launcher, "handshake", Err(probe.interrupted(reason))));
            }
        };
        self.step(Launcher, "handshake", Ok("the pod has the key".to_owned()));
        let calls = [
            Request::Ping(1.into()),
            Request::GetInstalledApps,
            Request::GetLaunchedApps,
            Request::GetVolume,
        ];
        for request in calls {
            let method = request.method().unwrap_or(Method::Ping);
            let settings = format!(
                "see launcher.methods.{}, launcher.envelope and launcher.arguments",
                method.key()
            );
            let reply = timeout(limit, launcher.exchange(&request)).await;
            let probe = launcher.stream.transport();
            let result = probe.check_frames().and_then(|()| {
                let Ok(Ok(reply)) = reply else {
                    let reason = format!("no reply came; {settings}, and secure.length-width");
                    return Err(probe.interrupted(reason));
                };
                if let Ok(Err(error)) = dialect.launcher.decode_reply(&request, &reply) {
                    return Err(probe.error(format!("the pod says \"{error}\"; {settings}"), None));
                }
                Ok(text::excerpt(&text::decode(&reply)))
            });
            if !self.step(Launcher, method.name(), result) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
