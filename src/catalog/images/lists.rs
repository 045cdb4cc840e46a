//! The files through which images reach Kubernetes' registry, and which so say what each tag is.

use std::collections::HashMap;

use yaml_rust2::parser::{Event, Parser};

use crate::catalog::{DigestSource, Digests, document};
use crate::cause::{Cause, Result};
use crate::concurrent::{blocking, each};
use crate::hash::Digest;
use crate::location::Location;
use crate::oci::Reference;
use crate::text;
use crate::transfer::Client;

const UPSTREAM: &str =
    "https://raw.githubusercontent.com/kubernetes/k8s.io/main/registry.k8s.io/images";
const PROJECTS: [&str; 3] = ["kubernetes", "etcd", "coredns"];
/// The largest real one has 1.4 MB.
const MAX_LIST: u64 = 16 << 20;

/// A name, a tag and its digest.
type ListedTag = (String, String, Digest);

pub struct ImageLists {
    /// What messages call them.
    pub name: String,
    digests: HashMap<(String, String), Vec<Digest>>,
}

impl ImageLists {
    pub async fn load(digests: &Digests, client: &Client) -> Result<Self> {
        let usual = |project| {
            format!("{UPSTREAM}/k8s-staging-{project}/images.yaml").parse().map(Location::Url)
        };
        let (name, locations) = match (&digests.images[..], &digests.source, &digests.upstream) {
            ([], DigestSource::Upstream, None) => (
                "Kubernetes' lists of images".to_owned(),
                PROJECTS.map(usual).into_iter().collect::<Result<_, _>>()?,
            ),
            ([], ..) => return Err(Cause::NoImageDigests),
            (named, ..) => (text::list(named), named.to_vec()),
        };
        let mut lists = Self { name, digests: HashMap::new() };
        for rows in each(PROJECTS.len(), locations, |location| read(location, client)).await {
            for (name, tag, digest) in rows? {
                let known = lists.digests.entry((name, tag)).or_default();
                // Two are enough to refuse the tag.
                if known.len() < 2 && !known.contains(&digest) {
                    known.push(digest);
                }
            }
        }
        Ok(lists)
    }

    pub fn digest(&self, image: &Reference) -> Result<Option<Digest>> {
        let found = image
            .names()
            .filter_map(|name| self.digests.get(&(name.to_owned(), image.tag().to_owned())));
        let mut found = found.flatten().copied();
        let first = found.next();
        match first.zip(found.find(|other| Some(*other) != first)) {
            Some(both) => Err(Cause::TwoImageDigests {
                image: image.clone(),
                lists: self.name.clone(),
                both: Box::new(both),
            }),
            None => Ok(first),
        }
    }
}

async fn read(location: Location, client: &Client) -> Result<Vec<ListedTag>> {
    let name = location.to_string();
    let failed = |address, source| Cause::ImageDigests { address, source };
    let bytes = document::read(&location, client, failed).await?;
    if bytes.len() as u64 > MAX_LIST {
        return Err(Cause::TooLarge { name, limit: MAX_LIST });
    }
    blocking(move || {
        parse(&text::decode(&bytes)).map_err(|fault| Cause::MalformedImageList { name, fault })
    })
    .await
}

/// Reads `- name: NAME` with `dmap: {DIGEST: [TAG, ...]}`. As events, a tag such as 3.10 stays
/// text, a digest may occur twice, and no alias is expanded.
pub fn parse(text: &str) -> Result<Vec<ListedTag>, String> {
    let (mut parser, mut depth, mut rows) = (Parser::new_from_str(text), 0_usize, Vec::new());
    let (mut key, mut name, mut digest, mut tags) = (None::<String>, None, None, Vec::new());
    loop {
        let (event, at) = parser.next_token().map_err(|error| error.to_string())?;
        let is_in_dmap = key.as_deref() == Some("dmap");
        match (event, depth) {
            (Event::StreamEnd, _) if rows.is_empty() => {
                return Err("it has no `name` with a `dmap`".to_owned());
            }
            (Event::StreamEnd, _) => return Ok(rows),
            (Event::MappingStart(..) | Event::SequenceStart(..), _) => depth += 1,
            (Event::MappingEnd | Event::SequenceEnd, _) => {
                depth = depth.saturating_sub(1);
                key = key.filter(|_| depth > 2);
                if depth == 1 {
                    let name: Option<String> = name.take();
                    rows.extend(
                        tags.drain(..)
                            .filter_map(|(tag, digest)| Some((name.clone()?, tag, digest))),
                    );
                }
            }
            (Event::Scalar(text, ..), 2) => match key.take().as_deref() {
                None => key = Some(text),
                Some("name") if text.len() <= 255 => name = Some(text),
                Some(_) => {}
            },
            (Event::Scalar(text, ..), 3) if is_in_dmap && !text.is_empty() => {
                let parsed = Digest::of_image(&text);
                digest = Some(
                    parsed.ok_or_else(|| format!("line {} has no sha256: digest", at.line()))?,
                );
            }
            (Event::Scalar(tag, ..), 4) if is_in_dmap => {
                tags.extend(digest.map(|digest| (tag, digest)))
            }
            _ => {}
        }
    }
}
