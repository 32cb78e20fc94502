//! The inverse wavelets, as lifting steps (annex F).

use super::area::Area;

/// `i32` for the reversible 5-3 wavelet, `f32` for the irreversible 9-7.
pub(super) trait Coefficient: Copy + Default {
    /// Even steps change the samples at even places, and odd steps the others.
    const STEPS: usize;

    fn dequantised(twice_magnitude: u32, is_negative: bool, step: f32) -> Self;
    /// Before the first step.
    fn scaled(self, parity: usize) -> Self;
    fn lifted(self, step: usize, before: Self, after: Self) -> Self;
    fn halved(self) -> Self;
}

/// Only damaged data overflows.
impl Coefficient for i32 {
    const STEPS: usize = 2;

    fn dequantised(twice_magnitude: u32, is_negative: bool, _: f32) -> Self {
        (twice_magnitude / 2) as i32 * (1 - 2 * i32::from(is_negative))
    }

    fn scaled(self, _: usize) -> Self {
        self
    }

    fn lifted(self, step: usize, before: Self, after: Self) -> Self {
        let sum = before.wrapping_add(after);
        if step == 0 { self.wrapping_sub(sum.wrapping_add(2) >> 2) } else { self.wrapping_add(sum >> 1) }
    }

    fn halved(self) -> Self {
        self / 2
    }
}

/// The numbers are those of table F.4.
impl Coefficient for f32 {
    const STEPS: usize = 4;

    fn dequantised(twice_magnitude: u32, is_negative: bool, step: f32) -> Self {
        twice_magnitude as f32 * step * (0.5 - f32::from(is_negative))
    }

    fn scaled(self, parity: usize) -> Self {
        const K: f32 = 1.230_174_1;
        self * [K, 1.0 / K][parity]
    }

    fn lifted(self, step: usize, before: Self, after: Self) -> Self {
        self - [0.443_506_87, 0.882_911_1, -0.052_980_117, -1.586_134_3][step] * (before + after)
    }

    fn halved(self) -> Self {
        self / 2.0
    }
}

/// Where a band's coefficient goes in the samples that [`synthesise`] takes: rows alternate between low-pass and
/// high-pass, and each has its low-pass half first, so that all steps work on neighbouring memory.
pub(super) fn index_of([x, y]: [usize; 2], high_pass: [usize; 2], area: Area) -> usize {
    let column = high_pass[0] * area.half([0, 0]).width() + x - area.half(high_pass).start[0];
    (2 * y + high_pass[1] - area.start[1]) * area.width() + column
}

/// Turns four bands into the samples of `area`, which is not empty.
pub(super) fn synthesise<T: Coefficient>(samples: &mut [T], area: Area) {
    let mut spare = vec![T::default(); area.width()];
    for row in samples.chunks_exact_mut(area.width()) {
        spare.copy_from_slice(row);
        let first_parity = area.start[0] % 2;
        let (even, odd) = spare.split_at_mut(area.half([0, 0]).width());
        restore([even, odd], first_parity);
        let (first, second) = if first_parity == 0 { (even, odd) } else { (odd, even) };
        let (pairs, last) = row.as_chunks_mut();
        last.copy_from_slice(&first[pairs.len()..]);
        pairs.iter_mut().zip(first.iter().zip(second)).for_each(|(pair, (one, next))| *pair = [*one, *next]);
    }
    restore_columns(samples, area);
}

/// F.3.6 on the even and odd samples of a row, which is mirrored at its ends.
fn restore<T: Coefficient>([even, odd]: [&mut [T]; 2], first_parity: usize) {
    if even.is_empty() || odd.is_empty() {
        return change(odd, T::halved);
    }
    change(even, |sample| sample.scaled(0));
    change(odd, |sample| sample.scaled(1));
    for step in 0..T::STEPS {
        let (own, others) = if step % 2 == 0 { (&mut *even, &*odd) } else { (&mut *odd, &*even) };
        let (first, rest) = own.split_at_mut(usize::from(step % 2 == first_parity));
        let (middle, last) = rest.split_at_mut(others.len() - 1);
        lift(step, first, others, others);
        lift(step, last, &others[middle.len()..], &others[middle.len()..]);
        lift(step, middle, others, &others[1..]);
    }
}

/// The same down all columns at once.
fn restore_columns<T: Coefficient>(samples: &mut [T], area: Area) {
    let parity = |row: usize| (area.start[1] + row) % 2;
    if area.height() == 1 {
        return change(samples, |sample| if parity(0) == 1 { sample.halved() } else { sample });
    }
    let mut rows: Vec<_> = samples.chunks_exact_mut(area.width()).collect();
    for (y, row) in rows.iter_mut().enumerate() {
        change(row, |sample| sample.scaled(parity(y)));
    }
    for step in 0..T::STEPS {
        for y in (parity(step)..rows.len()).step_by(2) {
            let row = std::mem::take(&mut rows[y]);
            let (above, below) = (y.abs_diff(1), if y + 1 < rows.len() { y + 1 } else { y - 1 });
            lift(step, row, rows[above], rows[below]);
            rows[y] = row;
        }
    }
}

fn change<T: Copy>(samples: &mut [T], changed: impl Fn(T) -> T) {
    samples.iter_mut().for_each(|sample| *sample = changed(*sample));
}

fn lift<T: Coefficient>(step: usize, samples: &mut [T], before: &[T], after: &[T]) {
    for (sample, (&before, &after)) in samples.iter_mut().zip(before.iter().zip(after)) {
        *sample = sample.lifted(step, before, after);
    }
}
