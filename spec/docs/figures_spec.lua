local figures = dofile "scripts/figures.lua"
local helpers = require "spec.support.helpers"
local utils = require "pl.utils"

local STALE = " is out of date: run scripts/figures"

describe("the generated docs", function()
  it("have the reference of today's annotations", function()
    local page = require("lunatile.console.help").page()
    assert(utils.readfile "docs/reference.md" == page, "docs/reference.md" .. STALE)
  end)

  for _, page in ipairs(figures.pages()) do
    local text = utils.readfile(page)
    if text:find "\n<!%-%- end" then
      it("have the recorded results in " .. page, function()
        local new, absent = figures.updated(page, text)
        assert(new == text, page .. STALE)
        if absent[1] then
          pending(absent[1] .. " has not been measured")
        end
      end)
    end
  end
end)

describe("scripts/figures", function()
  local RESULTS = [[
case,n,median_us,speed_up,device,driver,nvrtc
big a,1000,12.3456,2,Card,13.0,12.9
big b,2000,20,8,Card,13.0,12.9
small,1,1,0.5,Card,13.0,12.9
]]

  local function updated(folder, marker, draw)
    local own = dofile "scripts/figures.lua"
    own.results, own.plots = folder, folder .. "/plots"
    utils.writefile(folder .. "/r.csv", RESULTS)
    local page = ("<!-- %s -->\nold\n<!-- end -->\nafter\n"):format(marker)
    local text, absent = own.updated("docs/page.md", page, draw)
    assert.equal(text, (own.updated("docs/page.md", text)))
    return text, absent
  end

  it("makes a table of the chosen rows and columns, with its origin and summary", function()
    local want = [[
<!-- table r "^big": case median_us speed_up -->

| case  | cold us | speed up |
| ----- | ------: | -------: |
| big a |    12.3 |        2 |
| big b |      20 |        8 |

Card, driver 13.0, NVRTC 12.9. Speed-up: geometric mean 4.00, least 2.00.

<!-- end -->
after
]]
    local folder = helpers.temporary_folder()
    assert.equal(want, (updated(folder, 'table r "^big": case median_us speed_up')))
    assert.matches("| small | +1 |.*least 0.50", (updated(folder, "table r")))
  end)

  it("renames a column, and sums up a comparison without its table", function()
    local folder = helpers.temporary_folder()
    assert.matches("| host us |\n.-| +12.3 |", (updated(folder, "table r: case median_us=host_us")))
    local want = "mean 2.00, least 0.50. The peer is faster in 1 of 3 cases."
    assert.matches(want, updated(folder, "summary r"), 1, true)
  end)

  it("draws the chosen rows, and links the picture", function()
    if not helpers.shell("command -v gnuplot").ok then
      pending "needs gnuplot"
    end
    local folder = helpers.temporary_folder()
    local text = updated(folder, 'plot r "^big": p.svg {\n x = "case", title = "T" }', true)
    assert.matches("![T](" .. folder .. "/plots/p.svg)", text, 1, true)
    local picture = utils.readfile(folder .. "/plots/p.svg")
    assert.same({ true, false }, { picture:find "big b" ~= nil, picture:find "small" ~= nil })
  end)

  it("names a marker that it cannot follow, and keeps a figure without results", function()
    local folder = helpers.temporary_folder()
    helpers.raises("table r: sped_up: there is no column", updated, folder, "table r: sped_up")
    helpers.raises("no row matches", updated, folder, 'table r "huge"')
    helpers.raises("expected <!-- end -->", figures.updated, "p", "<!-- table r -->\ntext")
    local text, absent = updated(folder, "table other")
    assert.same({ "old", { folder .. "/other.csv" } }, { text:match "old", absent })
  end)
end)
