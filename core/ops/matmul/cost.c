#include "ops/matmul/cost.h"

#include <math.h>

#include "runtime/util.h"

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

double partial_bytes(const matmul_sizes *sizes, int64_t splits) {
    return splits > 1 ? 4.0 * splits * sizes->batch * sizes->m * round_up(sizes->n, 4) : 0;
}

static double memory_us(const matmul_sizes *s) {
    double read = (double)(s->m + s->n) * s->k * s->element * s->planes;
    return s->batch * (read + (double)s->m * s->n * s->out_element) / MEMORY_BYTES_PER_US;
}

int64_t tile_count(const matmul_sizes *s, const matmul_tiling *t) {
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

double modelled_us(lt_matmul_method method, const lt_device *device, const matmul_sizes *sizes,
                   const matmul_tiling *tiling) {
    auto model = method == LT_MATMUL_WGMMA    ? wgmma_us
                 : method == LT_MATMUL_DIRECT ? direct_us
                                              : portable_us;
    double partial = partial_bytes(sizes, tiling->splits);
    return model(device, sizes, tiling) +
           (partial ? FINISH_US + tiling->splits * PART_US + partial / PARTIAL_BYTES_PER_US : 0);
}
