-- Draws a figure with gnuplot.

local core = require "lunatile.core"
local system = require "lunatile.system"

---@class lt.Figure
---@field title? string
---@field x {label: string, log: boolean, ticks: {[1]: string, [2]: number}[]?}
---@field y {label: string, log: boolean}
---@field bars boolean
---@field series {title: string, points: number[][]}[]

local TERMINALS = {
  svg = "svg size 860,%d dynamic font 'sans,13' background 'white'",
  png = "pngcairo size 860,%d font 'sans,10'",
}
-- Okabe and Ito's colours, which readers who are colour-blind can tell apart.
local COLOURS = { "0072B2", "D55E00", "009E73", "CC79A7", "E69F00", "56B4E9", "000000", "999999" }
local MARKERS = { 7, 5, 9, 13, 11, 6, 4 }
local HEIGHT, MARGIN, BAR, BARS_SHARE = 480, 130, 15, 0.8

-- As octal escapes, no character can end the string or start a command.
local function literal(text)
  return '"'
    .. text:gsub("%c", " "):gsub("[^%w ]", function(character)
      return ("\\%03o"):format(character:byte())
    end)
    .. '"'
end

local function axis_lines(name, axis, add)
  add("set %slabel %s", name, literal(axis.label))
  if axis.log then
    add("set logscale %s", name)
  end
  local ticks = {}
  for i, tick in ipairs(axis.ticks or {}) do
    -- A tick's label is a format.
    ticks[i] = ("%s %.17g"):format(literal((tick[1]:gsub("%%", "%%%%"))), tick[2])
  end
  add("set %stics nomirror %s", name, #ticks > 0 and "(" .. table.concat(ticks, ", ") .. ")" or "")
end

-- Bars lie on their side, so that long labels can be read.
local function bar_clause(figure, index)
  local width = BARS_SHARE / #figure.series
  local from = (index - 1) * width - BARS_SHARE / 2
  local columns = "using 2:1:(%s):2:($1 + %g):($1 + %g) with boxxyerror fill solid noborder"
  return columns:format(figure.y.log and "least" or "0", from, from + width)
end

local function script_of(figure, terminal)
  local lines, clauses, least = {}, {}, math.huge
  local function add(format, ...)
    lines[#lines + 1] = format:format(...)
  end
  add("set terminal %s noenhanced\nset encoding utf8\nset border 3", terminal)
  add("set title %s", literal(figure.title or ""))
  add(#figure.series > 1 and "set key outside right top Left reverse" or "unset key")
  axis_lines(figure.bars and "y" or "x", figure.x, add)
  axis_lines(figure.bars and "x" or "y", figure.y, add)
  for index, series in ipairs(figure.series) do
    add("$series%d << END", index)
    for _, point in ipairs(series.points) do
      add("%.17g %.17g", point[1], point[2])
      least = math.min(least, point[2])
    end
    add "END"
    local marker = MARKERS[(index - 1) % #MARKERS + 1]
    clauses[index] = ("$series%d %s linecolor '#%s' title %s"):format(
      index,
      figure.bars and bar_clause(figure, index)
        or "with linespoints linewidth 2 pointsize 0.8 pointtype " .. marker,
      COLOURS[(index - 1) % #COLOURS + 1],
      literal(series.title)
    )
  end
  least = figure.y.log and 10 ^ math.ceil(math.log10(least) - 1.1) or math.min(least, 0)
  add("least = %.17g\nset %srange [least:*]", least, figure.bars and "x" or "y")
  if figure.bars then
    add("set yrange [%g:0.5]\nset ytics scale 0\nunset ylabel", #figure.x.ticks + 0.5)
  end
  if not terminal:find "^dumb" then
    add("set grid %s linetype 1 linecolor '#e0e0e0'", figure.bars and "xtics" or "xtics ytics")
  end
  add("plot %s\n", table.concat(clauses, ", "))
  return table.concat(lines, "\n")
end

---@param figure lt.Figure
---@param format? string "svg" or "png"; by default text
---@return string picture
return function(figure, format)
  local bars = figure.bars and #figure.x.ticks * (#figure.series + 0.6)
  local terminal = format and TERMINALS[format]:format(bars and MARGIN + BAR * bars or HEIGHT)
    or ("dumb size 100,%d nofeed"):format(bars and 8 + 2 * bars or 30)
  local picture, status, errors =
    system.run("gnuplot --default-settings", script_of(figure, terminal))
  if status == 127 then
    core.raise("lt.plot", "gnuplot is missing; on Debian: apt-get install gnuplot-nox")
  elseif status ~= 0 then
    core.raise("lt.plot", "gnuplot failed: %s", errors:match "([^\n]*)%s*$")
  end
  return picture
end
