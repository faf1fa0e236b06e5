#include "daemon/http/gzip.h"

#include <libdeflate.h>

#define FASTEST 1

bool gzip_accepted(const char *header)
{
    const char *at = header ? strcasestr(header, "gzip") : NULL;
    const char *weight = at ? strcasestr(at, "q=") : NULL;

    return at && (!weight || weight > strchrnul(at, ',') || strtod(weight + 2, NULL) > 0);
}

const struct text *gzip_compress(struct gzip *gzip, const struct text *input)
{
    size_t bound;

    gzip->compressor = gzip->compressor ?: check_alloc(libdeflate_alloc_compressor(FASTEST));
    bound = libdeflate_gzip_compress_bound(gzip->compressor, input->length);
    gzip->output.length = 0;
    gzip->output.length = libdeflate_gzip_compress(gzip->compressor, input->data, input->length,
                                                   text_room(&gzip->output, bound), bound);
    return &gzip->output;
}

void gzip_free(struct gzip *gzip)
{
    libdeflate_free_compressor(gzip->compressor);
    text_free(&gzip->output);
}
