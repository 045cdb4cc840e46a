//! Writing to one repository of a registry. Every step can be done twice.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Method, Response, StatusCode};

use super::request::{Call, MakeBody, Payload, header_text, redirect};
use super::retry::Retry;
use super::{Client, Fault};
use crate::location::Address;
use crate::progress::Task;

const DIGEST: HeaderName = HeaderName::from_static("docker-content-digest");

pub struct Repository<'a> {
    client: &'a Client,
    /// `.../v2/NAME`.
    pub address: Address,
}

/// A blob to send. `body` is called for each try.
pub struct Upload<'a> {
    pub digest: &'a str,
    pub size: u64,
    pub body: MakeBody<'a>,
    pub task: &'a Task,
    /// Whether a body has failed on its own side, so that another try is of no use.
    pub is_spoilt: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Repository<'a> {
    pub fn new(client: &'a Client, registry: &Address, name: &str) -> Self {
        Self { client, address: registry.in_registry(name) }
    }

    pub async fn has_blob(&self, digest: &str) -> Result<bool, Fault> {
        Ok(self.head(&format!("blobs/{digest}")).await?.is_some())
    }

    /// What the registry says that a tag or a digest is, if it has that.
    pub async fn digest_of(&self, manifest: &str) -> Result<Option<String>, Fault> {
        let found = self.head(&format!("manifests/{manifest}")).await?;
        Ok(found.map(|response| header_text(&response, DIGEST).unwrap_or_default().to_owned()))
    }

    /// Returns the digest that the registry has stored it under, if it tells.
    pub async fn put_manifest(
        &self,
        name: &str,
        media_type: &'static str,
        bytes: &Bytes,
    ) -> Result<Option<String>, Fault> {
        let (address, body) =
            (self.address.join(&format!("manifests/{name}")), || Body::from(bytes.clone()));
        let headers =
            HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(media_type))]);
        let call =
            Call { body: Some(&body), ..Call::new(Method::PUT, &address, headers, Payload::File) };
        let response = self.retrying(|| self.client.call(&call)).await?;
        match header_text(&response, DIGEST) {
            None if response.status() != StatusCode::CREATED => Err(Fault::Refused(
                "the server does not say that it has stored the manifest".to_owned(),
            )),
            digest => Ok(digest.map(str::to_owned)),
        }
    }

    /// If a `sibling` has the blob, the registry may take it from there, and nothing is sent.
    pub async fn put_blob(&self, upload: &Upload<'_>, sibling: Option<&Self>) -> Result<(), Fault> {
        let mut start = self.address.join("blobs/uploads/");
        if let Some(from) = sibling.and_then(|sibling| sibling.address.path().strip_prefix("/v2/"))
        {
            Arc::make_mut(&mut start.0)
                .query_pairs_mut()
                .extend_pairs([("mount", upload.digest), ("from", from)]);
        }
        let headers = |length: u64| {
            let sort = HeaderValue::from_static("application/octet-stream");
            HeaderMap::from_iter([
                (header::CONTENT_LENGTH, length.into()),
                (header::CONTENT_TYPE, sort),
            ])
        };
        self.retrying(|| async {
            let opened = self
                .client
                .call(&Call::new(Method::POST, &start, headers(0), Payload::File))
                .await?;
            if opened.status() == StatusCode::CREATED {
                return Ok(());
            }
            let place = header_text(&opened, header::LOCATION).ok_or_else(|| {
                Fault::Refused("the registry names no place to upload to".to_owned())
            })?;
            let mut place = redirect(&start, place)?;
            Arc::make_mut(&mut place.0).query_pairs_mut().append_pair("digest", upload.digest);
            let put = Call::new(Method::PUT, &place, headers(upload.size), Payload::File);
            let put =
                Call { chosen: &start, body: Some(upload.body), task: Some(upload.task), ..put };
            match self.client.call(&put).await {
                Err(_) if (upload.is_spoilt)() => Err(Fault::Changed),
                sent => sent.map(drop),
            }
        })
        .await
    }

    async fn head(&self, within: &str) -> Result<Option<Response>, Fault> {
        let address = self.address.join(within);
        let call = Call::new(Method::HEAD, &address, HeaderMap::new(), Payload::File);
        match self.retrying(|| self.client.call(&call)).await {
            Err(fault) if fault.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    async fn retrying<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T, Fault> {
        let (_connection, mut retry) =
            (self.client.connections.acquire().await, Retry::new(self.client, &self.address));
        loop {
            match step().await {
                Err(fault) => retry.after(fault, self.client, &self.address.to_string()).await?,
                done => return done,
            }
        }
    }
}
