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
---@field q lt.Tensor [B, T, H, K]
---@field k lt.Tensor [B, T, H, K]
---@field v lt.Tensor [B, T, HV, V]
---@field a? lt.Tensor dplr: [B, T, H, K]
---@field b? lt.Tensor dplr: [B, T, H, K]
---@field gk? lt.Tensor dplr: [B, T, H, K], logarithms
---@field g? lt.Tensor gated: [B, T, HV]; kda: [B, T, HV, K]; logarithms
---@field beta? lt.Tensor gated and kda: [B, T, HV]
---@field l2norm? boolean gated and kda: normalises q and k
---@field scale? number 1 / sqrt(K) by default
---@field initial_state? lt.Tensor [N, HV, K, V]
---@field cu_seqlens? lt.Tensor|integer[] the N + 1 offsets of packed sequences
---@field inplace? boolean writes the final state over the initial one
---@field save? boolean also gives work that speeds up the backward pass
---@field method? "chunks"|"tokens" overrides the planner, as do the next two
---@field max_align? integer
---@field part_length? integer

---The forward call's arguments, and these.
---@class lt.DeltaBackwardArguments: lt.DeltaArguments
---@field d_o lt.Tensor the output's gradient
---@field d_state? lt.Tensor the final state's gradient
---@field saved? lt.DeltaSaved

---@class lt.DeltaSaved
---@field work lt.Tensor its memory

---@alias lt.DeltaRule fun(arguments: lt.DeltaArguments): lt.Tensor, lt.Tensor, lt.DeltaSaved?
---@alias lt.DeltaBackward fun(arguments: lt.DeltaBackwardArguments): table<string, lt.Tensor>

local METHODS = { chunks = C.LT_DELTA_CHUNKS, tokens = C.LT_DELTA_TOKENS }
local TENSORS = { "q", "k", "v", "a", "b", "gk", "g", "beta", "initial_state" }
local FIELDS = { g = "gate", gk = "gate" }

local Saved = {}

function Saved:__tostring()
  return ("%.0f bytes saved for %s"):format(self.work:numel(), self.made_for)
end

local function saved_struct(operation, saved)
  if getmetatable(saved) ~= Saved then
    check.refuse(operation, "saved", "the third result of a forward call with save = true", saved)
  end
  return ffi.new("lt_delta_saved", { work = saved.work, made_for = saved.made_for })
end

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

-- One call is prepared at a time, and its gradients move out at once.
---@type any, any
local shared_args, found = ffi.new "lt_delta_args", ffi.new "lt_delta_gradients"
local ARGS_BYTES = ffi.sizeof(shared_args) --[[@as integer]]

---@param name string
---@param code integer
---@param required string[] the tensors
---@param own table<string, string|true> the rule's other options
---@return table<string, function>
local function rule(name, code, required, own)
  local known = {
    scale = "number",
    initial_state = true,
    cu_seqlens = true,
    inplace = "boolean",
    save = "boolean",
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

  ---@type table<string, string|true>
  local known_backward = { d_o = true, d_state = true, saved = true }
  for key, kind in pairs(known) do
    known_backward[key] = kind
  end

  -- Also returns what the struct points to.
  local function pack(operation, arguments, backward)
    check.type(operation, "the arguments", arguments, "table")
    check.options(operation, arguments, backward and known_backward or known)
    local packed = shared_args
    ffi.fill(packed, ARGS_BYTES)
    packed.rule = code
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
    local saved
    if backward then
      packed.d_o = check.tensor(operation, "d_o", arguments.d_o)
      packed.d_state = check.optional_tensor(operation, "d_state", arguments.d_state)
      saved = arguments.saved ~= nil and saved_struct(operation, arguments.saved) or nil
    elseif arguments.save then
      saved = ffi.new "lt_delta_saved"
    end
    packed.saved = saved
    return packed,
      { arguments, scale, saved, store_offsets(operation, packed, arguments.cu_seqlens) }
  end

  local function forward_through(operation, call)
    return function(arguments)
      local packed, referred = pack(operation, arguments)
      local output, state = tensor.blank(), tensor.blank()
      core.call(operation, call, packed, output, state)
      local work = arguments.save and tensor.take(packed.saved.work)
      local saved = work
        and setmetatable({ work = work, made_for = ffi.string(packed.saved.made_for) }, Saved)
      core.keep_alive(referred)
      if saved then
        return output, state, saved
      end
      return output, state
    end
  end

  local function backward_through(operation, call)
    return function(arguments)
      local packed, referred = pack(operation, arguments, true)
      local gradients = {}
      core.call(operation, call, packed, found)
      core.keep_alive(referred)
      for _, key in ipairs(TENSORS) do
        gradients[key] = arguments[key] and tensor.take(found[FIELDS[key] or key])
      end
      return gradients
    end
  end

  local function explained(suffix, operation)
    explain.register("delta." .. name .. suffix, operation, function(plan, arguments)
      local packed, referred = pack("lt.explain", arguments, suffix ~= "")
      local status = C.lt_delta_explain(packed, plan)
      core.keep_alive(referred)
      return status
    end)
    return operation
  end

  local own_name, reference_name = "lt.delta." .. name, "lt.reference.delta." .. name
  return {
    run = explained("", forward_through(own_name, C.lt_delta)),
    reference = forward_through(reference_name, C.lt_delta_reference),
    backward = explained(
      "_backward",
      backward_through(own_name .. "_backward", C.lt_delta_backward)
    ),
    reference_backward = backward_through(
      reference_name .. "_backward",
      C.lt_delta_backward_reference
    ),
  }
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

---The gradient of each tensor input of `lt.delta.dplr`, under its name.
---@type lt.DeltaBackward
lt.delta.dplr_backward = dplr.backward

---The gradient of each tensor input of `lt.delta.gated`, under its name.
---@type lt.DeltaBackward
lt.delta.gated_backward = gated.backward

---The gradient of each tensor input of `lt.delta.kda`, under its name.
---@type lt.DeltaBackward
lt.delta.kda_backward = kda.backward

---`lt.delta.dplr` in float64 on the host.
---@type lt.DeltaRule
lt.reference.delta.dplr = dplr.reference

---`lt.delta.gated` in float64 on the host.
---@type lt.DeltaRule
lt.reference.delta.gated = gated.reference

---`lt.delta.kda` in float64 on the host.
---@type lt.DeltaRule
lt.reference.delta.kda = kda.reference

---`lt.delta.dplr_backward` in float64 on the host.
---@type lt.DeltaBackward
lt.reference.delta.dplr_backward = dplr.reference_backward

---`lt.delta.gated_backward` in float64 on the host.
---@type lt.DeltaBackward
lt.reference.delta.gated_backward = gated.reference_backward

---`lt.delta.kda_backward` in float64 on the host.
---@type lt.DeltaBackward
lt.reference.delta.kda_backward = kda.reference_backward
