-- Elements on the host, where the specs work out what the device must give.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local tensor = require "lunatile.tensor"
local testing = require "lunatile.testing"

local values = {}

-- Significant bits, and the exponents of the least normal number and of overflow.
local FLOATS = {
  float16 = { 11, -14, 16 },
  bfloat16 = { 8, -126, 128 },
  float32 = { 24, -126, 128 },
}
-- That of int64 is narrowed, so that sums stay exact as Lua numbers.
values.RANGES = {
  bool = { 0, 1 },
  int8 = { -128, 127 },
  uint8 = { 0, 255 },
  int16 = { -2 ^ 15, 2 ^ 15 - 1 },
  int32 = { -2 ^ 31, 2 ^ 31 - 1 },
  int64 = { -2 ^ 35, 2 ^ 35 - 1 },
}

-- To the nearest of a floating-point dtype, and ties to even.
function values.rounded(x, dtype)
  local format = FLOATS[dtype]
  if not format or x == 0 or x - x ~= 0 then
    return x
  end
  local unit = 2 ^ (math.max(select(2, math.frexp(x)) - 1, format[2]) - format[1] + 1)
  local magnitude = (math.abs(x) / unit + 2 ^ 52 - 2 ^ 52) * unit
  return (x < 0 and -1 or 1) * (magnitude < 2 ^ format[3] and magnitude or math.huge)
end

-- To any dtype. Integers wrap.
function values.fitted(x, dtype)
  local range = values.RANGES[dtype]
  if not range then
    return values.rounded(x, dtype)
  end
  x = x - x == 0 and math.floor(x) or 0
  return (x - range[1]) % (range[2] - range[1] + 1) + range[1]
end

function values.count(shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return count
end

local function upload(shape, dtype, elements)
  local count, x = values.count(shape), tensor.blank()
  local numbers = ffi.new("lt_value[?]", count)
  for i = 0, count - 1 do
    numbers[i].real = elements[i]
  end
  local sizes, code = check.shape("upload", shape), check.dtype("upload", dtype)
  core.call("upload", core.C.lt_from_values, core.context(), sizes, numbers, code, x)
  return x
end

local function tabulate(count, element_at, fit, dtype)
  local elements = ffi.new("double[?]", count)
  for i = 0, count - 1 do
    elements[i] = fit(element_at(i), dtype)
  end
  return elements
end

-- A contiguous tensor of `element_at(index)` for each index from 0, and its elements.
function values.tensor(shape, dtype, element_at)
  local elements = tabulate(values.count(shape), element_at, values.fitted, dtype)
  return upload(shape, dtype, elements), elements
end

-- Where each element of a view lies, in row-major order and from its first one.
function values.offsets(shape, strides)
  local offsets, done = ffi.new("int32_t[?]", math.max(values.count(shape), 1)), 1
  for dim = values.count(shape) > 0 and #shape or 0, 1, -1 do
    for i = done, done * shape[dim] - 1 do
      offsets[i] = offsets[i - done] + strides[dim]
    end
    done = done * shape[dim]
  end
  return offsets
end

-- `got` must have this shape and dtype, and be `element_at(index)` rounded to the latter.
function values.expect(got, shape, dtype, element_at, tolerance)
  assert(got.dtype == dtype, ("expected %s, got %s"):format(dtype, got.dtype))
  local elements = tabulate(values.count(shape), element_at, values.rounded, dtype)
  assert(testing.allclose(got, upload(shape, dtype, elements), tolerance))
end

values.EXACT = { rtol = 0, atol = 0 }

return values
