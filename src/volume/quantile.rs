//! Order statistics of a sample.

/// The value that this `fraction` of `values` lies below, if there are any. Reorders them.
pub(crate) fn quantile(values: &mut [f32], fraction: f64) -> Option<f32> {
    let rank = (values.len().checked_sub(1)? as f64 * fraction).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
}
