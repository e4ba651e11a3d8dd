-- Draws a figure with gnuplot.

local core = require "lunatile.core"
local display = require "lunatile.lab.display"
local system = require "lunatile.system"

---@class lt.Figure
---@field title string
---@field x {label: string, log: boolean, ticks: table[]}
---@field y {label: string, log: boolean, ticks: table[], least: number, most: number}
---@field bars boolean
---@field series {title: string, places: number[], values: table<number, number>}[]

local TERMINALS = {
  svg = "svg size %d,%d dynamic font 'sans,13' background 'white'",
  png = "pngcairo size %d,%d font 'sans,10'",
}
local TEXT_TERMINAL = "dumb size 100,30 nofeed"
-- Okabe and Ito's colours, which readers who are colour-blind can tell apart.
local COLOURS = { "0072B2", "D55E00", "009E73", "CC79A7", "E69F00", "56B4E9", "000000", "999999" }
local MARKERS = { 7, 5, 9, 13, 11, 6, 4 }
-- In pixels.
local WIDTH, HEIGHT, MARGIN, BAR, LETTER, LINE = 740, 480, 130, 15, 8, 20
local BARS_SHARE = 0.8
local SLACK = 1.001 -- rounding would drop a tick that lies on the end of its axis

-- As octal escapes, no character can end the string or start a command. Digits are escaped too, as
-- gnuplot would take one for part of the escape before it.
local function literal(text)
  local escaped = text:gsub("%c", " "):gsub("[^%a ]", function(character)
    return ("\\%03o"):format(character:byte())
  end)
  return '"' .. escaped .. '"'
end

local function axis_lines(name, axis, add)
  add("set %slabel %s", name, literal(axis.label))
  if axis.log then
    add("set logscale %s\nunset m%stics", name, name)
  end
  local ticks = {}
  for i, tick in ipairs(axis.ticks) do
    -- A tick's label is a format.
    ticks[i] = ("%s %.17g"):format(literal((tick[1]:gsub("%%", "%%%%"))), tick[2])
  end
  add("set %stics nomirror %s", name, #ticks > 0 and "(" .. table.concat(ticks, ", ") .. ")" or "")
end

-- Bars lie on their side, so that long labels can be read. When the colours run out, lines become
-- dashed and bars paler.
local function style_of(figure, index)
  local round = math.ceil(index / #COLOURS)
  if not figure.bars then
    local style = "with linespoints linewidth 2 dashtype %d pointsize 0.8 pointtype %d"
    return style:format(round, MARKERS[(index - 1) % #MARKERS + 1])
  end
  local width = BARS_SHARE / #figure.series
  local from = (index - 1) * width - BARS_SHARE / 2
  local style = "using 2:1:(%s):2:($1 + %g):($1 + %g) with boxxyerror fill solid %g noborder"
  return style:format(figure.y.log and "least" or "0", from, from + width, 1 / round)
end

local function range_lines(figure, add)
  local y = figure.y
  local least = y.log and y.ticks[1][2] / SLACK or math.min(y.least, 0)
  local most = y.log and y.ticks[#y.ticks][2] * SLACK
    or y.most <= 0 and (least < 0 and 0 or 1)
    or "*"
  add("least = %.17g\nset %srange [least:%s]", least, figure.bars and "x" or "y", most)
  if figure.bars then
    add("set yrange [%g:0.5]\nset ytics scale 0\nunset ylabel", #figure.x.ticks + 0.5)
  end
end

local function script_of(figure, terminal)
  local lines, clauses = {}, {}
  local function add(format, ...)
    lines[#lines + 1] = format:format(...)
  end
  add("set terminal %s noenhanced\nset encoding utf8\nset border 3", terminal)
  add("set title %s", literal(figure.title))
  add(#figure.series > 1 and "set key outside right top Left reverse" or "unset key")
  axis_lines(figure.bars and "y" or "x", figure.x, add)
  axis_lines(figure.bars and "x" or "y", figure.y, add)
  range_lines(figure, add)
  for index, series in ipairs(figure.series) do
    add("$series%d << END", index)
    for _, x in ipairs(series.places) do
      add("%.17g %.17g", x, series.values[x])
    end
    add "END"
    clauses[index] = ("$series%d %s linecolor '#%s' title %s"):format(
      index,
      style_of(figure, index),
      COLOURS[(index - 1) % #COLOURS + 1],
      literal(series.title)
    )
  end
  if terminal ~= TEXT_TERMINAL then
    add("set grid %s linetype 1 linecolor '#e0e0e0'", figure.bars and "xtics" or "xtics ytics")
  end
  add("plot %s\n", table.concat(clauses, ", "))
  return table.concat(lines, "\n")
end

local function widest(list, key)
  local width = 0
  for _, item in ipairs(list) do
    width = math.max(width, display.width(item[key]))
  end
  return width
end

-- The picture grows with its labels, so that they do not squeeze the data.
local function size_of(figure)
  local letters = (#figure.series > 1 and widest(figure.series, "title") or 0)
    + (figure.bars and widest(figure.x.ticks, 1) or 0)
  local height = figure.bars and MARGIN + BAR * #figure.x.ticks * (#figure.series + 0.6) or HEIGHT
  return WIDTH + LETTER * letters, math.max(height, MARGIN + LINE * #figure.series)
end

---@param figure lt.Figure
---@param format? string "svg" or "png"; by default text
---@return string picture
return function(figure, format)
  local terminal = format and TERMINALS[format]:format(size_of(figure)) or TEXT_TERMINAL
  local picture, status, errors =
    system.run("gnuplot --default-settings", script_of(figure, terminal))
  if status == 127 then
    core.raise("lt.plot", "gnuplot is missing; on Debian: apt-get install gnuplot-nox")
  elseif status ~= 0 then
    core.raise("lt.plot", "gnuplot failed: %s", errors:match "([^\n]-)%s*$")
  end
  return format and picture or picture:gsub(" +\n", "\n"):gsub("%s*$", "") .. "\n"
end
