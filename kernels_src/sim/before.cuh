// What NVRTC has built in, for the host compiler.
#pragma once

#define LT_SIMULATOR
#define __CUDACC__
#define __CUDACC_RTC__

#include "sim/collectives.cuh"

extern "C" {
__attribute__((aligned(1024))) thread_local char zzz_dynamic_shared[SIM_SHARED_BYTES];
}

#define asm _Pragma("GCC error \"the simulator cannot run inline PTX\"") __asm__

namespace lt::sim {

template <class Kernel, class... Ready>
void unpack(Kernel kernel, void (*)(), void **, Ready... ready) {
    kernel(ready...);
}

template <class Kernel, class Next, class... Rest, class... Ready>
SIM_UNCHECKED void unpack(Kernel kernel, void (*)(Next, Rest...), void **arguments,
                          Ready... ready) {
    unpack(kernel, (void (*)(Rest...))0, arguments + 1, ready..., *(Next *)*arguments);
}

__attribute__((patchable_function_entry(1))) inline void starts_with_no_op() {}

SIM_UNCHECKED inline int count_no_ops(const void *code) {
#ifdef __x86_64__
    using instruction = char;
#else
    using instruction = int;
#endif
    int count = 0;
    while (((const instruction *)code)[count] == *(const instruction *)starts_with_no_op) count++;
    return count;
}

template <auto Kernel>
struct entry {
    static void call(void **arguments) { unpack(Kernel, Kernel, arguments); }
    static char *dynamic_shared() { return zzz_dynamic_shared; }
    static int launch_bound() { return count_no_ops((const void *)Kernel); }
    static constexpr sim_module module = {call, dynamic_shared, launch_bound};
};

} // namespace lt::sim
