// A thread for each sequence turns the token sampled at each place into what the sequence emits.
#include "sampling/table.cuh"
#include <lunatile/ptx_sync.cuh>

extern "C" __global__ void sample_accept(int64_t *tokens, int32_t *accepted, int64_t *steps,
                                         bool *stops, int64_t step_stride, int64_t stop_stride,
                                         int sequences, const __grid_constant__ sample_job job) {
    int sequence = blockIdx.x * blockDim.x + threadIdx.x;
    lt::ptx::await_previous_launch();
    if (sequence >= sequences) return;
    tokens += int64_t(sequence) * job.places;
    int64_t step = steps[sequence * step_stride],
            limit = integer_at(job.settings[SAMPLE_MAX_LEN], sequence);
    bool stopped = stops[sequence * stop_stride] || step >= limit, agrees = true;
    int count = 0;
    for (int place = 0; place < job.places; place++) {
        int64_t proposed = place < job.drafts.length ? integer_at(job.drafts, sequence, place) : -1;
        if (proposed < -1 || proposed >= job.vocabulary) *job.error = DEVICE_ERROR_TOKEN;
        if (stopped || !agrees || tokens[place] < 0) {
            tokens[place] = -1, agrees = false;
            continue;
        }
        stopped = step + ++count >= limit;
        for (int i = 0; i < job.ends.length; i++)
            stopped |= tokens[place] == integer_at(job.ends, sequence, i);
        agrees = tokens[place] == proposed;
    }
    accepted[sequence] = count;
    steps[sequence * step_stride] = step + count;
    stops[sequence * stop_stride] = stopped;
}
