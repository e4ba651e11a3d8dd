-- Plots.

local check = require "lunatile.check"
local core = require "lunatile.core"
local csv = require "lunatile.lab.csv"
local display = require "lunatile.lab.display"
local gnuplot = require "lunatile.lab.gnuplot"
local system = require "lunatile.system"

---@class lunatile
local lt = require "lunatile.public"

---@class lt.PlotOptions
---@field x string a column: numbers give lines, and text gives bars
---@field y? string|string[] one column or several; "median_us" by default
---@field by? string|string[] columns whose values tell series apart; by default the other axes
---@field out? string a .svg or .png file; by default the plot is printed
---@field title? string
---@field x_label? string
---@field y_label? string
---@field legend? table<string, string> names for the columns of `y`
---@field log_x? boolean by default, if the values span a factor of 30
---@field log_y? boolean likewise

local OPTIONS = {
  x = "string",
  y = true,
  by = true,
  out = "string",
  title = "string",
  x_label = "string",
  y_label = "string",
  legend = "table",
  log_x = "boolean",
  log_y = "boolean",
}
local LOG_SPAN, MOST_TICKS = 30, 10

local function columns_of(what, names, present)
  names = check.list("lt.plot", what, type(names) == "string" and { names } or names)
  for _, name in ipairs(names) do
    check.choice("lt.plot", "column", name, present)
  end
  return names
end

local function distinct(rows, name)
  local values, places = {}, {}
  for _, row in ipairs(rows) do
    if row[name] ~= nil and not places[row[name]] then
      values[#values + 1], places[row[name]] = row[name], #values + 1
    end
  end
  return values, places
end

local function varying_axes(rows, x)
  local names = {}
  for _, name in ipairs(rows.axes or {}) do
    names[#names + 1] = name ~= x and #distinct(rows, name) > 1 and name or nil
  end
  return names
end

local function series_of(rows, options, ys, by, places)
  local list, named = {}, {}
  local function add(row, y)
    local words = { #ys > 1 and ((options.legend or {})[y] or y) or nil }
    words[#words + 1] = #by > 0 and display.point(row, by) or nil
    local title, x = table.concat(words, ", "), row[options.x]
    if not named[title] then
      named[title] = { title = title, points = {}, taken = {} }
      list[#list + 1] = named[title]
    end
    if named[title].taken[x] then
      core.raise(
        "lt.plot",
        "two rows have %s: say in `by` what tells them apart",
        display.point(row, { options.x })
      )
    end
    named[title].taken[x] = true
    table.insert(
      named[title].points,
      { places and places[x] or x, check.type("lt.plot", y, row[y], "number") }
    )
  end
  for _, y in ipairs(ys) do
    for _, row in ipairs(rows) do
      local _ = row[y] ~= nil and row[options.x] ~= nil and add(row, y)
    end
  end
  for _, series in ipairs(list) do
    table.sort(series.points, function(a, b)
      return a[1] < b[1]
    end)
  end
  return list
end

local function is_logarithmic(series, coordinate, wanted)
  local least, most = math.huge, -math.huge
  for _, one in ipairs(series) do
    for _, point in ipairs(one.points) do
      least, most = math.min(least, point[coordinate]), math.max(most, point[coordinate])
    end
  end
  if wanted and least <= 0 then
    core.raise("lt.plot", "a logarithmic axis cannot show %s", least)
  end
  return wanted or wanted == nil and least > 0 and most >= LOG_SPAN * least
end

local function figure_of(rows, options, present)
  columns_of("x", check.type("lt.plot", "x", options.x, "string"), present)
  local ys = columns_of("y", options.y or "median_us", present)
  local by = columns_of("by", options.by or varying_axes(rows, options.x), present)
  local values, places = distinct(rows, options.x)
  local bars, ticks = false, {}
  for _, value in ipairs(values) do
    bars = bars or type(value) ~= "number"
  end
  local series = series_of(rows, options, ys, by, bars and places)
  local log_x = not bars and is_logarithmic(series, 1, options.log_x)
  for place, value in ipairs((bars or log_x and #values <= MOST_TICKS) and values or {}) do
    ticks[place] = { csv.text_of(value), bars and place or value }
  end
  local title = options.title or ""
  return {
    title = rows[1].simulated and title .. " (SIMULATED)" or title,
    x = { label = options.x_label or options.x, log = log_x, ticks = ticks },
    y = {
      label = options.y_label or table.concat(ys, ", "),
      log = is_logarithmic(series, 2, options.log_y),
    },
    bars = bars,
    series = series,
  }
end

---Plots rows with gnuplot. Rows that lack a value, as failed points do, are left out.
---@param rows table[] of `lt.sweep` or `lt.read_results`, or any list of tables
---@param options lt.PlotOptions
function lt.plot(rows, options)
  options = check.options("lt.plot", options, OPTIONS)
  local present, format = {}, options.out and (options.out:match "%.(%a+)$" or ""):lower()
  for _, row in ipairs(check.list("lt.plot", "rows", rows)) do
    for _, name in ipairs(check.names("lt.plot", "a row", row)) do
      present[name] = true
    end
  end
  if not next(present) then
    core.raise("lt.plot", "there are no rows")
  elseif format and format ~= "svg" and format ~= "png" then
    core.raise("lt.plot", "out: expected a path that ends in .svg or .png, got %s", options.out)
  end
  local picture = gnuplot(figure_of(rows, options, present), format)
  if format then
    system.replace_file("lt.plot", options.out, picture)
  else
    io.write(picture)
  end
end
