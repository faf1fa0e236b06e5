/* Tracepoint layouts, on made-up BTF with the signatures of kernels that no guest runs. */
#include <bpf/btf.h>

#include "probes/trace/kernel.h"
#include "tests/unit/unit.h"

static void free_btf(struct btf **btf)
{
    btf__free(*btf);
}

/* The letters are those of struct signature. */
static void add_tracepoint(struct btf *btf, const char *name, const char *letters)
{
    int pointer = btf__add_ptr(btf, 0), integer = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
    int flags = btf__add_typedef(btf, "gfp_t", btf__add_int(btf, "unsigned int", 4, 0));
    int prototype = btf__add_func_proto(btf, 0);
    char whole[96];

    btf__add_func_param(btf, NULL, pointer);
    for (; *letters; letters++)
        btf__add_func_param(btf, NULL,
                            *letters == 'p'   ? pointer
                            : *letters == 'i' ? integer
                                              : flags);
    FORMAT(whole, "btf_trace_%s", name);
    btf__add_typedef(btf, whole, btf__add_ptr(btf, prototype));
}

TEST(arguments_are_found_where_each_kernel_has_them)
{
    static const struct {
        const char *kernel, *begin, *end, *reclaim, *scan, *migrate;
        struct argument_layout layout;
    } cases[] = {
        { "5.8", "nnnnn", "nnnnni", "in", "ppniiii", "nnni", { 0, 5, 0, 5, -1, -1, 3, 0 } },
        { "5.15", "nnnnn", "nnnnni", "in", "ppniiii", "nnnnnni", { 0, 5, 0, 5, -1, -1, 6, 1 } },
        { "6.12", "pnnn", "pnnni", "in", "ppniiii", "nnnnnnni", { 1, 4, 0, 5, -1, -1, 7, 1 } },
        { "7.1", "pnnn", "pnnni", "nip", "ppiiii", "nnnnnnni", { 1, 4, 1, 4, -1, -1, 7, 1 } },
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        CLEANUP(free_btf) struct btf *btf = btf__new_empty();
        struct argument_layout layout;

        add_tracepoint(btf, "mm_compaction_begin", cases[i].begin);
        add_tracepoint(btf, "mm_compaction_end", cases[i].end);
        add_tracepoint(btf, "mm_vmscan_direct_reclaim_begin", cases[i].reclaim);
        add_tracepoint(btf, "mm_khugepaged_scan_pmd", cases[i].scan);
        add_tracepoint(btf, "mm_migrate_pages", cases[i].migrate);
        layout = kernel_layout(btf);
        if (memcmp(&layout, &cases[i].layout, sizeof layout) != 0)
            fail_msg("the layout of %s is misread", cases[i].kernel);
        assert_string_equal(kernel_signature(btf, "mm_khugepaged_scan_pmd").letters, cases[i].scan);
        assert_string_equal(kernel_signature(btf, "mm_khugepaged_scan_file").letters, "");
    }
}

TEST(values_get_the_kernels_names_or_their_numbers)
{
    static const char *const wanted[] = { "skipped", "deferred", "2", "success", "other" };
    CLEANUP(free_btf) struct btf *btf = btf__new_empty();
    struct enum_name names[LENGTH(wanted)];

    btf__add_enum(btf, "compact_result", 4);
    btf__add_enum_value(btf, "COMPACT_SKIPPED", 0);
    btf__add_enum_value(btf, "COMPACT_DEFERRED", 1);
    btf__add_enum_value(btf, "COMPACT_INACTIVE", 1);
    btf__add_enum_value(btf, "COMPACT_PCPTYPES", 3);
    btf__add_enum_value(btf, "COMPACT_SUCCESS", 3);
    btf__add_enum_value(btf, "COMPACT_BEYOND", 9);
    kernel_enum_names(btf, "compact_result", "COMPACT_", names, LENGTH(names));
    for (size_t i = 0; i < LENGTH(wanted); i++)
        assert_string_equal(names[i].text, wanted[i]);
    assert_int_equal(kernel_enum_value(btf, "compact_result", "COMPACT_BEYOND"), 9);
    assert_int_equal(kernel_enum_value(btf, "scan_result", "SCAN_SUCCEED"), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_found_where_each_kernel_has_them),
        cmocka_unit_test(values_get_the_kernels_names_or_their_numbers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
