//! Leak controls: where the surface may not go, and how much it may enclose.

use super::Start;
use super::distance::{distance_from, reach};
use crate::volume::{Field, Grid, Patch, Region};
use crate::{Error, Result};

/// Limits on the region. All but the volume are barriers that hold at any curvature weight.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// Voxels that stay outside.
    pub exclude: Option<Patch<bool>>,
    /// The only part of the scan that is worked on, and that memory is needed for.
    pub within: Option<Region>,
    /// Millimetres from the nearest seed's voxel, or voxel of the starting mask.
    pub max_distance_mm: Option<f64>,
    /// Millilitres, over all labels. Passing it stops the run as leaked.
    pub max_volume_ml: Option<f64>,
}

/// [`Limits`] worked out in voxels.
pub(super) struct Barriers<'a> {
    /// Nothing outside this box can come inside.
    pub domain: Region,
    pub max_voxels: Option<u64>,
    exclude: Option<&'a Patch<bool>>,
    too_far: Option<Patch<bool>>,
}

/// Refuses `flag`, which is in physical units, on a grid that has none.
pub fn needs_spacing<T>(known: Option<T>, flag: &str) -> Result<T> {
    known.ok_or_else(|| {
        Error::Usage(format!(
            "{flag} needs the voxel size, which the scan does not give; add --spacing X,Y,Z"
        ))
    })
}

impl Limits {
    /// The box to work on.
    pub fn domain(within: Option<Region>, shape: [usize; 3]) -> Result<Region> {
        let domain = within.unwrap_or(Region::whole(shape));
        if (0..3).all(|axis| domain.start[axis] < domain.end[axis] && domain.end[axis] <= shape[axis]) {
            return Ok(domain);
        }
        let [x, y, z] = shape.map(|size| size.saturating_sub(1));
        Err(Error::Usage(format!(
            "--box reaches outside the scan; its ends are inclusive, and the whole scan is 0:{x},0:{y},0:{z}"
        )))
    }

    pub(super) fn barriers(&self, grid: &Grid, start: &Start) -> Result<Barriers<'_>> {
        let (shape, spacing) = (grid.shape, grid.relative_spacing());
        let mut barriers = Barriers {
            domain: Self::domain(self.within, shape)?,
            max_voxels: None,
            exclude: self.exclude.as_ref(),
            too_far: None,
        };
        if let Some(exclude) = self.exclude.as_ref().filter(|exclude| exclude.shape != shape) {
            return Err(Error::Usage(format!(
                "the excluded mask is {:?} voxels and the scan {shape:?}",
                exclude.shape
            )));
        }
        if let Some(ml) = self.max_volume_ml {
            barriers.max_voxels = Some((ml / needs_spacing(grid.voxel_ml(), "--max-volume")?) as u64);
        }
        if let Some(mm) = self.max_distance_mm {
            let most = mm / needs_spacing(grid.smallest_spacing(), "--max-distance")?;
            let seeds: std::collections::HashSet<_> = start.seeds.iter().map(|seed| seed.voxel()).collect();
            let seeded = seeds.iter().fold(Region::EMPTY, |bounds, &at| bounds.union(Region::voxel(at)));
            let sources = start.inside().map_or(seeded, |mask| mask.region.union(seeded));
            // Two more voxels, so that the surface meets the barrier and not the box.
            let near = sources.grown(reach(most, spacing), shape).grown([2; 3], shape);
            let is_source = |at| {
                start.inside().is_some_and(|mask| mask.get(at)) || seeded.contains(at) && seeds.contains(&at)
            };
            barriers.too_far =
                Some(distance_from(shape, near, spacing, is_source).map(|distance| distance > most as f32));
            barriers.domain = barriers.domain.intersection(near);
        }
        Ok(barriers)
    }
}

impl Barriers<'_> {
    /// Marks the barred voxels among the `speed` of `region` as blocked.
    pub fn block(&self, region: Region, speed: &mut [f32]) {
        for barred in self.exclude.into_iter().chain(&self.too_far) {
            if barred.background || !barred.region.intersection(region).is_empty() {
                let pairs = speed.iter_mut().zip(barred.values_in(region));
                pairs.for_each(|(speed, barred)| *speed = if barred { f32::NEG_INFINITY } else { *speed });
            }
        }
        if region.intersection(self.domain) != region {
            let outside = region.voxels().zip(speed).filter(|(at, _)| !self.domain.contains(*at));
            outside.for_each(|(_, speed)| *speed = f32::NEG_INFINITY);
        }
    }

    /// For each voxel of `region`, whether it may be inside: not barred, and finite in `scan`.
    pub fn admit(&self, scan: &dyn Field<f32>, region: Region) -> impl Iterator<Item = bool> {
        let mut values = scan.values_in(region);
        self.block(region, &mut values);
        values.into_iter().map(f32::is_finite)
    }
}
