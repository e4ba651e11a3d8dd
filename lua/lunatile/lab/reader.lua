-- Reads a sweep's results, also after a spreadsheet has saved them again.

local core = require "lunatile.core"
local csv = require "lunatile.lab.csv"
local json = require "dkjson"
local results = require "lunatile.lab.results"
local system = require "lunatile.system"

local FIRST_MEASURE = results.MEASURES[1]
local TEXT_COLUMNS = { error = true, device = true, driver = true, nvrtc = true, lunatile = true }
local BOOLEANS = { ["true"] = true, ["false"] = false }

---@return any never
local function refuse(format, ...)
  error({ format:format(...) }, 0)
end

local function trim(text)
  return text:gsub("\194\160", " "):gsub("\226\128\175", " "):match "^%s*(.-)%s*$"
end

-- The number that a cell spells, if `point` is the decimal mark. Thousands may be grouped.
local function number_in(cell, point)
  local digits, percent = cell:gsub("’", "'"):gsub("−", "-"):match "^(.-) ?(%%?)$"
  local sign, whole, mark, fraction, exponent = digits:match(
    "^([+-]?)([%d '" .. (point == "." and "," or ".") .. "]*)(%" .. point .. "?)(%d*)(.*)$"
  )
  local grouped = whole:find "^[1-9]%d?%d?%D" and whole:gsub("%D%d%d%d", ""):find "^%d%d?%d?$"
  if whole:find "%D" and (not grouped or whole:find "%d%d%d%d") then
    return nil
  end
  local plain = (exponent == "" or exponent:find "^[eE][+-]?%d+$")
    and tonumber(sign .. whole:gsub("%D", "") .. mark:gsub(",", ".") .. fraction .. exponent)
  return plain and plain / (percent == "" and 1 or 100) or nil
end

-- The measures decide, since an axis may hold any text.
local function decimal_mark(records, names, separator)
  local unclear
  for _, record in ipairs(records) do
    for i, name in ipairs(names) do
      local cell = results.RESERVED[name] and not TEXT_COLUMNS[name] and record[i] or ""
      local with_point, with_comma = number_in(cell, "."), number_in(cell, ",")
      if (with_point == nil) ~= (with_comma == nil) then
        return with_point and "." or ","
      end
      unclear = unclear or with_point ~= with_comma and { record.row, name, cell }
    end
  end
  if unclear and separator ~= "," then
    local message = "row %d: %s is %s, which may have decimals or thousands; save it with commas"
    refuse(message .. " between cells and no grouping", unpack(unclear))
  end
  return "."
end

local function header_of(record)
  local names, axes = {}, nil
  for i, cell in ipairs(record) do
    local usual = cell:lower():gsub(" ", "_")
    names[i] = results.RESERVED[usual] and usual or cell
    axes = axes or names[i] == FIRST_MEASURE and {}
  end
  for _, name in ipairs(axes and names or {}) do
    if name == FIRST_MEASURE then
      break
    end
    axes[#axes + 1] = name ~= "" and not results.RESERVED[name] and name or nil
  end
  return names, axes
end

local function value_of(cell, name, point)
  if TEXT_COLUMNS[name] or cell == "" then
    return cell ~= "" and cell or nil
  elseif BOOLEANS[cell:lower()] ~= nil then
    return BOOLEANS[cell:lower()]
  end
  return number_in(cell, point) or cell
end

local function rows_of_csv(text)
  local separator = text:lower():match '([,;\t|]) *"? *median[_ ]us' or ","
  ---@type any, string?
  local records, why_not = csv.parse(text, separator)
  local names, axes, body = {}, nil, {}
  for row, record in ipairs(records or refuse("%s", why_not)) do
    for i, cell in ipairs(record) do
      record[i] = trim(cell)
    end
    if not axes then
      names, axes = header_of(record)
    elseif table.concat(record) ~= "" then
      body[#body + 1], record.row = record, row
    end
  end
  local rows = results.new(axes or refuse("no row names the column %s", FIRST_MEASURE))
  -- A writer that was killed may have stopped within a number.
  local last = body[#body]
  if last and last.row == #records and #last < #names and not text:find "[\r\n]$" then
    refuse("row %d is cut short", last.row)
  end
  local point = decimal_mark(body, names, separator)
  for index, record in ipairs(body) do
    if table.concat(record, "", #names + 1) ~= "" then
      refuse("row %d has more cells than the header", record.row)
    end
    local row = {}
    for i, name in ipairs(names) do
      if name ~= "" then
        row[name] = value_of(record[i] or "", name, point)
      end
    end
    rows[index] = row
  end
  return rows, body
end

local function rows_of_json(text)
  local found, _, why_not = json.decode(text)
  if type(found) ~= "table" or type(found.axes) ~= "table" or type(found.rows) ~= "table" then
    refuse("%s", why_not or "expected an object with axes and rows")
  end
  for place = 1, table.maxn(found.axes) do
    if type(found.axes[place]) ~= "string" then
      refuse "axes: expected a list of names"
    end
  end
  local rows = results.new(found.axes)
  for index, row in ipairs(found.rows) do
    rows[index] = type(row) == "table" and row or refuse("row %d is not an object", index)
    for name in pairs(TEXT_COLUMNS) do
      if type(row[name] or "") ~= "string" then
        refuse("row %d: expected text for %s", index, name)
      end
    end
  end
  return rows, {}
end

local function rows_of(text)
  if text:find "%z" then
    refuse "it is not UTF-8 text: save it as CSV UTF-8"
  end
  text = text:gsub("^\239\187\191", "")
  local rows, places = (text:find "^%s*{" and rows_of_json or rows_of_csv)(text)
  for index, row in ipairs(rows) do
    for _, name in ipairs { FIRST_MEASURE, "noise" } do
      local value, needed = row[name], name == FIRST_MEASURE and not row.error
      if (value ~= nil or needed) and not (type(value) == "number" and value >= 0) then
        local place = places[index] and places[index].row or index
        refuse("row %d: expected a number for %s, got '%s'", place, name, csv.text_of(value))
      end
    end
  end
  return rows
end

---@param operation string
---@param path string
---@return table[]|{axes: string[]}
return function(operation, path)
  local text, why_not = system.read_file(path)
  if not text then
    core.raise(operation, "%s", why_not)
  end
  local ok, rows = pcall(rows_of, text)
  if not ok and type(rows) == "table" then
    core.raise(operation, "%s: %s", path, rows[1])
  end
  return core.rethrow(ok, rows)
end
