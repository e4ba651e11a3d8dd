local helpers = require "spec.support.helpers"
local lt = require "lunatile"

local list, raises = helpers.list, helpers.raises

describe("lt.map", function()
  it("is one launch over 16 operands, and refuses more", function()
    local operands, terms = {}, {}
    for k = 1, 16 do
      operands["x" .. k] = k == 7 and 7 or lt.tensor({ k, 2 * k, 0 }, "bfloat16")
      terms[k] = ("%d * x%d"):format(k, k)
    end
    local expression, before = table.concat(terms, " + "), lt.counters().launches
    local sum = lt.map(expression, operands, { dtype = "int32" })
    assert.equal(1, lt.counters().launches - before)
    assert.same({ 1496, 2 * 1496 - 49, 49 }, sum:totable())
    operands.x17 = 1
    raises("expected 1 to 16 operands, got 17", lt.map, expression, operands)
  end)

  it("gives the operands' dtype, and keeps numbers exact beside integers", function()
    local n = require("ffi").new("int64_t", 2 ^ 60) + 1
    local big = lt.map("on ? x + n : 0", { x = lt.tensor({ 1 }, "int64"), n = n, on = true })
    assert.same({ "int64", true }, { big.dtype, big:item() == n + 1 })
  end)

  it("does not drop fractions unless given a dtype", function()
    local operands = { x = lt.tensor({ 3 }, "int32"), half = 0.5 }
    raises("give the result's dtype", lt.map, "x * half", operands)
    assert.equal(1.5, lt.map("x * half", operands, { dtype = "float32" }):item())
  end)

  it("writes over an operand, also a shifted or a broadcast one", function()
    local x = lt.tensor(list(3000, tonumber))
    assert.is_true(rawequal(x, lt.map("x + y", { x = x, y = x }, { out = x })))
    local head, tail = x:narrow(1, 1, 2996), x:narrow(1, 5, 2996)
    lt.map("x + y", { x = head, y = tail:narrow(1, 1, 1) }, { out = tail })
    local want = list(3000, function(i)
      return i <= 4 and 2 * i or 2 * (i - 4) + 10
    end)
    assert.same(want, x:totable())
    assert.same({ 0, 2 }, lt.map("x + y", { x = lt.empty { 0, 1 }, y = lt.empty { 2 } }).shape)
  end)

  it("points into the expression when it does not compile", function()
    local message = raises("missing", lt.map, "x +\nmissing", { x = lt.empty { 1 } })
    assert.matches("expression[:(]2", message)
  end)

  it("names a bad argument", function()
    local x = lt.empty { 2 }
    raises("'a b' is not a C name", lt.map, "1", { ["a b"] = x })
    raises("y: expected a tensor or a number, got 's'", lt.map, "x", { x = x, y = "s" })
    raises("every entry to have a name", lt.map, "x", { x })
    raises("expected a tensor among the operands", lt.map, "x", { x = 1 })
    raises("dtype: out is float32", lt.map, "x", { x = x }, { out = x, dtype = "int8" })
    raises("out: cannot write", lt.map, "x", { x = x }, { out = x:expand { 2, 2 } })
    raises("out: is [3], and the operands make", lt.map, "x", { x = x }, { out = lt.empty { 3 } })
  end)
end)
