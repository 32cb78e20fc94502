//! Changes to the finished region: cutting thin bridges, and filling holes.

use std::collections::{HashSet, VecDeque};

use super::Start;
use super::distance::distance_from;
use super::limits::Barriers;
use crate::solver::BAND;
use crate::volume::{Field, Patch, Region};

/// Keeps what a ball of `radius` can reach from the start without leaving the region.
pub fn open(phi: &mut Patch<f32>, start: &Start, radius: f64, spacing: [f64; 3]) {
    let (shape, region) = (phi.shape, phi.bounds_of(|value| value < 0.0).grown([1; 3], phi.shape));
    let mut unreached =
        distance_from(shape, region, spacing, |at| phi.get(at) >= 0.0).map(|depth| depth > radius as f32);
    let core = unreached.clone();

    // A seed in a part too thin for the ball belongs to the nearest part that is not.
    let nearest_core = |from: [usize; 3]| {
        let (mut seen, mut queue) = (HashSet::from([from]), VecDeque::from([from]));
        while let Some(at) = queue.pop_front() {
            if core.get(at) {
                return Some(at);
            }
            let neighbours = Region::whole(shape).neighbours(at).map(|(near, _)| near);
            queue.extend(neighbours.filter(|&near| phi.get(near) < 0.0 && seen.insert(near)));
        }
        None
    };
    let seeded = start.seeds.iter().filter_map(|seed| nearest_core(seed.voxel()));
    let masked = start.inside().into_iter().flat_map(|mask| mask.region.voxels().filter(|&at| mask.get(at)));
    clear_pieces(&mut unreached, seeded.chain(masked));

    let from_core = distance_from(shape, region, spacing, |at| core.get(at) && !unreached.get(at));
    // The surface lies up to a voxel beyond the ball around the last voxel of the core.
    let reach = radius as f32 + 1.0;
    phi.change_slices(|slice, values| {
        for (at, value) in slice.voxels().zip(values) {
            let beyond = from_core.get(at) - reach;
            if beyond > 0.0 && *value < 0.0 || beyond > BAND {
                *value = beyond.clamp(0.5, BAND);
            }
        }
    });
}

/// Takes in what the region encloses, except for voxels that are blocked.
pub fn fill_holes(phi: &mut Patch<f32>, scan: &dyn Field<f32>, barriers: &Barriers) {
    let region = phi.bounds_of(|value| value < 0.0);
    let mut holes = Patch::from_slices(phi.shape, region, false, |slice, out| {
        out.iter_mut().zip(phi.values_in(slice)).for_each(|(out, value)| *out = value >= 0.0);
    });
    let flat_in_a_deeper_scan =
        (0..3).any(|axis| region.shape()[axis] == 1 && barriers.domain.shape()[axis] > 1);
    if flat_in_a_deeper_scan {
        return;
    }
    clear_pieces(&mut holes, region.faces().flat_map(Region::voxels));
    phi.change_slices(|slice, values| {
        let in_hole = holes.values_in(slice);
        if in_hole.contains(&true) {
            let filled = in_hole
                .into_iter()
                .zip(barriers.admit(scan, slice))
                .map(|(in_hole, admitted)| in_hole && admitted);
            values.iter_mut().zip(filled).filter(|(_, filled)| *filled).for_each(|(value, _)| *value = -BAND);
        }
    });
}

/// Clears each 6-connected piece of `set` that holds one of `starts`, a run along x at a time.
fn clear_pieces(set: &mut Patch<bool>, starts: impl Iterator<Item = [usize; 3]>) {
    let (region, width) = (set.region, set.region.shape()[0]);
    let mut pending = Vec::new();
    for start in starts.filter(|&at| region.contains(at)) {
        pending.push(region.offset_of(start));
        while let Some(offset) = pending.pop() {
            if !set.values[offset] {
                continue;
            }
            let row = offset - offset % width;
            let first =
                set.values[row..offset].iter().rposition(|&is_set| !is_set).map_or(row, |gap| row + gap + 1);
            let length = set.values[first..row + width].iter().take_while(|&&is_set| is_set).count();
            set.values[first..first + length].fill(false);
            let at = region.position_of(first);
            for (_, beside) in region.neighbours(at).filter(|(near, _)| near[0] == at[0]) {
                let run = &set.values[beside..beside + length];
                pending
                    .extend((0..length).filter(|&x| run[x] && (x == 0 || !run[x - 1])).map(|x| beside + x));
            }
        }
    }
}
