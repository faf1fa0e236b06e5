/* The parser of smaps, and the sums that compare makes of it. */
#include <sys/stat.h>

#include "probes/process/tree.h"
#include "tests/fuzz/fuzz.h"

static int check_mapping(void *anon, const struct mapping *mapping)
{
    require(mapping->start <= mapping->end && !strchr(mapping->name, '\n'));
    require(!(mapping->sizes.anon < 0) && !isinf(mapping->sizes.anon));
    *(double *)anon += fmax(0, mapping->sizes.anon);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char stat[] = "7 (db) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 50\n";
    const struct process process = { .pid = 7, .started = 50 };
    CLEANUP(root_close) struct root root;
    struct footprint_sum sum = { 0 };
    struct smaps_sizes total;
    double anon = 0;
    int r;

    mkdir("proc", 0700);
    mkdir("proc/7", 0700);
    save_bytes("proc/vmstat", "", 0);
    save_bytes("proc/7/stat", stat, strlen(stat));
    save_bytes("proc/7/smaps", data, size);
    require(root_open_replay(&root, ".") == 0);

    r = smaps_read(&root, process.pid, "smaps", check_mapping, &anon);
    require(r == 0 || (*root.error && (r == -EBADMSG || !size)));
    require(smaps_read_total(&root, &process, &total) == r);
    require(r < 0 ? isnan(total.anon) : fmax(0, total.anon) == anon);
    footprint_add(&sum, &total);
    require(isfinite(footprint_of(&sum).total));
    return 0;
}
