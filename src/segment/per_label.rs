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
    let (mut surfaces, mut parameters, mut candidates) = (Vec::new(), Vec::new(), Vec::new());
    let (mut speed, mut iterations, mut stopped_by) = (None, 0, StoppedBy::Rest);
    for &label in labels {
        let fit = model.fit(stage, &start.only(label))?;
        let phi = fit.evolved.phi;
        let band = phi.bounds_of(|value| value != BAND);
        surfaces.push((label, phi.restricted_to(band)));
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

    let region = surfaces.iter().fold(Region::EMPTY, |region, (_, phi)| region.union(phi.region));
    let (mut union, mut claims) =
        (Patch::filled(stage.shape(), region, BAND), Patch::filled(stage.shape(), region, 0));
    for (label, phi) in surfaces {
        for (at, value) in phi.region.voxels().zip(phi.values) {
            let offset = region.offset_of(at);
            if value < 0.0 {
                claims.values[offset] = if union.values[offset] < 0.0 { 0 } else { label };
            }
            union.values[offset] = union.values[offset].min(value);
        }
    }
    let voxels = union.count(|value| value < 0.0);
    if stage.max_voxels.is_some_and(|most| voxels > most) {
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
