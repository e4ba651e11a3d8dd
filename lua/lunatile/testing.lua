-- Helpers for specs.
-- `require "lunatile.testing"` gives them, and adds `assert.allclose` and `assert.rms_close`.

local check = require "lunatile.check"
local core = require "lunatile.core"
local host = require "lunatile.host"
local lt = require "lunatile"
local luassert = require "luassert"
local tolerance = require "lunatile.tolerance"

local testing = {}

local function position_of(index, shape)
  local position = {}
  for dim = #shape, 1, -1 do
    position[dim], index = index % shape[dim] + 1, math.floor(index / shape[dim])
  end
  return host.show_shape(position)
end

-- Returns the two tensors, or nil and why they cannot be compared.
local function comparable(operation, got, want)
  check.tensor(operation, "got", got)
  if not lt.is_tensor(want) then
    local exact, integers = pcall(lt.tensor, want, "int64")
    want = exact and not got.dtype:find "float" and integers or lt.tensor(want, "float64")
  end
  local ours, theirs = host.show_shape(got.shape), host.show_shape(want.shape)
  if ours ~= theirs then
    return nil, ("shapes differ: got %s, want %s"):format(ours, theirs)
  end
  return want
end

-- How many times its allowance the difference is. NaN matches only NaN.
local function excess(got, want, rtol, atol)
  if type(got) ~= type(want) then
    got, want = tonumber(got), tonumber(want)
  end
  if got == want or (got ~= got and want ~= want) then
    return 0, 0
  end
  local difference =
    math.max(math.abs(tonumber(got) - tonumber(want)), type(got) == "cdata" and 1 or 0)
  local ratio = difference / (atol + rtol * math.abs(tonumber(want) or 0))
  return got == got and want == want and ratio == ratio and ratio or math.huge, difference
end

---Whether each element is within `atol + rtol * abs(want)`. Shapes and places of NaNs must match.
---@param got lt.Tensor
---@param want any a tensor, or what lt.tensor takes
---@param options? {rtol?: number, atol?: number}
---@return boolean close, string? why_not
function testing.allclose(got, want, options)
  local wanted, mismatch = comparable("allclose", got, want)
  if not wanted then
    return false, mismatch
  end
  local rtol, atol = tolerance("allclose", got.dtype, options)
  local ours, theirs = host.read("allclose", got), host.read("allclose", wanted)
  local wrong, worst, worst_ratio, worst_difference = 0, 0, 0, 0
  for i = 0, got:numel() - 1 do
    local ratio, difference = excess(ours[i], theirs[i], rtol, atol)
    wrong = wrong + (ratio > 1 and 1 or 0)
    if ratio > worst_ratio or (ratio == math.huge and difference > worst_difference) then
      worst, worst_ratio, worst_difference = i, ratio, difference
    end
  end
  if wrong == 0 then
    return true
  end
  local function show(elements, dtype)
    return host.show_element(
      host.to_lua(elements[worst], dtype),
      dtype:find "float" and "float64" or dtype
    )
  end
  local message = "%d of %d elements differ (rtol %g, atol %g); the worst is %s: got %s, want %s"
  local position = position_of(worst, got.shape)
  return false,
    message:format(
      wrong,
      got:numel(),
      rtol,
      atol,
      position,
      show(ours, got.dtype),
      show(theirs, wanted.dtype)
    )
end

---The root mean square of the difference, over that of `want`. It is infinite if NaNs or infinities
---stand in different places.
---@param got lt.Tensor
---@param want any
---@return number
function testing.rms_error(got, want)
  local wanted, mismatch = comparable("rms_error", got, want)
  if not wanted then
    core.raise("rms_error", "%s", mismatch)
  end
  local ours, theirs = host.read("rms_error", got), host.read("rms_error", wanted --[[@as any]])
  local error_squares, squares = 0, 0
  for i = 0, got:numel() - 1 do
    local a, b = tonumber(ours[i]) or 0, tonumber(theirs[i]) or 0
    if math.abs(a) < math.huge and math.abs(b) < math.huge then
      error_squares, squares = error_squares + (a - b) ^ 2, squares + b ^ 2
    elseif excess(a, b, 0, 0) > 0 then
      return math.huge
    end
  end
  return error_squares == 0 and 0 or math.sqrt(error_squares / squares)
end

---Whether `rms_error` is within the limit.
---@param got lt.Tensor
---@param want any
---@param limit? number|{rtol: number} by default the dtype's rtol
---@return boolean close, string? why_not
function testing.rms_close(got, want, limit)
  if type(limit) ~= "number" then
    limit = check.options("rms_close", limit, { rtol = "number" })
    limit = tolerance("rms_close", check.tensor("rms_close", "got", got).dtype, limit)
  end
  local found = testing.rms_error(got, want)
  return found <= limit,
    ("the relative RMS error is %.3g, and the limit is %.3g"):format(found, limit)
end

for _, name in ipairs { "allclose", "rms_close" } do
  luassert:register("assertion", name, function(state, arguments)
    local close, why_not = testing[name](arguments[1], arguments[2], arguments[3])
    state.failure_message = close and "expected the tensors to differ" or why_not
    return close
  end)
end
-- busted does the same, and luassert can be called as the built-in one is.
_G.assert = type(assert) == "function" and luassert or assert

local function element_size(dtype)
  return core.C.lt_dtype_size(check.dtype("lunatile.testing", dtype))
end

---A contiguous copy that starts `bytes` past a 16-byte boundary.
---@param x lt.Tensor
---@param bytes integer a multiple of the element size
---@return lt.Tensor
function testing.misaligned(x, bytes)
  local skipped = bytes / element_size(check.tensor("misaligned", "x", x).dtype)
  check.integer("misaligned", "bytes over the element size", skipped)
  local whole = lt.empty({ skipped + x:numel() }, x.dtype)
  return whole:narrow(1, skipped + 1, x:numel()):view(x.shape):copy(x)
end

---Calls `fn` with copies of the tensors: each in turn at every offset from a 16-byte boundary, and
---then all of them shifted, by different amounts. A failure names the offsets.
---@param tensors lt.Tensor|lt.Tensor[]
---@param fn fun(...: lt.Tensor)
function testing.each_misalignment(tensors, fn)
  tensors = (lt.is_tensor(tensors) and { tensors } or tensors) --[[@as lt.Tensor[] ]]
  local function try(elements_of)
    local copies, offsets = {}, {}
    for i, x in ipairs(tensors) do
      offsets[i] = elements_of(i) * element_size(x.dtype) % 16
      copies[i] = testing.misaligned(x, offsets[i])
    end
    local ok, failure = pcall(fn, unpack(copies))
    if not ok then
      failure = type(failure) == "table" and failure.message or failure
      error(("at byte offsets %s: %s"):format(host.show_shape(offsets), tostring(failure)), 0)
    end
  end
  for shifted, x in ipairs(tensors) do
    for elements = shifted == 1 and 0 or 1, 16 / element_size(x.dtype) - 1 do
      try(function(i)
        return i == shifted and elements or 0
      end)
    end
  end
  if #tensors > 1 then
    try(function(i)
      return 2 * i - 1
    end)
  end
end

local GUARD_ELEMENTS, GUARD_VALUE = 256, 91

---An uninitialised output between guard bands, and a function that raises if they were written.
---With `pitch`, rows lie that many elements apart and the gaps between them are guards too.
---@param shape integer[]
---@param dtype? lt.Dtype
---@param options? {pitch?: integer, offset?: integer} `offset` is in elements
---@return lt.Tensor out, fun() check_guards
function testing.guarded(shape, dtype, options)
  options = check.options("guarded", options, { pitch = "number", offset = "number" })
  check.shape("guarded", shape)
  shape = type(shape) == "number" and { shape } or shape
  local padded, size = { unpack(shape) }, 1
  padded[math.max(#shape, 1)] = options.pitch or shape[#shape]
  for _, length in ipairs(padded) do
    size = size * length
  end
  local first, guard =
    GUARD_ELEMENTS + (options.offset or 0) + 1, dtype == "bool" and 1 or GUARD_VALUE
  local whole = lt.full({ first - 1 + size + GUARD_ELEMENTS }, guard, dtype)
  local function inside(buffer)
    local view = buffer:narrow(1, first, size):view(padded)
    return options.pitch and view:narrow(-1, 1, shape[#shape]) or view
  end
  return inside(whole),
    function()
      local copy = whole:clone()
      inside(copy):fill(guard)
      local elements = host.read("guarded", copy)
      for i = 0, copy:numel() - 1 do
        if elements[i] ~= guard then
          core.raise(
            "guarded",
            "a guard was overwritten, at offset %d from the output",
            i + 1 - first
          )
        end
      end
    end
end

return testing
