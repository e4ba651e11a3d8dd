-- Matmul beside cuBLAS, the two taking turns. Times are cold, in microseconds. A layout has a
-- letter for a and one for b: r is row-major and c column-major, so "rc" is K-major in both.

local cublas = require "cublas"
local lt = require "lunatile"
local support = require "support"
local testing = require "lunatile.testing"

local function matrix(rows, columns, dtype, order)
  return order == "c" and lt.randn({ columns, rows }, dtype):transpose(1, 2)
    or lt.randn({ rows, columns }, dtype)
end

-- Only what is ragged is copied, into buffers that already exist.
local function padded_cublas(a, b, c)
  local function up(size)
    return math.ceil(size / 8) * 8
  end
  local function padded(x, turned)
    local rows, columns = unpack(x.shape)
    if rows % 8 == 0 and columns % 8 == 0 and x:alignment() == 16 then
      return x
    end
    local whole = matrix(up(rows), up(columns), x.dtype, turned):fill(0)
    return whole, whole:narrow(1, 1, rows):narrow(2, 1, columns)
  end
  local whole_a, part_a = padded(a)
  local whole_b, part_b = padded(b, "c")
  local whole_c, part_c = padded(c)
  local multiply = cublas(whole_a, whole_b, whole_c)
  return function()
    if part_a then
      part_a:copy(a)
    end
    if part_b then
      part_b:copy(b)
    end
    multiply()
    return part_c and c:copy(part_c)
  end
end

-- On a corner of the result, as the reference is slow.
local function error_of(c, a, b)
  local rows, columns = math.min(c.shape[1], 16), math.min(c.shape[2], 256)
  local want = lt.reference.matmul(a:narrow(1, 1, rows), b:narrow(2, 1, columns))
  return testing.rms_error(c:narrow(1, 1, rows):narrow(2, 1, columns), want)
end

local function setup(case)
  local m, n, k, dtype, layout = case[1], case[2], case[3], case[4] or "bfloat16", case[5] or "rc"
  local a, b = matrix(m, k, dtype, layout:sub(1, 1)), matrix(k, n, dtype, layout:sub(2))
  a = case.shifted and a:aligned(2) or a
  local options, theirs =
    { out = lt.empty({ m, n }, dtype), precision = case.precision }, lt.empty({ m, n }, dtype)
  local function columns(timing, peers)
    return {
      speed_up = peers.cublas.median_us / timing.median_us,
      rms_error = error_of(options.out, a, b),
      rms_error_of_cublas = error_of(theirs, a, b),
    }
  end
  local peers = {
    cublas = cublas(a, b, theirs, case.precision),
    padded_cublas = case.padded and padded_cublas(a, b, lt.empty({ m, n }, dtype)),
  }
  return function()
    lt.matmul(a, b, options)
  end, {
    bytes = support.bytes(a, b, theirs),
    flops = 2 * m * n * k,
    unit = "tensor",
    peers = peers,
    columns = columns,
  }
end

local function labelled(case)
  local dtype = case.precision or case[4] or "bfloat16"
  case.label = ("%s %d x %d x %d %s"):format(dtype, case[1], case[2], case[3], case[5] or "rc")
    .. (case.shifted and ", a one element in" or "")
  return case
end

local function section(name, cases)
  for _, case in ipairs(cases) do
    labelled(case)
  end
  support.cases("matmul_" .. name, cases, support.COLD, setup)
end

local function drawn_case()
  local multiple = support.pick { 1, 8 }
  local function side()
    return multiple * support.size(1, 16384 / multiple)
  end
  local dtype = support.pick { "bfloat16", "bfloat16", "float32" }
  return labelled { side(), side(), side(), dtype, support.pick { "rc", "rr", "cc", "cr" } }
end

local function run()
  local cubes = {}
  for _, size in ipairs { 2048, 4096, 8192 } do
    for _, dtype in ipairs { "bfloat16", "float16" } do
      for _, layout in ipairs { "rc", "rr", "cc", "cr" } do
        cubes[#cubes + 1] = { size, size, size, dtype, layout }
      end
    end
  end
  section("aligned", cubes)
  section("tf32", {
    { 4096, 4096, 4096, "float32", "rc", precision = "tf32" },
    { 4096, 4096, 4096, "float32", "rr", precision = "tf32" },
  })
  section("small", {
    { 256, 256, 256 },
    { 512, 512, 512 },
    { 768, 768, 768 },
    { 1024, 1024, 1024 },
    { 1, 8192, 8192 },
    { 16, 8192, 8192 },
    { 128, 8192, 8192 },
    { 128, 7168, 8192 },
  })
  section("misaligned", {
    { 4095, 4095, 4095, padded = true },
    { 4096, 4096, 4097, padded = true },
    { 4096, 50257, 768, padded = true },
    { 4096, 4096, 4096, padded = true, shifted = true },
  })
  local floats = {}
  for i, size in ipairs {
    { 4096, 4096, 4096 },
    { 8192, 8192, 8192 },
    { 1024, 1024, 1024 },
    { 512, 512, 512 },
    { 200, 200, 200 },
    { 4096, 4096, 64 },
    { 1, 8192, 8192 },
    { 64, 4096, 4096 },
    { 128, 128, 100000 },
  } do
    floats[i] = { size[1], size[2], size[3], "float32", "rr" }
  end
  section("float32", floats)

  -- Sides are multiples of 8 from 64 to 16384, uniform in their logarithm.
  math.randomseed(support.SEED)
  local drawn = {}
  for i = 1, 30 do
    local function side()
      return 8 * math.floor(8 * 2 ^ (8 * math.random()))
    end
    drawn[i] = { side(), side(), side(), "bfloat16", ({ "rc", "rr", "cc", "cr" })[math.random(4)] }
  end
  section("random", drawn)
end

return {
  run = run,
  run_wide = function()
    support.cases("wide_matmul", support.drawn(drawn_case), support.BRIEF, setup)
  end,
}
