local cases = require "spec.stress.cases"
local lt = require "lunatile"
local settings = require "spec.stress.settings"
local testing = require "lunatile.testing"
local values = require "spec.stress.values"

local streams = { lt.stream(), lt.stream() }

local function assert_same(how, got, want)
  for name, x in pairs(want) do
    local same, why_not = testing.allclose(got[name], x, values.EXACT)
    assert(same, ("result %s %s: %s"):format(name, how, why_not))
  end
end

-- Holds both streams back for about a millisecond, so that what is queued meanwhile runs together.
local function hold_streams()
  local ballast = lt.empty { settings.on_gpu and 2 ^ 26 or 1 }
  for _ = 1, 12 do
    ballast:fill(0)
  end
  local gate = lt.event():record()
  ballast:free()
  for _, stream in ipairs(streams) do
    stream:wait(gate)
  end
end

-- Everything runs twice, since a second run meets what the first left in its workspace.
describe("random", function()
  cases.each(
    "gives its serial results on two streams at once, and in a graph",
    function(case, number)
      local function twin()
        return cases.make(number, settings.large)
      end
      case.call()
      local want, twins, got = case.call(), { twin(), twin() }, {}
      hold_streams()
      for turn = 0, 3 do
        local i = turn % 2 + 1
        got[i] = streams[i]:run(twins[i].call)
      end
      assert_same("on the first stream", got[1], want)
      assert_same("on the second stream", got[2], want)

      local graph, replayed = lt.graph(twin().call)
      graph:replay()
      streams[1]:run(graph.replay, graph)
      assert_same("in a graph", replayed, want)
    end
  )
end)
