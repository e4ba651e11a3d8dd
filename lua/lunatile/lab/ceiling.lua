-- The hardware's ceilings.

local check = require "lunatile.check"
local own_kernel = require("lunatile.kernel").untracked

---@class lunatile
local lt = require "lunatile.public"

local READ = [[
extern "C" __global__ void read(const uint4* x, unsigned* out) {
  x += blockIdx.x * size_t(4 * blockDim.x) + threadIdx.x;
  unsigned bits = 0;
  for (int i = 0; i < 4; i++) {
    uint4 v = __ldg(x + i * blockDim.x);
    bits ^= v.x ^ v.y ^ v.z ^ v.w;
  }
  if (bits == 12345) *out = bits;
}]]

local FMA = [[
extern "C" __global__ void multiply(T* out, int rounds) {
  T sums[16], total = 0, factor = out[0];
  for (int i = 0; i < 16; i++) sums[i] = threadIdx.x + i;
#pragma unroll 8
  for (int round = 0; round < rounds; round++)
    for (int i = 0; i < 16; i++) sums[i] = sums[i] * factor + T(0.5);
  for (int i = 0; i < 16; i++) total += sums[i];
  if (total == -1) *out = total;
}]]

local WGMMA = [[
#include <lunatile/wgmma.cuh>
extern "C" __global__ void __launch_bounds__(256) multiply(float* out, int rounds) {
  __shared__ lt::tile<__nv_bfloat16, 64, 64> a;
  __shared__ lt::tile<__nv_bfloat16, 64, 256> b;
  lt::accumulator<256> sums = {};
  for (int round = 0; round < rounds; round++) {
    lt::mma(sums, a, b);
    lt::mma_wait(sums);
  }
  if (sums[0] == -1) *out = sums[0];
}]]

local function rate(work, fn)
  return work / lt.bench(fn, { seconds = 0.02, warm = false, wall = false }).median_us
end

local function multiplying(source, dtype, rounds, flops_per_round)
  local out, grid = lt.zeros({ 1 }, dtype), 8 * lt.device().multiprocessors
  local defines = source == FMA and { T = dtype == "float32" and "float" or "double" } or nil
  local kernel = own_kernel(source, "multiply", { defines = defines })
  return rate(grid * rounds * flops_per_round / 1e6, function()
    kernel({ grid = grid, block = 256 }, out, rounds)
  end)
end

local probes = {}

function probes.memory()
  local bytes = math.min(2 ^ 31, 2 ^ math.floor(math.log(lt.device().total_memory / 8, 2)))
  local x, out = lt.randint(0, 2 ^ 31, { bytes / 4 }, "int32"), lt.empty({ 1 }, "int32")
  local read = own_kernel(READ, "read")
  local gb_per_s = rate(bytes / 1e3, function()
    read({ grid = bytes / (64 * 512), block = 512 }, x, out)
  end)
  x:free()
  return gb_per_s
end

for _, dtype in ipairs { "float32", "float64" } do
  probes[dtype] = function()
    return multiplying(FMA, dtype, 4096, 256 * 16 * 2)
  end
end

function probes.tensor()
  return lt.device().capability == 90 and multiplying(WGMMA, "float32", 128, 4 * 64 * 64 * 256)
end

local measured = {}

---The best rate of a kernel that does nothing else: GB/s read from memory, or TFLOP/s of FMAs or of
---Hopper's tensor cores in bfloat16. It is measured once, and is nil without such a unit.
---@param unit "memory"|"float32"|"float64"|"tensor"
---@return number?
function lt.ceiling(unit)
  local probe = check.choice("lt.ceiling", "unit", unit, probes)
  if measured[unit] == nil then
    measured[unit] = lt.device().kind == "cuda" and probe()
  end
  return measured[unit] or nil
end
