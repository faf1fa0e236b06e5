"""Real services to look at, and the reading and following of what `thpmon services` says."""
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.busy import build_program
from support.harness import BUILD, SOURCE, run_json, wait_for

PROGRAMS = SOURCE / "tests" / "programs"
SERVICE = BUILD / "test-service"
GO_HEAP = BUILD / "test-go-heap"
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.getuid() == 0)


def build_service():
    return build_program(PROGRAMS / "service.c")


def build_java():
    subprocess.run(["javac", "-d", BUILD, PROGRAMS / "Heap.java"], check=True)


def build_go():
    subprocess.run(["go", "build", "-o", GO_HEAP, PROGRAMS / "heap.go"], check=True,
                   env={**os.environ, "GOCACHE": str(BUILD / "go-cache")})


def java(*flags, mib=160):
    return ["java", f"-Xms{2 * mib}m", f"-Xmx{2 * mib}m", "-Xshare:auto", "-XX:-UsePerfData",
            *flags, "-cp", BUILD, "Heap", str(mib)]


class Described(dict):
    """One service of `thpmon services --json`."""

    @property
    def total(self):
        return self["anon_bytes"] + self["shared_bytes"] + self["hugetlb_bytes"]

    @property
    def huge_share(self):
        return (self["huge_bytes"] + self["hugetlb_bytes"]) / self.total

    @property
    def reasons(self):
        return {reason["id"]: reason["bytes"] for reason in self["reasons"]}

    @property
    def main_reason(self):
        return "{id}: {summary}".format(**self["reasons"][0])

    @property
    def advice(self):
        return "\n".join(f"{step['action']}\n{step.get('command', '')}" for step in self["steps"])

    def kind(self, name):
        return next(kind for kind in self["mappings"] if kind["kind"] == name)


def describe(target, *arguments, **options):
    [service] = map(Described, run_json("services", *arguments, target, **options)["services"])
    if service["reasons"]:
        assert sum(service.reasons.values()) == (service["anon_bytes"] + service["shared_bytes"]
                                                 - service["huge_bytes"])
    print(service)
    return service


class Started(contextlib.AbstractContextManager):
    """A program in a session of its own. `launcher` is a step's command, with the word COMMAND.
    Without a condition `ready`, the program prints that word."""

    def __init__(self, command, launcher="COMMAND", ready=None, **options):
        line = "exec env " + launcher.replace("COMMAND", shlex.join(map(str, command)))
        self.process = subprocess.Popen(line, shell=True, start_new_session=True, bufsize=0,
                                        stdin=subprocess.PIPE,
                                        stdout=None if ready else subprocess.PIPE, **options)
        self.pid = self.process.pid
        if ready:
            wait_for(lambda: self.process.poll() is not None or ready(), 600)
            assert self.process.returncode is None
        else:
            assert b"ready\n" in iter(self.process.stdout.readline, b""), self.process.wait()

    def take(self, *steps):
        """Has the test service take more steps."""
        for step in steps:
            self.process.stdin.write(f"{step}\n".encode())
            assert self.process.stdout.readline() == b"ready\n", self.process.wait()

    def __exit__(self, *_):
        with self.process, contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


def service(*steps, **options):
    return Started([SERVICE if SERVICE.exists() and Path("/etc/thpmon-guest").exists()
                    else build_service(), *steps], **options)


def launcher_of(steps):
    """The command of the step that starts the program differently."""
    return next((step["command"] for step in steps if "COMMAND" in step.get("command", "")),
                "COMMAND")


def settings_of(steps):
    """The lines that the steps want in the program's own configuration."""
    return [found[1] for step in steps
            if (found := re.search(r"In \S+, .*?(?:set|sure of): (.*)", step["action"]))]


def answers(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


@contextlib.contextmanager
def open_directory():
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@contextlib.contextmanager
def redis(launcher="COMMAND", settings=(), mib=128, program="redis-server"):
    with open_directory() as directory:
        (directory / "conf").write_text("\n".join([
            "port 0", f"unixsocket {directory}/socket", 'save ""', "enable-debug-command yes",
            "logfile /dev/null", f"dir {directory}", *settings]) + "\n")
        client = ["redis-cli", "-s", directory / "socket"]
        with Started([program, directory / "conf"], launcher,
                     ready=lambda: answers(*client, "ping")) as server:
            server.client = client
            assert answers(*client, "eval", "local v = string.rep('x', 4000) for i = 1, ARGV[1] "
                           "do redis.call('set', i, v) end", "0", str(mib * 256))
            yield server


def make_cluster():
    """An empty PostgreSQL cluster to copy. Under emulation, initdb would take minutes."""
    cluster = BUILD / "test-cluster"
    if not cluster.exists():
        with open_directory() as directory:
            subprocess.run([*AS_NOBODY, POSTGRES / "initdb", "--no-sync", "-Utest", "--locale=C",
                            "--wal-segsize=1", directory / "data"], check=True, cwd="/",
                           stdout=subprocess.DEVNULL)
            shutil.copytree(directory / "data", cluster)
    return cluster


@contextlib.contextmanager
def postgresql(*settings):
    with open_directory() as directory:
        data = shutil.copytree(make_cluster(), directory / "data")
        with (data / "postgresql.conf").open("a") as file:
            print("listen_addresses = ''", f"unix_socket_directories = '{directory}'",
                  "fsync = off", "autovacuum = off", *settings, sep="\n", file=file)
        if AS_NOBODY:
            subprocess.run(["chown", "-R", "65534", data], check=True)
        client = [POSTGRES / "psql", "-h", directory, "-Utest", "postgres", "-Atc"]
        with Started([*AS_NOBODY, POSTGRES / "postgres", "-D", data], cwd="/",
                     ready=lambda: answers(*client, "select 1")) as server:
            server.client, server.directory = client, directory
            try:
                yield server
            finally:
                server.process.send_signal(signal.SIGQUIT)  # backends have their own sessions
                server.process.wait()


@contextlib.contextmanager
def mariadb(*settings):
    with open_directory() as directory:
        (directory / "my.cnf").write_text("\n".join([
            "[mysqld]", f"datadir = {directory}", f"socket = {directory}/socket", "user = root",
            "skip_networking", "skip_grant_tables", "innodb_log_file_size = 16M",
            "innodb_use_native_aio = 0", "innodb_doublewrite = 0", *settings]) + "\n")
        client = ["mariadb", "--no-defaults", "-S", directory / "socket", "-e"]
        with Started(["/usr/sbin/mariadbd", f"--defaults-file={directory}/my.cnf"],
                     ready=lambda: answers(*client, "select 1")) as server:
            server.client = client
            yield server


def make_mysql_data(prefix):
    """An empty data directory to copy."""
    data = BUILD / "test-mysql"
    if not data.exists():
        subprocess.run([prefix / "bin/mysqld", "--no-defaults", "--initialize-insecure",
                        "--innodb-redo-log-capacity=8M", f"--datadir={data}"], check=True,
                       capture_output=True)
    return data


@contextlib.contextmanager
def mysql(prefix, *settings):
    with open_directory() as directory:
        shutil.copytree(make_mysql_data(prefix), directory / "data")
        (directory / "my.cnf").write_text("\n".join([
            "[mysqld]", f"datadir = {directory}/data", f"socket = {directory}/socket",
            "user = root", "skip_networking", "mysqlx = off", "performance_schema = off",
            "innodb_redo_log_capacity = 8M", "innodb_use_native_aio = 0", *settings]) + "\n")
        with Started([prefix / "bin/mysqld", f"--defaults-file={directory}/my.cnf"],
                     ready=(directory / "socket").exists) as server:
            yield server
