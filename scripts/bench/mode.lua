-- Mode beside PyTorch and the floor, in microseconds.

local lt = require "lunatile"
local support = require "support"

support.begin "Mode"

local cases = {}
local function case(dtype, rows, columns, low, high, extra)
  local entry = extra or {}
  entry.dtype, entry.shape, entry.low, entry.high = dtype, { rows, columns }, low, high
  entry.masked = dtype == "int8"
  cases[#cases + 1] = entry
end

for _, rows in ipairs { 16, 32, 64, 128 } do
  case("int8", rows, 4096, 0, 9, { peer = true })
  case("int8", rows, 8192, 0, 9, { peer = true })
end
case("int8", 4096, 4096, 0, 9, { peer = true })
case("int8", 65536, 64, 0, 9, { peer = true })
case("int8", 16384, 65536, 0, 9, { peer = true })
case("int8", 16384, 65536, 0, 9, { offsets = { 3, 10 } })
case("int8", 1, 2 ^ 28, 0, 9, { peer = true })
case("int8", 1, 2 ^ 28, 0, 9, { offsets = { 3, 10 } })
case("int8", 16384, 65536, -128, 128)
case("int8", 16384, 65536, 77, 78)
case("int32", 1024, 65536, 0, 1000, { peer = true })
case("int32", 2 ^ 22, 16, 0, 8, { peer = true })
case("int32", 65536, 1024, 0, 2 ^ 30, { peer = true })
case("int32", 1, 2 ^ 26, 0, 2 ^ 20, { peer = true })
-- Cases that nothing was tuned for.
case("int8", 65537, 50, 0, 9)
case("int8", 300000, 700, -128, 128)
case("int8", 30000, 5000, 0, 9, { dim = 1 })
case("int16", 5000, 9001, -3000, 3000, { peer = true })
case("int32", 1, 2 ^ 26, 5, 6)
case("int32", 1, 2 ^ 26, 0, 2 ^ 31, { peer = true })
case("int32", 700, 90001, 0, 2 ^ 31, { peer = true })
case("int64", 300000, 100, 0, 2 ^ 40, { peer = true })

local function shifted(x, bytes)
  local whole = lt.empty({ x:numel() + bytes }, x.dtype)
  return whole:narrow(1, 1 + bytes, x:numel()):view(x.shape):copy(x)
end

local function label(entry)
  local text = ("%s %d x %d, %.0f to %.0f"):format(
    entry.dtype,
    entry.shape[1],
    entry.shape[2],
    entry.low,
    entry.high - 1
  )
  return text .. (entry.offsets and ", misaligned" or "") .. (entry.dim and ", dim 1" or "")
end

local function measure(entry)
  local x = lt.randint(entry.low, entry.high, entry.shape, entry.dtype)
  local options =
    { mask = entry.masked and lt.randint(0, 2, entry.shape, "bool") or nil, dim = entry.dim }
  if entry.offsets then
    x, options.mask = shifted(x, entry.offsets[1]), shifted(options.mask, entry.offsets[2])
  end
  local size = tonumber(entry.dtype:match "%d+") / 8
  local bytes = x:numel() * (size + (entry.masked and 1 or 0))
    + entry.shape[entry.dim and 2 or 1] * (size + 8)
  local timing = lt.bench(function()
    lt.mode(x, options)
  end, { seconds = 0.1 })
  return timing, support.floor_us(bytes), lt.explain("mode", x, options)
end

local peers = support.peers("mode", cases)
support.floor_us(0)
support.header(
  "Case",
  "Method",
  "Cold",
  "Warm",
  "Wall",
  "Floor",
  "Cold / floor",
  "Workspace, MB",
  "torch.mode",
  "torch.sort",
  "scatter_add"
)
for i, entry in ipairs(cases) do
  local timing, floor, plan = measure(entry)
  local peer = peers[i]
  support.row(
    label(entry),
    plan.method,
    timing.median_us,
    timing.warm_us,
    timing.wall_us,
    floor,
    timing.median_us / floor,
    plan.workspace / 1e6,
    peer.mode,
    peer.sort,
    peer.scatter_add
  )
end

local FIRST_CALL = [[
  local x, mask = lt.empty({128, 8192}, "int8"), lt.empty({128, 8192}, "bool")
  local clock = require("lunatile.core").C.lt_clock_us
  local start = clock()
  lt.mode(x, {mask = mask})
  lt.synchronize()
  print((clock() - start) / 1e3)]]
local TWICE = [[export LUNATILE_CACHE=$(mktemp -d)
  for run in 1 2; do "$LUNATILE_SCRIPTS/lunatile" -e '%s'; done; rm -r "$LUNATILE_CACHE"]]
local runs = assert(io.popen(TWICE:format(FIRST_CALL)))
support.header("First mode of a process, ms", "Empty cache", "Full cache")
support.row("int8 128 x 8192", runs:read("*n", "*n"))
runs:close()
