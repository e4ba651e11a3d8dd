-- The generated parts of the docs. A marker starts a line, and the text up to its end is replaced:
--
--   <!-- table NAME "PATTERN": COLUMN COLUMN -->
--   <!-- summary NAME "PATTERN" -->
--   <!-- plot NAME "PATTERN": PICTURE.svg { lt.plot's options } -->
--   <!-- end -->
--
-- The rows are those of docs/results/NAME.csv whose first axis matches the Lua pattern. The pattern
-- and a table's columns are optional; COLUMN=TITLE renames one. The picture goes to docs/plots.

local display = require "lunatile.lab.display"
local lt = require "lunatile"
local results = require "lunatile.lab.results"
local system = require "lunatile.system"

local END, SENTINEL = "<!-- end -->", "\n<!-- -->"

local figures = { results = "docs/results", plots = "docs/plots" }

---@param path string
---@param pattern string
---@return table[]|{axes: string[]}
local function selected_rows(path, pattern)
  local all = lt.read_results(path) --[[@as table]]
  local rows = results.new(all.axes)
  for _, row in ipairs(all) do
    rows[#rows + 1] = tostring(row[all.axes[1]]):find(pattern) and row or nil
  end
  assert(#rows > 0, "no row matches")
  return rows
end

local function speed_ups_of(rows)
  local logs, count, slower, least = 0, 0, 0, math.huge
  for _, row in ipairs(rows) do
    if row.speed_up then
      logs, count, least = logs + math.log(row.speed_up), count + 1, math.min(least, row.speed_up)
      slower = slower + (row.speed_up < 1 and 1 or 0)
    end
  end
  local summary = " Speed-up: geometric mean %.2f, least %.2f."
  return count > 0 and summary:format(math.exp(logs / count), least) or "", count, slower
end

local kinds = {}

function kinds.table(rows, columns)
  local known, names = {}, {}
  for _, name in ipairs(results.columns(rows.axes, rows)) do
    known[name] = true
  end
  for name, title in columns:gmatch "([^%s=]+)=?(%S*)" do
    if not known[name] then
      error("there is no column " .. name, 0)
    end
    names[#names + 1] = title ~= "" and title or name
    for _, row in ipairs(rows) do
      row[names[#names]] = row[name]
    end
  end
  -- The leading columns are shown as axes, which are not rounded.
  local axes, shown = " " .. table.concat(rows.axes, " ") .. " ", { axes = {}, unpack(rows) }
  for place, name in ipairs(names) do
    shown.axes[place] = #shown.axes == place - 1 and axes:find(" " .. name .. " ", 1, true) and name
      or nil
  end
  local text = names[1] and display.table(shown, names) or display.table(rows)
  local compared = not names[1] or columns:find "%f[%S]speed_up%f[%s%z]"
  return ("%s\n\n%s.%s"):format(
    text,
    display.origin(rows[1]),
    compared and speed_ups_of(rows) or ""
  )
end

function kinds.summary(rows)
  local speed_ups, count, slower = speed_ups_of(rows)
  return ("%s.%s The peer is faster in %d of %d cases."):format(
    display.origin(rows[1]),
    speed_ups,
    slower,
    count
  )
end

function kinds.plot(rows, settings, page, draw)
  local picture, literal = settings:match "^(%S+)%s+(%b{})$"
  assert(picture, "expected a picture's name and a table of options")
  local options = setfenv(assert(loadstring("return " .. literal, "=options")), {})()
  options.out = figures.plots .. "/" .. picture
  if draw then
    system.run("mkdir -p " .. system.quote(figures.plots))
    lt.plot(rows, options)
  end
  local link = page:find "^docs/" and options.out:gsub("^docs/", "") or options.out
  return ("![%s](%s)"):format(options.title or picture:match "^[^.]*", link)
end

local function generated(kind, marker, page, draw)
  local name, rest = marker:match "^([%w_-]+)%s*(.-)%s*$"
  local pattern, after = rest:match '^"([^"]*)"%s*(.*)$'
  local settings = (after or rest):gsub("^:%s*", "")
  local path = ("%s/%s.csv"):format(figures.results, name)
  if not system.read_file(path) then
    return nil, path
  end
  return kinds[kind](selected_rows(path, pattern or ""), settings, page, draw)
end

---A page's text with its figures up to date. Those whose results are absent stay as they are.
---@param page string its path
---@param text string
---@param draw? boolean also writes the pictures
---@return string text, string[] absent
function figures.updated(page, text, draw)
  local absent = {}
  -- The old text runs to the next comment, so a marker without an end swallows nothing.
  local function replace(opening, kind, marker, old, closing)
    local ok, new, path = pcall(generated, kind, marker, page, draw)
    if not ok or closing ~= END then
      error(("%s: %s %s: %s"):format(page, kind, marker, ok and "expected " .. END or new), 0)
    end
    absent[#absent + 1] = path
    return opening .. (new and "\n\n" .. new .. "\n" or old) .. "\n" .. END
  end
  local lines = "\n" .. text .. SENTINEL
  for kind in pairs(kinds) do
    lines = lines:gsub("(\n<!%-%- (" .. kind .. ")%s+(.-)%s*%-%->)(.-)\n(<!%-%-.-%-%->)", replace)
  end
  return lines:sub(2, -#SENTINEL - 1), absent
end

---@return string[]
function figures.pages()
  local pages = {}
  for path in system.run("ls README.md docs/*.md"):gmatch "[^\n]+" do
    pages[#pages + 1] = path
  end
  return pages
end

---@return integer status 1 if a page lacks its results
function figures.regenerate()
  local status = 0
  system.replace_file("figures", "docs/reference.md", require("lunatile.console.help").page())
  for _, page in ipairs(figures.pages()) do
    local old = assert(system.read_file(page))
    local new, absent = figures.updated(page, old, true)
    if new ~= old then
      system.replace_file("figures", page, new)
    end
    for _, path in ipairs(absent) do
      system.say("%s needs %s", page, path)
      status = 1
    end
  end
  return status
end

return figures
