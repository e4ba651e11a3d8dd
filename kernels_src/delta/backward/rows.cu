// The portable backward pass, for the gradients that sum over the state's columns. Once it is known
// what each token recalls and pulls, the rows of the state S and of its gradient R are independent.
// LANES lanes take one row, four columns each. They run it forward, keeping it every SEGMENT
// tokens, and then go back a segment at a time, with that segment's values of S in shared memory.
#include "delta/backward/gradients.cuh"
#include <lunatile/reduce.cuh>

constexpr int SEGMENT = DELTA_SAVED_EVERY, ROWS_EACH = DELTA_ROW_THREADS / LANES;
constexpr int SLICES = (VALUES + 4 * LANES - 1) / (4 * LANES),
              ROW_BLOCKS = (KEYS + ROWS_EACH - 1) / ROWS_EACH;

__device__ __forceinline__ four mixed(float weight, const four &x, float other = 0,
                                      const four &y = {}) {
    four sum;
#pragma unroll
    for (int j = 0; j < 4; j++) sum[j] = weight * x[j] + other * y[j];
    return sum;
}

__device__ __forceinline__ float dot(const four &x, const four &y) {
    return x[0] * y[0] + x[1] * y[1] + x[2] * y[2] + x[3] * y[3];
}

__device__ __forceinline__ float across_row(float part) {
    return lt::warp_reduce(part, [](float x, float y) { return x + y; }, LANES);
}

// A token, as one lane of one row sees it.
struct token {
    int64_t place;
    float q, k, a, b, decay, beta;
    four v, recalled;

    __device__ __forceinline__ four after(const four &before) const {
        if (!DPLR) return mixed(decay, before, beta * k, recalled);
        return mixed(1, mixed(decay, before, b, recalled), k, v);
    }
};

struct row_task {
    const delta_job &job;
    token_inputs inputs; // at the first token
    const float *recalls;
    const float2 *inverse_norms;
    int64_t first;
    int row, column;

    __device__ __forceinline__ four columns_of(const float *values, int64_t place) const {
        return load_four<own_alignment<float>(VALUES)>(values + place * VALUES + column,
                                                       VALUES - column);
    }

    __device__ __forceinline__ token at(int t) const {
        token_inputs in = inputs.at(job, 0, t, 0);
        int64_t place = first + int64_t(t) * job.heads;
        float2 norms = L2NORM ? inverse_norms[place] : make_float2(1, 1);
        token x = {place, float(in.q[row]) * norms.x, float(in.k[row]) * norms.y};
        x.decay = in.gate ? expf(float(in.gate[PER_CHANNEL ? row : 0])) : 1;
        x.recalled = columns_of(recalls, place);
        if (!DPLR) return x.beta = float(*in.beta), x;
        x.a = float(in.a[row]), x.b = float(in.b[row]);
        x.v = load_four<VALUE_ALIGN>(in.v + column, VALUES - column);
        return x;
    }
};

// Takes R from after the token to before it. `d_out` is scaled.
__device__ __forceinline__ void step_back(four &gradient, const four &before, const token &x,
                                          const four &d_out, const four &pulled,
                                          const key_gradients &out, int64_t place, bool writes) {
    auto write = [&](auto *target, float part) {
        float sum = across_row(part);
        if (writes && target) target[place] = sum;
    };
    gradient = mixed(1, gradient, x.q, d_out);
    write(out.q, dot(x.after(before), d_out));
    float of_recalled = dot(gradient, x.recalled), of_pulled = dot(before, pulled);
    if (DPLR) {
        write(out.k, dot(gradient, x.v)), write(out.a, of_pulled), write(out.b, of_recalled);
    } else {
        write(out.k, x.beta * (of_recalled - x.decay * of_pulled)),
            write(out.beta, x.k * of_recalled);
        gradient = mixed(1, gradient, -x.beta * x.k, pulled);
    }
    write(out.gate, x.decay * dot(gradient, before));
    gradient = DPLR ? mixed(x.decay, gradient, x.a, pulled) : mixed(x.decay, gradient);
}

// The gradients of beta and of a token's one gate come out in a part for each row.
extern "C" __global__ void __launch_bounds__(DELTA_ROW_THREADS)
    delta_backward_rows(DELTA_PARAMETERS, const IN *d_o, const float *d_final, GRADIENT_PARAMETERS,
                        const float *recalls, const float *pulls, const float2 *inverse_norms,
                        float *kept, const __grid_constant__ delta_job job) {
    __shared__ __align__(16) four befores[SEGMENT][DELTA_ROW_THREADS];
    int block = blockIdx.x % (ROW_BLOCKS * SLICES), task = blockIdx.x / (ROW_BLOCKS * SLICES);
    int head = task % job.heads, slice = block / ROW_BLOCKS;
    delta_piece piece = find_piece(pieces, job, task / job.heads);
    if (piece.sequence < 0 || piece.length == 0) return;
    int wanted = block % ROW_BLOCKS * ROWS_EACH + threadIdx.x / LANES, row = min(wanted, KEYS - 1);
    int column = 4 * (slice * LANES + threadIdx.x % LANES),
        present = wanted < KEYS ? VALUES - column : 0;
    token_inputs inputs = {q, k, v, a, b, gate, beta};
    row_task mine = {job,
                     inputs.at(job, job.packed ? 0 : piece.sequence, piece.begin, head),
                     recalls,
                     inverse_norms,
                     first_row(job, piece, head),
                     row,
                     column};
    auto row_in = [&](const float *matrix) {
        return matrix ? load_four<4>(matrix + row * VALUES + column, present) : four{};
    };
    auto kept_at = [&](int t) {
        return kept +
               (first_saved(job, piece, head) + int64_t(t / SEGMENT) * job.heads) * KEYS * VALUES;
    };

    int last = (piece.length - 1) / SEGMENT * SEGMENT;
    four state = row_in(state_of(initial, job.initial, piece.sequence, head));
    for (int start = 0; start < last; start += SEGMENT) {
        lt::store<own_alignment<float>(VALUES)>(kept_at(start) + row * VALUES + column, state,
                                                present);
#pragma unroll 4
        for (int t = start; t < start + SEGMENT; t++) state = mine.at(t).after(state);
    }

    four gradient = row_in(state_of(d_final, job.final, piece.sequence, head));
    d_o = d_output_of(d_o, job, piece, head) + column;
    for (int start = last; start >= 0; start -= SEGMENT) {
        int count = min(piece.length - start, SEGMENT);
        if (start < last) state = row_in(kept_at(start));
#pragma unroll 4
        for (int i = 0; i < count; i++)
            befores[i][threadIdx.x] = state, state = mine.at(start + i).after(state);
#pragma unroll 4
        for (int i = count - 1; i >= 0; i--) {
            token x = mine.at(start + i);
            four d_out = load_four<VALUE_ALIGN>(d_o + (start + i) * job.d_o.token, VALUES - column);
            step_back(gradient, befores[i][threadIdx.x], x, mixed(job.scale, d_out),
                      mine.columns_of(pulls, x.place), {d_q, d_k, d_a, d_b, d_gate, d_beta},
                      (x.place * SLICES + slice) * KEYS + row,
                      wanted < KEYS && threadIdx.x % LANES == 0);
        }
    }
}
