-- The host's time for one call, in microseconds: of a cached kernel with three arguments, and of
-- each operation on small tensors, from Lua and from C.

local bench = require "lunatile.lab.bench"
local core = require "lunatile.core"
local ffi = require "ffi"
local location = require "lunatile.location"
local lt = require "lunatile"
local support = require "support"
local system = require "lunatile.system"

ffi.cdef [[
int cuModuleLoadData(void **module, const void *image);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                   void *stream, void **arguments, void **extra);
int call_add(lt_tensor *x), call_mode(lt_tensor *x), call_matmul(lt_tensor *x);
int call_sample(lt_tensor *x), call_gated(lt_tensor *x, lt_tensor *beta);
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

local function from_c()
  local calls
  system.with_folder(function(folder)
    local source, built = location.scripts .. "/bench/calls.c", folder .. "/calls.so"
    local flags = "cc -O2 -shared -fPIC "
    local paths = system.quote("-I", location.headers, "-o", built, source, location.library)
    local _, status, errors = system.run(flags .. paths)
    assert(status == 0, errors)
    calls = ffi.load(built)
  end)
  return calls
end

local function inputs()
  local heads = lt.zeros({ 1, 16, 1, 64 }, "bfloat16")
  local beta = lt.zeros({ 1, 16, 1 }, "bfloat16")
  return {
    lt = lt,
    assert = assert,
    C = from_c(),
    driver = driver,
    entry = entry[0],
    stream = stream,
    arguments = arguments,
    scale = scale,
    launch = launch,
    x = x,
    y = x:clone(),
    square = lt.zeros({ 64, 64 }, "bfloat16"),
    bytes = lt.zeros({ 16, 256 }, "int8"),
    logits = lt.zeros { 4, 1000 },
    drafted = lt.zeros { 2, 3, 1000 },
    drafts = lt.zeros({ 2, 2 }, "int64"),
    steps = lt.zeros({ 2 }, "int64"),
    stopped = lt.zeros({ 2 }, "bool"),
    heads = heads,
    beta = beta,
  }
end

local GATED = "q = heads, k = heads, v = heads, beta = beta"
local SUBJECTS = {
  {
    "Bare cuLaunchKernel",
    "driver.cuLaunchKernel(entry, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nil)",
  },
  { "A user's kernel", "scale(launch, x, 2, 32)" },
  { "x + x", "local _ = x + x" },
  { "lt.map", "lt.map('a * x + 1', { a = 2, x = x })" },
  { "x:copy", "y:copy(x)" },
  { "x:to", "x:to 'float16'" },
  { "x:sum", "square:sum(1)" },
  { "lt.mode", "lt.mode(bytes, { mask = bytes })" },
  { "lt.matmul", "lt.matmul(square, square)" },
  { "lt.sample", "lt.sample(logits, { top_k = 50, top_p = 0.9 })" },
  { "lt.verify", "lt.verify(drafted, drafts, { step_idx = steps, stop_flags = stopped })" },
  { "lt.delta.gated", "lt.delta.gated { " .. GATED .. " }" },
  { "lt.delta.gated_backward", "lt.delta.gated_backward { d_o = heads, " .. GATED .. " }" },
  { "lt_apply, from C", "assert(C.call_add(x) == 0)" },
  { "lt_mode, from C", "assert(C.call_mode(bytes) == 0)" },
  { "lt_matmul, from C", "assert(C.call_matmul(square) == 0)" },
  { "lt_sample, from C", "assert(C.call_sample(logits) == 0)" },
  { "lt_delta, from C", "assert(C.call_gated(heads, beta) == 0)" },
}

-- A burst is too short to fill the driver's queue. A round is long enough to collect its garbage.
local CALLS, BURSTS, ROUNDS = 100, 50, 3

local function burst_us(burst)
  lt.synchronize()
  local start = lt.clock_us()
  burst()
  return lt.clock_us() - start
end

-- In turns with the bare call. The first round fills the allocator's cache, and does not count.
local function timings_of(burst, bare_burst)
  local own, bare = {}, {}
  for round = 0, ROUNDS do
    own[round], bare[round] = 0, 0
    for _ = 1, BURSTS do
      own[round] = own[round] + burst_us(burst) / BURSTS / CALLS
      bare[round] = bare[round] + burst_us(bare_burst) / BURSTS / CALLS
    end
  end
  return bench.timing_of(own), bench.timing_of(bare)
end

local function counts_of(burst)
  collectgarbage "stop"
  local launches, heap = lt.counters().launches, collectgarbage "count"
  burst()
  local garbage = math.floor((collectgarbage "count" - heap) * 1024 / CALLS)
  collectgarbage "restart"
  return { lua_garbage_bytes = garbage, launches = (lt.counters().launches - launches) / CALLS }
end

local function run()
  local cases, names = {}, inputs()
  for i, subject in ipairs(SUBJECTS) do
    local burst = assert(loadstring(("for _ = 1, %d do %s end"):format(CALLS, subject[2])))
    cases[i] = { label = subject[1], burst = setfenv(burst, names) }
    local timing, bare = timings_of(burst, cases[1].burst)
    local columns = counts_of(burst)
    columns.above_launches_us = i > 1 and timing.median_us - columns.launches * bare.median_us
      or nil
    cases[i].timing, cases[i].columns = timing, columns
  end
  core.keep_alive(held)

  local peers = support.peers("launch", { { calls = CALLS, rounds = BURSTS * ROUNDS } })[1]
  for _, name in ipairs { "CuPy RawKernel", "torch.add", "Triton" } do
    cases[#cases + 1] = { label = name, timing = peers[name] and { median_us = peers[name] } }
  end
  support.cases("launch", cases, {}, function(case)
    return case.timing, { columns = case.columns }
  end)
end

return { run = run }
