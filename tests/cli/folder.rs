//! The output folder: earlier results, other people's files, and runs that are cut short.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{BALL_JOB, Desk, Ran, asset};

#[test]
fn an_earlier_result_is_replaced_only_on_request_and_only_its_own_files_go() {
    let desk = Desk::new();
    desk.mask(&format!("{BALL_JOB} --save mask,phi,slices,surface"), "out");
    ["out/notes.txt", "out/slices/mine.png", "out/speed.nrrd"]
        .into_iter()
        .for_each(|name| desk.write(name, "mine"));
    let before = desk.contents("out");
    desk.run(&format!("{BALL_JOB} -o out")).expect(2, "--overwrite");
    assert!(desk.contents("out") == before);

    let smaller = format!("{BALL_JOB} --iterations 3 --format nrrd --overwrite");
    desk.run(&format!("{smaller} -o out")).expect(0, "");
    desk.run(&format!("{smaller} -o fresh")).expect(0, "");
    let mut expected = desk.contents("fresh");
    expected
        .extend(["notes.txt", "slices/mine.png", "speed.nrrd"].map(|name| (name.into(), b"mine".to_vec())));
    assert!(desk.contents("out") == expected);
}

#[test]
fn an_input_is_never_replaced_or_removed() {
    let desk = Desk::new();
    desk.mask(BALL_JOB, "out");
    let mask = std::fs::read(desk.path("out/mask.nii.gz")).unwrap();
    let again = "segment ball.nii.gz --init ./out/../out/mask.nii.gz --lower 50 -o out --overwrite";
    desk.run(again).expect(2, "is an input");
    desk.run(&format!("{again} --format tiff")).expect(0, "");
    assert_eq!(std::fs::read(desk.path("out/mask.nii.gz")).unwrap(), mask);
    desk.run(&format!("{BALL_JOB} -o ball.nii.gz/out")).expect(2, "is a file");
}

#[test]
fn what_stands_in_a_results_way_is_refused_and_kept() {
    let desk = Desk::new();
    desk.mask(BALL_JOB, "out/mask.nii.gz");
    desk.run(&format!("{BALL_JOB} -o out --overwrite")).expect(2, "is a folder");
    desk.write("out/slices", "mine");
    desk.run(&format!("{BALL_JOB} -o out --overwrite --save slices")).expect(2, "is a file");
    desk.write("out/candidates.png", "mine");
    desk.run("segment ball.nii.gz --seed 21,19,18 -o out --save overview").expect(2, "candidates.png");
    assert!(desk.path("out/mask.nii.gz/report.json").exists());
}

#[test]
fn a_move_that_fails_halfway_is_undone() {
    let desk = Desk::new();
    desk.mask(&format!("{BALL_JOB} --save mask"), "out");
    let before = desk.contents("out");
    // Files cannot be renamed from one file system to another.
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), desk.path("out/slices")).unwrap();
    desk.run(&format!("{BALL_JOB} --iterations 3 -o out --overwrite")).expect(1, "cannot write");
    assert!(desk.contents("out") == before);
}

/// Runs the binary under a shell's `ulimit`.
fn limited(desk: &Desk, limit: &str, words: &str) -> Ran {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit {limit}; exec \"$0\" {words}"), env!("CARGO_BIN_EXE_isofront")]);
    Ran::of(shell.current_dir(desk.path("")))
}

#[test]
fn a_write_that_fails_leaves_the_earlier_result_and_nothing_else() {
    let desk = Desk::new();
    desk.mask(BALL_JOB, "out");
    let before = desk.contents("out");
    for folder in ["out", "new"] {
        limited(
            &desk,
            "-f 16",
            &format!("{BALL_JOB} --iterations 20 --save mask,surface --overwrite -o {folder}"),
        )
        .expect(1, "cannot write");
    }
    assert!(desk.contents("out") == before && !desk.path("new").exists());
}

#[test]
fn a_job_that_cannot_fit_is_refused_from_its_header_and_fits_with_a_box() {
    let desk = Desk::new();
    desk.write(
        "large.nhdr",
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 600 600 500\nencoding: raw\ndata file: large.raw\n",
    );
    std::fs::File::create(desk.path("large.raw")).unwrap().set_len(600 * 600 * 500).unwrap();
    let job = "segment large.nhdr --seed 9,9,9 --upper 1 --device cpu --threads 1 --save mask -o out";
    let ran = limited(&desk, "-v 1500000", job).expect(1, "bytes of host memory and");
    assert!(ran.stderr.contains("bytes are free") && !desk.path("out").exists());
    limited(&desk, "-v 1500000", &format!("{job} --box 0:30,0:30,0:30")).expect(0, "");
}

#[test]
fn an_interrupted_run_exits_130_and_harms_nothing() {
    let desk = Desk::new();
    desk.mask(BALL_JOB, "out");
    let before = desk.contents("out");
    // One while it evolves, which would take minutes, and one while it writes.
    for (signal, flags, while_writing) in [
        (libc::SIGINT, "--curvature 3 --seed 98,116,94,50", false),
        (libc::SIGTERM, "--iterations 0 --seed 98,116,94,90", true),
    ] {
        let mut job = desk.command(&format!("segment --upper 300 {flags} --save speed,phi,slices,surface --device cpu --threads 1 --overwrite -o out"));
        let mut child = job.arg(asset("mni_t1.nii.gz")).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(if while_writing { 0 } else { 300 }));
        while while_writing && !desk.path("out/.isofront-partial").exists() {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(1));
        }
        // SAFETY: the child has not been waited for, so the number is still its own.
        unsafe { libc::kill(child.id() as i32, signal) };
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(desk.contents("out") == before && !desk.path("out/.isofront-partial").exists());
    }
}
