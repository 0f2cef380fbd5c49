//! The snapshot that opens a watch. It must be taken at once, and kept until the watcher has read
//! it, so it is kept deflated, and shares the lists of apps with the pods.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Instant;

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use prost::Message;

use super::paging::BATCH_BYTES;
use crate::api::v1;
use crate::model::{Pod, with_apps};
use crate::server::fleet::Fleet;
use crate::server::journal::{Filter, Position};
use crate::server::runtime::Instance;
use crate::wire::app::{App, list_bytes};

/// A part has at most this many pods, because a status is several times as large in JSON, and a
/// stalled watcher holds a few parts in that form.
const PODS_IN_A_PART: usize = 50;

pub(super) struct DeflatedPart {
    /// The pods' statuses, encoded with a length before each, and then deflated.
    deflated: Vec<u8>,
    apps: Vec<Arc<[App]>>,
    last: bool,
}

pub(super) fn take(fleet: &Fleet, filter: &Filter) -> io::Result<(Vec<DeflatedPart>, Position)> {
    let selected_pods = || {
        let mut instances = fleet.all();
        instances.retain(|instance| filter.has_pod(instance.number()));
        instances
    };
    let status_and_apps = |pod: &Pod| {
        let status = pod.status_without_apps(Instant::now());
        (
            status.encode_length_delimited_to_vec(),
            pod.launcher.apps.registered().clone(),
        )
    };
    let (pods, position) = loop {
        let instances = selected_pods();
        let snapshot = Instance::read_all(&instances, fleet.journal(), status_and_apps);
        // A pod that was added meanwhile would be in neither the snapshot nor the events.
        let now = selected_pods();
        if now.len() == instances.len()
            && now.iter().zip(&instances).all(|(a, b)| Arc::ptr_eq(a, b))
        {
            break snapshot;
        }
    };

    let mut pods = pods.into_iter();
    let mut parts = Vec::new();
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    while parts.is_empty() || pods.len() > 0 {
        let mut apps = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && apps.len() < PODS_IN_A_PART
            && let Some((status, pod_apps)) = pods.next()
        {
            encoder.write_all(&status)?;
            bytes += status.len() + list_bytes(&pod_apps);
            apps.push(pod_apps);
        }
        let deflated = encoder.reset(Vec::new())?;
        parts.push(DeflatedPart {
            deflated,
            apps,
            last: pods.len() == 0,
        });
    }
    Ok((parts, position))
}

impl DeflatedPart {
    pub fn unpack(self) -> io::Result<v1::SnapshotPart> {
        let mut statuses = Vec::new();
        DeflateDecoder::new(&*self.deflated).read_to_end(&mut statuses)?;
        let mut rest = &*statuses;
        let pods = self.apps.iter().map(|apps| {
            let status = v1::Pod::decode_length_delimited(&mut rest)?;
            io::Result::Ok(with_apps(status, apps))
        });
        let pods = pods.collect::<io::Result<Vec<_>>>()?;
        Ok(v1::SnapshotPart {
            pods,
            last: self.last,
        })
    }
}
