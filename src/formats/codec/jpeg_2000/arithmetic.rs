//! The MQ arithmetic decoder (annex C). Its decisions are close to random, so it takes them without branches.

use std::hint::select_unpredictable;

/// Table C.2: the unlikely symbol's share Qe, then the next state after a likely and an unlikely symbol.
#[rustfmt::skip]
const STATES: [(u64, u64, u64); 47] = [
    (0x5601, 1, 1), (0x3401, 2, 6), (0x1801, 3, 9), (0x0ac1, 4, 12), (0x0521, 5, 29), (0x0221, 38, 33),
    (0x5601, 7, 6), (0x5401, 8, 14), (0x4801, 9, 14), (0x3801, 10, 14), (0x3001, 11, 17), (0x2401, 12, 18),
    (0x1c01, 13, 20), (0x1601, 29, 21), (0x5601, 15, 14), (0x5401, 16, 14), (0x5101, 17, 15), (0x4801, 18, 16),
    (0x3801, 19, 17), (0x3401, 20, 18), (0x3001, 21, 19), (0x2801, 22, 19), (0x2401, 23, 20), (0x2201, 24, 21),
    (0x1c01, 25, 22), (0x1801, 26, 23), (0x1601, 27, 24), (0x1401, 28, 25), (0x1201, 29, 26), (0x1101, 30, 27),
    (0x0ac1, 31, 28), (0x09c1, 32, 29), (0x08a1, 33, 30), (0x0521, 34, 31), (0x0441, 35, 32), (0x02a1, 36, 33),
    (0x0221, 37, 34), (0x0141, 38, 35), (0x0111, 39, 36), (0x0085, 40, 37), (0x0049, 41, 38), (0x0025, 42, 39),
    (0x0015, 43, 40), (0x0009, 44, 41), (0x0005, 45, 42), (0x0001, 45, 43), (0x5601, 46, 46),
];

/// The standard's 16-bit registers lie at the top of 64 bits, above the code that is read ahead.
const SPARE_BITS: u32 = 48;

/// What a context has learnt. From the top: Qe; and in the three lowest bytes the next estimate after an
/// unlikely symbol, that after a likely one, and the likely symbol.
#[derive(Clone, Copy)]
pub(super) struct Estimate(u64);

/// By twice the state plus the likely symbol. Any byte is an index, which saves a check.
static ESTIMATES: [Estimate; 256] = {
    let mut estimates = [Estimate(0); _];
    let mut index = 0;
    while index < 2 * STATES.len() {
        let (share, after_likely, after_unlikely) = STATES[index / 2];
        let likely = index as u64 & 1;
        let swaps = matches!(index / 2, 0 | 6 | 14) as u64;
        let next = (2 * after_unlikely + (likely ^ swaps)) << 8 | (2 * after_likely + likely);
        estimates[index] = Estimate(share << SPARE_BITS | next << 8 | likely);
        index += 1;
    }
    estimates
};

impl Estimate {
    pub fn in_state(state: usize) -> Self {
        ESTIMATES[2 * state]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Arithmetic<'a> {
    bytes: &'a [u8],
    /// A.
    interval: u64,
    /// C.
    code: u64,
    /// How many bits at the bottom of `code` are still to be read.
    unread: u32,
    previous_byte: u8,
}

impl<'a> Arithmetic<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, interval: 1 << 63, code: 0, unread: 63, previous_byte: 0 }
    }

    /// C.3.2.
    #[inline(always)]
    pub fn decide(&mut self, estimate: &mut Estimate) -> bool {
        if self.unread > SPARE_BITS {
            self.refill();
        }
        let Estimate(packed) = *estimate;
        let [likely, after_likely, after_unlikely, ..] = packed.to_le_bytes();
        let [after_likely, after_unlikely] =
            [after_likely, after_unlikely].map(|next| ESTIMATES[usize::from(next)]);
        let lower = packed >> SPARE_BITS << SPARE_BITS;
        let upper = self.interval - lower;
        let is_lower = self.code < lower;
        // The likely symbol gets whichever part is larger.
        let is_unlikely = is_lower != (upper < lower);
        let interval = select_unpredictable(is_lower, lower, upper);
        let code = select_unpredictable(is_lower, self.code, self.code.wrapping_sub(lower));
        let shift = interval.leading_zeros() % 64;
        (self.interval, self.code, self.unread) = (interval << shift, code << shift, self.unread + shift);
        let if_likely = select_unpredictable(shift == 0, *estimate, after_likely);
        *estimate = select_unpredictable(is_unlikely, after_unlikely, if_likely);
        (likely & 1 == 1) != is_unlikely
    }

    /// C.3.4. The top bit of a byte after 0xff is a carry. From a marker or the end on, all bits are ones.
    #[inline(always)]
    fn refill(&mut self) {
        while self.unread >= 8 {
            let (byte, bits) = match (self.previous_byte, self.bytes) {
                (0xff, [0x90..=0xff, ..]) | (_, []) => (0xff, 8),
                (previous, [byte, rest @ ..]) => {
                    self.bytes = rest;
                    (*byte, if previous == 0xff { 7 } else { 8 })
                }
            };
            self.unread -= bits;
            self.code = self.code.wrapping_add(u64::from(byte) << self.unread);
            self.previous_byte = byte;
        }
    }
}
