//! Which images a release needs, as `kubeadm` has it, their digests in Kubernetes' `lists`, and
//! the `pin` that joins the two.

pub mod kubeadm;
mod lists;
mod pin;

pub use lists::ImageLists;
#[cfg(any(test, feature = "internals"))]
pub use lists::parse as parse_image_list;
pub use pin::{PinnedImage, Trust};
