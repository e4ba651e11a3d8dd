// The delta rule a token at a time, in float32, on any GPU. If it SAVES, it writes what each token
// recalls in place of the output: a'S for DPLR, and otherwise v - k'S.
#include "delta/share.cuh"

extern "C" __global__ void __launch_bounds__(DELTA_TOKEN_THREADS)
    delta_tokens(DELTA_PARAMETERS, IN *o, float *final, float *recalls,
                 const __grid_constant__ delta_job job) {
    share_task mine(pieces, job);
    const delta_piece &piece = mine.piece;
    if (piece.sequence < 0) return;
    state_share state = mine.load(initial, job.initial);
    int64_t row = first_row(job, piece, mine.head);
    bool refused = false;
#pragma unroll 1
    for (int t = 0; t < piece.length; t++, row += job.heads) {
        token_inputs in = token_inputs{q, k, v, a, b, gate, beta}.at(
            job, job.packed ? 0 : piece.sequence, piece.begin + t, mine.head);
        four value = load_four<VALUE_ALIGN>(in.v + mine.column, mine.columns), recalled;
        if (DPLR) recalled = state.read(load_key(in.a));
        refused |= state.decay(in.gate);
        rows key = load_key(in.k);
        if (DPLR) {
            state.write(load_key(in.b), recalled);
        } else {
            recalled = state.read(key);
#pragma unroll
            for (int j = 0; j < 4; j++)
                recalled[j] = value[j] - recalled[j], value[j] = float(*in.beta) * recalled[j];
        }
        state.write(key, value);
        if (SAVES) mine.write(recalls, row, recalled);
        else mine.write(o, row, state.read(load_key(in.q)), job.scale);
    }
    if (__any_sync(lt::all_lanes, refused)) *job.error = DEVICE_ERROR_GATE;
    else if (!SAVES) mine.store(state_of(final, job.final, piece.sequence, mine.head), state);
}
