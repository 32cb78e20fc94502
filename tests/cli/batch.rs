//! Studies: manifests, resuming, shards and faults.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;
use std::time::Instant;

use crate::devices::with_fake_driver;
use crate::{BALL_JOB, Desk, Ran, in_ball};

fn summary(desk: &Desk, folder: &str) -> Vec<BTreeMap<String, String>> {
    let rows = csv::Reader::from_path(desk.path(folder).join("summary.csv")).unwrap().into_deserialize();
    let without_time = |mut row: BTreeMap<String, String>| row.remove("seconds").map(|_| row).unwrap();
    rows.map(Result::unwrap).map(without_time).collect()
}

fn statuses(desk: &Desk, folder: &str) -> Vec<String> {
    summary(desk, folder).into_iter().map(|row| row["status"].clone()).collect()
}

/// `study.csv`, with scans that go from large to small. Gives each row's id and its job for `segment`.
fn study(desk: &Desk, rows: usize) -> Vec<(String, String)> {
    let mut manifest = String::from("id,scan,seed,lower\n");
    let jobs = (0..rows).map(|row| {
        let (width, lower) = ([131, 70, 33, 24][row % 4], 30 + row);
        let shape = [width, 20 + width / 4, 17 + width / 8];
        desk.scan(&format!("{row}.nii.gz"), shape, |at| {
            100.0 * f32::from(in_ball(at, [12.0, 12.0, 9.0], 7.0 + row as f64 % 3.0))
        });
        manifest += &format!("r{row},{row}.nii.gz,\"12,12,9\",{lower}\n");
        (format!("r{row}"), format!("segment {row}.nii.gz --seed 12,12,9 --lower {lower}"))
    });
    let jobs = jobs.collect();
    desk.write("study.csv", &manifest);
    jobs
}

fn assert_same_rows(desk: &Desk, one: &str, other: &str) {
    assert_eq!(summary(desk, one), summary(desk, other));
    for row in summary(desk, one) {
        assert!(
            desk.contents(&format!("{one}/{}", row["id"]))
                == desk.contents(&format!("{other}/{}", row["id"])),
            "{row:?}"
        );
    }
}

fn rows_equal_single_runs(run: impl Fn(&Desk, &str) -> Ran, device: &str) {
    let (desk, flags) = (Desk::new(), format!("--device {device} --save mask,phi,slices,overview,surface"));
    let jobs = study(&desk, 6);
    for threads in [1, 3] {
        run(&desk, &format!("batch study.csv -o all{threads} {flags} --threads {threads}")).expect(0, "6 ok");
    }
    assert_same_rows(&desk, "all1", "all3");
    for (id, job) in jobs {
        run(&desk, &format!("{job} {flags} -o {id}")).expect(0, "");
        assert!(desk.contents(&id) == desk.contents(&format!("all1/{id}")), "{id}");
    }
}

#[test]
fn each_row_equals_its_single_run() {
    rows_equal_single_runs(Desk::run, "cpu");
}

#[test]
fn reused_device_buffers_leave_no_trace_on_the_host_side() {
    rows_equal_single_runs(|desk, words| Ran::of(&mut with_fake_driver(desk, words, &[])), "cuda");
}

#[test]
#[ignore = "needs a GPU"]
fn each_row_equals_its_single_run_on_a_gpu() {
    rows_equal_single_runs(Desk::run, "cuda");
}

#[test]
fn a_manifest_reads_as_spreadsheets_save_it_and_cells_replace_flags() {
    let desk = Desk::new();
    fs::create_dir(desk.path("lists")).unwrap();
    desk.write(
        "lists/Study.CSV",
        "\u{feff}My study;;;;;;\r\n\r\nID;Scan;Seed;Curvature;Threshold;Fill Holes;Save\r\n\
         a;../ball.nii.gz;21, 19, 18 23,19,18,4;0,25;;TRUE;mask, phi\r\n;;;;;;\r\nb;../ball.nii.gz;;;;;\r\n",
    );
    desk.run("batch lists/Study.CSV -o out --seed-mm 20,20,20 --lower 50 --curvature 1 --device cpu")
        .expect(0, "2 ok");
    desk.mask(
        &format!("{BALL_JOB} --seed 23,19,18,4 --curvature 0.25 --fill-holes --save mask,phi --device cpu"),
        "a",
    );
    desk.mask("segment ball.nii.gz --seed-mm 20,20,20 --lower 50 --curvature 1 --device cpu", "b");
    assert!(desk.contents("a") == desk.contents("out/a") && desk.contents("b") == desk.contents("out/b"));

    desk.write("lefohn.csv", "id,scan,threshold\na,ball.nii.gz,90\n");
    desk.run("batch lefohn.csv -o lefohn --seed 21,19,18 --epsilon 40").expect(0, "1 ok");
    desk.write("other.csv", "id,scan,threshold,epsilon\na,ball.nii.gz,90,40\n");
    desk.run("batch other.csv -o other --seed 21,19,18 --lower 70").expect(0, "1 ok");
    assert_eq!(desk.report("other/a")["parameters"]["lower"], 50.0);
}

#[test]
fn the_whole_manifest_is_checked_before_any_work() {
    let desk = Desk::new();
    for (lines, message) in [
        ("id,scan,lowr\na,ball.nii.gz,1", "unknown column \"lowr\""),
        ("id,scan\na,ball.nii.gz\nA,ball.nii.gz", "line 3 (id \"A\"): the id \"A\" is repeated from line 2"),
        ("id,scan\na,ball.nii.gz\n../b,ball.nii.gz", "line 3"),
        ("id,scan\n/tmp/b,ball.nii.gz", "no slash"),
        ("id,scan\n..,ball.nii.gz", "no dot"),
        ("id,scan\nSummary.csv,ball.nii.gz", "another id"),
        ("id,scan\n,ball.nii.gz", "id is missing"),
        ("id,scan\na,", "scan is missing"),
        ("id,scan,curvature\na,ball.nii.gz,1\nb,ball.nii.gz,high", "line 3"),
        ("id,scan,box\na,ball.nii.gz,1:2", "--box"),
        ("id,scan", "no row"),
        ("scan\nball.nii.gz", "no column named id"),
    ] {
        desk.write("bad.csv", lines);
        desk.refuses("batch bad.csv --seed 21,19,18 --lower 50", message);
    }
}

#[test]
fn scans_on_the_command_line_get_ids_that_tell_them_apart() {
    let desk = Desk::new();
    for subject in ["s1", "s2"] {
        fs::create_dir(desk.path(subject)).unwrap();
        fs::copy(desk.path("ball.nii.gz"), desk.path(subject).join("t1.v2.nii.gz")).unwrap();
    }
    desk.run("batch s1/t1.v2.nii.gz s2/t1.v2.nii.gz -o out --seed 21,19,18 --lower 50").expect(0, "2 ok");
    assert!(desk.path("out/s1_t1.v2/mask.nii.gz").exists() && desk.path("out/s2_t1.v2/mask.nii.gz").exists());
    desk.refuses("batch ball.nii.gz ball.nii.gz --seed 21,19,18 --lower 50", "repeated");
}

#[test]
fn a_bad_row_is_recorded_and_names_stay_text() {
    let desk = Desk::new();
    desk.write(
        "study.csv",
        "id,scan,lower\n=1+1,ball.nii.gz,50\nflood,ball.nii.gz,-9\n<b>x,@absent.nii,50\n",
    );
    desk.run("batch study.csv -o out --seed 21,19,18").expect(1, "1 ok, 1 troubled, 1 failed");
    let rows = summary(&desk, "out");
    assert_eq!(statuses(&desk, "out"), ["ok", "leaked", "failed"]);
    assert!(
        rows[0]["id"] == "'=1+1"
            && rows[2]["error"].starts_with("'@absent.nii")
            && !rows[0]["volume_ml"].is_empty()
    );
    desk.write("study.csv", "id,scan,lower\nflood,ball.nii.gz,-9\n");
    desk.run("batch study.csv -o out --seed 21,19,18").expect(3, "1 skipped as done");
}

#[test]
fn running_again_does_what_is_missing_and_never_trusts_a_changed_row() {
    let desk = Desk::new();
    study(&desk, 4);
    desk.run("batch study.csv -o out").expect(0, "0 skipped");
    let before = desk.contents("out/r0");
    fs::remove_dir_all(desk.path("out/r1")).unwrap();
    desk.write("out/r2/mask.nii.gz", "");
    desk.run("batch study.csv -o out --threads 1").expect(0, "2 skipped");
    assert!(desk.volume("out/r2/mask.nii.gz").count(|label| label > 0.0) > 1000);

    // The same size and time of modification.
    let modified = desk.path("0.nii.gz").metadata().unwrap().modified().unwrap();
    fs::write(desk.path("0.nii.gz"), fs::read(desk.path("0.nii.gz")).unwrap()).unwrap();
    fs::File::open(desk.path("0.nii.gz")).unwrap().set_modified(modified).unwrap();
    desk.write("study.csv", &fs::read_to_string(desk.path("study.csv")).unwrap().replace(",33\n", ",60\n"));
    desk.run("batch study.csv -o out").expect(1, "--overwrite");
    assert_eq!(statuses(&desk, "out"), ["failed", "ok", "ok", "failed"]);
    assert!(desk.contents("out/r0") == before);
    desk.run("batch study.csv -o out --overwrite").expect(0, "2 skipped");
    assert_eq!(desk.report("out/r3")["parameters"]["lower"], 60.0);
}

#[test]
fn a_mask_corrected_by_hand_or_read_by_another_row_is_not_replaced() {
    let desk = Desk::new();
    study(&desk, 2);
    desk.run("batch study.csv -o out").expect(0, "");
    fs::copy(desk.path("out/r1/mask.nii.gz"), desk.path("out/r0/mask.nii.gz")).unwrap();
    let corrected = desk.contents("out/r0");
    desk.run("batch study.csv -o out").expect(1, "mask.nii.gz has changed");
    desk.write("chain.csv", "id,scan,init\nr0,0.nii.gz,0.nii.gz\nnext,1.nii.gz,out/r0/mask.nii.gz\n");
    desk.run("batch chain.csv -o out --lower 50 --overwrite").expect(2, "which row r0 writes");
    assert!(desk.contents("out/r0") == corrected);

    fs::remove_dir_all(desk.path("out/r1")).unwrap();
    desk.run("batch study.csv -o out --shard 0/2 --overwrite").expect(0, "");
    assert_eq!(statuses(&desk, "out"), ["ok", "pending"]);
}

#[test]
fn a_batch_killed_twenty_times_ends_as_one_that_never_was() {
    let desk = Desk::new();
    let jobs = study(&desk, 60);
    let started = Instant::now();
    desk.run("batch study.csv -o whole --device cpu").expect(0, "60 ok");
    let (whole_time, mut random, mut cut_short) = (started.elapsed(), fastrand::Rng::with_seed(6), 0);
    for _ in 0..20 {
        let mut child =
            desk.command("batch study.csv -o killed --device cpu").stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_time.mul_f64(random.f64() / 10.0));
        child.kill().unwrap();
        cut_short += usize::from(child.wait().unwrap().code().is_none());
        for (id, _) in jobs.iter().filter(|(id, _)| desk.path(&format!("killed/{id}/report.json")).exists()) {
            assert!(
                desk.contents(&format!("killed/{id}")) == desk.contents(&format!("whole/{id}")),
                "{id} looks finished"
            );
        }
    }
    assert!(cut_short >= 3);
    desk.run("batch study.csv -o killed --device cpu").expect(0, "60 ok");
    assert_same_rows(&desk, "whole", "killed");
}

#[test]
fn a_result_caught_in_mid_move_is_done_again() {
    let desk = Desk::new();
    study(&desk, 1);
    desk.run("batch study.csv -o out").expect(0, "");
    let whole = desk.contents("out/r0");
    fs::create_dir_all(desk.path("out/r0/.isofront-partial/replaced")).unwrap();
    fs::rename(desk.path("out/r0/report.json"), desk.path("out/r0/.isofront-partial/report.json")).unwrap();
    desk.run("batch study.csv -o out").expect(0, "0 skipped");
    assert!(desk.contents("out/r0") == whole);
}

#[test]
fn shards_at_once_give_the_summary_of_one_run() {
    let desk = Desk::new();
    study(&desk, 10);
    desk.run("batch study.csv -o whole").expect(0, "");
    desk.run("batch study.csv -o shared --shard 4/4").expect(0, "3 ok");
    assert_eq!(statuses(&desk, "shared")[..5], ["ok", "pending", "pending", "pending", "ok"]);
    let shards = [0, 1, 2, 3].map(|index| {
        desk.command(&format!("batch study.csv -o shared --shard {index}/4"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(shards.into_iter().all(|mut shard| shard.wait().unwrap().success()));
    assert_same_rows(&desk, "whole", "shared");
    desk.refuses("batch study.csv --shard 5/4", "I/N");
}

#[test]
fn every_gpu_gets_one_context_and_some_rows() {
    let desk = Desk::new();
    study(&desk, 12);
    Ran::of(&mut with_fake_driver(&desk, "batch study.csv -o out --threads 1", &[("FAKE_DEVICES", "2")]))
        .expect(0, "12 on a GPU");
    let log = fs::read_to_string(desk.path("driver.log")).unwrap();
    assert!(
        log.matches("context").count() == 2 && log.contains("launch on 0") && log.contains("launch on 1")
    );
    assert_eq!(log.matches("allocate").count(), 2 * 4);
}

#[test]
fn after_a_kernel_fault_the_batch_starts_afresh_and_finishes() {
    let desk = Desk::new();
    let jobs = study(&desk, 6);
    desk.run("batch study.csv -o sound --device cpu").expect(0, "");
    // Now and then; then always, where `auto` ends on the CPU and `cuda` gives up.
    for (folder, device, evolution, code, message) in [
        ("some", "cuda", "4", 0, "6 on a GPU"),
        ("all", "auto", "1", 0, "6 on the CPU"),
        ("none", "cuda", "1", 1, "6 failed"),
    ] {
        let job = format!("batch study.csv -o {folder} --device {device} --threads 2");
        let ran = Ran::of(&mut with_fake_driver(&desk, &job, &[("FAKE_FAULT_AT", evolution)]))
            .expect(code, message);
        assert!(ran.stderr.contains("starting afresh"));
        for (id, _) in &jobs {
            let mask = |folder| fs::read(desk.path(&format!("{folder}/{id}/mask.nii.gz"))).ok();
            assert_eq!(mask(folder), mask("sound").filter(|_| code == 0));
        }
    }
}
