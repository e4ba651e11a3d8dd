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

local function cell_text(value, name, is_axis)
  if type(value) ~= "number" or is_axis then
    return (csv.text_of(value):match("[^\r\n]*"):gsub("%c", " "):gsub("|", "\\|"))
  elseif PERCENT[name] then
    return PERCENT[name]:format(100 * value)
  end
  return ((math.abs(value) >= 100 or value % 1 == 0) and "%.0f" or "%#.3g"):format(value)
end

local function width_of(text)
  return #text:gsub("[\128-\191]", "")
end

-- The title, the rule and each row's cell; or nil for a column that holds nothing.
local function column_of(rows, name, is_axis)
  local cells, width, filled, numeric = { TITLES[name] or name:gsub("_", " "), "" }, 3, false, true
  for index, row in ipairs(rows) do
    cells[index + 2] = cell_text(row[name], name, is_axis)
    filled = filled or row[name] ~= nil
    numeric = numeric and type(row[name] or 0) == "number"
  end
  for _, cell in ipairs(cells) do
    width = math.max(width, width_of(cell))
  end
  cells[2] = ("-"):rep(width - 1) .. (numeric and ":" or "-")
  for i, cell in ipairs(cells) do
    local padding = (" "):rep(width - width_of(cell))
    cells[i] = numeric and padding .. cell or cell .. padding
  end
  return filled and cells or nil
end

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
  return table.concat(lines, "\n")
end

---Where a row was measured.
---@param row table
---@return string
function display.origin(row)
  if row.simulated then
    return "SIMULATED: these times say nothing about a GPU"
  end
  return ("%s, driver %s, NVRTC %s"):format(row.device, row.driver, row.nvrtc)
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
