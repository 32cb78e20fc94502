//! Choosing a device, and the host's side of the CUDA engine. Most of this runs against
//! `support/fake_driver.cpp`, which says nothing about the kernels; the tests that need a GPU do.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::compile;
use crate::{BALL_JOB, Desk, Ran, in_ball};

static FAKE_DRIVER: LazyLock<PathBuf> =
    LazyLock::new(|| compile("fake_driver.cpp", "fake/libcuda.so", &["-shared", "-fPIC"]));

pub fn with_fake_driver(desk: &Desk, words: &str, settings: &[(&str, &str)]) -> Command {
    let mut command = desk.command(words);
    command
        .env("LD_LIBRARY_PATH", FAKE_DRIVER.parent().unwrap())
        .env("FAKE_LOG", desk.path("driver.log"))
        .envs(settings.iter().copied());
    command
}

/// Equal phi from both engines, and a memory report that adds up.
fn check_gpu_run(desk: &Desk, mut on_gpu: Command) {
    Ran::of(&mut on_gpu).expect(0, "pitch");
    desk.mask(&format!("{BALL_JOB} --save mask,phi --device cpu"), "cpu");
    assert!(desk.volume("gpu/phi.nii.gz").values == desk.volume("cpu/phi.nii.gz").values);
    let report = desk.report("gpu");
    assert_eq!(
        (&report["iterations"], &report["labels"]),
        (&desk.report("cpu")["iterations"], &desk.report("cpu")["labels"])
    );
    assert_eq!(report["transfers"], serde_json::json!({ "volume_uploads": 2, "volume_downloads": 1 }));
    let memory = &report["memory"];
    let free = |stage: &str| memory["device_free_bytes"][stage].as_u64().unwrap();
    assert!(
        free("allocated") < free("before")
            && free("evolved") == free("allocated")
            && free("released") == free("before")
    );
    assert!(free("before") - free("allocated") <= memory["planned_device_bytes"].as_u64().unwrap());
    assert!(memory["host_peak_bytes"].as_u64() <= memory["planned_host_bytes"].as_u64());
    assert!(
        memory["buffers"].as_array().unwrap()[..3]
            .iter()
            .all(|buffer| buffer["pitch_bytes"].as_u64() > Some(45 * 4))
    );
}

#[test]
fn the_host_copes_with_an_odd_pitch_and_dirty_memory_and_allocates_once() {
    let desk = Desk::new();
    check_gpu_run(
        &desk,
        with_fake_driver(&desk, &format!("{BALL_JOB} --save phi --device cuda -o gpu"), &[]),
    );
    let log = std::fs::read_to_string(desk.path("driver.log")).unwrap();
    assert!(log.matches("allocate").count() == 4 && log.rfind("allocate") < log.find("launch"));
}

#[test]
#[ignore = "needs a GPU"]
fn a_real_gpu_gives_the_cpus_result_and_reports_its_memory() {
    let desk = Desk::new();
    check_gpu_run(&desk, desk.command(&format!("{BALL_JOB} --save phi --device cuda -o gpu")));
}

#[test]
fn without_a_usable_gpu_auto_says_why_and_takes_the_cpu_and_cuda_fails() {
    let desk = Desk::new();
    // Large enough for one thread that `auto` wants a GPU.
    desk.scan("large.nii.gz", [200, 160, 130], |at| 100.0 * f32::from(in_ball(at, [20.0; 3], 9.0)));
    let job = "segment large.nii.gz --seed 20,20,20 --lower 50 --threads 1 --save mask --overwrite";
    for (setting, why) in [
        (("FAKE_DEVICES", "0"), "finds no GPU"),
        (("FAKE_VERSION", "11040"), "CUDA 11.4"),
        (("FAKE_FREE", "1000000"), "bytes of GPU memory and 1000000 bytes are free"),
        (("FAKE_TAKEN", "1"), "bytes of GPU memory"),
    ] {
        let ran = Ran::of(&mut with_fake_driver(&desk, &format!("{job} -o auto"), &[setting])).expect(0, why);
        assert!(ran.stderr.matches(why).count() == 1 && desk.report("auto")["device"]["kind"] == "cpu");
        Ran::of(&mut with_fake_driver(&desk, &format!("{job} --device cuda -o cuda"), &[setting]))
            .expect(1, why);
        assert!(!desk.path("cuda").exists());
    }
    Ran::of(&mut with_fake_driver(&desk, &format!("{job} --device cuda:3 -o cuda"), &[]))
        .expect(1, "no GPU 3");
    Ran::of(&mut with_fake_driver(&desk, &format!("{job} --iterations 1 -o auto"), &[]))
        .expect(0, "Fake GPU 0");
    Ran::of(&mut with_fake_driver(&desk, &format!("{BALL_JOB} -o small"), &[]))
        .expect(0, "starting a GPU takes longer");
}

#[test]
fn a_kernel_fault_is_named_as_such_and_its_result_is_not_written() {
    let desk = Desk::new();
    Ran::of(&mut with_fake_driver(
        &desk,
        &format!("{BALL_JOB} --device cuda -o out"),
        &[("FAKE_FAULT_AT", "1")],
    ))
    .expect(1, "kernel faulted (illegal address)");
    assert!(!desk.path("out").exists());
}
