//! Four streams of SHA-512, or eight of SHA-256. AVX2 cannot rotate, so it gains far less.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::{REVERSE_4, REVERSE_8};
use crate::hash::kernel::{self, Bits, Vector};
use crate::hash::word::{Kernel, Lane, Word};

pub(super) fn detect() -> Option<(Kernel<u64>, Kernel<u32>)> {
    #[target_feature(enable = "avx2")]
    fn compress<W: Word, const N: usize>(lanes: &mut [Lane<'_, W>], count: usize)
    where
        Avx2: Vector<W, N>,
    {
        kernel::compress::<W, N, Avx2>(lanes, count);
    }

    is_x86_feature_detected!("avx2").then_some((
        // SAFETY: this is handed out only if its instructions were just detected.
        Kernel { lanes: 4, run: |lanes, count| unsafe { compress::<u64, 4>(lanes, count) } },
        // SAFETY: the same.
        Kernel { lanes: 8, run: |lanes, count| unsafe { compress::<u32, 8>(lanes, count) } },
    ))
}

#[derive(Clone, Copy)]
struct Avx2(__m256i);

impl Bits for Avx2 {
    intrinsic_methods! {
        fn pin(self) -> Self { Self(pin(self.0)) }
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
    }
}

impl Vector<u64, 4> for Avx2 {
    intrinsic_methods! {
        fn from_words(words: [u64; 4]) -> Self { Self(transmute::<[u64; 4], __m256i>(words)) }
        fn to_words(self) -> [u64; 4] { transmute::<__m256i, [u64; 4]>(self.0) }
        fn add(self, other: Self) -> Self { Self(_mm256_add_epi64(self.0, other.0)) }
        fn rotate_right(self, bits: i32) -> Self {
            let kept = _mm256_srlv_epi64(self.0, _mm256_set1_epi64x(bits.into()));
            let wrapped = _mm256_sllv_epi64(self.0, _mm256_set1_epi64x((64 - bits).into()));
            Self(_mm256_or_si256(kept, wrapped))
        }
        fn shift_right(self, bits: i32) -> Self {
            Self(_mm256_srlv_epi64(self.0, _mm256_set1_epi64x(bits.into())))
        }

        fn transpose(blocks: [&[u8; 128]; 4]) -> [Self; 16] {
            let reverse = transmute::<[u128; 2], __m256i>([REVERSE_8; 2]);
            let mut words = [Self(reverse); 16];
            for quarter in 0..4 {
                let mut rows = [reverse; 4];
                for lane in 0..4 {
                    let row = transmute::<[u8; 128], [__m256i; 4]>(*blocks[lane])[quarter];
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

impl Vector<u32, 8> for Avx2 {
    intrinsic_methods! {
        fn from_words(words: [u32; 8]) -> Self { Self(transmute::<[u32; 8], __m256i>(words)) }
        fn to_words(self) -> [u32; 8] { transmute::<__m256i, [u32; 8]>(self.0) }
        fn add(self, other: Self) -> Self { Self(_mm256_add_epi32(self.0, other.0)) }
        fn rotate_right(self, bits: i32) -> Self {
            let kept = _mm256_srlv_epi32(self.0, _mm256_set1_epi32(bits));
            Self(_mm256_or_si256(kept, _mm256_sllv_epi32(self.0, _mm256_set1_epi32(32 - bits))))
        }
        fn shift_right(self, bits: i32) -> Self {
            Self(_mm256_srlv_epi32(self.0, _mm256_set1_epi32(bits)))
        }

        fn transpose(blocks: [&[u8; 64]; 8]) -> [Self; 16] {
            let reverse = transmute::<[u128; 2], __m256i>([REVERSE_4; 2]);
            let mut words = [Self(reverse); 16];
            for quarter in 0..4 {
                // Each half of a register takes four words of another block, so none has to cross.
                let mut rows = [reverse; 4];
                for lane in 0..4 {
                    let low = transmute::<[u8; 64], [__m128i; 4]>(*blocks[lane])[quarter];
                    let high = transmute::<[u8; 64], [__m128i; 4]>(*blocks[lane + 4])[quarter];
                    rows[lane] = _mm256_shuffle_epi8(_mm256_set_m128i(high, low), reverse);
                }
                let [a, b, c, d] = rows;
                let low = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
                let high = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
                for (i, (first, second)) in [(0, low), (2, high)] {
                    words[4 * quarter + i] = Self(_mm256_unpacklo_epi64(first, second));
                    words[4 * quarter + i + 1] = Self(_mm256_unpackhi_epi64(first, second));
                }
            }
            words
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn pin(mut vector: __m256i) -> __m256i {
    // SAFETY: the assembly is only a comment.
    unsafe {
        asm!("/* {} */", inout(ymm_reg) vector, options(pure, nomem, nostack, preserves_flags))
    };
    vector
}
