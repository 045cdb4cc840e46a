//! Kubernetes' Sigstore signatures, checked without a network. Nothing here does I/O.
//!
//! A `pair` of files holds a signature and a short-lived certificate. The certificate must chain to
//! an authority in the trust `root`, carry the promise of a `transparency` log, and name
//! Kubernetes' release identity. No time of signing is published, so all is judged at the
//! certificate's start.

mod fault;
mod pair;
mod root;
#[cfg(test)]
mod tests;
mod transparency;

pub use fault::SignatureFault;
#[cfg(any(test, feature = "internals"))]
pub use pair::check_past_the_chain;
pub use pair::{ENDINGS, MAX_FILE, Pair, SIGNER};
pub use root::TrustRoot;
