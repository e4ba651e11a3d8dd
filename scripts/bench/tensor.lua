-- Elementwise operations, casts, transposing copies and reductions of 256 MB, beside PyTorch. A
-- shifted tensor starts one element past a 16-byte boundary and has rows of an odd length.

local lt = require "lunatile"
local support = require "support"
local testing = require "lunatile.testing"

local BYTES, COLUMNS = 2 ^ 28, 8192
local CASTS = { float32 = "bfloat16", bfloat16 = "float32", int8 = "float16" }

local operations = {
  { "x + y", "x + y" },
  { "x * 3 + y, fused", "lt.map('x * 3 + y', {x = x, y = y})" },
  { "copy into a view", "y:copy(x)" },
  { "cast", "x:to(cast)" },
  { "transpose", "x:transpose(1, 2):contiguous()" },
  { "sum", "x:sum()" },
  { "sum of each row", "x:sum(2)" },
  { "sum of each column", "x:sum(1)" },
  { "argmax of each row", "x:argmax(2)" },
  { "max of each column", "x:max(1)" },
}

local cases = {}
for _, operation in ipairs(operations) do
  for _, dtype in ipairs { "float32", "bfloat16", "int8" } do
    for shift = 0, 1 do
      local size = tonumber(dtype:match "%d+") / 8
      cases[#cases + 1] = {
        label = ("%s, %s%s"):format(operation[1], dtype, shift == 1 and ", shifted" or ""),
        operation = operation[1],
        code = operation[2],
        dtype = dtype,
        cast = CASTS[dtype],
        shape = { BYTES / size / COLUMNS + shift, COLUMNS + shift },
        shift = shift,
        offset = shift * size,
      }
    end
  end
end

local peers = support.peers("tensor", cases)
support.cases("tensor", cases, { seconds = 0.01, warm = false, wall = false }, function(case, index)
  local function random()
    return testing.misaligned((lt.randn(case.shape) * 20):to(case.dtype), case.offset)
  end
  local x, y = random(), random()
  local code = assert(loadstring("local lt, x, y, cast = ...; return " .. case.code))
  local function run()
    return code(lt, x, y, case.cast)
  end
  local bytes = support.bytes(x, run(), case.code:find "%+ y" and y or nil)
  return run, { bytes = bytes, columns = peers[index] }
end)
