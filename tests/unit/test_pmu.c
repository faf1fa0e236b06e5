#include "tests/unit/unit.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/mman.h>

#include "probes/bench/pmu.h"

#define PAGES 4096

static void *fault_pages(void *unused)
{
    size_t page = (size_t)getpagesize();
    char *data =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(data, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        ((volatile char *)data)[i * page] = 1;
    munmap(data, PAGES * page);
    return unused;
}

/* Software events take the same path as the hardware's, and exist without a PMU. */
TEST(counts_the_steps_of_all_threads_and_nothing_between)
{
    static const struct pmu_event events[] = {
        { "absent", PERF_TYPE_SOFTWARE, 9999 },
        { "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
        { 0 },
    };
    struct pmu_counts start, sum = { 0 };
    struct figures figures = { 0 };
    pthread_t thread;
    struct pmu pmu;

    pmu_open(&pmu, events);
    if (!pmu.count && (errno == EACCES || errno == EPERM || errno == ENOSYS))
        skip();
    pmu_read(&pmu, &start);
    fault_pages(NULL);
    pmu_add_since(&pmu, &start, &sum);
    fault_pages(NULL);
    pmu_read(&pmu, &start);
    assert_int_equal(pthread_create(&thread, NULL, fault_pages, NULL), 0);
    pthread_join(thread, NULL);
    pmu_add_since(&pmu, &start, &sum);
    pmu_report(&pmu, &sum, &figures);
    pmu_close(&pmu);

    assert_int_equal(figures.count, 1);
    /* A sanitizer adds the faults of its shadow memory. */
    assert_in_range((uint64_t)figures_get(&figures, "faults"), 2 * PAGES,
                    2 * PAGES + PAGES * 3 / 4);
}

TEST(scales_shared_counters_and_omits_those_that_never_ran)
{
    const struct pmu pmu = { .name = { "shared", "starved" }, .count = 2 };
    const struct pmu_counts sum = { { { 100, 40, 10 }, { 0, 40, 0 } } };
    struct figures figures = { 0 };

    pmu_report(&pmu, &sum, &figures);
    assert_near(figures_get(&figures, "shared"), 400, 0);
    assert_int_equal(figures.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_the_steps_of_all_threads_and_nothing_between),
        cmocka_unit_test(scales_shared_counters_and_omits_those_that_never_ran),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
