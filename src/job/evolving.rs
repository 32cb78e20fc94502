//! An `evolve` job: from options to opened inputs, and from those to the library's arguments.

use std::path::Path;

use serde_json::json;

use super::{EvolveOptions, Job, Needs, Work, open_beside};
use crate::formats::{self, Source};
use crate::output::{Output, PHI_DESCRIPTION};
use crate::segment::{self, DEFAULT_CURVATURE, Evolution, Segmentation, Start, fields, signed_distance};
use crate::solver::{BAND, Solver, Until};
use crate::volume::{Field, Patch, Region, Scan};
use crate::{Error, Result};

struct Evolving {
    evolution: Evolution,
    source: Option<Source>,
    is_mask: bool,
    phi: Option<Patch<f32>>,
}

impl Job {
    /// Checks the options, and reads the inputs' headers but no voxel.
    pub fn evolve(folder: &Path, options: &EvolveOptions) -> Result<Self> {
        let EvolveOptions { speed, phi, init, time, clamp_speed, running, reading } = options;
        let until =
            running.iterations.map(Until::Iterations).or(time.map(Until::Time)).unwrap_or(Until::Rest);
        let evolution = Evolution {
            curvature: running.curvature.unwrap_or(DEFAULT_CURVATURE),
            until,
            clamp_speed: *clamp_speed,
        };
        evolution.check()?;
        let path = phi.as_ref().or(init.as_ref()).ok_or(Error::Usage("give --phi or --init".into()))?;
        let source = formats::open(speed, &reading.selection())?;
        let start = open_beside(path, source.grid(), reading)?;

        let whole = Region::whole(source.grid().shape);
        let mut needs = Needs::new(&source, whole);
        needs.add_input(&start, 0);
        // The start as labels and as phi, both of which are gone before the solver fills up.
        needs.reading += 8 * whole.len() as u64;

        let given = fields(json!({ if init.is_some() { "init" } else { "phi" }: super::shown(path) }));
        let work = Evolving { evolution, source: Some(start), is_mask: init.is_some(), phi: None };
        Ok(Self::new(speed, source, folder, Box::new(work), needs, running, reading, given))
    }
}

impl Work for Evolving {
    fn command(&self) -> &'static str {
        "evolve"
    }

    fn default_outputs(&self) -> Vec<Output> {
        vec![Output::Mask, Output::Phi, Output::Slices, Output::Overview]
    }

    fn sources(&self) -> Vec<&Source> {
        self.source.iter().collect()
    }

    fn identity(&self) -> serde_json::Value {
        json!([format!("{:?}", self.evolution), self.is_mask])
    }

    fn read(&mut self) -> Result<()> {
        let Some(source) = self.source.take() else { return Ok(()) };
        let was_saved = source.description() == PHI_DESCRIPTION;
        let given = source.read()?;
        let shape = given.grid.shape;
        let as_it_is =
            || Patch::from_slices(shape, Region::whole(shape), BAND, |slice, out| given.fill(slice, out));
        self.phi = Some(if self.is_mask {
            let start = Start::from_mask(&given);
            start.check(shape)?;
            start.phi(shape, [1.0; 3], 0.0)
        } else {
            // Other programs keep a header when they change the values, so the band is checked too.
            let in_band =
                |phi: &Patch<f32>| phi.count(|value| value.abs() <= BAND) == phi.values.len() as u64;
            was_saved.then(as_it_is).filter(in_band).map_or_else(|| signed_distance(&given), Ok)?
        });
        Ok(())
    }

    fn solve<'a>(&'a mut self, speed: &'a Scan, solver: &mut Solver) -> Result<Segmentation<'a>> {
        let phi = self.phi.take().expect("a job reads before it solves");
        segment::evolve(phi, speed, &self.evolution, solver)
    }
}
