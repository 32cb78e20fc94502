//! Grey JPEG-LS (ITU-T T.87), lossless and near-lossless. As in the standard, a is the sample to the left,
//! b the one above, c the one above a, and d the one to the right of b.

use std::hint::select_unpredictable;

use fearless_simd::{Level, dispatch};

use super::bits::{Bits, Stuffing};
use super::markers::Headers;
use super::store;
use crate::formats::bytes::ByteOrder;
use crate::formats::problem::{Parsed, Problem, refuse};

const PRESETS: u8 = 0xf8;
/// J: the bits in the length of a run at each state.
const RUN_BITS: [u32; 32] =
    [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 13, 14, 15];

struct Parameters {
    max_value: i32,
    /// NEAR: the error that the encoder allowed.
    near: i32,
    /// A.3.3: from -4 to 4, for the gradients from minus to plus the greatest threshold.
    quantised: Vec<i8>,
    /// The count at which a context's sums are halved.
    reset: i32,
    /// How many values a quantised error can take.
    range: i32,
    range_bits: u32,
    /// The longest code.
    limit: u32,
}

impl Parameters {
    /// C.2.4.1.1. A preset of 0 means the default.
    fn of(headers: &Headers) -> Option<Self> {
        let presets = headers.segments(PRESETS).filter(|body| body.len() == 11 && body[0] == 1).last();
        let preset = |index: usize| {
            let value = presets.map(|body| ByteOrder::Big.number::<u16>(&body[1 + 2 * index..]));
            value.filter(|&value| value > 0).map(i32::from)
        };
        let max_value = preset(0).unwrap_or((1 << headers.bits) - 1);
        let near = i32::from(headers.scan_parameters[0]);
        let mut least = near + 1;
        let thresholds = [(1, 3, 2), (2, 7, 3), (3, 21, 4)].map(|(index, basic, floor)| {
            let allowance = (2 * index + 1) * near;
            let default = match max_value {
                128.. => (max_value.min(4095) + 128) / 256 * (basic - floor) + floor + allowance,
                _ => floor.max(basic / (256 / (max_value + 1)) + allowance),
            };
            least = if (least..=max_value).contains(&default) { default } else { least };
            preset(index as usize).unwrap_or(least)
        });
        let quantise = |gradient: i32| {
            let beyond = thresholds.iter().filter(|&&threshold| gradient.abs() >= threshold).count() as i8;
            gradient.signum() as i8 * (i8::from(gradient.abs() > near) + beyond)
        };
        let reach = thresholds.into_iter().fold(near + 1, i32::max);
        let bits = bits_for(max_value + 1).max(2);
        let range = (max_value + 2 * near) / (2 * near + 1) + 1;
        (near <= max_value / 2).then(|| Self {
            max_value,
            near,
            quantised: (-reach..=reach).map(quantise).collect(),
            reset: preset(4).unwrap_or(64),
            range,
            range_bits: bits_for(range),
            limit: 2 * (bits + bits.max(8)),
        })
    }

    #[inline(always)]
    fn quantise(&self, gradient: i32) -> i32 {
        let last = self.quantised.len() - 1;
        self.quantised[((gradient + last as i32 / 2).max(0) as usize).min(last)].into()
    }

    #[inline(always)]
    fn reconstruct(&self, prediction: i32, error: i32) -> i32 {
        let step = 2 * self.near + 1;
        let value = prediction + error * step;
        if (0..=self.max_value).contains(&value) {
            return value;
        }
        let wraps = i32::from(value < -self.near) - i32::from(value > self.max_value + self.near);
        (value + wraps * self.range * step).clamp(0, self.max_value)
    }
}

/// The bits needed to tell `count` values apart.
fn bits_for(count: i32) -> u32 {
    (count as u32).next_power_of_two().trailing_zeros()
}

#[derive(Clone, Copy)]
struct Context {
    /// A: the sum of the errors' magnitudes.
    magnitude: i64,
    /// B: the sum of the errors, or at the end of a run Nn: how many were negative.
    bias: i32,
    /// C: what is added to the prediction.
    correction: i32,
    /// N.
    count: i32,
}

impl Context {
    /// The Golomb parameter k: the least shift that takes the count up to `magnitude`.
    #[inline(always)]
    fn low_bits(&self, magnitude: i64) -> u32 {
        let count = i64::from(self.count);
        let to_same_length = count.leading_zeros().saturating_sub(magnitude.leading_zeros());
        (to_same_length + u32::from(count << to_same_length < magnitude)).min(24)
    }

    #[inline(always)]
    fn add(&mut self, magnitude: i32, bias: i32, reset: i32) {
        self.magnitude += i64::from(magnitude);
        self.bias += bias;
        if self.count == reset {
            (self.magnitude, self.bias, self.count) = (self.magnitude >> 1, self.bias >> 1, self.count >> 1);
        }
        self.count += 1;
    }

    /// A.6.2: keeps the mean error between -1 and 0.
    #[inline(always)]
    fn correct(&mut self) {
        let step = i32::from(self.bias > 0) - i32::from(self.bias <= -self.count);
        self.bias = (self.bias - step * self.count).max(1 - self.count).min(0);
        self.correction = (self.correction + step).clamp(-128, 127);
    }
}

struct Decoder<'a> {
    bits: Bits<'a>,
    parameters: Parameters,
    /// By the quantised gradients; then two for the samples that end runs.
    contexts: [Context; 367],
    run_state: usize,
}

pub(super) fn decode(headers: &Headers, scan: &[u8], out: &mut [u8]) -> Parsed<()> {
    if headers.selectors != [0]
        || headers.extent.samples > 1
        || headers.scan_parameters[2] != 0
        || headers.restart_interval() > 0
    {
        refuse!(
            "JPEG-LS with colour, mapping tables, a point transform or restarts is not read; save it uncompressed"
        );
    }
    let invalid = || Problem::damaged("its JPEG-LS data is not valid");
    let parameters = Parameters::of(headers).ok_or_else(invalid)?;
    let magnitude = ((parameters.range + 32) / 64).max(2).into();
    let contexts = [Context { magnitude, bias: 0, correction: 0, count: 1 }; _];
    let mut decoder =
        Decoder { bits: Bits::new(scan, Stuffing::ZeroBit), parameters, contexts, run_state: 0 };
    // Each row has a spare sample at both ends, for the neighbours of its first and last.
    let width = headers.extent.width;
    let [mut above, mut row] = [(); 2].map(|()| vec![0; width + 2]);
    for out in out.chunks_exact_mut(out.len() / headers.extent.height) {
        (row[0], above[width + 1]) = (above[1], above[width]);
        // Not for vectors, but for the bit instructions that come with them.
        dispatch!(Level::new(), _ => decoder.row(&above, &mut row[..=width])).ok_or_else(invalid)?;
        decoder.bits.check()?;
        store(&row[1..=width], out);
        std::mem::swap(&mut above, &mut row);
    }
    Ok(())
}

impl Decoder<'_> {
    #[inline(always)]
    fn row(&mut self, above: &[i32], row: &mut [i32]) -> Option<()> {
        let mut x = 1;
        while x < row.len() {
            let (a, b, c, d) = (row[x - 1], above[x], above[x - 1], above[x + 1]);
            let context =
                [d - b, b - c, c - a].iter().fold(0, |sum, &step| 9 * sum + self.parameters.quantise(step));
            if context != 0 {
                row[x] = self.regular_sample(context, (a + b - c).max(a.min(b)).min(a.max(b)))?;
            } else {
                let length = self.run_length(row.len() - x)?;
                row[x..][..length].fill(a);
                x += length;
                if x < row.len() {
                    row[x] = self.sample_after_run(a, above[x])?;
                }
            }
            x += 1;
        }
        Some(())
    }

    /// A.4 to A.6.
    #[inline(always)]
    fn regular_sample(&mut self, signed_context: i32, prediction: i32) -> Option<i32> {
        let (index, sign) = (signed_context.unsigned_abs() as usize, signed_context.signum());
        let mut context = self.contexts[index];
        let Parameters { max_value, near, reset, limit, .. } = self.parameters;
        let low_bits = context.low_bits(context.magnitude);
        let code = self.golomb(low_bits, limit)?;
        let is_mirrored = near == 0 && low_bits == 0 && 2 * context.bias <= -context.count;
        let error = select_unpredictable((code & 1 == 1) != is_mirrored, !(code >> 1), code >> 1);
        let corrected = (prediction + sign * context.correction).max(0).min(max_value);
        context.add(error.abs(), error * (2 * near + 1), reset);
        context.correct();
        self.contexts[index] = context;
        Some(self.parameters.reconstruct(corrected, sign * error))
    }

    /// A.7.1.
    fn run_length(&mut self, room: usize) -> Option<usize> {
        let mut length = 0;
        while self.bits.take(1) == 1 {
            length += 1 << RUN_BITS[self.run_state];
            if length <= room {
                self.run_state = (self.run_state + 1).min(RUN_BITS.len() - 1);
            }
            if length >= room {
                return Some(room);
            }
        }
        Some(length + self.bits.take(RUN_BITS[self.run_state]) as usize).filter(|&length| length < room)
    }

    /// A.7.2.
    fn sample_after_run(&mut self, a: i32, b: i32) -> Option<i32> {
        let level = i32::from((a - b).abs() <= self.parameters.near);
        let index = 365 + level as usize;
        let context = self.contexts[index];
        let low_bits = context.low_bits(context.magnitude + i64::from(context.count / 2 * level));
        let code = self.golomb(low_bits, self.parameters.limit - RUN_BITS[self.run_state] - 1)?;
        self.run_state = self.run_state.saturating_sub(1);
        let odd_is_negative = low_bits != 0 || 2 * context.bias >= context.count;
        let size = (code + level + 1) / 2;
        let error = if ((code + level) & 1 == 1) == odd_is_negative { -size } else { size };
        self.contexts[index].add((code + 1 - level) / 2, i32::from(error < 0), self.parameters.reset);
        let (prediction, sign) = if level == 1 { (a, 1) } else { (b, (b - a).signum()) };
        Some(self.parameters.reconstruct(prediction, sign * error))
    }

    /// A.5.3: a unary high part and `low_bits` more, or after too many zeros the whole value.
    #[inline(always)]
    fn golomb(&mut self, low_bits: u32, limit: u32) -> Option<i32> {
        let value_bits = self.parameters.range_bits;
        let escape = limit - value_bits - 1;
        let mut zeros = 0;
        while self.bits.peek() == 0 && zeros <= escape {
            self.bits.skip(32);
            zeros += 32;
        }
        let more = self.bits.peek().leading_zeros();
        self.bits.skip((more + 1).min(32));
        let code = match zeros + more {
            high if high < escape => high << low_bits | self.bits.take(low_bits),
            high if high == escape => self.bits.take(value_bits) + 1,
            _ => return None,
        };
        Some(code as i32).filter(|&code| code <= 2 * self.parameters.range)
    }
}
