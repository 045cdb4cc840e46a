//! A whole text file that holds digests, fetched into memory.

use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap, HeaderValue};

use super::request::{Payload, header_text, is_framed};
use super::retry::Retry;
use super::{Client, Fault};
use crate::location::Address;
use crate::oci::MAX_MANIFEST;
use crate::store::MAX_TEXT;

pub struct Document {
    pub body: Vec<u8>,
    pub etag: Option<String>,
    /// Without a length or chunks, a dropped connection looks like the end.
    pub is_surely_whole: bool,
}

impl Client {
    /// `None` if the server's copy still has `etag`.
    pub async fn document(
        &self,
        address: &Address,
        etag: Option<&str>,
    ) -> Result<Option<Document>, Fault> {
        let mut retry = Retry::new(self, address);
        loop {
            match self.try_document(address, etag).await {
                Ok(document) => return Ok(document),
                Err(fault) => retry.after(fault, self, &address.to_string()).await?,
            }
        }
    }

    /// Never resumes: no digest would tell if the halves came from two editions.
    async fn try_document(
        &self,
        address: &Address,
        etag: Option<&str>,
    ) -> Result<Option<Document>, Fault> {
        let _connection = self.connections.acquire().await;
        let condition = etag.and_then(|etag| HeaderValue::from_str(etag).ok());
        let headers: HeaderMap =
            condition.map(|etag| (header::IF_NONE_MATCH, etag)).into_iter().collect();
        let response = self.get(address, headers, Payload::Digests).await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED if etag.is_some() => return Ok(None),
            status => return Err(Fault::Status { code: status.as_u16(), retry_after: None }),
        }
        let etag = header_text(&response, header::ETAG).map(str::to_owned);
        let limit = if address.is_manifest() { MAX_MANIFEST } else { MAX_TEXT };
        let is_surely_whole = is_framed(&response);
        Ok(Some(Document { body: self.whole_body(response, limit).await?, etag, is_surely_whole }))
    }
}
