//! A whole text file that holds digests, fetched into memory.

use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap, HeaderValue};

use super::client::{Payload, header_text, is_framed};
use super::retry::Retry;
use super::{Client, Fault};
use crate::location::Address;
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
        let mut response = self.get(address, headers, Payload::Digests).await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED if etag.is_some() => return Ok(None),
            status => return Err(Fault::Status { code: status.as_u16(), retry_after: None }),
        }
        Fault::check_size(response.content_length().unwrap_or(0), MAX_TEXT)?;
        let etag = header_text(&response, header::ETAG).map(str::to_owned);
        let (mut body, is_surely_whole) = (Vec::new(), is_framed(&response));
        while let Some(chunk) = self.unless_stalled(response.chunk()).await? {
            body.extend_from_slice(&chunk);
            Fault::check_size(body.len() as u64, MAX_TEXT)?;
        }
        Ok(Some(Document { body, etag, is_surely_whole }))
    }
}
