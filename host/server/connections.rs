//! Accepts connections, and lets them finish. `axum::serve` would wait for ever for a request that never comes.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1::Builder;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::sleep;

use super::socket::Socket;

/// Accepting fails while the process has no file descriptor to spare, which lasts until a connection ends.
const RETRY: Duration = Duration::from_millis(50);

/// The connections that are open. Each holds a receiver.
pub(super) struct Connections(watch::Sender<()>);

/// Serves each connection that comes before `stop`.
pub(super) async fn accept(listener: TcpListener, routes: Router, timeout: Duration, stop: impl Future) -> Connections {
    let (open, mut stop) = (watch::Sender::new(()), pin!(stop));
    loop {
        tokio::select! {
            _ = &mut stop => return Connections(open),
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::spawn(serve(stream, routes.clone(), timeout, open.subscribe()))),
                Err(_) => sleep(RETRY).await,
            },
        }
    }
}

impl Connections {
    /// Closes the idle ones, and waits for the others' replies.
    pub async fn finish(self) {
        self.0.send_replace(());
        self.0.closed().await;
    }
}

/// An error here is the client's, and ends only its connection. That drops its reply, which cancels its sequences.
async fn serve(stream: TcpStream, routes: Router, timeout: Duration, mut finishing: watch::Receiver<()>) {
    let Ok(socket) = Socket::new(stream, timeout) else { return };
    let mut http = Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeout);
    let mut connection = pin!(http.serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes)));
    tokio::select! {
        _ = &mut connection => return,
        _ = finishing.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
