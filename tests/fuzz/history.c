/* A day file of the stored history, after its first line. */
#include <sys/stat.h>

#include "daemon/history/days.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(text_free) struct text file = { 0 };

    day_file_header(&file, &(struct file_origin){ .host = "host" });
    text_add(&file, (const char *)data, size);
    mkdir("days", 0700);
    save_bytes("days/thpmon-2026-12-28.jsonl", file.data, file.length);
    require(RUN("history", "--storage.path=days") == 0);
    require(RUN("history", "--storage.path=days", "--json") == 0);
    return 0;
}
