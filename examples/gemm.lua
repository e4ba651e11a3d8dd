-- Runs gemm.cu, a pipelined matmul built from tiles: scripts/lunatile examples/gemm.lua

local lt = require "lunatile"
local testing = require "lunatile.testing"

local gemm = lt.kernel_file((arg[0]:gsub("lua$", "cu")), "gemm")

-- No size need be a multiple of a tile: TMA reads zeros past an edge, and stores nothing there.
local m, n, k = 200, 136, 328
local a, b = lt.randn({ m, k }, "bfloat16"), lt.randn({ k, n }, "bfloat16")
local c = lt.empty({ m, n }, "bfloat16")
local launch =
  { grid = { math.ceil(m / 128), math.ceil(n / 128) }, block = 288, shared = 97 * 1024 }
gemm(launch, lt.tensor_map(a), lt.tensor_map(b), lt.tensor_map(c), k)

assert(testing.rms_close(c, lt.reference.matmul(a, b)))
local variant = gemm:variants()[1]
print(
  ("%d x %d x %d: %d registers, %d bytes spilled"):format(
    m,
    n,
    k,
    variant.registers,
    variant.spills
  )
)
print "All checks passed."
