//! The changelog parser. The `parser` finds each release's Downloads section, `downloads` reads
//! the tables in it, and both take their `words` alike from text with or without line breaks.

mod cves;
mod downloads;
mod parser;
#[cfg(test)]
mod tests;
mod words;

pub use parser::parse;
