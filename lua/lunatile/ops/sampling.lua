-- Sampling, and the verification of drafts.

local check = require "lunatile.check"
local comm = require "lunatile.comm"
local core = require "lunatile.core"
local explain = require "lunatile.explain"
local ffi = require "ffi"
local tensor = require "lunatile.tensor"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---@alias lt.Setting number|ffi.cdata*|lt.Tensor one value, or one for each sequence

---@class lt.SampleOptions
---@field temperature? lt.Setting 1 by default; 0 takes the likeliest token
---@field top_k? lt.Setting 0, the default, keeps all
---@field top_p? lt.Setting 1 by default
---@field min_p? lt.Setting 0 by default
---@field repetition_penalty? lt.Setting 1 by default
---@field frequency_penalty? lt.Setting 0 by default
---@field presence_penalty? lt.Setting 0 by default
---@field seed? lt.Setting without one, every call draws afresh
---@field position? lt.Setting the step of decoding, which a seed needs
---@field prompt_tokens? lt.Tensor [B, L] ids, padded with -1
---@field output_tokens? lt.Tensor [B, L] ids, padded with -1
---@field allowed? lt.Tensor int32 [B, ceil(V / 32)], a bit set for each token that may be drawn
---@field logprobs? integer how many of the likeliest tokens to report
---@field group? lt.Group ranks that must all get the same result

---@class lt.VerifyOptions: lt.SampleOptions
---@field step_idx? lt.Tensor [B], updated in place
---@field stop_flags? lt.Tensor [B], updated in place
---@field draft_probs? lt.Tensor [B, K, V]
---@field eos? integer|integer[]|lt.Tensor tokens that stop a sequence
---@field max_len? lt.Setting the step at which a sequence stops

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
    local ends = check.is_tensor(value) and value or lt.tensor(ids, "int64")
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

-- One call is prepared at a time.
---@type any, any
local DEFAULTS, args = C.lt_sample_defaults(), ffi.new "lt_sample_args"
local ARGS_BYTES = ffi.sizeof(args) --[[@as integer]]

local function call(operation, c_function, out, logits, drafts, options, stores)
  local kept
  ffi.copy(args, DEFAULTS, ARGS_BYTES)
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
  return tensor.take(fields[name])
end

local function take_info()
  return { logprob = take "logprob", top_ids = take "top_ids", top_logprobs = take "top_logprobs" }
end

---@param operation string
---@param c_function function
---@return function
local function sample_through(operation, c_function)
  return function(logits, options)
    call(operation, c_function, fields, logits, nil, options, SAMPLE)
    return take "tokens", take_info()
  end
end

---@param operation string
---@param c_function function
---@return function
local function verify_through(operation, c_function)
  return function(logits, drafts, options)
    call(operation, c_function, fields, logits, drafts, options, VERIFY)
    local verdict = take_info()
    verdict.accept_tokens, verdict.accept_num = take "tokens", take "accept_num"
    verdict.step_idx, verdict.stop_flags = take "step_idx", take "stop_flags"
    return verdict
  end
end

---Draws an int64 token from each row of [B, V] logits.
---@type fun(logits: lt.Tensor, options?: lt.SampleOptions): lt.Tensor, lt.SampleInfo
lt.sample = sample_through("lt.sample", C.lt_sample)

---Accepts a prefix of each sequence's K drafts, given [B, K + 1, V] logits, and draws the next.
---@type fun(logits: lt.Tensor, drafts: lt.Tensor, options?: lt.VerifyOptions): lt.Verdict
lt.verify = verify_through("lt.verify", C.lt_verify)

---`lt.sample` in float64 on the host, with random numbers of its own.
---@type fun(logits: lt.Tensor, options?: lt.SampleOptions): lt.Tensor, lt.SampleInfo
lt.reference.sample = sample_through("lt.reference.sample", C.lt_sample_reference)

---`lt.verify` in float64 on the host, with random numbers of its own.
---@type fun(logits: lt.Tensor, drafts: lt.Tensor, options?: lt.VerifyOptions): lt.Verdict
lt.reference.verify = verify_through("lt.reference.verify", C.lt_sample_reference)

---The float64 probabilities that `lt.sample` draws from.
---@param logits lt.Tensor
---@param options? lt.SampleOptions
---@return lt.Tensor
function lt.reference.distribution(logits, options)
  local operation, out = "lt.reference.distribution", tensor.blank()
  return call(operation, C.lt_sample_distribution, out, logits, nil, options, SAMPLE)
end

explain.register("sample", lt.sample, function(plan, logits, options)
  call("lt.explain", C.lt_sample_explain, plan, logits, nil, options, SAMPLE)
  return C.LT_OK
end)

explain.register("verify", lt.verify, function(plan, logits, drafts, options)
  call("lt.explain", C.lt_sample_explain, plan, logits, drafts, options, VERIFY)
  return C.LT_OK
end)
