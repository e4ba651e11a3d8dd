-- Matrix products.

local check = require "lunatile.check"
local core = require "lunatile.core"
local explain = require "lunatile.explain"
local ffi = require "ffi"
local tensor = require "lunatile.tensor"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---@class lt.MatmulOptions
---@field out? lt.Tensor where the result goes
---@field dtype? lt.Dtype of the result; by default that of `out`, or the operands'
---@field alpha? number 1 by default
---@field beta? number 0 by default; any other value needs `out`
---@field bias? lt.Tensor [N]
---@field activation? "relu"|"gelu"|"silu"
---@field precision? "full"|"tf32" "tf32" trades float32's accuracy for speed
---@field method? "wgmma"|"portable"|"direct" overrides the planner, as do the next three
---@field tile? integer[]
---@field cluster? integer[]
---@field splits? integer parts of K

local OPTIONS = {
  out = true,
  dtype = true,
  alpha = "number",
  beta = "number",
  bias = true,
  activation = true,
  precision = true,
  method = true,
  tile = "table",
  cluster = "table",
  splits = true,
}
local NAMED = {
  activation = { relu = C.LT_RELU, gelu = C.LT_GELU, silu = C.LT_SILU },
  precision = { full = 0, tf32 = 1 },
  method = {
    wgmma = C.LT_MATMUL_WGMMA,
    portable = C.LT_MATMUL_PORTABLE,
    direct = C.LT_MATMUL_DIRECT,
  },
  dtype = { float16 = C.LT_FLOAT16, bfloat16 = C.LT_BFLOAT16, float32 = C.LT_FLOAT32 },
}

local function named(operation, options, key)
  return options[key] ~= nil and check.choice(operation, key, options[key], NAMED[key]) or 0
end

local function store_pair(operation, what, target, pair)
  if pair and check.list_length(pair) ~= 2 then
    check.refuse(operation, what, "{rows, columns}", pair)
  end
  target[0] = check.optional_count(operation, what, pair and pair[1])
  target[1] = check.optional_count(operation, what, pair and pair[2])
end

-- One call is prepared at a time.
---@type any
local packed = ffi.new "lt_matmul_options"

local function pack(operation, a, b, options)
  check.tensor(operation, "a", a)
  check.tensor(operation, "b", b)
  options = check.options(operation, options, OPTIONS)
  packed.out = check.optional_tensor(operation, "out", options.out)
  packed.bias = check.optional_tensor(operation, "bias", options.bias)
  packed.alpha, packed.beta = options.alpha or 1, options.beta or 0
  packed.dtype = named(operation, options, "dtype")
  packed.activation = named(operation, options, "activation")
  packed.tf32 = named(operation, options, "precision")
  packed.method = named(operation, options, "method")
  store_pair(operation, "tile", packed.tile, options.tile)
  store_pair(operation, "cluster", packed.cluster, options.cluster)
  packed.splits = check.optional_count(operation, "splits", options.splits)
  return packed
end

---`activation(alpha * a b + beta * out + bias)` for [M, K] and [K, N], or batches of them, in
---float16, bfloat16 or float32.
---@param a lt.Tensor
---@param b lt.Tensor
---@param options? lt.MatmulOptions
---@return lt.Tensor
function lt.matmul(a, b, options)
  local settings = pack("lt.matmul", a, b, options)
  local result = settings.out == nil and tensor.blank() or nil
  core.call("lt.matmul", C.lt_matmul, a, b, settings, result)
  return result or (options --[[@as table]]).out
end

---`lt.matmul` in float64 on the host, into a new tensor: `out` is only read.
---@param a lt.Tensor
---@param b lt.Tensor
---@param options? lt.MatmulOptions
---@return lt.Tensor
function lt.reference.matmul(a, b, options)
  local operation, result = "lt.reference.matmul", tensor.blank()
  core.call(operation, C.lt_matmul_reference, a, b, pack(operation, a, b, options), result)
  core.keep_alive(options)
  return result
end

explain.register("matmul", lt.matmul, function(plan, a, b, options)
  return C.lt_matmul_explain(a, b, pack("lt.explain", a, b, options), plan)
end)
