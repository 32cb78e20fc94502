//! What a finished job says on stderr.

use std::path::Path;

use indicatif::{DecimalBytes, HumanCount};
use isofront::output::{Report, Seconds, describe_size};
use isofront::segment::{Candidate, Candidates};
use isofront::solver::StoppedBy;

/// The report has them all.
const MOST_LABELS: usize = 12;

pub fn of(report: &Report, folder: &Path) -> String {
    let ml_per_voxel = report.scan.voxel_ml;
    let size = |voxels: u64| match ml_per_voxel {
        Some(_) => format!("{} voxels, {}", HumanCount(voxels), describe_size(voxels, ml_per_voxel)),
        None => format!("{} voxels", HumanCount(voxels)),
    };
    let ending = match report.stopped_by {
        StoppedBy::Rest => "at rest after",
        StoppedBy::Iterations | StoppedBy::Time => "after",
        StoppedBy::MaxVolume | StoppedBy::Cap => "stopped after",
    };
    let mut rows = vec![(
        "result",
        format!(
            "{}; {} inside, {ending} {} steps",
            report.verdict.status,
            size(report.voxels),
            HumanCount(report.iterations)
        ),
    )];
    rows.extend(report.verdict.advice.iter().map(|advice| ("problem", advice.clone())));
    if report.labels.len() > 1 {
        rows.extend(
            report
                .labels
                .iter()
                .take(MOST_LABELS)
                .map(|label| ("label", format!("{}: {}", label.label, size(label.voxels)))),
        );
        rows.extend(
            (report.labels.len() > MOST_LABELS)
                .then(|| ("label", format!("and {} more", report.labels.len() - MOST_LABELS))),
        );
    }
    for candidates in report.candidates.iter().take(MOST_LABELS) {
        rows.extend(
            list(candidates, report.candidates.len() > 1, size).into_iter().map(|line| ("window", line)),
        );
        rows.extend(candidates.unsure.iter().map(|why| ("unsure", why.clone())));
    }
    rows.extend(report.notes.iter().map(|note| ("note", note.clone())));
    if report.scan.spacing.is_none() {
        rows.push((
            "note",
            "the scan gives no voxel size, so 1,1,1 was used; set it with --spacing X,Y,Z".into(),
        ));
    }
    rows.push((
        "device",
        format!("{}, {}: {}", report.device.kind, report.device.name, report.device.reason),
    ));
    rows.push(("time", times(report)));
    rows.extend(memory(report).into_iter().map(|line| ("memory", line)));
    rows.push(("wrote", folder.display().to_string()));
    table(&rows)
}

/// Rows under headings, each of which is shown once.
pub fn table(rows: &[(&str, String)]) -> String {
    let width = rows.iter().map(|(heading, _)| heading.len()).max().unwrap_or(0);
    let lines = rows.chunk_by(|a, b| a.0 == b.0).flat_map(|group| group.iter().enumerate());
    lines
        .map(|(index, (heading, text))| format!("{:width$}  {text}\n", if index == 0 { heading } else { "" }))
        .collect()
}

fn list(candidates: &Candidates, one_of_several: bool, size: impl Fn(u64) -> String) -> Vec<String> {
    let shown =
        candidates.list.iter().filter(|candidate| !one_of_several || candidate.pick == candidates.picked);
    let lines = shown.map(|candidate| {
        let mark = match (one_of_several, candidate.pick == candidates.picked) {
            (true, _) => format!("label {}:", candidates.label),
            (false, taken) => if taken { "*" } else { " " }.into(),
        };
        let Candidate { pick, lower, upper, voxels, leaks, .. } = *candidate;
        // Three digits of the window's width, whatever its offset.
        let decimals = (2.0 - (upper - lower).log10().floor()).clamp(0.0, 12.0) as usize;
        let decimals = if upper - lower < 1e-30 { 0 } else { decimals };
        let remark = if leaks { ", and leaking" } else { "" };
        format!("{mark} --pick {pick:2}: {lower:.decimals$} to {upper:.decimals$}; {}{remark}", size(voxels))
    });
    lines.collect()
}

fn times(report: &Report) -> String {
    let Seconds { read, start, prepare, upload, evolve, download, write, total } = report.seconds;
    let parts = [
        ("read", read),
        ("start GPU", start),
        ("prepare", prepare),
        ("upload", upload),
        ("evolve", evolve),
        ("download", download),
        ("write", write),
    ];
    let noticeable = parts.iter().filter(|(name, seconds)| *seconds >= 5e-4 || *name == "evolve");
    let parts: Vec<_> = noticeable.map(|(name, seconds)| format!("{name} {seconds:.3}")).collect();
    format!("{total:.3} s: {}", parts.join(", "))
}

fn memory(report: &Report) -> Vec<String> {
    let line = |name: &str, bytes: u64, remark: String| {
        format!("{name:<14} {:>10}  {remark}", DecimalBytes(bytes).to_string())
    };
    let planned = |bytes| format!("at most {} planned", DecimalBytes(bytes));
    let memory = &report.memory;
    let mut lines = Vec::from_iter(
        memory.host_peak_bytes.map(|peak| line("host peak", peak, planned(memory.planned_host_bytes))),
    );
    if let Some(gpu) = &memory.gpu {
        lines.extend(gpu.buffers.iter().map(|buffer| {
            let pitch = buffer.pitch_bytes.map(|pitch| format!("pitch {pitch} bytes"));
            line(&format!("GPU {}", buffer.name), buffer.bytes, pitch.unwrap_or_default()).trim_end().into()
        }));
        lines.push(line(
            "GPU in all",
            gpu.buffers.iter().map(|buffer| buffer.bytes).sum(),
            planned(gpu.planned_device_bytes),
        ));
        let free = gpu.device_free_bytes;
        let [allocated, evolved, released] = [free.allocated, free.evolved, free.released].map(DecimalBytes);
        let stages = format!(
            "of {}; allocated {allocated}, evolved {evolved}, released {released}",
            DecimalBytes(gpu.device_total_bytes)
        );
        lines.push(line("GPU free", free.before, stages));
        lines.push(format!(
            "volumes moved  {} up, {} down",
            report.transfers.volume_uploads, report.transfers.volume_downloads
        ));
    }
    lines
}
