//! The API calls for a pod's key, apps and egg.

use tonic::{Request, Response};

use super::commands::simple_command;
use super::selection::for_each_pod;
use super::{Api, RpcResult};
use crate::api::v1::egg_service_server::EggService;
use crate::api::v1::provision_request::Source;
use crate::api::v1::site_service_server::SiteService;
use crate::api::{Reason, v1};
use crate::model::Refusal;
use crate::server::runtime::{commands, run_blocking};
use crate::server::storage::store;
use crate::util::text::encoding_warning;
use crate::wire::app::SessionKey;

#[tonic::async_trait]
impl SiteService for Api {
    async fn provision(
        &self,
        request: Request<v1::ProvisionRequest>,
    ) -> RpcResult<v1::ProvisionResponse> {
        let mut warning = None;
        let (key, apps) = &match &request.get_ref().source {
            None => return Err(Refusal::invalid("source", "give key or files").into()),
            Some(Source::Key(key)) => {
                let problem = format!("has {} bytes, not 32", key.len());
                let key = key[..]
                    .try_into()
                    .map_err(|_| Refusal::invalid("key", problem))?;
                (SessionKey(key), None)
            }
            Some(Source::Files(files)) => {
                let imported = store::import(&files.key_store, &files.launch_apps);
                let (key, apps) = imported.map_err(|cause| Refusal::invalid("files", cause))?;
                warning = encoding_warning("the imported LaunchApps.json", &files.launch_apps);
                (key, Some(apps))
            }
        };
        let warning = &warning;
        let act = |instance, caller| async move {
            let changed = commands::provision(instance, caller, key.clone(), apps.clone()).await?;
            if let Some(text) = warning {
                instance.update(|it| it.pod.context.warn(text.clone()));
            }
            Ok(changed)
        };
        for_each_pod!(self, request, ProvisionResponse, act)
    }

    async fn reprovision(
        &self,
        request: Request<v1::ReprovisionRequest>,
    ) -> RpcResult<v1::ReprovisionResponse> {
        for_each_pod!(self, request, ReprovisionResponse, commands::reprovision)
    }
}

#[tonic::async_trait]
impl EggService for Api {
    async fn get_egg(&self, request: Request<v1::GetEggRequest>) -> RpcResult<v1::GetEggResponse> {
        let instance = self.select_one(request.metadata(), request.get_ref().pod)?;
        self.drain_input(std::slice::from_ref(&instance)).await;
        let (egg, cursor) = instance.read(|pod, _| (pod.game.eggs.last().cloned(), self.cursor()));
        let number = instance.number();
        let missing = format!("pod {number} has no egg: none has come, or it was cleared");
        let egg = egg.ok_or_else(|| Refusal::new(Reason::EggNotFound, missing))?;
        let shared = self.fleet.shared.clone();
        let wanted = request.into_inner();
        let response = run_blocking(move || v1::GetEggResponse {
            summary: Some(egg.summary.clone()),
            data: if wanted.omit_data {
                Vec::new()
            } else {
                egg.bytes.clone()
            },
            lines: if wanted.omit_lines {
                Vec::new()
            } else {
                shared.dialect.egg.lines(&egg.bytes)
            },
            cursor,
            warning: shared
                .dialect
                .egg
                .encoding_warning(&egg.bytes)
                .unwrap_or_default(),
        });
        Ok(Response::new(response.await))
    }

    async fn clear_egg(
        &self,
        request: Request<v1::ClearEggRequest>,
    ) -> RpcResult<v1::ClearEggResponse> {
        let act = simple_command(|pod| Ok(pod.game.eggs.clear(&mut pod.context)));
        for_each_pod!(self, request, ClearEggResponse, act)
    }
}
