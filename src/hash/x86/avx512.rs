//! Eight streams of SHA-512, or sixteen of SHA-256.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::{REVERSE_4, REVERSE_8};
use crate::hash::kernel::{self, Bits, Vector};
use crate::hash::word::{Kernel, Lane, Word};

pub(super) fn detect() -> Option<(Kernel<u64>, Kernel<u32>)> {
    #[target_feature(enable = "avx512f,avx512bw")]
    fn compress<W: Word, const N: usize>(lanes: &mut [Lane<'_, W>], count: usize)
    where
        Avx512: Vector<W, N>,
    {
        kernel::compress::<W, N, Avx512>(lanes, count);
    }

    (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw")).then_some((
        // SAFETY: this is handed out only if its instructions were just detected.
        Kernel { lanes: 8, run: |lanes, count| unsafe { compress::<u64, 8>(lanes, count) } },
        // SAFETY: the same.
        Kernel { lanes: 16, run: |lanes, count| unsafe { compress::<u32, 16>(lanes, count) } },
    ))
}

#[derive(Clone, Copy)]
struct Avx512(__m512i);

impl Bits for Avx512 {
    intrinsic_methods! {
        fn pin(self) -> Self { Self(pin(self.0)) }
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
    }
}

impl Vector<u64, 8> for Avx512 {
    intrinsic_methods! {
        fn from_words(words: [u64; 8]) -> Self { Self(transmute::<[u64; 8], __m512i>(words)) }
        fn to_words(self) -> [u64; 8] { transmute::<__m512i, [u64; 8]>(self.0) }
        fn add(self, other: Self) -> Self { Self(_mm512_add_epi64(self.0, other.0)) }
        fn rotate_right(self, bits: i32) -> Self {
            Self(_mm512_rorv_epi64(self.0, _mm512_set1_epi64(bits.into())))
        }
        fn shift_right(self, bits: i32) -> Self {
            Self(_mm512_srlv_epi64(self.0, _mm512_set1_epi64(bits.into())))
        }

        fn transpose(blocks: [&[u8; 128]; 8]) -> [Self; 16] {
            let reverse = transmute::<[u128; 4], __m512i>([REVERSE_8; 4]);
            let mut words = [Self(reverse); 16];
            for half in 0..2 {
                let mut rows = [reverse; 8];
                for lane in 0..8 {
                    let row = transmute::<[u8; 128], [__m512i; 2]>(*blocks[lane])[half];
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

impl Vector<u32, 16> for Avx512 {
    intrinsic_methods! {
        fn from_words(words: [u32; 16]) -> Self { Self(transmute::<[u32; 16], __m512i>(words)) }
        fn to_words(self) -> [u32; 16] { transmute::<__m512i, [u32; 16]>(self.0) }
        fn add(self, other: Self) -> Self { Self(_mm512_add_epi32(self.0, other.0)) }
        fn rotate_right(self, bits: i32) -> Self {
            Self(_mm512_rorv_epi32(self.0, _mm512_set1_epi32(bits)))
        }
        fn shift_right(self, bits: i32) -> Self {
            Self(_mm512_srlv_epi32(self.0, _mm512_set1_epi32(bits)))
        }

        fn transpose(blocks: [&[u8; 64]; 16]) -> [Self; 16] {
            let reverse = transmute::<[u128; 4], __m512i>([REVERSE_4; 4]);
            // Four blocks at a time, within each quarter of the register, and then the quarters.
            let mut groups = [[reverse; 4]; 4];
            for group in 0..4 {
                let mut rows = [reverse; 4];
                for lane in 0..4 {
                    let row = transmute::<[u8; 64], __m512i>(*blocks[4 * group + lane]);
                    rows[lane] = _mm512_shuffle_epi8(row, reverse);
                }
                let [a, b, c, d] = rows;
                let low = (_mm512_unpacklo_epi32(a, b), _mm512_unpacklo_epi32(c, d));
                let high = (_mm512_unpackhi_epi32(a, b), _mm512_unpackhi_epi32(c, d));
                for (i, (first, second)) in [(0, low), (2, high)] {
                    groups[i][group] = _mm512_unpacklo_epi64(first, second);
                    groups[i + 1][group] = _mm512_unpackhi_epi64(first, second);
                }
            }
            let mut words = [Self(reverse); 16];
            for (i, [a, b, c, d]) in groups.into_iter().enumerate() {
                let even = (_mm512_shuffle_i32x4::<0x88>(a, b), _mm512_shuffle_i32x4::<0x88>(c, d));
                let odd = (_mm512_shuffle_i32x4::<0xdd>(a, b), _mm512_shuffle_i32x4::<0xdd>(c, d));
                for (at, (first, second)) in [(i, even), (i + 4, odd)] {
                    words[at] = Self(_mm512_shuffle_i32x4::<0x88>(first, second));
                    words[at + 8] = Self(_mm512_shuffle_i32x4::<0xdd>(first, second));
                }
            }
            words
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn pin(mut vector: __m512i) -> __m512i {
    // SAFETY: the assembly is only a comment.
    unsafe {
        asm!("/* {} */", inout(zmm_reg) vector, options(pure, nomem, nostack, preserves_flags))
    };
    vector
}
