#include "lib/file.h"

static bool refuse(char *error, const char *path, const char *why, const char *more)
{
    snprintf(error, REASON_SIZE, "%.200s: %s%s", path, why, more);
    return false;
}

bool read_text_file(const char *path, size_t limit, struct text *text, char error[REASON_SIZE])
{
    CLEANUP(close_file) FILE *file = fopen(path, "re");
    size_t length;
    char *from;

    if (!file)
        return refuse(error, path, strerror(errno), "");
    text->length = 0;
    length = fread(text_room(text, limit + 1), 1, limit + 1, file);
    text->data[length] = '\0';
    if (ferror(file))
        return refuse(error, path, strerror(errno), "");
    if (length > limit)
        return refuse(error, path, "larger than the limit of ", show_bytes((double)limit).text);
    if (strlen(text->data) != length)
        return refuse(error, path, "is binary or UTF-16: save it as UTF-8 text", "");
    for (from = (char *)skip_prefix(text->data, "\xef\xbb\xbf") ?: text->data; *from; from++)
        if (!skip_prefix(from, "\r\n"))
            text->data[text->length++] = *from == '\r' ? '\n' : *from;
    text->data[text->length] = '\0';
    return true;
}
