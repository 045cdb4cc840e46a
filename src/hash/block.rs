//! What the kernels work on.

pub(super) const BLOCK: usize = 128;

pub(super) type State = [u64; 8];
pub(super) type Block = [u8; BLOCK];
/// A state, and the blocks that it has still to take in.
pub(super) type Lane<'a> = (&'a mut State, &'a [Block]);
/// Takes the given number of blocks from each lane into its state.
pub(super) type Kernel = fn(&mut [Lane<'_>], usize);

/// A kernel that runs on this processor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instructions {
    pub name: &'static str,
    /// The most streams that it hashes at once.
    pub lanes: usize,
    /// With fewer streams than this, `sha2` does them sooner, one after the other.
    pub break_even: usize,
    pub kernel: Kernel,
}
