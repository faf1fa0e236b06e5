/* The few things every file uses. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define REASON_SIZE 400 /* of a buffer for a message that names a cause */

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Where a list ends. An empty one may be NULL, to which C lets nothing be added. */
#define END_OF(items, count) ((items) ? (items) + (count) : NULL)
#define DIGITS_OF(macro) __STRING(macro)
#define CLEANUP(fn) __attribute__((cleanup(fn)))
#define PRINTF(at, from) __attribute__((format(printf, at, from)))

/* Formats into a char array, cutting what does not fit. */
#define FORMAT(array, ...) ((void)snprintf(array, sizeof(array), __VA_ARGS__))

/* The same for the arguments of a function whose last named one is `format`. */
#define FORMAT_ARGUMENTS(to, size, format)                                                         \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(to, size, format, arguments);                                                    \
        va_end(arguments);                                                                         \
    } while (0)

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* Wraps a small allocation. Ends the program if it failed. */
static inline void *check_alloc(void *allocated)
{
    if (!allocated) {
        fputs("thpmon: out of memory\n", stderr);
        _exit(1);
    }
    return allocated;
}

/* Grows a heap array by one element, and gives that element's address. Start with NULL and 0. */
#define APPEND(array, count)                                                                       \
    ((array) = grow_array(array, count, sizeof *(array)), &(array)[(count)++])

static inline void *grow_array(void *array, size_t count, size_t size)
{
    const bool is_full = !array || powerof2(count);

    return is_full ? check_alloc(reallocarray(array, MAX(1, 2 * count), size)) : array;
}

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returns what follows the prefix, or NULL if the text starts otherwise. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* For numbers that are NAN when unknown. A sum_known is unknown only if both parts are. */
static inline double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

static inline double sum_known(double sum, double value)
{
    return isnan(sum) ? value : sum + or_zero(value);
}

static inline double clock_seconds(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double monotonic(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

static inline double wall_clock(void)
{
    return clock_seconds(CLOCK_REALTIME);
}

static inline double timeval_seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}
