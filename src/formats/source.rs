//! An input whose headers have been read and whose voxels have not.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::align::Turn;
use super::fields::joined;
use super::problem::{Parsed, Problem, about, refuse};
use super::{Selection, detect};
use crate::host_memory::shortage;
use crate::volume::{Grid, Scan, VoxelType, Voxels};
use crate::{Error, Result};

/// A picometre to a thousand kilometres: past any scanner, and safe in `f32`.
const SPACINGS_MM: RangeInclusive<f64> = 1e-9..=1e9;
/// 256 TiB, more than a process can address.
const MOST_BYTES: u64 = 1 << 48;

/// Fills the bytes of all voxels, x fastest, in this machine's byte order.
type Decode = Box<dyn FnOnce(&mut [u8]) -> Parsed<()> + Send + Sync>;

/// A scan that is ready to be read.
pub struct Source {
    path: PathBuf,
    turn: Option<Turn>,
    decode: Decode,
    stored: VoxelType,
    pub(super) format_name: &'static str,
    pub(super) grid: Grid,
    pub(super) slope: f64,
    pub(super) intercept: f64,
    pub(super) description: String,
    pub(super) notes: Vec<String>,
    pub(super) files: Vec<PathBuf>,
    pub(super) scratch_bytes: u64,
}

/// Reads the headers of a file or a folder, and checks that the files can hold what they claim.
pub fn open(path: &Path, selection: &Selection) -> Result<Source> {
    if let Some(spacing @ [x, y, z]) = selection.spacing
        && !is_usable(spacing)
    {
        return Err(Error::Usage(format!("--spacing {x},{y},{z} is not three lengths from 1e-9 to 1e9 mm")));
    }
    about(path, || {
        let mut source = detect::open(path, selection)?;
        source.path = path.into();
        if !path.is_dir() && !source.files.iter().any(|file| file == path) {
            source.files.insert(0, path.into());
        }
        byte_count(&source.grid.shape, source.stored.bytes())?;
        if let Some(spacing) = selection.spacing {
            source.grid = source.grid.with_spacing(spacing);
        }
        check_geometry(&source.grid)?;
        Ok(source)
    })
}

impl Source {
    pub(super) fn new(
        format_name: &'static str,
        grid: Grid,
        stored: VoxelType,
        decode: impl FnOnce(&mut [u8]) -> Parsed<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            path: PathBuf::new(),
            turn: None,
            decode: Box::new(decode),
            stored,
            format_name,
            grid,
            slope: 1.0,
            intercept: 0.0,
            description: String::new(),
            notes: Vec::new(),
            files: Vec::new(),
            scratch_bytes: 0,
        }
    }

    /// The grid of the scan that [`Source::read`] gives.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The type of the voxels that [`Source::read`] gives.
    pub fn stored(&self) -> VoxelType {
        self.stored
    }

    pub fn format_name(&self) -> &str {
        self.format_name
    }

    /// The text given to [`write`](super::write()), if the file carries one.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// What the user should know about how the input was understood.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Every file of the input.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// An upper bound of the memory that [`Source::read`] needs beyond the voxels, on the rayon pool
    /// in which the source was opened.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes + self.turn.map_or(0, |_| self.voxel_bytes())
    }

    /// Makes this a second input for a scan on `grid`. The same grid in another axis order or
    /// direction is turned to match as it is read, and any other grid is refused.
    pub fn onto(mut self, grid: &Grid) -> Result<Self> {
        let turn = about(&self.path, || Turn::between(&self.grid, grid))?;
        let name = self.path.display();
        if turn.moves_voxels() {
            self.notes.push(format!("{name} has another axis order or direction, and was turned to match"));
        } else if self.grid.affine.is_some() != grid.affine.is_some() {
            self.notes.push(format!(
                "only one of {name} and the scan has an orientation, so they were matched voxel by voxel"
            ));
        }
        let turn = self.turn.map_or(turn, |earlier| earlier.then(turn));
        self.turn = turn.moves_voxels().then_some(turn);
        self.grid = grid.clone();
        Ok(self)
    }

    /// Decodes the voxels, on the current rayon pool.
    pub fn read(self) -> Result<Scan> {
        let Self { path, turn, decode, stored, grid, slope, intercept, .. } = self;
        let count = grid.voxel_count();
        let allocate =
            || Voxels::zeroed(stored, count).ok_or_else(|| shortage((count * stored.bytes()) as u64));
        let mut voxels = allocate()?;
        about(&path, || decode(voxels.bytes_mut()))?;
        if let Some(turn) = turn {
            let mut turned = allocate()?;
            turn.apply(&voxels, grid.shape, &mut turned);
            voxels = turned;
        }
        Ok(Scan { grid, voxels, slope, intercept })
    }

    fn voxel_bytes(&self) -> u64 {
        (self.grid.voxel_count() * self.stored.bytes()) as u64
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({}, {}, {})", self.path.display(), self.format_name, self.stored.name(), self.grid)
    }
}

/// The bytes in an array of the claimed `sizes`. After this check, products of them cannot overflow.
pub(super) fn byte_count(sizes: &[usize], item_bytes: usize) -> Parsed<u64> {
    let listed = || joined(sizes, "x");
    match sizes.iter().try_fold(item_bytes as u64, |bytes, &size| bytes.checked_mul(size as u64)) {
        Some(0) => Err(Problem::damaged(format_args!("its size is {}, which holds no voxel", listed()))),
        Some(bytes) if bytes <= MOST_BYTES => Ok(bytes),
        _ => Err(Problem::damaged(format_args!("it claims {} voxels", listed()))),
    }
}

/// Refuses a header that claims more bytes of voxels than its file has room for, once decoded.
pub(super) fn require_room(claimed: u64, room: u64) -> Parsed<()> {
    if claimed > room {
        refuse!(
            "the file is cut short or its header is wrong: it claims {claimed} bytes of voxels \
             and has room for {room} at most; copy or export it again"
        );
    }
    Ok(())
}

fn is_usable(spacing: [f64; 3]) -> bool {
    spacing.iter().all(|step| SPACINGS_MM.contains(step))
}

fn check_geometry(grid: &Grid) -> Parsed<()> {
    if let Some(spacing) = grid.spacing.filter(|&spacing| !is_usable(spacing)) {
        let [x, y, z] = spacing.map(|step| step as f32);
        refuse!("its spacing is {x:?},{y:?},{z:?} mm, which no scan has; give the true one with --spacing");
    }
    if let Some(affine) = grid.affine {
        let squareness = affine.determinant().abs() / affine.step_lengths().iter().product::<f64>();
        let bounded = affine.0.as_flattened().iter().all(|entry| entry.abs() < 1e12);
        if !(bounded && squareness > 1e-3 && is_usable(affine.step_lengths())) {
            return Err(Problem::damaged(format_args!("its axes do not span a volume: {grid}")));
        }
    }
    Ok(())
}
