//! The calls of `page/core/trace.js`. They are the page's own, and no API. None changes anything.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, post};
use http::Uri;
use http::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use tonic::Status;

use super::Run;
use super::overview::millis;
use crate::api::client::LabPodId;
use crate::api::json::{self, Json};
use crate::api::v1;
use crate::web::error_response;

/// One of the ways to name a moment.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Wanted {
    Time(f64),
    Cursor(String),
    Count(usize),
    /// So many events after the first `count`, or before. With a pod, only its events are counted.
    Step {
        count: usize,
        steps: isize,
        pod: Option<LabPodId>,
    },
}

#[derive(Serialize)]
struct Moment<'a> {
    time: f64,
    /// How many events there are up to this moment.
    count: usize,
    /// The last event up to this moment.
    event: Option<Json<'a, v1::Event>>,
    pods: Vec<Json<'a, v1::Pod>>,
}

#[derive(Deserialize)]
struct EggRequest {
    pod: LabPodId,
    count: usize,
}

/// `name` is the name of the trace file, which the page shows.
pub fn routes(run: Run, name: String) -> Router {
    let run = Arc::new(run);
    let id = hex::encode(rand::random::<[u8; 8]>());
    let own_id = id.clone();
    let overview = move |run: &Run, _: &str| to_json(&run.overview(&own_id, &name));
    let logs = |run: &Run, _: &str| to_json(&run.logs);
    Router::new()
        .route("/trace/Overview", route(&run, &id, overview))
        .route("/trace/Moment", route(&run, &id, moment))
        .route("/trace/Egg", route(&run, &id, egg))
        .route("/trace/Events", route(&run, &id, events))
        .route("/trace/Missions", route(&run, &id, missions))
        .route("/trace/Logs", route(&run, &id, logs))
}

/// A call's query is the id of the trace that its page shows, which another may have replaced on
/// this port.
fn route(
    run: &Arc<Run>,
    id: &str,
    answer: impl Fn(&Run, &str) -> Result<String, Status> + Clone + Send + Sync + 'static,
) -> MethodRouter {
    let run = run.clone();
    let id = id.to_owned();
    post(move |uri: Uri, body: String| {
        let answered = if uri.query().is_some_and(|shown| shown != id) {
            Err(Status::aborted("Another trace is shown here now."))
        } else {
            answer(&run, &body)
        };
        std::future::ready(match answered {
            Ok(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
            Err(status) => error_response(&status),
        })
    })
}

fn to_json(value: &impl Serialize) -> Result<String, Status> {
    serde_json::to_string(value).map_err(|error| Status::internal(error.to_string()))
}

fn from_json<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T, Status> {
    serde_json::from_str(body).map_err(|error| Status::invalid_argument(error.to_string()))
}

fn no_such_cursor() -> Status {
    Status::out_of_range("the trace has no such cursor")
}

fn moment(run: &Run, body: &str) -> Result<String, Status> {
    let events = &run.events;
    let (count, chosen_time) = match from_json(body)? {
        Wanted::Count(count) => (count.min(events.len()), None),
        Wanted::Step { count, steps, pod } => (run.step(count, steps, pod), None),
        Wanted::Cursor(cursor) => (events.count_at(&cursor).ok_or_else(no_such_cursor)?, None),
        Wanted::Time(time) if time >= millis(run.end_time()) => {
            (events.len(), Some(run.end_time()))
        }
        Wanted::Time(time) => {
            let since = Duration::try_from_secs_f64(time / 1000.0).unwrap_or_default();
            let time = run.start_time().max(SystemTime::UNIX_EPOCH + since);
            (events.count_until(time), Some(time))
        }
    };
    let last = events.last_of(count);
    let last_time = last.as_ref().map_or(run.start_time(), |last| last.time);
    let time = chosen_time.unwrap_or(last_time);
    to_json(&Moment {
        time: millis(time),
        count,
        event: last.as_ref().map(|last| Json(&last.event)),
        pods: run.pods_at(count, time).iter().map(Json).collect(),
    })
}

fn egg(run: &Run, body: &str) -> Result<String, Status> {
    let EggRequest { pod, count } = from_json(body)?;
    let gone = || Status::data_loss("The server no longer had this egg (limits.egg-history).");
    let count = count.min(run.events.len());
    let egg = run.egg_at(pod, count).ok_or_else(gone)?;
    to_json(&Json(&egg))
}

fn events(run: &Run, body: &str) -> Result<String, Status> {
    let request: v1::ListEventsRequest = json::from_str(body).map_err(Status::invalid_argument)?;
    let size = crate::api::page_size(request.page_size);
    let page = run.list_events(&request, size).ok_or_else(no_such_cursor)?;
    to_json(&Json(&page))
}

fn missions(run: &Run, body: &str) -> Result<String, Status> {
    let request = json::from_str(body).map_err(Status::invalid_argument)?;
    let page = v1::ListMissionsResponse {
        dropped: run.manifest.dropped_missions,
        ..crate::api::missions::page(&run.missions, &request)
    };
    to_json(&Json(&page))
}
