//! Fits a model to each label in turn, for models whose speed depends on the start.

use serde_json::{Value, json};

use super::stage::{Fit, Stage};
use super::{Model, Start, fields};
use crate::Result;
use crate::solver::{BAND, Evolved, StoppedBy};
use crate::volume::{Patch, Region};

/// The union of the labels' fits, and for each voxel the one label that claims it, or else 0.
pub(super) fn fit<'a>(
    model: &Model,
    stage: &mut Stage<'a, '_, '_>,
    start: &Start,
    labels: &[u32],
) -> Result<(Fit<'a>, Patch<u32>)> {
    let shape = stage.shape();
    let mut merged = Merged {
        phi: Patch::filled(shape, Region::EMPTY, BAND),
        claims: Patch::filled(shape, Region::EMPTY, 0),
    };
    let (mut parameters, mut candidates) = (Vec::new(), Vec::new());
    let (mut speed, mut iterations, mut stopped_by) = (None, 0, StoppedBy::Rest);
    for &label in labels {
        let fit = model.fit(stage, &start.only(label))?;
        merged = merged.add(label, &fit.evolved.phi, stage.barriers.domain);
        parameters
            .push(Value::from_iter(fields(json!({ "label": label })).into_iter().chain(fit.parameters)));
        candidates.extend(fit.candidates);
        speed.get_or_insert(fit.speed);
        iterations = fit.evolved.iterations.max(iterations);
        if matches!(stopped_by, StoppedBy::Rest | StoppedBy::Iterations)
            && fit.evolved.stopped_by != StoppedBy::Rest
        {
            stopped_by = fit.evolved.stopped_by;
        }
    }

    let Merged { phi: union, claims } = merged;
    let voxels = union.count(|value| value < 0.0);
    if stage.is_too_large(voxels) {
        stopped_by = StoppedBy::MaxVolume;
    }
    let fit = Fit {
        evolved: Evolved { phi: union, iterations, voxels, stopped_by },
        speed: speed.expect("there are several labels"),
        parameters: fields(json!({ "per_label": parameters })),
        candidates,
    };
    Ok((fit, claims))
}

/// The surfaces so far. Each is added as it comes, since together their boxes can be many times the scan.
struct Merged {
    phi: Patch<f32>,
    claims: Patch<u32>,
}

impl Merged {
    fn add(self, label: u32, surface: &Patch<f32>, domain: Region) -> Self {
        let band = surface.bounds_of(|value| value != BAND);
        let mut region = self.phi.region.union(band);
        if region != self.phi.region {
            // Room to spare, so that a thousand labels do not cost a thousand copies.
            region = region.grown(region.shape().map(|size| size / 4), surface.shape).intersection(domain);
        }
        let (mut phi, mut claims) = (self.phi.restricted_to(region), self.claims.restricted_to(region));
        for at in band.voxels() {
            let (offset, value) = (region.offset_of(at), surface.get(at));
            if value < 0.0 {
                claims.values[offset] = if phi.values[offset] < 0.0 { 0 } else { label };
            }
            phi.values[offset] = phi.values[offset].min(value);
        }
        Self { phi, claims }
    }
}
