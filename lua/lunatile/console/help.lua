-- The API's documentation, for the prompt and as a page.

local core = require "lunatile.core"
local ffi = require "ffi"
local lt = require "lunatile"
local read_sections = require "lunatile.console.annotations"
local tensor = require "lunatile.tensor"

local help = {}

local WIDTH = 100

local function lines_of(entry)
  local lines, width = {}, 0
  for _, item in ipairs(entry.items) do
    width = math.max(width, #item.name)
  end
  for i, item in ipairs(entry.items) do
    lines[i] = ("  %-" .. width .. "s  %s%s"):format(
      item.name,
      item.type,
      item.text:gsub("^.", " -- %0")
    )
  end
  return lines
end

local function index_of(sections)
  local index = {}
  for _, section in ipairs(sections) do
    for _, entry in ipairs(section.entries) do
      index[entry.name] = entry
    end
  end
  for _, field in ipairs(index["lt.Tensor"].items) do
    local name = "Tensor:" .. field.name
    index[name] = { signature = name .. ": " .. field.type, text = { field.text }, items = {} }
  end
  return index
end

local function path_to(value, prefix, container)
  for key, member in pairs(container) do
    local found = rawequal(member, value) and prefix .. key
      or type(member) == "table" and path_to(value, prefix .. key .. ".", member)
    if found then
      return found
    end
  end
end

local function defined_at(fn, index)
  local facts = debug.getinfo(fn, "S")
  for name, entry in pairs(index) do
    if entry.place == facts.source .. ":" .. facts.linedefined then
      return name
    end
  end
end

-- An FFI object is known by its C type, and a table by its methods.
local function class_of(object, index)
  if type(object) == "cdata" then
    local name = tostring(ffi.typeof(object)):match "struct lt_(%a+)"
    return name and "lt." .. name:gsub("^.", string.upper)
  end
  for _, member in pairs(debug.getmetatable(object) or {}) do
    local method = type(member) == "function" and defined_at(member, index)
    if method then
      return "lt." .. method:match "^%a+"
    end
  end
end

local function name_of(subject, index)
  if type(subject) == "string" then
    for _, prefix in ipairs { "lt.", "Tensor:", "testing." } do
      if index[prefix .. subject] then
        return prefix .. subject
      end
    end
    return subject
  end
  return path_to(subject, "lt.", lt)
    or path_to(subject, "Tensor:", tensor.methods)
    or (type(subject) == "function" and defined_at or class_of)(subject, index)
end

local function wrapped(heading, names)
  local lines = { heading }
  for _, name in ipairs(names) do
    if #lines[#lines] + #name >= WIDTH then
      lines[#lines + 1] = " "
    end
    lines[#lines] = lines[#lines] .. " " .. name
  end
  return table.concat(lines, "\n")
end

local function members_of(prefix, index)
  local names = {}
  for name in pairs(index) do
    names[#names + 1] = name:sub(1, #prefix) == prefix and name:sub(#prefix + 1) or nil
  end
  table.sort(names)
  return names
end

local function overview(sections, index)
  local lines = { 'help(lt.mode), help(x.sum) or help "Stream:run" describes one of these.', "" }
  for _, section in ipairs(sections) do
    local names = {}
    for _, entry in ipairs(section.entries) do
      local listed = entry.kind == "function" and not entry.name:find "^Tensor:"
      names[#names + 1] = listed and entry.name or nil
    end
    lines[#lines + 1] = names[1] and wrapped(section.title .. ":", names)
  end
  lines[#lines + 1] = wrapped("A tensor has:", members_of("Tensor:", index))
  return table.concat(lines, "\n")
end

local function described(entry)
  local lines = { entry.signature }
  for _, line in ipairs(entry.text) do
    lines[#lines + 1] = "  " .. line
  end
  return table.concat(lines, "\n") .. ("\n" .. table.concat(lines_of(entry), "\n")):gsub("^\n$", "")
end

---An entry, followed by the types that it names.
---@param subject any a function, an object, or a name
---@return string
function help.text(subject)
  local sections = read_sections()
  local index = index_of(sections)
  if rawequal(subject, nil) or rawequal(subject, lt) then
    return overview(sections, index)
  end
  local name = name_of(subject, index) or ("such " .. type(subject))
  local inside = members_of(name .. ".", index)
  if inside[1] then
    return wrapped(name .. " has:", inside)
  elseif not index[name] then
    core.raise("help", "lunatile has no %s; help() lists its names", name)
  end
  local texts, methods = { described(index[name]) }, members_of(name:sub(4) .. ":", index)
  texts[2] = methods[1] and wrapped("It has:", methods)
  local shown = { [name] = true, ["lt.Tensor"] = true, ["lt.Kernel"] = true }
  for _, text in ipairs(texts) do
    for mentioned in text:gmatch "lt%.%u%a+" do
      if index[mentioned] and not shown[mentioned] then
        texts[#texts + 1] = described(index[mentioned])
      end
      shown[mentioned] = true
    end
  end
  return table.concat(texts, "\n\n")
end

---@return string markdown
function help.page()
  local parts = {
    "# API reference",
    "`scripts/figures` makes this page from the source's annotations, which `help` shows at the "
      .. "prompt.\n[API](api.md) explains the rules.",
  }
  for _, section in ipairs(read_sections()) do
    parts[#parts + 1] = "## " .. section.title
    for _, entry in ipairs(section.entries) do
      local code = table.concat({ entry.signature, unpack(lines_of(entry)) }, "\n")
      parts[#parts + 1] = ("### %s\n\n```text\n%s\n```"):format(entry.name, code)
      parts[#parts + 1] = entry.text[1] and table.concat(entry.text, "\n")
    end
  end
  return table.concat(parts, "\n\n") .. "\n"
end

return help
