-- Hopper's primitives, with the same expected values on the simulator and on the GPU.

local helpers = require "spec.support.helpers"
local lt = require "lunatile"
require "lunatile.testing"

local HEADERS = [[
#include <lunatile/tma.cuh>
#include <lunatile/wgmma.cuh>
using bf16 = __nv_bfloat16;
using lt::row_major, lt::column_major, lt::tf32;
]]

local function kernel(parameters, body, before)
  return helpers.kernel(parameters, body, { before = HEADERS .. (before or "") })
end

local function map_of(tile, name, rank, kind)
  return ("const __grid_constant__ lt::%s<%s, %d> %s"):format(
    kind or "tensor_map",
    tile,
    rank or 2,
    name
  )
end

local function small_integers(shape)
  return lt.randint(-4, 5, shape):to "float32"
end

-- Tiles are filled element by element, so that only the descriptors decide the result.
local PRODUCT = [[
template <class T, int N, lt::major_order A, lt::major_order B, int Swizzle, bool Registers>
__device__ void product(const float* a, const float* b, float* c) {
  struct both { lt::tile<T, 128, 64, A, Swizzle> a; lt::tile<T, 64, 256, B, Swizzle> b; };
  auto& tiles = lt::dynamic_shared<both>();
  __syncthreads();
  for (int i = threadIdx.x; i < 128 * 64; i += 128) tiles.a(i / 64, i % 64) = a[i];
  for (int i = threadIdx.x; i < 64 * 256; i += 128) tiles.b(i / 256, i % 256) = b[i];
  lt::publish_tiles();
  __syncthreads();
  lt::accumulator<N> sums;
  auto left = tiles.a.template sub<64, 32>(1, 1);
  auto held = lt::load_fragment(left);
  auto right = tiles.b.template sub<32, N>(1, 256 / N - 1);
  if constexpr (Registers) lt::mma(sums, held, right, false);
  else lt::mma(sums, left, right, false);
  lt::mma_wait(sums);
  sums.each([&](float sum, int row, int column) { c[row * 256 + 256 - N + column] = sum; });
}]]

local function check_products(cases)
  local body = ""
  for i, case in ipairs(cases) do
    body = ("%sproduct<%s>(a, b, c + %d);\n"):format(body, case, (i - 1) * 64 * 256)
  end
  local a, b, c =
    small_integers { 128, 64 }, small_integers { 64, 256 }, lt.empty { #cases, 64, 256 }
  kernel("const float* a, const float* b, float* c", body, PRODUCT)(
    { grid = 1, block = 128, shared = 96 * 1024 },
    a,
    b,
    c
  )
  local want = lt.reference.matmul(a:narrow(1, 65, 64):narrow(2, 33, 32), b:narrow(1, 33, 32))
  for i, case in ipairs(cases) do
    local n = tonumber(case:match ", (%d+),")
    local wrong = c:select(1, i):ne(want):narrow(2, 257 - n, n):sum():item()
    assert.same({ case, 0 }, { case, wrong })
  end
end

describe("wgmma", function()
  for _, swizzle in ipairs { 0, 32, 64, 128 } do
    it("multiplies sub-tiles in each order, with the swizzle " .. swizzle, function()
      check_products {
        ("bf16, 256, row_major, column_major, %d, false"):format(swizzle),
        ("bf16, 128, column_major, row_major, %d, false"):format(swizzle),
        ("__half, 8, row_major, row_major, %d, false"):format(swizzle),
        ("__half, 32, column_major, row_major, %d, true"):format(swizzle),
        ("bf16, 16, row_major, column_major, %d, true"):format(swizzle),
        ("tf32, 64, row_major, column_major, %d, false"):format(swizzle),
        ("tf32, 8, column_major, column_major, %d, true"):format(swizzle),
      }
    end)
  end

  it("has every width", function()
    local body = "__shared__ lt::tile<bf16, 256, 16> t; int i = threadIdx.x;\n"
      .. "for (int e = i; e < 4096; e += 128) t(e / 16, e % 16) = x[e];\n"
      .. "lt::publish_tiles(); __syncthreads();\n"
    for n = 8, 256, 8 do
      body = ("%s last_columns<%d>(t, c);\n"):format(body, n)
    end
    local x, c = small_integers { 256, 16 }, lt.empty { 64, 256 }
    kernel(
      "const float* x, float* c",
      body,
      [[
      template <int N, class Tile> __device__ void last_columns(Tile& t, float* c) {
        lt::accumulator<N> sums;
        lt::tile_view<typename Tile::layout, 16, N, column_major> right = {t.bytes, 0, 0};
        lt::mma(sums, t.template sub<64, 16>(0, 0), right, false);
        lt::mma_wait(sums);
        sums.template columns<8>(N / 8 - 1).each([&](float v, int r, int j) {
          c[r * 256 + N - 8 + j] = v; });
      }]]
    )({ grid = 1, block = 128 }, x, c)
    assert.allclose(c, lt.reference.matmul(x:narrow(1, 1, 64), x:transpose(1, 2)))
  end)

  it("feeds one product into the next, and stores it in either order", function()
    local x, c = lt.randint(-1, 2, { 64, 32 }):to "float32", lt.empty { 4, 64, 32 }
    kernel(
      "const float* x, float* c",
      [[
      chain<bf16, bf16, row_major>(x, c), chain<__half, __half, column_major>(x, c + 2048);
      chain<tf32, float, row_major>(x, c + 4096), chain<tf32, tf32, column_major>(x, c + 6144);]],
      [[
      template <class T, class Out, lt::major_order Order>
      __device__ void chain(const float* x, float* c) {
        struct both { lt::tile<T, 64, 32> in; lt::tile<Out, 64, 32, Order> out; };
        auto& [in, out] = lt::dynamic_shared<both>();
        __syncthreads();
        for (int e = threadIdx.x; e < 2048; e += 128) in(e / 32, e % 32) = x[e];
        lt::publish_tiles(); __syncthreads();
        lt::accumulator<32> first, second;
        lt::mma(first, in, in.template sub<32, 32>(0, 0).transposed(), false);
        lt::mma_wait(first);
        auto left = lt::to_fragment<T>(first);
        lt::mma(second, left, in.template sub<32, 32>(1, 0).transposed(), false);
        lt::mma_wait(second);
        lt::store_tile(out, second); __syncthreads();
        for (int e = threadIdx.x; e < 2048; e += 128) c[e] = out(e / 32, e % 32);
      }]]
    )({ grid = 1, block = 128, shared = 16384 }, x, c)
    local first = lt.reference.matmul(x, x:narrow(1, 1, 32):transpose(1, 2)):to "float32"
    local want = lt.reference.matmul(first, x:narrow(1, 33, 32):transpose(1, 2))
    assert.allclose(c, want:expand(c.shape))
  end)
end)

describe("TMA", function()
  it("swizzles as the formula says, and reads zeros past every edge", function()
    local x = (lt.arange(2 * 20 * 72) + 1):to("int16"):view { 2, 20, 72 }
    for _, swizzle in ipairs { 0, 32, 64, 128 } do
      local tile, raw =
        ("lt::tile<short, 16, 128, row_major, %d>"):format(swizzle), lt.empty({ 2048 }, "int16")
      kernel(
        map_of(tile, "x", 3) .. ", short* raw",
        ([[
        __shared__ %s t; __shared__ lt::mbarrier arrived;
        arrived.init(1); arrived.arrive_expecting(sizeof t);
        lt::tma_load(t, x, {1, 9, -8}, arrived); arrived.wait(0);
        memcpy(raw, &t, sizeof t);]]):format(tile)
      )({ grid = 1, block = 1 }, lt.tensor_map(x), raw)
      local width, want = math.max(swizzle, 16), {}
      for row = 0, 15 do
        for byte = 0, 254, 2 do
          local at, column =
            math.floor(byte / width) * 16 * width + row * width + byte % width, byte / 2 - 8
          at = bit.bxor(at, bit.band(bit.rshift(at, 7), width / 16 - 1) * 16)
          want[at / 2 + 1] = row < 11
              and column >= 0
              and column < 72
              and (29 + row) * 72 + column + 1
            or 0
        end
      end
      assert.allclose(raw, want)
    end
  end)

  it(
    "rounds to tf32 as lt::tf32 does, and clips a column-major store of five dimensions",
    function()
      local row =
        { 1 + 2 ^ -11, 1 + 3 * 2 ^ -11, 1 + 2 ^ -11 + 2 ^ -20, 3.4028234e38, 0 / 0, -5, 0, 2 }
      local x = lt.tensor({ row }):transpose(1, 2)
      local out, rounded = lt.full({ 2, 1, 3, 2, 4 }, 7):transpose(4, 5), lt.empty { 8 }
      local tile = "lt::tile<tf32, 8, 8, column_major>"
      kernel(
        map_of(tile, "x")
          .. ", "
          .. map_of(tile, "out", 5, "output_map")
          .. ", const float* plain, float* rounded",
        ([[
      __shared__ %s t; __shared__ lt::mbarrier arrived;
      arrived.init(1); arrived.arrive_expecting(sizeof t);
      lt::tma_load(t, x, {0, 0}, arrived); arrived.wait(0);
      for (int i = 0; i < 8; i++) rounded[i] = i < 4 ? tf32(plain[i]) : t(i, 0);
      lt::tma_store(out, {1, 0, 2, 0, 1}, t); lt::tma_store_wait();]]):format(tile)
      )({ grid = 1, block = 1 }, lt.tensor_map(x), lt.tensor_map(out), x, rounded)
      local want = lt.tensor { 1, 1 + 2 ^ -9, 1 + 2 ^ -10, math.huge, 0 / 0, -5, 0, 2 }
      assert.allclose(rounded, want, { rtol = 0, atol = 0 })
      local whole = lt.full(out.shape, 7)
      whole:select(1, 2):select(1, 1):select(1, 3):select(2, 2):copy(want:narrow(1, 1, 4))
      assert.allclose(out, whole, { rtol = 0, atol = 0 })
    end
  )

  it("multicasts through a pipeline that a whole cluster releases", function()
    local x, sums = small_integers { 7 * 16, 32 }, lt.empty { 4, 32 }
    kernel(
      map_of("lt::tile<float, 8, 32>", "x") .. ", float* sums",
      [[
      using ring = lt::pipeline<lt::tile<float, 16, 32>, 2, 2>;
      __shared__ ring pipe; pipe.init(1);
      ring::cursor at; int rank = lt::cluster_rank(); float sum = 0;
      if (threadIdx.x == 32) {
        for (int i = 0; i < 7; i++) pipe.produce(at, [&](auto& t, lt::mbarrier& arrived) {
          lt::tma_load(t.template sub<8, 32>(rank, 0), x, {16 * i + 8 * rank, 0}, arrived, 3); });
        pipe.drain(at);
      }
      if (threadIdx.x >= 32) return;
      for (int i = 0; i < 7; i++, ++at) {
        auto& t = pipe.wait(at);
        for (int row = 0; row < 16; row++) sum += t(row, threadIdx.x);
        pipe.release(at);
      }
      sums[blockIdx.x * 32 + threadIdx.x] = sum;]]
    )({ grid = 4, block = 64, cluster = 2 }, lt.tensor_map(x), sums)
    assert.allclose(sums, x:sum(1):expand { 4, 32 })
  end)
end)

describe("a cluster", function()
  it("shares its blocks' memory", function()
    local out = lt.empty({ 8 }, "int32")
    kernel(
      "int* out",
      [[
      __shared__ int mine; mine = blockIdx.x; lt::cluster_sync();
      out[blockIdx.x] = *lt::in_block(&mine, (lt::cluster_rank() + 1) % lt::cluster_size());
      lt::cluster_sync();]]
    )({ grid = 8, block = 1, cluster = 4 }, out)
    assert.allclose(out, { 1, 2, 3, 0, 5, 6, 7, 4 })
  end)
end)

describe("a tensor map", function()
  it("is refused when it does not suit the kernel's tile, or TMA", function()
    local tile = "lt::tile<__half, 16, 64>"
    local reads, writes =
      kernel(map_of(tile, "x"), ""), kernel(map_of(tile, "x", 2, "output_map"), "")
    local x, launch = lt.empty({ 16, 64 }, "float16"), { grid = 1, block = 1 }
    reads(launch, lt.tensor_map(x:narrow(2, 1, 61), { tile = { 16, 64 }, swizzle = 128 }))
    for message, map in pairs {
      ["(x): expected a tensor map, got a tensor"] = x,
      ["a tile of 16 x 64, and the map one of 64 x 16"] = lt.tensor_map(x, { tile = { 64, 16 } }),
      ["a swizzle of 128, and the map one of 0"] = lt.tensor_map(x, { swizzle = "none" }),
      ["expected a tensor of float16, got float32"] = lt.tensor_map(x:to "float32"),
      ["a map of 2 dimensions"] = lt.tensor_map(x:view { 1, 16, 64 }),
      ["a stride of 1 in dimension 2"] = lt.tensor_map(x:transpose(1, 2)),
      ["dimension 1 has 100"] = lt.tensor_map(lt.empty({ 4, 50 }, "float16")),
      ["this tensor's is aligned to 2"] = lt.tensor_map(x:aligned(2)),
      ["dimensions of 1 to"] = lt.tensor_map(x:narrow(1, 1, 0)),
      ["would write past"] = lt.tensor_map(x:narrow(2, 1, 61)),
    } do
      helpers.raises(message, writes, launch, map)
    end
    local by_value = kernel(("lt::tensor_map<%s> x"):format(tile), "")
    helpers.raises("as const __grid_constant__", by_value, launch, lt.tensor_map(x))
  end)
end)

describe("an illegal combination of tiles", function()
  it("fails to compile, with a sentence", function()
    local function mma(a, b, n)
      local tiles = "__shared__ lt::tile<%s> a; __shared__ lt::tile<%s> b; "
      return (tiles .. "lt::accumulator<%d> c; lt::mma(c, a, b);"):format(a, b, n or 16)
    end
    for sentence, body in pairs {
      ["swizzle is lt::no_swizzle, 32"] = "__shared__ lt::tile<bf16, 8, 64, row_major, 16> t;",
      ["number of swizzle widths"] = "__shared__ lt::tile<bf16, 8, 32, row_major, 128> t;",
      ["must divide its tile's"] = "__shared__ lt::tile<bf16, 64, 64> t; t.sub<48, 64>(0, 0);",
      ["tf32 tiles must be K-major"] = mma("tf32, 64, 8", "tf32, 8, 16"),
      ["lt::tf32, which is float rounded"] = mma("float, 64, 8", "float, 8, 16, column_major"),
      ["of one dtype"] = mma("bf16, 64, 16", "__half, 16, 16"),
      ["as its right one has rows"] = mma("bf16, 64, 32", "bf16, 16, 16"),
      ["as many columns as the accumulator"] = mma("bf16, 64, 16", "bf16, 16, 16", 32),
    } do
      helpers.raises(sentence, kernel("", body), { grid = 1, block = 128 })
    end
  end)
end)

describe("the simulator", function()
  helpers.it_on_sim("catches asynchronous work that is not waited for", function()
    local tile = "lt::tile<bf16, 64, 16>"
    local faulty = kernel(
      map_of(tile, "x", 2, "output_map") .. ", int mistake, float* out",
      ([[
      __shared__ %s t; __shared__ lt::mbarrier arrived; bool first = threadIdx.x == 0;
      if (first && mistake != 1) arrived.init(1);
      __syncthreads();
      if (first) arrived.arrive_expecting(sizeof t + (mistake == 2));
      if (first) lt::tma_load(t, x, {0, mistake == 3}, arrived), out[0] = t(0, 0);
      if (mistake == 4) return;
      arrived.wait(0);
      lt::accumulator<64> sums = {};
      lt::mma(sums, t, t.transposed());
      if (first) out[1] = sums[0];
      if (mistake != 5) lt::mma_wait(sums);
      if (first) out[2] = sums[0];
      if (first && mistake == 6) lt::tma_store(x, {0, 0}, t);]]):format(tile)
    )
    local x, out = lt.tensor_map(lt.ones({ 64, 16 }, "bfloat16")), lt.empty { 3 }
    faulty({ grid = 1, block = 128 }, x, 0, out)
    assert.allclose(out, { 0 / 0, 0, 16 })
    for mistake, message in ipairs {
      "used before its init",
      "deadlock: it waits in an mbarrier",
      "a multiple of 16 bytes",
      "a TMA load that nothing waited for",
      "call mma_wait",
      "call tma_store_wait",
    } do
      helpers.raises(message, faulty, { grid = 1, block = 128 }, x, mistake, out)
    end
  end)
end)
