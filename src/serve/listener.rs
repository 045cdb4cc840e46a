//! Taking connections, and ending them.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::sign::SingleCertAndKey;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::reply::reply;
use super::view::ServedMirror;
use crate::cause::{Cause, Result};
use crate::check::Checker;
use crate::concurrent::blocking;
use crate::oci::Reference;
use crate::progress::Level;
use crate::transfer::identity_in;

/// Further clients wait their turn.
const MAX_CLIENTS: u64 = 1024;
/// For a handshake, and for a request to begin and end.
const REQUEST_WAIT: Duration = Duration::from_secs(30);
/// For a client to take any more of its reply.
const READER_WAIT: Duration = Duration::from_secs(600);
/// For the replies that are under way at the end.
const LAST_WAIT: Duration = Duration::from_secs(5);
/// For a request's head. With one chunk of a file, it is all the memory that a slow client holds.
const BUFFER: usize = 16 << 10;

/// How [`Kubesum::serve`](crate::Kubesum::serve) is to listen. Start from the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServeOptions {
    /// The default is 127.0.0.1:8080. Port 0 is any that is free.
    pub listen: SocketAddr,
    /// The PEM files of a certificate and of its key, for HTTPS.
    pub tls: Option<(PathBuf, PathBuf)>,
}

impl Default for ServeOptions {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8080).into(), tls: None }
    }
}

/// A mirror with a port of its own. It answers once it [runs](Self::run).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    mirror: Arc<ServedMirror>,
}

impl Server {
    pub(crate) async fn bind(
        root: &Path,
        options: &ServeOptions,
        checker: Arc<Checker>,
    ) -> Result<Self> {
        let (mirror, files) =
            (Arc::new(ServedMirror::open(root, checker).await?), options.tls.clone());
        let identity = blocking(move || {
            files.map(|(certificate, key)| identity_in(&certificate, &key)).transpose()
        })
        .await?;
        let tls = identity.map(|identity| {
            let builder =
                ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
            let builder = builder
                .with_safe_default_protocol_versions()
                .expect("the provider has the default versions");
            Arc::new(
                builder
                    .with_no_client_auth()
                    .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            )
            .into()
        });
        let listen = || {
            let socket =
                if options.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(options.listen)?;
            Ok((socket.local_addr()?, socket.listen(MAX_CLIENTS as u32)?))
        };
        let (address, listener) = listen()
            .map_err(|error| Cause::Listen { address: options.listen, source: Arc::new(error) })?;
        Ok(Self { listener, address, tls, mirror })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The images that it has now.
    pub async fn images(&self) -> Vec<Reference> {
        self.mirror.view().await.images.iter().map(|image| image.reference.clone()).collect()
    }

    /// Serves until `stop` is ready, and then gives the replies that are under way five seconds.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        // Each client has a socket and a file.
        let most = (crate::os::open_file_limit().saturating_sub(32) / 2).clamp(1, MAX_CLIENTS);
        let (places, mut stop) = (Arc::new(Semaphore::new(most as usize)), std::pin::pin!(stop));
        let (ending, mut clients) = (GracefulShutdown::new(), JoinSet::new());
        loop {
            let next =
                async { (places.clone().acquire_owned().await, self.listener.accept().await) };
            let (place, accepted) = tokio::select! {
                next = next => next,
                () = &mut stop => break,
            };
            while clients.try_join_next().is_some() {}
            let Ok((stream, _)) = accepted else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let (tls, mirror, watcher) = (self.tls.clone(), self.mirror.clone(), ending.watcher());
            clients.spawn(async move {
                let _place = place;
                let Some(tls) = tls else { return converse(stream, mirror, watcher).await };
                if let Ok(Ok(stream)) = timeout(REQUEST_WAIT, tls.accept(stream)).await {
                    converse(stream, mirror, watcher).await;
                }
            });
        }
        drop(self.listener);
        let _ = timeout(LAST_WAIT, ending.shutdown()).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    mirror: Arc<ServedMirror>,
    watcher: Watcher,
) {
    let activity = Arc::new(AtomicU64::new(0));
    let counter = activity.clone();
    let service = service_fn(move |request: hyper::Request<_>| {
        let (mirror, counter, request) = (mirror.clone(), counter.clone(), request.map(drop));
        async move {
            counter.fetch_add(1, Ordering::Relaxed);
            let reply = reply(&mirror, &request, counter).await;
            let line = format!("{} {}: {}", request.method(), request.uri().path(), reply.status());
            mirror.checker.client.progress.say(Level::Detail, line);
            Ok::<_, Infallible>(reply)
        }
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_WAIT)
        .max_buf_size(BUFFER)
        .writev(true);
    let mut connection =
        std::pin::pin!(watcher.watch(builder.serve_connection(TokioIo::new(stream), service)));
    let mut before = 0;
    while timeout(READER_WAIT, &mut connection).await.is_err() {
        if std::mem::replace(&mut before, activity.load(Ordering::Relaxed)) == before {
            break;
        }
    }
}
