-- Alignment hints on packed sequences: scripts/lunatile examples/delta_alignment.lua
-- A row of 50 bfloat16 values is 100 bytes long, so a sequence starts on any multiple of 4 bytes.
-- A kernel that promises its compiler more faults there. A measured hint is true at every row.

local lt = require "lunatile"
local testing = require "lunatile.testing"

local READ_ROW = [[
  #include <lunatile/vector.cuh>
  __global__ void read_row(const __nv_bfloat16* gk, int start, __nv_bfloat16* out) {
    lt::store<LT_ALIGN(out)>(out, lt::load<8, HINT>(gk + start * 50));
  }]]

local function read_row(hint)
  local kernel = lt.kernel(READ_ROW, "read_row", { defines = { HINT = hint } })
  return pcall(
    kernel --[[@as function]],
    { grid = 1, block = 1 },
    lt.zeros({ 64, 50 }, "bfloat16"),
    37,
    lt.empty({ 8 }, "bfloat16")
  )
end

if arg[1] == "false-hint" then
  print(select(2, read_row(16)))
  return
end

local on_gpu = lt.device().kind == "cuda"
local tokens, heads = on_gpu and 8192 or 48, on_gpu and 33 or 1

print "Head size  alignment  copies of     error   time, us  without the hint"
for _, size in ipairs { 50, 100, 200 } do
  local shape = { 1, tokens, heads, size }
  local function random(scale)
    return lt.randn(shape, "bfloat16") * scale
  end
  ---@type table<string, any>
  local inputs = {
    q = random(1),
    k = random(0.1),
    v = random(1),
    a = random(0.05),
    b = random(0.05),
    gk = -random(0.3):abs(),
  }
  local arguments, corner =
    { cu_seqlens = { 0, tokens / 4 - 1, tokens / 2 + 1, 3 * tokens / 4, tokens } }, {}
  for name, x in pairs(inputs) do
    arguments[name], corner[name] = x, x:narrow(2, tokens / 4, tokens / 4 + 2):narrow(3, 1, 1)
  end
  local second = lt.delta.dplr(arguments):narrow(2, tokens / 4, tokens / 4 + 2):narrow(3, 1, 1)
  local rms = testing.rms_error(second, (lt.reference.delta.dplr(corner)))
  assert(rms < 0.007)
  local plan = lt.explain("delta.dplr", arguments)

  local function time(cap)
    arguments.max_align = cap
    local timing = on_gpu
      and lt.bench(function()
        lt.delta.dplr(arguments)
      end, { samples = 9, warm = false, wall = false })
    return timing and ("%.0f"):format(timing.median_us) or "needs a GPU"
  end
  local line = "%9d  %9d  %3d bytes  %8.4f  %9s  %16s"
  print(
    line:format(
      size,
      plan.alignments.gk,
      plan.kernels[2].defines.GATE_ALIGN,
      rms,
      time(16),
      time(1)
    )
  )
end

assert(read_row "LT_ALIGN(gk)")
-- On a GPU the fault would cost this process the device, so the simulator takes it in another.
local lunatile = require("lunatile.location").scripts .. "/lunatile"
local words = require("lunatile.system").quote(lunatile, arg[0], "false-hint")
local command = "LUNATILE_DEVICE=sim " .. words
local fault = assert(io.popen(command)):read "*a"
assert(fault:find "misaligned address")
print("\nA kernel that assumes 16 bytes at token 37:\n" .. fault)
print "All checks passed."
