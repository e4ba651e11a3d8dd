local helpers = require "spec.support.helpers"
local lt = require "lunatile"
require "lunatile.testing"

local raises, run = helpers.raises, helpers.run

describe("device memory", function()
  it("can be allocated and dropped ten times over", function()
    local size = math.floor(lt.device().total_memory / 3)
    for _ = 1, 30 do
      assert.equal(size, lt.empty({ size }, "uint8"):numel())
    end
    lt.trim()
  end)

  it("says when it has run out, and goes on", function()
    local size = math.floor(lt.device().total_memory * 0.55)
    local held = lt.empty({ size }, "uint8")
    raises("out of memory", lt.empty, { size }, "uint8")
    raises("out of memory", lt.empty, { 2 ^ 45 })
    held:free()
    lt.empty({ size }, "uint8"):free()
    assert.equal(3, lt.full({}, 3):item())
    lt.trim()
  end)

  it("is all given back", function()
    collectgarbage()
    collectgarbage()
    local before = lt.counters().live_bytes
    lt.graph(function()
      lt.mode(lt.zeros({ 70000 }, "int8"):narrow(1, 2, 69999))
    end):replay()
    collectgarbage()
    collectgarbage()
    assert.equal(before, lt.counters().live_bytes)
  end)
end)

describe("streams", function()
  it("wait for their arguments' pending work #huge", function()
    local size = lt.device().kind == "sim" and 1000 or 2 ^ 26
    local x, first, second = lt.zeros { size }, lt.stream(), lt.stream()
    for round = 1, 4 do
      local doubled = first:run(function()
        return x:fill(round) * 2
      end)
      second:run(function()
        x:fill(-1)
      end)
      assert.same({ 2 * round, -1 }, { doubled:min():item(), x:max():item() })
    end
  end)

  it("are timed by events", function()
    local start, stop = lt.event():record(), lt.event()
    raises("has not been recorded", start.elapsed_us, start, stop)
    lt.zeros { 10000 }
    assert.is_true(start:elapsed_us(stop:record()) > 0)
  end)

  it("are reused once dropped, up to a limit", function()
    for _ = 1, 200 do
      lt.stream():synchronize()
    end
    raises("at most 64 streams", helpers.list, 64, lt.stream)
  end)
end)

describe("a graph", function()
  it("runs only when replayed", function()
    local x = lt.zeros { 4 }
    local graph = lt.graph(function()
      x:copy(x + 1)
    end)
    assert.equal(0, x:sum():item())
    graph:replay()
    graph:replay()
    assert.equal(8, x:sum():item())
  end)

  it("keeps alive the memory and the kernels that it uses", function()
    local out, source = lt.zeros { 3 }, lt.tensor { 1, 2, 3 }
    local graph = lt.graph(function()
      helpers.kernel("float* a, const float* b", "a[threadIdx.x] = b[threadIdx.x];")(
        { grid = 1, block = 3 },
        out,
        source + lt.tensor { 10, 20, 30 }
      )
    end)
    source:free()
    collectgarbage()
    lt.full({ 3 }, -1)
    graph:replay()
    assert.same({ 11, 22, 33 }, out:totable())
  end)

  it("draws fresh random numbers at each replay, unless seeded", function()
    local graph, fresh, seeded = lt.graph(function()
      return lt.rand { 8 }, lt.rand({ 8 }, "float32", { seed = 1 })
    end)
    graph:replay()
    local before = fresh:clone()
    graph:replay()
    assert.is_not.allclose(fresh, before)
    assert.allclose(seeded, lt.rand({ 8 }, "float32", { seed = 1 }))
  end)

  it("refuses a wait, and leaves the device usable", function()
    local x = lt.ones { 1 }
    raises("while a graph is being captured", lt.graph, function()
      return (x + 1):item()
    end)
    assert.equal(2, (x + 1):item())
  end)
end)

describe("the device", function()
  it("is named by LUNATILE_DEVICE", function()
    assert.same(
      { ok = true, out = "sim\n", err = "" },
      run("print(lt.device().kind)", "LUNATILE_DEVICE=sim")
    )
    assert.matches(
      "expected sim, cuda or cuda:N, got 'gpu'",
      run("lt.device()", "LUNATILE_DEVICE=gpu").err
    )
    assert.is_false(run("lt.device()", "LUNATILE_DEVICE=cuda:99").ok)
  end)

  it("falls back to the simulator without a GPU, and says so once", function()
    local result =
      run("lt.device() print(lt.device().kind)", "LUNATILE_DEVICE= CUDA_VISIBLE_DEVICES=")
    assert.same({ "sim\n", 1 }, { result.out, select(2, result.err:gsub("simulator", "")) })
  end)

  it("takes the portable paths under LUNATILE_ARCH", function()
    local code = [[local x = lt.randint(0, 2^20, {40000}, "int32")
      print(lt.device().arch, lt.mode(x):item() == lt.reference.mode(x):item())]]
    assert.equal("compute_80\ttrue\n", run(code, "LUNATILE_ARCH=compute_80").out)
    assert.matches("LUNATILE_ARCH: expected", run("lt.device()", "LUNATILE_ARCH=sm_50").err)
  end)

  helpers.it_on_gpu("is lost after a fault, which is said once", function()
    local result = run [[
      local x = lt.zeros{4}
      lt.kernel('extern "C" __global__ void k() { __trap(); }', "k"){grid = 1, block = 1}
      print(select(2, pcall(lt.synchronize)))
      print(select(2, pcall(x.clone, x)))]]
    assert.matches("a kernel faulted.*\n.*lost earlier", result.out)
    assert.same({ true, "" }, { result.ok, result.err })
  end)
end)
