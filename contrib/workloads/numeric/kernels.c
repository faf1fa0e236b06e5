/* Four serial kernels with different patterns of access: kernels NAME MIB.
 * All memory comes from malloc, and each kernel checks its answer. */
#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

static uint32_t random_below(size_t limit)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((state >> 32) * limit >> 32);
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Conjugate gradient on the Laplacian of a random graph, shifted to be positive definite. */
static bool cg(size_t bytes)
{
    enum {
        EDGES = 3,
        SHIFT = 4,
        STEPS = 5
    };
    size_t rows = bytes / (4 * sizeof(double) + EDGES * sizeof(uint32_t));
    uint32_t *neighbour = zeroed(rows * EDGES, sizeof *neighbour);
    double *x = zeroed(4 * rows, sizeof *x), *r = x + rows, *p = r + rows, *q = p + rows;
    double first, norm, total = 0;

    for (size_t i = 0; i < rows * EDGES; i++)
        neighbour[i] = random_below(rows);
    for (size_t i = 0; i < rows; i++)
        total += r[i] = p[i] = random_below(100);
    first = norm = dot(r, r, rows);
    for (int step = 0; step < STEPS; step++) {
        double length, last = norm;

        for (size_t i = 0; i < rows; i++)
            q[i] = SHIFT * p[i];
        for (size_t i = 0; i < rows * EDGES; i++) {
            double flow = p[i / EDGES] - p[neighbour[i]];

            q[i / EDGES] += flow;
            q[neighbour[i]] -= flow;
        }
        length = norm / dot(p, q, rows);
        for (size_t i = 0; i < rows; i++) {
            x[i] += length * p[i];
            r[i] -= length * q[i];
        }
        norm = dot(r, r, rows);
        for (size_t i = 0; i < rows; i++)
            p[i] = r[i] + norm / last * p[i];
    }
    /* The flows cancel, so the solution sums to the right-hand side over the shift. */
    for (size_t i = 0; i < rows; i++)
        total -= SHIFT * x[i];
    return norm < 1e-3 * first && fabs(total) < (double)rows;
}

static void transform(double complex *value, const double complex *root, size_t count)
{
    for (size_t i = 1, mirror = 0; i < count; i++) {
        size_t bit = count / 2;
        double complex swapped = value[i];

        for (; mirror & bit; bit /= 2)
            mirror ^= bit;
        mirror |= bit;
        if (i < mirror) {
            value[i] = value[mirror];
            value[mirror] = swapped;
        }
    }
    for (size_t half = 1; half < count; half *= 2) {
        size_t step = count / 2 / half;

        for (double complex *pair = value; pair < value + count; pair += 2 * half) {
            for (size_t i = 0; i < half; i++) {
                double complex turned = pair[half + i] * root[i * step];

                pair[half + i] = pair[i] - turned;
                pair[i] += turned;
            }
        }
    }
}

/* A radix-2 transform of a pure tone, which must land in one bin. */
static bool fft(size_t bytes)
{
    size_t count = 16;
    double complex *value, *root;

    while (3 * count * sizeof *value <= bytes)
        count *= 2;
    value = zeroed(count + count / 2, sizeof *value);
    root = value + count;
    for (size_t i = 0; i < count / 2; i++) {
        root[i] = cexp(-2 * acos(-1) * I * (double)i / (double)count);
        value[i] = conj(root[i]);
        value[i + count / 2] = -value[i];
    }
    transform(value, root, count);
    return cabs(value[1] / (double)count - 1) < 1e-6 && cabs(value[3]) < 1e-3;
}

/* A counting sort of random integers. */
static bool sort(size_t bytes)
{
    size_t count = bytes / 9, range = count / 4;
    uint32_t *key = zeroed(2 * count + range + 1, sizeof *key);
    uint32_t *sorted = key + count, *place = sorted + count;
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += key[i] = random_below(range);
    for (size_t i = 0; i < count; i++)
        place[key[i] + 1]++;
    for (size_t i = 0; i < range; i++)
        place[i + 1] += place[i];
    for (size_t i = 0; i < count; i++)
        sorted[place[key[i]]++] = key[i];
    for (size_t i = 0; i < count; i++) {
        if (i && sorted[i - 1] > sorted[i])
            return false;
        sum -= sorted[i];
    }
    return sum == 0;
}

/* Poisson's equation on a cube of n points a side, whose faces stay zero. */
struct grid {
    size_t n;
    double *u, *f;
};

#define AT(n, x, y, z) (((z) * (n) + (y)) * (n) + (x))

static double residual(const struct grid *grid, size_t i)
{
    const double *u = grid->u;
    size_t n = grid->n;

    return grid->f[i] + u[i - 1] + u[i + 1] + u[i - n] + u[i + n] + u[i - n * n] + u[i + n * n] -
           6 * u[i];
}

/* A red-black Gauss-Seidel sweep. Returns the squared residual that it met. */
static double smooth(const struct grid *grid)
{
    size_t n = grid->n;
    double norm = 0;

    for (size_t colour = 0; colour < 2; colour++)
        for (size_t z = 1; z < n - 1; z++)
            for (size_t y = 1; y < n - 1; y++)
                for (size_t x = 1 + (y + z + colour) % 2; x < n - 1; x += 2) {
                    double error = residual(grid, AT(n, x, y, z));

                    grid->u[AT(n, x, y, z)] += error / 6;
                    norm += error * error;
                }
    return norm;
}

/* Each coarse point stands for eight fine ones. So crude a transfer must be damped by half. */
static void transfer(const struct grid *fine, const struct grid *coarse, bool down)
{
    size_t n = fine->n;

    for (size_t z = 1; z < n - 1; z++)
        for (size_t y = 1; y < n - 1; y++)
            for (size_t x = 1; x < n - 1; x++) {
                size_t parent = AT(coarse->n, (x + 1) / 2, (y + 1) / 2, (z + 1) / 2);

                if (down)
                    coarse->f[parent] += residual(fine, AT(n, x, y, z)) / 4;
                else
                    fine->u[AT(n, x, y, z)] += coarse->u[parent];
            }
}

static struct grid new_grid(size_t inner)
{
    size_t n = inner + 2;
    double *points = zeroed(2 * n * n * n, sizeof *points);

    return (struct grid){ n, points, points + n * n * n };
}

static double v_cycle(const struct grid *grid)
{
    smooth(grid);
    if (grid->n > 4) {
        struct grid coarse = new_grid((grid->n - 1) / 2);

        transfer(grid, &coarse, true);
        v_cycle(&coarse);
        transfer(grid, &coarse, false);
        free(coarse.u);
    }
    return smooth(grid);
}

static bool multigrid(size_t bytes)
{
    struct grid grid = new_grid((size_t)cbrt((double)bytes / 18));
    size_t points = grid.n * grid.n * grid.n;
    double first, last = 0;

    for (size_t i = 0; i < points; i++) {
        grid.u[i] = 0;
        grid.f[i] = random_below(3) - 1.0;
    }
    first = smooth(&grid);
    for (int cycle = 0; cycle < 4; cycle++)
        last = v_cycle(&grid);
    return last < 1e-2 * first;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        bool (*run)(size_t bytes);
    } kernels[] = { { "cg", cg }, { "fft", fft }, { "sort", sort }, { "multigrid", multigrid } };
    size_t mebibytes = count == 3 ? strtoul(arguments[2], NULL, 10) : 0;

    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) {
        if (mebibytes < 1 || mebibytes > 32768 || strcmp(kernels[i].name, arguments[1]) != 0)
            continue;
        if (kernels[i].run(mebibytes << 20))
            return 0;
        fputs("wrong answer\n", stderr);
        return 1;
    }
    fputs("usage: kernels cg|fft|sort|multigrid MIB, with 1 to 32768 MiB\n", stderr);
    return 2;
}
