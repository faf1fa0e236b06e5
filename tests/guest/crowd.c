/* crowd ACTION COUNT NAME [FILE]: runs COUNT short-lived processes, one after another. Each is
 * named NAME, with its number if there are several, and acts once from a thread of another name.
 *
 *   collapse   has one huge page of its own collapsed, which changes nothing else on a host
 *   reclaim    asks for reclaim through FILE, a cgroup's memory.reclaim */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "probes/base.h"

#define COLLAPSE 25 /* MADV_COLLAPSE, which older C libraries lack */

static void collapse(void)
{
    const size_t page = (size_t)getpagesize(), huge = page / 8 * page;
    char *start = mmap(NULL, 2 * huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED)
        err(1, "mmap");
    start += -(uintptr_t)start % huge;
    /* While the mapping is split, this fault cannot take a huge page by itself. */
    mprotect(start + page, page, PROT_READ);
    *start = 1;
    mprotect(start + page, page, PROT_READ | PROT_WRITE);
    while (madvise(start, huge, COLLAPSE) < 0)
        if (errno != EAGAIN)
            err(1, "MADV_COLLAPSE");
}

static void *act(void *file)
{
    prctl(PR_SET_NAME, "worker");
    if (!file)
        collapse();
    else if (write(open(file, O_WRONLY | O_CLOEXEC), "4096", 4) < 0 && errno != EAGAIN)
        err(1, "%s", (char *)file);
    return NULL;
}

int main(int argc, char **argv)
{
    long count;

    if (!(argc == 4 && same(argv[1], "collapse")) && !(argc == 5 && same(argv[1], "reclaim")))
        errx(2, "usage: crowd collapse COUNT NAME, or crowd reclaim COUNT NAME FILE");
    count = strtol(argv[2], NULL, 10);
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        pthread_t thread;
        char name[32];
        int status;

        if (child == 0) {
            FORMAT(name, "%s%ld", argv[3], i);
            prctl(PR_SET_NAME, count > 1 ? name : argv[3]);
            _exit(pthread_create(&thread, NULL, act, argv[4]) || pthread_join(thread, NULL));
        }
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
            errx(1, "process %ld failed", i);
    }
    return 0;
}
