//! NIfTI's two descriptions of a grid's place: the qform (a quaternion) and the sform (a matrix).

use std::array::from_fn;

use super::{Affine, Grid};

const SCANNER_SPACE: i32 = 1;
const MILLIMETRES: i32 = 2;

/// The geometry fields of a NIfTI header, in the file's own units.
#[derive(Clone, Debug, PartialEq)]
pub struct NiftiForms {
    /// Entry 0 is the qform's handedness, and 1 to 3 are the spacing.
    pub pixdim: [f64; 8],
    /// `xyzt_units`.
    pub units: i32,
    pub qform_code: i32,
    pub sform_code: i32,
    /// b, c and d of a unit quaternion.
    pub quaternion: [f64; 3],
    pub qform_origin: [f64; 3],
    pub sform: Affine,
}

impl NiftiForms {
    /// The fields to write for `grid`: those it was read from, unless its geometry has changed since.
    pub(crate) fn describing(grid: &Grid) -> Self {
        let kept = grid.nifti_forms.as_ref();
        if let Some(forms) = kept.filter(|forms| forms.still_describe(grid)) {
            return forms.clone();
        }
        let space = kept.map_or(0, |forms| forms.qform_code.max(forms.sform_code)).max(SCANNER_SPACE);
        let code = if grid.affine.is_some() { space } else { 0 };
        let sform = grid.placement();
        let handedness = sform.determinant().signum();
        let [x, y, z] = grid.spacing.unwrap_or([1.0; 3]);
        Self {
            pixdim: [handedness, x, y, z, 1.0, 1.0, 1.0, 1.0],
            units: if grid.spacing.is_some() { MILLIMETRES } else { 0 },
            qform_code: code,
            sform_code: code,
            quaternion: quaternion_of(rotation_of(sform)),
            qform_origin: sform.column(3),
            sform,
        }
    }

    fn still_describe(&self, grid: &Grid) -> bool {
        grid.spacing == Some(self.spacing(grid.shape)) && grid.affine == self.affine()
    }

    /// The sform if there is one, as nibabel and FSL choose, or else the qform. In millimetres.
    pub(crate) fn affine(&self) -> Option<Affine> {
        self.sform().or_else(|| self.qform())
    }

    pub(crate) fn sform(&self) -> Option<Affine> {
        (self.sform_code > 0).then(|| self.sform.times(self.unit_mm()))
    }

    /// Method 2 of nifti1.h.
    pub(crate) fn qform(&self) -> Option<Affine> {
        let squares: f64 = self.quaternion.iter().map(|part| part * part).sum();
        // As in nifti1_io.c, what rounding leaves of a half turn's real part counts as 0.
        let (a, length) =
            if squares > 1.0 - 1e-7 { (0.0, squares.sqrt()) } else { ((1.0 - squares).sqrt(), 1.0) };
        let [b, c, d] = self.quaternion.map(|part| part / length);
        let [x, y, z] = self.qform_origin;
        let rotation = Affine([
            [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c), x],
            [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b), y],
            [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c, z],
        ]);
        let mut steps = from_fn(|axis| self.positive_pixdim(axis).unwrap_or(1.0));
        if self.pixdim[0] < 0.0 {
            steps[2] = -steps[2];
        }
        (self.qform_code > 0).then(|| rotation.stretched(steps).times(self.unit_mm()))
    }

    /// Millimetres: pixdim, unless the sform contradicts it. A bad pixdim is passed on to be refused,
    /// except along an axis of one voxel, where 2D files leave it unset.
    pub(crate) fn spacing(&self, shape: [usize; 3]) -> [f64; 3] {
        from_fn(|axis| match self.positive_pixdim(axis) {
            None if shape[axis] > 1 => self.pixdim[axis + 1],
            step => {
                let step = step.unwrap_or(1.0) * self.unit_mm();
                self.step_against_pixdim(axis, step).unwrap_or(step)
            }
        })
    }

    /// Whether [`NiftiForms::spacing`] had to set pixdim aside.
    pub(crate) fn sform_contradicts_pixdim(&self) -> bool {
        (0..3).any(|axis| {
            let step = self.positive_pixdim(axis);
            step.is_some_and(|step| self.step_against_pixdim(axis, step * self.unit_mm()).is_some())
        })
    }

    /// The sform's step, if it is not `step`. On a sheared grid both the distance between voxels
    /// and that between their planes are in use as the spacing.
    fn step_against_pixdim(&self, axis: usize, step: f64) -> Option<f64> {
        let sform = self.sform()?;
        let between_voxels = sform.step_lengths()[axis];
        let [a, b, c, _] = sform.inverse()?.0[axis];
        let between_planes = 1.0 / (a * a + b * b + c * c).sqrt();
        (step < between_planes * 0.999 || step > between_voxels * 1.001).then_some(between_voxels)
    }

    fn positive_pixdim(&self, axis: usize) -> Option<f64> {
        Some(self.pixdim[axis + 1]).filter(|&step| step > 0.0 && step.is_finite())
    }

    fn unit_mm(&self) -> f64 {
        match self.units & 7 {
            1 => 1000.0,
            3 => 0.001,
            _ => 1.0,
        }
    }
}

/// The rotation that keeps the x axis and the plane of the slices (Gram-Schmidt), as rows.
fn rotation_of(affine: Affine) -> [[f64; 3]; 3] {
    let (along, normal) = (affine.column(0), affine.slice_normal());
    let across = Affine::from_plane([normal, along], 1.0, [0.0; 3]).column(2);
    let axes = Affine::from_columns([along, across, normal], [0.0; 3]);
    axes.stretched(axes.step_lengths().map(f64::recip)).0.map(|[x, y, z, _]| [x, y, z])
}

/// Shepperd's method: of the products of pairs of a, b, c and d, use the row with the largest square.
fn quaternion_of(r: [[f64; 3]; 3]) -> [f64; 3] {
    let products = [
        [1.0 + r[0][0] + r[1][1] + r[2][2], r[2][1] - r[1][2], r[0][2] - r[2][0], r[1][0] - r[0][1]],
        [r[2][1] - r[1][2], 1.0 + r[0][0] - r[1][1] - r[2][2], r[0][1] + r[1][0], r[0][2] + r[2][0]],
        [r[0][2] - r[2][0], r[0][1] + r[1][0], 1.0 - r[0][0] + r[1][1] - r[2][2], r[1][2] + r[2][1]],
        [r[1][0] - r[0][1], r[0][2] + r[2][0], r[1][2] + r[2][1], 1.0 - r[0][0] - r[1][1] + r[2][2]],
    ];
    let largest = (1..4).fold(0, |best, at| if products[at][at] > products[best][best] { at } else { best });
    let row = products[largest];
    // The file holds no a and takes it as non-negative.
    let divisor = (2.0 * row[largest].sqrt()).copysign(row[0]);
    from_fn(|part| row[part + 1] / divisor)
}
