/* The body of a vector kernel. vector.c includes it once for each instruction set, after defining
 * NAME(x), TARGET, VECTOR, STREAM(address, vector) and FENCE(). */

/* Whole lines at a time, so that a write-combining buffer fills in one go. */
static inline TARGET INLINE void NAME(lines)(enum operation operation, bool nontemporal,
                                             const struct operands *in, size_t at, size_t bytes,
                                             size_t prefetch)
{
    for (size_t line = 0; prefetch && line < bytes; line += CACHE_LINE) {
        __builtin_prefetch((const char *)in->b + at + line + prefetch);
        if (operation >= ADD)
            __builtin_prefetch((const char *)in->c + at + line + prefetch);
    }
#pragma GCC unroll 16
    for (size_t done = 0; done < bytes; done += sizeof(VECTOR)) {
        size_t i = (at + done) / sizeof(double);
        VECTOR a = *(const VECTOR *)(in->b + i);

        if (operation == SCALE)
            a *= in->s;
        else if (operation == ADD)
            a += *(const VECTOR *)(in->c + i);
        else if (operation == TRIAD)
            a += in->s * *(const VECTOR *)(in->c + i);

        /* volatile, or the compiler would make the loop a call of memcpy. */
        if (nontemporal)
            STREAM(in->a + i, a);
        else
            *(volatile VECTOR *)(in->a + i) = a;
    }
}

static inline TARGET INLINE void NAME(sweep)(enum operation operation, bool nontemporal,
                                             struct operands in, struct tuning tuning)
{
    size_t part = in.bytes / tuning.ways / BLOCK * BLOCK, at;

    if (tuning.ways == 1 && !tuning.prefetch)
        for (at = 0; at < part; at += BLOCK)
            NAME(lines)(operation, nontemporal, &in, at, BLOCK, 0);
    else
        for (at = 0; at < part; at += CACHE_LINE)
            for (size_t line = at; line < tuning.ways * part; line += part)
                NAME(lines)(operation, nontemporal, &in, line, CACHE_LINE, tuning.prefetch);
    finish_plainly(operation, &in, part * tuning.ways);
    if (nontemporal)
        FENCE();
}

static inline TARGET INLINE void NAME(stores)(enum operation operation, const struct operands *in,
                                              const struct tuning *tuning)
{
    if (tuning->nontemporal)
        NAME(sweep)(operation, true, *in, *tuning);
    else
        NAME(sweep)(operation, false, *in, *tuning);
}

/* Each branch passes constants, so that the compiler makes a loop of its own for it. */
static TARGET void NAME(run)(enum operation operation, const struct operands *in,
                             const struct tuning *tuning)
{
    if (operation == COPY)
        NAME(stores)(COPY, in, tuning);
    else if (operation == SCALE)
        NAME(stores)(SCALE, in, tuning);
    else if (operation == ADD)
        NAME(stores)(ADD, in, tuning);
    else
        NAME(stores)(TRIAD, in, tuning);
}

#undef NAME
#undef TARGET
#undef VECTOR
#undef STREAM
