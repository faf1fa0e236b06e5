/* What diff and compare read: saved results, and a program's output. The first byte chooses. */
#include "probes/compare/output.h"
#include "tests/fuzz/fuzz.h"

/* Two files with a form feed between them, or one against itself. */
static void try_diff(const uint8_t *data, size_t size)
{
    const uint8_t *cut = memchr(data, '\f', size);
    int status;

    save_bytes("before", data, cut ? (size_t)(cut - data) : size);
    save_bytes("after", cut ? cut + 1 : data, cut ? size - (size_t)(cut + 1 - data) : size);
    status = RUN("diff", "before", "after");
    require(RUN("diff", "--json", "before", "after") == status);
}

static struct metric_match read_in_pieces(const char *data, size_t size, size_t piece)
{
    static struct printed_figure metric;
    static struct line_reader output;
    struct metric_match match = { 0 };
    char error[REASON_SIZE];

    if (!metric.pattern.re_nsub)
        require(metric_compile(&metric.pattern, "rate: *([-+.,e\\d]+)", error));
    output = (struct line_reader){ &metric, &match, 1 };
    for (size_t at = 0; at < size; at += piece)
        line_reader_add(&output, data + at, MIN(piece, size - at));
    line_reader_flush(&output);
    return match;
}

/* Where the pipe cuts the output makes no difference. */
static void try_output(const char *data, size_t size)
{
    struct metric_match whole = read_in_pieces(data, size, size),
                        cut = read_in_pieces(data, size, 3);
    char error[REASON_SIZE];
    double value;

    require(whole.matched == cut.matched && streq(whole.text, cut.text));
    if (metric_value(&whole, "--metric", &value, error))
        require(value > 0 && isfinite(value));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && *data == 'o')
        try_output((const char *)data + 1, size - 1);
    else if (size)
        try_diff(data + 1, size - 1);
    return 0;
}
