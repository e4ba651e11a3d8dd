-- A tour of lunatile: scripts/lunatile examples/tour.lua
-- Every result is checked. Without a GPU it runs on the simulator.

local lt = require "lunatile"
local testing = require "lunatile.testing"

local device = lt.device()
print(("Running on %s (%s)"):format(device.name, device.arch))

print "\n1. Your own kernel, compiled once for each alignment that it meets"

local scale = lt.kernel(
  [[
  #include <lunatile/vector.cuh>

  extern "C" __global__ void scale(float* x, float s, int n) {
    int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (i >= n) return;
    auto v = lt::load<4, LT_ALIGN(x)>(x + i, n - i);  // one, two or four loads
    for (int k = 0; k < 4; k++) v[k] *= s;
    lt::store<LT_ALIGN(x)>(x + i, v, n - i);
  }]],
  "scale"
)

for skipped = 0, 2 do
  local x = lt.randn({ 1000 + skipped }):narrow(1, 1 + skipped, 1000)
  local want = x * 3
  scale({ grid = 1, block = 256 }, x, 3, 1000)
  assert(testing.allclose(x, want))
  print(("   a view %d elements in has alignment %2d: right"):format(skipped, x:alignment()))
end
for _, variant in ipairs(scale:variants()) do
  local widest = variant.ptx:match "ld%.global%.(v%d)" or "scalar"
  local line = "   variant for alignment %2d: %d registers, %s loads"
  print(line:format(variant.alignments.x, variant.registers, widest))
end

print "\n2. Masked mode"

local x = lt.tensor({ { 7, 4, 9, 9, 4 }, { 1, 1, 1, 2, 2 } }, "int8")
local mask = lt.tensor({ { 1, 1, 1, 1, 1 }, { 1, 0, 0, 1, 1 } }, "bool")
local values, counts = lt.mode(x, { mask = mask })
assert(testing.allclose(values, { 4, 2 }))
assert(testing.allclose(counts, { 2, 2 }))
print(
  "   a tie gives the smallest, and the mask hides two 1s: " .. table.concat(values:totable(), ", ")
)

x = lt.randint(0, 9, { 16, 4096 }, "int8"):aligned(1)
mask = lt.randint(0, 2, x.shape, "bool")
values, counts = lt.mode(x, { mask = mask })
local want_values, want_counts = lt.reference.mode(x, { mask = mask })
assert(testing.allclose(values, want_values))
assert(testing.allclose(counts, want_counts))
print "   16 x 4096 at an odd address agrees with the reference. Its plan:"
print("   " .. tostring(lt.explain("mode", x, { mask = mask })):gsub("\n", "\n   "))

print "\n3. Matmul"

local a, b = lt.randn({ 96, 200 }, "bfloat16"), lt.randn({ 200, 72 }, "bfloat16")
local options = { bias = lt.randn({ 72 }, "bfloat16"), activation = "gelu" }
for _, left in ipairs { a, a:aligned(2) } do
  assert(testing.rms_close(lt.matmul(left, b, options), lt.reference.matmul(left, b, options)))
  local plan = lt.explain("matmul", left, b, options)
  local line = "   gelu(a b + bias) with a at alignment %2d: right, by %s in %d launches"
  print(line:format(plan.alignments.a, plan.method, #plan.kernels))
end

print "\n4. The gated delta rule on packed sequences"

local shape = { 1, 100, 2, 64 }
local tokens = {
  q = lt.randn(shape, "bfloat16"),
  k = lt.randn(shape, "bfloat16"),
  v = lt.randn(shape, "bfloat16"),
  g = lt.rand({ 1, 100, 2 }):log(),
  beta = lt.rand { 1, 100, 2 },
  l2norm = true,
  cu_seqlens = { 0, 37, 100 },
}
local rms = testing.rms_error(lt.delta.gated(tokens), (lt.reference.delta.gated(tokens)))
assert(rms < 0.005)
print(("   sequences of 37 and 63 tokens differ from the float64 recurrence by %.4f"):format(rms))

print "\n5. Sampling, and verifying drafts"

local logits, seeds = lt.randn { 1, 3, 5000 } * 3, lt.tensor({ 42 }, "int64")
local text = {}
for place = 1, 3 do
  local settings = { top_k = 50, top_p = 0.9, seed = seeds, position = place }
  text[place] = lt.sample(logits:select(2, place), settings):item()
  local kept = lt.reference.distribution(logits:select(2, place), settings)
  assert(kept:select(2, text[place] + 1):item() > 0)
end
local drafts = lt.tensor({ { text[1], (text[2] + 1) % 5000 } }, "int64")
local verdict = lt.verify(logits, drafts, { top_k = 50, top_p = 0.9, seed = seeds, position = 1 })
assert(testing.allclose(verdict.accept_tokens, { { text[1], text[2], -1 } }))
print(
  ("   sampled %d, %d, %d; of two drafts, one is accepted and one corrected"):format(unpack(text))
)

print "\nAll checks passed."
