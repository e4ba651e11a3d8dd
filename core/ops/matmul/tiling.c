#include "ops/matmul/tiling.h"

#include <math.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/util.h"

enum { STAGE_LINE_BYTES = 128, WIDEST_SPLIT_TILE = 128, REMEMBERED = 128 };

/* All that a search depends on, with no padding. */
typedef struct question {
    matmul_sizes sizes;
    int64_t settings[7];
} question;

/* Fitted to cold times of every tiling on 170 random shapes, on an H200. A line is 128 bytes. */
static constexpr double CYCLES_PER_US = 1750;
static constexpr double LEAST_STEP_CYCLES = 229;
static constexpr double BLOCK_LINE_US = 4.2e-4;
static constexpr double L2_LINE_US = 7.3e-6;
static constexpr double MEMORY_BYTES_PER_US = 3.5e6;
static constexpr double TILE_US = 0.33;
static constexpr double STORE_BYTES_PER_US = 48e3;
static constexpr double CLUSTER_US = 0.32;
static constexpr double FINISH_US = 1.74;
static constexpr double PART_US = 0.1;
static constexpr double PARTIAL_BYTES_PER_US = 2.7e6;

/* Likewise on 220 small or thin shapes, in microseconds. Both start sooner than WGMMA's kernel. */
static const struct {
    double start, step_latency, block, line, term;
} PORTABLE = {.start = -0.65, .step_latency = 1.43, .block = 0.06, .line = 0.0041, .term = 0.021};
static const struct {
    double start, start_for_sum, round_latency, shuffle_latency;
    double block, round, sum, loaded_line, stored_line, shuffle;
} DIRECT = {.start = -1.2,
            .start_for_sum = 0.042,
            .round_latency = 0.82,
            .shuffle_latency = 0.011,
            .block = 0.31,
            .round = 0.17,
            .sum = 0.026,
            .loaded_line = 0.0012,
            .stored_line = 0.0031,
            .shuffle = 0.0048};

/* What a line costs beside one that starts on a cache line. */
static double line_cost(int alignment) {
    return alignment >= 128 ? 1 : alignment == 64 ? 1.4 : alignment == 32 ? 1.9 : 3;
}

/* Two limits that overlap, though not perfectly. */
static double overlapped(double a, double b) { return sqrt(sqrt(a * a * a * a + b * b * b * b)); }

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
    double a_cost = s->planes * line_cost(s->alignment[0]) / t->cluster[1];
    double b_cost = s->planes * line_cost(s->alignment[1]) / t->cluster[0];
    double all_lines =
        (a_cost * s->m / ceil_div(s->m, t->rows) + b_cost * s->n / ceil_div(s->n, t->columns)) *
        items / waves;
    double step = overlapped(
        fmax(cycles * (2 * s->planes - 1), LEAST_STEP_CYCLES) / CYCLES_PER_US,
        overlapped((a_cost * rows + b_cost * columns) * BLOCK_LINE_US, all_lines * L2_LINE_US));
    double store = rows * columns * (t->splits > 1 ? 4 : s->out_element) / STORE_BYTES_PER_US;
    double steps = ceil_div(t->split_depth * s->element, STAGE_LINE_BYTES);
    return overlapped(waves * (steps * step + TILE_US + store), memory_us(s)) +
           (t->cluster[0] - 1) * CLUSTER_US;
}

static double portable_us(const lt_device *device, const matmul_sizes *s, const matmul_tiling *t) {
    int64_t each = ceil_div(tile_count(s, t) * t->splits, device->multiprocessors);
    double steps = ceil_div(t->split_depth, MATMUL_PORTABLE_DEPTH);
    double busy = (double)min64(t->rows, s->m) * min64(t->columns, s->n) / (t->rows * t->columns);
    double work = PORTABLE.block + steps * (t->rows + t->columns) * PORTABLE.line +
                  round_up(t->split_depth, MATMUL_PORTABLE_UNROLL) * busy * PORTABLE.term;
    double waiting = ceil_div(each, MATMUL_PORTABLE_AT_ONCE) * steps * PORTABLE.step_latency;
    return PORTABLE.start + overlapped(overlapped(each * work, waiting), memory_us(s));
}

/* The cache lines that a warp's access to one of the tensors touches. */
static double lines_touched(const matmul_sizes *s, const matmul_tiling *t, int tensor) {
    double lines = 1;
    for (int d = 0; d < MATMUL_DIMENSIONS; d++) {
        matmul_lanes along = t->direct.lanes[d];
        int64_t in_warp = 1 << clamp64(5 - along.shift, 0, along.bits);
        lines *= fmax(1, in_warp * s->strides[tensor][d] / 128.0);
    }
    return lines;
}

/* A round is a thread's loads that are in flight together, and their sums. */
static double direct_us(const lt_device *device, const matmul_sizes *s, const matmul_tiling *t) {
    double each = ceil_div(tile_count(s, t) * t->splits, device->multiprocessors);
    double waves = ceil(each / t->direct.blocks_at_once), sums = t->direct.rows * t->direct.columns;
    int bits = t->direct.lanes[MATMUL_K].bits;
    double rounds = ceil_div(t->split_depth, t->direct.unroll << bits);
    double loads = t->direct.unroll * (t->direct.rows * lines_touched(s, t, MATMUL_A) +
                                       t->direct.columns * lines_touched(s, t, MATMUL_B));
    double round = DIRECT.round + loads * DIRECT.loaded_line + sums * DIRECT.sum;
    double end = DIRECT.block + sums * (lines_touched(s, t, MATMUL_OUT) * DIRECT.stored_line +
                                        bits * DIRECT.shuffle);
    double waiting = waves * (rounds * DIRECT.round_latency + sums * bits * DIRECT.shuffle_latency);
    return DIRECT.start + sums * DIRECT.start_for_sum +
           overlapped(overlapped(waiting, each * (rounds * round + end)), memory_us(s));
}

typedef double time_model(const lt_device *, const matmul_sizes *, const matmul_tiling *);

/* Tries K whole, and cut so as to fill half a wave, one, two or four. */
static void consider(const lt_device *device, const matmul_sizes *sizes, int forced_splits,
                     time_model *model, int step, matmul_tiling tiling, matmul_tiling *best) {
    int64_t steps = max64(ceil_div(sizes->k, step), 1), tiles = tile_count(sizes, &tiling);
    for (int halves = 0; halves <= 8; halves = 2 * halves ?: 1) {
        int64_t wanted = forced_splits ?: (int64_t)halves * device->multiprocessors / 2 / tiles;
        if (halves > 0 && wanted < 2) continue;
        int64_t each = ceil_div(steps, max64(wanted, 1));
        tiling.split_depth = each * step;
        tiling.splits = (int)ceil_div(steps, each);
        double partial = partial_bytes(sizes, tiling.splits);
        if (!forced_splits && partial > sizes->most_partial_bytes) return;
        tiling.microseconds =
            model(device, sizes, &tiling) +
            (partial ? FINISH_US + tiling.splits * PART_US + partial / PARTIAL_BYTES_PER_US : 0);
        if (tiling.microseconds < best->microseconds) *best = tiling;
    }
}

static matmul_tiling search_wgmma(const lt_device *device, const matmul_sizes *sizes,
                                  const lt_matmul_options *forced) {
    /* Rows, columns and blocks in a cluster. Each is a variant to compile, so there are few. */
    static const int tiles[][3] = {{128, 256, 2}, {128, 256, 1}, {128, 192, 2}, {128, 160, 1},
                                   {128, 128, 2}, {128, 128, 1}, {128, 96, 1},  {128, 64, 1},
                                   {64, 128, 1},  {64, 64, 1},   {64, 32, 1}};
    const int wanted[] = {forced->tile[0], forced->tile[1], 1};
    matmul_tiling best = {.microseconds = INFINITY};
    for (int i = 0; i < (wanted[0] ? 1 : COUNT_OF(tiles)); i++) {
        const int *tile = wanted[0] ? wanted : tiles[i];
        int columns = sizes->planes > 1 ? (int)min64(tile[1], WIDEST_SPLIT_TILE) : tile[1];
        matmul_tiling tiling = {
            .rows = tile[0],
            .columns = columns,
            .cluster = {forced->cluster[0] ?: tile[2], forced->cluster[1] ?: 1}};
        consider(device, sizes, forced->splits, wgmma_us, STAGE_LINE_BYTES / sizes->element, tiling,
                 &best);
    }
    return best;
}

static matmul_tiling search_portable(const lt_device *device, const matmul_sizes *sizes,
                                     const lt_matmul_options *forced) {
    static const int tiles[][2] = {{64, 64}, {16, 256}, {256, 16}};
    matmul_tiling best = {.microseconds = INFINITY};
    for (int i = 0; i < COUNT_OF(tiles); i++)
        consider(device, sizes, forced->splits, portable_us, MATMUL_PORTABLE_DEPTH,
                 (matmul_tiling){.rows = tiles[i][0], .columns = tiles[i][1], .cluster = {1, 1}},
                 &best);
    return best;
}

/* Rows and columns share what K leaves, as evenly as their sizes allow. Adjacent threads go where
 * the tensors' elements lie closest. */
static void spread_lanes(const matmul_sizes *s, int depth_bits, matmul_tiling *t) {
    matmul_lanes *lanes = t->direct.lanes;
    t->rows = t->direct.rows, t->columns = t->direct.columns;
    for (int bit = depth_bits; bit < MATMUL_DIRECT_LANE_BITS; bit++) {
        bool down = t->columns >= s->n || (t->rows < t->columns && t->rows < s->m);
        *(down ? &t->rows : &t->columns) *= 2;
        lanes[down ? MATMUL_M : MATMUL_N].bits++;
    }
    lanes[MATMUL_K].bits = depth_bits;
    double distance[MATMUL_DIMENSIONS];
    for (int d = 0; d < MATMUL_DIMENSIONS; d++)
        distance[d] = (double)s->m * s->k * s->strides[0][d] +
                      (double)s->n * s->k * s->strides[1][d] +
                      (double)s->m * s->n * s->strides[2][d];
    for (int d = 0; d < MATMUL_DIMENSIONS; d++)
        for (int later = d + 1; later < MATMUL_DIMENSIONS; later++)
            if (distance[d] <= distance[later]) lanes[later].shift += lanes[d].bits;
            else lanes[d].shift += lanes[later].bits;
}

static matmul_tiling search_direct(const lt_device *device, const matmul_sizes *sizes,
                                   const lt_matmul_options *forced) {
    /* A thread's rows, columns and terms in flight, and the blocks that its registers allow. */
    static const int shapes[][4] = {{1, 1, 8, 4}, {4, 1, 4, 4}, {1, 4, 4, 4}, {4, 4, 4, 2}};
    matmul_tiling best = {.microseconds = INFINITY};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int bits = 0; bits <= MATMUL_DIRECT_LANE_BITS; bits++) {
            matmul_tiling tiling = {
                .cluster = {1, 1},
                .direct = {shapes[i][0], shapes[i][1], shapes[i][2], shapes[i][3]}};
            spread_lanes(sizes, bits, &tiling);
            consider(device, sizes, forced->splits, direct_us, 1 << bits, tiling, &best);
        }
    return best;
}

/* A search takes as long as a launch, and programs repeat their shapes. */
matmul_tiling tiling_for(lt_matmul_method method, const lt_device *device,
                         const matmul_sizes *sizes, const lt_matmul_options *forced) {
    static thread_local struct {
        question asked;
        matmul_tiling answer;
    } recent[REMEMBERED];
    question asked = {*sizes,
                      {method, device->multiprocessors, forced->splits, forced->tile[0],
                       forced->tile[1], forced->cluster[0], forced->cluster[1]}};
    auto entry = &recent[XXH3_64bits(&asked, sizeof asked) % REMEMBERED];
    if (memcmp(&entry->asked, &asked, sizeof asked) != 0) {
        entry->asked = asked;
        entry->answer = (method == LT_MATMUL_WGMMA    ? search_wgmma
                         : method == LT_MATMUL_DIRECT ? search_direct
                                                      : search_portable)(device, sizes, forced);
    }
    return entry->answer;
}
