#include "probes/host/host.h"

#include <inttypes.h>

const char *thp_directory(struct root *root)
{
    static const char rhel6[] = "sys/kernel/mm/redhat_transparent_hugepage";

    /* thpmon does not run on that kernel, so only a copy of its files can have the name. */
    return !root->cache && !root_has(root, THP_DIRECTORY) && root_has(root, rhel6) ? rhel6
                                                                                   : THP_DIRECTORY;
}

static bool fits_page_size(struct root *root, const char *in_bytes, const char *in_pages,
                           uint64_t size)
{
    uint64_t bytes, pages;

    return root_find_count(root, "proc/meminfo", in_bytes, &bytes) == 0 &&
           root_find_count(root, "proc/vmstat", in_pages, &pages) == 0 && pages &&
           fabs((double)bytes / (double)pages / (double)size - 1) < 0.25;
}

/* Without a manifest, the size is inferred from amounts that meminfo gives in bytes and vmstat in
 * pages. Two of three must agree, as one can be off by the kernel's version or the time between
 * the reads. */
static uint64_t replayed_page_size(struct root *root)
{
    uint64_t size;

    if (root_find_count(root, CAPTURE_MANIFEST, "page_size", &size) == 0)
        return size >= 4 * KIB && powerof2(size) ? size : 0;
    for (size = 4 * KIB; size <= 64 * KIB; size *= 4)
        if (fits_page_size(root, "MemFree", "nr_free_pages", size) +
                fits_page_size(root, "AnonPages", "nr_anon_pages", size) +
                fits_page_size(root, "Mapped", "nr_mapped", size) >=
            2)
            return size;
    return 0;
}

uint64_t host_thp_size(struct root *root, uint64_t page_size)
{
    const char *directory = thp_directory(root);
    uint64_t size = 0;
    int r = root_read_count(root, ROOT_ONCE, &size, "%s/hpage_pmd_size", directory);

    /* Old kernels lack the file. On x86-64 and arm64 a THP spans one page of 8-byte entries. */
    if (r == -ENOENT && !root_is_live(root))
        root_find_count(root, CAPTURE_MANIFEST, "thp_size", &size);
    else if (r == -ENOENT && root_has(root, directory))
        size = page_size / 8 * page_size;
    return size > page_size && powerof2(size) ? size : 0;
}

static void read_kernel(struct root *root, struct host *host)
{
    char *text, release[sizeof host->kernel];

    if ((root_read(root, ROOT_ONCE, &text, "proc/sys/kernel/osrelease") == 0 &&
         sscanf(text, "%95s", release) == 1) ||
        (root_read(root, ROOT_ONCE, &text, "proc/version") == 0 &&
         sscanf(text, "Linux version %95s", release) == 1))
        CLEAN_COPY(host->kernel, release);
}

static void read_cpu_model(struct root *root, struct host *host)
{
    char *rest, *line, model[sizeof host->cpu_model] = "", maker[16] = "", part[16];

    if (root_read(root, ROOT_ONCE, &rest, "proc/cpuinfo") < 0)
        return;
    while (!*model && (line = next_line(&rest))) {
        if (sscanf(line, "model name : %95[^\n]", model) == 1 ||
            sscanf(line, "cpu : %95[^\n]", model) == 1 ||
            sscanf(line, "CPU implementer : %15s", maker) == 1)
            continue;
        if (sscanf(line, "CPU part : %15s", part) == 1)
            FORMAT(model, "arm64 implementer %s part %s", maker, part);
    }
    CLEAN_COPY(host->cpu_model, model);
}

void host_read(struct root *root, struct host *host)
{
    *host = (struct host){ 0 };
    host->page_size = root_is_live(root) ? (uint64_t)getpagesize() : replayed_page_size(root);
    host->thp_size = host_thp_size(root, host->page_size);
    read_kernel(root, host);
    read_cpu_model(root, host);
}

uint64_t host_caches(struct root *root, uint64_t sizes[CACHE_LEVELS])
{
    uint64_t level, last = 0;
    char *text;

    memset(sizes, 0, CACHE_LEVELS * sizeof *sizes);
    for (int i = 0; root_read_count(root, ROOT_ONCE, &level,
                                    CPU_DIRECTORY "/cpu0/cache/index%d/level", i) == 0;
         i++) {
        if (root_read(root, ROOT_ONCE, &text, CPU_DIRECTORY "/cpu0/cache/index%d/type", i) < 0 ||
            skip_prefix(text, "Instruction") || level < 1 || level > CACHE_LEVELS ||
            root_read(root, ROOT_ONCE, &text, CPU_DIRECTORY "/cpu0/cache/index%d/size", i) < 0)
            continue;
        text[strcspn(text, "\r\n")] = '\0';
        if (parse_size(text, &sizes[level - 1]) == 0)
            last = MAX(last, sizes[level - 1]);
    }
    return last;
}

int host_nodes(struct root *root, struct names *ids)
{
    int r = root_list(root, ROOT_SETTING, ids, NODE_DIRECTORY);
    size_t count = 0;
    uint64_t id;

    for (size_t i = 0; i < ids->count; i++)
        if (skip_prefix(ids->name[i], "node") && parse_count(ids->name[i] + 4, &id) == 0)
            ids->name[count++] = ids->name[i] + 4;
    ids->count = count > MAX_NODES ? 0 : count;
    if (count > MAX_NODES)
        return root_garbled(root, "has %zu nodes, and the limit is %d", count, MAX_NODES);
    return r;
}

int host_page_sizes(struct root *root, enum root_caching caching, const char *directory,
                    struct page_sizes *sizes)
{
    CLEANUP(names_free) struct names names = { 0 };
    int r = root_list(root, caching, &names, "%s", directory);
    uint64_t bytes;

    sizes->count = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (parse_size_directory(names.name[i], &bytes) < 0)
            continue;
        if (sizes->count == MAX_PAGE_SIZES)
            return root_garbled(root, "has more than %d page sizes", MAX_PAGE_SIZES);
        sizes->bytes[sizes->count++] = bytes;
    }
    return r;
}

struct directory size_directory(const char *parent, uint64_t bytes)
{
    struct directory directory;

    FORMAT(directory.path, "%s/hugepages-%" PRIu64 "kB", parent, bytes / KIB);
    return directory;
}
