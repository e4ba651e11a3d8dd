-- Run it in this folder:  lunatile test .

local lt = require "lunatile"
local softmax = require "softmax"
local testing = require "lunatile.testing"

for _, dtype in ipairs { "float32", "bfloat16" } do
  describe("softmax in " .. dtype, function()
    local kernel = softmax.kernel(dtype, 16)

    local function check(x, offset, launch)
      local rows, n = unpack(x.shape)
      local y, check_guards = testing.guarded(x.shape, dtype, { offset = offset })
      kernel(launch or softmax.launch(rows, n, 16), x, y, rows, n)
      assert.allclose(y, softmax.reference(x:to "float64"), { atol = 1e-12 })
      check_guards()
    end

    it("is right at any row length", function()
      for _, n in ipairs { 1, 7, 13, 256, 257, 1001 } do
        check(lt.randn({ 3, n }, dtype))
      end
    end)

    it("is right at any alignment", function()
      testing.each_misalignment(lt.randn({ 2, 40 }, dtype), function(x)
        check(x, 0)
        check(x, 3)
      end)
    end)

    it("takes a row that its registers cannot hold", function()
      check(lt.randn({ 2, 2501 }, dtype), 0, { grid = 2, block = 64 })
    end)

    it("takes large and masked logits", function()
      check(lt.tensor({ { 1000, 992, -math.huge }, { -1000, -1000, -1000 } }, dtype))
    end)
  end)
end
