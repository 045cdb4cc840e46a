//! From a request to a file, or a range of one.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::http::response::Builder;
use hyper::{Method, Request, Response, StatusCode, header};
use percent_encoding::percent_decode_str;
use tokio::sync::Semaphore;

use super::view::{ServedFile, ServedMirror, View};
use crate::buffer::Buffers;
use crate::concurrent::blocking;
use crate::progress::Level;
use crate::{os, store};

type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;

/// Each takes a thread, so their number must not grow with the clients.
static READS: Semaphore = Semaphore::const_new(16);

/// `activity` counts up for as long as the client takes what it asked for.
pub(super) async fn reply(
    mirror: &ServedMirror,
    request: &Request<()>,
    activity: Arc<AtomicU64>,
) -> Reply {
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let steps: Vec<_> = path.split('/').filter(|step| !step.is_empty()).collect();
    let reply = Response::builder().header("docker-distribution-api-version", "registry/2.0");
    let turn = READS.acquire().await;
    let found = match &steps[..] {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            return refusal(
                reply.header(header::ALLOW, "GET, HEAD"),
                StatusCode::METHOD_NOT_ALLOWED,
                "UNSUPPORTED",
                "this mirror is read-only",
            );
        }
        ["v2"] => return json(reply, "{}".to_owned()),
        ["v2", name @ .., "tags", "list"] => {
            return tags(&*mirror.view().await, name, request, reply);
        }
        ["v2", rest @ ..] => {
            let registry = parameter(request, "ns").filter(|registry| {
                request.headers().get(header::HOST).is_none_or(|host| host != &**registry)
            });
            mirror.view().await.in_registry(&mirror.root, rest, registry.as_deref())
        }
        _ => mirror.view().await.file(&mirror.root, &steps),
    };
    let code = if steps.iter().rev().nth(1) == Some(&"blobs") {
        "BLOB_UNKNOWN"
    } else {
        "MANIFEST_UNKNOWN"
    };
    let not_found = |reply| refusal(reply, StatusCode::NOT_FOUND, code, "it is not in this mirror");
    let Some(ServedFile { path, media_type, digest }) = found else { return not_found(reply) };
    let root = mirror.root.clone();
    let opened = blocking(move || store::open_within(&root, &path)).await;
    drop(turn);
    match opened {
        Ok(None) => not_found(reply),
        Ok(Some((file, size))) => {
            let reply = digest.iter().fold(reply, |reply, digest| {
                reply.header("docker-content-digest", digest.tagged())
            });
            send(
                mirror,
                request,
                reply.header(header::CONTENT_TYPE, media_type),
                file,
                size,
                activity,
            )
        }
        Err(cause) => {
            mirror.checker.client.progress.say(Level::Warning, cause.in_full());
            refusal(reply, StatusCode::INTERNAL_SERVER_ERROR, "UNKNOWN", "it cannot be read")
        }
    }
}

fn parameter<'a>(request: &'a Request<()>, name: &str) -> Option<Cow<'a, str>> {
    let mut query = url::form_urlencoded::parse(request.uri().query()?.as_bytes());
    query.find(|(key, _)| key == name).map(|(_, value)| value)
}

/// No pull needs this, but `skopeo inspect` does.
fn tags(view: &View, name: &[&str], request: &Request<()>, reply: Builder) -> Reply {
    let all = view.tags(name);
    if all.is_empty() {
        return refusal(reply, StatusCode::NOT_FOUND, "NAME_UNKNOWN", "it is not in this mirror");
    }
    let last = parameter(request, "last").unwrap_or_default();
    let most = parameter(request, "n").and_then(|n| n.parse().ok()).unwrap_or(usize::MAX);
    let page: Vec<_> = all.into_iter().filter(|tag| **tag > *last).take(most).collect();
    json(reply, serde_json::json!({ "name": name.join("/"), "tags": page }).to_string())
}

fn send(
    mirror: &ServedMirror,
    request: &Request<()>,
    mut reply: Builder,
    file: File,
    size: u64,
    activity: Arc<AtomicU64>,
) -> Reply {
    // We give no validators, so none in If-Range is ours. Several ranges get the whole file.
    let asked = request
        .headers()
        .get(header::RANGE)
        .filter(|_| !request.headers().contains_key(header::IF_RANGE));
    let asked = asked
        .and_then(|range| http_range_header::parse_range_header(range.to_str().ok()?).ok())
        .filter(|ranges| ranges.len() == 1);
    let (start, end) =
        match asked.map(|ranges| ranges.validate(size)).as_ref().map(|ranges| ranges.as_deref()) {
            Some(Ok([range])) => {
                reply = reply.status(StatusCode::PARTIAL_CONTENT).header(
                    header::CONTENT_RANGE,
                    format!("bytes {}-{}/{size}", range.start(), range.end()),
                );
                (*range.start(), range.end() + 1)
            }
            Some(Err(_)) if size > 0 => {
                let reply = reply
                    .status(StatusCode::RANGE_NOT_SATISFIABLE)
                    .header(header::CONTENT_RANGE, format!("bytes */{size}"));
                return finish(reply, Full::default().map_err(io::Error::other).boxed_unsync());
            }
            _ => (0, size),
        };
    let buffers = mirror.checker.client.buffers.clone();
    let chunks = stream::try_unfold((file, start), move |(file, offset)| {
        activity.fetch_add(1, Ordering::Relaxed);
        next_chunk(buffers.clone(), file, offset, end)
    });
    finish(
        reply.header(header::ACCEPT_RANGES, "bytes").header(header::CONTENT_LENGTH, end - start),
        StreamBody::new(chunks).boxed_unsync(),
    )
}

/// What is in memory is read on this thread, which spares a hand-over and keeps the cache warm.
async fn next_chunk(
    buffers: Buffers,
    mut file: File,
    offset: u64,
    end: u64,
) -> io::Result<Option<(Frame<Bytes>, (File, u64))>> {
    let step = move |chunk: Bytes, file| (offset + chunk.len() as u64, file, chunk);
    let cached = buffers.read(&mut os::in_page_cache(&file, offset).take(end - offset), 0);
    let next = match cached {
        Ok(Some(chunk)) => Some(step(chunk, file)),
        _ if offset == end => None,
        _ => {
            let _turn = READS.acquire().await;
            let read = blocking(move || {
                file.seek(SeekFrom::Start(offset))?;
                buffers
                    .read(&mut (&file).take(end - offset), 0)
                    .map(|chunk| chunk.map(|chunk| step(chunk, file)))
            });
            read.await?
        }
    };
    Ok(next.map(|(offset, file, chunk)| (Frame::data(chunk), (file, offset))))
}

fn refusal(reply: Builder, status: StatusCode, code: &str, message: &str) -> Reply {
    json(
        reply.status(status),
        serde_json::json!({ "errors": [{ "code": code, "message": message }] }).to_string(),
    )
}

fn json(reply: Builder, text: String) -> Reply {
    finish(
        reply.header(header::CONTENT_TYPE, "application/json"),
        Full::from(text).map_err(io::Error::other).boxed_unsync(),
    )
}

fn finish(reply: Builder, body: UnsyncBoxBody<Bytes, io::Error>) -> Reply {
    reply.body(body).expect("every header is our own")
}
