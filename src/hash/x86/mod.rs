//! The kernels for AVX-512, AVX2 and the SHA extensions. This is the only unsafe code in the
//! library.
//!
//! The intrinsics rest on one fact: the vector types are private to their files, and are used only
//! below a kernel that is handed out after its instructions were detected.

#![allow(unsafe_code)]

/// Writes methods whose bodies need the instructions of their type.
macro_rules! intrinsic_methods {
    ($(fn $name:ident($($arguments:tt)*) -> $result:ty $body:block)+) => {$(
        #[inline(always)]
        fn $name($($arguments)*) -> $result {
            // SAFETY: the instructions exist, as the top of this module explains. The transmutes
            // are between plain integers of equal size, for which every bit pattern is valid.
            unsafe { $body }
        }
    )+};
}

mod avx2;
mod avx512;
mod sha;

use super::word::Kernel;

/// The byte shuffles that reverse each word of a 128-bit lane, by the bytes in a word.
const REVERSE_8: u128 = 0x0809_0a0b_0c0d_0e0f_0001_0203_0405_0607;
const REVERSE_4: u128 = 0x0c0d_0e0f_0809_0a0b_0405_0607_0001_0203;

/// The name of an instruction set, with its kernels for SHA-512 and SHA-256.
type Detected = (&'static str, Vec<Kernel<u64>>, Vec<Kernel<u32>>);

/// The widest first.
pub(super) fn detect() -> impl Iterator<Item = Detected> {
    [("avx512", avx512::detect()), ("avx2", avx2::detect())].into_iter().filter_map(
        |(name, kernels)| {
            let (sha512, sha256) = kernels?;
            Some((name, vec![sha512], [sha256].into_iter().chain(sha::detect()).collect()))
        },
    )
}
