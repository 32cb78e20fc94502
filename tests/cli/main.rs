//! The real binary, as users run it.

mod batch;
mod devices;
mod evolve;
mod folder;
mod leaks;
mod outputs;
mod segment;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use isofront::formats::{self, Format};
use isofront::volume::{Affine, Field, Grid, Patch, Region};
use serde_json::Value;
use support::{distance, volume};

const SHAPE: [usize; 3] = [45, 40, 37];
const CENTRE: [f64; 3] = [21.0, 19.0, 18.0];
/// Finds the ball in `ball.nii.gz`.
const BALL_JOB: &str = "segment ball.nii.gz --seed 21,19,18 --lower 50";

/// A folder to run commands in. It starts with `ball.nii.gz`: 100 within 12 voxels of `CENTRE`, 0 elsewhere.
struct Desk(tempfile::TempDir);

/// How a command ended.
struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.scan("ball.nii.gz", SHAPE, |at| if in_ball(at, CENTRE, 12.0) { 100.0 } else { 0.0 });
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a NIfTI file with voxels of 1 mm.
    fn scan(&self, name: &str, shape: [usize; 3], value: impl FnMut([usize; 3]) -> f32) {
        self.scan_on(name, &Grid::placed(shape, Affine::scaling([1.0; 3])), value);
    }

    fn scan_on(&self, name: &str, grid: &Grid, value: impl FnMut([usize; 3]) -> f32) {
        formats::write(
            &mut File::create(self.path(name)).unwrap(),
            Format::Nifti,
            grid,
            &volume(grid.shape, value),
            "",
        )
        .unwrap();
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_isofront"));
        command.args(words.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    fn run(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    /// Runs a job that is to succeed, into `folder`, and gives its mask.
    fn mask(&self, words: &str, folder: &str) -> Patch<f32> {
        self.run(&format!("{words} -o {folder}")).expect(0, "");
        self.volume(&format!("{folder}/mask.nii.gz"))
    }

    /// Runs a job that is to be refused, with nothing written.
    fn refuses(&self, words: &str, message: &str) {
        self.run(&format!("{words} -o refused")).expect(2, message);
        assert!(!self.path("refused").exists(), "{words}");
    }

    fn volume(&self, name: &str) -> Patch<f32> {
        let scan = formats::open(&self.path(name), &Default::default()).unwrap().read().unwrap();
        let region = Region::whole(scan.grid.shape);
        Patch { shape: scan.grid.shape, region, values: scan.values_in(region), background: 0.0 }
    }

    fn report(&self, folder: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(folder).join("report.json")).unwrap()).unwrap()
    }

    /// Every file under `folder`. Reports lose the parts that differ from run to run.
    fn contents(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        fn walk(folder: &Path) -> Vec<PathBuf> {
            let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
            entries.flat_map(|path| if path.is_dir() { walk(&path) } else { vec![path] }).collect()
        }
        let read = |path: PathBuf| {
            let mut bytes = fs::read(&path).unwrap();
            if let (true, Ok(mut report)) =
                (path.ends_with("report.json"), serde_json::from_slice::<Value>(&bytes))
            {
                (report["seconds"], report["memory"]) = (Value::Null, Value::Null);
                bytes = report.to_string().into_bytes();
            }
            (path.strip_prefix(self.path(folder)).unwrap().to_owned(), bytes)
        };
        walk(&self.path(folder)).into_iter().map(read).collect()
    }
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn expect(self, code: i32, message: &str) -> Self {
        assert!(
            self.code == Some(code) && self.stderr.contains(message),
            "wanted {code} and {message:?}, got {:?} and:\n{}",
            self.code,
            self.stderr
        );
        self
    }
}

fn in_ball(at: [usize; 3], centre: [f64; 3], radius: f64) -> bool {
    distance(at, centre, [1.0; 3]) <= radius
}

fn dice(mask: &Patch<f32>, truth: impl Fn([usize; 3]) -> bool) -> f64 {
    let count =
        |wanted: &dyn Fn([usize; 3]) -> bool| mask.region.voxels().filter(|&at| wanted(at)).count() as f64;
    2.0 * count(&|at| mask.get(at) != 0.0 && truth(at)) / (count(&|at| mask.get(at) != 0.0) + count(&truth))
}

fn asset(name: &str) -> String {
    format!("{}/assets/{name}", env!("CARGO_MANIFEST_DIR"))
}
