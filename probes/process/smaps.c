#include "probes/process/smaps.h"

#include <ctype.h>
#include <sys/sysmacros.h>

#define AT(member) offsetof(struct smaps_sizes, member)

static const struct size_key {
    const char *name;
    size_t offset;
} size_keys[] = {
    { "Rss", AT(resident) },
    { "Pss", AT(pss) },
    { "Anonymous", AT(anon) },
    { "Pss_Anon", AT(pss_anon) },
    { "Pss_Shmem", AT(pss_shmem) },
    { "AnonHugePages", AT(thp_anon) },
    { "ShmemPmdMapped", AT(thp_shmem) },
    { "FilePmdMapped", AT(thp_file) },
    { "Private_Hugetlb", AT(private_hugetlb) },
    { "Shared_Hugetlb", AT(shared_hugetlb) },
};

struct smaps_parser {
    struct root *root;
    mapping_handler *handler;
    void *data;
    bool has_mapping;
    struct mapping mapping; /* complete at the next header, or at the end of the file */
    struct text name;
};

static double *size_of(struct smaps_sizes *sizes, const struct size_key *key)
{
    return (double *)((char *)sizes + key->offset);
}

static void clear_sizes(struct smaps_sizes *sizes)
{
    for (size_t i = 0; i < LENGTH(size_keys); i++)
        *size_of(sizes, &size_keys[i]) = NAN;
}

/* Returns the start of the next field, and moves *at to its end. */
static char *next_field(char **at)
{
    char *field = *at + strspn(*at, " ");

    *at = strchrnul(field, ' ');
    return field;
}

/* "7f2a4c000000-7f2a4c021000 r-xp 00002000 fe:00 247134      /usr/bin/a name" */
static int parse_header(struct smaps_parser *parser, char *line)
{
    struct mapping *mapping = &parser->mapping;
    char *at, *rights, *minor;
    unsigned major;
    bool has_end;

    *mapping = (struct mapping){ .start = strtoull(line, &at, 16), .page_size = NAN };
    has_end = *at == '-' && isxdigit((unsigned char)at[1]);
    if (has_end)
        mapping->end = strtoull(at + 1, &at, 16);
    if (!has_end || *at != ' ' || mapping->end < mapping->start)
        return root_garbled(parser->root, "expected a range of addresses at \"%.40s\"", line);
    rights = next_field(&at);
    mapping->is_writable = memchr(rights, 'w', (size_t)(at - rights));
    mapping->is_executable = memchr(rights, 'x', (size_t)(at - rights));
    mapping->is_shared = memchr(rights, 's', (size_t)(at - rights));
    mapping->offset = strtoull(next_field(&at), NULL, 16);
    major = (unsigned)strtoul(next_field(&at), &minor, 16);
    mapping->device = makedev(major, *minor == ':' ? (unsigned)strtoul(minor + 1, NULL, 16) : 0);
    mapping->inode = strtoull(next_field(&at), NULL, 10);
    parser->name.length = 0;
    text_put(&parser->name, at + strspn(at, " "));
    mapping->name = text_string(&parser->name);
    clear_sizes(&mapping->sizes);
    parser->has_mapping = true;
    return 0;
}

/* "AnonHugePages:      2048 kB". Lines with other names are skipped, whatever they hold. */
static int parse_size_line(struct smaps_parser *parser, char *line)
{
    const char *name = strsep(&line, ":"), *at = line;
    double *size = streq(name, "KernelPageSize") ? &parser->mapping.page_size : NULL;
    uint64_t kib;

    if (!at || !parser->has_mapping)
        return root_garbled(parser->root, "expected a mapping or its sizes at \"%.40s\"", name);
    if (streq(name, "VmFlags")) { /* " rd wr mr mw me ac hg" */
        parser->mapping.asks_for_thp = strstr(at, " hg");
        parser->mapping.refuses_thp = strstr(at, " nh");
        parser->mapping.is_mergeable = strstr(at, " mg");
        parser->mapping.is_locked = strstr(at, " lo");
        parser->mapping.is_locked_on_fault = strstr(at, " lf");
        parser->mapping.has_userfaults = strstr(at, " um") || strstr(at, " uw");
        parser->mapping.is_not_dumped = strstr(at, " dd");
    } else if (streq(name, "THPeligible")) {
        parser->mapping.is_ineligible = strchr(at, '0');
    }
    for (size_t i = 0; i < LENGTH(size_keys); i++)
        if (*name == *size_keys[i].name && streq(name, size_keys[i].name))
            size = size_of(&parser->mapping.sizes, &size_keys[i]);
    if (!size)
        return 0;
    if (scan_count(&at, &kib) < 0 || !streq(at, " kB"))
        return root_garbled(parser->root, "expected a number of kB after \"%s\"", name);
    *size = (double)kib * KIB;
    return 0;
}

/* Addresses are in lower case, and the names of sizes start in upper case. */
static int parse_line(void *data, char *line)
{
    struct smaps_parser *parser = data;
    int r;

    if (!isxdigit((unsigned char)*line) || isupper((unsigned char)*line))
        return parse_size_line(parser, line);
    r = parser->has_mapping ? parser->handler(parser->data, &parser->mapping) : 0;
    return r ?: parse_header(parser, line);
}

static int process_ended(struct root *root, pid_t pid)
{
    FORMAT(root->error, "process %d has ended", pid);
    return -ESRCH;
}

int smaps_read(struct root *root, pid_t pid, const char *file, mapping_handler *handler, void *data)
{
    struct smaps_parser parser = { root, handler, data };
    int r = root_read_lines(root, parse_line, &parser, "%s/%s", process_directory(pid).text, file);

    if (r == 0)
        r = parser.has_mapping ? handler(data, &parser.mapping) : process_ended(root, pid);
    text_free(&parser.name);
    return r;
}

static int add_sizes(void *total, const struct mapping *mapping)
{
    struct smaps_sizes sizes = mapping->sizes;

    for (const struct size_key *key = size_keys; key < size_keys + LENGTH(size_keys); key++)
        *size_of(total, key) = sum_known(*size_of(total, key), *size_of(&sizes, key));
    return 0;
}

int smaps_read_total(struct root *root, const struct process *process, struct smaps_sizes *total)
{
    int r;

    clear_sizes(total);
    r = smaps_read(root, process->pid, "smaps_rollup", add_sizes, total);
    if (r == -ENOENT) /* before Linux 4.14 */
        r = smaps_read(root, process->pid, "smaps", add_sizes, total);
    if (!process_is_running(root, process))
        r = process_ended(root, process->pid);
    if (r < 0)
        clear_sizes(total);
    return r;
}
