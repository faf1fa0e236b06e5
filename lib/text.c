#include "lib/text.h"

#include <ctype.h>

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){ 0 };
}

void text_grow(struct text *text, size_t extra)
{
    text->capacity = MAX(text->length + extra + 64, 2 * text->capacity);
    text->data = check_alloc(realloc(text->data, text->capacity));
}

void text_printf(struct text *text, const char *format, ...)
{
    CLEANUP(free_pointer) char *formatted = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&formatted, format, arguments) < 0)
        formatted = NULL;
    va_end(arguments);
    text_put(text, check_alloc(formatted));
}

/* The length of the multi-byte character at `at` if it is valid and printable, or else 0. */
static size_t printable_length(const unsigned char *at)
{
    static const uint32_t smallest[] = { 0, 0, 0xa0, 0x800, 0x10000 };
    size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    uint32_t code = *at & (0x7fU >> length);

    if (*at < 0xc0 || *at > 0xf4)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
        return 0; /* line separators and direction overrides */
    return length;
}

void text_clean(struct text *text, const char *foreign)
{
    const unsigned char *at = (const unsigned char *)foreign;

    do {
        size_t length = 0;

        while (at[length] >= ' ' && at[length] < 0x7f)
            length++;
        if (!length)
            length = printable_length(at);
        text_add(text, (const char *)at, length);
        at += length;
        if (!length && *at)
            text_printf(text, "\\x%02x", *at++);
    } while (*at);
}

char *clean_dup(const char *foreign)
{
    struct text clean = { 0 };

    text_clean(&clean, foreign);
    return clean.data;
}

void clean_copy(char *to, size_t size, const char *foreign)
{
    CLEANUP(free_pointer) char *clean = clean_dup(foreign);
    size_t length = strnlen(clean, size - 1);

    while (length && (clean[length] & 0xc0) == 0x80)
        length--;
    *(char *)mempcpy(to, clean, length) = '\0';
}

/* No quotes can hold a control character that must not reach a terminal. */
static void put_printed_word(struct text *text, const char *word)
{
    text_put(text, "\"$(printf %b '");
    for (const unsigned char *at = (const unsigned char *)word; *at; at++)
        text_printf(text, *at < ' ' || *at > '~' || strchr("\\'", *at) ? "\\0%03o" : "%c", *at);
    text_put(text, "')\"");
}

void text_shell_word(struct text *text, const char *word)
{
    CLEANUP(free_pointer) char *cleaned = clean_dup(word);
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+=:,./@%";

    if (*word && !word[strspn(word, plain)])
        return text_put(text, word);
    if (!streq(cleaned, word))
        return put_printed_word(text, word);
    text_put(text, "'");
    for (; *word; word++)
        text_add(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_put(text, "'");
}

bool set_error(char error[REASON_SIZE], const char *format, ...)
{
    FORMAT_ARGUMENTS(error, REASON_SIZE, format);
    return false;
}

/* Nearly every sample of a scrape is a whole number, and printf took a tenth of its time. */
struct word show_count(uint64_t count)
{
    struct word word;
    size_t length = 1;

    for (uint64_t rest = count; rest >= 10; rest /= 10)
        length++;
    for (word.text[length] = '\0'; length; count /= 10)
        word.text[--length] = (char)('0' + count % 10);
    return word;
}

struct word show_grouped(double count)
{
    struct word digits, word = { "" };
    char *to = word.text;

    FORMAT(digits.text, fabs(count) < 1e21 ? "%.0f" : "%.3g", count);
    for (const char *at = digits.text; *at; at++) {
        size_t following = strspn(at + 1, "0123456789");

        *to++ = *at;
        if (isdigit((unsigned char)*at) && following && following % 3 == 0)
            *to++ = ',';
    }
    return word;
}

struct word show_real(double value)
{
    struct word word;

    if (value >= 0 && value < 1e15 && value == (double)(uint64_t)value)
        return show_count((uint64_t)value);
    FORMAT(word.text, "%.15g", value);
    return word;
}

/* Three significant digits, without an exponent. */
static struct word show_scaled(double value, const char *unit)
{
    struct word word;

    FORMAT(word.text, fabs(value) >= 100 ? "%.0f %s" : "%.3g %s", value, unit);
    return word;
}

struct word show_bytes(double bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
    size_t unit = 0;

    for (; fabs(bytes) >= 1024 && unit + 1 < LENGTH(units); unit++)
        bytes /= 1024;
    return show_scaled(bytes, units[unit]);
}

struct word show_seconds(double seconds)
{
    static const struct {
        double from, size;
        const char *name;
    } units[] = {
        { 172800, 86400, "d" }, { 7200, 3600, "h" },  { 120, 60, "min" },    { 1, 1, "s" },
        { 1e-3, 1e-3, "ms" },   { 1e-6, 1e-6, "us" }, { 1e-12, 1e-9, "ns" },
    };

    for (size_t i = 0; i < LENGTH(units); i++)
        if (seconds >= units[i].from)
            return show_scaled(seconds / units[i].size, units[i].name);
    return show_scaled(seconds, "s");
}

struct word show_age(double seconds)
{
    double unit = seconds >= 172800 ? 86400 : seconds >= 7200 ? 3600 : seconds >= 120 ? 60 : 1;

    return show_seconds(unit * fmax(1, round(seconds / unit)));
}

struct word show_time(double unix_seconds)
{
    time_t whole = (time_t)unix_seconds;
    struct word word;
    struct tm parts;
    size_t length = strftime(word.text, sizeof word.text, "%FT%T", gmtime_r(&whole, &parts));

    snprintf(word.text + length, sizeof word.text - length, ".%03dZ",
             (int)((unix_seconds - (double)whole) * 1000));
    return word;
}

struct word show_percent(double share)
{
    struct word word;

    FORMAT(word.text, share >= 0.0005 && share < 0.0995 ? "%.1f%%" : "%.0f%%", 100 * share);
    return word;
}

struct word show_number(double value)
{
    struct word word;

    FORMAT(word.text, fabs(value) >= 100 ? "%.0f" : "%.3g", value);
    return word;
}

struct word show_change(double bytes)
{
    struct word word;

    FORMAT(word.text, "%c%.30s", bytes < 0 ? '-' : '+', show_bytes(fabs(bytes)).text);
    return word;
}
