-- Bars as text, a line for each. gnuplot would draw outlines that run into each other.

local display = require "lunatile.lab.display"

local LONGEST_BAR, FILLS = 50, "#=*+o%x~"

---@param figure lt.Figure
---@return string
return function(figure)
  local scale = figure.y.log and math.log or tonumber
  local origin, width = figure.y.log and scale(figure.y.least / 2) or 0, 0
  local reach = math.max(math.abs(scale(figure.y.most) - origin), origin - scale(figure.y.least))
  local lines = { figure.title ~= "" and figure.title or nil }
  lines[#lines + 1] = figure.y.label .. (figure.y.log and " (logarithmic)" or "")
  for _, tick in ipairs(figure.x.ticks) do
    width = math.max(width, display.width(tick[1]))
  end
  for place, tick in ipairs(figure.x.ticks) do
    local label = tick[1]
    for index, series in ipairs(figure.series) do
      local value, fill = series.values[place], (index - 1) % #FILLS + 1
      if value then
        local length = reach > 0 and LONGEST_BAR * math.abs(scale(value) - origin) / reach or 0
        lines[#lines + 1] = ("%s |%s %s%s"):format(
          (" "):rep(width - display.width(label)) .. label,
          FILLS:sub(fill, fill):rep(length + 0.5),
          display.number(value),
          #figure.series > 1 and "  " .. series.title or ""
        )
        label = ""
      end
    end
  end
  for i, line in ipairs(lines) do
    lines[i] = line:gsub("%c", " ")
  end
  return table.concat(lines, "\n") .. "\n"
end
