//! Two streams of SHA-256 on the processor's own rounds. Each round waits for the one before it,
//! so one stream leaves room for a second.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::REVERSE_4;
use crate::hash::kernel::sixteen_times;
use crate::hash::word::{Kernel, Lane, Word};

/// The words of the state as the instructions want them, in two registers.
const ORDER: [usize; 8] = [5, 4, 1, 0, 7, 6, 3, 2];

pub(super) fn detect() -> Option<Kernel<u32>> {
    let is_there = is_x86_feature_detected!("sha") && is_x86_feature_detected!("ssse3");
    // SAFETY: this is handed out only if its instructions were just detected.
    is_there.then_some(Kernel { lanes: 2, run: |lanes, count| unsafe { compress(lanes, count) } })
}

#[target_feature(enable = "sha,ssse3")]
fn compress(lanes: &mut [Lane<'_, u32>], count: usize) {
    // A spare lane repeats the first stream.
    let (first, second) = (&lanes[0], &lanes[lanes.len() - 1]);
    let mut states = [first, second].map(|(state, _)| registers(ORDER.map(|index| state[index])));
    for (one, other) in first.1[..count].iter().zip(&second.1[..count]) {
        let (mut working, mut schedules) = (states, [words(one), words(other)]);
        sixteen_times!(t => {
            working[0] = four_rounds(working[0], &mut schedules[0], t);
            working[1] = four_rounds(working[1], &mut schedules[1], t);
        });
        for (word, worked) in states.as_flattened_mut().iter_mut().zip(working.as_flattened()) {
            *word = _mm_add_epi32(*word, *worked);
        }
    }
    for ((state, _), registers) in lanes.iter_mut().zip(states) {
        // SAFETY: both are plain integers of equal size.
        let words = unsafe { transmute::<[__m128i; 2], [u32; 8]>(registers) };
        for (index, word) in ORDER.into_iter().zip(words) {
            state[index] = word;
        }
    }
}

#[inline]
#[target_feature(enable = "sha,ssse3")]
fn four_rounds([abef, cdgh]: [__m128i; 2], window: &mut [__m128i; 4], t: usize) -> [__m128i; 2] {
    if t >= 4 {
        let (last, before) = (window[(t + 3) % 4], window[(t + 2) % 4]);
        let early = _mm_sha256msg1_epu32(window[t % 4], window[(t + 1) % 4]);
        window[t % 4] =
            _mm_sha256msg2_epu32(_mm_add_epi32(early, _mm_alignr_epi8::<4>(last, before)), last);
    }
    let [a, b, c, d] = u32::CONSTANTS.as_chunks().0[t];
    let inputs =
        _mm_add_epi32(window[t % 4], _mm_setr_epi32(a as i32, b as i32, c as i32, d as i32));
    let halfway = _mm_sha256rnds2_epu32(cdgh, abef, inputs);
    [_mm_sha256rnds2_epu32(abef, halfway, _mm_shuffle_epi32::<0x0e>(inputs)), halfway]
}

#[inline]
#[target_feature(enable = "ssse3")]
fn words(block: &[u8; 64]) -> [__m128i; 4] {
    // SAFETY: each pair of types is plain integers of equal size.
    let (rows, reverse) = unsafe {
        (transmute::<[u8; 64], [__m128i; 4]>(*block), transmute::<u128, __m128i>(REVERSE_4))
    };
    [0, 1, 2, 3].map(|row| _mm_shuffle_epi8(rows[row], reverse))
}

fn registers(words: [u32; 8]) -> [__m128i; 2] {
    // SAFETY: both are plain integers of equal size.
    unsafe { transmute::<[u32; 8], [__m128i; 2]>(words) }
}
