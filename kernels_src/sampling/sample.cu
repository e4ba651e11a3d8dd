// A cluster of blocks reads a row of logits once, and leaves a summary of each segment with its
// first block. That block goes on alone, and reads again only the segments that matter. For a large
// k, which would make them all matter, the one pass lists the tokens above an estimated cut-off.
#include "sampling/draw.cuh"
#include <lunatile/pipeline.cuh>

union setting {
    double real;
    int64_t integer;
};

// Fills in the row's summaries and its top. Only the first block returns true.
__device__ __forceinline__ bool survey(segmented_row &row, int rank, int blocks, bool with_sums) {
    summary *target = row.summaries();
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) lt::cluster_sync(), target = lt::in_block(target, 0);
#endif
    row.summarise(target, rank, blocks, with_sums);
    lt::ptx::admit_next_launch();
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) lt::cluster_sync();
#endif
    if (rank > 0) return false;
    __syncthreads();
    float top = -INFINITY;
    for (int segment = threadIdx.x; segment < row.count; segment += THREADS)
        top = fmaxf(top, row.summaries()[segment].largest);
    row.top = value_of(highest(key_of(top, 0)));
    return true;
}

__device__ __forceinline__ segmented_row row_at(const LOGIT *logits, const sample_job &job,
                                                int64_t sequence, int place) {
    logits += sequence * job.logits.sequence + place * job.logits.place;
    return {{logits, nullptr, {}, job.vocabulary},
            job.segments,
            job.runs_each,
            job.list_capacity,
            1.44269504f};
}

// Blocks keep step, so memory would idle while they all finish their rows and start the next.
__device__ __forceinline__ void prefetch_successor(const LOGIT *logits, const sample_job &job) {
    constexpr int PIECE = 4096, PIECES = THREADS / 32; // more were slower on rows of 600 KB
    unsigned index = blockIdx.x + job.rows_at_once, offset = threadIdx.x * PIECE;
    if (threadIdx.x >= PIECES || index >= gridDim.x || job.cluster > 1) return;
    const LOGIT *row = row_at(logits, job, index / job.places, index % job.places).row.logits;
    if (offset + PIECE <= job.vocabulary * sizeof(LOGIT))
        lt::ptx::prefetch((const char *)(uintptr_t(row) & ~15ul) + offset, PIECE);
}

// Says whether they are valid.
__device__ __forceinline__ bool read_settings(setting (&settings)[SAMPLE_SETTINGS],
                                              const sample_job &job, int64_t sequence) {
    bool valid = true;
    if (int i = threadIdx.x; i < SAMPLE_SETTINGS) {
        if (i < SAMPLE_TOP_K) settings[i].real = real_at(job.settings[i], sequence);
        else settings[i].integer = integer_at(job.settings[i], sequence);
        valid =
            sample_setting_is_valid(i, i < SAMPLE_TOP_K ? settings[i].real : settings[i].integer);
        if (!valid) *job.error = DEVICE_ERROR_SETTING;
    }
    return __syncthreads_and(valid);
}

// The first thread gets the token. The list has `size` keys, all from `listed` up; or -1.
template <class Prefetch>
__device__ __forceinline__ int draw(const segmented_row &row, const setting *settings, int k,
                                    int size, key_type listed, bool has_sums, draft proposed,
                                    const randomness &random, Prefetch prefetch) {
    double top_p = settings[SAMPLE_TOP_P].real;
    key_range kept = {size < 0 ? LOWEST_KEY : listed, key_of(row.top, 0)};
    if (settings[SAMPLE_MIN_P].real > 0) {
        double exact =
            row.top + settings[SAMPLE_TEMPERATURE].real * log(settings[SAMPLE_MIN_P].real);
        float least = exact;
        kept.least = max(kept.least, key_of(least, LAST_ID) + (least < exact ? LAST_ID + 1 : 0));
    }
    if (size < 0 && k < row.row.size) size = list_top(row, k, kept), listed = kept.least;
    prefetch();
    bool shortens = !CHECKS_DRAFTS && k <= SAMPLE_SHORT_LIST;
    if (size > (shortens ? SAMPLE_SHORT_LIST : k))
        kept.least = kth_listed(size, k, kept, shortens ? SAMPLE_SHORT_LIST - k + 1 : 1);
    if (!CHECKS_DRAFTS && size >= 0 && (shortens || size <= SAMPLE_SHORT_LIST)) {
        if (kept.least > listed) size = keep_listed(size, kept.least);
        return draw_from_short_list(row, size, k, top_p, random);
    }
    if (size >= 0) return draw_by_selection(row, listed_keys{size}, kept, top_p, proposed, random);
    // Rejection would give another token than a list, so it must not depend on the tables' size.
    if (CHECKS_DRAFTS || (PENALISED && k < min(row.row.size, SAMPLE_LONGEST_LIST + 1)))
        return draw_by_selection(row, row_keys{row}, kept, top_p, proposed, random);
    if (!has_sums) row.restrict_sums(kept.least);
    return draw_by_rejection(row, kept.least, top_p, random);
}

#if !REPORTS
extern "C" __global__ void __launch_bounds__(THREADS, SAMPLE_RESIDENT_THREADS / THREADS)
    sample(const LOGIT *logits, const uint32_t *allowed, const PROBABILITY *probabilities,
           const uint64_t *nonce, uint32_t *histories, int64_t *tokens,
           const __grid_constant__ sample_job job) {
    __shared__ setting settings[SAMPLE_SETTINGS];
    unsigned index = blockIdx.x / job.cluster, sequence = index / job.places,
             place = index % job.places;
    if (integer_at(job.stopped, sequence)) return;
    if (!read_settings(settings, job, sequence)) {
        if (threadIdx.x == 0) tokens[index] = -1;
        return;
    }
    segmented_row row = row_at(logits, job, sequence, place);
    double temperature = settings[SAMPLE_TEMPERATURE].real;
    row.rate = fminf(fmaxf(row.rate / float(temperature), 0x1p-126f), 0x1p127f);
    int k = temperature == 0 ? 1 : min(settings[SAMPLE_TOP_K].integer, int64_t(job.vocabulary));
    if (k == 0) k = job.vocabulary;
    if (MASKED)
        row.row.allowed = allowed + sequence * job.allowed.sequence + place * job.allowed.place;
    if (PENALISED) {
        uint32_t *seen = histories ? histories + index * (job.seen_words + 2ll * job.count_slots)
                                   : row.spare_memory();
        row.row.penalised = {seen,
                             seen + job.seen_words,
                             job.count_slots - 1,
                             float(settings[SAMPLE_REPETITION].real),
                             float(settings[SAMPLE_FREQUENCY].real),
                             float(settings[SAMPLE_PRESENCE].real)};
        row.row.penalised.fill(job, sequence, place);
    }

    bool with_sums = !CHECKS_DRAFTS && k == job.vocabulary && settings[SAMPLE_MIN_P].real == 0;
    int rank = blockIdx.x % job.cluster, blocks = job.cluster, size = -1;
    key_type listed = LOWEST_KEY;
    if (int probe = probe_rank(row, k)) {
        listed = estimated_cut_off(row.row, probe);
        size = gather_together(row, listed, rank, blocks);
        if (rank > 0) return;
        if (size > job.list_capacity || (size < k && listed > LOWEST_KEY)) size = -1, blocks = 1;
        key_type most = key_of(-INFINITY, 0);
        for (int i = threadIdx.x; i < size; i += THREADS) most = max(most, list[i]);
        row.top = value_of(highest(most));
    }
    if (size < 0 && !survey(row, rank, blocks, with_sums)) return;
    randomness random = {settings[SAMPLE_SEED].integer ^ (nonce ? *nonce : 0),
                         uint64_t(settings[SAMPLE_POSITION].integer) + place,
                         job.seed_by_row ? sequence + 1 : 0};
    draft proposed = {-1};
    if (CHECKS_DRAFTS && place < job.drafts.length)
        if (int64_t token = integer_at(job.drafts, sequence, place);
            token >= 0 && token < job.vocabulary)
            proposed = {int(token),
                        probabilities + sequence * job.probs.sequence + place * job.probs.place};
    int token = row.top > -INFINITY ? draw(row, settings, k, size, listed, with_sums, proposed,
                                           random, [&] { prefetch_successor(logits, job); })
                                    : -1;
    if (threadIdx.x == 0) tokens[index] = token;
}
#else
// Log-probabilities of the raw logits. Where there is no token, its id is -1 and its value -inf.
extern "C" __global__ void __launch_bounds__(THREADS, SAMPLE_RESIDENT_THREADS / THREADS)
    sample_report(const LOGIT *logits, const int64_t *tokens, float *logprob, int64_t *top_ids,
                  float *top_logprobs, const __grid_constant__ sample_job job) {
    unsigned index = blockIdx.x / job.cluster;
    segmented_row row = row_at(logits, job, index / job.places, index % job.places);
    if (!survey(row, blockIdx.x % job.cluster, job.cluster, true)) return;
    float log_total = row.top > -INFINITY ? logf(row.total_weight(LOWEST_KEY) / TOP_WEIGHT) : 0;
    auto logprob_of = [&](float x) {
        return x > -INFINITY ? fminf(x - row.top, 0) - log_total : x;
    };
    if (threadIdx.x == 0)
        logprob[index] = tokens[index] < 0 ? -INFINITY : logprob_of(row.row.at(tokens[index]));

    int count = job.top_count, size = 0;
    top_ids += int64_t(index) * count, top_logprobs += int64_t(index) * count;
    if (count > 0 && row.top > -INFINITY) {
        key_range kept = {LOWEST_KEY, key_of(row.top, 0)};
        size = list_top(row, count, kept);
        if (size > SAMPLE_SHORT_LIST) size = keep_listed(size, kth_listed(size, count, kept));
        if (ranked_key mine = rank_short_list(row, size); mine.present && mine.rank < count)
            top_ids[mine.rank] = id_of(mine.key),
            top_logprobs[mine.rank] = logprob_of(value_of(mine.key));
    }
    if (int i = size + threadIdx.x; i < count) top_ids[i] = -1, top_logprobs[i] = -INFINITY;
}
#endif
