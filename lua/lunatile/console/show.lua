-- Values as the prompt prints them.

local MOST_ENTRIES, DEEPEST, WIDTH = 30, 3, 100

local function keys_of(map)
  local keys, names = {}, {}
  for index in ipairs(map) do
    keys[index] = index
  end
  for key in pairs(map) do
    names[#names + 1] = keys[key] == nil and key or nil
  end
  table.sort(names, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return keys, names
end

local function show(value, depth)
  local meta = debug.getmetatable(value)
  if type(value) == "string" and depth > 0 then
    return (("%q"):format(value):gsub("\n", "n"))
  elseif type(value) ~= "table" or meta and rawget(meta, "__tostring") then
    return tostring(value)
  elseif depth == DEEPEST then
    return "{...}"
  end
  local parts, indices, names = {}, keys_of(value)
  for i = 1, math.min(#indices + #names, MOST_ENTRIES) do
    local name = names[i - #indices]
    local label = name == nil and ""
      or (type(name) == "string" and "%s = " or "[%s] = "):format(tostring(name))
    parts[i] = label .. show(value[name or i], depth + 1)
  end
  local hidden = #indices + #names - #parts
  parts[#parts + 1] = hidden > 0 and ("... %d more"):format(hidden) or nil
  local line = "{" .. table.concat(parts, ", ") .. "}"
  if #line + 2 * depth <= WIDTH and not line:find "\n" then
    return line
  end
  return "{\n  " .. table.concat(parts, ",\n"):gsub("\n", "\n  ") .. "\n}"
end

---@param value any
---@return string
return function(value)
  return show(value, 0)
end
