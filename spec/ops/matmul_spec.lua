local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local support = require "spec.support.matmul"
local testing = require "lunatile.testing"

local integers, exact = support.integers, support.exact
local METHODS = { "wgmma", "portable", "direct" }

describe("lt.matmul", function()
  it("gives a product worked out by hand, as does its reference", function()
    local a, b = lt.tensor { { 1, 2 }, { 3, 4 } }, lt.tensor { { 5, 6, 7 }, { -8, 9, 0 } }
    for _, multiply in ipairs { lt.matmul, lt.reference.matmul } do
      assert.allclose(multiply(a, b), { { -11, 24, 7 }, { -17, 54, 21 } })
      local options = {
        out = lt.ones { 2, 3 },
        alpha = 2,
        beta = 3,
        bias = lt.tensor { 18, 0, -9 },
        activation = "relu",
      }
      assert.allclose(multiply(a, b, options), { { 0, 51, 8 }, { 0, 111, 36 } })
    end
  end)

  it("takes sizes that are not multiples of 8", function()
    for _, size in ipairs {
      { 40, 24, 64 },
      { 40, 64, 24 },
      { 33, 21, 64 },
      { 9, 32, 67 },
      { 1, 1, 1 },
      { 70, 1, 8 },
    } do
      for _, method in ipairs(METHODS) do
        exact(
          integers({ size[1], size[3] }, "bfloat16"),
          integers({ size[3], size[2] }, "bfloat16"),
          { method = method }
        )
      end
    end
  end)

  it("leaves the padding of an output 470 wide in rows of 512", function()
    for _, method in ipairs(METHODS) do
      local out, check_guards = testing.guarded({ 20, 470 }, "bfloat16", { pitch = 512 })
      local a, b = integers({ 20, 16 }, "bfloat16"), integers({ 16, 470 }, "bfloat16", true)
      assert(rawequal(out, exact(a, b, { out = out, method = method })))
      check_guards()
    end
  end)

  it("takes 50257 rows with a stride of 50304 as they lie", function()
    local a = integers({ 8, 50304 }, "bfloat16"):narrow(2, 1, 50257):transpose(1, 2)
    local b = integers({ 8, 8 }, "bfloat16")
    assert.equal(0, lt.explain("matmul", a, b).workspace)
    exact(a, b)
  end)

  it("takes each operand at every misalignment, and copies only that one", function()
    local a, b = integers({ 24, 40 }, "bfloat16"), integers({ 40, 32 }, "bfloat16")
    testing.each_misalignment({ a, b, lt.empty({ 24, 32 }, "bfloat16") }, function(x, y, out)
      local options = { out = out, method = "wgmma" }
      exact(x, y, options)
      local copies = (x:alignment() < 16 and 1 or 0) + (y:alignment() < 16 and 1 or 0)
      assert.equal(1 + copies, #lt.explain("matmul", x, y, options).kernels)
    end)
  end)

  it("takes operands and outputs without a unit stride, and expanded operands", function()
    local a = integers({ 20, 24, 2 }, "bfloat16"):select(3, 2)
    local b = integers({ 1, 40 }, "bfloat16"):expand { 24, 40 }
    for _, method in ipairs(METHODS) do
      local both = lt.zeros({ 20, 40, 2 }, "bfloat16")
      exact(a, b, { out = both:select(3, 1), method = method })
      assert.equal(0, both:select(3, 2):abs():max():item())
    end
  end)

  it("gives zeros, the old output or nothing for empty sizes", function()
    local a, b = lt.empty { 3, 0 }, lt.empty { 0, 2 }
    assert.allclose(lt.matmul(a, b, { out = lt.full({ 3, 2 }, 0 / 0) }), lt.zeros { 3, 2 })
    assert.allclose(lt.matmul(a, b, { out = lt.full({ 3, 2 }, 5), beta = 1 }), lt.full({ 3, 2 }, 5))
    assert.same({ 0, 0 }, lt.matmul(b, lt.empty { 2, 0 }).shape)
    assert.same({ 0, 3, 2 }, lt.matmul(lt.empty { 0, 3, 4 }, lt.empty { 4, 2 }).shape)
  end)

  it("does not read the output when beta is 0", function()
    for _, method in ipairs(METHODS) do
      local out = lt.full({ 24, 32 }, 0 / 0, "bfloat16")
      exact(
        integers({ 24, 40 }, "bfloat16"),
        integers({ 40, 32 }, "bfloat16"),
        { out = out, method = method }
      )
    end
  end)

  it("gives the product when the output overlaps an input", function()
    local x = integers({ 136, 136 }, "bfloat16")
    exact(x, x, { out = x })
    x = integers({ 72, 72 }, "float32")
    exact(
      integers(x.shape, "float32"),
      integers(x.shape, "float32"),
      { out = x, bias = x:select(1, 1) }
    )
  end)

  it("broadcasts batches, with any strides", function()
    for _, options in ipairs {
      { method = "wgmma" },
      { method = "portable" },
      { method = "direct", splits = 2 },
      { method = "wgmma", splits = 2 },
    } do
      for _, dtype in ipairs { "bfloat16", "float32" } do
        local heads = integers({ 2, 9, 3, 72 }, dtype):transpose(2, 3)
        exact(heads, integers({ 2, 1, 72, 16 }, dtype), options)
        exact(integers({ 9, 72 }, dtype), integers({ 2, 72, 16 }, dtype):aligned(4), options)
        exact(
          integers({ 2, 1, 2, 1, 1, 2, 1, 72 }, dtype),
          integers({ 2, 1, 1, 1, 1, 72, 16 }, dtype),
          options
        )
      end
    end
  end)

  it("makes one matrix of a batch that shares b", function()
    local a, b = integers({ 5, 3, 4, 16 }, "bfloat16"), integers({ 16, 32 }, "bfloat16")
    assert.equal(1, lt.explain("matmul", a, b).kernels[1].grid[1])
    exact(a, b)
  end)

  it("fuses alpha, beta, bias and each activation, into either order of output", function()
    local a, b = lt.randn({ 40, 136 }, "float16"), lt.randn({ 136, 48 }, "float16")
    local bias = lt.randn({ 48, 2 }, "float16"):select(2, 1)
    bias:narrow(1, 1, 2):copy(lt.tensor { -math.huge, 0 / 0 })
    for i, options in ipairs {
      { activation = "relu", method = "portable" },
      { activation = "silu", method = "direct" },
      { activation = "gelu", splits = 1 },
      { activation = "silu", splits = 1 },
      { activation = "gelu", splits = 2 },
      { activation = "relu", splits = 3 },
    } do
      options.alpha, options.beta, options.bias = 0.25, -2, bias
      options.out = integers({ 40, 48 }, "float32", i % 2 == 1)
      local want = lt.reference.matmul(a, b, options)
      assert.allclose(lt.matmul(a, b, options), want, { rtol = 1e-5, atol = 1e-5 })
    end
  end)

  it("gives the same bits on every run, and in a graph", function()
    local a, b = lt.randn({ 16, 2048 }, "bfloat16"):aligned(2), lt.randn({ 2048, 32 }, "bfloat16")
    local options = { dtype = "float32", splits = 8, method = "wgmma" }
    local first = lt.matmul(a, b, options)
    local graph, replayed = lt.graph(function()
      return lt.matmul(a, b, options)
    end)
    for _ = 1, 3 do
      replayed:fill(0)
      graph:replay()
      assert.equal(0, replayed:ne(first):sum():item())
    end
    assert.rms_close(first, lt.reference.matmul(a, b), 1e-6)
  end)

  helpers.it_on_gpu("takes an operand and an output above 2^31 elements #huge", function()
    local a, b =
      lt.randint(-3, 4, { 2 ^ 24 + 77, 136 }, "int8"):to "bfloat16",
      integers({ 136, 136 }, "bfloat16")
    for _, case in ipairs {
      { a, "wgmma" },
      { a, "portable" },
      { a, "direct" },
      { a:narrow(2, 2, 135), "wgmma" },
    } do
      local x, y = case[1], b:narrow(1, 1, case[1].shape[2])
      local c = lt.matmul(x, y, { method = case[2] })
      local want = lt.reference.matmul(x:narrow(1, 2 ^ 24 - 22, 100), y):to "bfloat16"
      assert.allclose(c:narrow(1, 2 ^ 24 - 22, 100), want, { rtol = 0, atol = 0 })
      c:free()
    end
    a:free()
  end)

  it("names what is wrong with its arguments", function()
    local a, b = lt.empty { 2, 3 }, lt.empty { 3, 4 }
    for message, arguments in pairs {
      ["a is [2, 3] and b is [2, 3]; expected as many"] = { a, a },
      ["a is float32 and b is float16"] = { a, b:to "float16" },
      ["a: expected float16, bfloat16 or float32, got int32"] = { lt.empty({ 2, 3 }, "int32"), b },
      ["b: expected a matrix"] = { a, lt.empty { 3 } },
      ["b: expected a tensor, got nil"] = { a },
      ["do not broadcast"] = { lt.empty { 2, 2, 3 }, lt.empty { 3, 3, 4 } },
      ["at most 2000000000 rows"] = { a:narrow(1, 1, 1):expand { 2 ^ 31, 3 }, b },
      ["needs out"] = { a, b, { beta = 1 } },
      ["must be finite"] = { a, b, { alpha = 1e39 } },
      ["out: expected the shape [2, 4], got [2, 3]"] = { a, b, { out = a } },
      ["dtype asks for float16"] = { a, b, { out = lt.empty { 2, 4 }, dtype = "float16" } },
      ["out: cannot write to an expanded"] = { a, b, { out = lt.empty({ 4 }):expand { 2, 4 } } },
      ["bias: expected the shape [4]"] = { a, b, { bias = lt.empty { 2 } } },
      ["did you mean 'gelu'"] = { a, b, { activation = "gleu" } },
      ["did you mean 'tf32'"] = { a, b, { precision = "tf16" } },
      ["tile: expected 64 or 128 rows"] = { a, b, { tile = { 32, 32 } } },
    } do
      helpers.raises(message, lt.matmul, unpack(arguments))
    end
  end)
end)
