//! Results for programs: one JSON document.

use std::fmt::Display;

use kubesum::{Action, Entry, Result, Status};
use serde::Serialize;

use crate::run::Output;
use crate::text::report_of;

#[derive(Default, Serialize)]
struct Document<'a> {
    version: u32,
    ok: bool,
    changed: bool,
    error: Option<Failure<'a>>,
    artifacts: Vec<File<'a>>,
    notes: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    lock_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    releases: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    images: Option<Vec<Image<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
}

#[derive(Serialize)]
struct Failure<'a> {
    message: String,
    retryable: bool,
    hint: Option<&'a str>,
}

#[derive(Serialize)]
struct File<'a> {
    release: Option<String>,
    name: String,
    kind: Option<String>,
    platform: Option<String>,
    url: Option<String>,
    algorithm: Option<&'static str>,
    digest: Option<String>,
    source: Option<String>,
    #[serde(flatten)]
    check: Option<Check<'a>>,
}

/// What only a check can know.
#[derive(Serialize)]
struct Check<'a> {
    path: Option<String>,
    status: Option<&'static str>,
    action: Option<&'static str>,
    actual: Option<String>,
    size: Option<u64>,
    notes: &'a [String],
}

#[derive(Serialize)]
struct Image<'a> {
    release: String,
    name: &'a str,
    architectures: &'a [String],
}

pub fn render(result: &Result<Output>) -> String {
    let mut document = Document { version: 1, ok: result.is_ok(), ..Document::default() };
    if let Some(report) = report_of(result) {
        document.changed = report.changed;
        document.artifacts =
            report.entries.iter().map(|entry| file(entry, Some(check(entry)))).collect();
        document.notes = &report.notes;
        document.lock_sha256 = text(report.lock_sha256);
    }
    match result {
        Ok(Output::Releases(versions)) => {
            document.releases = Some(versions.iter().map(ToString::to_string).collect())
        }
        Ok(Output::Artifacts(artifacts)) => {
            document.artifacts =
                artifacts.iter().map(|artifact| file(&artifact.into(), None)).collect();
        }
        Ok(Output::Images(images)) => document.images = Some(images.iter().map(image).collect()),
        Ok(Output::Folder(folder)) => document.path = text(Some(folder.display())),
        Ok(Output::Report(_) | Output::Text(_)) => {}
        Err(error) => {
            let of_a_file =
                || error.report()?.entries.iter().find_map(|entry| entry.hint.as_deref());
            let hint = error.hint().or_else(of_a_file);
            document.error =
                Some(Failure { message: error.to_string(), retryable: error.is_retryable(), hint });
        }
    }
    let json = serde_json::to_string_pretty(&document).expect("strings and lists are valid JSON");
    // JSON allows these control codes as they are, but a terminal may obey them.
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars().chain(['\n']) {
        match c {
            '\u{7f}'..='\u{9f}' => safe += &format!("\\u{:04x}", u32::from(c)),
            _ => safe.push(c),
        }
    }
    safe
}

fn file<'a>(entry: &Entry, check: Option<Check<'a>>) -> File<'a> {
    File {
        release: text(entry.release.as_ref()),
        name: entry.name.clone(),
        kind: text(entry.kind),
        platform: text(entry.platform.as_ref()),
        url: text(entry.url.as_ref()),
        algorithm: entry.digest.or(entry.actual).map(|digest| digest.algorithm().name()),
        digest: text(entry.digest),
        source: text(entry.origin.as_ref().map(kubesum::Origin::source)),
        check,
    }
}

fn check(entry: &Entry) -> Check<'_> {
    Check {
        path: text(entry.path.as_ref().map(|path| path.display())),
        status: entry.status.map(Status::name),
        action: entry.action.map(Action::name),
        actual: text(entry.actual),
        size: entry.size,
        notes: &entry.notes,
    }
}

fn image(image: &kubesum::Image) -> Image<'_> {
    Image {
        release: image.release.to_string(),
        name: &image.name,
        architectures: &image.architectures,
    }
}

fn text(value: Option<impl Display>) -> Option<String> {
    value.map(|value| value.to_string())
}
