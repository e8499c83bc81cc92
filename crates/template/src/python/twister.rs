//! Python's seeded generator, the Mersenne Twister, for filters that are given a `seed`.

use minijinja::Value;
use sha2::{Digest, Sha512};

use super::{Result, object, unsupported};

const WORDS: usize = 624;

pub(super) struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    pub fn new(seed: &Value) -> Result<Self> {
        // The seed is one large number. A string's is its bytes followed by their hash.
        let mut bytes: Vec<u8> = match (seed.as_str(), object::integer(seed)) {
            (Some(text), _) => text.bytes().chain(Sha512::digest(text)).rev().collect(),
            (_, Some(number)) => number.unsigned_abs().to_le_bytes().into(),
            _ => return unsupported("a `seed` that is neither a string nor an integer"),
        };
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0) + 1);
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        let key: Vec<_> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
            .collect();
        let scrambled = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
        let mut state = [19_650_218; WORDS];
        for (index, number) in (1..WORDS).zip(1..) {
            state[index] = scrambled(state[index - 1], 1_812_433_253).wrapping_add(number);
        }
        let mut places = (1..WORDS).zip(1..).cycle();
        let mut stir = |index: usize, factor, added: u32| {
            state[index] = (state[index] ^ scrambled(state[index - 1], factor)).wrapping_add(added);
            if index == WORDS - 1 {
                state[0] = state[index];
            }
        };
        let terms = key.iter().zip(0..).cycle().take(WORDS.max(key.len()));
        for ((word, number), (index, _)) in terms.zip(&mut places) {
            stir(index, 1_664_525, word.wrapping_add(number));
        }
        for (index, number) in places.take(WORDS - 1) {
            stir(index, 1_566_083_941, u32::wrapping_neg(number));
        }
        state[0] = 1 << 31;
        Ok(Self { state, next: 0 })
    }

    fn word(&mut self) -> u32 {
        let (state, index) = (&mut self.state, self.next);
        self.next = (index + 1) % WORDS;
        let joined = state[index] & 1 << 31 | state[self.next] & !(1 << 31);
        state[index] = state[(index + 397) % WORDS] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        let mut word = state[index];
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// `bound` is not zero.
    pub fn below(&mut self, bound: u128) -> u128 {
        let bits = bound.ilog2() + 1;
        loop {
            let parts = (0..bits)
                .step_by(32)
                .map(|low| u128::from(self.word() >> (32 - (bits - low).min(32))) << low);
            let number = parts.sum();
            if number < bound {
                return number;
            }
        }
    }
}
