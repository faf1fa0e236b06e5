#include "probes/process/identify.h"

#include <ctype.h>
#include <fnmatch.h>

#include "probes/host/mounts.h"
#include "probes/process/elf.h"
#include "probes/process/round_name.h"

#define JEMALLOC_VARIABLE "MALLOC_CONF"

struct variable runtime_variable(const struct runtime_match *match, const struct variable *variable)
{
    struct variable named = *variable;

    if (*match->variable && streq(variable->name, runtime_table[match->id].ask_thp->name ?: ""))
        named.name = match->variable;
    return named;
}

static enum runtime_id higher_runtime(enum runtime_id a, enum runtime_id b)
{
    return runtime_table[b].level > runtime_table[a].level ? b : a;
}

void runtime_note_mapping(struct runtime_signs *signs, const struct mapping *mapping)
{
    if (*mapping->name != '/')
        return;
    if (!signs->has_data && mapping->is_writable) {
        signs->has_data = true;
        signs->data_offset = mapping->offset;
        signs->device = mapping->device;
    }
    if (!mapping->is_executable && !mapping->is_shared)
        return;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        for (const char *const *pattern = runtime_table[id].mapped; *pattern; pattern++) {
            if (fnmatch(*pattern, mapping->name, 0) != 0)
                continue;
            signs->runtime = higher_runtime(signs->runtime, id);
            if (runtime_table[id].level == LEVEL_C_LIBRARY) {
                signs->c_library = id;
                FORMAT(signs->libc, "%s", mapping->name);
                signs->libc_device = mapping->device;
            }
        }
    }
}

/* Returns what follows the first `sign` in that part of a file, or NULL. */
static const char *find_in_file(int fd, uint64_t offset, struct text *part, const char *sign,
                                size_t length)
{
    const size_t size = 64 * KIB;
    ssize_t got = pread(fd, memset(text_room(part, 2 * size), 0, 2 * size), size, (off_t)offset);
    const char *found = got > 0 ? memmem(part->data, (size_t)got, sign, length) : NULL;

    return found ? found + length : NULL;
}

/* Go's programs start with an ELF note, and their data with the version. */
static enum runtime_id identify_go(int program, uint64_t data_offset)
{
    static const char note[] = "\4\0\0\0Go\0\0", header[] = "\xff Go buildinf:";
    const size_t rest_of_header = 19;
    CLEANUP(text_free) struct text part = { 0 };
    const char *version;

    if (!find_in_file(program, 0, &part, note, sizeof note - 1))
        return RUNTIME_UNKNOWN;
    version = find_in_file(program, data_offset, &part, header, sizeof header - 1);
    version = version ? skip_prefix(version + rest_of_header, "go") : NULL;
    return version && strverscmp(version, "1.21.6") >= 0 ? RUNTIME_GO : RUNTIME_OLD_GO;
}

/* A build of jemalloc with a prefix has its variable's name among its constants. */
static void note_jemalloc_variable(struct runtime_match *match, const char *piece, size_t length)
{
    for (const char *at = piece, *end = piece + length;
         (at = memmem(at, (size_t)(end - at), JEMALLOC_VARIABLE, sizeof JEMALLOC_VARIABLE)); at++) {
        const char *start = at;

        while (start > piece && (isupper((unsigned char)start[-1]) || start[-1] == '_'))
            start--;
        if (start < at && strlen(start) < sizeof match->variable)
            FORMAT(match->variable, "%s", start);
    }
}

static void note_constants(void *data, const char *piece, size_t length)
{
    struct runtime_match *match = data;

    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        const char *sign = runtime_table[id].linked;

        if (sign && memmem(piece, length, sign, strlen(sign)))
            match->id = higher_runtime(match->id, id);
    }
    note_jemalloc_variable(match, piece, length);
}

/* A free-threaded Python need not have the "t" in its name. Only it exports this function. */
static void note_free_threading(void *data, const char *piece, size_t length)
{
    static const char symbol[] = "_Py_MergeZeroLocalRefcount";
    struct runtime_match *match = data;

    if (memmem(piece, length, symbol, sizeof symbol))
        match->id = RUNTIME_FREE_THREADED_PYTHON;
}

static void note_version(void *is_recent, const char *piece, size_t length)
{
    *(bool *)is_recent |= memmem(piece, length, "GLIBC_2.35", sizeof "GLIBC_2.35") != NULL;
}

/* From 2.34 the library's file has no version in its name. One that cannot be read is taken to be
 * recent. */
static bool has_old_glibc(struct root *root, pid_t pid, const struct runtime_signs *signs)
{
    const struct word directory = process_directory(pid);
    CLEANUP(close_fd) int fd = -1;
    bool is_recent = false;

    if (device_is_local(root, directory.text, signs->libc_device))
        fd = root_open_file(root, "%s/root%s", directory.text, signs->libc);
    return fd >= 0 && elf_read_section(fd, ".dynstr", note_version, &is_recent) && !is_recent;
}

/* Where a file would tell, as with a JVM, the name alone does not count. */
static enum runtime_id runtime_of_name(const char *comm)
{
    const enum runtime_id id = runtime_by_name(comm);

    return runtime_table[id].level >= LEVEL_APPLICATION ? id : RUNTIME_UNKNOWN;
}

struct runtime_match runtime_identify(struct root *root, const struct process *process,
                                      const struct runtime_signs *signs)
{
    const struct word directory = process_directory(process->pid);
    struct runtime_match match = { higher_runtime(signs->runtime, runtime_of_name(process->comm)) };
    CLEANUP(close_fd) int program = -1;

    if (signs->has_data && device_is_local(root, directory.text, signs->device))
        program = root_open_file(root, "%s/exe", directory.text);
    if (program >= 0)
        match.id = higher_runtime(match.id, identify_go(program, signs->data_offset));

    /* thpmon's own program has every sign among its constants. */
    if (program >= 0 && runtime_table[match.id].level <= LEVEL_C_LIBRARY &&
        !skip_prefix(process->comm, DAEMON_PROCESS_NAME))
        elf_read_section(program, ".rodata", note_constants, &match);
    if (program >= 0 && match.id == RUNTIME_PYTHON)
        elf_read_section(program, ".dynstr", note_free_threading, &match);
    if (match.id != RUNTIME_JEMALLOC)
        *match.variable = '\0';

    /* An interpreter's switch is that of its C library, which may have none. */
    if (runtime_uses_glibc_switch(match.id) && signs->c_library != RUNTIME_GLIBC)
        match.id = signs->c_library ?: match.id;
    else if (runtime_uses_glibc_switch(match.id) && has_old_glibc(root, process->pid, signs))
        match.id = RUNTIME_OLD_GLIBC;
    return match;
}

static int note_mapping(void *signs, const struct mapping *mapping)
{
    runtime_note_mapping(signs, mapping);
    return 0;
}

int runtime_find(struct root *root, const struct process *process, struct runtime_match *match)
{
    struct runtime_signs signs = { 0 };
    int r = smaps_read(root, process->pid, "maps", note_mapping, &signs);
    struct runtime_match found;

    if (r < 0)
        return r;
    found = runtime_identify(root, process, &signs);
    if (!process_is_running(root, process))
        return -ESRCH;
    *match = found;
    return 0;
}
