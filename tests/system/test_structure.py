"""tests/lint layers, types and reads, on a small source with one fault planted at a time."""
import subprocess

import pytest

from support.harness import SOURCE
from support.made_host import write

SOUND = {
    "lib/text.h": "struct text {\n    int length;\n};\nvoid text_free(struct text *text);\n",
    "lib/text.c": '#include "lib/text.h"\n/* #include "daemon/http/web.h" */\n'
                  "void text_free(struct text *text)\n{\n}\n",
    "daemon/render/page.c": '#include "config.h"\n#include "lib/text.h"\n'
                            'static const char *hint = "open(2); struct text {";\n',
    "daemon/http/web.h": "extern const struct part web_part;\nint web_open(int port);\n",
    "daemon/http/web.c": "const struct part web_part = { 0 };\nint web_clients;\n"
                         "int web_open(int port)\n{\n}\n",
    "lib/child.c": 'score = fopen("/proc/self/oom_score_adj", "we");\n',
    "daemon/cli/a.c": 'root_open_live(&root, "/proc", "/sys");\nfd = open(input, O_RDONLY);\n',
    "daemon/serve/daemon.c": "extern const struct part web_part;\n",
}


def lint(check, root, planted):
    write(root, SOUND | planted)
    done = subprocess.run([SOURCE / "tests/lint", check, root], capture_output=True, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize("check", ["layers", "types", "reads"])
def test_a_sound_source_passes(tmp_path, check):
    assert lint(check, tmp_path, {}) == (0, "")


@pytest.mark.parametrize("check, path, line, complaint", [
    ("layers", "lib/log.c", '#include "daemon/http/web.h"', "includes daemon/http/web.h"),
    ("layers", "lib/log.c", "#include <daemon/http/web.h>", "includes daemon/http/web.h"),
    ("layers", "probes/bench/a.def", '#include "probes/compare/run.h"', "compare/run.h"),
    ("layers", "daemon/render/a.c", '#include "../http/web.h"', "from the top of the source"),
    ("layers", "daemon/render/a.c", "extern struct part own, web_part;", "declares web_part"),
    ("layers", "daemon/render/a.c", "extern int web_clients;", "declares web_clients"),
    ("layers", "daemon/render/a.h", "int web_open(int port);", "declares web_open"),
    ("layers", "lib/a.h", "#define P(name) extern struct part name##_part;", "declares web_part"),
    ("layers", "daemon/render/a.c", '    root_read(root, "proc/vmstat");', "reads no file"),
    ("layers", "daemon/extra/a.c", "", "in no layer"),
    ("types", "probes/host/a.c", "struct text {\n};", "type name text"),
    ("types", "probes/host/a.c", "enum text {\n};", "type name text"),
    ("types", "probes/host/a.c", "typedef char *text;", "type name text"),
    ("types", "probes/host/a.c", "typedef void (*text)(int line);", "type name text"),
    ("types", "probes/host/a.c", "typedef struct {\n    int a;\n} text;", "type name text"),
    ("reads", "probes/bench/a.c", 'file = fopen("/proc/self/smaps", "re");', "calls fopen"),
    ("reads", "probes/bench/a.c", 'opendir("/proc");', "calls opendir"),
    ("reads", "lib/a.c", 'FORMAT(path, "/sys/%s", name);\nopen(path, O_RDONLY);', "calls open"),
    ("reads", "probes/cgroup/a.c", "list(root->sys_fd);", "a root's sys_fd"),
])
def test_a_planted_fault_is_named(tmp_path, check, path, line, complaint):
    status, message = lint(check, tmp_path, {path: line + "\n"})
    assert status == 1 and path in message and complaint in message
    assert message.count("\n") == 1
