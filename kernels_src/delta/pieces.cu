// One block checks the sequences' offsets, cuts the long ones, and lists the pieces longest first,
// so that the last blocks to start are short. Bad offsets leave both tables without an entry.
#include "delta/job.h"
#include "tensor/device_error.h"

constexpr int BINS = 256;

// Eight bins for each doubling of the length, from the longest down.
__device__ __forceinline__ int bin_of(int length) {
    return BINS - 1 - (__float_as_int(length + 1.0f) - __float_as_int(1) >> 20);
}

extern "C" __global__ void __launch_bounds__(1024)
    delta_pieces(const OFFSET *offsets, int64_t stride, int sequences, int tokens, int cut_from,
                 int part_length, delta_piece *pieces, int piece_count, delta_piece *cuts,
                 int cut_count, const __grid_constant__ delta_job job) {
    __shared__ int places[BINS];
    for (int i = threadIdx.x; i < BINS; i += blockDim.x) places[i] = 0;
    for (int i = threadIdx.x; i < piece_count; i += blockDim.x) pieces[i] = {-1};
    for (int i = threadIdx.x; i < cut_count; i += blockDim.x) cuts[i] = {-1};
    bool bad = offsets && (offsets[0] != 0 || offsets[sequences * stride] != tokens);
    for (int i = threadIdx.x; offsets && i < sequences; i += blockDim.x)
        bad |= offsets[i * stride] > offsets[(i + 1) * stride];
    if (__syncthreads_or(bad)) {
        if (threadIdx.x == 0) *job.error = DEVICE_ERROR_OFFSETS;
        return;
    }
    for (int pass = 0; pass < 2; pass++) { // counts, then places
        for (int i = threadIdx.x; i < sequences; i += blockDim.x) {
            int begin = offsets ? offsets[i * stride] : 0;
            int length = (offsets ? offsets[(i + 1) * stride] : tokens) - begin;
            int parts = length < cut_from ? 1 : (length - 1) / part_length + 1;
            int place = atomicAdd(&places[bin_of(length / parts)], parts);
            // The same in every launch, as the backward pass looks up what the forward one saved.
            int cut = parts == 1 ? -1
                      : offsets  ? begin / part_length + begin / cut_from
                                 : i * parts;
            for (int part = 0, start = 0; pass && part < parts; part++) {
                bool last = part == parts - 1;
                int end = last ? length : int64_t(length) * (part + 1) / parts & -DELTA_SAVED_EVERY;
                delta_piece piece = {i, begin + start, end - start, cut + part, part == 0, last};
                pieces[place + part] = piece;
                if (parts > 1) cuts[piece.cut] = piece;
                start = end;
            }
        }
        if (pass) break;
        __syncthreads();
        int before = 0;
        for (int i = 0; i < threadIdx.x && threadIdx.x < BINS; i++) before += places[i];
        __syncthreads();
        if (threadIdx.x < BINS) places[threadIdx.x] = before;
        __syncthreads();
    }
}
