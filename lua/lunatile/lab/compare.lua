-- Compares two files of results.

local core = require "lunatile.core"
local display = require "lunatile.lab.display"
local read_results = require "lunatile.lab.reader"
local results = require "lunatile.lab.results"

-- Runs that are each quiet still differ by about this much.
local LEAST_NOISE = 0.02
local COLUMNS = { "old_us", "new_us", "new_over_old", "noise", "verdict" }

-- A spreadsheet turns the text "007" into a number, and "true" into "TRUE".
local function key_of(row, axes)
  local words = {}
  for i, name in ipairs(axes) do
    local number, text = tonumber(row[name]), tostring(row[name] == nil and "" or row[name])
    text = (text:lower() == "true" or text:lower() == "false") and text:lower() or text
    words[i] = number and ("%.14g"):format(number) or text:gsub("%s+", " "):match "^ ?(.-) ?$"
  end
  return table.concat(words, "\0")
end

local function by_key(path, rows, axes)
  local found = {}
  for _, row in ipairs(rows) do
    if found[key_of(row, axes)] then
      core.raise("compare", "%s: two rows have %s", path, display.point(row, axes))
    end
    found[key_of(row, axes)] = row
  end
  return found
end

-- Returns the row to show, and whether it is a regression.
local function compared(old, new, axes)
  local row = { old_us = old and old.median_us, new_us = new and new.median_us }
  for _, name in ipairs(axes) do
    row[name] = (old or new)[name]
  end
  if not (old and new) then
    row.verdict = old and "only in old" or "only in new"
  elseif old.error or new.error then
    row.verdict = not old.error and "FAILS" or new.error and "both fail" or "mended"
    row.error = new.error
    return row, not old.error
  else
    row.new_over_old = new.median_us / old.median_us
    row.noise = math.max((old.noise or 0) + (new.noise or 0), LEAST_NOISE)
    row.verdict = row.new_over_old > 1 + row.noise and "SLOWER"
      or 1 / row.new_over_old > 1 + row.noise and "faster"
      or nil
  end
  return row, row.verdict == "SLOWER"
end

local function axes_text(rows)
  local names = { unpack(rows.axes) }
  table.sort(names)
  return table.concat(names, ", ")
end

---@param old_path string
---@param new_path string
---@return string report, integer regressions
return function(old_path, new_path)
  local old, new = read_results("compare", old_path), read_results("compare", new_path)
  local axes, rows, shared, regressions = old.axes, results.new(old.axes), 0, 0
  if axes_text(old) ~= axes_text(new) then
    local message = "the axes (the columns before median_us) differ: (%s) and (%s)"
    core.raise("compare", message, axes_text(old), axes_text(new))
  end
  local olds, news = by_key(old_path, old, axes), by_key(new_path, new, axes)
  for index, row in ipairs(old) do
    local twin = news[key_of(row, axes)]
    local shown, regressed = compared(row, twin, axes)
    rows[index] = shown
    shared, regressions = shared + (twin and 1 or 0), regressions + (regressed and 1 or 0)
  end
  for _, row in ipairs(new) do
    if not olds[key_of(row, axes)] then
      rows[#rows + 1] = compared(nil, row, axes)
    end
  end
  if shared == 0 then
    core.raise("compare", "the files have no point in common")
  end
  local columns = { unpack(axes) }
  for _, name in ipairs(COLUMNS) do
    columns[#columns + 1] = name
  end
  local report = "old: %s\nnew: %s\n\n%s\n\n%d of %d shared points regressed"
  if #rows > shared then
    report = ("%s; in one file only: %d"):format(report, #rows - shared)
  end
  local shown = display.table(rows, columns)
  return report:format(display.origin(old[1]), display.origin(new[1]), shown, regressions, shared),
    regressions
end
