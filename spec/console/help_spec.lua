local complete = require "lunatile.console.completion"
local help = require "lunatile.console.help"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"

describe("help", function()
  it("has an entry for every public name", function()
    local function visit(prefix, container)
      for key, member in pairs(container) do
        if type(member) == "table" and member ~= lt.null then
          visit(prefix .. key .. ".", member)
        else
          local text = help.text(type(member) == "function" and member or prefix .. key)
          assert.matches("^" .. prefix .. key .. "[(:][^\n]*\n  %S", text)
        end
      end
    end
    visit("lt.", lt)
    visit("testing.", require "lunatile.testing")
    visit("Tensor:", require("lunatile.tensor").methods)
  end)

  it("describes the options that a function takes", function()
    assert.matches("lt.MapOptions\n.*out%?  +lt.Tensor %-%- where", help.text(lt.map))
  end)

  it("knows objects, their methods and short names", function()
    assert.matches("^lt.Stream.*run synchronize wait", help.text(lt.stream()))
    assert.matches("^lt.Kernel", help.text(helpers.kernel("", "")))
    assert.matches("^Event:record", help.text(lt.event().record))
    assert.matches("^Tensor:sum", help.text "sum")
    assert.equal("lt.comm has: world", help.text(lt.comm))
    assert.matches("lt.sweep.*argmax", help.text())
    helpers.raises("lunatile has no mdoe", help.text, "mdoe")
  end)
end)

describe("completion", function()
  it("follows fields, and knows a tensor's methods", function()
    _G.spec_values = { x = lt.empty { 1 }, extra = 1 }
    finally(function()
      _G.spec_values = nil
    end)
    assert.same({ "spec_values.extra", "spec_values.x" }, complete "spec_values.")
    assert.same({ "spec_values.x:sub", "spec_values.x:sum" }, complete "spec_values.x:su")
    assert.same({ "spec_values.x.shape" }, complete "spec_values.x.sh")
    assert.same({}, complete "nothing.at.al")
  end)
end)
