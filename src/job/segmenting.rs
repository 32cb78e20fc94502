//! A `segment` job: from options to opened inputs, and from those to the library's arguments.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::values::Ball;
use super::{Job, Needs, SegmentOptions, Work, open_beside};
use crate::Result;
use crate::formats::{self, SeedPoint, Source};
use crate::output::{CANDIDATES, Output};
use crate::segment::{
    self, Limits, Model, Seed, Segmentation, Settings, Start, fields, needs_spacing, nonzero_voxels,
};
use crate::solver::Solver;
use crate::volume::{Grid, Scan};

/// Finding a window takes about this many times the work of one evolution.
const SEARCH_EFFORT: usize = 8;

struct Segmenting {
    settings: Settings,
    start: Start,
    /// With whether its values are labels.
    init: Option<(Source, bool)>,
    exclude: Option<Source>,
}

impl Job {
    /// Checks the options, and reads the inputs' headers but no voxel.
    pub fn segment(scan: &Path, folder: &Path, options: &SegmentOptions) -> Result<Self> {
        let (settings, starting) = (options.settings()?, &options.starting);
        let source = formats::open(scan, &options.reading.selection())?;
        let grid = source.grid();

        let typed = |in_mm| {
            move |ball: &Ball| SeedPoint { position: ball.centre, in_mm, radius: ball.radius, label: None }
        };
        let mut points: Vec<_> =
            starting.seed.iter().map(typed(false)).chain(starting.seed_mm.iter().map(typed(true))).collect();
        points.extend(starting.seeds.as_deref().map(formats::read_seeds).transpose()?.into_iter().flatten());
        let start = Start {
            seeds: points.iter().map(|point| place(point, grid)).collect::<Result<_>>()?,
            mask: None,
        };

        let beside = |path: &Option<PathBuf>| {
            path.as_deref().map(|path| open_beside(path, grid, &options.reading)).transpose()
        };
        let init = beside(&starting.init)?
            .map(|mask| (mask, false))
            .or(beside(&starting.init_labels)?.map(|map| (map, true)));
        let exclude = beside(&options.limiting.exclude)?;

        let mut needs = Needs::new(&source, Limits::domain(settings.limits.within, grid.shape)?);
        init.iter().for_each(|(source, has_labels)| needs.add_input(source, if *has_labels { 5 } else { 1 }));
        exclude.iter().for_each(|source| needs.add_input(source, 1));
        let has_labels = starting.init_labels.is_some() || start.labels().len() > 1;
        needs.add_features(&settings, has_labels, grid);
        if init.is_some() {
            // The first phi covers the whole mask before it is cut to the box.
            needs.kept += 4 * (grid.voxel_count() as u64 - needs.domain_voxels());
        }

        let shown = |path: &Option<PathBuf>| path.as_deref().map(super::shown);
        let given = fields(json!({
            "threshold": options.modelling.threshold,
            "epsilon": options.modelling.epsilon,
            "alpha": options.modelling.alpha,
            "seeds_file": shown(&starting.seeds),
            "init": shown(&starting.init),
            "init_labels": shown(&starting.init_labels),
            "exclude": shown(&options.limiting.exclude),
        }));
        let has_candidates = matches!(settings.model, Model::SeedAlone(_));
        let work = Segmenting { settings, start, init, exclude };
        let mut job =
            Self::new(scan, source, folder, Box::new(work), needs, &options.running, &options.reading, given);
        job.destination.inputs.extend(starting.seeds.clone());
        if has_candidates && job.outputs.contains(&Output::Overview) {
            job.destination.names.push(CANDIDATES.into());
        }
        job.effort = if has_candidates { SEARCH_EFFORT } else { 1 };
        Ok(job)
    }
}

/// A seed in voxel indices, with its radius in smallest spacings.
fn place(point: &SeedPoint, grid: &Grid) -> Result<Seed> {
    let mut seed = Seed { at: point.position, radius: point.radius, label: point.label.unwrap_or(1) };
    if point.in_mm {
        let smallest = needs_spacing(grid.smallest_spacing(), "a seed in millimetres")?;
        seed.at = needs_spacing(grid.placement().inverse(), "a seed in millimetres")?.apply(point.position);
        seed.radius = point.radius.map(|mm| mm / smallest);
    }
    let [x, y, z] = point.position;
    match seed.check(grid.shape) {
        Err(error) if point.in_mm => Err(crate::Error::Usage(format!("at {x},{y},{z} mm (RAS), {error}"))),
        checked => checked.map(|()| seed),
    }
}

impl Work for Segmenting {
    fn command(&self) -> &'static str {
        "segment"
    }

    fn default_outputs(&self) -> Vec<Output> {
        vec![Output::Mask, Output::Slices, Output::Overview]
    }

    fn sources(&self) -> Vec<&Source> {
        self.init.iter().map(|(source, _)| source).chain(&self.exclude).collect()
    }

    fn identity(&self) -> serde_json::Value {
        json!([
            self.settings.describe(&self.start),
            self.settings.model,
            self.init.as_ref().map(|init| init.1),
            self.exclude.is_some()
        ])
    }

    fn read(&mut self) -> Result<()> {
        if let Some((source, has_labels)) = self.init.take() {
            let mask = source.read()?;
            self.start.mask =
                if has_labels { Start::from_labels(&mask)? } else { Start::from_mask(&mask) }.mask;
        }
        if let Some(source) = self.exclude.take() {
            self.settings.limits.exclude = Some(nonzero_voxels(&source.read()?, |_| true));
        }
        Ok(())
    }

    fn solve<'a>(&'a mut self, scan: &'a Scan, solver: &mut Solver) -> Result<Segmentation<'a>> {
        segment::segment(scan, &self.start, &self.settings, solver)
    }
}
