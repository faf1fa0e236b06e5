"""structure.py layers|types|reads [SOURCE]: checks of the source's structure, for tests/lint.

layers   a directory uses only those before it in LAYERS, and render/ reads no file
types    no two structs, unions, enums or typedefs share a name
reads    only probes/host/root.c opens a kernel file for reading
"""
import collections
import re
import sys
from pathlib import Path

LAYERS = ["lib",
          *(f"probes/{name}" for name in ("host", "metrics", "cgroup", "process", "services",
                                          "facts", "own_round", "counters", "scans", "trace",
                                          "measure", "bench", "compare", "trial", "sources")),
          *(f"daemon/{name}" for name in ("settings", "window", "advice", "findings", "history",
                                          "render", "http", "serve", "cli"))]

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"([^"]+)"|<((?:lib|probes|daemon)/[^>]+)>)', re.M)
DEFINITION = re.compile(r"^(?!static|extern|typedef)\w[\w *]*?(\w+)(?:\([^;{]*\n\{|(?:\[\w*\])* =)"
                        r"|^(?!static|extern|typedef)\w[\w *]*[ *](\w+)(?:\[\w*\])*;", re.M)
DECLARATION = re.compile(r"\bextern\b[^;]*;|^(?!static|typedef)\w[\w *]*\([^;{]*;", re.M)
FILE_ACCESS = re.compile(r"\b(root_\w+|read_text_file|f?open(?:at|dir)?|p?read|scandir|glob)\(")
KERNEL_PATH = re.compile(r'"/(?:proc|sys)\b')
OPENING = re.compile(r"\b(read_text_file|f?open(?:at|dir)?|scandir(?:at)?|glob|l?stat"
                     r"|f?access(?:at)?|readlink(?:at)?|setmntent)\("
                     r"(?![^;]*(?:O_WRONLY|\"[wa]e?\"))")
ROOT_DESCRIPTOR = re.compile(r"(?:->|\.)(proc_fd|sys_fd|capture_fd)\b")
TYPE = re.compile(r"\b(?:struct|union|enum) (\w+)\s*\{"
                  r"|\btypedef\b[^;{(]*?(?:\(\*)?\b(\w+)\)?\s*(?:[;\[]|\((?!\*)|__attribute__)"
                  r"|^typedef[^;]*\{.*?^\} (\w+);", re.M | re.S)


class Source:
    """A file, with its comments blanked out in `text`, and its strings too in `code`."""

    def __init__(self, root, path):
        self.path = path.relative_to(root).as_posix()
        self.layer = layer_of(self.path)
        self.text = blank(path.read_text(), keep='"')
        self.code = blank(self.text)

    def place(self, match):
        line = match.string.count("\n", 0, match.end()) + 1
        return f"{self.path}:{line}"


def blank(text, keep=""):
    return COMMENT_OR_LITERAL.sub(
        lambda found: found[0] if found[0][0] in keep else "\n" * found[0].count("\n"), text)


def layer_of(path):
    return next((rank for rank, name in enumerate(LAYERS) if path.startswith(name + "/")), None)


def check_includes(source):
    for found in INCLUDE.finditer(source.text):
        header = found[1] or found[2]
        layer = layer_of(header)
        if header != "config.h" and (layer is None or ".." in header):
            yield f"{source.place(found)}: name {header} from the top of the source"
        elif header != "config.h" and layer > source.layer:
            yield f"{source.place(found)}: includes {header}, from a later layer"


def check_declarations(source, defined_in):
    """Declaring a later layer's function or variable by hand is an include in disguise."""
    for found in DECLARATION.finditer(source.code):
        # In a macro, name##_suffix stands for every name with that suffix.
        for word in re.findall(r"[\w#]+(?=\s*[(\[,;])", found[0].split("(")[0] + "("):
            pattern = re.compile(re.sub(r"\w+##", r"\\w+", word))
            for name in filter(pattern.fullmatch, defined_in):
                if defined_in[name].layer > source.layer:
                    yield (f"{source.place(found)}: declares {name} of {defined_in[name].path}, "
                           "from a later layer")


def layers(sources):
    yield from (f"{source.path}: its directory is in no layer"
                for source in sources if source.layer is None)
    sources = [source for source in sources if source.layer is not None]
    defined_in = {found[1] or found[2]: source for source in sources if source.path.endswith(".c")
                  for found in DEFINITION.finditer(source.code)}
    for source in sources:
        yield from check_includes(source)
        yield from check_declarations(source, defined_in)
        if LAYERS[source.layer] == "daemon/render":
            yield from (f"{source.place(found)}: calls {found[1]}, but a renderer reads no file"
                        for found in FILE_ACCESS.finditer(source.code))


def types(sources):
    places = collections.defaultdict(list)
    for source in sources:
        if source.path != "probes/trace/kernel.bpf.h":  # the kernel's types, under its names
            for found in TYPE.finditer(source.code):
                places[found[1] or found[2] or found[3]].append(source.place(found))
    return (f"{where[0]}: the type name {name} is also used at {' and '.join(where[1:])}"
            for name, where in places.items() if len(where) > 1)


def reads(sources):
    """A path can reach a call by any way, so a file may have the one or the other."""
    for source in sources:
        if source.path.startswith("probes/host/root."):
            continue
        if KERNEL_PATH.search(re.sub(r"root_open_live\([^;]*", "", source.text)):
            yield from (f"{source.place(found)}: calls {found[1]} beside a path in /proc or /sys; "
                        "read it through a root" for found in OPENING.finditer(source.text))
        yield from (f"{source.place(found)}: uses a root's {found[1]}; read through the root"
                    for found in ROOT_DESCRIPTOR.finditer(source.code))


def main(check, root=Path(__file__).resolve().parents[1]):
    sources = [Source(root, path) for top in ("lib", "probes", "daemon")
               for path in sorted(Path(root, top).rglob("*"))
               if path.suffix in (".c", ".h", ".def")]
    problems = list({"layers": layers, "types": types, "reads": reads}[check](sources))
    return "\n".join(problems) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
