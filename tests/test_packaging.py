import os
import subprocess
import sys
import zipfile

from reference import ROOT


def test_the_wheel_is_pure_typed_and_fits_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert (tmp_path / "tightfit" / "py.typed").exists()
    done = subprocess.run(
        [sys.executable, "-m", "tightfit", "fit", "example:diabetes"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "Certificate: optimal" in done.stdout
    assert "compiling" in done.stderr  # So it was the wheel's copy that ran.
