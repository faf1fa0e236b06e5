/* crowd ACTION COUNT NAME [FILE]: runs COUNT short-lived processes, one after another, and each
 * acts once. They are named NAME and their number. If there is only one, it is named NAME and acts
 * from a thread of another name.
 *
 *   collapse   has one huge page of its own collapsed, which changes nothing else on a host
 *   reclaim    asks for reclaim through FILE, the memory.reclaim of its cgroup */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/base.h"

#define COLLAPSE 25 /* MADV_COLLAPSE, which older C libraries lack */

static int reclaim_fd = -1;
static size_t page, huge;
static char *start;

static void collapse(void)
{
    /* While the mapping is split, this fault cannot take a huge page by itself. */
    mprotect(start + page, page, PROT_READ);
    *start = 1;
    mprotect(start + page, page, PROT_READ | PROT_WRITE);
    while (madvise(start, huge, COLLAPSE) < 0)
        if (errno != EAGAIN)
            err(1, "MADV_COLLAPSE");
}

/* Offers a page, or the kernel would try 17 times. Advising again puts it within reach. */
static void reclaim(void)
{
    *start = 1;
    madvise(start, page, MADV_FREE);
    madvise(start, page, MADV_FREE);
    if (write(reclaim_fd, "4096", 4) < 0 && errno != EAGAIN)
        err(1, "memory.reclaim");
}

static int act(void *name)
{
    prctl(PR_SET_NAME, name);
    if (reclaim_fd < 0)
        collapse();
    else
        reclaim();
    return 0;
}

static void *act_as_worker(void *unused)
{
    act((char[]){ "worker" });
    return unused;
}

int main(int argc, char **argv)
{
    static _Alignas(16) char stack[256 * KIB];
    pthread_t thread;
    long count;

    if (!(argc == 4 && streq(argv[1], "collapse")) && !(argc == 5 && streq(argv[1], "reclaim")))
        errx(2, "usage: crowd collapse COUNT NAME, or crowd reclaim COUNT NAME FILE");
    if (argc == 5 && (reclaim_fd = open(argv[4], O_WRONLY | O_CLOEXEC)) < 0)
        err(1, "%s", argv[4]);
    page = (size_t)getpagesize();
    huge = page / 8 * page;
    start = mmap(NULL, 2 * huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        err(1, "mmap");
    start += -(uintptr_t)start % huge;
    count = strtol(argv[2], NULL, 10);
    if (count == 1) {
        prctl(PR_SET_NAME, argv[3]);
        return pthread_create(&thread, NULL, act_as_worker, NULL) || pthread_join(thread, NULL);
    }
    for (long i = 0; i < count; i++) {
        /* Sharing memory is far quicker under emulation, but a collapse must have its own. */
        int flags = SIGCHLD | (reclaim_fd < 0 ? 0 : CLONE_VM | CLONE_VFORK), status;
        char name[32];
        pid_t child;

        FORMAT(name, "%s%ld", argv[3], i);
        child = clone(act, stack + sizeof stack, flags, name);
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
            errx(1, "process %ld failed", i);
    }
    return 0;
}
