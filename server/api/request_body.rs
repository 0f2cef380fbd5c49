//! A request body that times out if it stalls, and is drained if it is left unread.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use bytes::Bytes;
use http::{Request, Version};
use http_body::{Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Sleep, sleep, timeout_at};

/// At most this many unread bytes are drained. A longer body closes its HTTP/1 connection or HTTP/2
/// stream.
const MAX_UNREAD: usize = 64 << 10;

pub(super) fn with_timeout(request: Request<Incoming>, timeout: Duration) -> Request<Body> {
    let has_pings = request.version() == Version::HTTP_2;
    request.map(|body| {
        Body::new(TimeoutBody {
            body: Body::new(body),
            deadline: Box::pin(sleep(timeout)),
            has_pings,
        })
    })
}

struct TimeoutBody {
    body: Body,
    deadline: Pin<Box<Sleep>>,
    /// HTTP/2 pings detect a dead peer, so its body needs no deadline and may be a long stream.
    has_pings: bool,
}

impl HttpBody for TimeoutBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        if frame.is_pending() && !self.has_pings && self.deadline.as_mut().poll(cx).is_ready() {
            let cause = "its body did not come in time (limits.stalled-upload-timeout)";
            return Poll::Ready(Some(Err(io::Error::other(cause))));
        }
        frame.map_err(io::Error::other)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// An error may be sent before the body has arrived. If the body stayed unread, hyper would close
/// an HTTP/1 connection at once, and h2 an HTTP/2 one after some 2,000 small frames.
impl Drop for TimeoutBody {
    fn drop(&mut self) {
        if !self.body.is_end_stream() && self.body.size_hint().lower() <= MAX_UNREAD as u64 {
            let rest = to_bytes(std::mem::take(&mut self.body), MAX_UNREAD);
            tokio::spawn(timeout_at(self.deadline.deadline(), rest));
        }
    }
}
