//! The options of a job, as the command line and a manifest's rows give them.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::Device;
use super::values::{self, Ball};
use crate::formats::{Format, Selection};
use crate::output::Output;
use crate::segment::{Edge, Limits, Model, Refine, SeedAlone, Settings, Window};
use crate::volume::Region;
use crate::{Error, Result};

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// Voxel size in millimetres, in place of the file's
    #[arg(long, value_name = "X,Y,Z", value_parser = values::spacing, allow_hyphen_values = true)]
    pub spacing: Option<[f64; 3]>,
    /// Which time point to read, from 0
    #[arg(long, value_name = "N")]
    pub frame: Option<usize>,
    /// Which channel or colour to read, from 0
    #[arg(long, value_name = "N")]
    pub channel: Option<usize>,
    /// Which series to read, where a folder or file holds several
    #[arg(long, value_name = "ID")]
    pub series: Option<String>,
}

impl Reading {
    pub fn selection(&self) -> Selection {
        Selection {
            frame: self.frame,
            channel: self.channel,
            series: self.series.clone(),
            spacing: self.spacing,
        }
    }
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Start")]
pub struct Starting {
    /// A ball to grow from, at voxel indices from 0; repeatable [default radius: max(2, 6 x curvature), and more under a weak --balloon]
    #[arg(long, value_name = "X,Y,Z[,R]", value_parser = values::ball, allow_hyphen_values = true)]
    pub seed: Vec<Ball>,
    /// The same in RAS millimetres
    #[arg(long, value_name = "X,Y,Z[,R]", value_parser = values::ball, allow_hyphen_values = true)]
    pub seed_mm: Vec<Ball>,
    /// Seeds from a CSV file (x,y,z or x_mm,y_mm,z_mm; radius; label) or 3D Slicer markups
    #[arg(long, value_name = "FILE")]
    pub seeds: Option<PathBuf>,
    /// A mask on the scan's grid; all but 0 is inside
    #[arg(long, value_name = "MASK")]
    pub init: Option<PathBuf>,
    /// The same, each value a label of its own
    #[arg(long, value_name = "MAP", conflicts_with = "init")]
    pub init_labels: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum ModelName {
    /// Grow where the intensity lies between two bounds, which are found from the seed if none is given
    Window,
    /// Refine a rough mask by the intensities inside and around it
    Region,
    /// Grow until the intensity changes sharply: a geodesic active contour
    Edge,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Model")]
pub struct Modelling {
    /// What drives the surface
    #[arg(long, value_enum, ignore_case = true, default_value = "window")]
    pub model: ModelName,
    /// The least intensity inside
    #[arg(long, value_name = "L", value_parser = values::number, allow_hyphen_values = true)]
    pub lower: Option<f64>,
    /// The greatest intensity inside
    #[arg(long, value_name = "U", value_parser = values::number, allow_hyphen_values = true)]
    pub upper: Option<f64>,
    /// How far inside a bound the speed reaches 1 [default: as far as the seed's median is]
    #[arg(long, value_name = "S", value_parser = values::positive, allow_hyphen_values = true)]
    pub softness: Option<f64>,
    /// Lefohn's spelling: the middle of the window
    #[arg(long, value_name = "T", value_parser = values::number, allow_hyphen_values = true)]
    #[arg(requires = "epsilon", conflicts_with_all = ["lower", "upper", "softness"])]
    pub threshold: Option<f64>,
    /// Half the window's width, and its softness
    #[arg(long, value_name = "E", value_parser = values::positive, allow_hyphen_values = true)]
    #[arg(requires = "threshold", conflicts_with_all = ["lower", "upper", "softness"])]
    pub epsilon: Option<f64>,
    /// Lefohn's share of the data term, above 0 and up to 1: the curvature weight is (1-A)/(2AE)
    #[arg(long, value_name = "A", value_parser = values::share, allow_hyphen_values = true)]
    #[arg(requires = "threshold", conflicts_with_all = ["curvature", "lower", "upper", "softness"])]
    pub alpha: Option<f64>,
    /// With no bounds, which candidate to take: below 0 tighter, above 0 looser [default: 0]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub pick: Option<i32>,
    /// For --model region: how far the surface may move, in voxels along any axis [default: 3]
    #[arg(long, value_name = "VOXELS", value_parser = values::positive, allow_hyphen_values = true)]
    pub reach: Option<f64>,
    /// For --model edge: the change of intensity per smallest spacing that halves the speed; lower stops at fainter edges [default: from the edges around the seed]
    #[arg(long, value_name = "K", value_parser = values::positive, allow_hyphen_values = true)]
    pub edge_scale: Option<f64>,
    /// For --model edge: the outward speed away from edges; below 0 shrinks [default: 0.35]
    #[arg(long, value_name = "B", value_parser = values::number, allow_hyphen_values = true)]
    pub balloon: Option<f64>,
    /// For --model edge: how strongly edges hold the surface [default: 4.05, and more under a stronger or a negative --balloon]
    #[arg(long, value_name = "A", value_parser = values::number, allow_hyphen_values = true)]
    pub attraction: Option<f64>,
    /// Sigma of a Gaussian applied before the speed is made, in smallest voxel spacings [default: 0.5, and 2.75 for --model edge]
    #[arg(long, value_name = "SIGMA", value_parser = values::number, allow_hyphen_values = true)]
    pub smooth: Option<f64>,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Leak controls")]
pub struct Limiting {
    /// Voxels that stay outside: all but 0 in a mask on the scan's grid
    #[arg(long, value_name = "MASK")]
    pub exclude: Option<PathBuf>,
    /// Work on this box alone, ends included; needs less memory
    #[arg(long = "box", value_name = "X0:X1,Y0:Y1,Z0:Z1", value_parser = values::region, allow_hyphen_values = true)]
    pub within: Option<Region>,
    /// Stay this near the seeds or the starting mask
    #[arg(long, value_name = "MM", value_parser = values::positive, allow_hyphen_values = true)]
    pub max_distance: Option<f64>,
    /// Stop, as leaked, on passing this volume
    #[arg(long, value_name = "ML", value_parser = values::positive, allow_hyphen_values = true)]
    pub max_volume: Option<f64>,
    /// Afterwards cut bridges too thin for a ball of this radius, in smallest voxel spacings, and keep the seeds' pieces
    #[arg(long, value_name = "R", value_parser = values::positive, allow_hyphen_values = true)]
    pub open: Option<f64>,
    /// Afterwards take in what the region encloses
    #[arg(long)]
    pub fill_holes: bool,
}

#[derive(Clone, Debug, Args, Serialize)]
#[command(next_help_heading = "Run")]
pub struct Running {
    /// Lower follows thin branches; higher stops leaks [default: 0.5]
    #[arg(long, value_name = "W", value_parser = values::number, allow_hyphen_values = true)]
    pub curvature: Option<f64>,
    /// Take N steps [default: until the surface rests]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub iterations: Option<u64>,
    /// What to write beside report.json [default: mask,slices,overview, and for evolve phi too]
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',', ignore_case = true)]
    pub save: Vec<Output>,
    /// The format of the volumes written
    #[arg(long, value_enum, ignore_case = true, default_value = "nifti")]
    pub format: Format,
    /// auto, cpu, cuda or cuda:N. auto takes a GPU where one works, the job fits, and it repays starting
    #[arg(long, default_value = "auto")]
    #[serde(skip)]
    pub device: Device,
    /// How many CPU threads to use [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), allow_hyphen_values = true)]
    #[serde(skip)]
    pub threads: Option<u16>,
    /// Replace an earlier result in the folder
    #[arg(long)]
    #[serde(skip)]
    pub overwrite: bool,
}

impl Running {
    pub fn thread_count(&self) -> usize {
        self.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }
}

/// Everything `isofront segment` takes but the scan and the folder.
#[derive(Clone, Debug, Args)]
pub struct SegmentOptions {
    #[command(flatten)]
    pub starting: Starting,
    #[command(flatten)]
    pub modelling: Modelling,
    #[command(flatten)]
    pub limiting: Limiting,
    #[command(flatten)]
    pub running: Running,
    #[command(flatten)]
    pub reading: Reading,
}

impl SegmentOptions {
    /// The checked settings, without the excluded mask, which is still to be read.
    pub fn settings(&self) -> Result<Settings> {
        let Starting { seed, seed_mm, seeds, init, init_labels } = &self.starting;
        if seed.is_empty()
            && seed_mm.is_empty()
            && [seeds, init, init_labels].iter().all(|path| path.is_none())
        {
            return Err(Error::Usage(
                "there is nothing to start from; give --seed X,Y,Z, --seed-mm, --seeds or --init".into(),
            ));
        }
        let Modelling { alpha, epsilon, smooth, .. } = self.modelling;
        let Limiting { within, max_distance, max_volume, open, fill_holes, .. } = self.limiting;
        let defaults = Settings::new(self.modelling.model()?);
        let lefohn = alpha.zip(epsilon).map(|(alpha, epsilon)| (1.0 - alpha) / (2.0 * alpha * epsilon));
        let settings = Settings {
            curvature: self.running.curvature.or(lefohn).unwrap_or(defaults.curvature),
            smooth: smooth.unwrap_or(defaults.smooth),
            iterations: self.running.iterations,
            limits: Limits {
                exclude: None,
                within,
                max_distance_mm: max_distance,
                max_volume_ml: max_volume,
            },
            open,
            fill_holes,
            ..defaults
        };
        settings.check()?;
        Ok(settings)
    }
}

impl Modelling {
    fn model(&self) -> Result<Model> {
        let window = match self.threshold.zip(self.epsilon) {
            Some((middle, half)) => {
                Window { lower: Some(middle - half), upper: Some(middle + half), softness: Some(half) }
            }
            None => Window { lower: self.lower, upper: self.upper, softness: self.softness },
        };
        let edge = self.balloon.map_or_else(Edge::default, Edge::with_balloon);
        let model = match self.model {
            ModelName::Window if window.lower.or(window.upper).is_some() => Model::Window(window),
            ModelName::Window => Model::SeedAlone(SeedAlone { pick: self.pick.unwrap_or(0) }),
            ModelName::Region => {
                Model::Region(self.reach.map_or_else(Refine::default, |reach| Refine { reach }))
            }
            ModelName::Edge => Model::Edge(Edge {
                scale: self.edge_scale,
                balloon: edge.balloon,
                attraction: self.attraction.unwrap_or(edge.attraction),
            }),
        };
        self.refuse_foreign_flags(&model).map(|()| model)
    }

    fn refuse_foreign_flags(&self, model: &Model) -> Result<()> {
        let window = (matches!(model, Model::Window(_)), "--model window with --lower or --upper");
        let alone = (matches!(model, Model::SeedAlone(_)), "--model window with no bounds");
        let region = (matches!(model, Model::Region(_)), "--model region");
        let edge = (matches!(model, Model::Edge(_)), "--model edge");
        let flags = [
            ("--lower", self.lower.is_some(), (window.0, "--model window")),
            ("--upper", self.upper.is_some(), (window.0, "--model window")),
            ("--threshold", self.threshold.is_some(), (window.0, "--model window")),
            ("--softness", self.softness.is_some(), window),
            ("--pick", self.pick.is_some(), alone),
            ("--reach", self.reach.is_some(), region),
            ("--edge-scale", self.edge_scale.is_some(), edge),
            ("--balloon", self.balloon.is_some(), edge),
            ("--attraction", self.attraction.is_some(), edge),
        ];
        match flags.into_iter().find(|&(_, given, (chosen, _))| given && !chosen) {
            Some((flag, _, (_, owner))) => {
                Err(Error::Usage(format!("{flag} applies only to {owner}; leave it out, or use that model")))
            }
            None => Ok(()),
        }
    }
}

/// Everything `isofront evolve` takes but the folder.
#[derive(Clone, Debug, Args)]
pub struct EvolveOptions {
    /// The speed D; positive grows the region, and what is not finite is a barrier
    #[arg(long, value_name = "FILE")]
    pub speed: PathBuf,
    /// Any signed function on the speed's grid, negative inside
    #[arg(long, value_name = "FILE", required_unless_present = "init")]
    pub phi: Option<PathBuf>,
    /// A mask to start from, in place of --phi
    #[arg(long, value_name = "MASK", conflicts_with = "phi")]
    pub init: Option<PathBuf>,
    /// Go on to exactly this time, in smallest voxel spacings at speed 1
    #[arg(long, value_name = "T", value_parser = values::number, allow_hyphen_values = true, conflicts_with = "iterations")]
    pub time: Option<f64>,
    /// Limit D to plus or minus this
    #[arg(long, value_name = "LIMIT", value_parser = values::positive, allow_hyphen_values = true)]
    pub clamp_speed: Option<f64>,
    #[command(flatten)]
    pub running: Running,
    #[command(flatten)]
    pub reading: Reading,
}
