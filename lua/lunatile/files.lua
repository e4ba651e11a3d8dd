-- Tensor files.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local tensor = require "lunatile.tensor"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

local function is_npy(file)
  return C.lt_file_count(file) == 1 and C.lt_file_name(file, 0) == nil
end

-- A .npy file's one tensor has the name "".
local function chosen_indices(file, wanted)
  local indices, chosen = {}, {}
  for index = 0, tonumber(C.lt_file_count(file)) - 1 do
    local name = C.lt_file_name(file, index)
    indices[name ~= nil and ffi.string(name) or ""] = index
  end
  if wanted and is_npy(file) then
    core.raise("lt.load", "names: a .npy file holds one tensor, without a name")
  end
  for _, name in ipairs(wanted and check.list("lt.load", "names", wanted) or {}) do
    chosen[name] = check.choice("lt.load", "tensor", name, indices)
  end
  return wanted and chosen or indices
end

local function metadata_of(file)
  local metadata, texts = {}, C.lt_file_metadata(file)
  while texts[0] ~= nil do
    metadata[ffi.string(texts[0])], texts = ffi.string(texts[1]), texts + 2
  end
  return metadata
end

local function read_all(file, wanted)
  local indices, tensors = chosen_indices(file, wanted), {}
  local shape, dtype = ffi.new "lt_shape", ffi.new "lt_dtype[1]"
  for _, index in pairs(indices) do
    core.check("lt.load", C.lt_file_describe(file, index, shape, dtype))
  end
  for name, index in pairs(indices) do
    tensors[name] = tensor.blank()
    core.call("lt.load", C.lt_file_read, file, index, core.context(), tensors[name])
  end
  if is_npy(file) then
    return tensors[""]
  end
  return tensors, metadata_of(file)
end

---Reads a .npy file as a tensor, or a safetensors file as a table of tensors and its metadata.
---@param path string
---@param options? {names?: string[]} the tensors to read, if not all
---@return any tensors, table<string, string>? metadata
function lt.load(path, options)
  check.type("lt.load", "path", path, "string")
  options = check.options("lt.load", options, { names = "table" })
  local out = ffi.new "lt_file *[1]"
  core.check("lt.load", C.lt_file_open(path, out))
  local function close(...)
    C.lt_file_release(out[0])
    return core.rethrow(...)
  end
  return close(pcall(read_all, out[0], options.names))
end

---Writes a tensor to a .npy file, or a table of named tensors to a .safetensors file. The file is
---replaced whole or not at all.
---@param path string
---@param tensors lt.Tensor|table<string, lt.Tensor>
---@param options? {metadata?: table<string, string>}
function lt.save(path, tensors, options)
  check.type("lt.save", "path", path, "string")
  local metadata = check.options("lt.save", options, { metadata = "table" }).metadata or {}
  local names = not check.is_tensor(tensors) and check.names("lt.save", "tensors", tensors)
  local count, keys = names and #names or 1, check.names("lt.save", "metadata", metadata)
  local name_list = ffi.new("const char *[?]", count + 1)
  local pointers = ffi.new("const lt_tensor *[?]", count + 1)
  local texts = ffi.new("const char *[?]", 2 * #keys + 1)
  for i = 1, count do
    name_list[i - 1] = names and names[i] or nil
    pointers[i - 1] = names and check.tensor("lt.save", names[i], tensors[names[i]]) or tensors
  end
  for i, key in ipairs(keys) do
    texts[2 * i - 2] = key
    texts[2 * i - 1] = check.type("lt.save", "metadata." .. key, metadata[key], "string")
  end
  core.call("lt.save", C.lt_save, path, name_list, pointers, count, texts)
  core.keep_alive(tensors, metadata)
end
