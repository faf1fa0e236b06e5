#include "probes/trace/kernel.h"

#include <bpf/btf.h>
#include <ctype.h>

/* What a type stands for, through typedefs and qualifiers. */
static const struct btf_type *resolve(const struct btf *btf, int id)
{
    id = id > 0 ? btf__resolve_type(btf, id) : -1;
    return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

static char letter_of(const struct btf_type *type)
{
    if (type && btf_is_ptr(type))
        return 'p';
    if (type && btf_is_int(type) && type->size == 4 && btf_int_encoding(type) & BTF_INT_SIGNED)
        return 'i';
    return 'n';
}

struct signature kernel_signature(const struct btf *btf, const char *tracepoint)
{
    struct signature signature = { "" };
    const struct btf_type *type;
    char name[96];

    FORMAT(name, "btf_trace_%s", tracepoint);
    type = resolve(btf, btf__find_by_name_kind(btf, name, BTF_KIND_TYPEDEF));
    type = type && btf_is_ptr(type) ? btf__type_by_id(btf, type->type) : NULL;
    if (!type || !btf_is_func_proto(type) || btf_vlen(type) > sizeof signature.letters)
        return signature;
    /* The first parameter is the tracepoint's own. */
    for (int i = 1; i < btf_vlen(type); i++)
        signature.letters[i - 1] = letter_of(resolve(btf, (int)btf_params(type)[i].type));
    return signature;
}

static int last_argument(const struct btf *btf, const char *tracepoint)
{
    return (int)strlen(kernel_signature(btf, tracepoint).letters) - 1;
}

struct argument_layout kernel_layout(const struct btf *btf)
{
    struct signature reclaim = kernel_signature(btf, "mm_vmscan_direct_reclaim_begin");
    int reason = last_argument(btf, "mm_migrate_pages");

    return (struct argument_layout){
        .passes_control = kernel_signature(btf, "mm_compaction_begin").letters[0] == 'p',
        .compaction_status = last_argument(btf, "mm_compaction_end"),
        .reclaim_order = (int)strcspn(reclaim.letters, "i"), /* the flags are unsigned */
        .scan_status = last_argument(btf, "mm_khugepaged_scan_pmd") - 1,
        .file_scan_status = last_argument(btf, "mm_khugepaged_scan_file"),
        .file_collapse_status = last_argument(btf, "mm_khugepaged_collapse_file"),
        .migrate_reason = reason,
        .migrate_counts_thps = reason >= 6,
    };
}

static const struct btf_enum *enumerators(const struct btf *btf, const char *name, size_t *count)
{
    const struct btf_type *type = resolve(btf, btf__find_by_name_kind(btf, name, BTF_KIND_ENUM));

    *count = type ? btf_vlen(type) : 0;
    return type ? btf_enum(type) : NULL;
}

int kernel_enum_value(const struct btf *btf, const char *type, const char *name)
{
    size_t count;
    const struct btf_enum *values = enumerators(btf, type, &count);

    for (size_t i = 0; i < count; i++)
        if (streq(btf__name_by_offset(btf, values[i].name_off), name))
            return values[i].val;
    return -1;
}

void kernel_enum_names(const struct btf *btf, const char *type, const char *prefix,
                       struct enum_name *names, size_t count)
{
    size_t known;
    const struct btf_enum *values = enumerators(btf, type, &known);

    for (size_t i = 0; i < count; i++)
        FORMAT(names[i].text, "%zu", i);
    /* Of two names for one value the first is the real one, unless it only counts the others. */
    while (known--) {
        const char *name = skip_prefix(btf__name_by_offset(btf, values[known].name_off), prefix);
        size_t value = (size_t)values[known].val;

        if (!name || value >= count || strstr(name, "TYPES"))
            continue;
        FORMAT(names[value].text, "%s", name);
        for (char *at = names[value].text; *at; at++)
            *at = (char)tolower(*at);
    }
    FORMAT(names[count - 1].text, "other");
}
