// Twins of lib/ptx_wgmma.cuh. The simulator decodes the descriptors and multiplies at the wait.
#pragma once

namespace lt::ptx {

inline void wgmma_fence() { __syncwarp(); }
inline void wgmma_commit() { SIM_CALL(commit, SIM_PRODUCTS); }
inline void pin(float &) {}

template <int Pending>
void wgmma_wait() {
    SIM_CALL(drain, SIM_PRODUCTS, Pending);
    __syncwarp();
}

template <class T, bool TransposeA, bool TransposeB, int Count, class A>
SIM_UNCHECKED void wgmma(float (&d)[Count], A a, uint64_t b, bool accumulate) {
    sim_product product = {d,     2 * Count, sim::format<T>, accumulate, {TransposeA, TransposeB},
                           {0, b}};
    if constexpr (is_same<A, uint64_t>) {
        product.descriptors[0] = a;
    } else {
        product.registers = a;
        sim::from_lanes<vec<uint32_t, 4>> all("wgmma", all_lanes, {a[0], a[1], a[2], a[3]});
        __builtin_memcpy(product.quad, &all.value[sim::lane() / 4 * 4], sizeof product.quad);
    }
    SIM_CALL(wgmma, &product);
}

} // namespace lt::ptx
