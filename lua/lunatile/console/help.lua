-- The API's documentation, for the prompt and as a page.

local check = require "lunatile.check"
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

local function name_of(value, prefix, container)
  for key, member in pairs(container) do
    local found = rawequal(member, value) and prefix .. key
      or prefix:find "%.$"
        and type(member) == "table"
        and name_of(value, prefix .. key .. ".", member)
    if found then
      return found
    end
  end
end

local function overview(sections)
  local lines = { 'help(lt.mode), help(x.sum) or help "Stream:run" describes one of these.', "" }
  for _, section in ipairs(sections) do
    local line = section.title .. ":"
    for _, entry in ipairs(section.entries) do
      if entry.kind == "function" and #line + #entry.name >= WIDTH then
        lines[#lines + 1], line = line, " "
      end
      line = line .. (entry.kind == "function" and " " .. entry.name or "")
    end
    lines[#lines + 1] = not line:find ":$" and line or nil
  end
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
---@param subject any a function, a tensor, or a name
---@return string
function help.text(subject)
  local sections = read_sections()
  if rawequal(subject, nil) or rawequal(subject, lt) then
    return overview(sections)
  end
  local index, kernel = index_of(sections), require("lunatile.kernel").class
  local name = type(subject) == "string" and (index["lt." .. subject] and "lt." or "") .. subject
    or lt.is_tensor(subject) and "lt.Tensor"
    or getmetatable(subject) == kernel and "lt.Kernel"
    or name_of(subject, "lt.", lt)
    or name_of(subject, "Tensor:", tensor.methods)
    or name_of(subject, "Kernel:", kernel)
    or name_of(subject, "testing.", package.loaded["lunatile.testing"] or {})
  local texts = { described(check.choice("help", "name", name or tostring(subject), index)) }
  local shown = { [name] = true, ["lt.Tensor"] = true, ["lt.Kernel"] = true }
  for _, text in ipairs(texts) do
    for mentioned in text:gmatch "lt%.%u%a+" do
      texts[#texts + 1] = not shown[mentioned] and index[mentioned] and described(index[mentioned])
        or nil
      shown[mentioned] = true
    end
  end
  return table.concat(texts, "\n\n")
end

---@return string markdown
function help.page()
  local parts = {
    "# API reference",
    "`scripts/figures` makes this page from the source's annotations, which `help` shows at the prompt.\n"
      .. "[API](api.md) explains the rules.",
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
