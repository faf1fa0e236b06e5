#include "probes/process/runtimes.h"

#include "lib/text.h"

// clang-format off
#define TUNABLES "GLIBC_TUNABLES"
#define GLIBC(value) { TUNABLES, "glibc.malloc.hugetlb=" value, ":", "glibc.malloc.hugetlb=" }
#define JEMALLOC(name, value) { name, "thp:" value, ",", "thp:" }
#define JVM(flag) { "JAVA_TOOL_OPTIONS", "-XX:+" flag, " ", flag }
#define MIMALLOC { "MIMALLOC_LARGE_OS_PAGES", "1" }

#define GLIBC_FAILS \
    "The tunable reaches only memory that comes from glibc's malloc in large pieces, and glibc " \
    "2.36 ignores it in some programs. Look for a huge page setting of the program's own. " \
    "Otherwise only the host's mode always can give it THPs."
#define PYTHON_FAILS \
    "The tunable reaches large objects, such as NumPy's arrays. Small ones are in Python's own " \
    "arenas, which only the host's mode always reaches. Do not set PYTHONMALLOC=malloc: it makes " \
    "many programs slower."
#define JEMALLOC_FAILS \
    "A build of jemalloc with a prefix reads another variable, such as _RJEM_MALLOC_CONF, and a " \
    "program can override the option. jemalloc before 5.1 does not have it."
#define JVM_FAILS \
    "JDK 25.0.0 and 25.0.1 give G1's heap next to no THPs with this flag (JDK-8366434): upgrade " \
    "to 25.0.2. Otherwise look for a start script that clears the variable, and pass the flag " \
    "among the JVM's arguments."
#define POOL_FAILS \
    "It takes pages from the pool only at its start, and only if there are enough for a whole " \
    "mapping. Its log says why it took none."

#define PYTHON_SWITCHES \
    .ask_thp = { GLIBC("1") }, .ask_hugetlb = { GLIBC("2") }, .if_no_effect = PYTHON_FAILS, \
    .reads_top_mode = true
#define JVM_SWITCHES \
    .ask_thp = { JVM("UseTransparentHugePages") }, .ask_hugetlb = { JVM("UseLargePages") }, \
    .if_no_effect = JVM_FAILS, .reads_top_mode = true, .clears_heap = true
#define INNODB_SWITCHES \
    .configuration = "my.cnf, under [mysqld]", .pool_argument = "--large-pages=", \
    .use_pool = { "large_pages = ON", { "--large-pages" } }, \
    .leave_pool = { "large_pages = OFF", { "--skip-large-pages" } }, .if_no_effect = POOL_FAILS

const struct runtime runtime_table[RUNTIME_COUNT] = {
    /* It may be on glibc all the same, if its mappings could not be read. */
    [RUNTIME_UNKNOWN] = { "unknown", "the program", LEVEL_NONE,
        .ask_thp = { GLIBC("1") }, .ask_hugetlb = { GLIBC("2") }, .if_no_effect = GLIBC_FAILS,
        .reads_top_mode = true },
    [RUNTIME_OLD_GLIBC] = { "glibc", "glibc's malloc", LEVEL_C_LIBRARY,
        .mapped = { "*/libc-2.*" },
        .no_switch = "Its glibc is older than 2.35, which brought the tunable that asks for THPs." },
    [RUNTIME_GLIBC] = { "glibc", "glibc's malloc", LEVEL_C_LIBRARY,
        .mapped = { "*/libc.so.6*" },
        .ask_thp = { GLIBC("1") }, .ask_hugetlb = { GLIBC("2") }, .if_no_effect = GLIBC_FAILS,
        .reads_top_mode = true },
    [RUNTIME_MUSL] = { "musl", "musl's malloc", LEVEL_C_LIBRARY,
        .mapped = { "*/ld-musl-*", "*-musl/libc.so*" },
        .no_switch = "It uses musl, whose malloc cannot ask for THPs." },
    [RUNTIME_PYTHON] = { "python", "Python", LEVEL_INTERPRETER,
        { "python" }, { "*/bin/python*", "*/libpython3*" }, PYTHON_SWITCHES },
    [RUNTIME_FREE_THREADED_PYTHON] = { "python-free-threaded", "Python", LEVEL_INTERPRETER_VARIANT,
        .mapped = { "*/python3.[0-9][0-9]t*", "*/libpython3.[0-9][0-9]t*" },
        .ask_thp = { MIMALLOC }, .ask_hugetlb = { MIMALLOC }, .takes_pool_too = true,
        .if_no_effect = "The variable reaches Python's own objects. For a library that calls "
                        "malloc, such as NumPy, also set " TUNABLES "=glibc.malloc.hugetlb=1." },

    /* That of gperftools grows by 1 MiB at a time, so no fault finds room for a THP. */
    [RUNTIME_TCMALLOC] = { "tcmalloc", "tcmalloc", LEVEL_ALLOCATOR,
        .mapped = { "*/libtcmalloc*" }, .linked = "TCMALLOC_MEMFS_MALLOC_PATH",
        .ask_hugetlb = { { "TCMALLOC_MEMFS_MALLOC_PATH", HUGETLBFS "/tcmalloc" },
                         { "TCMALLOC_MEMFS_MAP_PRIVATE", "true" } },
        .needs_hugetlbfs = true },
    [RUNTIME_GOOGLE_TCMALLOC] = { "google-tcmalloc", "Google's TCMalloc", LEVEL_ALLOCATOR,
        .linked = "HugePageFiller",
        .no_switch = "Google's TCMalloc never asks for THPs: it is made for the mode always." },
    [RUNTIME_MIMALLOC] = { "mimalloc", "mimalloc", LEVEL_ALLOCATOR,
        .mapped = { "*/libmimalloc*" }, .linked = "mimalloc: ",
        .ask_thp = { MIMALLOC }, .ask_hugetlb = { MIMALLOC }, .takes_pool_too = true,
        .if_no_effect = "From 2.2, mimalloc asks for THPs by default, and its options have other "
                        "names. MIMALLOC_VERBOSE=1 lists them." },
    [RUNTIME_JEMALLOC] = { "jemalloc", "jemalloc", LEVEL_ALLOCATOR,
        .mapped = { "*/libjemalloc*" }, .linked = "<jemalloc>: ",
        .ask_thp = { JEMALLOC("MALLOC_CONF", "always") },
        .refuse_thp = { JEMALLOC("MALLOC_CONF", "never") },
        .if_no_effect = JEMALLOC_FAILS, .reads_top_mode = true },

    [RUNTIME_OLD_GO] = { "go", "Go", LEVEL_OWN_HEAP,
        .no_switch = "Go has no switch that asks for THPs." },
    [RUNTIME_GO] = { "go", "Go", LEVEL_OWN_HEAP,
        .refuse_thp = { { "GODEBUG", "disablethp=1", ",", "disablethp=" } },
        .no_switch = "Go has no switch that asks for THPs." },
    [RUNTIME_NODE] = { "node", "Node.js", LEVEL_OWN_HEAP,
        { "node", "nodejs" }, { "*/bin/node", "*/libnode.so*" },
        .no_switch = "Node.js has no switch that asks for THPs for its heap." },
    [RUNTIME_HOTSPOT] = { "hotspot", "the JVM", LEVEL_OWN_HEAP,
        { "java" }, { "*/libjvm.so*" }, JVM_SWITCHES },
    [RUNTIME_ZGC] = { "hotspot-zgc", "the JVM", LEVEL_OWN_HEAP_VARIANT,
        .mapped = { "/memfd:java_heap*" }, JVM_SWITCHES, .heap_is_shared = true },

    [RUNTIME_QEMU] = { "qemu", "QEMU", LEVEL_APPLICATION,
        { "qemu-system", "qemu-kvm" }, { "*/qemu-system-*" }, .asks_by_itself = true },
    [RUNTIME_MYSQL] = { "mysql", "MySQL", LEVEL_APPLICATION, { "mysqld" }, INNODB_SWITCHES },
    [RUNTIME_MARIADB] = { "mariadb", "MariaDB", LEVEL_APPLICATION_VARIANT,
        { "mariadbd" }, { "*/mariadbd*" }, INNODB_SWITCHES },
    [RUNTIME_MONGODB] = { "mongodb", "MongoDB", LEVEL_APPLICATION, { "mongod" },
        .no_switch = "MongoDB has no switch that asks for THPs. From version 8 its own log asks "
                     "for the mode always; before that, its makers advise against THPs." },
    [RUNTIME_POSTGRESQL] = { "postgresql", "PostgreSQL", LEVEL_APPLICATION,
        { "postgres", "postmaster" },
        .configuration = "postgresql.conf", .pool_argument = "-c huge_pages=",
        .use_pool = { "huge_pages = try", { "-c", "huge_pages=try" } },
        .leave_pool = { "huge_pages = off", { "-c", "huge_pages=off" } },
        .if_no_effect = POOL_FAILS " Check that SHOW huge_pages does not give off.",
        .heap_is_shared = true },

    /* The jemalloc that comes with Redis has a prefix, and a distribution's has none. */
    [RUNTIME_REDIS] = { "redis", "Redis", LEVEL_APPLICATION,
        { "redis-server", "valkey-server", "keydb-server" },
        .ask_thp = { JEMALLOC("MALLOC_CONF", "always"), JEMALLOC("JE_MALLOC_CONF", "always") },
        .refuse_thp = { JEMALLOC("MALLOC_CONF", "never"), JEMALLOC("JE_MALLOC_CONF", "never") },
        .configuration = "redis.conf", .allow_thp = { "disable-thp no", { "--disable-thp", "no" } },
        .if_no_effect = "INFO memory names its allocator. If that is libc, use "
                        TUNABLES "=glibc.malloc.hugetlb=1 instead.",
        .cost = "Snapshots cost more on THPs. While one is being written, each write splits a "
                "THP, and before Linux 5.8 copies all of it.",
        .reads_top_mode = true },
};
// clang-format on

bool runtime_uses_glibc_switch(enum runtime_id id)
{
    return streq(runtime_table[id].ask_thp->name ?: "", TUNABLES);
}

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

/* "thp:" is no key of "metadata_thp:auto", while "UseLargePages" is one of "-XX:-UseLargePages". */
static bool has_key(const char *option, const char *key)
{
    const char *flag = skip_prefix(option, "-XX:");

    return flag ? *flag && streq(flag + 1, key) : skip_prefix(option, key) != NULL;
}

bool variable_has_option(const struct variable *variable, const char *value)
{
    CLEANUP(free_pointer) char *copy = check_alloc(strdup(value ?: ""));
    bool has_it = false;

    if (!variable->joiner)
        return streq(copy, variable->option);
    for (char *rest = copy, *option; (option = strsep(&rest, variable->joiner));)
        if (has_key(option, variable->key))
            has_it = streq(option, variable->option);
    return has_it;
}

char *variable_merge(const struct variable *variable, const char *value)
{
    struct text merged = { 0 };

    if (variable->joiner && value && *value)
        text_put(&merged, value);
    if (!merged.length || !variable_has_option(variable, value))
        text_printf(&merged, "%s%s", merged.length ? variable->joiner : "", variable->option);
    return merged.data;
}
