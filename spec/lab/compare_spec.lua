local helpers = require "spec.support.helpers"
local lt = require "lunatile"

local HEADER = "case,n,median_us,noise,error\n"
local OLD = HEADER .. "a,1024,1500.5,0.05,\ntrue,2,10,0,\n"

local function compare(folder, old, new)
  helpers.fill(folder, { ["old.csv"] = old, ["new.csv"] = new })
  local result = helpers.lunatile_in(folder, "compare old.csv new.csv 2>&1; echo $?")
  return tonumber(result.out:match "(%d+)\n$"), result.out
end

describe("lunatile compare", function()
  it("fails only on what is slower beyond the noise", function()
    local folder = helpers.temporary_folder()
    local status, said = compare(folder, OLD, HEADER .. "true,2,5,0,\na,1024,1600,0.05,\nb,1,1,0,")
    assert.equal(0, status)
    assert.matches("0.500 .* faster.*only in new.*0 of 2 shared.*in one file only: 1", said)
    status, said = compare(folder, OLD, HEADER .. "a,1024,1700,0.05,\n")
    assert.equal(1, status)
    assert.matches("1.13 .* SLOWER.*only in old", said)
  end)

  it("fails on a point that no longer works, and shows why", function()
    local status, said = compare(helpers.temporary_folder(), OLD, HEADER .. 'a,1024,,,"no:\nwhy"')
    assert.equal(1, status)
    assert.matches("FAILS.*Failed at case = a, n = 1024:.*why", said)
  end)

  it("has status 2 for files that cannot be compared", function()
    local folder = helpers.temporary_folder()
    local cases = {
      ["the axes"] = "m,median_us\n1,1",
      ["no point in common"] = HEADER .. "b,1,1,0,",
      ["two rows have case = a"] = OLD .. "a,1024,1,0,",
      ["row 2: expected a number for median_us, got '###'"] = HEADER .. "a,1,###,0,",
      ["a quote is never closed"] = HEADER .. '"a',
      ["decimals or thousands"] = "case;n;median_us\na;1;1.500",
    }
    for why, new in pairs(cases) do
      local status, said = compare(folder, OLD, new)
      assert.matches(why, said, 1, true)
      assert.equal(2, status)
    end
  end)
end)

describe("lt.read_results", function()
  it("reads a file that a spreadsheet saved again", function()
    local path = helpers.temporary_folder() .. "/r.csv"
    for _, text in ipairs {
      OLD,
      "\239\187\191" .. OLD:gsub("\n", "\r\n"),
      "Run 3;;;\n;;;\ncase;n;median_us;noise\na;1.024;1.500,50;5%\nTRUE;2;10;0\n;;;\n",
      '"case","n","Median us","noise"\n"a","1,024","1.5005E+03","5.0%"\n"TRUE","2","10","0"',
    } do
      assert.same({
        { case = "a", n = 1024, median_us = 1500.5, noise = 0.05 },
        { case = true, n = 2, median_us = 10, noise = 0 },
      }, { unpack(lt.read_results(helpers.write(path, text))) })
    end
  end)
end)
