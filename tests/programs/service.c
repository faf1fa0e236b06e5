/* service STEP...: a service whose memory is known. It takes the steps in order, prints "ready",
 * and holds its memory until standard input ends. Each line there is one more step, and gets that
 * answer too. The steps are listed at the end. */
#include <err.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base.h"
#include "lib/hash.h"

#define PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)

/* The latest mapping. */
static char *start;
static size_t size;
static void *volatile escaped;

static size_t number(const char *text)
{
    return strtoul(text, NULL, 10);
}

/* Aligned, and with nothing next to it that it could merge with. */
static void map(size_t bytes, int flags, int fd)
{
    char *room = mmap(NULL, bytes + 3 * HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    size = bytes;
    start = mmap(room + HUGE_PAGE + -(uintptr_t)room % HUGE_PAGE, size, PROT_READ | PROT_WRITE,
                 flags | MAP_FIXED, fd, 0);
    if (room == MAP_FAILED || start == MAP_FAILED)
        err(1, "mmap");
}

static void map_private(const char *mib)
{
    map(number(mib) * MIB, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

static void map_shared(const char *mib)
{
    map(number(mib) * MIB, MAP_SHARED | MAP_ANONYMOUS, -1);
}

static void map_hugetlb(const char *mib)
{
    map(number(mib) * MIB, MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB, -1);
}

static void map_descriptor(int fd, size_t bytes)
{
    if (fd < 0 || ftruncate(fd, (off_t)bytes) < 0)
        err(1, "a file to map");
    map(bytes, MAP_SHARED, fd);
    close(fd);
}

static void map_memfd(const char *mib)
{
    map_descriptor(memfd_create("buffers", 0), number(mib) * MIB);
}

static void map_file(const char *mib_and_directory)
{
    map_descriptor(open(strchrnul(mib_and_directory, '/'), O_TMPFILE | O_RDWR, 0600),
                   number(mib_and_directory) * MIB);
}

static void map_sysv(const char *mib)
{
    int id = shmget(IPC_PRIVATE, size = number(mib) * MIB, 0600);

    start = shmat(id, NULL, 0);
    if (shmctl(id, IPC_RMID, NULL) < 0 || start == MAP_FAILED)
        err(1, "shm");
}

static void advise(const char *what)
{
    if (madvise(start, size, streq(what, "huge") ? MADV_HUGEPAGE : MADV_NOHUGEPAGE) < 0)
        err(1, "madvise");
}

static void opt_out(const char *flags)
{
    if (prctl(PR_SET_THP_DISABLE, 1, number(flags), 0, 0) < 0)
        err(errno == EINVAL ? 3 : 1, "prctl");
}

static void write_every(const char *pages)
{
    for (size_t at = 0; at < size; at += number(pages) * PAGE)
        start[at + at / PAGE % PAGE] = 1;
}

static void write_some(const char *percent)
{
    uint64_t random = 1;

    for (size_t at = 0; at < size; at += PAGE)
        if (random_next(&random) % 100 < number(percent))
            start[at + random_next(&random) % PAGE] = 1;
}

static void write_zeroes(const char *percent)
{
    explicit_bzero(start, size / 100 * number(percent));
}

static void read_every(const char *pages)
{
    for (size_t at = 0; at < size; at += number(pages) * PAGE)
        (void)((volatile char *)start)[at];
}

static void *fill_heap(void *mib)
{
    for (size_t i = 0; i < number(mib) * KIB; i++)
        escaped = memset(check_alloc(malloc(1000)), 1, 1000);
    return NULL;
}

static void allocate(const char *mib)
{
    fill_heap((void *)mib);
}

static void allocate_in_thread(const char *mib)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, fill_heap, (void *)mib) || pthread_join(thread, NULL))
        errx(1, "no thread");
}

static void map_many(const char *count)
{
    map(2 * number(count) * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    for (size_t at = 0; at < size; at += 2 * PAGE) {
        start[at] = 1;
        if (mprotect(start + at + PAGE, PAGE, PROT_NONE) < 0)
            err(1, "mprotect");
    }
}

static pid_t latest_child;

static void end_child(const char *unused)
{
    if (kill(latest_child, SIGKILL) < 0 || waitpid(latest_child, NULL, 0) < 0)
        err(1, "the child%s", unused);
}

static void fork_readers(const char *count_and_pages)
{
    const char *comma = strchr(count_and_pages, ','), *pages = comma ? comma + 1 : "1";
    int done[2];
    char byte = 0;

    if (pipe(done) < 0)
        err(1, "pipe");
    for (size_t i = 0; i < number(count_and_pages); i++) {
        pid_t child = latest_child = fork();

        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (number(pages))
                read_every(pages);
            else
                write_every("1");
            if (write(done[1], &byte, 1) == 1)
                pause();
            _exit(1);
        }
        if (child < 0 || read(done[0], &byte, 1) != 1)
            err(1, "fork");
    }
    close(done[0]);
    close(done[1]);
}

static void fork_workers(const char *count)
{
    for (size_t i = 0; i < number(count); i++) {
        map_private("2");
        fork_readers("1,0");
        munmap(start, size);
    }
}

static struct {
    volatile uint64_t *count;
    bool in_order;
    double drift; /* the period of a load that swells and ebbs, in seconds; 0 for a full load */
} worker;

static void *work(void *unused)
{
    const size_t lines = size / 64;
    uint64_t at = 0;

    for (double began = monotonic();; ++*worker.count) {
        for (int i = 0; i < 2000; i++) {
            uint64_t loaded = ((volatile uint64_t *)start)[at % lines * 8];

            at = worker.in_order ? at + 1 : hash_mix(at + loaded + *worker.count) % lines;
        }
        if (worker.drift > 0)
            usleep((useconds_t)(400 + 150 * sin(2 * M_PI * (monotonic() - began) / worker.drift)));
    }
    return unused;
}

static void set_drift(const char *seconds)
{
    worker.drift = strtod(seconds, NULL);
}

static void start_work(const char *order_and_file)
{
    int fd = open(strchrnul(order_and_file, '/'), O_RDWR | O_CREAT | O_TRUNC, 0644);
    pthread_t thread;

    worker.in_order = skip_prefix(order_and_file, "sequential");
    if (fd < 0 || ftruncate(fd, sizeof *worker.count) < 0 ||
        (worker.count = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
            MAP_FAILED ||
        pthread_create(&thread, NULL, work, NULL))
        err(1, "the worker");
}

static void lock(const char *unused)
{
    if (mlock(start, size) < 0)
        err(1, "mlock%s", unused);
}

static void free_lazily(const char *mib)
{
    if (madvise(start, number(mib) * MIB, MADV_FREE) < 0)
        err(1, "madvise");
}

static void interleave(const char *unused)
{
    unsigned long nodes = 3;

    if (syscall(SYS_mbind, start, size, MPOL_INTERLEAVE, &nodes, 8, 0) < 0)
        err(1, "mbind%s", unused);
}

static void remap(const char *offset_pages)
{
    char *old = start;

    map(size + HUGE_PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    size -= HUGE_PAGE;
    mprotect(start, size + HUGE_PAGE, PROT_NONE);
    start =
        mremap(old, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start + number(offset_pages) * PAGE);
    if (start == MAP_FAILED)
        err(1, "mremap");
}

static void burst(const char *mib)
{
    const size_t bytes = number(mib) * MIB;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        err(1, "mmap");
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += PAGE)
        memory[at] = 1;
    munmap(memory, bytes);
}

static void split(const char *unused)
{
    for (size_t at = 0; at < size; at += HUGE_PAGE)
        if (mprotect(start + at, PAGE, PROT_READ) < 0)
            err(1, "mprotect%s", unused);
    mprotect(start, size, PROT_READ | PROT_WRITE);
}

static void let_merge(const char *unused)
{
    if (madvise(start, size, MADV_MERGEABLE) < 0)
        err(1, "madvise%s", unused);
}

static void write_distinct(const char *unused)
{
    (void)unused;
    for (size_t at = 0; at < size; at += PAGE)
        *(uint64_t *)(start + at) = 1 + (at % HUGE_PAGE ? at : 0);
}

static void bind_to(const char *node)
{
    unsigned long nodes = 1UL << number(node);

    if (syscall(SYS_set_mempolicy, MPOL_BIND, &nodes, 8) < 0)
        err(1, "set_mempolicy");
}

static void leak_tables(const char *gib)
{
    map(number(gib) * GIB, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    advise("base");
    for (size_t at = 0; at < size; at += HUGE_PAGE) {
        start[at] = 1;
        madvise(start + at, PAGE, MADV_DONTNEED);
    }
}

static void hold(const char *unused)
{
    (void)unused;
    pause();
}

static void rename_self(const char *name)
{
    prctl(PR_SET_NAME, name);
}

static const struct {
    const char *prefix;
    void (*take)(const char *argument);
} steps[] = {
    { "private=", map_private }, /* these map so many MiB */
    { "shared=", map_shared },
    { "hugetlb=", map_hugetlb },
    { "memfd=", map_memfd },
    { "sysv=", map_sysv },
    { "file=", map_file },       /* MIB/DIRECTORY */
    { "advise=", advise },       /* huge or base */
    { "optout=", opt_out },      /* the flags of PR_SET_THP_DISABLE; status 3 if unknown */
    { "every=", write_every },   /* writes a byte in every so many pages */
    { "some=", write_some },     /* in this percentage of the pages, at random */
    { "zeroes=", write_zeroes }, /* over this percentage of the mapping */
    { "read=", read_every },     /* reads every so many pages */
    { "malloc=", allocate },     /* so many MiB, in small objects */
    { "thread=", allocate_in_thread },
    { "mappings=", map_many },    /* twice so many */
    { "readers=", fork_readers }, /* COUNT[,PAGES] children that read it; with 0, write */
    { "reap", end_child },        /* ends the latest of them */
    { "workers=", fork_workers }, /* children that each write 2 MiB of their own */
    { "lock", lock },
    { "lazy=", free_lazily },     /* the first so many MiB, with MADV_FREE */
    { "interleave", interleave }, /* over the nodes 0 and 1 */
    { "remap=", remap },          /* to so many pages past a new aligned address */
    { "burst=", burst },          /* takes so many MiB more for a moment */
    { "drift=", set_drift },
    { "work=", start_work }, /* random/FILE or sequential/FILE: reads on, and counts there */
    { "split", split },      /* the mappings of its THPs */
    { "mergeable", let_merge },
    { "distinct",
      write_distinct },       /* every page, but for one in each THP that is always the same */
    { "bind=", bind_to },     /* all later memory to that node */
    { "leak=", leak_tables }, /* the page tables for so many GiB */
    { "hold", hold },         /* for ever, whatever its input does */
    { "name=", rename_self },
};

static void take_step(const char *text)
{
    size_t step = 0;

    while (step < LENGTH(steps) && !skip_prefix(text, steps[step].prefix))
        step++;
    if (step == LENGTH(steps))
        errx(2, "no step %s", text);
    steps[step].take(skip_prefix(text, steps[step].prefix));
}

int main(int count, char **arguments)
{
    char line[256];

    for (int i = 1; i < count; i++)
        take_step(arguments[i]);
    while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        *strchrnul(line, '\n') = '\0';
        take_step(line);
    }
    return 0;
}
