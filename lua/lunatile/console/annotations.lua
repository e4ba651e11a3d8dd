-- Reads the API's documentation from the annotations in its source.

local system = require "lunatile.system"

---@class lt.Entry
---@field name string
---@field kind "function"|"class"|"alias"
---@field signature string
---@field place? string where it is defined, as "@path:line"
---@field text string[] lines
---@field items {name: string, type: string, text: string}[] parameters and results, or fields

---@class lt.Section
---@field title string
---@field entries lt.Entry[]

local OWNERS = { methods = "Tensor" }
local PUBLIC =
  { lt = 1, testing = 1, Tensor = 1, Kernel = 1, Stream = 1, Event = 1, Graph = 1, Group = 1 }

-- A type ends at the first blank outside brackets that follows no colon.
local function split_type(text)
  local masked = text:gsub("%b()", function(part)
    return ("_"):rep(#part)
  end)
  for _, brackets in ipairs { "%b{}", "%b<>", "%b[]", ": ", ", lt%." } do
    masked = masked:gsub(brackets, function(part)
      return ("_"):rep(#part)
    end)
  end
  local length = #masked:match "^%S*"
  return text:sub(1, length), text:sub(length + 2)
end

local function add_tag(entry, tag, rest)
  local name, typed = rest:match "^(%S+) ?(.*)$"
  if tag == "class" then
    entry.kind, entry.name, entry.signature = "class", name:gsub(":$", ""), rest
  elseif tag == "type" then
    entry.type = rest
  elseif tag == "return" then
    entry.returns = (entry.returns and entry.returns .. ", " or "") .. rest
  elseif (tag == "param" or tag == "field") and name ~= "package" and name ~= "[string]" then
    local kind, text = split_type(typed)
    table.insert(entry.items, { name = name, type = kind, text = text })
  end
end

local function named_after(entry, code)
  local owner, rest = code:match "^function (%a+)([.:][%w_.]+%(.*%))"
  if not owner then
    owner, rest = code:match "^(%a+)(%.[%w_.]+) = "
  end
  owner = OWNERS[owner] or owner
  if PUBLIC[owner or ""] then
    entry.kind, entry.name = "function", owner .. rest:match "^[^(]*"
    entry.signature = owner .. rest .. (entry.type and ": " .. entry.type or "")
    entry.signature = entry.signature:gsub(": fun%(", "(", 1):gsub("%): ", ") -> ", 1)
      .. (entry.returns and " -> " .. entry.returns or "")
  end
end

local function entries_of(path, source)
  local entries, entry, number = {}, nil, 0
  for line in source:gmatch "([^\n]*)\n" do
    number = number + 1
    local comment = line:match "^%-%-%-(.*)"
    local tag, rest = (comment or ""):match "^@(%a+) (.*)"
    if tag == "alias" then
      local name, meaning = rest:match "^(%S+) (.*)"
      entries[#entries + 1] =
        { kind = "alias", name = name, signature = name .. " = " .. meaning, text = {}, items = {} }
    elseif comment then
      entry = entry or { text = {}, items = {} }
      if tag then
        add_tag(entry, tag, rest)
      else
        table.insert(entry.text, comment)
      end
    elseif entry then
      if not entry.kind then
        named_after(entry, line)
      end
      if entry.kind and entry.name ~= "lunatile" then
        entries[#entries + 1], entry.place = entry, ("@%s:%d"):format(path, number)
      end
      entry = nil
    end
  end
  return entries
end

---@return lt.Section[]
return function()
  local names, sections = { unpack((require "lunatile.modules")) }, {}
  table.insert(names, "lunatile.testing")
  table.insert(names, "lunatile.check")
  for i, name in ipairs(names) do
    local path = assert(package.searchpath(name, package.path))
    local source = assert(system.read_file(path))
    local title = name == "lunatile.check" and "Common types" or source:match "^%-%- ([^\n]-)%.?\n"
    sections[i] = { title = title, entries = entries_of(path, source) }
  end
  return sections
end
