//! What the solver's and the command line's tests share.

use std::path::{Path, PathBuf};
use std::process::Command;

use isofront::volume::{Patch, Region};

/// A volume with `value` at each voxel, on a background of 2.
pub fn volume(shape: [usize; 3], value: impl FnMut([usize; 3]) -> f32) -> Patch<f32> {
    let region = Region::whole(shape);
    Patch { shape, region, values: region.voxels().map(value).collect(), background: 2.0 }
}

pub fn distance(at: [usize; 3], centre: [f64; 3], spacing: [f64; 3]) -> f64 {
    (0..3).map(|axis| ((at[axis] as f64 - centre[axis]) * spacing[axis]).powi(2)).sum::<f64>().sqrt()
}

/// Compiles a C++ file of this folder to `output`, a path under the tests' scratch folder.
pub fn compile(source: &str, output: &str, flags: &[&str]) -> PathBuf {
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(output);
    std::fs::create_dir_all(output.parent().unwrap()).unwrap();
    // Under another name first, since other test processes may be using the last build.
    let fresh = output.with_extension(std::process::id().to_string());
    let status = Command::new("c++")
        .args(["-std=c++17", "-O2", "-march=native", "-ffp-contract=off"])
        .args(flags)
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support").join(source))
        .arg("-o")
        .arg(&fresh)
        .status()
        .expect("the tests need a C++ compiler named c++");
    assert!(status.success());
    std::fs::rename(fresh, &output).unwrap();
    output
}
