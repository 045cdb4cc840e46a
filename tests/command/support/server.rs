//! An HTTP server that serves a folder and can be told to misbehave. It is a proxy too, for
//! made-up `.test` hosts on loopback.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant, SystemTime};

use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};

#[derive(Clone, Debug)]
pub struct Request {
    #[cfg_attr(not(unix), expect(dead_code, reason = "only the tests of images ask"))]
    pub method: String,
    pub body: Vec<u8>,
    /// As sent, with its query.
    pub target: String,
    pub path: String,
    pub headers: HashMap<String, String>,
    /// How many requests for this path came before.
    pub nth: usize,
    /// Requests being answered, with this one.
    pub at_once: usize,
    pub connection: usize,
    pub time: Instant,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The first and last byte.
    pub fn range(&self) -> Option<(usize, usize)> {
        let (first, last) = self.header("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some((first.parse().unwrap(), last.parse().unwrap_or(usize::MAX)))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Framing {
    #[default]
    Length,
    Chunked,
    Close,
}

#[derive(Clone, Default)]
pub struct Reply {
    /// With 0, nothing at all is sent.
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    pub framing: Framing,
    /// Sends only this much of the body.
    pub cut: Option<usize>,
    /// After a cut, keeps the connection open and silent.
    pub stall: bool,
    /// Sends this many bytes at a time, with this pause.
    pub pace: Option<(usize, Duration)>,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn whole(body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::status(200) }
    }

    pub fn part(file: &[u8], first: usize, last: usize) -> Self {
        if first >= file.len() {
            return Self::status(416);
        }
        let last = last.min(file.len() - 1);
        let range = format!("bytes {first}-{last}/{}", file.len());
        Self { body: file[first..=last].to_vec(), ..Self::status(206) }.with("Content-Range", range)
    }

    /// What a good server answers.
    pub fn to(request: &Request, file: &[u8]) -> Self {
        request
            .range()
            .map_or_else(|| Self::whole(file), |(first, last)| Self::part(file, first, last))
    }

    pub fn redirect(target: impl Into<String>) -> Self {
        Self::status(302).with("Location", target)
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn cut(self, bytes: usize) -> Self {
        Self { cut: Some(bytes), ..self }
    }

    pub fn stall_after(self, bytes: usize) -> Self {
        Self { stall: true, ..self.cut(bytes) }
    }

    pub fn framed(self, framing: Framing) -> Self {
        Self { framing, ..self }
    }

    pub fn paced(self, bytes: usize, milliseconds: u64) -> Self {
        Self { pace: Some((bytes, Duration::from_millis(milliseconds))), ..self }
    }
}

/// A server's certificate from yesterday to tomorrow. macOS refuses long-lived ones, and any
/// without this usage.
pub fn short_lived(names: &[&str]) -> CertificateParams {
    let mut params =
        CertificateParams::new(Vec::from_iter(names.iter().map(|name| name.to_string()))).unwrap();
    let (now, day) = (SystemTime::now(), Duration::from_secs(86_400));
    (params.not_before, params.not_after) = ((now - day).into(), (now + day).into());
    params.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    params
}

pub fn self_signed(params: CertificateParams) -> rcgen::CertifiedKey<KeyPair> {
    let signing_key = KeyPair::generate().unwrap();
    rcgen::CertifiedKey { cert: params.self_signed(&signing_key).unwrap(), signing_key }
}

type Handler = dyn Fn(&Request, Reply) -> Reply + Send + Sync;

pub struct Server {
    pub url: String,
    pub port: u16,
    state: Arc<State>,
}

struct State {
    root: PathBuf,
    handler: Mutex<Arc<Handler>>,
    log: Mutex<Vec<Request>>,
    at_once: AtomicUsize,
    sent: AtomicUsize,
}

impl Server {
    pub fn start(root: &Path) -> Self {
        Self::listen(root, None)
    }

    /// Also returns the PEM certificate that a client must trust.
    pub fn start_tls(root: &Path) -> (Self, String) {
        let made = self_signed(short_lived(&["127.0.0.1", "origin.test"]));
        let certificate = made.cert.pem();
        (Self::start_with(root, &certificate, &made.signing_key.serialize_pem(), None), certificate)
    }

    /// All in PEM. The key need not fit. With `client`, every client must show that certificate.
    pub fn start_with(root: &Path, certificate: &str, key: &str, client: Option<&str>) -> Self {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let key = provider
            .key_provider
            .load_private_key(PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap());
        let own = SingleCertAndKey::from(CertifiedKey::new(vec![der(certificate)], key.unwrap()));
        let clients = client.map_or(WebPkiClientVerifier::no_client_auth(), |pem| {
            let mut roots = rustls::RootCertStore::empty();
            roots.add(der(pem)).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .unwrap()
        });
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap();
        Self::listen(
            root,
            Some(Arc::new(
                config.with_client_cert_verifier(clients).with_cert_resolver(Arc::new(own)),
            )),
        )
    }

    fn listen(root: &Path, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(State {
            root: root.to_owned(),
            handler: Mutex::new(Arc::new(|_, reply| reply)),
            log: Mutex::default(),
            at_once: AtomicUsize::new(0),
            sent: AtomicUsize::new(0),
        });
        let (url, weak) = (
            format!("http{}://127.0.0.1:{port}", if tls.is_some() { "s" } else { "" }),
            Arc::downgrade(&state),
        );
        spawn(move || {
            for (number, socket) in listener.incoming().flatten().enumerate() {
                let (Some(state), tls) = (weak.upgrade(), tls.clone()) else { return };
                let _ = socket.set_nodelay(true);
                spawn(move || {
                    let raw = socket.try_clone()?;
                    match tls.map(|config| rustls::ServerConnection::new(config).unwrap()) {
                        Some(session) => {
                            state.serve(rustls::StreamOwned::new(session, socket), raw, number)
                        }
                        None => state.serve(socket, raw, number),
                    }
                });
            }
        });
        Self { url, port, state }
    }

    /// `handler` gets the right reply, and returns the one to send. The counts start again.
    pub fn behave(&self, handler: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static) {
        *self.state.handler.lock().unwrap() = Arc::new(handler);
        self.state.log.lock().unwrap().clear();
        self.state.sent.store(0, SeqCst);
    }

    pub fn behave_well(&self) {
        self.behave(|_, reply| reply);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.log.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.path).collect()
    }

    pub fn bytes_sent(&self) -> usize {
        self.state.sent.load(SeqCst)
    }
}

impl Drop for Server {
    /// Wakes the listening thread, so that it sees that its time is up.
    fn drop(&mut self) {
        let address = ("127.0.0.1", self.port);
        spawn(move || (sleep(Duration::from_millis(50)), TcpStream::connect(address)));
    }
}

impl State {
    fn serve(
        &self,
        stream: impl Read + Write,
        raw: TcpStream,
        connection: usize,
    ) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let lines: Vec<_> = (&mut stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let Some(first) = lines.first() else { return Ok(()) };
            let mut request = self.record(&lines, connection);
            let length =
                request.header("content-length").map_or(0, |length| length.parse().unwrap());
            (&mut stream).take(length).read_to_end(&mut request.body)?;
            let normal = match first.split(' ').next() {
                Some("GET") => self.file(&request),
                Some("CONNECT") => Reply::status(200),
                _ => Reply::status(405),
            };
            let handler = self.handler.lock().unwrap().clone();
            let reply = handler(&request, normal);
            if first.starts_with("CONNECT") && reply.status == 200 {
                return tunnel(&request.target, raw);
            }
            let sent = self.send(&reply, stream.get_mut());
            if reply.stall {
                let _ = stream.read(&mut [0]);
            }
            sent?;
            if reply.status == 0
                || reply.cut.is_some_and(|cut| cut < reply.body.len())
                || reply.framing == Framing::Close
            {
                return Ok(());
            }
        }
    }

    fn record(&self, lines: &[String], connection: usize) -> Request {
        let target = lines[0].split(' ').nth(1).unwrap_or_default().to_owned();
        let path = target
            .strip_prefix("http://")
            .and_then(|rest| Some(&rest[rest.find('/')?..]))
            .unwrap_or(&target);
        let path = path.split('?').next().unwrap().to_owned();
        let headers = lines[1..].iter().filter_map(|line| line.split_once(": "));
        let headers =
            headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut log = self.log.lock().unwrap();
        let nth = log.iter().filter(|earlier| earlier.path == path).count();
        let at_once = self.at_once.fetch_add(1, SeqCst) + 1;
        let (method, body) = (lines[0].split(' ').next().unwrap().to_owned(), Vec::new());
        log.push(Request {
            method,
            body,
            target,
            path,
            headers,
            nth,
            at_once,
            connection,
            time: Instant::now(),
        });
        log.last().unwrap().clone()
    }

    fn file(&self, request: &Request) -> Reply {
        let Ok(file) = std::fs::read(self.root.join(request.path.trim_start_matches('/'))) else {
            return Reply {
                status: 404,
                ..Reply::whole("<?xml version='1.0'?><Error>NoSuchKey</Error>")
            };
        };
        let etag = format!("\"{}\"", file.len());
        let is_known = request.header("if-none-match") == Some(&etag);
        if is_known { Reply::status(304) } else { Reply::to(request, &file).with("ETag", etag) }
    }

    /// The request stops counting as being answered before the client can know that it is.
    fn send(&self, reply: &Reply, stream: &mut impl Write) -> io::Result<()> {
        let mut head = format!("HTTP/1.1 {} Whatever\r\n", reply.status);
        reply.headers.iter().for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
        head += &match reply.framing {
            Framing::Length => format!("Content-Length: {}\r\n\r\n", reply.body.len()),
            Framing::Chunked => "Transfer-Encoding: chunked\r\n\r\n".to_owned(),
            Framing::Close => "Connection: close\r\n\r\n".to_owned(),
        };
        let body = &reply.body[..reply.cut.unwrap_or(usize::MAX).min(reply.body.len())];
        let (step, pause) = reply.pace.unwrap_or((1 << 16, Duration::ZERO));
        let mut pieces = vec![if reply.status == 0 { Vec::new() } else { head.into_bytes() }];
        pieces.extend(body.chunks(step).map(|piece| match reply.framing {
            Framing::Chunked => {
                [format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat()
            }
            _ => piece.to_vec(),
        }));
        if reply.framing == Framing::Chunked && body.len() == reply.body.len() {
            pieces.push(b"0\r\n\r\n".to_vec());
        }
        let mut write = |piece: &Vec<u8>| {
            self.sent.fetch_add(piece.len(), SeqCst);
            stream.write_all(piece).and_then(|()| stream.flush())
        };
        let (last, earlier) = pieces.split_last().unwrap();
        let written = earlier.iter().try_for_each(|piece| write(piece).map(|()| sleep(pause)));
        self.at_once.fetch_sub(1, SeqCst);
        written.and_then(|()| write(last))
    }
}

fn tunnel(target: &str, mut client: TcpStream) -> io::Result<()> {
    let Some((_, port)) = target.split_once(".test:") else {
        return client.write_all(b"HTTP/1.1 403 Only made-up hosts\r\n\r\n");
    };
    let mut origin = TcpStream::connect(format!("127.0.0.1:{port}"))?;
    client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
    let (mut from_client, mut to_origin) = (client.try_clone()?, origin.try_clone()?);
    spawn(move || {
        (io::copy(&mut from_client, &mut to_origin), to_origin.shutdown(std::net::Shutdown::Both))
    });
    io::copy(&mut origin, &mut client).map(drop)
}
