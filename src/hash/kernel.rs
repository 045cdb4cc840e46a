//! The SHA-512 rounds (FIPS 180-4, section 6.4.2), written once over a vector of `N` words.
//!
//! Lane `i` of every vector belongs to stream `i`. Everything here is inlined into a caller that
//! enables the instruction set, so it avoids closures, which would not inherit that.

use super::block::{Block, Lane};

/// `N` 64-bit words, operated on together.
pub(super) trait Vector<const N: usize>: Copy {
    fn from_words(words: [u64; N]) -> Self;
    fn to_words(self) -> [u64; N];
    /// Word `t` of each block, read big-endian, as vector `t`.
    fn transpose(blocks: [&Block; N]) -> [Self; 16];
    fn add(self, other: Self) -> Self;
    /// The same value, hidden from the optimiser so that it cannot reorder a sum around it.
    fn pin(self) -> Self;
    fn rotate_right(self, bits: i64) -> Self;
    fn shift_right(self, bits: i64) -> Self;
    fn xor3(a: Self, b: Self, c: Self) -> Self;
    /// The bits of `b` where `a` is set, and of `c` elsewhere.
    fn choose(a: Self, b: Self, c: Self) -> Self;
    fn majority(a: Self, b: Self, c: Self) -> Self;
}

/// Takes `count` blocks from each of one to `N` lanes into its state.
#[inline(always)]
pub(super) fn compress<const N: usize, V: Vector<N>>(lanes: &mut [Lane<'_>], count: usize) {
    // Spare lanes repeat the first stream, and their results are dropped.
    let mut inputs = [&lanes[0].1[..count]; N];
    let mut words = [[0; N]; 8];
    for (lane, (state, blocks)) in lanes.iter().enumerate() {
        inputs[lane] = &blocks[..count];
        for (row, word) in words.iter_mut().zip(state.iter()) {
            row[lane] = *word;
        }
    }
    let mut state = [V::from_words([0; N]); 8];
    for (vector, row) in state.iter_mut().zip(words) {
        *vector = V::from_words(row);
    }

    for index in 0..count {
        let mut blocks = [&inputs[0][index]; N];
        for (block, input) in blocks.iter_mut().zip(inputs) {
            *block = &input[index];
        }
        compress_block(&mut state, V::transpose(blocks));
    }

    for (index, vector) in state.into_iter().enumerate() {
        for ((state, _), word) in lanes.iter_mut().zip(vector.to_words()) {
            state[index] = word;
        }
    }
}

/// Repeats `$body` with `$t` from 0 to 15. Constant indices keep the schedule in registers.
macro_rules! sixteen_times {
    ($t:ident => $body:block) => { sixteen_times!($t => $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($t:ident => $body:block $($n:literal)+) => { $({ let $t: usize = $n; $body })+ };
}

#[inline(always)]
fn compress_block<const N: usize, V: Vector<N>>(state: &mut [V; 8], mut schedule: [V; 16]) {
    let mut working = *state;
    let (early, last) = K.split_at(64);
    for constants in early.as_chunks::<16>().0 {
        sixteen_times!(t => {
            working = round(working, schedule[t], constants[t]);
            schedule[t] = next_word(&schedule, t);
        });
    }
    sixteen_times!(t => { working = round(working, schedule[t], last[t]) });
    for (word, worked) in state.iter_mut().zip(working) {
        *word = word.add(worked);
    }
}

#[inline(always)]
fn round<const N: usize, V: Vector<N>>(working: [V; 8], word: V, constant: u64) -> [V; 8] {
    let [a, b, c, d, e, f, g, h] = working;
    let sum0 = V::xor3(a.rotate_right(28), a.rotate_right(34), a.rotate_right(39));
    let sum1 = V::xor3(e.rotate_right(14), e.rotate_right(18), e.rotate_right(41));
    // A round is as slow as the chain from `e` through `sum1` to the next `e`, so `sum1` joins
    // each sum last. LLVM, left alone, adds it first and loses a quarter of the speed.
    let known_early = h.add(word.add(V::from_words([constant; N]))).pin();
    let rest = known_early.add(V::choose(e, f, g)).pin();
    let next_a = rest.add(sum1).pin().add(sum0.add(V::majority(a, b, c)).pin());
    let next_e = rest.add(d).pin().add(sum1);
    [next_a, a, b, c, next_e, e, f, g]
}

/// The word sixteen places after `t`, from a window that wraps around.
#[inline(always)]
fn next_word<const N: usize, V: Vector<N>>(window: &[V; 16], t: usize) -> V {
    let (x, y) = (window[(t + 1) % 16], window[(t + 14) % 16]);
    let sigma0 = V::xor3(x.rotate_right(1), x.rotate_right(8), x.shift_right(7));
    let sigma1 = V::xor3(y.rotate_right(19), y.rotate_right(61), y.shift_right(6));
    window[t].add(sigma0).add(window[(t + 9) % 16]).add(sigma1)
}

/// The fractional parts of the cube roots of the first 80 primes.
#[rustfmt::skip]
const K: [u64; 80] = [
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
    0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
    0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
    0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
    0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
    0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
    0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
    0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
    0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
    0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
    0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
    0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
    0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
    0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
    0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
    0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
    0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817,
];
