-- The delta rule: DPLR, gated and KDA.

local check = require "lunatile.check"
local core = require "lunatile.core"
local explain = require "lunatile.explain"
local ffi = require "ffi"
local tensor = require "lunatile.tensor"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---@class lt.DeltaArguments
---@field q lt.Tensor
---@field k lt.Tensor
---@field v lt.Tensor
---@field a? lt.Tensor dplr
---@field b? lt.Tensor dplr
---@field gk? lt.Tensor dplr
---@field g? lt.Tensor gated and kda
---@field beta? lt.Tensor gated and kda
---@field l2norm? boolean gated and kda
---@field scale? number
---@field initial_state? lt.Tensor
---@field cu_seqlens? lt.Tensor|integer[]
---@field inplace? boolean
---@field method? "chunks"|"tokens"
---@field max_align? integer
---@field part_length? integer

---@alias lt.DeltaRule fun(arguments: lt.DeltaArguments): lt.Tensor, lt.Tensor

local METHODS = { chunks = C.LT_DELTA_CHUNKS, tokens = C.LT_DELTA_TOKENS }
local FIELDS = { g = "gate", gk = "gate" }

local function store_offsets(operation, packed, offsets)
  if offsets == nil or check.is_tensor(offsets) then
    packed.cu_seqlens = offsets
    return
  end
  local count = type(offsets) == "table" and check.list_length(offsets)
  if not count then
    check.refuse(operation, "cu_seqlens", "a list of offsets or a tensor", offsets)
  end
  local list = ffi.new("int64_t[?]", count + 1)
  for i = 1, count do
    list[i - 1] = check.integer(operation, "cu_seqlens", offsets[i])
  end
  packed.host_seqlens, packed.host_seqlen_count = list, count
  return list
end

---@param name string
---@param code integer
---@param required string[] the tensors
---@param own table<string, string|true> the rule's other options
---@return {run: lt.DeltaRule, reference: lt.DeltaRule}
local function rule(name, code, required, own)
  local known = {
    scale = "number",
    initial_state = true,
    cu_seqlens = true,
    inplace = "boolean",
    method = true,
    max_align = true,
    part_length = true,
  }
  for key, kind in pairs(own) do
    known[key] = kind
  end
  for _, key in ipairs(required) do
    known[key] = true
  end

  -- Also returns what the struct points to.
  local function pack(operation, arguments)
    check.options(operation, check.type(operation, "the arguments", arguments, "table"), known)
    ---@type any
    local packed = ffi.new("lt_delta_args", code)
    packed.gate = check.optional_tensor(operation, "g", arguments.g)
    for _, key in ipairs(required) do
      packed[FIELDS[key] or key] = check.tensor(operation, key, arguments[key])
    end
    packed.initial_state =
      check.optional_tensor(operation, "initial_state", arguments.initial_state)
    packed.l2norm, packed.inplace = arguments.l2norm == true, arguments.inplace == true
    packed.method = arguments.method ~= nil
        and check.choice(operation, "method", arguments.method, METHODS)
      or 0
    packed.max_align = check.optional_count(operation, "max_align", arguments.max_align)
    packed.part_length = check.optional_count(operation, "part_length", arguments.part_length)
    local scale = arguments.scale and ffi.new("double[1]", arguments.scale)
    packed.scale = scale
    return packed, store_offsets(operation, packed, arguments.cu_seqlens), scale
  end

  local function through(operation, call)
    return function(arguments)
      local packed, offsets, scale = pack(operation, arguments)
      local output, state = tensor.blank(), tensor.blank()
      core.call(operation, call, packed, output, state)
      core.keep_alive(arguments, offsets, scale)
      return output, state
    end
  end

  local run = through("lt.delta." .. name, C.lt_delta)
  explain.register("delta." .. name, run, function(plan, arguments)
    local packed, offsets, scale = pack("lt.explain", arguments)
    local status = C.lt_delta_explain(packed, plan)
    core.keep_alive(arguments, offsets, scale)
    return status
  end)
  return { run = run, reference = through("lt.reference.delta." .. name, C.lt_delta_reference) }
end

local dplr = rule("dplr", C.LT_DPLR, { "q", "k", "v", "a", "b", "gk" }, {})
local gated = rule("gated", C.LT_GATED, { "q", "k", "v", "beta" }, { g = true, l2norm = "boolean" })
local kda = rule("kda", C.LT_KDA, { "q", "k", "v", "g", "beta" }, { l2norm = "boolean" })

---The delta rule with a diagonal-plus-low-rank transition. Gives the output and the final state.
---@type lt.DeltaRule
lt.delta.dplr = dplr.run

---The delta rule with a gate for each token, or none. Gives the output and the final state.
---@type lt.DeltaRule
lt.delta.gated = gated.run

---The delta rule with a gate for each channel. Gives the output and the final state.
---@type lt.DeltaRule
lt.delta.kda = kda.run

---`lt.delta.dplr` in float64 on the host.
---@type lt.DeltaRule
lt.reference.delta.dplr = dplr.reference

---`lt.delta.gated` in float64 on the host.
---@type lt.DeltaRule
lt.reference.delta.gated = gated.reference

---`lt.delta.kda` in float64 on the host.
---@type lt.DeltaRule
lt.reference.delta.kda = kda.reference
