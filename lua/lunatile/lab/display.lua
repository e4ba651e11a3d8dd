-- Rows as an aligned table, which is also Markdown.

local csv = require "lunatile.lab.csv"
local results = require "lunatile.lab.results"

local display = {}

local TITLES = {
  median_us = "cold us",
  warm_us = "warm us",
  wall_us = "wall us",
  floor_us = "floor us",
  gb_per_s = "GB/s",
  tflops = "TFLOP/s",
}
local PERCENT = { noise = "%.1f%%", of_ceiling = "%.0f%%" }
local HIDDEN = { samples = 1, simulated = 1, device = 1, driver = 1, nvrtc = 1, lunatile = 1 }

---A measure, to three digits or a whole number.
---@param value number
---@return string
function display.number(value)
  return ((math.abs(value) >= 99.95 or value % 1 == 0) and "%.0f" or "%#.3g"):format(value)
end

---In characters of UTF-8.
---@param text string
---@return integer
function display.width(text)
  return #text:gsub("[\128-\191]", "")
end

local function cell_text(value, name, is_axis)
  if name == "error" then
    return value and "failed" or ""
  elseif type(value) ~= "number" or is_axis then
    return (csv.text_of(value):gsub("%c", " "):gsub("|", "\\|"))
  end
  return PERCENT[name] and PERCENT[name]:format(100 * value) or display.number(value)
end

-- The title, the rule and each row's cell; or nil for a column that holds nothing.
local function column_of(rows, name, is_axis)
  local title = cell_text(TITLES[name] or name:gsub("_", " "))
  local cells, width, filled, numeric = { title, "" }, 3, false, true
  for index, row in ipairs(rows) do
    cells[index + 2] = cell_text(row[name], name, is_axis)
    filled = filled or row[name] ~= nil
    numeric = numeric and type(row[name] or 0) == "number"
  end
  for _, cell in ipairs(cells) do
    width = math.max(width, display.width(cell))
  end
  cells[2] = ("-"):rep(width - 1) .. (numeric and ":" or "-")
  for i, cell in ipairs(cells) do
    local padding = (" "):rep(width - display.width(cell))
    cells[i] = numeric and padding .. cell or cell .. padding
  end
  return filled and cells or nil
end

-- Points that fail alike, as all do when a kernel does not compile, share one message.
local function failures_of(rows)
  local failures, by_message = {}, {}
  for _, row in ipairs(rows) do
    if row.error and by_message[row.error] then
      by_message[row.error].more = by_message[row.error].more + 1
    elseif row.error then
      by_message[row.error] = { row = row, more = 0 }
      failures[#failures + 1] = by_message[row.error]
    end
  end
  for i, failure in ipairs(failures) do
    failures[i] = ("\n\nFailed at %s%s:\n\n    %s"):format(
      display.point(failure.row, rows.axes),
      failure.more > 0 and (" and %d more"):format(failure.more) or "",
      failure.row.error:gsub("%s+$", ""):gsub("\n", "\n    ")
    )
  end
  return table.concat(failures)
end

---The table, and below it the messages of the points that failed.
---@param rows table[]|{axes: string[]}
---@param names? string[] the columns; by default all that say something of a row
---@return string
function display.table(rows, names)
  local lines = {}
  for place, name in ipairs(names or results.columns(rows.axes, rows)) do
    for i, cell in ipairs(not HIDDEN[name] and column_of(rows, name, place <= #rows.axes) or {}) do
      lines[i] = (lines[i] or "|") .. " " .. cell .. " |"
    end
  end
  return table.concat(lines, "\n") .. failures_of(rows)
end

---Where a row was measured.
---@param row table
---@return string
function display.origin(row)
  if row.simulated then
    return "SIMULATED: these times say nothing about a GPU"
  end
  local parts = { row.device or "an unknown device" }
  parts[#parts + 1] = row.driver and "driver " .. row.driver
  parts[#parts + 1] = row.nvrtc and "NVRTC " .. row.nvrtc
  return table.concat(parts, ", ")
end

---@param point table
---@param axes string[]
---@return string
function display.point(point, axes)
  local words = {}
  for i, name in ipairs(axes) do
    words[i] = name .. " = " .. csv.text_of(point[name])
  end
  return table.concat(words, ", ")
end

return display
