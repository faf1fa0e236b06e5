#include "probes/process/runtimes.h"

#include "probes/host/mounts.h"

#define JVM_THP "JAVA_TOOL_OPTIONS=-XX:+UseTransparentHugePages"
#define JVM_HUGETLB "JAVA_TOOL_OPTIONS=-XX:+UseLargePages"
#define GLIBC_HUGETLB "GLIBC_TUNABLES=glibc.malloc.hugetlb=2"

const struct runtime runtime_table[RUNTIME_COUNT] = {
    [RUNTIME_UNKNOWN] = { NULL, "the program" },
    /* Up to 2.33 the library's file has the version in its name. The tunable came with 2.35. */
    [RUNTIME_OLD_GLIBC] = { "glibc", "glibc before 2.35", .mapped = "/libc-2." },
    [RUNTIME_GLIBC] = { "glibc", "glibc's malloc", .mapped = "/libc.so.6",
                        .ask_thp = { GLIBC_THP_TUNABLE }, .switch_name = "generic tunable",
                        .ask_hugetlb = { GLIBC_HUGETLB }, .reads_top_mode = true },
    /* Python's own arenas for small objects are below a huge page. */
    [RUNTIME_PYTHON] = { "python",
                         "Python",
                         { "python" },
                         "/bin/python",
                         .ask_thp = { GLIBC_THP_TUNABLE, "PYTHONMALLOC=malloc" },
                         .switch_name = "GLIBC_TUNABLES",
                         .ask_hugetlb = { GLIBC_HUGETLB, "PYTHONMALLOC=malloc" },
                         .reads_top_mode = true },
    /* That of gperftools grows by 1 MiB at a time, so no fault finds room for a THP. */
    [RUNTIME_TCMALLOC] = { "tcmalloc", "tcmalloc", .mapped = "/libtcmalloc",
                           .ask_hugetlb = { "TCMALLOC_MEMFS_MALLOC_PATH=" HUGETLBFS "/tcmalloc",
                                            "TCMALLOC_MEMFS_MAP_PRIVATE=true" },
                           .needs_hugetlbfs = true },
    /* It takes pages from the pool if there are any, and otherwise asks for THPs. */
    [RUNTIME_MIMALLOC] = { "mimalloc", "mimalloc", .mapped = "/libmimalloc",
                           .ask_thp = { "MIMALLOC_LARGE_OS_PAGES=1" },
                           .switch_name = "mimalloc option",
                           .ask_hugetlb = { "MIMALLOC_LARGE_OS_PAGES=1" } },
    [RUNTIME_JEMALLOC] = { "jemalloc", "jemalloc", .mapped = "/libjemalloc",
                           .ask_thp = { "MALLOC_CONF=thp:always" }, .switch_name = "MALLOC_CONF",
                           .joiner = ",", .refuse_thp = { "MALLOC_CONF=thp:never" },
                           .reads_top_mode = true },
    [RUNTIME_OLD_GO] = { "go", "Go" },
    [RUNTIME_GO] = { "go", "Go", .refuse_thp = { "GODEBUG=disablethp=1" } },
    [RUNTIME_HOTSPOT] = { "hotspot",
                          "the JVM",
                          { "java" },
                          "/libjvm.so",
                          .ask_thp = { JVM_THP },
                          .switch_name = "JVM flag",
                          .joiner = " ",
                          .ask_hugetlb = { JVM_HUGETLB },
                          .reads_top_mode = true },
    [RUNTIME_ZGC] = { "hotspot-zgc", "the JVM", .mapped = "/memfd:java_heap",
                      .ask_thp = { JVM_THP }, .switch_name = "JVM flag", .joiner = " ",
                      .ask_hugetlb = { JVM_HUGETLB }, .reads_top_mode = true,
                      .heap_is_shared = true },
    [RUNTIME_QEMU] = { "qemu",
                       "QEMU",
                       { "qemu-system", "qemu-kvm" },
                       "/qemu-system-",
                       .asks_by_itself = true },
    [RUNTIME_MARIADB] = { "mariadb",
                          "the database",
                          { "mariadbd", "mysqld" },
                          .configuration = "my.cnf, under [mysqld]",
                          .use_pool = "large_pages = ON",
                          .leave_pool = "large_pages = OFF" },
    [RUNTIME_POSTGRESQL] = { "postgresql",
                             "PostgreSQL",
                             { "postgres", "postmaster" },
                             .configuration = "postgresql.conf",
                             .use_pool = "huge_pages = try",
                             .leave_pool = "huge_pages = off",
                             .heap_is_shared = true },
    /* The jemalloc that comes with Redis has a prefix, and a distribution's has none. */
    [RUNTIME_REDIS] = { "redis",
                        "Redis",
                        { "redis-server", "valkey-server", "keydb-server" },
                        .ask_thp = { "MALLOC_CONF=thp:always", "JE_MALLOC_CONF=thp:always" },
                        .switch_name = "MALLOC_CONF",
                        .joiner = ",",
                        .refuse_thp = { "MALLOC_CONF=thp:never", "JE_MALLOC_CONF=thp:never" },
                        .configuration = "redis.conf",
                        .allow_thp = "disable-thp no",
                        .reads_top_mode = true },
};

/* "python3.11" and "qemu-system-x86" are such programs, "javac" and "mysqld_exporter" are not. */
static bool is_program(const char *name, const char *program)
{
    const char *rest = skip_prefix(name, program);

    return rest && (strchr("0123456789.", *rest) || (*rest == '-' && strchr(program, '-')));
}

enum runtime_id runtime_by_name(const char *name)
{
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        for (const char *const *program = runtime_table[id].programs; *program; program++)
            if (is_program(name, *program))
                return id;
    return RUNTIME_UNKNOWN;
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
    for (enum runtime_id id = signs->runtime + 1; id < RUNTIME_COUNT; id++)
        if (runtime_table[id].mapped && strstr(mapping->name, runtime_table[id].mapped))
            signs->runtime = id;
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

/* Go is linked in. Its programs start with an ELF note, and their data with the version. */
static enum runtime_id identify_go(struct root *root, pid_t pid, uint64_t data_offset)
{
    static const char note[] = "\4\0\0\0Go\0\0", header[] = "\xff Go buildinf:";
    const size_t rest_of_header = 19;
    CLEANUP(close_fd) int fd = root_open_file(root, "%s/exe", process_directory(pid).text);
    CLEANUP(text_free) struct text part = { 0 };
    const char *version;

    if (fd < 0 || !find_in_file(fd, 0, &part, note, sizeof note - 1))
        return RUNTIME_UNKNOWN;
    version = find_in_file(fd, data_offset, &part, header, sizeof header - 1);
    version = version ? skip_prefix(version + rest_of_header, "go") : NULL;
    return version && strverscmp(version, "1.21.6") >= 0 ? RUNTIME_GO : RUNTIME_OLD_GO;
}

enum runtime_id runtime_identify(struct root *root, const struct process *process,
                                 const struct runtime_signs *signs)
{
    enum runtime_id named = runtime_by_name(process->comm);
    enum runtime_id go = RUNTIME_UNKNOWN;

    if (signs->has_data &&
        device_is_local(root, process_directory(process->pid).text, signs->device))
        go = identify_go(root, process->pid, signs->data_offset);

    /* Where a file would tell, as with a JVM, the name alone does not count. */
    if (runtime_table[named].mapped && !runtime_table[named].asks_by_itself)
        named = RUNTIME_UNKNOWN;
    return MAX(MAX(named, go), signs->runtime);
}

static int note_mapping(void *signs, const struct mapping *mapping)
{
    runtime_note_mapping(signs, mapping);
    return 0;
}

int runtime_find(struct root *root, const struct process *process, enum runtime_id *runtime)
{
    struct runtime_signs signs = { 0 };
    int r = smaps_read(root, process->pid, "maps", note_mapping, &signs);
    enum runtime_id found;

    if (r < 0)
        return r;
    found = runtime_identify(root, process, &signs);
    if (!process_is_running(root, process))
        return -ESRCH;
    *runtime = found;
    return 0;
}
