#include "daemon/http/gzip.h"

#define GZIP_WRAPPER 16
#define WINDOW_BITS 13 /* lines repeat their neighbours, so a short window loses little */
#define MEMORY_LEVEL 6

bool gzip_accepted(const char *header)
{
    const char *at = header ? strcasestr(header, "gzip") : NULL;
    const char *weight = at ? strcasestr(at, "q=") : NULL;

    return at && (!weight || weight > strchrnul(at, ',') || strtod(weight + 2, NULL) > 0);
}

const struct text *gzip_compress(struct gzip *gzip, const struct text *input)
{
    z_stream *stream = &gzip->stream;
    size_t bound;

    if (!stream->state)
        deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WRAPPER + WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY);
    must(stream->state);
    deflateReset(stream);
    bound = deflateBound(stream, input->length);
    gzip->output.length = 0;
    stream->next_in = (Bytef *)input->data;
    stream->avail_in = (uInt)input->length;
    stream->next_out = (Bytef *)text_room(&gzip->output, bound);
    stream->avail_out = (uInt)bound;
    deflate(stream, Z_FINISH);
    gzip->output.length = stream->total_out;
    return &gzip->output;
}

void gzip_free(struct gzip *gzip)
{
    deflateEnd(&gzip->stream);
    text_free(&gzip->output);
}
