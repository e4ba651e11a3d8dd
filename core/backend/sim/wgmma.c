/* The tensor cores. Each thread works out its own accumulators from the operands' descriptors, as
 * the PTX ISA defines them, and shares no address arithmetic with kernels_src/lib. */
#include <math.h>
#include <string.h>

#include "backend/sim/run.h"
#include "runtime/dtype.h"

enum { STEP_BYTES = 32, MOST_DEPTH = 16, CHUNK = 16, CORE_LINES = 8 };

static float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float element_value(uint32_t bits, sim_format format) {
    if (format == SIM_TF32) return from_bits(bits & ~0x1fffu);
    if (format == SIM_BFLOAT16) return from_bits(bits << 16);
    bool special = (bits & 0x7c00) == 0x7c00;
    if (special) return (float)half_decode(bits, FLOAT16_FRACTION);
    return from_bits((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112f;
}

static int element_size(const sim_product *product) { return product->format == SIM_TF32 ? 4 : 2; }

static unsigned field(uint64_t descriptor, int first_bit) {
    return (descriptor >> first_bit & 0x3fff) << 4;
}

/* The K elements of a row of A (operand 0) or of a column of B (operand 1). */
static void read_shared(sim_run *run, const sim_product *product, int operand, unsigned index,
                        float *out) {
    uint64_t descriptor = product->descriptors[operand];
    unsigned width = descriptor >> 62 ? 256 >> (descriptor >> 62) : CHUNK;
    unsigned leading = field(descriptor, 16), stride = field(descriptor, 32);
    unsigned size = element_size(product), across = index * size;
    for (unsigned k = 0; k < STEP_BYTES / size; k++) {
        unsigned along = k * size, offset;
        if (!product->transposed[operand])
            offset = index / CORE_LINES * stride + index % CORE_LINES * width +
                     (width == CHUNK ? along / CHUNK * leading + along % CHUNK : along);
        else
            offset = across / width * (width == CHUNK ? stride : leading) + across % width +
                     k / CORE_LINES * (width == CHUNK ? leading : stride) + k % CORE_LINES * width;
        size_t address = sim_swizzle(field(descriptor, 0) + offset, width);
        if (address + size > run->function->dynamic_offset + run->shape->shared)
            sim_fault(run, "out of bounds: a wgmma descriptor reaches past the shared memory");
        const char *element = run->current->block->shared + address;
        out[k] = element_value(size == 2 ? *(const uint16_t *)element : *(const uint32_t *)element,
                               product->format);
    }
}

/* The thread's upper or lower row of A, from the words of the four lanes that share it. */
static void read_registers(const sim_product *product, int lower, float *out) {
    int in_word = 4 / element_size(product);
    for (int k = 0; k < 8 * in_word; k++) {
        uint32_t word = product->quad[k / in_word % 4][lower + k / in_word / 4 * 2];
        out[k] = element_value(word >> k % in_word * 16, product->format);
    }
}

static float toward_zero(double sum) {
    float nearest = (float)sum;
    return isfinite(nearest) && fabsf(nearest) > fabs(sum) ? nextafterf(nearest, 0) : nearest;
}

static void multiply(sim_run *run, const sim_task *task) {
    const sim_product *product = &task->product;
    int thread = run->current->number, lane = thread % WARP_LANES;
    if (product->registers &&
        memcmp(product->registers, product->quad[lane % 4], sizeof product->quad[0]) != 0)
        sim_fault(run, "a fragment changed or went out of scope while mma was reading it");
    float a[2][MOST_DEPTH], b[MOST_DEPTH];
    for (int lower = 0; lower < 2; lower++)
        if (product->registers) read_registers(product, lower, a[lower]);
        else read_shared(run, product, 0, thread / 32 % 4 * 16 + lane / 4 + 8 * lower, a[lower]);
    for (int j = 0; j < product->columns / 4; j++) {
        read_shared(run, product, 1, j / 2 * 8 + lane % 4 * 2 + j % 2, b);
        for (int lower = 0; lower < 2; lower++) {
            float *sum = &product->sums[j / 2 * 4 + lower * 2 + j % 2];
            double exact = product->accumulate ? *sum : 0;
            for (int k = 0; k < STEP_BYTES / element_size(product); k++)
                exact += (double)a[lower][k] * b[k];
            *sum = toward_zero(exact);
        }
    }
}

void sim_wgmma(sim_run *run, const sim_product *product) {
    if ((run->current->number | 127) >= run->block_threads)
        sim_fault(run, "wgmma needs a whole warpgroup: 128 threads from a multiple of 128");
    sim_defer(run, SIM_PRODUCTS, (sim_task){.perform = multiply, .product = *product});
}

void sim_warp_mma(float *sums, const unsigned (*words)[2][4], int lane, sim_format format) {
    for (int i = 0; i < 8; i++) {
        int rows[] = {lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2 + i % 2};
        double exact = sums[i];
        for (int k = 0; k < MOST_DEPTH; k++) {
            double term = 1;
            for (int operand = 0; operand < 2; operand++) {
                int row = rows[operand];
                unsigned word = words[row % 8 * 4 + k / 2 % 4][operand][row / 8 + k / 8 * 2];
                term *= element_value(word >> k % 2 * 16, format);
            }
            exact += term;
        }
        sums[i] = toward_zero(exact);
    }
}
