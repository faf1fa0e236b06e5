#include "lib/file.h"

bool read_text_file(const char *path, size_t limit, struct text *text, char error[REASON_SIZE])
{
    CLEANUP(close_file) FILE *file = fopen(path, "re");
    size_t length;
    char *from;

    if (!file)
        return set_error(error, "%.200s: %s", path, strerror(errno));
    text->length = 0;
    length = fread(text_room(text, limit + 1), 1, limit + 1, file);
    text->data[length] = '\0';
    if (ferror(file))
        return set_error(error, "%.200s: %s", path, strerror(errno));
    if (length > limit)
        return set_error(error, "%.200s: larger than the limit of %s", path,
                         show_bytes((double)limit).text);
    if (strlen(text->data) != length)
        return set_error(error, "%.200s: is binary or UTF-16: save it as UTF-8 text", path);
    for (from = (char *)skip_prefix(text->data, "\xef\xbb\xbf") ?: text->data; *from; from++)
        if (!skip_prefix(from, "\r\n"))
            text->data[text->length++] = *from == '\r' ? '\n' : *from;
    text->data[text->length] = '\0';
    return true;
}
