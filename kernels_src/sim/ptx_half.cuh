// Twins of lib/ptx_half.cuh, on the host's own conversions.
#pragma once

namespace lt::ptx {

template <bool Brain>
float widen(uint16_t bits) {
    return sim::host().widen(bits, Brain);
}

template <bool Brain>
uint16_t narrow(float value) {
    return sim::host().narrow(value, Brain);
}

template <bool Brain>
uint32_t narrow_pair(float low, float high) {
    return narrow<Brain>(low) | uint32_t(narrow<Brain>(high)) << 16;
}

template <bool Brain>
uint32_t fma_pair(uint32_t a, uint32_t b, uint32_t c) {
    uint32_t pair = 0;
    for (int shift = 0; shift < 32; shift += 16) {
        long double product = (long double)widen<Brain>(a >> shift) * widen<Brain>(b >> shift);
        pair |= uint32_t(sim::host().narrow(product + widen<Brain>(c >> shift), Brain)) << shift;
    }
    return pair;
}

} // namespace lt::ptx
