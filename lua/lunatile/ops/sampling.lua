-- Sampling, and the verification of drafts.

local check = require "lunatile.check"
local comm = require "lunatile.comm"
local core = require "lunatile.core"
local create = require "lunatile.create"
local ffi = require "ffi"
local tensor = require "lunatile.tensor"

local C = core.C

---@alias lt.Setting number|ffi.cdata*|lt.Tensor one value, or one for each sequence

---@class lt.SampleOptions
---@field temperature? lt.Setting
---@field top_k? lt.Setting
---@field top_p? lt.Setting
---@field min_p? lt.Setting
---@field repetition_penalty? lt.Setting
---@field frequency_penalty? lt.Setting
---@field presence_penalty? lt.Setting
---@field seed? lt.Setting
---@field position? lt.Setting
---@field prompt_tokens? lt.Tensor
---@field output_tokens? lt.Tensor
---@field allowed? lt.Tensor
---@field logprobs? integer
---@field group? lt.Group

---@class lt.VerifyOptions: lt.SampleOptions
---@field step_idx? lt.Tensor
---@field stop_flags? lt.Tensor
---@field draft_probs? lt.Tensor
---@field eos? integer|integer[]|lt.Tensor
---@field max_len? lt.Setting

---@class lt.SampleInfo
---@field logprob? lt.Tensor
---@field top_ids? lt.Tensor
---@field top_logprobs? lt.Tensor

---@class lt.Verdict: lt.SampleInfo
---@field accept_tokens lt.Tensor
---@field accept_num lt.Tensor
---@field step_idx lt.Tensor
---@field stop_flags lt.Tensor

-- Each stores an option, and may return something that must outlive the call.
local function store_setting(operation, args, name, value)
  if not check.store_value(args[name], value) then
    check.refuse(operation, name, "a number or a tensor", value)
  end
end

local function store_tensor(operation, args, name, value)
  args[name] = check.tensor(operation, name, value)
end

local SAMPLE = {
  logprobs = function(operation, args, name, value)
    args.logprobs = value ~= 0 and check.optional_count(operation, name, value) or 0
  end,
  group = function(operation, args, name, value)
    args.group = comm.handle_of(operation, name, value)
  end,
  prompt_tokens = store_tensor,
  output_tokens = store_tensor,
  allowed = store_tensor,
}
for name in ("temperature top_k top_p min_p seed position"):gmatch "%S+" do
  SAMPLE[name] = store_setting
end
for name in ("repetition frequency presence"):gmatch "%S+" do
  SAMPLE[name .. "_penalty"] = store_setting
end

local VERIFY = {
  eos = function(operation, args, name, value)
    local ids = type(value) == "table" and value or { value }
    for _, id in ipairs(check.is_tensor(value) and {} or ids) do
      check.integer(operation, name, id)
    end
    local ends = check.is_tensor(value) and value or create.tensor(ids, "int64")
    args.eos = ends
    return ends
  end,
  max_len = store_setting,
  step_idx = store_tensor,
  stop_flags = store_tensor,
  draft_probs = store_tensor,
}
for name, store in pairs(SAMPLE) do
  VERIFY[name] = store
end

local DEFAULTS = C.lt_sample_defaults()

local function call(operation, c_function, out, logits, drafts, options, stores)
  ---@type any
  local args, kept = ffi.new("lt_sample_args", DEFAULTS), nil
  args.logits = check.tensor(operation, "logits", logits)
  if stores == VERIFY then
    args.draft_tokens = check.tensor(operation, "draft_tokens", drafts)
  end
  for name, value in
    pairs(options == nil and {} or check.type(operation, "options", options, "table"))
  do
    kept = check.choice(operation, "option", name, stores)(operation, args, name, value) or kept
  end
  core.call(operation, c_function, args, out)
  core.keep_alive(logits, drafts, options, kept)
  return out
end

-- One call is finished at a time, and its fields move out at once.
---@type any
local fields = ffi.new "lt_sample_result"

---@return any
local function take(name)
  if fields[name].storage == nil then
    return nil
  end
  local moved = tensor.blank()
  ffi.copy(moved, fields[name], ffi.sizeof(moved) --[[@as integer]])
  return moved
end

local function take_info()
  return { logprob = take "logprob", top_ids = take "top_ids", top_logprobs = take "top_logprobs" }
end

---@param operation string
---@param c_function function
---@return fun(logits: lt.Tensor, options?: lt.SampleOptions): lt.Tensor, lt.SampleInfo
local function sample_through(operation, c_function)
  return function(logits, options)
    call(operation, c_function, fields, logits, nil, options, SAMPLE)
    return take "tokens", take_info()
  end
end

---@param operation string
---@param c_function function
---@return fun(logits: lt.Tensor, drafts: lt.Tensor, options?: lt.VerifyOptions): lt.Verdict
local function verify_through(operation, c_function)
  return function(logits, drafts, options)
    call(operation, c_function, fields, logits, drafts, options, VERIFY)
    local verdict = take_info()
    verdict.accept_tokens, verdict.accept_num = take "tokens", take "accept_num"
    verdict.step_idx, verdict.stop_flags = take "step_idx", take "stop_flags"
    return verdict
  end
end

return {
  sample = {
    run = sample_through("lt.sample", C.lt_sample),
    reference = sample_through("lt.reference.sample", C.lt_sample_reference),
    explain = function(plan, logits, options)
      call("lt.explain", C.lt_sample_explain, plan, logits, nil, options, SAMPLE)
      return C.LT_OK
    end,
  },
  verify = {
    run = verify_through("lt.verify", C.lt_verify),
    reference = verify_through("lt.reference.verify", C.lt_sample_reference),
    explain = function(plan, logits, drafts, options)
      call("lt.explain", C.lt_sample_explain, plan, logits, drafts, options, VERIFY)
      return C.LT_OK
    end,
  },
  ---The float64 probabilities that lt.sample draws from.
  ---@param logits lt.Tensor
  ---@param options? lt.SampleOptions
  ---@return lt.Tensor
  distribution = function(logits, options)
    return call(
      "lt.reference.distribution",
      C.lt_sample_distribution,
      tensor.blank(),
      logits,
      nil,
      options,
      SAMPLE
    )
  end,
}
