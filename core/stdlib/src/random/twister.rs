//! The Mersenne Twister. It is written out here because PHP shows its state, and has a variant with an old mistake.

pub(super) const WORDS: usize = 624;
/// How far ahead the word is that each one is mixed with.
const SHIFT: usize = 397;
const TOP_BIT: u32 = 1 << 31;

#[derive(Clone)]
pub(super) struct Twister {
    pub words: [u32; WORDS],
    /// How many of the words have been drawn.
    pub drawn: usize,
    /// `MT_RAND_PHP`, which twists by the wrong word, and scales its draws to a range with a bias.
    pub is_legacy: bool,
}

impl Twister {
    pub fn new(seed: u32, is_legacy: bool) -> Self {
        let mut words = [seed; WORDS];
        for index in 1..WORDS {
            let previous = words[index - 1];
            words[index] = (previous ^ previous >> 30).wrapping_mul(1_812_433_253).wrapping_add(index as u32);
        }
        let mut twister = Self { words, drawn: 0, is_legacy };
        twister.twist();
        twister
    }

    #[inline(never)]
    fn twist(&mut self) {
        let is_legacy = self.is_legacy;
        let twisted = |own: u32, next: u32, ahead: u32| {
            let is_odd = if is_legacy { own } else { next } & 1;
            ahead ^ (own & TOP_BIT | next & !TOP_BIT) >> 1 ^ is_odd.wrapping_neg() & 0x9908_b0df
        };
        // Without a remainder in the indices, these loops become vector instructions.
        let words = &mut self.words;
        for index in 0..WORDS - SHIFT {
            words[index] = twisted(words[index], words[index + 1], words[index + SHIFT]);
        }
        for index in WORDS - SHIFT..WORDS - 1 {
            words[index] = twisted(words[index], words[index + 1], words[index + SHIFT - WORDS]);
        }
        words[WORDS - 1] = twisted(words[WORDS - 1], words[0], words[SHIFT - 1]);
        self.drawn = 0;
    }

    #[inline]
    pub fn draw(&mut self) -> u32 {
        if self.drawn >= WORDS {
            self.twist();
        }
        let mut word = self.words[self.drawn];
        self.drawn += 1;
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// A number up to and including `limit`.
    pub fn up_to(&mut self, limit: u64) -> u64 {
        let is_wide = limit > u32::MAX.into();
        let greatest_draw = if is_wide { u64::MAX } else { u32::MAX.into() };
        loop {
            let low = u64::from(self.draw());
            let draw = if is_wide { low | u64::from(self.draw()) << 32 } else { low };
            if let Some(number) = super::without_bias(draw, greatest_draw, limit) {
                return number;
            }
        }
    }

    pub fn between(&mut self, min: i64, max: i64) -> i64 {
        if self.is_legacy {
            let fraction = f64::from(self.draw() >> 1) / f64::from(TOP_BIT);
            return min.wrapping_add_unsigned(((max as f64 - min as f64 + 1.0) * fraction) as u64);
        }
        min.wrapping_add_unsigned(self.up_to(max.abs_diff(min)))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).rev().for_each(|last| items.swap(last, self.up_to(last as u64) as usize));
    }
}

impl Default for Twister {
    fn default() -> Self {
        Self::new(getrandom::u32().expect("the system has a source of randomness"), false)
    }
}
