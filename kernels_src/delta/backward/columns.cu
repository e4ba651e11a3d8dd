// The portable backward pass, for all that a few columns of the state decide alone: it carries
// their gradient R from the last token to the first. It writes the gradients of v and of the
// initial state, and for rows.cu what each token pulls from R: b'R for DPLR, and otherwise k'R.
#include "delta/share.cuh"

__device__ __forceinline__ four times(four x, float factor) {
    return {x[0] * factor, x[1] * factor, x[2] * factor, x[3] * factor};
}

extern "C" __global__ void __launch_bounds__(DELTA_TOKEN_THREADS)
    delta_backward_columns(DELTA_PARAMETERS, const IN *d_o, const float *d_final, IN *d_v,
                           float *d_initial, float *pulls, float2 *inverse_norms,
                           const __grid_constant__ delta_job job) {
    share_task mine(pieces, job);
    const delta_piece &piece = mine.piece;
    if (piece.sequence < 0) return;
    state_share gradient = mine.load(d_final, job.final);
    d_o = d_output_of(d_o, job, piece, mine.head) + mine.column;
#pragma unroll 1
    for (int t = piece.length - 1; t >= 0; t--) {
        int64_t row = first_row(job, piece, mine.head) + int64_t(t) * job.heads;
        token_inputs in = token_inputs{q, k, v, a, b, gate, beta}.at(
            job, job.packed ? 0 : piece.sequence, piece.begin + t, mine.head);
        float2 norms;
        four d_out = load_four<VALUE_ALIGN>(d_o + t * job.d_o.token, mine.columns);
        gradient.write(load_key(in.q, &norms.x), times(d_out, job.scale));
        rows key = load_key(in.k, &norms.y);
        four by_key = gradient.read(key), pulled = DPLR ? gradient.read(load_key(in.b)) : by_key;
        float strength = DPLR ? 1 : float(*in.beta);
        if (!DPLR) gradient.write(key, times(pulled, -strength));
        gradient.decay(in.gate);
        if (DPLR) gradient.write(load_key(in.a), pulled);
        mine.write(d_v, row, by_key, strength), mine.write(pulls, row, pulled);
        if (L2NORM && mine.column == 0 && threadIdx.x == 0) inverse_norms[row] = norms;
    }
    int64_t matrix = int64_t(piece.sequence) * job.heads + mine.head;
    if (d_initial) mine.store(d_initial + matrix * KEYS * VALUES, gradient);
}
