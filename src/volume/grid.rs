//! Where a volume's voxels lie in the world.

use std::array::from_fn;
use std::fmt;

use super::NiftiForms;

/// Takes a voxel index `[x, y, z, 1]` to RAS millimetres; the first three rows of the 4x4 matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine(pub [[f64; 4]; 3]);

impl Affine {
    /// Axes along R, A and S, with the first voxel at the origin.
    pub fn scaling(spacing: [f64; 3]) -> Self {
        Self(from_fn(|row| from_fn(|column| if row == column { spacing[row] } else { 0.0 })))
    }

    /// From the steps along x, y and z, and the place of the first voxel.
    pub fn from_columns(steps: [[f64; 3]; 3], origin: [f64; 3]) -> Self {
        Self(from_fn(|row| [steps[0][row], steps[1][row], steps[2][row], origin[row]]))
    }

    /// For a single slice: the step along z is `thickness` long, and square to those along x and y.
    pub fn from_plane(steps: [[f64; 3]; 2], thickness: f64, origin: [f64; 3]) -> Self {
        let normal = Self::from_columns([steps[0], steps[1], [0.0; 3]], origin).slice_normal();
        Self::from_columns([steps[0], steps[1], normal.map(|part| part * thickness)], origin)
    }

    /// The unit vector along x cross y.
    pub fn slice_normal(&self) -> [f64; 3] {
        let normal: [f64; 3] = from_fn(|row| self.cofactor(row, 2));
        normal.map(|part| part / length(normal))
    }

    /// Turns an affine into LPS, as DICOM and ITK count, into one into RAS, or back.
    pub fn swap_lps_and_ras(&self) -> Self {
        // Subtracting from 0 avoids negative zeros.
        Self([self.0[0].map(|entry| 0.0 - entry), self.0[1].map(|entry| 0.0 - entry), self.0[2]])
    }

    /// The same affine with the world measured in a unit `factor` times smaller.
    pub fn times(&self, factor: f64) -> Self {
        Self(self.0.map(|row| row.map(|entry| entry * factor)))
    }

    /// The length of the step along each axis.
    pub fn step_lengths(&self) -> [f64; 3] {
        from_fn(|axis| length(self.column(axis)))
    }

    /// The same directions and origin, with each step multiplied by its factor.
    pub fn stretched(&self, factors: [f64; 3]) -> Self {
        Self(self.0.map(|[x, y, z, origin]| [x * factors[0], y * factors[1], z * factors[2], origin]))
    }

    /// Whether both put every voxel of `shape` in the same place, within a twentieth of a voxel.
    /// That allows for the rounding of quaternions and of DICOM's decimal strings.
    pub fn agrees_with(&self, other: &Self, shape: [usize; 3]) -> bool {
        let Some(inverse) = self.inverse() else { return false };
        (0..8).all(|corner| {
            let at: [f64; 3] = from_fn(|axis| ((corner >> axis & 1) * (shape[axis] - 1)) as f64);
            let back = inverse.apply(other.apply(at));
            (0..3).all(|axis| (back[axis] - at[axis]).abs() <= 0.05)
        })
    }

    pub fn apply(&self, point: [f64; 3]) -> [f64; 3] {
        self.0.map(|row| row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3])
    }

    /// The step in the world for one voxel along `axis`.
    pub fn column(&self, axis: usize) -> [f64; 3] {
        self.0.map(|row| row[axis])
    }

    /// A voxel's volume; negative on a mirrored grid.
    pub fn determinant(&self) -> f64 {
        (0..3).map(|column| self.0[0][column] * self.cofactor(0, column)).sum()
    }

    /// From the world back to voxel indices, unless the axes are degenerate.
    pub fn inverse(&self) -> Option<Self> {
        let determinant = self.determinant();
        determinant.is_normal().then(|| {
            Self(from_fn(|row| {
                let [a, b, c] = from_fn(|column| self.cofactor(column, row) / determinant);
                let [x, y, z] = self.column(3);
                [a, b, c, -(a * x + b * y + c * z)]
            }))
        })
    }

    fn cofactor(&self, row: usize, column: usize) -> f64 {
        let at = |down: usize, right: usize| self.0[(row + down) % 3][(column + right) % 3];
        at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1)
    }
}

fn is_positive(spacing: &[f64; 3]) -> bool {
    spacing.iter().all(|&step| step > 0.0 && step.is_finite())
}

fn length(vector: [f64; 3]) -> f64 {
    vector.iter().map(|part| part * part).sum::<f64>().sqrt()
}

/// A volume's shape, and what its file says of its size and place.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// Voxels along x, y and z.
    pub shape: [usize; 3],
    /// Millimetres between voxels, each finite and positive, where known.
    pub spacing: Option<[f64; 3]>,
    /// The place in the world, where the file gives an orientation.
    pub affine: Option<Affine>,
    /// A NIfTI scan's own header fields, which outputs repeat while they still give this geometry.
    pub nifti_forms: Option<NiftiForms>,
    /// The grid as its file gives it, where [`Grid::with_spacing`] replaced the spacing.
    pub original: Option<Box<Grid>>,
}

impl Grid {
    /// A grid of unknown spacing and place.
    pub fn new(shape: [usize; 3]) -> Self {
        Self { shape, spacing: None, affine: None, nifti_forms: None, original: None }
    }

    /// A grid whose spacing is the length of the affine's steps.
    pub fn placed(shape: [usize; 3], affine: Affine) -> Self {
        Self { spacing: Some(affine.step_lengths()), affine: Some(affine), ..Self::new(shape) }
    }

    /// A grid from a spacing and an affine of unit steps. A spacing that is not positive stays out
    /// of the affine, so that [`Grid::with_spacing`] can still put it right.
    pub(crate) fn spaced(shape: [usize; 3], spacing: [f64; 3], unit_steps: Affine) -> Self {
        let affine = if is_positive(&spacing) { unit_steps.stretched(spacing) } else { unit_steps };
        Self { spacing: Some(spacing), affine: Some(affine), ..Self::new(shape) }
    }

    /// The same voxels, directions and origin at another spacing.
    pub fn with_spacing(&self, spacing: [f64; 3]) -> Self {
        let affine = self.affine.map(|affine| {
            let old = self.spacing.filter(is_positive).unwrap_or_else(|| affine.step_lengths());
            affine.stretched(from_fn(|axis| spacing[axis] / old[axis]))
        });
        Self { spacing: Some(spacing), affine, original: Some(Box::new(self.clone())), ..self.clone() }
    }

    pub fn voxel_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The spacing in units of its smallest entry, in which the solver measures all lengths.
    pub fn relative_spacing(&self) -> [f64; 3] {
        let spacing = self.spacing.unwrap_or([1.0; 3]);
        let smallest = spacing.into_iter().fold(f64::INFINITY, f64::min);
        // Files round spacings differently; five decimals make 0.01:0.03 the same job as 1:3.
        spacing.map(|step| (step / smallest * 1e5).round() / 1e5)
    }

    /// Millimetres in one unit of [`Grid::relative_spacing`].
    pub fn smallest_spacing(&self) -> Option<f64> {
        self.spacing.map(|spacing| spacing.into_iter().fold(f64::INFINITY, f64::min))
    }

    /// The affine, or for a grid with no orientation its spacing (1 if unknown) along R, A and S.
    pub fn placement(&self) -> Affine {
        self.affine.unwrap_or_else(|| Affine::scaling(self.spacing.unwrap_or([1.0; 3])))
    }

    /// One voxel's volume in millilitres, where the spacing is known.
    pub fn voxel_ml(&self) -> Option<f64> {
        self.spacing.map(|_| self.placement().determinant().abs() / 1000.0)
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [width, height, depth] = self.shape;
        write!(out, "{width}x{height}x{depth} voxels, ")?;
        match self.spacing.map(|spacing| spacing.map(|step| step as f32)) {
            Some([x, y, z]) => write!(out, "spacing {x},{y},{z} mm, ")?,
            None => write!(out, "no spacing, ")?,
        }
        match self.affine {
            Some(affine) => write!(out, "affine {:?}", affine.0.map(|row| row.map(|entry| entry as f32))),
            None => write!(out, "no orientation"),
        }
    }
}
