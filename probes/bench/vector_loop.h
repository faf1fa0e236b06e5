/* The body of a vector kernel. vector.c includes it once for each instruction set, after defining
 * NAME(x), TARGET, VECTOR, STREAM_PAIR(address, first, second) and FENCE(). */

/* Whole lines at a time, so that a write-combining buffer fills in one go. */
static inline TARGET INLINE void NAME(lines)(enum operation operation, bool nontemporal,
                                             const struct operands *in, size_t at, size_t bytes,
                                             size_t prefetch)
{
    const size_t width = sizeof(VECTOR) / sizeof(double);

    for (size_t line = 0; prefetch && line < bytes; line += CACHE_LINE) {
        __builtin_prefetch((const char *)in->b + at + line + prefetch);
        if (operation >= ADD)
            __builtin_prefetch((const char *)in->c + at + line + prefetch);
    }
#pragma GCC unroll 8
    for (size_t done = 0; done < bytes; done += 2 * sizeof(VECTOR)) {
        size_t i = (at + done) / sizeof(double);
        VECTOR pair[2];

        for (size_t half = 0; half < 2; half++) {
            VECTOR b = *(const VECTOR *)(in->b + i + half * width);
            VECTOR c = operation >= ADD ? *(const VECTOR *)(in->c + i + half * width) : b;

            if (operation == COPY)
                pair[half] = b;
            else if (operation == SCALE)
                pair[half] = in->s * b;
            else if (operation == ADD)
                pair[half] = b + c;
            else
                pair[half] = b + in->s * c;
        }
        if (nontemporal) {
            STREAM_PAIR(in->a + i, pair[0], pair[1]);
        } else {
            *(volatile VECTOR *)(in->a + i) =
                pair[0]; /* volatile: not to become a call of memcpy */
            *(volatile VECTOR *)(in->a + i + width) = pair[1];
        }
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
        for (at = 0; at < part; at += BLOCK)
            for (size_t way = 0; way < tuning.ways; way++)
                NAME(lines)(operation, nontemporal, &in, way * part + at, BLOCK, tuning.prefetch);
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
#undef STREAM_PAIR
