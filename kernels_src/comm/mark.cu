// Counts in host memory, before and after each collective: the count is odd while one is waiting.
struct counter_address {
    volatile int *count;
};

extern "C" __global__ void comm_mark(counter_address counter) {
    *counter.count = *counter.count + 1u;
}
