-- lt.sample and lt.verify. The references have their own random numbers, so each token is looked up
-- in the reference's distribution, and the reference then judges drafts against those tokens.

local draw = require "spec.stress.draw"
local host = require "lunatile.host"
local layouts = require "spec.stress.layouts"
local lt = require "lunatile"
local testing = require "lunatile.testing"
local values = require "spec.stress.values"

local sampling = {}

local random, with = math.random, require("spec.support.delta").with

-- The dtype and the layout of the logits, and the features.
local MENU = {
  { "float32", "padded" },
  { "bfloat16", "shifted", logprobs = true },
  { "float16", "padded", allowed = true, penalties = true },
  { "float32", "shifted", penalties = true, logprobs = true, draft_probs = true },
  { "bfloat16", "stepped", allowed = true },
}
-- The kernels' float32 can move a filter's boundary by about 1e-6.
local BOUNDARY = 2e-6
local TOO_UNLIKELY = 1e-14

local function placed(shape, dtype, element_at, kind)
  return layouts.input(values.tensor(shape, dtype, element_at), kind)
end

-- On a grid, where the penalties below are exact and so cannot break a tie another way.
local function logit_data()
  local scale, grid = draw.among { 0, 0.01, 1, 3, 8 }, draw.among { 1, 1024, 1024 }
  local holes, slope = draw.among { 0, 0, 0.1, 0.99 }, draw.among { 0, 0, 1e-3 }
  return function(i)
    if draw.chance(holes) then
      return draw.chance(0.5) and -math.huge or 0 / 0
    end
    return math.floor((scale * draw.normal() + slope * (i % 9973)) * grid) / grid
  end
end

-- One of the choices for all rows, or a tensor of them.
local function setting(rows, dtype, choices)
  local function choose()
    return draw.among(choices)
  end
  return draw.chance(0.6) and choose() or placed({ rows }, dtype, choose)
end

local function token_data(vocabulary)
  local most = draw.size(vocabulary)
  return function()
    return draw.chance(0.1) and -1 or random(most) - 1
  end
end

-- `shape` is that of the logits.
local function options_for(entry, shape)
  local rows, vocabulary = shape[1], shape[#shape]
  local options = {
    temperature = setting(rows, "float32", { 0, 0.5, 1, 1, 1.75 }),
    top_k = setting(rows, "int32", { 0, 0, 1, 50, draw.size(vocabulary + 1) }),
    top_p = setting(rows, "float32", { 1, 1, 0.9, random(), 0 }),
    min_p = setting(rows, "float32", { 0, 0, 0, 0.05, random() }),
    seed = setting(rows, "int64", { random(2 ^ 30), random(2 ^ 30) }),
    position = setting(rows, "int64", { 0, random(5000) }),
  }
  if entry.allowed then
    local words = { unpack(shape) }
    words[#words] = math.ceil(vocabulary / 32)
    local sparse = draw.chance(0.3)
    options.allowed = placed(words, "int32", function()
      return sparse and 2 ^ random(0, 63) or random() * 2 ^ 32
    end)
  end
  if entry.penalties then
    local longest = 2 * vocabulary + 8
    options.prompt_tokens = placed({ rows, draw.size(longest) }, "int32", token_data(vocabulary))
    options.output_tokens = placed({ rows, draw.size(longest) }, "int64", token_data(vocabulary))
    options.repetition_penalty = setting(rows, "float32", { 2, 0.5 })
    options.frequency_penalty = setting(rows, "float32", { 0, 1 / 64, -1 / 64 })
    options.presence_penalty = setting(rows, "float32", { 0, 1.5 })
  end
  return options
end

local function adjusted(given, adjust)
  if not lt.is_tensor(given) then
    return adjust(given)
  end
  local elements = host.read("setting", given)
  return (values.tensor(given.shape, "float32", function(i)
    return adjust(elements[i])
  end))
end

-- Each token must be one that can be drawn. Gives, for each row, whether any can.
local function assert_drawable(logits, options, token_of)
  local vocabulary, drawable = logits.shape[2], {}
  local lenient = with(options, {
    top_p = adjusted(options.top_p, function(p)
      return math.min(p + BOUNDARY, 1)
    end),
    min_p = adjusted(options.min_p, function(p)
      return p * (1 - BOUNDARY)
    end),
  })
  local p = host.read("distribution", lt.reference.distribution(logits, lenient))
  for row = 0, logits.shape[1] - 1 do
    local token, total = token_of(row), 0
    for id = 0, vocabulary - 1 do
      total = total + p[row * vocabulary + id]
    end
    drawable[row] = total > 0
    if
      token < -1
      or token >= vocabulary
      or token >= 0 and p[row * vocabulary + token] < TOO_UNLIKELY
    then
      error(("row %d cannot draw token %d"):format(row + 1, token))
    end
  end
  return drawable
end

local function assert_logprobs(logits, count, tokens, info)
  local _, want = lt.reference.sample(logits, { logprobs = count })
  assert(testing.allclose(info.top_ids, want.top_ids))
  assert(testing.allclose(info.top_logprobs, want.top_logprobs))
  local p, vocabulary = host.read("raw", lt.reference.distribution(logits)), logits.shape[2]
  values.expect(info.logprob, { logits.shape[1] }, "float32", function(row)
    return tokens[row] < 0 and -math.huge or math.log(p[row * vocabulary + tokens[row]])
  end)
end

-- The simulator takes milliseconds for each row.
local function rows_and_vocabulary(large, places)
  local most = (large and (draw.chance(0.1) and 160000 or 40000) or 2000) / places
  local vocabulary = math.max(draw.size(most), draw.size(most))
  return draw.size(math.min(most / vocabulary, large and 300 or 2)), vocabulary
end

function sampling.sample(large)
  local entry, shape = draw.among(MENU), { rows_and_vocabulary(large, 1) }
  local logits, options = placed(shape, entry[1], logit_data(), entry[2]), options_for(entry, shape)
  local asked = with(options, { logprobs = entry.logprobs and draw.size(129) - 1 })
  return {
    about = { logits, asked },
    call = function()
      local tokens, info = lt.sample(logits, asked)
      info.tokens = tokens
      return info
    end,
    check = function(results)
      local tokens = host.read("tokens", results.tokens)
      local drawable = assert_drawable(logits, options, function(row)
        return tonumber(tokens[row])
      end)
      for row = 0, shape[1] - 1 do
        assert(drawable[row] == (tokens[row] >= 0), "a row with tokens to draw gave -1")
      end
      if entry.logprobs then
        assert_logprobs(logits, asked.logprobs, tokens, results)
      end
    end,
  }
end

-- Logits with a clear favourite in most places, and drafts that mostly are the favourites.
local function logits_and_drafts(entry, shape)
  local rows, places, vocabulary = unpack(shape)
  local any_token, any_logit = token_data(vocabulary), logit_data()
  local _, favourites = values.tensor({ rows, places }, "int64", any_token)
  local lead = draw.among { 4, 40 }
  local logits = placed(shape, entry[1], function(i)
    return favourites[math.floor(i / vocabulary)] == i % vocabulary and lead or any_logit(i)
  end, entry[2])
  return logits,
    placed({ rows, places - 1 }, "int64", function(i)
      return draw.chance(0.9) and favourites[i + math.floor(i / (places - 1))] or any_token()
    end)
end

-- Logits that leave no choice but the emitted tokens. Where none was emitted, token 0 stands for
-- whatever could have been.
local function forced_logits(logits, drafts, options, emitted)
  local rows, places, vocabulary = unpack(logits.shape)
  local past = options.output_tokens and options.output_tokens.shape[2]
  local history, drawable = past and lt.empty({ rows, past + places - 1 }, "int64"), {}
  if history then
    history:narrow(2, 1, past):copy(options.output_tokens)
    history:narrow(2, past + 1, places - 1):copy(drafts)
  end
  for place = 1, places do
    local here = with(options, {
      allowed = options.allowed and options.allowed:select(2, place),
      output_tokens = history and history:narrow(2, 1, past + place - 1),
    })
    drawable[place - 1] = assert_drawable(logits:select(2, place), here, function(row)
      return tonumber(emitted[row * places + place - 1])
    end)
  end
  return (
    values.tensor(logits.shape, "float32", function(i)
      local row = math.floor(i / vocabulary)
      local chosen = i % vocabulary == math.max(tonumber(emitted[row]), 0)
      return chosen and drawable[row % places][math.floor(row / places)] and 0 or -math.huge
    end)
  )
end

function sampling.verify(large)
  local entry, places = draw.among(MENU), draw.size(large and 9 or 3)
  local rows, vocabulary = rows_and_vocabulary(large, places)
  local shape = { rows, places, vocabulary }
  local logits, drafts = logits_and_drafts(entry, shape)
  local options = options_for(entry, shape)
  local ending = {
    step_idx = values.tensor({ rows }, "int64", function()
      return random(0, 20)
    end),
    stop_flags = values.tensor({ rows }, "bool", function()
      return draw.chance(0.1) and 1 or 0
    end),
    eos = placed({ random(3) }, "int64", function()
      return random(vocabulary) - 1
    end),
    max_len = setting(rows, "int32", { 20, 1000 }),
  }
  local steps, check_steps = layouts.output({ rows }, "int64")
  local flags, check_flags = layouts.output({ rows }, "bool")
  local asked = with(with(options, ending), {
    step_idx = steps:copy(ending.step_idx),
    stop_flags = flags:copy(ending.stop_flags),
    draft_probs = entry.draft_probs
      and placed({ rows, places - 1, vocabulary }, "float16", function()
        return random() / math.sqrt(vocabulary)
      end, "shifted"),
  })
  return {
    about = { logits, drafts, asked },
    call = function()
      return lt.verify(logits, drafts, asked)
    end,
    check = function(results)
      local emitted = host.read("tokens", results.accept_tokens)
      local forced = forced_logits(logits, drafts, options, emitted)
      for name, want in pairs(lt.reference.verify(forced, drafts, ending)) do
        local same, why_not = testing.allclose(results[name], want)
        assert(same, ("%s: %s"):format(name, why_not))
      end
      check_steps()
      check_flags()
    end,
  }
end

return sampling
