-- The points of a space with named axes.

local check = require "lunatile.check"
local core = require "lunatile.core"

local MOST_POINTS = 1e6
local PLAIN = { string = true, number = true, boolean = true }

local space = {}

---All combinations, with the axes in order of name and the last one changing fastest.
---@param operation string
---@param what string
---@param axes any
---@return table[] points, string[] names
function space.points(operation, what, axes)
  local names, count = check.names(operation, what, axes), 1
  for _, name in ipairs(names) do
    local seen, axis = {}, what .. "." .. name
    for _, value in ipairs(check.list(operation, axis, axes[name])) do
      if not PLAIN[type(value)] or value ~= value then
        check.refuse(operation, axis, "numbers, strings or booleans", value)
      elseif seen[value] then
        core.raise(operation, "%s: has %s twice", axis, check.describe(value))
      end
      seen[value] = true
    end
    if #axes[name] == 0 then
      core.raise(operation, "%s: has no values", axis)
    end
    count = count * #axes[name]
  end
  if count > MOST_POINTS then
    core.raise(operation, "%s: make %.0f points, and the limit is a million", what, count)
  end
  local points = {}
  for index = 1, count do
    local point, rest = {}, index - 1
    for i = #names, 1, -1 do
      local values = axes[names[i]]
      point[names[i]], rest = values[rest % #values + 1], math.floor(rest / #values)
    end
    points[index] = point
  end
  return points, names
end

---The same text for equal nested tables of plain values.
---@param value any
---@return string
function space.canonical(value)
  if type(value) ~= "table" then
    return type(value) == "number" and ("%.17g"):format(value) or ("%q"):format(tostring(value))
  end
  local entries = {}
  for key, entry in pairs(value) do
    entries[#entries + 1] = space.canonical(key) .. "=" .. space.canonical(entry)
  end
  table.sort(entries)
  return "{" .. table.concat(entries, ",") .. "}"
end

return space
