"""One plan for five real services under systemd: applied, checked, booted again, and undone."""
import dataclasses
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from guest import units
from guest.inside import THP, VM
from guest.remedies import paste
from guest.rig import Guest
from support import services
from support.harness import BUILD, run, run_json, wait_for
from support.services import POSTGRES, answers, describe

PLAN, BEFORE = Path("/root/plan"), Path("/root/before.json")
SECRET = "-Dpassword='s3 $cret' -Dtenant=acme"
JVM = r"search\x2dnode.service"
NAMES = ["postgresql.service", "mariadb.service", "redis.service", JVM, "go.service"]
PSQL = [POSTGRES / "psql" if POSTGRES else "psql", "-h/srv/pg", "-Utest", "postgres", "-Atc"]
MARIADB = ["mariadb", "--no-defaults", "-S/srv/maria/socket", "-Ne"]
REDIS = ["redis-cli", "-s", "/srv/redis.socket"]


def boots(number):
    first = Guest("6.12", memory=2560, systemd=True, extra=True, boot=number)
    return pytest.mark.guests(*(
        dataclasses.replace(first, arguments=f"transparent_hugepage={mode}", disk=f"plan-{mode}")
        for mode in ("madvise", "always")))


def prepare_on_host():
    services.build_service()
    services.build_java()
    services.build_go()
    services.make_cluster()


def server_unit(name, command, *lines):
    (units.UNITS / name).write_text("\n".join(
        ["[Unit]", "DefaultDependencies=no", "[Service]", f"  ExecStart={command}", *lines, ""]))


def install():
    shutil.copytree(services.make_cluster(), "/srv/pg")
    with open("/srv/pg/postgresql.conf", "a") as file:
        print("listen_addresses = ''", "unix_socket_directories = '/srv/pg'", "fsync = off",
              "shared_buffers = 160MB", "huge_pages = off", sep="\n", file=file)
    paste("chown -R nobody /srv/pg && mkdir -p /srv/maria /etc/mysql/conf.d")
    server_unit("postgresql.service", f"{POSTGRES}/postgres -D /srv/pg -c work_mem=7MB",
                "User=nobody", "KillSignal=SIGINT", "KillMode=mixed")
    Path("/etc/mysql/my.cnf").write_text(
        "[mysqld]\ndatadir = /srv/maria\nsocket = /srv/maria/socket\nuser = root\n"
        "skip_networking\nskip_grant_tables\ninnodb_log_file_size = 16M\n"
        "innodb_use_native_aio = 0\ninnodb_buffer_pool_size = 256M\n"
        "!includedir /etc/mysql/conf.d/\n")
    server_unit("mariadb.service", "/usr/sbin/mariadbd")
    server_unit("redis.service", "/usr/bin/redis-server --port 0 --unixsocket /srv/redis.socket "
                '--save "" --maxmemory 777mb', "Environment=MALLOC_CONF=narenas:3")
    Path("/etc/search.env").write_text(
        'JAVA_TOOL_OPTIONS="' + SECRET.replace("$", r"\$") + '"\n')
    units.holding_unit(JVM, f"/usr/bin/java -XX:+UseG1GC -Xms300m -Xmx300m -cp {BUILD} Heap 150",
                       "EnvironmentFile=/etc/search.env")
    units.holding_unit("go.service", services.GO_HEAP)


def load():
    for client in ([*PSQL, "select 1"], [*MARIADB, "select 1"], [*REDIS, "ping"]):
        wait_for(lambda: answers(*client), 300)
    assert answers(*PSQL, "drop table if exists t; create table t as select repeat('x', 1000) "
                          "from generate_series(1, 20000)")
    assert answers(*MARIADB, "create or replace database d; create table d.t as "
                             "select seq, repeat('x', 4000) from d.seq_1_to_5000")
    assert answers(*REDIS, "eval", "local v = string.rep('x', 4000) "
                                   "for i = 1, 16000 do redis.call('set', i, v) end", "0")
    units.wait_until_ready(JVM)
    units.wait_until_ready("go.service")


def host_state():
    files = {str(path): path.is_file() and path.read_text(errors="replace")
             for path in Path("/etc").rglob("*")
             if path.parts[2] in ("systemd", "mysql", "tmpfiles.d", "sysctl.d", "search.env")}
    return files | {str(path): path.read_text() for path in
                    (THP / "enabled", THP / "shmem_enabled", THP / "defrag", VM / "nr_hugepages")}


def states(status):
    print(run("plan", "--check", PLAN, status=None).stdout)
    done = run("plan", "--json", "--check", PLAN / "plan.json", status=status)
    return {each["name"]: each.get("state") for each in json.loads(done.stdout)["services"]}


def assert_all_have_huge_pages_and_their_settings():
    assert set(states(0).values()) == {"effective"}
    for name in NAMES:
        found = describe(name)
        assert found["hugetlb_bytes"] > 0 or found.huge_share > 0.6
    environment = Path(f"/proc/{describe(JVM)['pids'][0]}/environ").read_text()
    assert f"JAVA_TOOL_OPTIONS={SECRET}" in environment
    assert subprocess.check_output([*PSQL, "show work_mem"]) == b"7MB\n"
    assert str(777 << 20) in str(subprocess.check_output([*REDIS, "config", "get", "maxmemory"]))
    assert "opt.narenas: 3" in str(subprocess.check_output([*REDIS, "memory", "malloc-stats"]))


@boots(1)
def test_a_plan_is_applied():
    with units.open_endless_input():
        install()
        units.systemctl("start", *NAMES)
        load()
        BEFORE.write_text(json.dumps(host_state()))
        print(run("services").stdout, run("plan", *NAMES, "--write", PLAN).stdout)
        assert host_state() == json.loads(BEFORE.read_text())
        print((PLAN / "plan.json").read_text())
        assert PLAN.stat().st_mode & 0o777 == 0o700
        for public in ("plan.json", "plan.html"):
            assert not re.search("cret|acme|narenas", (PLAN / public).read_text())
        assert len(run_json("plan", *NAMES)["pools"]) == 1
        assert states(1)["postgresql.service"] == "not_applied"
        paste(f"sh {PLAN}/apply.sh && sh {PLAN}/apply.sh")
        assert states(1)["postgresql.service"] == "needs_restart"
        paste(f"sh {PLAN}/apply.sh --restart")
        load()
        assert_all_have_huge_pages_and_their_settings()
        units.systemctl("stop", *NAMES)
    os.sync()


@boots(2)
def test_it_lasts_across_a_boot_and_is_undone():
    with units.open_endless_input():
        assert states(1)["redis.service"] == "not_running"
        units.systemctl("start", *NAMES)
        load()
        assert_all_have_huge_pages_and_their_settings()
        paste(f"sh {PLAN}/undo.sh --restart && sh {PLAN}/undo.sh")
        load()
        assert host_state() == json.loads(BEFORE.read_text())
        assert describe("postgresql.service")["hugetlb_bytes"] == 0
        assert not Path("/var/lib/thpmon-plan").exists()


@pytest.mark.guests(Guest("6.12", systemd=True, extra=True))
def test_a_later_plan_wins_and_an_undo_revives_a_failed_unit(tmp_path):
    def apply(name, *arguments):
        run("plan", *arguments, "--write", tmp_path / name)
        paste(f"sh {tmp_path}/{name}/apply.sh --restart")
        units.wait_until_ready("app.service")
        run("plan", "--check", tmp_path / name)

    with units.open_endless_input():
        units.holding_unit("app.service", f"{services.SERVICE} malloc=64",
                           "Environment=LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=thp:always")
        units.systemctl("start", "app.service")
        units.wait_until_ready("app.service")
        apply("base", "--without", "app")
        apply("huge", "app")
        units.systemctl("kill", "--signal=KILL", "app.service")
        wait_for(lambda: answers("systemctl", "is-failed", "app.service"))
        paste(f"sh {tmp_path}/huge/undo.sh --restart")
        units.wait_until_ready("app.service")
        assert describe("app.service").huge_share < 0.1
