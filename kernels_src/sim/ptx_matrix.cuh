// Twins of lib/ptx_matrix.cuh.
#pragma once

namespace lt::sim {

template <class T>
constexpr sim_format format = is_same<T, __half>          ? SIM_FLOAT16
                              : is_same<T, __nv_bfloat16> ? SIM_BFLOAT16
                                                          : SIM_TF32;

// Where a pair's half lies in its matrix, as 8 * row + column.
template <bool Transpose>
SIM_UNCHECKED int matrix_place(int lane, int half) {
    int row = lane / 4, column = lane % 4 * 2 + half;
    return Transpose ? 8 * column + row : 8 * row + column;
}

} // namespace lt::sim

namespace lt::ptx {

inline uint32_t round_to_tf32(float value) { return sim_round_to_tf32(__float_as_uint(value)); }

template <bool Transpose>
SIM_UNCHECKED void load_matrices(uint32_t *words, const void *row) {
    sim::require_alignment(row, 16, "ldmatrix");
    sim::access(row, 16, false);
    sim::from_lanes<uint4> rows("ldmatrix", all_lanes, *(const uint4 *)row);
    for (int i = 0, lane = sim::lane(); i < 8; i++)
        ((uint16_t *)words)[i] =
            ((uint16_t *)rows.value)[i / 2 * 64 + sim::matrix_place<Transpose>(lane, i % 2)];
}

template <bool Transpose>
SIM_UNCHECKED void store_matrices(void *row, const uint32_t *words) {
    sim::require_alignment(row, 16, "stmatrix");
    sim::from_lanes<uint4> held("stmatrix", all_lanes, {words[0], words[1], words[2], words[3]});
    sim::access(row, 16, true);
    for (int column = 0, lane = sim::lane(); column < 8; column++) {
        int place = Transpose ? 8 * column + lane % 8 : lane % 8 * 8 + column;
        ((uint16_t *)row)[column] = ((uint16_t *)&held.value[place / 2])[lane / 8 * 2 + place % 2];
    }
}

template <class T>
SIM_UNCHECKED void mma(float *sums, const uint32_t *a, const uint32_t *b) {
    sim::from_lanes<vec<uint32_t, 8>> all("mma", all_lanes,
                                          {a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]});
    sim::host().warp_mma(sums, (const unsigned (*)[2][4])all.value, sim::lane(), sim::format<T>);
}

} // namespace lt::ptx
