local cases = require "spec.stress.cases"
local ffi = require "ffi"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local settings = require "spec.stress.settings"

ffi.cdef [[
  typedef struct { size_t before[4], mapped, between[2], in_use, after[2]; } stress_mallinfo;
  stress_mallinfo mallinfo2(void);
  int malloc_trim(size_t kept);
  int cuMemGetInfo_v2(size_t *free, size_t *total);
]]

local CALLS = settings.number("CALLS", settings.on_gpu and 50000 or 3100)
-- Cheap calls for each random case, which takes far longer.
local CHEAP_CALLS = settings.on_gpu and 18 or 108
local MIB = 2 ^ 20
-- In bytes. The least that a call could leak is 32, and malloc and the driver keep caches.
local GROWTH =
  { tensors = 0, heap = settings.on_gpu and MIB or MIB / 16, resident = 8 * MIB, device = 4 * MIB }

-- All processes count in it, so it is read only in a run that was asked for by its size.
local function device_bytes()
  if not (settings.on_gpu and settings.number "CALLS") then
    return nil
  end
  local sizes = ffi.new "size_t[2]"
  assert.equal(0, ffi.load("libcuda.so.1").cuMemGetInfo_v2(sizes, sizes + 1))
  return tonumber(sizes[1] - sizes[0])
end

local function footprint()
  lt.trim()
  ffi.C.malloc_trim(0)
  local heap = ffi.C.mallinfo2()
  return {
    tensors = lt.counters().live_bytes,
    heap = tonumber(heap.in_use + heap.mapped),
    resident = 1024 * helpers.read("/proc/self/status"):match "VmRSS:%s*(%d+)",
    device = device_bytes(),
  }
end

describe("host and device memory", function()
  it(("stay flat over %d calls #huge"):format(CALLS), function()
    local made, x = helpers.list(#cases.MAKERS, cases.make), lt.zeros { 8 }
    local stream = lt.stream()
    local function run(calls)
      for round = 1, calls / (1 + CHEAP_CALLS) do
        made[round % #made + 1].call()
        for _ = 1, CHEAP_CALLS / 2 do
          x:copy(x:clone():narrow(1, 1, 1))
        end
        if round % #made == 0 then
          local graph = lt.graph(made[1].call)
          stream:run(graph.replay, graph)
          lt.event():record():synchronize()
        end
      end
    end
    -- Until the caches are full.
    run(math.max(CALLS / 10, #made * (1 + CHEAP_CALLS)))
    local before = footprint()
    run(CALLS)
    for name, bytes in pairs(footprint()) do
      local growth = bytes - before[name]
      assert(growth <= GROWTH[name], ("%s memory grew by %d bytes"):format(name, growth))
    end
  end)
end)
