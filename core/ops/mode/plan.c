#include "ops/mode/plan.h"

#include "jit/builtin.h"
#include "ops/layout.h"

enum {
    WARP = 32,
    MAX_THREADS = 1024,
    THREADS_PER_MULTIPROCESSOR = 2048,
    MAX_SEGMENT = 1 << 30,
    /* Static shared memory, and what the driver reserves for each block. */
    SHARED_OVERHEAD = 6 * 1024,

    SORT_THREADS = 128,
    SORT_KEYS_PER_LANE = 16,
    LONGEST_SORTED = 256,
    LONGEST_SORTED_BYTES = 8,

    COUNTER_THREADS = 128,
    LONGEST_IN_BYTE_COUNTERS = 255,

    HISTOGRAM_THREADS = 256,
    LANE_COLUMNS = 32,
    SHORTEST_WITH_COLUMNS = 1 << 15,
    HISTOGRAM_SEGMENT = 1 << 15,
    MAX_TOTALS_BYTES = 960 * 1024,

    HASH_THREADS = 512,
    HASH_SEGMENT = 1 << 14,
    SLOTS_PER_KEY = 2, /* 3 or 4 gain 7% at 1024 distinct keys, and lose 25% at 300 and at 4096 */
    TILE_BYTES = 64 * 1024,
    MAX_TILE_KEYS = 16384,
    SHORTEST_BUCKET = 2048,
    /* Their scratch memory then stays under the size of one row. */
    MAX_BUCKET_BLOCKS = 160
};

typedef struct planner {
    const lt_device *device;
    const mode_problem *problem;
    mode_plan *plan;
    mode_job *job;
    int element_bytes, count_bytes;
    int64_t chunks; /* of a row */
} planner;

/* See mode/row.cuh. */
static int alignment_class(const planner *p, const lt_tensor *tensor) {
    if (tensor->stride[p->problem->axis] != 1 || p->job->length <= 1) return 0;
    int chunk_bytes = MODE_CHUNK_BYTES / p->element_bytes * lt_dtype_size(tensor->type);
    return lt_alignment(tensor) >= min64(chunk_bytes, MODE_CHUNK_BYTES) ? MODE_CHUNK_BYTES : 1;
}

static lt_step *add_step(const planner *p, const char *file, const char *kernel, int64_t blocks,
                         int64_t threads) {
    lt_step *step = &p->plan->steps[p->plan->step_count++];
    *step = step_of(file, kernel, blocks, (int)threads);
    step_define(step, "ELEMENT", dtype_device_name(p->problem->x.type));
    step_define(step, "COUNT", p->count_bytes == 8 ? "uint64_t" : "uint32_t");
    return step;
}

static lt_step *add_reading_step(const planner *p, const char *file, const char *kernel,
                                 int64_t blocks, int64_t threads) {
    const mode_problem *problem = p->problem;
    lt_step *step = add_step(p, file, kernel, blocks, threads);
    step_define_number(step, "X_ALIGN", alignment_class(p, &problem->x));
    step_define_number(step, "MASK_BYTES", problem->masked ? lt_dtype_size(problem->mask.type) : 0);
    step_define_number(step, "MASK_ALIGN", alignment_class(p, &problem->mask));
    return step;
}

/* Enough splits to fill the chip once; where shares stay long, enough to even out the last wave. */
static void split_rows(const planner *p, int64_t groups, int64_t resident, int64_t shortest) {
    enum { WAVES = 8, LONG_SHARE = 16 };
    mode_job *job = p->job;
    int64_t filling = min64(resident / groups, job->length / shortest);
    int64_t evening = min64(WAVES * resident / groups, job->length / (LONG_SHARE * shortest));
    int64_t splits = max64(max64(filling, evening), ceil_div(job->length, MAX_SEGMENT));
    job->segment = round_up(ceil_div(job->length, splits), 1024);
    job->splits = ceil_div(job->length, job->segment);
}

static void plan_sort(const planner *p) {
    int64_t size = max64(ceil_pow2(p->job->length), 4), keys = min64(size, SORT_KEYS_PER_LANE);
    int64_t blocks = ceil_div(p->job->row_count * (size / keys), SORT_THREADS);
    lt_step *step = add_reading_step(p, "mode/sort.cu", "mode_sort", blocks, SORT_THREADS);
    step_define_number(step, "KEYS", keys);
    step_define_number(step, "LANES", size / keys);
    p->plan->method = MODE_SORT;
}

static void plan_counters(const planner *p) {
    lt_step *step = add_reading_step(p, "mode/counters.cu", "mode_counters",
                                     ceil_div(p->job->row_count, COUNTER_THREADS), COUNTER_THREADS);
    step_define_number(step, "THREADS", COUNTER_THREADS);
    p->plan->method = MODE_COUNTERS;
}

/* The threads that a row can have before the rows together fill the chip. */
static int64_t threads_to_spare(const planner *p) {
    return (int64_t)p->device->multiprocessors * THREADS_PER_MULTIPROCESSOR / p->job->row_count;
}

static void plan_histogram(const planner *p) {
    enum { CHUNKS_PER_THREAD = 16, FEWEST_SIDE_BY_SIDE = 8 };
    mode_job *job = p->job;
    bool may_split = job->row_count * MODE_BINS * p->count_bytes <= MAX_TOTALS_BYTES;
    bool side_by_side = job->x_step > 1 && job->rows.dimension[0].stride[0] < job->x_step;
    int64_t rows = side_by_side ? min64(ceil_pow2(job->row_count), LANE_COLUMNS) : 1;
    while (!may_split && rows > FEWEST_SIDE_BY_SIDE &&
           job->row_count / rows < p->device->multiprocessors)
        rows /= 2;
    int64_t groups = ceil_div(job->row_count, rows);
    if (may_split || job->length > MAX_SEGMENT)
        split_rows(p, groups, (int64_t)p->device->multiprocessors * 4, HISTOGRAM_SEGMENT / rows);

    int64_t chunks = ceil_div(job->segment, MODE_CHUNK_BYTES);
    int64_t wanted = max64(min64(threads_to_spare(p) / job->splits / 2, chunks),
                           min64(chunks / CHUNKS_PER_THREAD, HISTOGRAM_THREADS));
    int64_t team = clamp64(ceil_pow2(wanted), side_by_side ? 1 : WARP, MAX_THREADS / rows);
    bool columns = side_by_side || job->segment >= SHORTEST_WITH_COLUMNS;
    if (columns) team = max64(team, HISTOGRAM_THREADS / rows);
    else rows = max64(HISTOGRAM_THREADS / 2 / team, 1);
    job->row_bits = ceil_log2(rows);
    groups = ceil_div(job->row_count, rows);

    lt_step *step = add_reading_step(p, "mode/histogram.cu", "mode_histogram", groups, team * rows);
    step_define_number(step, "COLUMNS", columns ? LANE_COLUMNS : 1);
    step->shape.grid[1] = job->splits;
    step->shape.shared = (columns ? LANE_COLUMNS : rows) * MODE_BINS * (int64_t)sizeof(uint32_t);
    p->plan->method = MODE_HISTOGRAM;
    if (job->splits == 1) return;
    p->plan->workspace.bytes[MODE_TOTALS] = groups * rows * MODE_BINS * p->count_bytes;
    p->plan->workspace.bytes[MODE_FINISHED] = groups * (int64_t)sizeof(unsigned);
}

static int slot_bytes(const planner *p) { return (int)max64(p->element_bytes, 4) + p->count_bytes; }

static int slots_within(const planner *p, int blocks_per_multiprocessor) {
    int bytes = p->device->shared_per_block / blocks_per_multiprocessor - SHARED_OVERHEAD;
    return bytes / slot_bytes(p) / 4 * 4;
}

static void add_hash_step(const planner *p, int64_t threads, bool may_overflow) {
    lt_step *step = add_reading_step(p, "mode/hash.cu", "mode_hash", p->job->row_count, threads);
    step_define_number(step, "MAY_OVERFLOW", may_overflow);
    step->shape.grid[1] = p->job->splits;
    step->shape.shared = (int64_t)p->job->slots * slot_bytes(p);
}

/* Threads in proportion to shared memory keep a multiprocessor full of both. */
static int64_t threads_for_table(const planner *p, int slots) {
    int64_t share =
        (int64_t)slots * slot_bytes(p) * THREADS_PER_MULTIPROCESSOR / p->device->shared_per_block;
    return clamp64(ceil_pow2(share * 2 / 3), WARP, MAX_THREADS);
}

static void plan_hash(const planner *p) {
    p->job->slots = (int)round_up(SLOTS_PER_KEY * p->job->length, 4);
    int64_t spare = min64(ceil_pow2(min64(threads_to_spare(p), p->chunks)), MAX_THREADS);
    add_hash_step(p, max64(threads_for_table(p, p->job->slots), spare), false);
    p->plan->method = MODE_HASH;
}

static void plan_buckets(const planner *p) {
    mode_job *job = p->job;
    int most_slots = slots_within(p, 1), multiprocessors = p->device->multiprocessors;
    int64_t to_fit = ceil_div(job->length * SLOTS_PER_KEY, slots_within(p, 2));
    int64_t to_fill = min64(multiprocessors / job->row_count, job->length / SHORTEST_BUCKET);
    job->bucket_bits = (int)clamp64(ceil_log2(max64(to_fit, to_fill)), 1, MODE_MAX_BUCKET_BITS);
    int64_t bucket = job->length >> job->bucket_bits;
    job->bucket_slots = (int)min64(round_up(SLOTS_PER_KEY * bucket, 4), most_slots);
    /* 16-bit keys are too few to overflow a bucket's table. */
    if (SLOTS_PER_KEY * bucket > most_slots && p->element_bytes > 2) {
        job->piece_bits = (int)min64(ceil_log2(ceil_div(SLOTS_PER_KEY * bucket, most_slots)),
                                     MODE_MAX_PIECE_BITS);
        job->piece_keys = round_up((bucket + bucket / 4) >> job->piece_bits, MODE_CHUNK_BYTES);
    }

    int64_t shared = (int64_t)job->bucket_slots * slot_bytes(p);
    int64_t resident = multiprocessors * (p->device->shared_per_block / (shared + SHARED_OVERHEAD));
    int64_t blocks = min64(job->row_count << job->bucket_bits,
                           job->piece_bits ? min64(resident, MAX_BUCKET_BLOCKS) : resident);
    int64_t threads = threads_for_table(p, job->bucket_slots / 2 + 1);
    /* Two loads for each thread cover an average run. */
    int64_t run_loads =
        ((int64_t)job->tile_keys * p->element_bytes >> job->bucket_bits) / MODE_CHUNK_BYTES;
    job->team_bits = ceil_log2(min64(run_loads / 2, threads));
    add_step(p, "mode/buckets.cu", "mode_buckets", blocks, threads)->shape.shared = shared;
    p->plan->workspace.bytes[MODE_SCRATCH] = (blocks * job->piece_keys * p->element_bytes)
                                             << job->piece_bits;
}

static void plan_partition(const planner *p) {
    mode_job *job = p->job;
    int64_t resident = (int64_t)p->device->multiprocessors * 2, rows = job->row_count;
    job->slots = slots_within(p, 2);
    /* A split row has a table in global memory, which must not outweigh the row. */
    if (job->length * p->element_bytes >= (int64_t)2 * job->slots * slot_bytes(p))
        split_rows(p, rows, resident, HASH_SEGMENT);
    add_hash_step(p, HASH_THREADS, true);

    job->tile_keys = (int)min64(TILE_BYTES / p->element_bytes, MAX_TILE_KEYS);
    job->tiles = ceil_div(job->length, job->tile_keys);
    job->pitch = round_up(job->length, MODE_CHUNK_BYTES);
    lt_step *step = add_reading_step(p, "mode/partition.cu", "mode_partition",
                                     min64(rows * job->tiles, resident), MODE_PARTITION_THREADS);
    step_define_number(step, "TILE_KEYS", job->tile_keys);
    step->shape.shared = (int64_t)job->tile_keys * p->element_bytes;
    plan_buckets(p);

    int64_t buckets = (int64_t)1 << job->bucket_bits, *bytes = p->plan->workspace.bytes;
    bytes[MODE_STATES] = rows * (int64_t)sizeof(mode_row_state);
    bytes[MODE_OVERFLOW_COUNT] = sizeof(unsigned);
    bytes[MODE_ROW_TABLES] = job->splits > 1 ? rows * job->slots * slot_bytes(p) : 0;
    bytes[MODE_HEAVY_KEYS] = bytes[MODE_WINNERS] = rows * buckets * MODE_CANDIDATE_BYTES;
    bytes[MODE_KEYS] = rows * job->pitch * p->element_bytes;
    bytes[MODE_STARTS] = rows * job->tiles * (buckets + 1) * (int64_t)sizeof(uint16_t);
    p->plan->method = MODE_PARTITION;
}

static mode_job describe_rows(const mode_problem *problem) {
    int axis = problem->axis;
    lt_tensor rows[] = {tensor_without(&problem->x, axis), tensor_without(&problem->mask, axis)};
    layout_merge(rows, COUNT_OF(rows));
    return (mode_job){.rows = layout_map(rows, COUNT_OF(rows)),
                      .row_count = lt_numel(rows),
                      .length = problem->x.dims.size[axis],
                      .x_step = problem->x.stride[axis],
                      .mask_step = problem->mask.stride[axis],
                      .splits = 1,
                      .segment = problem->x.dims.size[axis]};
}

void plan_mode(const lt_device *device, const mode_problem *problem, mode_plan *plan) {
    *plan = (mode_plan){.job = describe_rows(problem), .workspace.zeroed_parts = MODE_HEAVY_KEYS};
    int64_t length = plan->job.length;
    plan->count_dtype = length > UINT32_MAX ? LT_INT64 : LT_INT32;
    planner p = {device,
                 problem,
                 plan,
                 &plan->job,
                 lt_dtype_size(problem->x.type),
                 lt_dtype_size(plan->count_dtype),
                 0};
    p.chunks = ceil_div(length * p.element_bytes, MODE_CHUNK_BYTES);
    if (plan->job.row_count == 0) return;

    if (length <= (p.element_bytes == 1 ? LONGEST_SORTED_BYTES : LONGEST_SORTED)) plan_sort(&p);
    else if (p.element_bytes > 1 && SLOTS_PER_KEY * length <= slots_within(&p, 1)) plan_hash(&p);
    else if (p.element_bytes > 1) plan_partition(&p);
    else if (length <= LONGEST_IN_BYTE_COUNTERS && threads_to_spare(&p) < WARP) plan_counters(&p);
    else plan_histogram(&p);
}
