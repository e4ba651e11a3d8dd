-- CUDA's own primitives, with the same expected values on the simulator and on the GPU.

local helpers = require "spec.support.helpers"
local lt = require "lunatile"
require "lunatile.testing"

-- Each case is a statement that sets `r` in thread `t` of 64, and the same in Lua.
local function conforms(cases, before)
  local body = "int t = threadIdx.x, lane = t % 32; const unsigned all = ~0u;\n"
  for i, case in ipairs(cases) do
    body = ("%s{ long long r; %s; out[%d * 64 + t] = r; }\n"):format(body, case[1], i - 1)
  end
  local out = lt.empty({ #cases, 64 }, "int64")
  helpers.kernel("long long* out", body, { before = before })(
    { grid = 1, block = 64, shared = 256 },
    out
  )
  for i, case in ipairs(cases) do
    local formula = assert(loadstring("local t, lane = ...; return " .. case[2]))
    local want = helpers.list(64, function(thread)
      return formula(thread - 1, (thread - 1) % 32)
    end)
    assert.same({ case[1], want }, { case[1], out:select(1, i):totable() })
  end
end

describe("both back ends agree on", function()
  it("shuffles", function()
    conforms {
      { "r = __shfl_sync(all, t, 35, 8)", "t - t % 8 + 3" },
      { "r = __shfl_up_sync(all, t, 3, 16)", "t % 16 >= 3 and t - 3 or t" },
      { "r = __shfl_down_sync(all, t * 0.5, 5) * 2", "lane < 27 and t + 5 or t" },
      { "r = __shfl_xor_sync(all, t * (1ll << 40), 9) >> 40", "bit.bxor(t, 9)" },
      {
        "r = lane < 4 ? __shfl_sync(0xf, t, 2) : __shfl_sync(~0xfu, t, 9)",
        "t - lane + (lane < 4 and 2 or 9)",
      },
    }
  end)

  it("votes and warp reductions", function()
    conforms {
      { "r = __ballot_sync(all, lane % 8 == 1)", "0x02020202" },
      { "r = __any_sync(all, t == 40) + 2 * __all_sync(all, t < 40)", "t < 32 and 2 or 1" },
      { "r = __match_any_sync(all, lane / 16)", "lane < 16 and 0xffff or 0xffff0000" },
      { "r = __reduce_add_sync(all, t)", "t < 32 and 496 or 1520" },
      { "r = __reduce_min_sync(all, -t)", "lane - t - 31" },
      { "r = __reduce_max_sync(all, unsigned(t - 1))", "t < 32 and 2 ^ 32 - 1 or 62" },
    }
  end)

  it("barriers and shared memory", function()
    conforms({
      { "__shared__ int s[64]; s[t] = t; __syncthreads(); r = s[63 - t]", "63 - t" },
      {
        "extern __shared__ int a[], b[]; a[t] = t; __syncthreads(); r = b[t ^ 1]",
        "bit.bxor(t, 1)",
      },
      { "__shared__ alignas(128) char c[1]; r = size_t(c) % 128", "0" },
      { "r = __syncthreads_count(t % 3 == 0)", "22" },
      { "r = !!__syncthreads_or(t == 9) + 2 * !!__syncthreads_and(t)", "1" },
      { "r = lt::block_reduce(t, [](int x, int y) { return x + y; })", "2016" },
    }, "#include <lunatile/reduce.cuh>")
  end)

  it("atomics", function()
    local function atomic(declaration, update, want)
      local text = "__shared__ %s s; if (t == 0) s = 5; __syncthreads(); %s; __syncthreads(); r = s"
      return { text:format(declaration, update), want }
    end
    conforms({
      atomic("float", "atomicAdd(&s, 0.5f)", "37"),
      atomic("__half", "atomicAdd(&s, __half(0.5f))", "37"),
      atomic("int", "atomicMin(&s, 9 - t)", "-54"),
      atomic("unsigned", "atomicInc(&s, 9)", "9"),
      atomic("unsigned long long", "atomicOr(&s, 1ull << t % 40)", "2 ^ 40 - 1"),
      atomic("int", "while (atomicCAS(&s, 5 + t, 6 + t) != 5 + t) {}", "69"),
    }, "#include <cuda_fp16.h>")
  end)

  it("integer and conversion intrinsics", function()
    conforms {
      { "r = __byte_perm(0x03020100, 0x07060504, 0x4170 + t % 8)", "0x04010700 + t % 8" },
      { "r = __funnelshift_r(0x100, 1, t + 32 - lane + 8)", "0x1000001" },
      { "r = __clz(t) + __popc(1 << lane) + __ffs(0)", "33 - select(2, math.frexp(t))" },
      { "r = __float2int_rn(t * 0.5f)", "t % 4 == 3 and (t + 1) / 2 or math.floor(t / 2)" },
      { "r = __float2int_rz(1e20f * (t + 1))", "2 ^ 31 - 1" },
      { "uint3 index = threadIdx; r = lroundf(uint(index.x) + 0.5f)", "t + 1" },
      { "r = __dp4a(0x01ff0203, 0x01010101, t)", "t + 5" },
      { "r = lt::pack<__half>(1, -2.0009765625f - 0 * t)", "0xc0003c00" },
      { "r = lt::pack<__nv_bfloat16>(1.01171875f, 1e30f * 1e30f + t)", "0x7f803f82" },
    }
  end)

  it("a reduction over a block of any shape", function()
    local total = helpers.kernel(
      "int* out",
      [[
      int t = threadIdx.x + blockDim.x * threadIdx.y;
      auto add = [](int a, int b) { return a + b; };
      out[t] = lt::block_reduce(t + 1, add) - lt::block_reduce(1, add);]],
      { before = "#include <lunatile/reduce.cuh>" }
    )
    for _, block in ipairs { { 1, 1 }, { 7, 1 }, { 96, 1 }, { 161, 1 }, { 10, 33 }, { 1024, 1 } } do
      local n = block[1] * block[2]
      local out = lt.empty({ n }, "int32")
      total({ grid = 1, block = block }, out)
      assert.allclose(out, lt.full({ n }, n * (n - 1) / 2, "int32"))
    end
  end)

  it("threads that end before a barrier", function()
    local out = lt.zeros({ 40 }, "int32")
    local body = [[__shared__ int s[40]; if (threadIdx.x >= 40) return;
      s[threadIdx.x] = threadIdx.x; __syncthreads(); out[threadIdx.x] = s[39 - threadIdx.x];]]
    helpers.kernel("int* out", body)({ grid = 1, block = 128 }, out)
    assert.allclose(out, 39 - lt.arange(40))
  end)
end)
