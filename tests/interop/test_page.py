"""A batch's index.html, opened from disk in a real browser."""

import csv
import os
import shutil
import subprocess

import nibabel
import numpy as np
from running import BINARY
from selenium import webdriver
from selenium.webdriver.common.by import By

ODD_IDS = ["<img src=x onerror=alert(1)>", 'a&amp;b "50%" #1?', "javascript:alert(2)", "Müller 脳"]


def test_every_overview_shows_troubled_rows_first_and_names_stay_text(tmp_path):
    distance = np.linalg.norm(np.indices((30, 30, 30)) - 15, axis=0)
    nibabel.save(nibabel.Nifti1Image((distance < 9).astype(np.uint8) * 100, np.eye(4)), tmp_path / "ball.nii")
    rows = [[name, "ball.nii", 50] for name in ODD_IDS] + [["flood", "ball.nii", -50], ["lost", "<script>.nii", 50]]
    with open(tmp_path / "study.csv", "w", newline="", encoding="utf-8") as manifest:
        csv.writer(manifest).writerows([["id", "scan", "lower"], *rows])
    batch = [BINARY, "batch", tmp_path / "study.csv", "--seed", "15,15,15", "-o", tmp_path / "out"]
    assert subprocess.run(batch, check=False).returncode == 1

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ["disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update"]
    for flag in ["headless", "disable-sync", *quiet] + (["no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get((tmp_path / "out/index.html").as_uri())
        assert [name.text for name in browser.find_elements(By.TAG_NAME, "h2")] == ["lost", "flood", *ODD_IDS]
        assert "<script>.nii" in browser.find_element(By.TAG_NAME, "article").text
        assert not browser.find_elements(By.TAG_NAME, "script")
        widths = [picture.get_property("naturalWidth") for picture in browser.find_elements(By.TAG_NAME, "img")]
        assert len(widths) == 5 and min(widths) > 1000
        browser.find_elements(By.LINK_TEXT, "report")[2].click()
        assert '"status": "ok"' in browser.page_source
