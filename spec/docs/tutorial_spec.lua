-- The tutorial's commands.

local helpers = require "spec.support.helpers"
local lt = require "lunatile"

local function lunatile(arguments, environment)
  local command = "cd examples/softmax && %s ../../scripts/lunatile %s"
  local result = helpers.shell(command:format(environment or "", arguments))
  assert(result.ok, result.out .. result.err)
  return result.out
end

describe("the tutorial's softmax", function()
  it("passes its own specs", function()
    assert.matches("8 successes / 0 failures / 0 errors", lunatile "test .")
  end)

  it("is tuned, swept and plotted", function()
    local path = helpers.temporary_folder() .. "/softmax.csv"
    lunatile("sweep.lua " .. path, "LUNATILE_DEVICE=sim")
    assert.equal(4, #lt.read_results(path))
    if not helpers.shell("command -v gnuplot").ok then
      pending "needs gnuplot"
    end
    assert.matches("row length", lunatile("plot.lua " .. path))
  end)
end)
