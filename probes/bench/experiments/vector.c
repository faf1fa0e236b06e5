#include "probes/bench/experiments/vector.h"

#include <string.h>

#define INLINE __attribute__((always_inline))
#define BLOCK ((size_t)4 * CACHE_LINE)

/* The few lines that are left when a range does not divide into blocks. */
static inline INLINE void finish_plainly(enum operation operation, const struct operands *in,
                                         size_t from)
{
    if (operation == COPY && from < in->bytes)
        memcpy((char *)in->a + from, (const char *)in->b + from, in->bytes - from);
    for (size_t i = from / sizeof(double); operation != COPY && i < in->bytes / sizeof(double); i++)
        in->a[i] = operation == SCALE ? in->s * in->b[i]
                   : operation == ADD ? in->b[i] + in->c[i]
                                      : in->b[i] + in->s * in->c[i];
}

static bool always(void)
{
    return true;
}

#if defined(__x86_64__)
#include <immintrin.h>

#define FENCE() _mm_sfence()

#define NAME(x) avx512_##x
#define TARGET __attribute__((target("avx512f")))
#define VECTOR __m512d
#define STREAM _mm512_stream_pd
#include "probes/bench/experiments/vector_loop.h"

#define NAME(x) avx2_##x
#define TARGET __attribute__((target("avx2,fma")))
#define VECTOR __m256d
#define STREAM _mm256_stream_pd
#include "probes/bench/experiments/vector_loop.h"

#define NAME(x) sse2_##x
#define TARGET
#define VECTOR __m128d
#define STREAM _mm_stream_pd
#include "probes/bench/experiments/vector_loop.h"

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512f");
}

static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static const struct isa avx512 = { "avx512", has_avx512, avx512_run, true };
static const struct isa avx2 = { "avx2", has_avx2, avx2_run, false };
static const struct isa sse2 = { "sse2", always, sse2_run, false };
const struct isa *const isas[] = { &avx512, &avx2, &sse2, NULL };

#elif defined(__aarch64__)
#include <arm_neon.h>

#define FENCE() __asm__ volatile("dmb ishst" ::: "memory")

/* The non-temporal store takes two registers. */
typedef double neon_pair __attribute__((vector_size(32), may_alias));

#define NAME(x) neon_##x
#define TARGET
#define VECTOR neon_pair
#define STREAM(to, x)                                                                              \
    __asm__ volatile("stnp %q0, %q1, [%2]" ::"w"((float64x2_t){ (x)[0], (x)[1] }),                 \
                     "w"((float64x2_t){ (x)[2], (x)[3] }), "r"(to)                                 \
                     : "memory")
#include "probes/bench/experiments/vector_loop.h"

static const struct isa neon = { "neon", always, neon_run, false };
const struct isa *const isas[] = { &neon, NULL };

#else
#error "thpmon runs on x86-64 and arm64"
#endif

void vector_flush_denormals(void)
{
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}
