"""What is generated from the tables of metrics and options: docs, man pages and completion."""
import re
import subprocess

import pytest

from support.harness import BUILD, SOURCE, command_names, run


def flags_of(command):
    return set(re.findall(r"^  (--[\w.-]*[a-z])(?= |$)", run(command, "--help").stdout, re.M))


def complete(*words):
    script = (f'. {BUILD}/etc/thpmon; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_thpmon; echo "${COMPREPLY[@]}"')
    return set(subprocess.run(["bash", "-c", script, "-", "thpmon", *words], capture_output=True,
                              text=True, check=True).stdout.split())


@pytest.mark.parametrize("page", ["metrics.md", "options.md"])
def test_the_page_is_current(page):
    assert (SOURCE / "docs" / page).read_text() == run("manual", page).stdout, "run `make docs`"


def test_every_link_in_the_manual_leads_to_a_heading():
    for page in (SOURCE / "README.md", *SOURCE.glob("docs/*.md")):
        for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / (file or page.name)).read_text()
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
                       for title in re.findall(r"^#+ (.*)", target, re.M)]
            assert anchor in ("", *anchors), page.name


def test_the_man_page_has_every_flag():
    done = subprocess.run(["man", "--warnings", "--nh", "-Eascii", "-l", BUILD / "etc/thpmon.1"],
                          capture_output=True, text=True, check=True)
    assert not done.stderr
    for command in command_names():
        assert flags_of(command) <= set(re.findall(r"--[\w.-]*[a-z]", done.stdout))


def test_a_key_that_is_on_by_default_is_described_as_on():
    page = " ".join(subprocess.run(["man", "--nh", "-Eascii", "-l", BUILD / "etc/thpmon.conf.5"],
                                   capture_output=True, text=True, check=True).stdout.split())
    meaning = re.search(r"trace = true\|false (.*?) The default is (\w+)", page)
    assert meaning[1].startswith("Trace") and "--no-trace turns it off" in meaning[1]
    assert meaning[2] == "true"


def test_completion():
    assert set(command_names()) <= complete("")
    for command in command_names():
        assert set() < flags_of(command) <= {word.rstrip("=") for word in complete(command, "--")}
    assert complete("bench", "cha") == {"chase"}


def test_the_examples_in_the_installed_file_are_valid(tmp_path):
    text = (SOURCE / "etc/thpmon.conf").read_text()
    (tmp_path / "all.conf").write_text(re.sub(r"^#(?=\w)(?!.*-file)", "", text, flags=re.M))
    for path in (SOURCE / "etc/thpmon.conf", tmp_path / "all.conf"):
        assert "valid" in run("serve", "--config", path, "--config.check").stdout
