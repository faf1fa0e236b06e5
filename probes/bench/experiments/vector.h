/* STREAM's four operations in vector code, for each instruction set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum operation {
    COPY,  /* a = b, bit for bit */
    SCALE, /* a = s * b */
    ADD,   /* a = b + c */
    TRIAD, /* a = b + s * c */
};

#define CACHE_LINE 64

struct isa;

/* One way to run an operation. Which is fastest depends on the CPU, so each is timed. */
struct tuning {
    const struct isa *isa;
    bool nontemporal;
    size_t prefetch; /* bytes ahead; 0 leaves it to the hardware */
    size_t ways;     /* parts of the range that advance together, for more loads in flight */
};

/* The arrays are aligned to a cache line, and `bytes` of each is a whole number of lines. */
struct operands {
    double *a;
    const double *b, *c;
    double s;
    size_t bytes;
};

struct isa {
    const char *name;
    bool (*supported)(void);
    void (*run)(enum operation operation, const struct operands *operands,
                const struct tuning *tuning);
    bool throttles; /* it can cost clock speed, so that a narrower one may be faster */
};

/* Widest first. Ends with NULL. */
extern const struct isa *const isas[];

/* Has the calling thread take denormal numbers as 0. On x86 each would cost a hundred cycles. */
void vector_flush_denormals(void);
