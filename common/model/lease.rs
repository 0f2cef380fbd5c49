//! A pod's lease, which decides who may command the pod.

use super::{Context, Refusal};
use crate::api::Reason;
use crate::api::v1::{self, event::Detail, lease_event::Change};

#[derive(Default)]
pub struct Lease {
    holder: Option<String>,
    /// `None` with a holder means that the lease is ending: the pod is restored for the next one,
    /// and nobody may command it.
    id: Option<u32>,
    /// Set while the pod still has to be restored after its last lease.
    warning: Option<String>,
}

impl Lease {
    pub fn holder(&self) -> Option<&str> {
        self.holder.as_deref()
    }

    pub(super) fn warning(&self) -> Option<&String> {
        self.warning.as_ref()
    }

    /// Whether a caller with this lease, or with none, may command the pod.
    pub fn admit(&self, lease: Option<u32>) -> Result<(), Refusal> {
        let problem = match (&self.holder, self.id) {
            (Some(holder), None) => format!("the lease of {holder} is ending"),
            _ if lease == self.id => return Ok(()),
            (Some(holder), Some(id)) => format!("it is leased to {holder} (lease {id})"),
            (None, _) => "the lease of this call does not cover it".to_owned(),
        };
        Err(Refusal::new(Reason::PodLeased, problem))
    }

    pub fn begin(&mut self, cx: &mut Context, id: u32, holder: &str) {
        emit(cx, Change::Acquired, holder.to_owned());
        self.holder = Some(holder.to_owned());
        self.id = Some(id);
    }

    /// Takes the pod from its holder, before it is restored.
    pub fn revoke(&mut self) {
        self.id = None;
    }

    pub fn end(&mut self, cx: &mut Context, how: Change) {
        self.id = None;
        if let Some(holder) = self.holder.take() {
            emit(cx, how, holder);
        }
    }

    /// Records why the pod could not be restored after its lease. `None` clears that warning.
    pub fn set_unrestored(&mut self, cx: &mut Context, cause: Option<&Refusal>) {
        let warning = cause.map(|cause| {
            format!("it was not restored after its lease, and is not leased until it is: {cause}")
        });
        if warning != self.warning
            && let Some(text) = &warning
        {
            cx.warn(text.clone());
        }
        self.warning = warning;
    }
}

fn emit(cx: &mut Context, change: Change, holder: String) {
    let change = change.into();
    cx.emit(Detail::Lease(v1::LeaseEvent { change, holder }));
}
