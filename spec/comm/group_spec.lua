-- Real ranks under mpirun, on this machine's loopback only. On a GPU they talk through NCCL.

local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local utils = require "pl.utils"

local MPIRUN = "NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 timeout 100 mpirun --allow-run-as-root "
  .. "--oversubscribe --bind-to none --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo "
  .. "--mca oob_tcp_if_include lo -n %d scripts/lunatile %s"

local function ranks(count, code)
  return helpers.shell(MPIRUN:format(count, "-e " .. utils.quote_arg(code)))
end

local function assert_ends_with(message, result)
  assert(not result.ok and result.err:find(message, 1, true), result.err)
end

describe("lt.comm", function()
  it("is a group of one in a process that is alone, and leaves MPI unloaded", function()
    local world, x = lt.comm.world(), lt.ones { 2 }
    assert.same({ 0, 1, 1 }, { world.rank, world.size, world:tensor_parallel(1).size })
    world:broadcast({ x }, 0)
    assert.same({ 1, 1 }, x:totable())
    assert.is_nil(utils.readfile("/proc/self/maps"):find "lunatile_mpi")
    helpers.raises(
      "a group of 1 ranks does not divide into groups of 2",
      world.tensor_parallel,
      world,
      2
    )
    helpers.raises(
      "root: expected a rank of this group, 0 to 0, got 1",
      world.broadcast,
      world,
      x,
      1
    )
    helpers.raises("tensor 2: expected a tensor", world.broadcast, world, { x, 3 })
    helpers.raises("positive number of seconds", lt.comm.world, { timeout = -1 })
  end)

  it("makes two groups of two decode one text each", function()
    local result = helpers.shell(MPIRUN:format(4, "examples/tensor_parallel.lua"))
    assert(result.ok and result.out:find "All checks passed", result.out .. result.err)
  end)

  it(
    "broadcasts any tensors from a rank of the group, in graphs too, with log-probabilities",
    function()
      local result = ranks(
        4,
        [[
      require "lunatile.testing"
      local world = lt.comm.world()
      local tp = world:tensor_parallel(2)
      local first = world.rank - tp.rank
      assert(not pcall(world.tensor_parallel, world, 3) and not pcall(tp.broadcast, tp, {}, 2))
      local flags, wide = lt.full({3}, tp.rank, "bool"), lt.full({5, 2}, world.rank, "float64")
      tp:broadcast({flags, lt.empty {0}, wide:select(2, 1)}, 1)
      assert.allclose(flags:sum(), 3)
      assert.allclose(wide:select(1, 5), {first + 1, world.rank})
      local logits = lt.empty {2, 300}
      local graph, tokens, info = lt.graph(function()
        return lt.sample(logits, {temperature = 0, logprobs = 2, group = tp})
      end)
      for step = 10, 30, 10 do
        logits:copy(lt.randn({2, 300}, {seed = step + world.rank}))
        graph:replay()
        local theirs = lt.randn({2, 300}, {seed = step + first})
        local want_tokens, want = lt.sample(theirs, {temperature = 0, logprobs = 2})
        assert.allclose(tokens, want_tokens)
        for name, values in pairs(want) do assert.allclose(info[name], values) end
      end
      io.write "right "]]
      )
      assert.same({ true, ("right "):rep(4) }, { result.ok, result.out }, result.err)
    end
  )

  local SLEEP = 'require("ffi").cdef "int sleep(int);"; local sleep = require("ffi").C.sleep; '

  it("ends the job when a rank never joins it", function()
    assert_ends_with(
      "did not arrive within 1 s",
      ranks(2, SLEEP .. [[
      if os.getenv "OMPI_COMM_WORLD_RANK" == "1" then sleep(200) end
      lt.comm.world {timeout = 1}]])
    )
  end)

  for late = 0, 1 do
    it(("ends the job when rank %d never comes to a broadcast"):format(late), function()
      assert_ends_with(
        "a rank did not arrive",
        ranks(2, SLEEP .. ([[
        local world = lt.comm.world()
        if world.rank == %d then sleep(200) end
        lt.comm.world {timeout = 1}
        world:broadcast(lt.empty {2 ^ 24}, 0)
        lt.synchronize()]]):format(late))
      )
    end)
  end

  it("ends the job with the message of a rank that raises, and when one dies", function()
    local code = [[local world = lt.comm.world()
      if world.rank == 0 then %s end
      world:broadcast(lt.empty {4}, 0)
      lt.synchronize()]]
    assert_ends_with("the model is missing", ranks(2, code:format 'error "the model is missing"'))
    assert_ends_with("signal 9", ranks(2, code:format 'os.execute "kill -9 $PPID"'))
  end)
end)
