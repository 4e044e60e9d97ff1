"""Run the kernel tests, a short life and the replay of an x86 log on an emulated Raspberry Pi 4 processor.

It needs Debian with qemu-user, and no root. Debian's arm64 Python and the aarch64 wheels that
`onelife flash` would install are unpacked into a folder of their own, which later runs reuse.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from runtime.ground.flash import wheels
from runtime.profile import load_profile

ROOT = Path(__file__).parents[1]
KERNEL_TESTS = (
    "tests/affect/test_damage.py",
    "tests/affect/test_modulators.py",
    "tests/learning/test_simd.py",
    "tests/learning/test_dense.py",
    "tests/learning/test_sac.py",
    "tests/learning/test_gain_model.py",
    "tests/learning/test_imagination.py",
    "tests/estimation/test_pose_graph.py",
    "tests/estimation/test_mapper.py",
    "tests/navigation/test_routes.py",
    "tests/models/test_frames.py",
    "tests/safety/test_guards.py",
    # This one starts another Python, which an emulated program cannot do.
    "--deselect=tests/learning/test_dense.py::test_the_products_become_neon_multiply_adds",
)
# onnxruntime reads this to choose its kernels, and crashes on an x86 machine's.
CPUINFO = (
    "processor\t: {}\nBogoMIPS\t: 108.00\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n"
    "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
)


def unpack_debian(root: Path) -> None:
    """apt works on lists of its own here, so this machine's packages are not touched."""
    with tempfile.TemporaryDirectory() as scratch:
        apt = Path(scratch)
        apt.chmod(0o755)  # As root, apt downloads as another user.
        for folder in ("lists/partial", "archives/partial"):
            (apt / folder).mkdir(parents=True)
        (apt / "status").touch()
        settings = ["APT::Architecture=arm64", "APT::Architectures=arm64", "Debug::NoLocking=1"]
        settings += [f"Dir::State={apt}", f"Dir::State::status={apt}/status", f"Dir::Cache={apt}"]
        command = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
        subprocess.run([*command, "update"], check=True)
        download = [
            "install",
            "--download-only",
            "--no-install-recommends",
            "python3",
            "libstdc++6",
            "libgomp1",
        ]
        subprocess.run([*command, *download], check=True)
        for package in (apt / "archives").glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    if not (root / "lib").exists():  # Since Debian 13, no package has files outside /usr.
        (root / "lib").symlink_to("usr/lib")


def unpack_wheels(root: Path) -> None:
    python = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    board = {"machine": "aarch64", "python": python, "glibc": platform.libc_ver()[1], "packages": {}}
    for_tests = ("pytest", "pytest-timeout", "hypothesis", "onnx")
    wanted = [*wheels.requirements(board, load_profile("rover")), *for_tests]
    for wheel in wheels.gather(board, wanted):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(root / "wheels")


def prepare(root: Path) -> None:
    if not (root / "proc/cpuinfo").exists():
        root.mkdir(parents=True, exist_ok=True)
        unpack_debian(root)
        unpack_wheels(root)
        (root / "proc").mkdir(exist_ok=True)
        (root / "proc/cpuinfo").write_text("".join(map(CPUINFO.format, range(os.cpu_count() or 1))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--root", type=Path, default=ROOT / "build" / "aarch64", help="default: build/aarch64"
    )
    root = parser.parse_args().root.resolve()
    if not all(map(shutil.which, ("qemu-aarch64", "apt-get"))):
        parser.error("this needs Debian, with: sudo apt install qemu-user")
    prepare(root)
    arm = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", str(root), str(root / "usr/bin/python3"), "-s", "-m"]
    apart = {"PYTHONPATH": str(root / "wheels"), "NUMBA_CACHE_DIR": str(root / "kernels")}
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        life, log = ["runtime", "run", "--seed", "1", "--steps", "300"], os.path.join(scratch, "x86.mcap")
        subprocess.run([sys.executable, "-m", *life, "--log", log], cwd=ROOT, check=True)
        checks = {
            "replay of the x86 log": ["runtime", "replay", log, "--check"],
            "short life": [*life, "--no-log"],
            "kernel tests": ["pytest", "-q", "--timeout=0", *KERNEL_TESTS],
        }
        for name, words in checks.items():
            print(f"\nOn aarch64: {name}", flush=True)
            if subprocess.run([*arm, *words], cwd=ROOT, env={**os.environ, **apart}).returncode:
                failed.append(name)
    print(f"\nFailed: {', '.join(failed)}." if failed else "\nAll three passed.")
    return int(bool(failed))


if __name__ == "__main__":
    raise SystemExit(main())
