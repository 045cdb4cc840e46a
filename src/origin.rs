//! Where a digest was read.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

/// A place in a source of digests. It displays as `CHANGELOG-1.36.md, line 150`.
#[derive(Clone, Debug)]
pub struct Origin {
    source: Arc<str>,
    line: Option<NonZeroU32>,
    /// Only for text that has lost its line breaks.
    column: Option<NonZeroU32>,
}

impl Origin {
    /// A path, a URL without its secrets, `standard input` or `built-in`.
    pub fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.into(), line: None, column: None }
    }

    pub(crate) fn at(&self, line: usize, column: Option<usize>) -> Self {
        let number = |number: usize| NonZeroU32::new(number.try_into().ok()?);
        Self { source: self.source.clone(), line: number(line), column: column.and_then(number) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ", line {line}"))?;
        self.column.map_or(Ok(()), |column| write!(f, ", byte {column}"))
    }
}
