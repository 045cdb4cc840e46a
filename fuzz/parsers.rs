//! `PARSER=changelog cargo +nightly fuzz run parsers`. The names are in `src/invariants.rs`.

#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("PARSER is set"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kubesum::internals::check_parser(&PARSER, bytes));
