"""Builds the libFuzzer targets with ASan and UBSan, seeds them, and runs them.

    cd tests && python3 -m fuzz.fuzzing 600 [TARGET...]      # seconds for each

The corpus and any failing input stay in fuzz/ under the build directory.
"""
import itertools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support import synthetic
from support.harness import BUILD, SOURCE, run
from support.made_cgroups import process, v2

WORK = BUILD / "fuzz"
CFLAGS = ("-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow "
          "-fno-sanitize-recover=all")
KERNEL_LOG = """\
<4>[  50.1] db: page allocation failure: order:4, mode:0x40820(GFP_ATOMIC|__GFP_COMP)
<4>[  51.2] db invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0
<6>[  51.2] memory: usage 65536kB, limit 65536kB, failcnt 40
<6>[  51.2] anon 66000000
<6>[  51.2] anon_thp 62914560
<4>[  51.2] Node 0 active_anon:9kB unevictable:0kB anon_thp:2048kB pagetables:80kB
<4>[  51.2] Node 0 DMA32 free:3000kB min:2900kB low:3600kB high:4300kB
<6>[  51.3] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),mems_allowed=0,\
oom_memcg=/db.service,task_memcg=/db.service,task=db,pid=7,uid=0
<3>[  51.3] Memory cgroup out of memory: Killed process 7 (db) total-vm:9kB, anon-rss:64000kB
"""


def settings_seeds():
    yield "c" + re.sub(r"^#(?=\w)", "", (SOURCE / "etc/thpmon.conf").read_text(), flags=re.M)
    values = {"TIME": "1h30m", "SIZE": "1.5 GiB", "SHARE": "5%", "N": "3", "ADDRESS": "[::1]:80",
              "LIST": "base,thp-64k,hugetlb-1g"}
    for command in ("serve", "bench", "compare"):
        for flag, kind in re.findall(r"^  --(\S+) ?([A-Z]*)", run(command, "--help").stdout, re.M):
            yield f"f{command}\n--{flag}\n{values.get(kind, '0-3,8')}"
            if command == "serve":
                yield "c[{}]\r\n{} = '{}'".format(*flag.rpartition(".")[::2], values.get(kind, 1))
    yield from ("t\ufeffsecret\r\n", "tBearer secret", "tbr, gzip;q=0.5", "n\x1b[2J\u202e\u00e9",
                "n/machine.slice/machine-qemu\\x2d3\\x2dweb.scope",
                f"n/kubepods-pod{'a' * 32}.slice/crio-{'b' * 64}.scope")


def kernel_files_seeds():
    def pack(files):
        return "".join(f"\f{path}\n{content}\n" for path, content in files.items())

    yield pack(synthetic.host(nodes=2))
    few = synthetic.meminfo() | {"thpmon-capture": "format 1\npage_size 4096"}
    yield pack(few | {"proc/cmdline": 'hugepagesz=1G hugepages=0:2,1:2 "thp_anon=64K:always"'})
    yield pack(few | {"proc/2/task/2/children": "42 43 ", "proc/42/stat": "42", "proc/43/stat":
                      "43 (khugepaged) S 2 0 0 0 -1 2097216 0 0 0 0 12 345 0 0 20 0 1 0 9"})
    yield pack(few | {path: text.rstrip() for path, text in (
        v2({"/db.service": 64}) | process(7, "db", 4, 2) | process(8, "thpmon-round", 4)).items()})
    with tempfile.TemporaryDirectory() as directory:
        capture = Path(directory) / "host"
        run("capture", capture)
        files = sorted((path for path in capture.rglob("*") if path.is_file()),
                       key=lambda path: path.parent)
        for _, group in itertools.groupby(files, lambda path: path.parent):
            yield pack(few | synthetic.cgroup(0) | {"sys/fs/cgroup/cgroup.controllers": "memory"}
                       | {path.relative_to(capture): path.read_text().rstrip() for path in group})


def results_seeds():
    saved = run("compare", "--json", "--runs=1", "--backing=base,base", "--", "true").stdout
    yield f"d{saved}"
    saved = run("bench", "chase", "--size=4M", "--json").stdout
    yield f"d{saved}{saved}\f{saved}{saved}"
    yield "ostarting\nrate: 1,234.5e3\r\ndone"


def smaps_seeds():
    for name in ("smaps", "smaps_rollup", "maps"):
        yield "".join(Path("/proc/self", name).read_text().splitlines(keepends=True)[:80])


def history_seeds():
    for path in (SOURCE / "tests/fixtures/history-1").iterdir():
        yield path.read_text()


def plan_seeds():
    yield (SOURCE / "tests/fixtures/plan-1.json").read_text()


def others_text_seeds():
    yield "e# options\r\nA=\"b \\$c\" 'd'\n B = e\\\nf\n;G=h\n"
    yield (f"pcart-7d9c8b6f54-x2k4q_shop_cache-{'b' * 64}.log\n/var/log/pods/"
           "shop_cart-7d9c8b6f54-x2k4q_1b4e28ba-2fa1-11d2-883f-0016d3cca427/cache/0.log")
    for first in "oa":
        yield first + KERNEL_LOG


TARGETS = {"settings": settings_seeds, "kernel_files": kernel_files_seeds, "results": results_seeds,
           "smaps": smaps_seeds, "history": history_seeds, "plan": plan_seeds,
           "others_text": others_text_seeds}


def build(targets):
    WORK.mkdir(exist_ok=True)
    if not (WORK / "Makefile").exists():
        subprocess.run([SOURCE / "configure", "-q", "--without-bpf", "CC=clang",
                        f"CFLAGS={CFLAGS}"], cwd=WORK, check=True)
    # Only `all` generates the sources that the targets include.
    for goals in ["all"], [f"tests/fuzz/{target}" for target in targets]:
        subprocess.run(["make", "-s", f"-j{os.cpu_count()}", *goals], cwd=WORK, check=True)


def fuzz(target, corpus, *flags):
    """Returns libFuzzer's finished process, with its report in `stderr`."""
    if not corpus.exists():
        seeds = list(TARGETS[target]())
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / f"seed-{number}").write_text(seed)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        return subprocess.run(
            [WORK / "tests/fuzz" / target, corpus, "-close_fd_mask=3", "-max_len=32768",
             "-timeout=60", f"-artifact_prefix={WORK}/{target}-", *flags],
            cwd=scratch, stderr=subprocess.PIPE, text=True, errors="replace")


def main(seconds, *targets):
    build(targets or TARGETS)
    for target in targets or TARGETS:
        done = fuzz(target, WORK / f"corpus-{target}", f"-max_total_time={seconds}")
        if done.returncode:
            sys.exit(done.stderr[-6000:])
        print(target, *done.stderr.splitlines()[-2:], sep="\n    ")


if __name__ == "__main__":
    main(*sys.argv[1:])
