-- Tunes and times the softmax over row lengths and alignments:  lunatile sweep.lua OUT.csv

package.path = arg[0]:match "^(.-)[^/]*$" .. "?.lua;" .. package.path
local lt = require "lunatile"
local softmax = require "softmax"

local on_gpu = lt.device().kind == "cuda"
local BYTES = on_gpu and 2 ^ 28 or 2 ^ 12 -- read and written at each point
local SIZES = { float32 = 4, bfloat16 = 2 }

local function setup(point)
  local size = SIZES[point.dtype]
  if point.align ~= 16 and point.align ~= size then
    return nil -- only each dtype's best and worst alignment
  end
  local shape = { BYTES / 2 / size / point.n, point.n }
  local x, y = lt.randn(shape, point.dtype):aligned(point.align), lt.empty(shape, point.dtype)
  local run, best = softmax.tuned(x, y)
  return function()
    run(x, y)
  end, { bytes = BYTES, columns = { items = best.defines.ITEMS } }
end

local rows = lt.sweep {
  name = "softmax",
  out = arg[1] or "softmax.csv",
  axes = {
    n = on_gpu and { 256, 512, 1024, 2048, 4096, 8192, 16384, 32768 } or { 64, 256 },
    dtype = on_gpu and { "float32", "bfloat16" } or { "float32" },
    align = { 16, 4, 2 },
  },
  bench = { seconds = 0.01, warm = false, wall = false },
  setup = setup,
}

for _, row in ipairs(rows) do
  assert(not row.error, row.error)
end
