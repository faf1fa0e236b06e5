/* A plan.json, as `plan --check` reads it. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int status;

    save_bytes("plan.json", data, size);
    status =
        size % 2 ? RUN("plan", "--check=plan.json") : RUN("plan", "--check=plan.json", "--json");
    require(status >= 0 && status <= 2);
    return 0;
}
