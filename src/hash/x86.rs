//! The vectors of AVX-512 and AVX2. This is the only unsafe code in the crate.
//!
//! The intrinsics rest on one fact: the vector types are private to this file, and are
//! used only below the `Instructions` that `detect` made after it found their instructions.

#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::block::{BLOCK, Block, Instructions, Kernel, Lane};
use super::kernel::{self, Vector};

pub(super) fn detect() -> Vec<Instructions> {
    #[target_feature(enable = "avx512f,avx512bw")]
    fn avx512(lanes: &mut [Lane<'_>], count: usize) {
        kernel::compress::<8, Avx512>(lanes, count);
    }
    #[target_feature(enable = "avx2")]
    fn avx2(lanes: &mut [Lane<'_>], count: usize) {
        kernel::compress::<4, Avx2>(lanes, count);
    }

    let mut found = Vec::new();
    if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw") {
        // SAFETY: both features were just detected.
        let kernel: Kernel = |lanes, count| unsafe { avx512(lanes, count) };
        found.push(Instructions { name: "avx512", lanes: 8, break_even: 2, kernel });
    }
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the feature was just detected.
        let kernel: Kernel = |lanes, count| unsafe { avx2(lanes, count) };
        // AVX2 cannot rotate, so only full lanes beat `sha2`.
        found.push(Instructions { name: "avx2", lanes: 4, break_even: 4, kernel });
    }
    found
}

/// The byte shuffle that reverses each word of a 128-bit lane, as two words.
const REVERSE: [u64; 2] = [0x0001_0203_0405_0607, 0x0809_0a0b_0c0d_0e0f];

/// Writes methods whose bodies need the instructions of their type.
macro_rules! intrinsic_methods {
    ($(fn $name:ident($($arguments:tt)*) -> $result:ty $body:block)+) => {$(
        #[inline(always)]
        fn $name($($arguments)*) -> $result {
            // SAFETY: the instructions exist, as the top of this file explains. The transmutes
            // are between plain integers of equal size, for which every bit pattern is valid.
            unsafe { $body }
        }
    )+};
}

#[derive(Clone, Copy)]
struct Avx512(__m512i);

impl Vector<8> for Avx512 {
    intrinsic_methods! {
        fn from_words(words: [u64; 8]) -> Self { Self(transmute::<[u64; 8], __m512i>(words)) }
        fn to_words(self) -> [u64; 8] { transmute::<__m512i, [u64; 8]>(self.0) }
        fn add(self, other: Self) -> Self { Self(_mm512_add_epi64(self.0, other.0)) }
        fn pin(self) -> Self { Self(pin_512(self.0)) }
        fn rotate_right(self, bits: i64) -> Self {
            Self(_mm512_rorv_epi64(self.0, _mm512_set1_epi64(bits)))
        }
        fn shift_right(self, bits: i64) -> Self {
            Self(_mm512_srlv_epi64(self.0, _mm512_set1_epi64(bits)))
        }
        // Each constant is the truth table of its function.
        fn xor3(a: Self, b: Self, c: Self) -> Self {
            Self(_mm512_ternarylogic_epi64::<0x96>(a.0, b.0, c.0))
        }
        fn choose(a: Self, b: Self, c: Self) -> Self {
            Self(_mm512_ternarylogic_epi64::<0xca>(a.0, b.0, c.0))
        }
        fn majority(a: Self, b: Self, c: Self) -> Self {
            Self(_mm512_ternarylogic_epi64::<0xe8>(a.0, b.0, c.0))
        }

        fn transpose(blocks: [&Block; 8]) -> [Self; 16] {
            let reverse = transmute::<[[u64; 2]; 4], __m512i>([REVERSE; 4]);
            let mut words = [Self(reverse); 16];
            for half in 0..2 {
                let mut rows = [reverse; 8];
                for lane in 0..8 {
                    let row = transmute::<[u8; BLOCK], [__m512i; 2]>(*blocks[lane])[half];
                    rows[lane] = _mm512_shuffle_epi8(row, reverse);
                }
                // Interleave words, then pairs of words twice: an 8 by 8 transposition.
                let (mut pairs, mut quads) = (rows, rows);
                for i in [0, 2, 4, 6] {
                    pairs[i] = _mm512_unpacklo_epi64(rows[i], rows[i + 1]);
                    pairs[i + 1] = _mm512_unpackhi_epi64(rows[i], rows[i + 1]);
                }
                for i in [0, 1, 4, 5] {
                    quads[i] = _mm512_shuffle_i64x2::<0x88>(pairs[i], pairs[i + 2]);
                    quads[i + 2] = _mm512_shuffle_i64x2::<0xdd>(pairs[i], pairs[i + 2]);
                }
                for i in 0..4 {
                    let (low, high) = (quads[i], quads[i + 4]);
                    words[8 * half + i] = Self(_mm512_shuffle_i64x2::<0x88>(low, high));
                    words[8 * half + i + 4] = Self(_mm512_shuffle_i64x2::<0xdd>(low, high));
                }
            }
            words
        }
    }
}

#[derive(Clone, Copy)]
struct Avx2(__m256i);

impl Vector<4> for Avx2 {
    intrinsic_methods! {
        fn from_words(words: [u64; 4]) -> Self { Self(transmute::<[u64; 4], __m256i>(words)) }
        fn to_words(self) -> [u64; 4] { transmute::<__m256i, [u64; 4]>(self.0) }
        fn add(self, other: Self) -> Self { Self(_mm256_add_epi64(self.0, other.0)) }
        fn pin(self) -> Self { Self(pin_256(self.0)) }
        fn rotate_right(self, bits: i64) -> Self {
            let wrapped = _mm256_sllv_epi64(self.0, _mm256_set1_epi64x(64 - bits));
            Self(_mm256_or_si256(self.shift_right(bits).0, wrapped))
        }
        fn shift_right(self, bits: i64) -> Self {
            Self(_mm256_srlv_epi64(self.0, _mm256_set1_epi64x(bits)))
        }
        fn xor3(a: Self, b: Self, c: Self) -> Self {
            Self(_mm256_xor_si256(_mm256_xor_si256(a.0, b.0), c.0))
        }
        fn choose(a: Self, b: Self, c: Self) -> Self {
            Self(_mm256_xor_si256(_mm256_and_si256(_mm256_xor_si256(b.0, c.0), a.0), c.0))
        }
        fn majority(a: Self, b: Self, c: Self) -> Self {
            let (ab, bc) = (_mm256_xor_si256(a.0, b.0), _mm256_xor_si256(b.0, c.0));
            Self(_mm256_xor_si256(_mm256_and_si256(ab, bc), b.0))
        }

        fn transpose(blocks: [&Block; 4]) -> [Self; 16] {
            let reverse = transmute::<[[u64; 2]; 2], __m256i>([REVERSE; 2]);
            let mut words = [Self(reverse); 16];
            for quarter in 0..4 {
                let mut rows = [reverse; 4];
                for lane in 0..4 {
                    let row = transmute::<[u8; BLOCK], [__m256i; 4]>(*blocks[lane])[quarter];
                    rows[lane] = _mm256_shuffle_epi8(row, reverse);
                }
                let [a, b, c, d] = rows;
                let even = (_mm256_unpacklo_epi64(a, b), _mm256_unpacklo_epi64(c, d));
                let odd = (_mm256_unpackhi_epi64(a, b), _mm256_unpackhi_epi64(c, d));
                for (i, (low, high)) in [(0, even), (1, odd)] {
                    words[4 * quarter + i] = Self(_mm256_permute2x128_si256::<0x20>(low, high));
                    words[4 * quarter + i + 2] = Self(_mm256_permute2x128_si256::<0x31>(low, high));
                }
            }
            words
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn pin_512(mut vector: __m512i) -> __m512i {
    // SAFETY: the assembly is only a comment.
    unsafe {
        asm!("/* {} */", inout(zmm_reg) vector, options(pure, nomem, nostack, preserves_flags))
    };
    vector
}

#[inline]
#[target_feature(enable = "avx2")]
fn pin_256(mut vector: __m256i) -> __m256i {
    // SAFETY: the assembly is only a comment.
    unsafe {
        asm!("/* {} */", inout(ymm_reg) vector, options(pure, nomem, nostack, preserves_flags))
    };
    vector
}
