"""Builds and runs fuzz targets under ASan and UBSan. Their corpora, logs and findings are kept in build/fuzz."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import SEEDS, WORDS

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build" / "fuzz"
TARGETS = sorted(path.name.removesuffix("_fuzz.cpp") for path in HERE.glob("*_fuzz.cpp"))


def build(names):
    """LibFuzzer needs Clang, which is pointed at the build's own GCC for the standard library."""

    def ask_gcc(question):
        return subprocess.check_output([os.environ["CXX"], question], text=True).strip()

    if not (BUILD / "build.ninja").exists():
        libraries = Path(os.environ["CXX"]).parents[1] / "lib"
        toolchain = (
            f"--gcc-install-dir={Path(ask_gcc('-print-libgcc-file-name')).parent} --sysroot={ask_gcc('-print-sysroot')}"
        )
        sanitizers = "-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
        flags = [
            f"-DCMAKE_CXX_FLAGS=--no-default-config {toolchain} {sanitizers} -gline-tables-only -w",
            f"-DCMAKE_EXE_LINKER_FLAGS=-L{libraries} -Wl,-rpath,{libraries},--as-needed",
        ]
        subprocess.run(["cmake", "--preset", "fuzz", *flags], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    targets = [f"{name}_fuzz" for name in names]
    subprocess.run(["cmake", "--build", BUILD, "--parallel", str(os.cpu_count()), "--target", *targets], check=True)


def fuzz(name, seconds):
    """Returns whether nothing was found."""
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = BUILD / f"{name}.dict"
    words.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in word.encode()) + '"\n' for word in WORDS))
    log = BUILD / f"{name}.log"
    command = [
        BUILD / "bin" / f"{name}_fuzz",
        corpus,
        f"-max_total_time={seconds}",
        "-max_len=8192",
        "-timeout=20",
        "-malloc_limit_mb=512",
        f"-dict={words}",
        f"-artifact_prefix={BUILD}/{name}-",
    ]
    with log.open("w") as output:
        status = subprocess.run(
            command, stderr=output, env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}, check=False
        ).returncode
    done = re.search(r"Done \d+ runs in \d+ second", log.read_text(errors="replace"))
    print(f"{name}: {done[0] + 's' if status == 0 and done else f'FAILED; see {log}'}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", choices=TARGETS, help="by default all")
    parser.add_argument("--seconds", type=int, default=600, help="for each target; by default 600")
    options = parser.parse_args()
    names = options.names or TARGETS
    build(names)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda name: fuzz(name, options.seconds), names))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
