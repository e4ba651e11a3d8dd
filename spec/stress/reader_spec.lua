local compare = require "lunatile.lab.compare"
local draw = require "spec.stress.draw"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local settings = require "spec.stress.settings"

-- stylua: ignore
local WORDS = {
  ",", ";", "\t", "|", '"', "'", "\n", "\r\n", " ", "%", ".", "-", "e999", "1.000,5", "\0", "\255",
  "[", "]", "{", "}", ":", "\\u", "null", "true", "0", "{}", "[1]", "median_us", "error", "device",
}

local function mutated(text)
  for _ = 1, draw.size(4) do
    local first = math.random(#text + 1)
    local after, from = first + draw.size(30) - 1, math.random(#text + 1)
    local new = draw.chance(0.7) and draw.among(WORDS) or text:sub(from, from + draw.size(80) - 2)
    if draw.chance(0.5) then -- a whole value, which can leave the syntax right
      local start, stop = text:match('()"[^",]*"()', first)
      first, after = start or first, stop or after
    end
    text = text:sub(1, first - 1) .. new .. text:sub(after)
  end
  return text
end

local function write_results(path)
  lt.sweep {
    axes = { kind = { 'a,"b"\nc', "=d" }, n = { 1, 2.5 } },
    out = path,
    quiet = true,
    setup = function(point)
      return point.n == 1 and point.kind == "=d" and error "failed" or { median_us = 1234.5 }
    end,
  }
  return helpers.read(path)
end

describe("the reader of results", function()
  for _, name in ipairs { "r.csv", "r.json" } do
    it("gives rows to compare, or names the file, after any change to " .. name, function()
      local path = helpers.temporary_folder() .. "/" .. name
      local whole, accepted = write_results(path), 0
      math.randomseed(settings.seed)
      for _ = 1, settings.number("MUTATIONS", 1000) do
        local text = mutated(whole)
        local ok, why_not = pcall(compare, helpers.write(path, text), path)
        local is_refusal = not ok and (why_not:find "compare: /" or why_not:find "no point in")
        assert(ok or is_refusal, ("%s\nin: %q"):format(why_not, text))
        accepted = accepted + (ok and 1 or 0)
      end
      assert.is_true(accepted > 0)
    end)

    it("takes no row that is cut short for a whole one, in " .. name, function()
      local path = helpers.temporary_folder() .. "/" .. name
      local whole = write_results(path)
      local want = lt.read_results(path)
      for length = 0, #whole do
        local ok, rows = pcall(lt.read_results, helpers.write(path, whole:sub(1, length)))
        for i, row in ipairs(ok and rows or {}) do
          -- Only the last cell can be cut unseen, and it is the library's version.
          row.lunatile = lt.version
          assert.same(want[i], row)
        end
      end
    end)
  end
end)
