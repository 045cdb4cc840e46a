//! Results for CI systems: a JUnit report with a test case for each file.

use std::io::{self, Write};

use kubesum::{Digest, Entry, ErrorKind, FileType, Status};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::outcome::{Failure, Output, Result, report_of};
use crate::printable::printable;
use crate::text::{cves, details, notes, release_of, subject, verdict};

pub fn render(out: &mut dyn Write, result: &Result<Output>) -> io::Result<()> {
    let mut suite = TestSuite::new("kubesum");
    let entries = report_of(result).map_or(&[][..], |report| &report.entries);
    suite.add_test_cases(entries.iter().map(file_case));
    // A failed run must never look green, even if no file is to blame.
    if let Err(error) = result
        && !entries.iter().any(Entry::is_failure)
    {
        suite.add_test_case(run_case(error));
    }
    if let Some(report) = report_of(result) {
        suite.set_system_out(
            (report.warnings.iter().cloned().chain(cves(report)).chain(notes(report)))
                .map(|note| format!("{}\n", printable(&note)))
                .collect::<String>(),
        );
    }
    let mut report = Report::new("kubesum");
    report.add_test_suite(suite);
    report.serialize(out).map_err(io::Error::other)
}

fn file_case(entry: &Entry) -> TestCase {
    let mut status = match entry.status {
        None => TestCaseStatus::skipped(),
        Some(Status::Verified) => TestCaseStatus::success(),
        Some(Status::Error) => TestCaseStatus::non_success(NonSuccessKind::Error),
        Some(_) => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status.set_message(verdict(entry)).set_type(verdict(entry)).set_description(
        entry
            .warnings()
            .iter()
            .map(|warning| printable(warning).into_owned())
            .chain(details(entry))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    let mut case = TestCase::new(printable(&subject(entry)).into_owned(), status);
    // Jenkins takes all before the last dot for a package.
    case.set_classname(
        release_of(entry).map_or("kubesum".to_owned(), |release| {
            format!("kubesum {}", release.replace('.', "_"))
        }),
    );
    let hex = |digest: Option<Digest>| digest.map(|digest| digest.to_string());
    let platform = entry.platform.as_ref().map(ToString::to_string);
    let facts = [
        ("platform", platform),
        ("digest", hex(entry.digest)),
        ("actual", hex(entry.actual)),
        ("size", entry.size.map(|size| size.to_string())),
    ];
    case.add_properties(
        facts
            .into_iter()
            .filter(|_| entry.file_type == FileType::Binary)
            .filter_map(|(name, value)| Some((name.to_owned(), value?))),
    );
    case.set_time(std::time::Duration::ZERO);
    case
}

fn run_case(error: &Failure) -> TestCase {
    let kind = if error.kind == ErrorKind::Verification {
        NonSuccessKind::Failure
    } else {
        NonSuccessKind::Error
    };
    let mut status = TestCaseStatus::non_success(kind);
    let message = printable(&error.message).into_owned();
    status.set_message(&message).set_type("error").set_description(&message);
    let mut case = TestCase::new("the run as a whole", status);
    case.set_classname("kubesum").set_time(std::time::Duration::ZERO);
    case
}
