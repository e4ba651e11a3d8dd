-- Decoding in two data-parallel groups of two ranks:
--   mpirun -n 4 scripts/lunatile examples/tensor_parallel.lua
-- The ranks of a group hold logits that differ in their last bits, so even with one seed they
-- sooner or later sample different texts. With `group`, all take their first rank's tokens.

local lt = require "lunatile"

local VOCABULARY, STEPS, DRAFTS = 256, 16, 3

local world = lt.comm.world()
local tp = world:tensor_parallel(world.size > 1 and 2 or 1)
local replica = math.floor(world.rank / tp.size)

-- A model whose logits follow from the last token, and are nearly tied. Ranks round differently.
local function logits_after(token)
  local shared = lt.randn({ 1, VOCABULARY }, { seed = VOCABULARY * replica + token }) * 0.02 + 4
  return (shared + lt.randn({ 1, VOCABULARY }, { seed = 1000 + tp.rank }) * 0.004):to "bfloat16"
end

local function decode_plainly(group)
  local text = { 0 }
  for position = 1, STEPS do
    local options = { top_k = 20, seed = 42, position = position, group = group }
    text[position + 1] = lt.sample(logits_after(text[position]), options):item()
  end
  return text
end

-- Drafts are the text that the first rank would write, with every fifth token wrong.
local function decode_speculatively(group, guide)
  local text, steps, stops = { 0 }, lt.ones({ 1 }, "int64"), lt.zeros({ 1 }, "bool")
  repeat
    local drafts, logits = {}, lt.empty({ 1, DRAFTS + 1, VOCABULARY }, "bfloat16")
    for place = 0, DRAFTS do
      logits:select(2, place + 1):copy(logits_after(drafts[place] or text[#text]))
      local position = #text + place + 1
      drafts[place + 1] = place < DRAFTS and (position % 5 > 0 and guide[position] or 0) or nil
    end
    local verdict = lt.verify(logits, lt.tensor({ drafts }, "int64"), {
      top_k = 20,
      seed = 42,
      step_idx = steps,
      stop_flags = stops,
      max_len = STEPS + 1,
      group = group,
    })
    for i = 1, verdict.accept_num:item() do
      text[#text + 1] = verdict.accept_tokens:select(2, i):item()
    end
  until stops:item()
  return text
end

-- Every rank's text, in all of them.
local function show(title, text)
  local lines = {}
  for rank = 0, world.size - 1 do
    local theirs = lt.tensor(text, "int64")
    world:broadcast(theirs, rank)
    lines[rank] = table.concat(theirs:totable(), " ", 2)
    if world.rank == 0 then
      print(("%-28s rank %d: %s"):format(rank == 0 and title or "", rank, lines[rank]))
    end
  end
  return lines
end

local agreed = decode_plainly(tp)
local apart = show("Plain, each for itself", decode_plainly())
local together = show("Plain, broadcast", agreed)
local drafts_apart = show("Speculative, each for itself", decode_speculatively(nil, agreed))
local drafts_together = show("Speculative, broadcast", decode_speculatively(tp, agreed))

for rank = 0, world.size - 1 do
  local first = rank - rank % tp.size
  assert(together[rank] == apart[first] and drafts_together[rank] == apart[first])
  assert(drafts_apart[rank] == apart[rank])
  assert(
    (apart[rank] == apart[0]) == (rank == 0) and (apart[rank] == apart[first]) == (rank == first)
  )
end
if world.rank == 0 then
  print "All checks passed."
end
