//! The TCP connection to a server whose name may have several addresses.

use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::io::BufWriter;
use tokio::net::TcpStream;
use tower::util::BoxService;
use tower::{BoxError, ServiceExt};

pub fn new(timeout: Duration) -> BoxService<Uri, TokioIo<BufWriter<TcpStream>>, BoxError> {
    // The buffer joins HTTP/2's preface to what follows it, so that a server is woken once less.
    // Across many servers, waking them is most of a command's time.
    let buffered = |stream: TokioIo<TcpStream>| {
        TokioIo::new(BufWriter::with_capacity(1024, stream.into_inner()))
    };
    let connector = configured(HttpConnector::new(), timeout);
    connector
        .map_response(buffered)
        .map_err(BoxError::from)
        .boxed()
}

/// Configures the connector, which races IPv6 against IPv4 and divides the timeout among the
/// addresses of each.
fn configured<R>(mut connector: HttpConnector<R>, timeout: Duration) -> HttpConnector<R> {
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(timeout));
    connector
}

// Linux ignores a connect while the listener's backlog is full.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::SocketAddr;

    use socket2::{Domain, Socket, Type};

    use super::*;

    #[tokio::test]
    async fn a_silent_address_does_not_hide_the_next() {
        let silent = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        silent
            .bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())
            .unwrap();
        silent.listen(0).unwrap();
        let first = silent.local_addr().unwrap().as_socket().unwrap();
        let _backlog = TcpStream::connect(first).await.unwrap();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let second = listener.local_addr().unwrap();

        let resolver = tower::service_fn(move |_| {
            std::future::ready(std::io::Result::Ok([first, second].into_iter()))
        });
        let timeout = Duration::from_secs(4);
        let connector = configured(HttpConnector::new_with_resolver(resolver), timeout);
        let connect = connector.oneshot(Uri::from_static("https://bay"));
        let stream = tokio::time::timeout(timeout, connect).await.unwrap();
        assert_eq!(stream.unwrap().inner().peer_addr().unwrap(), second);
    }
}
