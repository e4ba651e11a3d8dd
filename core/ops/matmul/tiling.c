#include "ops/matmul/tiling.h"

#include <math.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ops/matmul/cost.h"
#include "runtime/util.h"

enum { WIDEST_SPLIT_TILE = 128, REMEMBERED = 128 };

/* All that a search depends on, with no padding. */
typedef struct question {
    matmul_sizes sizes;
    int64_t settings[7];
} question;

/* Tries K whole, and cut so as to fill half a wave, one, two or four. */
static void consider(const lt_device *device, const matmul_sizes *sizes, int forced_splits,
                     lt_matmul_method method, int step, matmul_tiling tiling, matmul_tiling *best) {
    int64_t steps = max64(ceil_div(sizes->k, step), 1), tiles = tile_count(sizes, &tiling);
    for (int halves = 0; halves <= 8; halves = 2 * halves ?: 1) {
        int64_t wanted = forced_splits ?: (int64_t)halves * device->multiprocessors / 2 / tiles;
        if (halves > 0 && wanted < 2) continue;
        int64_t each = ceil_div(steps, max64(wanted, 1));
        tiling.split_depth = each * step;
        tiling.splits = (int)ceil_div(steps, each);
        if (!forced_splits && partial_bytes(sizes, tiling.splits) > sizes->most_partial_bytes)
            return;
        tiling.microseconds = modelled_us(method, device, sizes, &tiling);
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
        consider(device, sizes, forced->splits, LT_MATMUL_WGMMA, STAGE_LINE_BYTES / sizes->element,
                 tiling, &best);
    }
    return best;
}

static matmul_tiling search_portable(const lt_device *device, const matmul_sizes *sizes,
                                     const lt_matmul_options *forced) {
    static const int tiles[][2] = {{64, 64}, {16, 256}, {256, 16}};
    matmul_tiling best = {.microseconds = INFINITY};
    for (int i = 0; i < COUNT_OF(tiles); i++)
        consider(device, sizes, forced->splits, LT_MATMUL_PORTABLE, MATMUL_PORTABLE_DEPTH,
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
            consider(device, sizes, forced->splits, LT_MATMUL_DIRECT, 1 << bits, tiling, &best);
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
