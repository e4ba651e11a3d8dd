local helpers = require "spec.support.helpers"
local lt = require "lunatile"

local it_with_gnuplot, raises = helpers.it_with "gnuplot", helpers.raises
local ENTITIES = { ["&lt;"] = "<", ["&gt;"] = ">", ["&amp;"] = "&" }

local function texts_in(folder, rows, options)
  options.out = folder .. "/it's a `plot` 100%.svg"
  lt.plot(rows, options)
  local texts = {}
  for text in helpers.read(options.out):gmatch "<t[^>]*>([^<\n]+)</t" do
    texts[text:gsub("&%a+;", ENTITIES)] = true
  end
  return texts
end

local function assert_has(texts, wanted)
  for _, text in ipairs(wanted) do
    assert(texts[text], "the plot does not say " .. text)
  end
end

describe("lt.plot", function()
  it_with_gnuplot("draws a line for each value of the other axes, without failed points", function()
    local rows = lt.sweep {
      axes = { n = { 1024, 2 ^ 20, 2 ^ 30 }, align = { 2, 16 } },
      quiet = true,
      setup = function(point)
        return { median_us = point.n < 2 ^ 30 and point.n / 300 or nil }
      end,
    }
    local texts = texts_in(helpers.temporary_folder(), rows, { x = "n" })
    assert_has(texts, { "align = 2", "align = 16", "1K", "1M", "median_us", "10", "1000" })
    assert.equal(lt.device().kind == "sim", texts["(SIMULATED)"] == true)
  end)

  it_with_gnuplot("keeps labels as text", function()
    local folder = helpers.temporary_folder()
    local labels = { "=0.5+1", "`echo ran`", [["; 'a' \n @b]], "50%d a_b^c", "é <&>" }
    for _, label in ipairs(labels) do
      local rows = { { x = label, [label] = 1, y = 2 } }
      local options = { x = "x", y = { label, "y" }, title = "T" .. label, y_label = "Y" .. label }
      options.legend = { [label] = "L" .. label }
      assert_has(
        texts_in(folder, rows, options),
        { label, "T" .. label, "Y" .. label, "L" .. label }
      )
    end
  end)

  it_with_gnuplot("writes a PNG, whatever the range of the values", function()
    local out = helpers.temporary_folder() .. "/p.png"
    for _, y in ipairs { 0, -3, 1e-9 } do
      os.remove(out)
      lt.plot(
        { { x = 1, y = y }, { x = 0 / 0, y = 1 }, { x = 2, y = 1 / 0 } },
        { x = "x", y = "y", out = out }
      )
      assert.equal("\137PNG", helpers.read(out):sub(1, 4))
    end
  end)

  it_with_gnuplot("prints lines", function()
    local result =
      helpers.run [[lt.plot({ { n = 1, t = 1 }, { n = 2, t = 9 } }, { x = "n", y = "t" })]]
    assert.matches("%*%*%*.*%-%-%-%-.* n\n$", result.out)
  end)

  it("prints bars", function()
    local result =
      helpers.run [[lt.plot({ { n = "a", t = 1 }, { n = "bb", t = 10 } }, { x = "n", y = "t" })]]
    assert.equal("t\n a |##### 1\nbb |" .. ("#"):rep(50) .. " 10\n", result.out)
  end)

  it("says what it cannot draw", function()
    local rows = { { n = 0, t = 1 }, { n = 1, t = 2 }, { u = 1 } }
    raises("unknown column 'm'", lt.plot, rows, { x = "m", y = "t" })
    raises("no row has both n and u", lt.plot, rows, { x = "n", y = "u" })
    raises("cannot show 0", lt.plot, rows, { x = "n", y = "t", log_x = true })
    raises("ends in .svg or .png", lt.plot, rows, { x = "n", out = "p.pdf" })
    raises("two rows have n = 0", lt.plot, { rows[1], rows[1] }, { x = "n", y = "t" })
    raises("there are no rows", lt.plot, {}, { x = "n" })
  end)
end)
