// Hopper's ways to wait: mbarriers, a ring of stages between producers and consumers, and clusters.
#pragma once

#include <lunatile/ptx_sync.cuh>

namespace lt {

// A template, so that a static_assert on it fails only where it is used.
template <class>
constexpr bool is_hopper = __CUDA_ARCH__ == 900;

using ptx::barrier_arrive, ptx::barrier_sync, ptx::elect;
using ptx::claim_registers, ptx::release_registers;
using ptx::cluster_rank, ptx::cluster_size, ptx::cluster_sync;

// The same shared variable in another block of the cluster, which must be running.
template <class T>
__device__ __forceinline__ T *in_block(T *pointer, int rank) {
    return (T *)ptx::in_block((void *)pointer, rank);
}

// Lives in shared memory. A phase ends when all its arrivals, and the bytes they expect, have come.
struct mbarrier {
    uint64_t state;

    // By one thread, and then the block or the cluster synchronises.
    __device__ __forceinline__ void init(int arrivals) {
        ptx::mbarrier_init(&state, arrivals);
        ptx::mbarrier_publish();
    }
    __device__ __forceinline__ void arrive() { ptx::mbarrier_arrive(&state); }
    __device__ __forceinline__ void arrive_in(int rank) { ptx::mbarrier_arrive_in(&state, rank); }
    __device__ __forceinline__ void arrive_expecting(int bytes) {
        ptx::mbarrier_expect(&state, bytes);
    }
    // Phases count from 0. Only the current one and the one before it can be waited for.
    __device__ __forceinline__ void wait(int phase) { ptx::mbarrier_wait(&state, phase & 1); }
};

// A ring of stages in shared memory. One thread fills each stage by TMA, and whole warps use it.
// With `Blocks` above 1, a stage is free only when the consumers of that whole cluster release it.
template <class Stage, int Stages, int Blocks = 1>
struct pipeline {
    static_assert(is_hopper<Stage>, "a pipeline needs Hopper: compile for sm_90a");
    Stage stages[Stages];
    mbarrier full[Stages], empty[Stages];

    // A thread's place in the ring.
    struct cursor {
        int index = 0, lap = 0;
        // By at most a lap.
        __device__ __forceinline__ void operator+=(int stages) {
            if ((index += stages) >= Stages) index -= Stages, lap ^= 1;
        }
        __device__ __forceinline__ void operator++() { *this += 1; }
    };

    // Every thread of the block, and of the cluster, calls it.
    __device__ __forceinline__ void init(int consumer_warps, int producers = 1) {
        if (threadIdx.x < Stages) {
            ptx::mbarrier_init(&full[threadIdx.x].state, producers);
            empty[threadIdx.x].init(consumer_warps * Blocks);
        }
        if constexpr (Blocks > 1) cluster_sync();
        else __syncthreads();
    }

    __device__ __forceinline__ Stage &acquire(cursor at) {
        empty[at.index].wait(at.lap ^ 1);
        return stages[at.index];
    }

    // Waits until the stage is free, and calls load(stage, barrier) to start copying `bytes` to it.
    template <class Load>
    __device__ __forceinline__ void produce(cursor &at, Load load, int bytes = sizeof(Stage)) {
        Stage &stage = acquire(at);
        full[at.index].arrive_expecting(bytes);
        load(stage, full[at.index]);
        ++at;
    }

    // The producer's last call in a cluster, where a block must outlive the releases sent to it.
    __device__ __forceinline__ void drain(cursor at) {
        for (int i = 0; i < Stages; i++, ++at) acquire(at);
    }

    __device__ __forceinline__ Stage &wait(cursor at) {
        full[at.index].wait(at.lap);
        return stages[at.index];
    }

    // The whole warp calls it, when it has no more use for the stage.
    __device__ __forceinline__ void release(cursor at) {
        __syncwarp();
        if (threadIdx.x % 32 >= Blocks) return;
        if constexpr (Blocks > 1) empty[at.index].arrive_in(threadIdx.x % 32);
        else empty[at.index].arrive();
    }
};

// The same ring, where a whole warp fills each stage by its own writes, between acquire and commit.
// Every lane arrives for itself, which is the only ordering of its accesses that racecheck follows.
template <class Stage, int Stages>
struct warp_pipeline : pipeline<Stage, Stages> {
    using cursor = typename pipeline<Stage, Stages>::cursor;

    __device__ __forceinline__ void init(int consumer_warps) {
        pipeline<Stage, Stages>::init(32 * consumer_warps, 32);
    }
    __device__ __forceinline__ void commit(cursor at) {
        ptx::fence_async_shared();
        this->full[at.index].arrive();
    }
    __device__ __forceinline__ void release(cursor at) { this->empty[at.index].arrive(); }
};

} // namespace lt
