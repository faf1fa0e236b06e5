/* workload RECIPE [MIB [COUNT]]: uses memory in a known way, prints "ready", and holds it until
 * standard input ends. Each line of input repeats the recipe. The recipes are listed at the end. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* The guests are x86-64. */
#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)
#define HUGE_PAGE (2 * MIB)

static size_t size;
static long count;

static void advise(char *start, size_t length, int advice)
{
    if (madvise(start, length, advice) < 0)
        err(1, "madvise");
}

static char *map(size_t length, int advice)
{
    char *start = mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t lead = -(uintptr_t)start % HUGE_PAGE;

    if (start == MAP_FAILED)
        err(1, "mmap");
    munmap(start, lead);
    munmap(start + lead + length, HUGE_PAGE - lead);
    advise(start + lead, length, advice);
    return start + lead;
}

static char *touch(char *start, size_t length, size_t step)
{
    for (size_t offset = 0; offset < length; offset += step)
        ((volatile char *)start)[offset] = 1;
    return start;
}

static void dense(void)
{
    touch(map(size, MADV_HUGEPAGE), size, PAGE);
}

static void small(void)
{
    touch(map(size, MADV_NORMAL), size, PAGE);
}

static void bloat(void)
{
    touch(map(size, MADV_NORMAL), size, HUGE_PAGE);
}

static void partial(void)
{
    char *start = touch(map(size, MADV_HUGEPAGE), size, PAGE);

    for (size_t offset = 0; offset < size; offset += HUGE_PAGE)
        advise(start + offset, HUGE_PAGE / 2, MADV_DONTNEED);
}

static void collapse(void)
{
    advise(touch(map(size, MADV_NOHUGEPAGE), size, PAGE), size, MADV_HUGEPAGE);
}

static void stall(void)
{
    munmap(touch(map(size, MADV_HUGEPAGE), size, HUGE_PAGE), size);
}

static void heap(void)
{
    static char *block;

    block = malloc(size);
    if (!block)
        err(1, "malloc");
    touch(block, size, PAGE);
}

static void share(int flags)
{
    char *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    int done[2];
    char byte = 0;

    if (shared == MAP_FAILED || pipe(done) < 0)
        err(1, "shared memory");
    for (long i = 0; i < count; i++) {
        pid_t child = fork();

        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            /* One page is enough to need the whole page table. */
            touch(shared, size, i == 0 ? PAGE : HUGE_PAGE);
            if (write(done[1], &byte, 1) == 1)
                pause();
            _exit(1);
        }
        if (child < 0 || read(done[0], &byte, 1) != 1)
            err(1, "fork");
    }
}

static void pagetables(void)
{
    share(MAP_SHARED | MAP_ANONYMOUS);
}

static void pooled(void)
{
    share(MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB);
}

static size_t available_bytes(void)
{
    FILE *meminfo = fopen("/proc/meminfo", "re");
    char line[128];

    while (meminfo && fgets(line, sizeof line, meminfo))
        if (strncmp(line, "MemAvailable:", 13) == 0) {
            fclose(meminfo);
            return strtoul(line + 13, NULL, 10) * 1024;
        }
    errx(1, "no MemAvailable");
}

/* A page in a pipe that nobody reads cannot be migrated. */
static void pin(void *page)
{
    static int ends[2], used;
    struct iovec vector = { page, PAGE };

    if ((used++ % 16 == 0 && pipe(ends) < 0) || vmsplice(ends[1], &vector, 1, 0) < 0)
        err(1, "vmsplice");
}

static void fragment(void)
{
    static bool pinned[1 << 16];
    const size_t most = (size_t)sysconf(_SC_PHYS_PAGES) * PAGE, run = 16 * PAGE;
    char *start = map(most / HUGE_PAGE * HUGE_PAGE, MADV_NOHUGEPAGE);
    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    size_t filled = 0;

    for (; available_bytes() > 16 * MIB; filled += HUGE_PAGE)
        touch(start + filled, HUGE_PAGE, PAGE);
    for (char *kept = start; kept < start + filled; kept += 2 * run) {
        uint64_t entries[16];

        if (pread(pagemap, entries, sizeof entries, (off_t)((uintptr_t)kept / PAGE * 8)) < 0)
            err(1, "pagemap");
        for (size_t i = 0; i < 16; i++) {
            size_t block = (entries[i] & ((1ULL << 55) - 1)) / (HUGE_PAGE / PAGE) % sizeof pinned;

            if (!pinned[block])
                pin(kept + i * PAGE);
            pinned[block] = true;
        }
        advise(kept + run, run, MADV_DONTNEED);
    }
    close(pagemap);
}

/* Writes pages into pipes, which the kernel cannot move. */
static void store_in_pipe(int ends[2], size_t *room, size_t bytes)
{
    static const char zeroes[128 * PAGE];

    if (*room < bytes && (pipe(ends) < 0 || fcntl(ends[1], F_SETPIPE_SZ, *room = 4 * MIB) < 0))
        err(1, "pipe");
    if (write(ends[1], zeroes, bytes) < 0)
        err(1, "write");
    *room -= bytes;
}

/* The buffers of a pipe are freed once both its ends are closed. */
static void scatter(void)
{
    static bool is_filler[4096];
    int kept[2] = { -1, -1 }, filler[2] = { -1, -1 };
    const size_t run = size / MIB; /* pages */
    size_t kept_room = 0, filler_room = 0;

    while (available_bytes() > 8 * MIB) {
        for (int i = 0; i < 16; i++) {
            store_in_pipe(kept, &kept_room, run * PAGE);
            store_in_pipe(filler, &filler_room, 7 * run * PAGE);
            is_filler[filler[0]] = is_filler[filler[1]] = true;
        }
    }
    for (int fd = 0; fd < (int)sizeof is_filler; fd++)
        if (is_filler[fd])
            close(fd);
}

/* The table of a pipe of 64 MiB takes one block of order 8. It keeps those that it gets. */
static void blocks(void)
{
    int ends[2];

    if (pipe(ends) < 0)
        err(1, "pipe");
    if (fcntl(ends[1], F_SETPIPE_SZ, 64 * MIB) < 0) {
        close(ends[0]);
        close(ends[1]);
    }
    usleep(10000);
}

/* A control message of this size takes one block of order 4, and has no fallback. */
static void insist(void)
{
    static char control[50000];
    const int unconnected = socket(AF_UNIX, SOCK_DGRAM, 0);
    int ends[2];

    for (int i = 0; i < 4000; i++) /* takes the blocks that are left */
        if (pipe(ends) < 0 || fcntl(ends[1], F_SETPIPE_SZ, 4 * MIB) < 0)
            break;
    sendmsg(unconnected,
            &(struct msghdr){ .msg_control = control, .msg_controllen = sizeof control }, 0);
    close(unconnected);
}

/* Socket buffers are taken in blocks of order 3 where there are any, and else wake kswapd. */
static void stream(void)
{
    static char data[MIB];
    static int ends[2], queued;
    const int room = 256 << 20;

    if (!queued && (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 ||
                    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof room) < 0))
        err(1, "socket");
    for (; (size_t)queued * MIB <= size; queued++)
        if (write(ends[0], data, sizeof data) < 0)
            err(1, "write");
    queued -= recv(ends[1], data, sizeof data, MSG_WAITALL) > 0;
    usleep(30000);
}

static void snapshot(void)
{
    static char *store;
    pid_t child;

    if (!store) {
        store = touch(map(size, MADV_NORMAL), size, PAGE);
        return;
    }
    child = fork();
    if (child == 0)
        pause();
    touch(store, size, HUGE_PAGE);
    kill(child, SIGKILL);
}

static void holes(void)
{
    char *start = touch(map(size, MADV_NOHUGEPAGE), size, 3 * PAGE);

    advise(start, size, MADV_HUGEPAGE);
}

static void *spin_forever(void *unused)
{
    for (volatile bool forever = true; forever;)
        continue;
    return unused;
}

static void spin(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, spin_forever, NULL) != 0)
        errx(1, "no thread");
}

static const struct {
    const char *name;
    void (*run)(void);
    size_t mib;
    bool guest_only;
} recipes[] = {
    { "dense", dense, 128 },           /* asks for THP and writes every page */
    { "small", small, 128 },           /* the same without asking */
    { "bloat", bloat, 128 },           /* writes one byte in each huge page, without asking */
    { "partial", partial, 128 },       /* dense, then gives back half of each THP */
    { "collapse", collapse, 64 },      /* base pages that khugepaged may collapse */
    { "pagetables", pagetables, 256 }, /* COUNT (32) processes map one shared segment */
    { "pooled", pooled, 256 },         /* the same, with the segment in the hugetlb pool */
    { "heap", heap, 128 },             /* small, but from malloc */
    { "stall", stall, 256 },           /* asks for THP, and unmaps it: stalls after fragment */
    { "spin", spin, 0 },               /* keeps a CPU busy */
    { "holes", holes, 256 },           /* every third base page, for khugepaged to collapse */
    { "snapshot", snapshot, 128 },     /* small; each repeat forks, and writes to every THP */
    { "blocks", blocks, 0 },           /* has the kernel allocate a large block */
    { "insist", insist, 0 },           /* the same, with a request that must not fail */
    { "stream", stream, 64 },          /* keeps so much queued in a socket */
    { "scatter", scatter, 4, true }, /* leaves runs of so many kernel pages, an eighth of memory */
    { "fragment", fragment, 0, true }, /* takes half of all memory, and pins every huge block */
};

int main(int argc, char **argv)
{
    const char *name = getenv("WORKLOAD_NAME");
    char line[16];

    for (size_t i = 0; argc > 1 && i < sizeof recipes / sizeof recipes[0]; i++) {
        if (strcmp(argv[1], recipes[i].name) != 0)
            continue;
        if (recipes[i].guest_only && access("/etc/thpmon-guest", F_OK) < 0)
            errx(2, "%s fills all memory, so it runs only in a test guest", argv[1]);
        size = (argc > 2 ? strtoul(argv[2], NULL, 10) : recipes[i].mib) * MIB;
        count = argc > 3 ? strtol(argv[3], NULL, 10) : 32;
        prctl(PR_SET_NAME, name ? name : argv[1]);
        do {
            recipes[i].run();
            puts("ready");
            fflush(stdout);
        } while (fgets(line, sizeof line, stdin));
        return 0;
    }
    errx(2, "usage: workload RECIPE [MIB [COUNT]]");
}
