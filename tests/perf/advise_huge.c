/* Preloaded into a peer, so that its arrays get THP. glibc.malloc.hugetlb=1 would do, but
 * glibc 2.36 ignores it in some programs, likwid-bench among them. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    int (*real)(void **, size_t, size_t) = dlsym(RTLD_NEXT, "posix_memalign");
    int error = real(memptr, alignment, size);

    if (!error) {
        size_t lead = (uintptr_t)*memptr % (size_t)getpagesize();

        madvise((char *)*memptr - lead, lead + size, MADV_HUGEPAGE);
    }
    return error;
}
