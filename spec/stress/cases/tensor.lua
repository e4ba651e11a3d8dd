-- Arithmetic, lt.map, copies and reductions, against the same in Lua.

local draw = require "spec.stress.draw"
local layouts = require "spec.stress.layouts"
local lt = require "lunatile"
local values = require "spec.stress.values"

local tensor = {}

local random, EXACT = math.random, values.EXACT

local function any_shape(large)
  return draw.shape(random(4), large and (draw.chance(0.05) and 600000 or 60000) or 3000)
end

-- A tensor that broadcasts to `shape`, and a function from an index of that to its element.
local function operand(shape, dtype, whole)
  local own = (whole or draw.chance(0.6)) and shape or draw.broadcast(shape)
  local dense, elements = values.tensor(own, dtype, draw.data())
  local offsets = values.offsets(shape, dense:expand(shape).strides)
  return layouts.input(dense), function(i)
    return elements[offsets[i]]
  end
end

local function truth(condition)
  return condition and 1 or 0
end

local function unless_nan(choose)
  return function(a, b)
    return (a ~= a or b ~= b) and 0 / 0 or choose(a, b)
  end
end

-- stylua: ignore
local OPERATORS = {
  neg = function(a) return -a end,
  abs = math.abs, exp = math.exp, log = math.log, sqrt = math.sqrt, tanh = math.tanh,
  sigmoid = function(a) return 1 / (1 + math.exp(-a)) end,
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  div = function(a, b) return a / b end,
  pow = math.pow, minimum = unless_nan(math.min), maximum = unless_nan(math.max),
  eq = function(a, b) return truth(a == b) end,
  ne = function(a, b) return truth(a ~= b) end,
  lt = function(a, b) return truth(a < b) end,
  le = function(a, b) return truth(a <= b) end,
  gt = function(a, b) return truth(a > b) end,
  ge = function(a, b) return truth(a >= b) end,
  where = function(condition, a, b) return condition ~= 0 and a or b end,
}

-- The operator, the result's dtype, and the operands'.
local ARITHMETIC = {
  { "neg", "int8", "int8" },
  { "abs", "float16", "float16" },
  { "exp", "float32", "float32" },
  { "log", "float64", "float64" },
  { "sqrt", "float32", "int16" },
  { "sigmoid", "bfloat16", "bfloat16" },
  { "tanh", "float16", "float16" },
  { "add", "float32", "float16", "bfloat16" },
  { "add", "int16", "int8", "uint8" },
  { "sub", "int32", "int32", "int32" },
  { "mul", "bfloat16", "bfloat16", "number" },
  { "mul", "int16", "int16", "int8" },
  { "div", "float64", "float32", "float64" },
  { "pow", "float32", "float32", "number" },
  { "minimum", "int64", "int64", "int32" },
  { "maximum", "float16", "float16", "uint8" },
  { "eq", "bool", "int8", "int8" },
  { "ne", "bool", "float32", "float32" },
  { "lt", "bool", "float16", "number" },
  { "le", "bool", "int64", "float64" },
  { "gt", "bool", "uint8", "number" },
  { "ge", "bool", "bfloat16", "float32" },
  { "where", "float32", "bool", "float32", "float16" },
}

-- Tensors and numbers of these dtypes, and a function that applies `compute` at an index.
local function operands_of(shape, dtypes, compute)
  local operands, readers = {}, { tonumber, tonumber, tonumber }
  for i, dtype in ipairs(dtypes) do
    if dtype == "number" then
      operands[i] = draw.among { 1, 2, 4 }
      readers[i] = function()
        return operands[i]
      end
    else
      operands[i], readers[i] = operand(shape, dtype, i == 1)
    end
  end
  local a, b, c = unpack(readers)
  return operands,
    function(i)
      return #dtypes == 1 and compute(a(i)) or compute(a(i), b(i), c(i))
    end
end

local function fitted(element_at, dtype)
  return function(i)
    return values.fitted(element_at(i), dtype)
  end
end

function tensor.arithmetic(large)
  local entry, shape = draw.among(ARITHMETIC), any_shape(large)
  local name, dtype = entry[1], entry[2]
  local operands, want = operands_of(shape, { unpack(entry, 3) }, OPERATORS[name])
  return {
    about = { name, operands },
    call = function()
      return { (name == "where" and lt.where or operands[1][name])(unpack(operands)) }
    end,
    check = function(results)
      values.expect(results[1], shape, dtype, fitted(want, dtype))
    end,
  }
end

-- The expression, the same in Lua, the result's dtype, and those of a, b and c.
-- stylua: ignore
local MAPS = {
  { "c * a + b", function(a, b, c) return c * a + b end,
    "float32", "float32", "float16", "number" },
  { "a > 0 ? a : b * c", function(a, b, c) return a > 0 and a or b * c end,
    "bfloat16", "bfloat16", "bfloat16", "number" },
  { "a + b - c", function(a, b, c) return a + b - c end, "int8", "int8", "uint8", "int16" },
  { "c ? a : b", function(a, b, c) return c ~= 0 and a or b end,
    "float64", "float64", "int32", "bool" },
}

-- A case that writes to a guarded output.
local function writing(about, shape, dtype, write, want, tolerance)
  local out, check_guards = layouts.output(shape, dtype)
  about.out = out
  return {
    about = about,
    call = function()
      return { write(out) }
    end,
    check = function()
      values.expect(out, shape, dtype, want, tolerance)
      check_guards()
    end,
  }
end

function tensor.map(large)
  local entry, shape = draw.among(MAPS), any_shape(large)
  local operands, want = operands_of(shape, { unpack(entry, 4) }, entry[2])
  local named = { a = operands[1], b = operands[2], c = operands[3] }
  return writing({ entry[1], named }, shape, entry[3], function(out)
    return lt.map(entry[1], named, { out = out })
  end, fitted(want, entry[3]))
end

-- To, and from.
local COPIES = {
  { "int8", "int8" },
  { "float16", "float16" },
  { "float32", "float32" },
  { "int64", "int64" },
  { "bfloat16", "float32" },
  { "float16", "float64" },
  { "float32", "bfloat16" },
  { "int16", "float32" },
  { "uint8", "int32" },
  { "float64", "int8" },
  { "bool", "float16" },
}

local function cast(x, to, from)
  local range = values.RANGES[to]
  if to == "bool" then
    return truth(x ~= 0)
  elseif range and not values.RANGES[from] then
    return x ~= x and 0 or math.max(range[1], math.min((math.modf(x)), range[2]))
  end
  return values.fitted(x, to)
end

function tensor.copy(large)
  local to, from = unpack(draw.among(COPIES))
  local shape = any_shape(large)
  local x, element_at = operand(shape, from)
  return writing({ x = x }, shape, to, function(out)
    return out:copy(x)
  end, function(i)
    return cast(element_at(i), to, from)
  end, EXACT)
end

-- The reduction, the result's dtype, and the input's.
local REDUCTIONS = {
  { "sum", "float32", "float32" },
  { "sum", "bfloat16", "bfloat16" },
  { "sum", "int64", "int8" },
  { "sum", "int64", "int64" },
  { "mean", "float16", "float16" },
  { "mean", "float32", "int32" },
  { "max", "float32", "float32" },
  { "max", "uint8", "uint8" },
  { "min", "float64", "float64" },
  { "argmax", "int64", "bfloat16" },
  { "argmax", "int64", "bool" },
  { "argmin", "int64", "int16" },
}

local function fold(name, element_at, first, step, length)
  local sum, best, place, sign = 0, element_at(first), 0, name:find "min" and -1 or 1
  for i = 0, length - 1 do
    local x = element_at(first + i * step)
    sum = sum + x
    if best == best and (x ~= x or sign * x > sign * best) then
      best, place = x, i
    end
  end
  return name == "sum" and sum
    or name == "mean" and sum / length
    or name:find "arg" and place
    or best
end

function tensor.reduction(large)
  local name, dtype, from = unpack(draw.among(REDUCTIONS))
  local shape = any_shape(large)
  local dim = draw.chance(0.85) and random(#shape) or nil
  for i, size in ipairs(shape) do
    shape[i] = (i == dim or not dim) and math.max(size, 1) or size
  end
  local x, element_at = operand(shape, from, true)
  local kept = dim and { unpack(shape) } or {}
  local length = dim and table.remove(kept, dim) or x:numel()
  local inner = dim and values.count { unpack(shape, dim + 1) } or 1
  return {
    about = { name, x = x, dim = dim },
    call = function()
      return { x[name](x, dim) }
    end,
    check = function(results)
      values.expect(results[1], kept, dtype, function(row)
        return fold(name, element_at, (row - row % inner) * length + row % inner, inner, length)
      end, name ~= "sum" and name ~= "mean" and EXACT or nil)
    end,
  }
end

return tensor
