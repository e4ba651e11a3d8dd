-- A sweep's rows, and the CSV or JSON file that they go to.

local core = require "lunatile.core"
local csv = require "lunatile.lab.csv"
local json = require "dkjson"
local system = require "lunatile.system"

local results = {}

---A sweep's measures. The columns ahead of the first are its axes.
results.MEASURES = {
  "median_us",
  "noise",
  "samples",
  "warm_us",
  "wall_us",
  "gb_per_s",
  "tflops",
  "floor_us",
  "of_ceiling",
}
results.CIRCUMSTANCES = { "error", "simulated", "device", "driver", "nvrtc", "lunatile" }

results.RESERVED = {}
for _, list in ipairs { results.MEASURES, results.CIRCUMSTANCES } do
  for _, name in ipairs(list) do
    results.RESERVED[name] = true
  end
end

---A list of rows, which knows the names of its axes.
---@param axes string[]
---@return table[]|{axes: string[]}
function results.new(axes)
  return setmetatable({}, {
    __index = { axes = axes },
    __tostring = function(rows)
      return ("%d rows over %s"):format(#rows, table.concat(axes, ", "))
    end,
  })
end

---The columns of these rows: axes, measures, the sweep's own by name, and circumstances.
---@param axes string[]
---@param rows table[]
---@return string[]
function results.columns(axes, rows)
  local placed, own, columns = {}, {}, {}
  for _, name in ipairs(axes) do
    placed[name] = true
  end
  for _, row in ipairs(rows) do
    for name in pairs(row) do
      own[#own + 1] = not placed[name] and not results.RESERVED[name] and name or nil
      placed[name] = true
    end
  end
  table.sort(own)
  for _, list in ipairs { axes, results.MEASURES, own, results.CIRCUMSTANCES } do
    for _, name in ipairs(list) do
      columns[#columns + 1] = name
    end
  end
  return columns
end

local formats = { csv = { tail = "" }, json = { tail = "\n]}\n" } }

function formats.csv.head(_, columns)
  return csv.line(columns, #columns)
end

function formats.csv.row(row, columns)
  local cells = {}
  for i, name in ipairs(columns) do
    cells[i] = row[name]
  end
  return csv.line(cells, #columns)
end

function formats.json.head(axes)
  return ('{"axes": %s, "rows": ['):format(json.encode(axes))
end

function formats.json.row(row, columns, index)
  return (index > 1 and ",\n" or "\n") .. json.encode(row, { keyorder = columns })
end

local function append(path, overwritten, text)
  local file, why_not = io.open(path, "r+b")
  if file then
    file:setvbuf "no"
    file:seek("end", -overwritten)
    why_not = select(2, file:write(text))
    file:close()
  end
  if why_not then
    core.raise("lt.sweep", "cannot write %s: %s", path, why_not)
  end
end

---Gives a function that brings the file up to date with `rows`. The file is whole after each call.
---@param path string
---@param rows table[]|{axes: string[]}
---@return fun()
function results.writer(path, rows)
  local format = formats[system.extension(path)]
  if not format then
    core.raise("lt.sweep", "out: expected a path that ends in .csv or .json, got %s", path)
  end
  local written, columns, present = 0, {}, {}
  return function()
    local widens = written == 0
    for index = written + 1, #rows do
      for name in pairs(rows[index]) do
        widens, present[name] = widens or not present[name], true
      end
    end
    local texts = {}
    if widens then
      written, columns = 0, results.columns(rows.axes, rows)
      texts[1] = format.head(rows.axes, columns)
    end
    for index = written + 1, #rows do
      texts[#texts + 1] = format.row(rows[index], columns, index)
    end
    written, texts[#texts + 1] = #rows, format.tail
    if widens then
      system.replace_file("lt.sweep", path, table.concat(texts))
    else
      append(path, #format.tail, table.concat(texts))
    end
  end
end

return results
