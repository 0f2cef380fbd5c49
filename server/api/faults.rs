//! Adding and removing faults.

use std::sync::atomic::Ordering;

use tonic::Request;

use super::commands::simple_command;
use super::selection::for_each_pod;
use super::{Api, RpcResult};
use crate::api::v1::fault_service_server::FaultService;
use crate::api::{Reason, v1};
use crate::model::Refusal;
use crate::model::faults::Fault;

#[tonic::async_trait]
impl FaultService for Api {
    async fn add_fault(
        &self,
        request: Request<v1::AddFaultRequest>,
    ) -> RpcResult<v1::AddFaultResponse> {
        let last_id = self.last_fault_id.fetch_add(1, Ordering::Relaxed);
        let id = last_id.wrapping_add(1);
        let requested = request.get_ref().fault.clone().unwrap_or_default();
        let checked = &Fault::parse(requested, id)?;
        let act = simple_command(move |pod| pod.add_fault(checked.clone()));
        let fault = Some(checked.to_proto());
        for_each_pod!(self, request, AddFaultResponse, act, fault)
    }

    async fn remove_fault(
        &self,
        request: Request<v1::RemoveFaultRequest>,
    ) -> RpcResult<v1::RemoveFaultResponse> {
        let v1::RemoveFaultRequest { pods, id, .. } = request.get_ref();
        let selection = self.select(request.metadata(), pods.as_ref())?;
        let mut pods = selection.pods.into_iter();
        if !pods.any(|it| it.read(|pod, _| pod.context.faults().has(*id))) {
            let message = format!("no selected pod has fault {id}");
            return Err(Refusal::new(Reason::FaultNotFound, message).into());
        }
        let act = simple_command(move |pod| Ok(pod.remove_faults(|each| each == *id)));
        for_each_pod!(self, request, RemoveFaultResponse, act)
    }

    async fn clear_faults(
        &self,
        request: Request<v1::ClearFaultsRequest>,
    ) -> RpcResult<v1::ClearFaultsResponse> {
        let act = simple_command(|pod| Ok(pod.remove_faults(|_| true)));
        for_each_pod!(self, request, ClearFaultsResponse, act)
    }
}
