// Carries the state across the parts of a cut sequence. A part maps a state S to M S + N. This
// turns each part's N into the state that it starts from, and writes the sequence's last state. A
// block takes a few columns of one head, and a thread one row of those.
//
// In REVERSE it carries the state's gradient from the last part to the first, by M's transpose.
#include "delta/job.h"

constexpr int COLUMNS = DELTA_SCAN_COLUMNS, BLOCKS = (VALUES + COLUMNS - 1) / COLUMNS;

extern "C" __global__ void __launch_bounds__(DELTA_SCAN_THREADS)
    delta_scan(const delta_piece *cuts, const float *transitions, float *carried, int *horizons,
               float *final, const __grid_constant__ delta_job job) {
    static_assert(KEYS <= DELTA_SCAN_THREADS);
    __shared__ __align__(16) float shared[KEYS][COLUMNS];
    int first = blockIdx.x % BLOCKS * COLUMNS, head = blockIdx.x / BLOCKS % job.heads;
    int cut = blockIdx.x / BLOCKS / job.heads, row = threadIdx.x, sequence = cuts[cut].sequence;
    auto opens = [&](int at) { return REVERSE ? cuts[at].last : cuts[at].first; };
    if (sequence < 0 || !opens(cut)) return;
    int columns = row < KEYS ? min(VALUES - first, COLUMNS) : 0;
    float state[COLUMNS] = {};
    do {
        if (cuts[cut].refused) return;
        int64_t part = int64_t(cut) * job.heads + head;
        float *mine = carried + (part * KEYS + row) * VALUES + first;
        bool finite = true;
        __syncthreads();
#pragma unroll
        for (int i = 0; i < COLUMNS; i++) {
            float start = state[i];
            finite &= fabsf(start) < INFINITY || i >= columns;
            if (row < KEYS) shared[row][i] = start;
            if (i < columns) state[i] = mine[i], mine[i] = start;
        }
        // No decay makes a part forget an infinity or a NaN.
        if (!REVERSE && !finite) atomicMax(&horizons[part * KEY_SLICES], 1 << 30);
        __syncthreads();
        if (cuts[cut].first || opens(cut) || row >= KEYS) continue;
        const float *weights = transitions + part * KEYS * KEYS; // stored transposed
#pragma unroll 16
        for (int key = 0; key < KEYS; key++)
#pragma unroll
            for (int i = 0; i < COLUMNS; i++)
                state[i] += weights[REVERSE ? row * KEYS + key : key * KEYS + row] * shared[key][i];
    } while (REVERSE ? !cuts[cut--].first : !cuts[cut++].last);
    if (!final) return;
    final += sequence * job.final.batch + head * job.final.head + row * VALUES + first;
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        if (i < columns) final[i] = state[i];
}
