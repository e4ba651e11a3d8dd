local ffi = require "ffi"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local testing = require "lunatile.testing"
local utils = require "pl.utils"

local kernel, raises = helpers.kernel, helpers.raises
local ONE = { grid = 1, block = 1 }

describe("LT_ALIGN", function()
  local REPORT = "const char* x, int* out"

  local function seen_by(k, x)
    local out = lt.zeros({ 1 }, "int32")
    k(ONE, x, out)
    return out:item()
  end

  it("is the alignment measured at each call, with a variant for each", function()
    local k, x =
      kernel(REPORT, "constexpr int a = LT_ALIGN(x); out[0] = a;"), lt.zeros({ 64 }, "int8")
    for _, skipped in ipairs { 0, 1, 4, 3, 16, 12 } do
      assert.equal(x:narrow(1, 1 + skipped, 8):alignment(), seen_by(k, x:narrow(1, 1 + skipped, 8)))
    end
    local variants = k:variants()
    assert.same({ 3, { x = 4, out = 16 } }, { #variants, variants[3].alignments })
    assert.is_true(variants[1].registers > 0 and variants[1].spills == 0)
    assert.matches(".entry k", variants[1].ptx)
  end)

  it("counts the strides of a strided kernel, and can be capped", function()
    local body = "out[0] = [&] { return LT_ALIGN(x); }();"
    local rows = lt.zeros({ 4, 24 }, "int8"):narrow(2, 1, 16)
    assert.equal(8, seen_by(kernel(REPORT, body, { kernel = { strided = true } }), rows))
    assert.equal(2, seen_by(kernel(REPORT, body, { kernel = { max_align = 2 } }), rows:clone()))
    raises("argument 1 (x): the tensor is not contiguous", seen_by, kernel(REPORT, body), rows)
    raises(
      "max_align: expected 1, 2, 4, 8 or 16, got 3",
      kernel,
      REPORT,
      body,
      { kernel = { max_align = 3 } }
    )
  end)

  it("finds parameters through comments, attributes, templates and other kernels", function()
    local k = lt.kernel(
      [[
      // __global__ void pick(char* decoy, char* x) {
      __global__ void other(float* y, char* x) { y[0] = LT_ALIGN(y); }
      namespace space {
      template <class T, int N> __global__ void __launch_bounds__(N * 32)
      pick(const T* __restrict__ /* not, this */ x, lt::choose<true, int, float>* out) {
        *out = LT_ALIGN(x) * N;
      }}]],
      "space::pick<short, 2>"
    )
    assert.equal(4, seen_by(k, lt.zeros({ 4 }, "int16"):aligned(2)))
    raises(
      "at most 64 threads",
      k,
      { grid = 1, block = 65 },
      lt.zeros({ 4 }, "int16"),
      lt.zeros({ 1 }, "int32")
    )
  end)

  it("fails to compile for any other name", function()
    local x, message = lt.zeros { 4 }, "LT_ALIGN takes the name of a pointer parameter"
    raises(message, kernel("float* x, int n", "x[0] = LT_ALIGN(n);"), ONE, x, 1)
    raises(message, kernel("float* x", "float* y = x + 1; x[0] = LT_ALIGN(y);"), ONE, x)
    local helper = { before = "__device__ int f(float* x) { return LT_ALIGN(x); }" }
    raises(message, kernel("float* x", "x[0] = f(x + 1);", helper), ONE, x)
    local hidden = { before = "#define TWO float* a, float* b" }
    raises("written out", kernel("TWO, float* x", "x[0] = LT_ALIGN(x);", hidden), ONE, x, x, x)
  end)

  it("sets the width of the vector helpers, which stay inside the tensor", function()
    local k = kernel(
      "const T* x, T* y, int n",
      [[int i = N * threadIdx.x;
      lt::store<LT_ALIGN(y)>(y + i, lt::load<N, LT_ALIGN(x)>(x + i, n - i), n - i);]],
      { before = "#include <lunatile/vector.cuh>", kernel = { defines = { T = "float", N = 4 } } }
    )
    local x = lt.randn { 31 }
    testing.each_misalignment(x, function(shifted)
      local y, check_guards = testing.guarded({ 31 }, "float32")
      k({ grid = 1, block = 10 }, shifted, y, 31)
      assert.allclose(y, x)
      check_guards()
    end)
    local variants = k:variants()
    assert.matches("ld.global.v4", variants[1].ptx)
    assert.not_matches("ld.global.v", variants[2].ptx)
  end)
end)

describe("a kernel's arguments", function()
  it("convert to the parameters' types", function()
    ffi.cdef "struct spec_pair { int a; double b; };"
    local k = kernel(
      "double* out, signed char a, unsigned b, long long c, __half d, "
        .. "bool e, pair f, const float* none",
      "out[0] = a; out[1] = b; out[2] = c % 10; out[3] = d; "
        .. "out[4] = e; out[5] = f.a + f.b; out[6] = !none;",
      { before = "struct pair { int a; double b; };" }
    )
    local out = lt.zeros({ 7 }, "float64")
    k(
      ONE,
      out,
      -128,
      2 ^ 32 - 1,
      ffi.new("int64_t", 2 ^ 60) + 1,
      0.5,
      true,
      ffi.new("struct spec_pair", 2, 0.25),
      lt.null
    )
    assert.same({ -128, 2 ^ 32 - 1, 7, 0.5, 1, 2.25, 1 }, out:totable())
  end)

  it("are checked before the launch", function()
    local k, x = kernel("float4* x, float s, int n", "x->x = s + n;"), lt.zeros { 8 }
    raises("k: expected 3 arguments, got 2", k, ONE, x, 1)
    raises(
      "argument 1 (x): expected a tensor of float32, got float16",
      k,
      ONE,
      x:to "float16",
      1,
      1
    )
    raises("argument 1 (x): expected a tensor, got a number", k, ONE, 1, 1, 1)
    raises("aligned to 16 bytes", k, ONE, x:aligned(4), 1, 1)
    raises("argument 2 (s): expected a number, got a tensor", k, ONE, x, x, 1)
    raises("argument 2 (s): 1e+39 does not fit float32", k, ONE, x, 1e39, 1)
    raises("argument 3 (n): 2147483648 does not fit int32", k, ONE, x, 1, 2 ^ 31)
    raises("argument 3 (n): 2.5 does not fit int32", k, ONE, x, 1, 2.5)
    raises("argument 3 (n): expected a tensor, a number", k, ONE, x, 1, nil)
    assert.same({ 0, 0 }, { x:sum():item(), #k:variants() })
    k(ONE, x, 1, 2)
    assert.equal(3, x:sum():item())
    x:free()
    raises("argument 1 (x): the tensor has been freed", k, ONE, x, 1, 1)
  end)
end)

describe("a launch", function()
  local k, x
  setup(function()
    k = kernel("int* x", "atomicAdd(x, 1 + blockIdx.z * threadIdx.y);")
    x = lt.zeros({ 1 }, "int32")
  end)

  it("has up to three dimensions, and a stream", function()
    k({ grid = { 2, 1, 3 }, block = { 4, 2 }, stream = lt.stream() }, x)
    assert.equal(48 + 2 * 4 * 3, x:item())
  end)

  it("is refused where the hardware would refuse it", function()
    raises("grid: expected x from 1 to 2147483647, got 0", k, { grid = 0, block = 1 }, x)
    raises("grid: expected y from 1 to 65535", k, { grid = { 1, 65536 }, block = 1 }, x)
    raises("grid: expected an integer, got 1.5", k, { grid = 1.5, block = 1 }, x)
    raises("block: expected an integer, got nil", k, { grid = 1 }, x)
    raises("at most 1024 threads, got 2048", k, { grid = 1, block = { 64, 32 } }, x)
    raises("shared: expected 0 to", k, { grid = 1, block = 1, shared = 2 ^ 20 }, x)
    raises("does not divide", k, { grid = 3, block = 1, cluster = 2 }, x)
    raises("unknown option 'blocks'; did you mean 'block'?", k, { grid = 1, blocks = 1 }, x)
    raises("the first argument: expected a table", k, x)
  end)
end)

describe("a kernel's source", function()
  it("that does not compile gives the log with its own line numbers", function()
    local message = raises(
      "undeclared_name",
      kernel("float* x", "\nx[0] = undeclared_name;"),
      ONE,
      lt.zeros { 1 }
    )
    assert.matches("k[:(]4[:)]", message)
    raises("absent", lt.kernel("__global__ void present() {}", "absent"), ONE)
    raises('cannot find "nowhere.h"', lt.kernel('#include "nowhere.h"', "k"), ONE)
  end)

  it("can come from a file as editors save it, with headers beside it or in a folder", function()
    local folder = helpers.temporary_folder()
    helpers.shell("mkdir " .. folder .. "/far")
    utils.writefile(folder .. "/near.h", "#pragma once\rconstexpr int near = 1;")
    utils.writefile(folder .. "/far/far.h", '#include "../near.h"\n#define FAR \\\r\n 20')
    local source = '\239\187\191#include "near.h"\r\n#include <far.h>\r\n'
      .. "__global__ void k(int* x) { *x = near + FAR; }"
    utils.writefile(folder .. "/k.cu", source)
    local x = lt.zeros({ 1 }, "int32")
    lt.kernel_file(folder .. "/k.cu", "k", { include = folder .. "/far" })(ONE, x)
    assert.equal(21, x:item())
    utils.writefile(folder .. "/wide.cu", "\255\254/\0/\0")
    raises("save it as UTF-8", lt.kernel_file, folder .. "/wide.cu", "k")
    raises("No such file", lt.kernel_file, folder .. "/none.cu", "k")
  end)

  it("can include the usual headers, on both compilers", function()
    local before = ""
    for header in
      (
        "cuda_runtime.h cuda_fp16.h cuda_bf16.h cstdint "
        .. "cfloat climits cmath type_traits stdlib.h"
      ):gmatch "%S+"
    do
      before = before .. ("#include <%s>\n"):format(header)
    end
    local k = kernel(
      "float* out",
      [[static_assert(std::is_same_v<std::int8_t, int8_t> && std::is_signed<float>::value &&
        INT_MAX > 0);
      half2 h = __hfma2(__floats2half2_rn(1, 2), __float2half2_rn(3),
        make_half2(half(1), half(-1)));
      __nv_bfloat16 b = __float2bfloat16(1.5f) * __nv_bfloat16(2);
      b += 1;
      out[0] = __low2float(h); out[1] = __half22float2(h * h).y; out[2] = __bfloat162float(-b);
      out[3] = std::fmax(-INFINITY, -FLT_MAX) < 0 && isnan(NAN);]],
      { before = before }
    )
    local out = lt.zeros { 4 }
    k(ONE, out)
    assert.same({ 4, 25, -4, 1 }, out:totable())
    assert.matches("f16x2", k:variants()[1].ptx)
  end)
end)
