//! Writing to one repository of a registry. Every step can be done twice.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Method, Response, StatusCode};
use serde_json::Value;

use super::request::{Call, MakeBody, Payload, header_text, redirect};
use super::retry::Retry;
use super::{Access, Client, Fault};
use crate::location::Address;
use crate::oci::MAX_MANIFEST;
use crate::progress::Task;

const DIGEST: HeaderName = HeaderName::from_static("docker-content-digest");

pub struct Repository<'a> {
    client: &'a Client,
    /// `.../v2/NAME`.
    pub address: Address,
    access: Access,
}

pub enum Tagged {
    Digest(String),
    /// Not every registry tells the digest, and not every proxy passes it on.
    Manifest(Vec<u8>),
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
    pub fn new(client: &'a Client, registry: &Address, name: &str, access: Access) -> Self {
        Self { client, address: registry.in_registry(name), access }
    }

    pub async fn has_blob(&self, digest: &str) -> Result<bool, Fault> {
        Ok(self.head(&format!("blobs/{digest}")).await?.is_some())
    }

    /// What `tag` stands for, if the registry has it.
    pub async fn tagged(&self, tag: &str) -> Result<Option<Tagged>, Fault> {
        let within = format!("manifests/{tag}");
        let found = match self.head(&within).await {
            // Artifactory answers so for a tag that it lacks, and a policy may for one it blocks.
            Err(fault)
                if fault.status() == Some(403)
                    && self.access == Access::Push
                    && !self.lists(tag).await? =>
            {
                None
            }
            found => found?,
        };
        let Some(found) = found else { return Ok(None) };
        Ok(Some(match header_text(&found, DIGEST) {
            Some(digest) => Tagged::Digest(digest.to_owned()),
            None => Tagged::Manifest(self.get(&within).await?),
        }))
    }

    /// A registry that refuses the list has no such repository, or else will refuse the writes too.
    async fn lists(&self, tag: &str) -> Result<bool, Fault> {
        match self.get("tags/list").await {
            Err(fault) if matches!(fault.status(), Some(400..=405)) => Ok(false),
            list => {
                let list: Value = serde_json::from_slice(&list?).unwrap_or_default();
                Ok(list["tags"].as_array().is_some_and(|tags| tags.contains(&tag.into())))
            }
        }
    }

    /// Returns the digest that the registry has stored it under, if it tells.
    pub async fn put_manifest(
        &self,
        name: &str,
        media_type: &'static str,
        bytes: &Bytes,
    ) -> Result<Option<String>, Fault> {
        let address = self.address.join(&format!("manifests/{name}"));
        let body = || Body::from(bytes.clone());
        let headers =
            HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(media_type))]);
        let call = Call { body: Some(&body), ..self.call(Method::PUT, &address, headers) };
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
        let start = self.address.join("blobs/uploads/");
        if let Some(from) = sibling.and_then(|sibling| sibling.address.path().strip_prefix("/v2/"))
        {
            let mut mount = start.clone();
            Arc::make_mut(&mut mount.0)
                .query_pairs_mut()
                .extend_pairs([("mount", upload.digest), ("from", from)]);
            match self.retrying(|| self.upload(&mount, upload)).await {
                // Some refuse a mount outright, where they should open an upload instead.
                Err(fault) if matches!(fault.status(), Some(400..500)) => {}
                done => return done,
            }
        }
        self.retrying(|| self.upload(&start, upload)).await
    }

    async fn upload(&self, start: &Address, upload: &Upload<'_>) -> Result<(), Fault> {
        let headers = |length: u64| {
            let sort = HeaderValue::from_static("application/octet-stream");
            HeaderMap::from_iter([
                (header::CONTENT_LENGTH, length.into()),
                (header::CONTENT_TYPE, sort),
            ])
        };
        let opened = self.client.call(&self.call(Method::POST, start, headers(0))).await?;
        if opened.status() == StatusCode::CREATED {
            return Ok(());
        }
        let place = header_text(&opened, header::LOCATION)
            .ok_or_else(|| Fault::Refused("the registry names no place to upload to".to_owned()))?;
        let mut place = redirect(start, place)?;
        Arc::make_mut(&mut place.0).query_pairs_mut().append_pair("digest", upload.digest);
        let put = self.call(Method::PUT, &place, headers(upload.size));
        let put = Call { chosen: start, body: Some(upload.body), task: Some(upload.task), ..put };
        match self.client.call(&put).await {
            Err(_) if (upload.is_spoilt)() => Err(Fault::Changed),
            sent => sent.map(drop),
        }
    }

    fn call<'c>(&self, method: Method, address: &'c Address, headers: HeaderMap) -> Call<'c> {
        Call { access: self.access, ..Call::new(method, address, headers, Payload::File) }
    }

    async fn head(&self, within: &str) -> Result<Option<Response>, Fault> {
        let address = self.address.join(within);
        let call = self.call(Method::HEAD, &address, HeaderMap::new());
        match self.retrying(|| self.client.call(&call)).await {
            Err(fault) if fault.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    async fn get(&self, within: &str) -> Result<Vec<u8>, Fault> {
        let address = self.address.join(within);
        let call = self.call(Method::GET, &address, HeaderMap::new());
        let get =
            || async { self.client.whole_body(self.client.call(&call).await?, MAX_MANIFEST).await };
        self.retrying(get).await
    }

    async fn retrying<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T, Fault> {
        let _connection = self.client.connections.acquire().await;
        let mut retry = Retry::new(self.client, &self.address);
        loop {
            match step().await {
                Err(fault) => retry.after(fault, self.client, &self.address.to_string()).await?,
                done => return done,
            }
        }
    }
}
