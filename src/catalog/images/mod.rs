//! Which images a release needs, as `kubeadm` has it, their digests in Kubernetes' `lists`, and
//! the `pin` that joins the two.

pub mod kubeadm;
mod lists;
mod pin;

pub use lists::ImageLists;
pub use pin::{PinnedImage, Trust};
