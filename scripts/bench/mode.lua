-- Mode beside PyTorch and the floor, in microseconds.

local lt = require "lunatile"
local support = require "support"
local system = require "lunatile.system"
local testing = require "lunatile.testing"

local function case_of(dtype, rows, columns, low, high, extra)
  local entry = extra or {}
  entry.dtype, entry.shape, entry.low, entry.high = dtype, { rows, columns }, low, high
  entry.masked = dtype == "int8"
  entry.label = ("%s %d x %d, %.0f to %.0f"):format(dtype, rows, columns, low, high - 1)
    .. (entry.offsets and ", misaligned" or "")
    .. (entry.skewed and ", skewed" or "")
    .. (entry.dim and ", dim 1" or "")
  return entry
end

local listed = {}
local function case(...)
  listed[#listed + 1] = case_of(...)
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

local function drawn_case()
  local dtype, elements =
    support.pick { "int8", "int8", "int16", "int32", "int64", "float32" }, support.size(100, 2 ^ 28)
  local columns, bits = support.size(2, elements), math.min(tonumber(dtype:match "%d+") - 1, 24)
  local entry =
    { peer = true, skewed = math.random(3) == 1, dim = math.random(5) == 1 and 1 or nil }
  entry.offsets = dtype == "int8" and math.random(3) == 1 and { 3, 10 } or nil
  return case_of(
    dtype,
    math.floor(elements / columns),
    columns,
    0,
    support.size(2, 2 ^ bits),
    entry
  )
end

local function measure(name, cases, bench)
  local peers = support.peers("mode", cases)
  support.cases(name, cases, bench, function(entry, index)
    local x = lt.randint(entry.low, entry.high, entry.shape, entry.dtype)
    x = entry.skewed and lt.where(lt.rand(entry.shape):lt(0.9), 1, x) or x
    local mask = entry.masked and lt.randint(0, 2, entry.shape, "bool") or nil
    if mask and entry.offsets then
      x, mask = testing.misaligned(x, entry.offsets[1]), testing.misaligned(mask, entry.offsets[2])
    end
    local options, columns = { mask = mask, dim = entry.dim }, peers[index]
    local plan = lt.explain("mode", x, options)
    columns.method, columns.workspace_mb = plan.method, plan.workspace / 1e6
    return function()
      lt.mode(x, options)
    end, {
      bytes = support.bytes(x, mask) + support.bytes(lt.mode(x, options)),
      columns = support.beside(columns),
    }
  end)
end

local FIRST_CALL = [[
  local x, mask = lt.empty({128, 8192}, "int8"), lt.empty({128, 8192}, "bool")
  local start = lt.clock_us()
  lt.mode(x, {mask = mask})
  lt.synchronize()
  print(lt.clock_us() - start)]]

local function run()
  measure("mode", listed, { seconds = 0.03 })
  system.with_folder(function(cache)
    local main = assert(package.searchpath("lunatile.main", package.path))
    local command =
      system.quote("env", "LUNATILE_CACHE=" .. cache, "luajit", main, "-e", FIRST_CALL)
    support.sweep {
      name = "first_mode",
      axes = { cache = { "empty", "full" } },
      setup = function()
        return { median_us = tonumber((system.run(command))) }
      end,
    }
  end)
end

return {
  run = run,
  run_wide = function()
    measure("wide_mode", support.drawn(drawn_case), support.BRIEF)
  end,
}
