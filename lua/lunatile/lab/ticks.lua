-- Where a plot's axes are marked. A tick is {label, position}.

local csv = require "lunatile.lab.csv"

local MOST_TICKS, LEAST_GAP = 12, 1 / 16

local ticks = {}

local function size_text(value)
  local suffix = ""
  for larger in ("KMGT"):gmatch "." do
    if value ~= 0 and value % 1024 == 0 then
      value, suffix = value / 1024, larger
    end
  end
  return csv.text_of(value) .. suffix
end

---At the values that were measured, thinned out where they crowd. Multiples of 1024 read as 4K.
---@param values number[] ascending
---@param log boolean
---@return table[] ticks none if gnuplot's own are better
function ticks.at_values(values, log)
  local scale, list = log and math.log or tonumber, {}
  local gap = LEAST_GAP * (scale(values[#values]) - scale(values[1]))
  for _, value in ipairs(values) do
    if #list == 0 or scale(value) - scale(list[#list][2]) >= gap then
      list[#list + 1] = { size_text(tonumber(("%.12g"):format(value))), value }
    end
  end
  return (log or #list == #values and #list <= MOST_TICKS) and list or {}
end

---At 1, 2 and 5 times powers of ten, from below `least` to `most` or above. Over a wide span, only
---the powers and the two ends are marked.
---@param least number
---@param most number
---@return table[] ticks
function ticks.logarithmic(least, most)
  local list, wide = {}, most / least > 1e3
  for power = math.floor(math.log10(least)) - 1, math.huge do
    for _, digit in ipairs { 1, 2, 5 } do
      local value = tonumber(("%de%d"):format(digit, power))
      list = value < least and {} or list
      if #list == 0 or value >= most or digit == 1 or not wide then
        list[#list + 1] = { ("%g"):format(value), value }
      end
      if value >= most then
        return list
      end
    end
  end
  return list
end

return ticks
