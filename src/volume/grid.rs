//! Where a volume's voxels lie in the world.

use std::array::from_fn;

/// Takes a voxel index `[x, y, z, 1]` to RAS millimetres; the first three rows of the 4x4 matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine(pub [[f64; 4]; 3]);

impl Affine {
    /// Axes along R, A and S, with the first voxel at the origin.
    pub fn scaling(spacing: [f64; 3]) -> Self {
        Self(from_fn(|row| from_fn(|column| if row == column { spacing[row] } else { 0.0 })))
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

/// A volume's shape, and what its file says of its size and place.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// Voxels along x, y and z.
    pub shape: [usize; 3],
    /// Millimetres between voxels, each finite and positive, where known.
    pub spacing: Option<[f64; 3]>,
    /// The place in the world, where the file gives an orientation.
    pub affine: Option<Affine>,
}

impl Grid {
    /// A grid of unknown spacing and place.
    pub fn new(shape: [usize; 3]) -> Self {
        Self { shape, spacing: None, affine: None }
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
