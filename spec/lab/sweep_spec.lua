local helpers = require "spec.support.helpers"
local lt = require "lunatile"

local raises, read, write = helpers.raises, helpers.read, helpers.write

local function column(rows, name)
  return helpers.list(#rows, function(i)
    return rows[i][name] or false
  end)
end

describe("lt.sweep", function()
  it("times each combination in order, with rates, peers and columns", function()
    local calls = 0
    local function count()
      calls = calls + 1
    end
    local rows = lt.sweep {
      axes = { n = { 2, 1 }, kind = { "a", "b" } },
      bench = { samples = 2, warm = false, wall = false },
      quiet = true,
      setup = function(point)
        if point.kind == "b" and point.n == 2 then
          return nil
        end
        return count, { bytes = 1e3, peers = { rival = count }, columns = { twice = 2 * point.n } }
      end,
    }
    assert.same({ { "a", "a", "b" }, { 4, 2, 2 } }, { column(rows, "kind"), column(rows, "twice") })
    assert.equal(3 * 2 * 3, calls)
    assert.near(1, rows[1].gb_per_s * rows[1].median_us, 1e-4)
    assert.is_number(rows[1].rival_us)
    assert.same({ lt.device().name, lt.version }, { rows[1].device, rows[1].lunatile })
    assert.equal(lt.device().kind == "sim", rows[1].simulated)
  end)

  it("gives columns the caller's own timing, unchanged, and the row its rate", function()
    local timing, seen = { median_us = 4 }, nil
    local function columns(given)
      seen = given
      return {}
    end
    local rows = lt.sweep {
      axes = { n = { 1 } },
      quiet = true,
      setup = function()
        return timing, { bytes = 8e3, columns = columns }
      end,
    }
    assert.equal(timing, seen)
    assert.same({ { median_us = 4 }, 2 }, { timing, rows[1].gb_per_s })
  end)

  for _, format in ipairs { "csv", "json" } do
    it("writes each row as it finishes, with text as text, to " .. format, function()
      local out = helpers.temporary_folder() .. "/it's a `file`." .. format
      local labels, seen = { "=1+1", 'a, "b"\nc', "'-x", "é;%s" }, {}
      local rows = lt.sweep {
        axes = { label = labels },
        out = out,
        quiet = true,
        setup = function()
          seen[#seen + 1] = #seen > 0 and #lt.read_results(out) or 0
          assert(#seen ~= 2, "two\nlines")
          return { median_us = 1.5 }, { columns = { late = #seen > 2 or nil } }
        end,
      }
      assert.same({ 0, 1, 2, 3 }, seen)
      assert.matches("two\nlines", rows[2].error)
      assert.same({ unpack(rows) }, { unpack(lt.read_results(out)) })
      assert.same(labels, column(rows, "label"))
      assert.is_nil(read(out):find "\n=")
      assert.is_nil(io.open(out .. ".partial"))
    end)
  end

  it("prints an aligned table, and each failure whole", function()
    local result = helpers.run [[lt.sweep { axes = { n = { 1, 1000, 3, 4 } }, setup = function(p)
      if p.n == 3 or p.n == 4 then error("does not compile:\nline 3: no", 0) end
      return { median_us = p.n / 3, noise = 0.01 }
    end }]]
    local want = [[
|    n | cold us | noise | error  |
| ---: | ------: | ----: | ------ |
|    1 |   0.333 |  1.0% |        |
| 1000 |     333 |  1.0% |        |
|    3 |         |       | failed |
|    4 |         |       | failed |

Failed at n = 3 and 1 more:

    does not compile:
    line 3: no
]]
    assert.matches(want, result.out, 1, true)
    assert.equal(lt.device().kind == "sim", result.out:find "^SIMULATED" ~= nil)
    assert.is_nil(result.err:find "1 of 4")
  end)

  it("refuses bad axes and outputs before it measures", function()
    local function refuses(why, axes, out)
      raises(why, lt.sweep, { axes = axes, out = out, setup = error })
    end
    refuses("axes.n: has 1 twice", { n = { 1, 1 } })
    refuses("axes.n: has no values", { n = {} })
    refuses("noise is the name of a column", { noise = { 1 } })
    refuses("ends in .csv or .json", { n = { 1 } }, "x.txt")
    refuses("cannot write no/such", { n = { 1 } }, "no/such/x.csv")
  end)
end)

describe("a sweep that was cut short", function()
  -- Its times are the number of the run, and point 2 fails in the first.
  local FILES = {
    ["k.cu"] = '#include "k.h"\nextern "C" __global__ void k() {}\n',
    ["k.h"] = "\n",
    ["late.lua"] = "\n",
    ["s.lua"] = [[
      local lt, run = require "lunatile", tonumber(os.getenv "RUN")
      local ffi = require "ffi"
      ffi.cdef "int raise(int);"
      local axes = { n = { 1 / 3, 2, 3, 4 } }
      local rows = lt.sweep { axes = axes, out = "r.csv", quiet = true, setup = function(p)
        if p.n == 4 and run == 1 then ffi.C.raise(tonumber(os.getenv "SIGNAL")) end
        lt.kernel_file("k.cu", "k", { defines = { N = p.n } })
        assert(p.n ~= 2 or run > 1)
        if p.n == 3 then require "late" end
        return { median_us = run }
      end }
      assert(rows[1].n == 1 / 3)
    ]],
  }
  local KILL, CTRL_C = 9, 2

  local function times_after(folder, run, signal)
    local line = "cd %s && LUA_PATH='./?.lua;'$LUA_PATH RUN=%d SIGNAL=%d %s s.lua || exit"
    local result = helpers.shell(line:format(folder, run, signal, helpers.LUNATILE))
    assert(result.ok == (run > 1), result.err)
    return column(lt.read_results(folder .. "/r.csv"), "median_us"), result.err
  end

  for name, signal in pairs { ["a kill"] = KILL, ["Ctrl-C"] = CTRL_C } do
    it("resumes after " .. name .. ", and tries again what failed", function()
      local folder = helpers.fill(helpers.temporary_folder(), FILES)
      assert.same({ 1, false, 1 }, (times_after(folder, 1, signal)))
      write(folder .. "/r.csv.partial", read(folder .. "/r.csv.partial") .. '{"index":4,"ro')
      local times, said = times_after(folder, 2, signal)
      assert.same({ 1, 2, 1, 2 }, times)
      assert.matches("resuming after 2 of 4", said)
      assert.same({ 3, 3, 3, 3 }, (times_after(folder, 3, signal)))
    end)
  end

  for name, contents in pairs(FILES) do
    it("starts over when " .. name .. " has changed", function()
      local folder = helpers.fill(helpers.temporary_folder(), FILES)
      times_after(folder, 1, KILL)
      write(folder .. "/" .. name, contents .. "\n")
      local times, said = times_after(folder, 2, KILL)
      assert.same({ 2, 2, 2, 2 }, times)
      assert.matches("starting over", said)
    end)
  end

  it("resumes although it measured a ceiling and tuned a kernel", function()
    local out, stop = helpers.temporary_folder() .. "/r.csv", true
    local k = helpers.kernel("int* x", "*x = 1;")
    local x = lt.tensor({ 1 }, "int32")
    local sweep = { axes = { n = { 1, 2 } }, out = out, quiet = true }
    function sweep.setup(point)
      if point.n == 2 and stop then
        error "interrupted!"
      end
      lt.autotune {
        kernel = k,
        arguments = { x },
        outputs = { x },
        reference = x,
        defines = { [out:gsub("%W", "_")] = { 1, 2 } },
        launch = function(defines)
          return { grid = 1, block = select(2, next(defines)) == 1 and 1 or 4096 }
        end,
      }
      return { median_us = stop and 1 or 2 }, { bytes = 1 }
    end
    assert.is_false(pcall(lt.sweep, sweep))
    stop = false
    assert.same({ 1, 2 }, column(select(2, assert(pcall(lt.sweep, sweep))), "median_us"))
  end)
end)

describe("a sweep that loses the GPU", function()
  local SCRIPT = [[
    local lt = require "lunatile"
    local function fault() %s end
    for _, out in ipairs { "a.csv", "b.csv" } do
      lt.sweep { name = out, axes = { n = { 1, 2, 3 } }, out = out, setup = function(p)
        io.stderr:write("<", p.n, ">")
        return p.n == 2 and fault or { median_us = p.n }
      end }
    end
    os.exit(tonumber((...)))
  ]]
  local PRETENDED = [[require("lunatile.core").is_lost = function() return true end error "bad"]]
  local REAL = [[lt.kernel('extern "C" __global__ void k(int* x) { *x = 1; }', "k")(
    { grid = 1, block = 1 }, lt.null)]]

  local function check_goes_on(folder, fault)
    write(folder .. "/s.lua", SCRIPT:format(fault))
    local result = helpers.lunatile_in(folder, "bench s.lua 7; echo status $?")
    assert.equal("<1><2><3><1><2><3>", result.err:gsub("lunatile:.-\n", ""))
    assert.equal(2, select(2, result.out:gsub("Failed at n = 2", "")))
    assert.matches("status 7\n$", result.out)
    for _, name in ipairs { "/a.csv", "/b.csv" } do
      assert.same({ 1, false, 3 }, column(lt.read_results(folder .. name), "median_us"))
    end
  end

  it("goes on in a new process under lunatile bench", function()
    check_goes_on(helpers.temporary_folder(), PRETENDED)
  end)

  helpers.it_on_gpu("goes on after a kernel that really faults", function()
    check_goes_on(helpers.temporary_folder(), REAL)
  end)

  it("otherwise stops, and says how to go on", function()
    local folder =
      helpers.fill(helpers.temporary_folder(), { ["s.lua"] = SCRIPT:format(PRETENDED) })
    local result = helpers.lunatile_in(folder, "s.lua 0")
    assert.is_false(result.ok)
    assert.matches("at n = 2: .*bad\nUnder `lunatile bench", result.err)
  end)
end)
