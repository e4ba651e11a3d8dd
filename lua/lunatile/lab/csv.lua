-- CSV as spreadsheets write and read it.

local csv = {}

-- A spreadsheet takes text that starts so for a formula, unless an apostrophe goes first.
local FORMULA = "^'*[=+%-@\t\r]"

---@param value string|number|boolean|nil
---@return string
function csv.text_of(value)
  if type(value) == "number" then
    return (value % 1 == 0 and math.abs(value) < 2 ^ 63 and "%.0f" or "%.15g"):format(value)
  end
  return value == nil and "" or tostring(value)
end

---@param cells any[] may have gaps
---@param count integer
---@return string
function csv.line(cells, count)
  local texts = {}
  for i = 1, count do
    local text = csv.text_of(cells[i])
    text = type(cells[i]) == "string" and text:find(FORMULA) and "'" .. text or text
    texts[i] = text:find '[",;\t\r\n]' and '"' .. text:gsub('"', '""') .. '"' or text
  end
  return table.concat(texts, ",") .. "\n"
end

-- What a cell has in quotes, and where the rest of it starts.
---@return string? quoted, integer rest
local function quoted_part(text, position)
  local start = text:match('^ *()"', position)
  if not start then
    return "", position
  end
  local close = start
  repeat
    close = text:find('"', close + 1, true)
    if not close then
      return nil, start
    end
    close = close + 1
  until text:sub(close, close) ~= '"'
  return text:sub(start + 1, close - 2):gsub('""', '"'), close
end

---@param text string
---@param separator string
---@return string[][]? records, string? why_not
function csv.parse(text, separator)
  local records, record, position = {}, {}, 1
  local cell_end = "[" .. separator .. "\r\n]"
  while position <= #text or #record > 0 do
    local quoted, after = quoted_part(text, position)
    if not quoted then
      return nil, ("row %d: a quote is never closed"):format(#records + 1)
    end
    local stop = text:find(cell_end, after) or #text + 1
    local cell = quoted .. text:sub(after, stop - 1)
    record[#record + 1] = cell:find "^'" and cell:find(FORMULA) and cell:sub(2) or cell
    position = stop + (text:sub(stop, stop + 1) == "\r\n" and 2 or 1)
    if text:sub(stop, stop) ~= separator then
      records[#records + 1], record = record, {}
    end
  end
  return records
end

return csv
