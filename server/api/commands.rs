//! The commands for power, the game and the clock.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tonic::{Request, Response};

use super::selection::for_each_pod;
use super::{Api, RpcResult};
use crate::api::v1::advance_clock_request::Amount;
use crate::api::v1::clock_service_server::ClockService;
use crate::api::v1::power_service_server::PowerService;
use crate::api::{Reason, v1};
use crate::model::{Outcome, Pod, Refusal, check_speed, checked_duration};
use crate::server::runtime::{Advance, Caller, Instance, UnreadCause, commands};

/// Turns one change of the model into a command that `for_each_pod!` can run.
pub(super) fn simple_command<'a>(
    act: impl Fn(&mut Pod) -> Outcome + Copy + Send + 'a,
) -> impl Fn(&'a Arc<Instance>, Caller) -> BoxFuture<'a, Outcome> {
    move |instance, caller| Box::pin(commands::run(instance, caller, move |it| act(it.pod)))
}

macro_rules! power_service {
    ($($method:ident($request:ident) -> $response:ident = $act:expr;)*) => {
        #[tonic::async_trait]
        impl PowerService for Api {$(
            async fn $method(&self, request: Request<v1::$request>) -> RpcResult<v1::$response> {
                for_each_pod!(self, request, $response, simple_command($act))
            }
        )*}
    };
}

power_service! {
    power_on(PowerOnRequest) -> PowerOnResponse = |pod| Ok(pod.power_on());
    power_off(PowerOffRequest) -> PowerOffResponse = |pod| Ok(pod.power_off());
    reboot(RebootRequest) -> RebootResponse = Pod::reboot;
    start_game(StartGameRequest) -> StartGameResponse = Pod::start_game;
    stop_game(StopGameRequest) -> StopGameResponse = |pod| Ok(pod.stop_game());
    reset_game(ResetGameRequest) -> ResetGameResponse = Pod::reset_game;
}

#[tonic::async_trait]
impl ClockService for Api {
    async fn pause_clock(
        &self,
        request: Request<v1::PauseClockRequest>,
    ) -> RpcResult<v1::PauseClockResponse> {
        let act = simple_command(|pod| Ok(pod.clock.set_paused(&mut pod.context, true)));
        for_each_pod!(self, request, PauseClockResponse, act)
    }

    async fn resume_clock(
        &self,
        request: Request<v1::ResumeClockRequest>,
    ) -> RpcResult<v1::ResumeClockResponse> {
        let act = simple_command(|pod| Ok(pod.clock.set_paused(&mut pod.context, false)));
        for_each_pod!(self, request, ResumeClockResponse, act)
    }

    async fn set_clock_speed(
        &self,
        request: Request<v1::SetClockSpeedRequest>,
    ) -> RpcResult<v1::SetClockSpeedResponse> {
        let speed = check_speed(request.get_ref().speed)?;
        let act = simple_command(move |pod| Ok(pod.clock.set_speed(&mut pod.context, speed)));
        for_each_pod!(self, request, SetClockSpeedResponse, act)
    }

    async fn advance_clock(
        &self,
        request: Request<v1::AdvanceClockRequest>,
    ) -> RpcResult<v1::AdvanceClockResponse> {
        let amount = match request.get_ref().amount {
            Some(Amount::Duration(by)) => Advance::By(checked_duration("duration", by)?),
            Some(Amount::UntilIdle(true)) => Advance::UntilIdle,
            _ => return Err(Refusal::invalid("amount", "give duration or until_idle").into()),
        };
        let (metadata, _, request) = request.into_parts();
        let selection = self.select(&metadata, request.pods.as_ref())?;
        let unread = &self.drain_input_or_report(&selection.pods).await?;
        let act = |instance, caller| advance(instance, caller, amount, unread);
        let results = selection
            .run_on_each(request.return_partial_success, act)
            .await?;
        let cursor = self.cursor();
        Ok(Response::new(v1::AdvanceClockResponse { results, cursor }))
    }
}

async fn advance(
    instance: &Arc<Instance>,
    caller: Caller,
    amount: Advance,
    unread: &HashMap<u32, UnreadCause>,
) -> Outcome {
    if let Some(busy @ (UnreadCause::Busy(_) | UnreadCause::Adapter(_))) =
        unread.get(&instance.number())
    {
        let message = format!("its clock was not advanced: {busy}");
        return Err(Refusal::new(Reason::WaitTimeout, message));
    }
    commands::advance(instance, caller, amount).await
}
