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

local DTYPES = { "float32", "bfloat16", "int8" }

local function case_of(operation, dtype, shape, shift)
  return {
    label = ("%s, %s%s"):format(operation[1], dtype, shift == 1 and ", shifted" or ""),
    operation = operation[1],
    code = operation[2],
    dtype = dtype,
    cast = CASTS[dtype],
    shape = shape,
    shift = shift,
  }
end

local listed = {}
for _, operation in ipairs(operations) do
  for _, dtype in ipairs(DTYPES) do
    for shift = 0, 1 do
      local shape = { BYTES / support.element_size(dtype) / COLUMNS + shift, COLUMNS + shift }
      listed[#listed + 1] = case_of(operation, dtype, shape, shift)
    end
  end
end

local function drawn_case()
  local elements = support.size(100, 2 ^ 29)
  local columns = support.size(2, elements / 2)
  local shape = { math.floor(elements / columns), columns }
  local case = case_of(support.pick(operations), support.pick(DTYPES), shape, math.random(0, 1))
  case.label = ("%s, %d x %d"):format(case.label, unpack(shape))
  return case
end

local function setup(case, peer)
  local function random()
    return testing.misaligned(
      (lt.randn(case.shape) * 20):to(case.dtype),
      case.shift * support.element_size(case.dtype)
    )
  end
  local x, y = random(), random()
  local code = assert(loadstring("local lt, x, y, cast = ...; return " .. case.code))
  local function run()
    return code(lt, x, y, case.cast)
  end
  local bytes = support.bytes(x, run(), case.code:find "%+ y" and y or nil)
  return run, { bytes = bytes, columns = support.beside(peer) }
end

local function measure(name, cases)
  local peers = support.peers("tensor", cases)
  support.cases(name, cases, support.BRIEF, function(case, index)
    return setup(case, peers[index])
  end)
end

return {
  run = function()
    measure("tensor", listed)
  end,
  run_wide = function()
    measure("wide_tensor", support.drawn(drawn_case))
  end,
}
