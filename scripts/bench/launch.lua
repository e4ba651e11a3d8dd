-- The host's time for one launch of a cached kernel with three arguments, in microseconds.

local bench = require "lunatile.lab.bench"
local core = require "lunatile.core"
local ffi = require "ffi"
local lt = require "lunatile"
local support = require "support"

ffi.cdef [[
int cuModuleLoadData(void **module, const void *image);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                   void *stream, void **arguments, void **extra);
]]
---@type any
local driver = ffi.load "libcuda.so.1"

local SOURCE = [[extern "C" __global__ void scale(float* x, float s, int n) {
  if (threadIdx.x < n) x[threadIdx.x] *= s * (LT_ALIGN(x) > 0);
}]]
local scale, x, launch = lt.kernel(SOURCE, "scale"), lt.zeros { 32 }, { grid = 1, block = 32 }
scale(launch, x, 2, 32)

local module, entry = ffi.new "void *[1]", ffi.new "void *[1]"
assert(driver.cuModuleLoadData(module, scale:variants()[1].cubin) == 0)
assert(driver.cuModuleGetFunction(entry, module[0], "scale") == 0)
local held = { ffi.new("void *[1]", x.data), ffi.new("float[1]", 2), ffi.new("int[1]", 32) }
local arguments, stream = ffi.new("void *[3]", held), lt.stream_handle()

-- Few enough calls that the driver's queue never fills.
local CALLS, ROUNDS = 200, 300

local subjects = {
  {
    "cuLaunchKernel from LuaJIT",
    function()
      for _ = 1, CALLS do
        driver.cuLaunchKernel(entry[0], 1, 1, 1, 32, 1, 1, 0, stream, arguments, nil)
      end
    end,
  },
  {
    "lunatile kernel",
    function()
      for _ = 1, CALLS do
        scale(launch, x, 2, 32)
      end
    end,
  },
  {
    "lunatile x + x",
    function()
      for _ = 1, CALLS do
        local _ = x + x
      end
    end,
  },
}

local function run()
  local times, garbage = { {}, {}, {} }, { {}, {}, {} }
  for round = 1, ROUNDS do
    for i, subject in ipairs(subjects) do
      lt.synchronize()
      collectgarbage()
      local heap, start = collectgarbage "count", lt.clock_us()
      subject[2]()
      times[i][round] = (lt.clock_us() - start) / CALLS
      garbage[i][round] = math.max(collectgarbage "count" - heap, 0) * 1024 / CALLS
    end
  end
  core.keep_alive(held)

  local peers = support.peers("launch", { { calls = CALLS, rounds = ROUNDS } })[1]
  local cases = {}
  for i, subject in ipairs(subjects) do
    local columns = { lua_garbage_bytes = bench.timing_of(garbage[i]).median_us }
    cases[i] = { label = subject[1], timing = bench.timing_of(times[i]), columns = columns }
  end
  for _, name in ipairs { "CuPy RawKernel", "torch.add", "Triton" } do
    cases[#cases + 1] = { label = name, timing = peers[name] and { median_us = peers[name] } }
  end
  support.cases("launch", cases, {}, function(case)
    return case.timing, { columns = case.columns }
  end)
end

return { run = run }
