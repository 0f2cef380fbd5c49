//! Handles the API calls for the set of pods, their status and their settings.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Instant;

use prost::Message;
use tonic::{Request, Response};

use super::commands::simple_command;
use super::selection::for_each_pod;
use super::settings_mask::SettingsUpdate;
use super::{Api, RpcResult, paging};
use crate::api::v1;
use crate::api::v1::fleet_service_server::FleetService;
use crate::model::{Refusal, Settings};
use crate::server::fleet::{PodOverrides, check_pod_count};
use crate::server::runtime::{Instance, Wipe, commands};
use crate::wire::app::list_bytes;

impl Api {
    fn statuses(&self, instances: &[Arc<Instance>]) -> (Vec<v1::Pod>, String) {
        let journal = self.fleet.journal();
        let (mut pods, position) =
            Instance::read_all(instances, journal, |pod| pod.status(Instant::now()));
        self.fleet.add_alerts(&mut pods);
        (pods, journal.cursor(position))
    }
}

#[tonic::async_trait]
impl FleetService for Api {
    async fn get_pod(&self, request: Request<v1::GetPodRequest>) -> RpcResult<v1::GetPodResponse> {
        let instance = self.select_one(request.metadata(), request.get_ref().pod)?;
        self.drain_input(std::slice::from_ref(&instance)).await;
        let (mut pod, cursor) = instance.read(|pod, _| (pod.status(Instant::now()), self.cursor()));
        self.fleet.add_alerts(std::slice::from_mut(&mut pod));
        Ok(Response::new(v1::GetPodResponse {
            pod: Some(pod),
            cursor,
        }))
    }

    async fn list_pods(
        &self,
        request: Request<v1::ListPodsRequest>,
    ) -> RpcResult<v1::ListPodsResponse> {
        let (metadata, _, request) = request.into_parts();
        let size = paging::page_size(request.page_size)?;
        let first = paging::first_number(&request.page_token)?;
        let mut instances = self.select_to_read(&metadata, request.pods.as_ref())?;
        instances.retain(|it| it.number() >= first);
        // Estimate the page from the app lists, to avoid making statuses that will not fit.
        let apps =
            |it: &Arc<Instance>| it.read(|pod, _| list_bytes(pod.launcher.apps.registered()));
        let size = paging::count_that_fit(instances.iter().map(apps), size);
        let (mut pods, cursor) = self.statuses(&instances[..size]);
        let count = paging::count_that_fit(pods.iter().map(Message::encoded_len), size);
        let left_over = pods.split_off(count);
        let next = left_over.first().map(|pod| pod.number);
        let next = next.or_else(|| instances.get(size).map(|it| it.number()));
        Ok(Response::new(v1::ListPodsResponse {
            warnings: self.fleet.shared.lab_warnings(),
            pods,
            cursor,
            next_page_token: next.map(|number| number.to_string()).unwrap_or_default(),
        }))
    }

    async fn add_pods(
        &self,
        request: Request<v1::AddPodsRequest>,
    ) -> RpcResult<v1::AddPodsResponse> {
        let request = request.into_inner();
        let count = request.count.max(1);
        check_pod_count(count as usize, &self.fleet.shared.config.limits)?;
        // The settings are checked once, before each pod gets its copy.
        Settings::default().patched(&request.settings.clone().unwrap_or_default())?;
        let wanted = (0..count).map(|offset| overrides(&request, offset));
        let wanted = wanted.collect::<Result<Vec<_>, _>>()?;
        let mut instances = self.fleet.add(wanted).await?;
        instances.sort_by_key(|it| it.number());
        let (pods, cursor) = self.statuses(&instances);
        Ok(Response::new(v1::AddPodsResponse { pods, cursor }))
    }

    async fn remove_pods(
        &self,
        request: Request<v1::RemovePodsRequest>,
    ) -> RpcResult<v1::RemovePodsResponse> {
        let act = |instance, caller| self.fleet.remove(instance, caller);
        for_each_pod!(self, request, RemovePodsResponse, act)
    }

    async fn update_settings(
        &self,
        request: Request<v1::UpdateSettingsRequest>,
    ) -> RpcResult<v1::UpdateSettingsResponse> {
        let update = &SettingsUpdate::new(request.get_ref())?;
        let act = simple_command(move |pod| {
            let settings = update.apply(pod.context.settings(), &pod.context.spec().settings)?;
            pod.update_settings(settings)
        });
        for_each_pod!(self, request, UpdateSettingsResponse, act)
    }

    async fn restore(
        &self,
        request: Request<v1::RestoreRequest>,
    ) -> RpcResult<v1::RestoreResponse> {
        let wipe = Wipe {
            key: request.get_ref().wipe_key,
            apps: request.get_ref().wipe_apps,
            games: request.get_ref().wipe_games,
        };
        let all_warnings = &parking_lot::Mutex::new(Vec::new());
        let act = |instance, caller| async move {
            let warning = commands::restore(instance, caller, wipe).await?;
            all_warnings.lock().extend(warning);
            Ok(true)
        };
        let warnings = Vec::new();
        let response: RpcResult<_> = for_each_pod!(self, request, RestoreResponse, act, warnings);
        let mut response = response?;
        response.get_mut().warnings = std::mem::take(&mut all_warnings.lock());
        Ok(response)
    }

    async fn dismiss_alerts(
        &self,
        request: Request<v1::DismissAlertsRequest>,
    ) -> RpcResult<v1::DismissAlertsResponse> {
        let until = self.position("until_cursor", &request.get_ref().until_cursor)?;
        let journal = self.fleet.journal();
        let act = simple_command(move |pod| {
            let had_any = journal.dismiss_alerts(pod.context.spec().number, until);
            // The event brings every watcher the pod's new status.
            if had_any {
                pod.context.note("alerts dismissed".to_owned());
            }
            Ok(had_any)
        });
        for_each_pod!(self, request, DismissAlertsResponse, act)
    }
}

fn overrides(request: &v1::AddPodsRequest, offset: u32) -> Result<PodOverrides, Refusal> {
    let add_offset = |field, first: u32| {
        let next = first.checked_add(offset);
        next.ok_or_else(|| Refusal::invalid(field, "is too high for so many pods"))
    };
    let number = (request.number != 0).then(|| add_offset("number", request.number));
    let address = (!request.address.is_empty()).then(|| {
        let not_ipv4 = |_| Refusal::invalid("address", "is no IPv4 address, such as 127.0.0.9");
        let first: Ipv4Addr = request.address.parse().map_err(not_ipv4)?;
        let bits = add_offset("address", first.to_bits())?;
        let address = Ipv4Addr::from_bits(bits);
        let is_wildcard = first.is_unspecified();
        Ok::<_, Refusal>(if is_wildcard { first } else { address })
    });
    let number = number.transpose()?;
    let address = address.transpose()?;
    Ok(PodOverrides {
        number,
        address,
        powered: Some(!request.powered_off),
        settings: request.settings.clone().map(Box::new),
        ..PodOverrides::default()
    })
}
