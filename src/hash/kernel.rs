//! The SHA-2 rounds (FIPS 180-4, sections 6.2.2 and 6.4.2), written once over a vector of `N`
//! words.
//!
//! Lane `i` of every vector belongs to stream `i`. Everything here is inlined into a caller that
//! enables the instruction set, so it avoids closures, which would not inherit that.

use super::word::{Lane, Word};

/// A vector register, in what does not depend on the size of its words.
pub(super) trait Bits: Copy {
    /// The same value, hidden from the optimiser so that it cannot reorder a sum around it.
    fn pin(self) -> Self;
    fn xor3(a: Self, b: Self, c: Self) -> Self;
    /// The bits of `b` where `a` is set, and of `c` elsewhere.
    fn choose(a: Self, b: Self, c: Self) -> Self;
    fn majority(a: Self, b: Self, c: Self) -> Self;
}

/// `N` words, operated on together.
pub(super) trait Vector<W: Word, const N: usize>: Bits {
    fn from_words(words: [W; N]) -> Self;
    fn to_words(self) -> [W; N];
    /// Word `t` of each block, read big-endian, as vector `t`.
    fn transpose(blocks: [&W::Block; N]) -> [Self; 16];
    fn add(self, other: Self) -> Self;
    fn rotate_right(self, bits: i32) -> Self;
    fn shift_right(self, bits: i32) -> Self;
}

/// Takes `count` blocks from each of one to `N` lanes into its state.
#[inline(always)]
pub(super) fn compress<W: Word, const N: usize, V: Vector<W, N>>(
    lanes: &mut [Lane<'_, W>],
    count: usize,
) {
    // Spare lanes repeat the first stream, and their results are dropped.
    let mut inputs = [&lanes[0].1[..count]; N];
    let mut words = [[W::default(); N]; 8];
    for (lane, (state, blocks)) in lanes.iter().enumerate() {
        inputs[lane] = &blocks[..count];
        for (row, word) in words.iter_mut().zip(state.iter()) {
            row[lane] = *word;
        }
    }

    let mut state = [V::from_words(words[0]); 8];
    for (vector, row) in state.iter_mut().zip(words) {
        *vector = V::from_words(row);
    }
    for index in 0..count {
        let mut blocks = [&inputs[0][index]; N];
        for (block, input) in blocks.iter_mut().zip(&inputs) {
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
pub(super) use sixteen_times;

#[inline(always)]
fn compress_block<W: Word, const N: usize, V: Vector<W, N>>(
    state: &mut [V; 8],
    mut schedule: [V; 16],
) {
    let mut working = *state;
    let (early, last) = W::CONSTANTS.split_at(W::CONSTANTS.len() - 16);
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
fn round<W: Word, const N: usize, V: Vector<W, N>>(
    working: [V; 8],
    word: V,
    constant: W,
) -> [V; 8] {
    let [a, b, c, d, e, f, g, h] = working;
    let (sum0, sum1) = (sum(a, W::SUMS[0]), sum(e, W::SUMS[1]));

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
fn next_word<W: Word, const N: usize, V: Vector<W, N>>(window: &[V; 16], t: usize) -> V {
    let sigma0 = sigma(window[(t + 1) % 16], W::SIGMAS[0]);
    let sigma1 = sigma(window[(t + 14) % 16], W::SIGMAS[1]);
    window[t].add(sigma0).add(window[(t + 9) % 16]).add(sigma1)
}

#[inline(always)]
fn sum<W: Word, const N: usize, V: Vector<W, N>>(x: V, [first, second, third]: [i32; 3]) -> V {
    V::xor3(x.rotate_right(first), x.rotate_right(second), x.rotate_right(third))
}

#[inline(always)]
fn sigma<W: Word, const N: usize, V: Vector<W, N>>(x: V, [first, second, shift]: [i32; 3]) -> V {
    V::xor3(x.rotate_right(first), x.rotate_right(second), x.shift_right(shift))
}
