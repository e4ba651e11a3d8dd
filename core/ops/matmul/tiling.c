#include "ops/matmul/tiling.h"

#include <math.h>

#include "matmul/job.h"
#include "runtime/util.h"

enum { STAGE_LINE_BYTES = 128, WIDEST_SPLIT_TILE = 128 };

/* Fitted to cold times on an H100, over random shapes and every tiling. */
static const double CYCLES_PER_US = 1650, BLOCK_BYTES_PER_US = 95e3, L2_BYTES_PER_US = 7e6,
                    MEMORY_BYTES_PER_US = 3e6, TILE_US = 0.3, STORE_BYTES_PER_US = 60e3,
                    CLUSTER_US = 0.6, FINISH_US = 1.8, PARTIAL_BYTES_PER_US = 2.5e6,
                    PORTABLE_STEP_US = 1.0, PORTABLE_LATENCY_US = 1.3;

static double partial_bytes(const matmul_sizes *sizes, int64_t splits) {
    return splits > 1 ? 4.0 * splits * sizes->batch * sizes->m * round_up(sizes->n, 4) : 0;
}

static double memory_us(const matmul_sizes *s) {
    double read = (double)(s->m + s->n) * s->k * s->element * s->planes;
    return s->batch * (read + (double)s->m * s->n * s->out_element) / MEMORY_BYTES_PER_US;
}

static int64_t tile_count(const matmul_sizes *s, const matmul_tiling *t) {
    return s->batch * round_up(ceil_div(s->m, t->rows), t->cluster[0]) *
           round_up(ceil_div(s->n, t->columns), t->cluster[1]);
}

static double wgmma_us(const lt_device *device, const matmul_sizes *s, const matmul_tiling *t) {
    int64_t items = tile_count(s, t) * t->splits, waves = ceil_div(items, device->multiprocessors);
    double rows = min64(t->rows, s->m), columns = min64(t->columns, s->n);
    /* An instruction takes a cycle for two columns, unless shared memory is slower. */
    double cycles = 4 * (t->rows / 64.0) * fmax(t->columns / 2.0, 16 + t->columns / 4.0);
    double line = s->planes * STAGE_LINE_BYTES;
    double step = fmax(fmax(cycles * (2 * s->planes - 1) / CYCLES_PER_US,
                            line * (rows + columns) / BLOCK_BYTES_PER_US),
                       line * (rows + columns / t->cluster[0]) * items / waves / L2_BYTES_PER_US);
    double store = rows * columns * (t->splits > 1 ? 4 : s->out_element) / STORE_BYTES_PER_US;
    double steps = ceil_div(t->split_depth * s->element, STAGE_LINE_BYTES);
    return fmax(waves * (steps * step + TILE_US + store), memory_us(s)) +
           (t->cluster[0] - 1) * CLUSTER_US;
}

static double portable_us(const lt_device *device, const matmul_sizes *s, const matmul_tiling *t) {
    int64_t each = ceil_div(tile_count(s, t) * t->splits, device->multiprocessors);
    double steps = ceil_div(t->split_depth, MATMUL_PORTABLE_DEPTH);
    return fmax(fmax(each * PORTABLE_STEP_US, PORTABLE_LATENCY_US) * steps, memory_us(s));
}

typedef double time_model(const lt_device *, const matmul_sizes *, const matmul_tiling *);

/* Tries K whole, and cut so as to fill one, two or three waves. */
static void consider(const lt_device *device, const matmul_sizes *sizes, int forced_splits,
                     time_model *model, int step, matmul_tiling tiling, matmul_tiling *best) {
    int64_t steps = max64(ceil_div(sizes->k, step), 1), tiles = tile_count(sizes, &tiling);
    for (int waves = 0; waves <= 3; waves++) {
        int64_t wanted = forced_splits ?: (int64_t)waves * device->multiprocessors / tiles;
        if (waves > 0 && wanted < 2) continue;
        int64_t each = ceil_div(steps, max64(wanted, 1));
        tiling.split_depth = each * step;
        tiling.splits = (int)ceil_div(steps, each);
        double partial = partial_bytes(sizes, tiling.splits);
        if (!forced_splits && partial > sizes->most_partial_bytes) return;
        tiling.microseconds = model(device, sizes, &tiling) +
                              (partial ? FINISH_US + partial / PARTIAL_BYTES_PER_US : 0);
        if (tiling.microseconds < best->microseconds) *best = tiling;
    }
}

matmul_tiling tiling_for_wgmma(const lt_device *device, const matmul_sizes *sizes,
                               const lt_matmul_options *forced) {
    /* Each is a variant to compile, so there are few. */
    static const int tiles[][2] = {{128, 256}, {128, 192}, {128, 128}, {128, 64},
                                   {64, 128},  {64, 64},   {64, 32}};
    matmul_tiling best = {.microseconds = INFINITY};
    for (int i = 0; i < (forced->tile[0] ? 1 : COUNT_OF(tiles)); i++) {
        const int *tile = forced->tile[0] ? forced->tile : tiles[i];
        int columns = sizes->planes > 1 ? (int)min64(tile[1], WIDEST_SPLIT_TILE) : tile[1];
        matmul_tiling tiling = {
            tile[0], columns, {forced->cluster[0] ?: 1, forced->cluster[1] ?: 1}, 0, 0, 0};
        consider(device, sizes, forced->splits, wgmma_us, STAGE_LINE_BYTES / sizes->element, tiling,
                 &best);
    }
    return best;
}

matmul_tiling tiling_for_portable(const lt_device *device, const matmul_sizes *sizes,
                                  const lt_matmul_options *forced) {
    static const int tiles[][2] = {{64, 64}, {16, 256}, {256, 16}};
    matmul_tiling best = {.microseconds = INFINITY};
    for (int i = 0; i < COUNT_OF(tiles); i++)
        consider(device, sizes, forced->splits, portable_us, MATMUL_PORTABLE_DEPTH,
                 (matmul_tiling){.rows = tiles[i][0], .columns = tiles[i][1], .cluster = {1, 1}},
                 &best);
    return best;
}
