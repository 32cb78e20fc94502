//! `info`: what a scan is, and what a run on it would need.

use std::path::PathBuf;
use std::time::Instant;

use indicatif::DecimalBytes;
use isofront::job::{Needs, Reading, values};
use isofront::solver::Gpu;
use isofront::volume::{Region, Statistics};
use isofront::{Error, Result, formats, output};
use serde_json::{Value, json};

use crate::{Outcome, print, summary};

#[derive(clap::Args)]
pub struct Options {
    /// A file, a folder of slices, or a DICOM folder
    scan: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Give this voxel's value too, and draw the preview through it
    #[arg(long, value_name = "X,Y,Z", value_parser = values::voxel, allow_hyphen_values = true)]
    at: Option<[usize; 3]>,
    /// Draw three planes with index rulers
    #[arg(long, value_name = "PNG")]
    preview: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(options: &Options) -> Result<Outcome> {
    let started = Instant::now();
    let source = formats::open(&options.scan, &options.reading.selection())?;
    let (shape @ [width, height, depth], whole) = (source.grid().shape, Region::whole(source.grid().shape));
    if let Some([x, y, z]) = options.at.filter(|&at| !whole.contains(at)) {
        return Err(Error::Usage(format!(
            "--at {x},{y},{z} is outside the scan of {width}x{height}x{depth} voxels; indices start at 0"
        )));
    }
    if let Some(path) = &options.preview {
        check_preview_path(path, source.files())?;
    }
    let needs = Needs::new(&source, whole);
    needs.require_room_to_read()?;
    let (format, stored, notes) =
        (source.format_name().to_owned(), source.stored().name(), source.notes().to_vec());
    let scan = source.read()?;
    let read_seconds = started.elapsed().as_secs_f64();

    let (grid, Statistics { min, max, mean, non_finite, percentiles }) = (&scan.grid, scan.statistics());
    if let Some(path) = &options.preview {
        let picture = output::preview(&scan, grid, options.at.unwrap_or(shape.map(|size| size / 2)));
        output::write_whole(path, &path.with_file_name("."), |file| picture.write_png(file))?;
    }
    let [cpu_bytes, gpu_host_bytes, gpu_bytes] =
        [needs.host_bytes(false), needs.host_bytes(true), Gpu::planned_bytes(shape)];
    let world = |at: [usize; 3]| grid.affine.map(|affine| affine.apply(at.map(|index| index as f64)));

    if options.json {
        let mut facts = json!({
            "format": format,
            "type": stored,
            "shape": shape,
            "spacing": grid.spacing,
            "affine": grid.affine.map(|affine| [affine.0[0], affine.0[1], affine.0[2], [0.0, 0.0, 0.0, 1.0]]),
            "min": min,
            "max": max,
            "mean": mean,
            "non_finite": non_finite,
            "percentiles": Value::from_iter(percentiles.map(|(percent, value)| (percent.to_string(), value))),
            "memory": { "cpu_run_host_bytes": cpu_bytes, "gpu_run_host_bytes": gpu_host_bytes, "gpu_run_device_bytes": gpu_bytes },
            "notes": notes,
            "seconds": { "read": read_seconds },
        });
        if let Some(at) = options.at {
            (facts["value"], facts["at_mm"]) = (json!(scan.exact_value(at)), json!(world(at)));
        }
        return print(&format!("{facts:#}"));
    }

    let short = |number: f64| (number as f32 + 0.0).to_string();
    let listed = |numbers: [f64; 3]| numbers.map(short).join(",");
    let mut rows = vec![
        ("format", format!("{format}, {stored}")),
        ("shape", format!("{width}x{height}x{depth}")),
        (
            "spacing",
            grid.spacing.map_or("not in the file; set it with --spacing X,Y,Z".into(), |spacing| {
                listed(spacing) + " mm"
            }),
        ),
    ];
    match grid.affine {
        Some(affine) => rows.extend(
            affine.0.map(|row| ("to RAS", row.map(|entry| format!("{:>12}", short(entry))).join(" "))),
        ),
        None => rows.push(("to RAS", "no orientation in the file".into())),
    }
    rows.push(("values", format!("{} to {}, mean {}", short(min), short(max), short(mean))));
    rows.push((
        "values",
        percentiles.map(|(percent, value)| format!("{percent}%: {}", short(value))).join("  "),
    ));
    rows.extend((non_finite > 0).then(|| ("values", format!("{non_finite} voxels are not finite"))));
    rows.extend(options.at.map(|at @ [x, y, z]| {
        let place = world(at).map(|mm| format!(" ({} mm)", listed(mm))).unwrap_or_default();
        ("voxel", format!("{x},{y},{z}{place} is {}", scan.exact_value(at)))
    }));
    rows.push(("memory", format!("a CPU run needs at most {}", DecimalBytes(cpu_bytes))));
    rows.push((
        "memory",
        format!(
            "a GPU run {} on the GPU and at most {} on the host",
            DecimalBytes(gpu_bytes),
            DecimalBytes(gpu_host_bytes)
        ),
    ));
    rows.extend(notes.into_iter().map(|note| ("note", note)));
    print(&summary::table(&rows))
}

/// An earlier preview is replaced, but a slip of the hand must not cost a scan.
fn check_preview_path(path: &std::path::Path, inputs: &[PathBuf]) -> Result<()> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
        Err(Error::Usage(format!("--preview writes a PNG; end {} with .png", path.display())))
    } else if output::is_among(path, inputs) {
        Err(Error::Usage(format!("{} is a part of the scan; give --preview another name", path.display())))
    } else {
        Ok(())
    }
}
