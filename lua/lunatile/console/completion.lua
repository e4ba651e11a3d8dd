-- What a name typed at the prompt could go on to be.

local check = require "lunatile.check"
local tensor = require "lunatile.tensor"

local TENSOR_FIELDS = { shape = true, strides = true, dtype = true, data = true }

-- Nothing of the user's is called.
local function members_of(value, separator)
  if check.is_tensor(value) then
    return { separator == ":" and tensor.methods or TENSOR_FIELDS }
  end
  local meta = debug.getmetatable(value)
  local inherited = meta and rawget(meta, "__index")
  return { type(value) == "table" and value or {}, type(inherited) == "table" and inherited or nil }
end

---@param word string such as "lt.ran" or "x:su"
---@return string[] words in order
return function(word)
  local path, separator, start = word:match "^(.-)([.:]?)([%w_]*)$"
  ---@type any
  local value = _G
  for name in path:gmatch "[^.]+" do
    value = type(value) == "table" and rawget(value, name) or nil
  end
  local words = {}
  for _, members in ipairs(members_of(value, separator)) do
    for name in pairs(members) do
      local fits = type(name) == "string" and name:sub(1, #start) == start and not name:find "^__"
      words[#words + 1] = fits and path .. separator .. name or nil
    end
  end
  table.sort(words)
  return words
end
