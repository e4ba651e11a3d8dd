-- Plots.

local check = require "lunatile.check"
local core = require "lunatile.core"
local csv = require "lunatile.lab.csv"
local display = require "lunatile.lab.display"
local gnuplot = require "lunatile.lab.gnuplot"
local system = require "lunatile.system"
local text_bars = require "lunatile.lab.text_bars"
local ticks = require "lunatile.lab.ticks"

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
local LOG_SPAN = 30

local function is_drawable(value)
  return value ~= nil and (type(value) ~= "number" or math.abs(value) < math.huge)
end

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
    if is_drawable(row[name]) and not places[row[name]] then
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

-- Each has its y `values` by x, and those `places` in order. A bar's place is its number.
local function series_of(rows, options, ys, by, bar_numbers)
  local list, named = {}, {}
  local function add(row, y)
    local words = { #ys > 1 and ((options.legend or {})[y] or y) or nil }
    words[#words + 1] = #by > 0 and display.point(row, by) or nil
    local title = table.concat(words, ", ")
    if not named[title] then
      named[title] = { title = title, places = {}, values = {} }
      list[#list + 1] = named[title]
    end
    local series, x = named[title], bar_numbers and bar_numbers[row[options.x]] or row[options.x]
    if series.values[x] then
      local point = display.point(row, { options.x })
      core.raise("lt.plot", "two rows have %s: say in `by` what tells them apart", point)
    end
    series.values[x] = check.type("lt.plot", y, row[y], "number")
    table.insert(series.places, x)
  end
  for _, y in ipairs(ys) do
    for _, row in ipairs(rows) do
      if is_drawable(row[y]) and is_drawable(row[options.x]) then
        add(row, y)
      end
    end
  end
  for _, series in ipairs(list) do
    table.sort(series.places)
  end
  if #list == 0 then
    core.raise("lt.plot", "no row has both %s and %s", options.x, table.concat(ys, " or "))
  end
  return list
end

local function is_logarithmic(least, most, wanted)
  if wanted and least <= 0 then
    core.raise("lt.plot", "a logarithmic axis cannot show %s", least)
  end
  return wanted or wanted == nil and least > 0 and most >= LOG_SPAN * least
end

local function x_axis(values, bars, options)
  local axis = { label = options.x_label or options.x, log = false, ticks = {} }
  if bars then
    for place, value in ipairs(values) do
      axis.ticks[place] = { csv.text_of(value), place }
    end
  else
    table.sort(values)
    axis.log = is_logarithmic(values[1], values[#values], options.log_x)
    axis.ticks = ticks.at_values(values, axis.log)
  end
  return axis
end

local function y_axis(series, ys, options)
  local least, most = math.huge, -math.huge
  for _, one in ipairs(series) do
    for _, value in pairs(one.values) do
      least, most = math.min(least, value), math.max(most, value)
    end
  end
  local log = is_logarithmic(least, most, options.log_y)
  return {
    label = options.y_label or table.concat(ys, ", "),
    log = log,
    ticks = log and ticks.logarithmic(least, most) or {},
    least = least,
    most = most,
  }
end

local function figure_of(rows, options, present)
  columns_of("x", check.type("lt.plot", "x", options.x, "string"), present)
  local ys = columns_of("y", options.y or "median_us", present)
  local by = columns_of("by", options.by or varying_axes(rows, options.x), present)
  local bars, values, places = false, distinct(rows, options.x)
  for _, value in ipairs(values) do
    bars = bars or type(value) ~= "number"
  end
  local series = series_of(rows, options, ys, by, bars and places)
  local title = { options.title }
  title[#title + 1] = rows[1].simulated and "(SIMULATED)" or nil
  return {
    title = table.concat(title, " "),
    x = x_axis(values, bars, options),
    y = y_axis(series, ys, options),
    bars = bars,
    series = series,
  }
end

---Plots rows with gnuplot. Rows that lack a value, as failed points do, are left out.
---@param rows table[] of `lt.sweep` or `lt.read_results`, or any list of tables
---@param options lt.PlotOptions
function lt.plot(rows, options)
  options = check.options("lt.plot", options, OPTIONS)
  local present, format = {}, options.out and system.extension(options.out)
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
  local figure = figure_of(rows, options, present)
  if format then
    system.replace_file("lt.plot", options.out, gnuplot(figure, format))
  else
    io.write((figure.bars and text_bars or gnuplot)(figure))
  end
end
