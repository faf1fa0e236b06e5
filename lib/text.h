/* A growing string, and how numbers and foreign names are written into one. */
#pragma once

#include "lib/base.h"

/* Zero-initialised is empty. After any addition, data ends in NUL. */
struct text {
    char *data;
    size_t length, capacity;
};

void text_free(struct text *text);
void text_grow(struct text *text, size_t extra);

/* Returns the end of the text, with room there for that many bytes and a NUL. */
static inline char *text_room(struct text *text, size_t extra)
{
    if (text->length + extra >= text->capacity)
        text_grow(text, extra);
    return text->data + text->length;
}

static inline void text_add(struct text *text, const char *bytes, size_t length)
{
    *(char *)mempcpy(text_room(text, length), bytes, length) = '\0';
    text->length += length;
}

static inline void text_put(struct text *text, const char *string)
{
    text_add(text, string, strlen(string));
}

static inline const char *text_string(const struct text *text)
{
    return text->length ? text->data : "";
}

void text_printf(struct text *text, const char *format, ...) PRINTF(2, 3);

/* Appends someone else's text. Invalid UTF-8, control characters and direction overrides
 * become \xNN, so the result is valid in JSON and Prometheus text and inert on a terminal.
 * Cleaning twice changes nothing more. */
void text_clean(struct text *text, const char *foreign);

/* The same as a new string, to free. */
char *clean_dup(const char *foreign);

/* The same into a fixed array, never cutting inside a character. */
void clean_copy(char *to, size_t size, const char *foreign);
#define CLEAN_COPY(array, foreign) clean_copy(array, sizeof(array), foreign)

/* Appends a word as a shell must be given it: in quotes, unless it is plain. The result is clean,
 * whatever bytes the word has. */
void text_shell_word(struct text *text, const char *word);

/* Writes the cause of a failure, and returns false. */
bool set_error(char error[REASON_SIZE], const char *format, ...) PRINTF(2, 3);

/* A short string returned by value: printf("%s", show_bytes(n).text). */
struct word {
    char text[40];
};

struct word show_count(uint64_t count);     /* 18446744073709551615 */
struct word show_grouped(double count);     /* 3,003,324 */
struct word show_real(double value);        /* as Prometheus and JSON take it */
struct word show_number(double value);      /* 1.5 or 3003324 */
struct word show_percent(double share);     /* 12% */
struct word show_bytes(double bytes);       /* 1.5 GiB */
struct word show_change(double bytes);      /* +1.5 GiB */
struct word show_seconds(double seconds);   /* 12.3 ms, 5 min */
struct word show_age(double seconds);       /* 42 s, 7 min, 3 h: in whole units */
struct word show_time(double unix_seconds); /* RFC 3339, UTC */
