-- Each of the planner's methods, against the reference.

local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local mode = require "spec.support.mode"

local agrees, random_mask = mode.agrees, mode.random_mask

local function masked(x, method, dim)
  agrees(x, { mask = random_mask(x.shape), dim = dim }, method)
end

local function distinct(shape, dtype)
  return lt.randint(-2 ^ 31, 2 ^ 31, shape, dtype or "int32")
end

describe("mode", function()
  before_each(function()
    lt.seed(2)
  end)

  for _, dtype in ipairs(helpers.DTYPES) do
    it("takes " .. dtype, function()
      local function values(shape)
        return dtype:find "float" and lt.randint(-6, 6, shape, dtype)
          or lt.randint(-2 ^ 63, 2 ^ 63 - 1024, { 12 })
            :to(dtype)
            :expand({ shape[1] * shape[2] / 12, 12 })
            :reshape(shape)
      end
      masked(values { 12, 7 }, "sort")
      masked(values { 3, 500 })
    end)
  end

  it("sorts short rows over one lane or several", function()
    for _, length in ipairs { 1, 3, 16, 17, 100, 256 } do
      masked(lt.randint(-3, 3, { 37, length }, "int32"), "sort")
    end
    agrees(lt.full({ 3, 256 }, 2 ^ 31 - 1, "int32"), nil, "sort")
  end)

  it("counts short 8-bit rows in bytes", function()
    masked(lt.randint(-128, 128, { 8500, 16 }, "int8"), "counters")
    local constant = lt.full({ 1, 255 }, 255, "uint8"):expand { 8500, 255 }
    local values, counts = lt.mode(constant)
    assert.same({ 255, 255 }, { values:min():item(), counts:min():item() })
  end)

  it("counts 8-bit rows in a histogram, whole or split", function()
    for _, shape in ipairs { { 5, 9 }, { 301, 300 }, { 3, 5000 }, { 2, 40000 }, { 1, 200001 } } do
      masked(lt.randint(-128, 128, shape, "int8"), "histogram")
    end
  end)

  it("counts 8-bit columns side by side", function()
    for _, shape in ipairs { { 300, 70 }, { 40000, 3 }, { 20, 1000 } } do
      masked(lt.randint(0, 256, shape, "uint8"), "histogram", 1)
    end
  end)

  it("hashes rows that fit a table, even of the key that marks an empty slot", function()
    masked(distinct { 3, 257 }, "hash")
    masked(distinct { 2, 14000 }, "hash")
    masked(lt.randint(-2 ^ 31, -2 ^ 31 + 3, { 9, 300 }, "int32"), "hash")
    masked(lt.randint(0, 100, { 300, 3 }, "int32"), "hash", 1)
  end)

  it("merges the tables of blocks that share a row", function()
    local x = lt.randint(0, 1000, { 2, 70000 }, "int32")
    assert.is_true(lt.explain("mode", x).kernels[1].grid[2] > 1)
    masked(x, "partition")
  end)

  it("partitions only the rows that outgrow the table", function()
    local x = distinct { 3, 40001 }
    x:select(1, 2):fill(5)
    agrees(x, nil, "partition")
    masked(lt.randint(0, 40000, { 1, 100000 }, "int32"), "partition")
  end)

  it("partitions keys of 16 and of 64 bits", function()
    agrees(lt.randint(-2 ^ 15, 2 ^ 15, { 1, 60001 }, "int16"), nil, "partition")
    local x = lt.randn({ 30001 }, "float64")
    x:narrow(1, 100, 2):fill(-0.25)
    agrees(x, nil, "partition")
  end)

  it("turns strided rows and their mask into copies first", function()
    local x, mask = lt.randint(0, 50, { 2, 8200, 64 }, "int16"), lt.rand({ 2, 8200, 64 }):lt(0.5)
    local plan = lt.explain("mode", x, { dim = 2, mask = mask })
    assert.same({ "transpose", 3 * x:numel() }, { plan.kernels[2].name, plan.workspace })
    agrees(x, { dim = 2, mask = mask })
  end)

  it("counts heavy keys among distinct ones", function()
    local x = distinct { 2, 60000 }
    x:narrow(2, 1000, 9000):fill(77)
    x:select(1, 2):narrow(1, 40000, 9001):fill(-2 ^ 31)
    agrees(x, nil, "partition")
  end)

  it("counts keys whose hashes all fall in one bucket", function()
    local inverse = 0x9638806d -- of the hash's multiplier
    local x = (lt.randint(0, 50000, { 40000 }) * inverse + 2 ^ 31):to "int32"
    agrees(x, nil, "partition")
  end)

  helpers.it_on_gpu("deals a bucket of too many keys into pieces", function()
    local x = distinct { 2 ^ 23 + 3 }
    agrees(x, nil, "partition")
    for key = 1, 600 do
      x:narrow(1, key * 10000, 5000 + key % 7):fill(key)
    end
    masked(x, "partition")
    agrees(distinct({ 2 ^ 23 }, "int64"), nil, "partition")
  end)

  it("agrees with the reference on random layouts", function()
    math.randomseed(3)
    for _ = 1, lt.device().kind == "sim" and 12 or 60 do
      local rows, length = math.random(40), math.floor(2 ^ (math.random() * 11))
      local x = lt.randint(
        0,
        math.random(100),
        { rows, length + 3 },
        math.random(2) == 1 and "int8" or "int32"
      )
      masked(x:narrow(2, math.random(4), length), nil, math.random(2))
    end
  end)

  it("compiles for the GPU with its arrays in registers", function()
    local cases = {
      int8 = { { 65536, 64 }, { 4096, 4096 }, { 2, 2 ^ 24 } },
      int32 = { { 4096, 16 }, { 4096, 1024 }, { 1, 2 ^ 22 } },
    }
    for dtype, shapes in pairs(cases) do
      for _, shape in ipairs(shapes) do
        local plan = lt.explain(lt.mode, lt.empty(shape, dtype), { mask = lt.empty(shape, "bool") })
        for _, step in ipairs(plan.kernels) do
          local report = step.report()
          -- The partition's later kernels fill a multiprocessor, at 64 registers a thread.
          local allowed = step == plan.kernels[1] and 0 or 128
          assert.is_true(report.registers > 0 and report.spills <= allowed, step.name)
        end
      end
    end
  end)
end)
