//! Results for programs: one JSON document.

use std::fmt::Display;
use std::io::{self, Write};

use kubesum::{Action, Artifact, Entry, Status};
use serde::{Serialize, Serializer};

use crate::outcome::{Output, Result, report_of};

#[derive(Default, Serialize)]
struct ReportJson<'a> {
    version: u32,
    ok: bool,
    changed: bool,
    error: Option<FailureJson<'a>>,
    artifacts: FilesJson<'a>,
    notes: Vec<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cves: Option<Vec<CveJson<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lock_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    releases: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    images: Option<Vec<ImageJson>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
}

#[derive(Serialize)]
struct FailureJson<'a> {
    message: &'a str,
    retryable: bool,
    hint: Option<&'a str>,
}

#[derive(Serialize)]
struct FileJson<'a> {
    release: Option<String>,
    companion: Option<String>,
    name: String,
    r#type: &'static str,
    kind: Option<String>,
    platform: Option<String>,
    url: Option<String>,
    algorithm: Option<&'static str>,
    digest: Option<String>,
    source: Option<String>,
    signer: Option<&'static str>,
    #[serde(flatten)]
    check: Option<CheckJson<'a>>,
}

/// What only a check can know.
#[derive(Serialize)]
struct CheckJson<'a> {
    path: Option<String>,
    status: Option<&'static str>,
    action: Option<&'static str>,
    actual: Option<String>,
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replaced: Option<String>,
    notes: Vec<&'a String>,
}

#[derive(Serialize)]
struct ImageJson {
    release: Option<String>,
    name: String,
    architectures: Option<Vec<String>>,
    digest: Option<String>,
}

#[derive(Serialize)]
struct CveJson<'a> {
    release: String,
    id: &'a str,
    title: &'a str,
    fixed_in: String,
}

pub fn render(out: &mut dyn Write, result: &Result<Output>) -> io::Result<()> {
    let mut document = ReportJson { version: 1, ok: result.is_ok(), ..ReportJson::default() };
    if let Some(report) = report_of(result) {
        document.changed = report.changed;
        document.artifacts = FilesJson::Checked(&report.entries);
        document.notes = report.warnings.iter().chain(&report.notes).collect();
        document.cves = report.cves.as_ref().map(|cves| cves.iter().map(cve).collect());
        document.lock_sha256 = text(report.lock_sha256);
    }
    match result {
        Ok(Output::Releases(versions)) => {
            document.releases = Some(versions.iter().map(ToString::to_string).collect())
        }
        Ok(Output::Artifacts(artifacts)) => {
            document.artifacts = FilesJson::Published(artifacts);
        }
        Ok(Output::Images(images)) => document.images = Some(images.iter().map(image).collect()),
        Ok(Output::PinnedImages(pins)) => {
            document.images = Some(pins.iter().map(pinned_image).collect())
        }
        Ok(Output::Folder(folder)) => document.path = text(Some(folder.display())),
        Ok(Output::Report(_) | Output::Text(_)) => {}
        Err(failure) => {
            let retryable = failure.error.as_ref().is_some_and(|error| error.is_retryable());
            let hint = failure.hints.first().map(String::as_str);
            document.error = Some(FailureJson { message: &failure.message, retryable, hint });
        }
    }
    serde_json::to_writer_pretty(EscapeControls(out), &document)?;
    writeln!(out)
}

/// JSON allows DEL and the C1 codes as they are, but a terminal may obey them or they get dropped.
struct EscapeControls<'a>(&'a mut dyn Write);

impl Write for EscapeControls<'_> {
    /// serde_json never splits a character between two writes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte < 0x7f) {
            return self.0.write(bytes);
        }
        for c in String::from_utf8_lossy(bytes).chars() {
            match c {
                '\u{7f}'..='\u{9f}' => write!(self.0, "\\u{:04x}", u32::from(c))?,
                _ => write!(self.0, "{c}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Converted one at a time as they are written, since a sums list can have very many.
#[derive(Default)]
enum FilesJson<'a> {
    #[default]
    None,
    Published(&'a [Artifact]),
    Checked(&'a [Entry]),
}

impl Serialize for FilesJson<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::None => [(); 0].as_slice().serialize(to),
            Self::Published(artifacts) => {
                to.collect_seq(artifacts.iter().map(|a| file(&a.into(), None)))
            }
            Self::Checked(entries) => {
                to.collect_seq(entries.iter().map(|e| file(e, Some(check(e)))))
            }
        }
    }
}

fn file<'a>(entry: &Entry, check: Option<CheckJson<'a>>) -> FileJson<'a> {
    FileJson {
        release: text(entry.release.as_ref()),
        companion: text(entry.companion.as_ref()),
        name: entry.name.clone(),
        r#type: entry.file_type.name(),
        kind: text(entry.kind),
        platform: text(entry.platform.as_ref()),
        url: text(entry.url.as_ref()),
        algorithm: entry.digest.or(entry.actual).map(|digest| digest.algorithm().name()),
        digest: text(entry.digest),
        source: text(entry.origin.as_ref().map(kubesum::Origin::source)),
        signer: entry.signer,
        check,
    }
}

fn check(entry: &Entry) -> CheckJson<'_> {
    CheckJson {
        path: text(entry.path.as_ref().map(|path| path.display())),
        status: entry.status.map(Status::name),
        action: entry.action.map(Action::name),
        actual: text(entry.actual),
        size: entry.size,
        replaced: text(entry.replaced()),
        notes: entry.warnings().iter().chain(&entry.notes).collect(),
    }
}

fn image(image: &kubesum::Image) -> ImageJson {
    let (name, architectures) = (image.name.clone(), Some(image.architectures.clone()));
    ImageJson { release: text(Some(&image.release)), name, architectures, digest: None }
}

fn pinned_image(pin: &kubesum::PinnedImage) -> ImageJson {
    let architectures = match &pin.platforms {
        kubesum::Choice::Only(platforms) => {
            Some(platforms.iter().map(|platform| platform.arch().to_owned()).collect())
        }
        _ => None,
    };
    let digest = Some(format!("sha256:{}", pin.digest));
    ImageJson {
        release: text(pin.release.as_ref()),
        name: pin.reference.to_string(),
        architectures,
        digest,
    }
}

fn cve(cve: &kubesum::Cve) -> CveJson<'_> {
    CveJson {
        release: cve.release.to_string(),
        id: &cve.id,
        title: &cve.title,
        fixed_in: cve.fixed_in.to_string(),
    }
}

fn text(value: Option<impl Display>) -> Option<String> {
    value.map(|value| value.to_string())
}
