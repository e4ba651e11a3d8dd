-- Your own kernels.

local bit = require "bit"
local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local tensor_map = require "lunatile.tensor_map"
local with_report = require "lunatile.report"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---A null pointer, as a kernel's argument.
---@type table
lt.null = check.null

---Called with an `lt.Launch` and then its arguments.
---@class lt.Kernel
---@field name string
---@field package handle ffi.cdata*
---@field package recipe {create: function, source: string, options: table}
---@overload fun(launch: lt.Launch, ...: any)
local Kernel = {}
Kernel.__index = Kernel

---@class lt.Launch
---@field grid integer|integer[]
---@field block integer|integer[]
---@field shared? integer bytes of dynamic shared memory
---@field cluster? integer|integer[]
---@field stream? lt.Stream

---@class lt.KernelOptions
---@field defines? table<string, string|number|boolean>
---@field include? string|string[] folders to look for headers in
---@field strided? boolean accepts tensors that are not contiguous
---@field max_align? integer caps `LT_ALIGN`; 16 by default

local LAUNCH_OPTIONS = { grid = true, block = true, shared = true, cluster = true, stream = true }
local KERNEL_OPTIONS = { defines = "table", include = true, strided = "boolean", max_align = true }
local StreamPointer = ffi.typeof "lt_stream *"

-- One launch is prepared at a time, so a call allocates nothing.
---@type any, any
local shape, values = ffi.new "lt_launch_shape", ffi.new("lt_value[?]", C.LT_MAX_ARGUMENTS)

local function store_sizes(name, what, target, sizes)
  if type(sizes) ~= "table" then
    target[0], target[1], target[2] = check.integer(name, what, sizes), 1, 1
  elseif check.list_length(sizes) and #sizes >= 1 and #sizes <= 3 then
    target[0] = check.integer(name, what, sizes[1])
    target[1] = check.integer(name, what, sizes[2] == nil and 1 or sizes[2])
    target[2] = check.integer(name, what, sizes[3] == nil and 1 or sizes[3])
  else
    check.refuse(name, what, "a list of one to three sizes", sizes)
  end
end

-- Returns the stream.
local function store_launch(name, launch)
  if type(launch) ~= "table" then
    check.refuse(name, "the first argument", "a table such as {grid = 1, block = 256}", launch)
  end
  for key in pairs(launch) do
    if not LAUNCH_OPTIONS[key] then
      check.refuse_name(name, "option", key, LAUNCH_OPTIONS)
    end
  end
  store_sizes(name, "grid", shape.grid, launch.grid)
  store_sizes(name, "block", shape.block, launch.block)
  if launch.cluster == nil then
    shape.cluster[0], shape.cluster[1], shape.cluster[2] = 0, 0, 0
  else
    store_sizes(name, "cluster", shape.cluster, launch.cluster)
  end
  shape.shared = launch.shared == nil and 0 or check.integer(name, "shared", launch.shared)
  local stream = launch.stream
  if stream ~= nil and not ffi.istype(StreamPointer, stream) then
    check.refuse(name, "stream", "the result of lt.stream", stream)
  end
  return stream
end

local function store_argument(kernel, position, value)
  local slot = values[position - 1]
  if check.store_value(slot, value) then
    return
  elseif rawequal(value, check.null) then
    slot.kind = C.LT_VALUE_NULL
  elseif getmetatable(value) == tensor_map.class then
    slot.kind, slot.map = C.LT_VALUE_TENSOR_MAP, value.fields
  elseif type(value) == "cdata" and tostring(ffi.typeof(value)):find "^ctype<struct [^*&]*>$" then
    slot.kind, slot.size, slot.bytes = C.LT_VALUE_BYTES, ffi.sizeof(value), value
  else
    local name = C.lt_parameter_name(kernel.handle, position - 1)
    local what = "argument "
      .. position
      .. (name ~= nil and (" (%s)"):format(ffi.string(name)) or "")
    check.refuse(kernel.name, what, "a tensor, a number, an FFI struct or lt.null", value)
  end
end

-- LuaJIT does not compile a loop over `...`, so each count of arguments gets straight-line code.
local LAUNCHER = [[
local store_launch, store_argument, core, C, shape, values = ...
return function(kernel, launch %s)
  local stream = store_launch(kernel.name, launch)
  %s
  core.check(kernel.name, C.lt_launch(kernel.handle, shape, stream, values, %d))
  core.keep_alive(kernel %s)
end]]

local launchers = {}

local function make_launcher(kernel, count)
  if count > C.LT_MAX_ARGUMENTS then
    core.raise(kernel.name, "expected at most %d arguments, got %d", C.LT_MAX_ARGUMENTS, count)
  end
  local names, stores = "", ""
  for position = 1, count do
    names = ("%s, a%d"):format(names, position)
    stores = ("%s store_argument(kernel, %d, a%d)"):format(stores, position, position)
  end
  local source = LAUNCHER:format(names, stores, count, names)
  local chunk = assert(loadstring(source, debug.getinfo(1, "S").source))
  launchers[count] = chunk(store_launch, store_argument, core, C, shape, values)
  return launchers[count]
end

function Kernel:__call(launch, ...)
  local count = select("#", ...)
  return (launchers[count] or make_launcher(self, count))(self, launch, ...)
end

function Kernel:__tostring()
  return "kernel " .. self.name
end

---One entry for each compiled variant, in order of first use. `alignments` goes by each pointer
---parameter's name, or by its position where the source shows none.
---@return lt.Report[]
function Kernel:variants()
  -- A report points into this handle, which lt.reload may replace.
  local variants, handle = {}, self.handle
  for index = 0, C.lt_variant_count(self.handle) - 1 do
    local alignments = {}
    for parameter = 0, C.lt_parameter_count(self.handle) - 1 do
      local name = C.lt_parameter_name(self.handle, parameter)
      local bytes = C.lt_variant_alignment(self.handle, index, parameter)
      alignments[name ~= nil and ffi.string(name) or parameter + 1] = bytes > 0 and bytes or nil
    end
    variants[index + 1] = with_report(self.name, { alignments = alignments }, function(report)
      return C.lt_variant_report(handle, index, report)
    end)
  end
  return variants
end

local function definition_text(operation, name, value)
  if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" then
    check.refuse(operation, "defines", "macro names as keys", name)
  elseif type(value) == "boolean" then
    value = value and "1" or "0"
  elseif type(value) == "number" then
    value = value ~= value and "NAN"
      or math.abs(value) == math.huge and (value < 0 and "-INFINITY" or "INFINITY")
      or ("%.17g"):format(value)
  end
  return name .. "=" .. check.type(operation, "defines." .. name, value, "string")
end

local live, made, made_count = setmetatable({}, { __mode = "k" }), {}, 0

---@param subject lt.Kernel
---@return string
local function digest_of(subject)
  return bit.tohex(C.lt_kernel_digest(subject.handle), 16)
end

local function copy_of(map)
  local copy = {}
  for key, value in pairs(map) do
    copy[key] = type(value) == "table" and copy_of(value) or value
  end
  return copy
end

---@return lt.Kernel
local function build(operation, create, source, name, options)
  check.type(operation, "name", name, "string")
  options = check.options(operation, options, KERNEL_OPTIONS)
  local defines, folders = {}, options.include or {}
  for macro, value in pairs(options.defines or {}) do
    defines[#defines + 1] = definition_text(operation, macro, value)
  end
  table.sort(defines)
  folders = type(folders) == "table" and folders or { folders }
  for _, folder in ipairs(folders) do
    check.type(operation, "include", folder, "string")
  end
  local cap = options.max_align == nil and 16 or options.max_align
  if type(cap) ~= "number" or cap < 1 or cap > 16 or cap % 1 ~= 0 then
    check.refuse(operation, "max_align", "1, 2, 4, 8 or 16", cap)
  end
  local define_list = ffi.new("const char *[?]", #defines + 1, defines)
  local folder_list = ffi.new("const char *[?]", #folders + 1, folders)
  local c_options = ffi.new(
    "lt_kernel_options",
    define_list,
    #defines,
    folder_list,
    #folders,
    options.strided == true,
    cap
  )
  local handle = core.create(operation, "lt_kernel", function(out)
    return create(core.context(), source, name, c_options, out)
  end)
  core.keep_alive(defines, folders, define_list, folder_list)
  local recipe = { create = create, source = source, options = copy_of(options) }
  return setmetatable({ name = name, handle = handle, recipe = recipe }, Kernel --[[@as table]])
end

-- A user's kernel follows edits, and a sweep's results depend on it.
---@param subject lt.Kernel
---@return lt.Kernel
local function track(subject)
  made_count = made_count + 1
  live[subject], made[digest_of(subject)] = true, made_count
  return subject
end

local kernel = { class = Kernel, digest = digest_of, track = track }

---@param source string
---@param name string
---@param options? lt.KernelOptions
---@return lt.Kernel
function kernel.untracked(source, name, options)
  check.type("lt.kernel", "source", source, "string")
  return build("lt.kernel", C.lt_kernel_create, source, name, options)
end

---A kernel from CUDA source. It is compiled at its first launch, once for each alignment.
---@param source string
---@param name string of the `__global__` function
---@param options? lt.KernelOptions
---@return lt.Kernel
function lt.kernel(source, name, options)
  return track(kernel.untracked(source, name, options))
end

---A kernel from a file of CUDA source.
---@param path string
---@param name string of the `__global__` function
---@param options? lt.KernelOptions
---@return lt.Kernel
function lt.kernel_file(path, name, options)
  check.type("lt.kernel_file", "path", path, "string")
  return track(build("lt.kernel_file", C.lt_kernel_from_file, path, name, options))
end

---The kernel made afresh from its source, with more definitions. It is not tracked.
---@param operation string
---@param subject lt.Kernel
---@param defines table<string, string|number|boolean>
---@return lt.Kernel
function kernel.rebuilt(operation, subject, defines)
  local recipe = subject.recipe
  local options = copy_of(recipe.options)
  options.defines = options.defines or {}
  for name, value in pairs(defines) do
    options.defines[name] = value
  end
  return build(operation, recipe.create, recipe.source, subject.name, options)
end

local function live_kernels()
  collectgarbage()
  local list = {}
  for subject in pairs(live) do
    list[#list + 1] = subject
  end
  return list
end

---Makes every kernel follow edits to its file and its headers. The prompt does this for each line.
---@return string[] failures why kernels could not be read again; those stay as they were
function lt.reload()
  local failures = {}
  for _, subject in ipairs(live_kernels()) do
    local ok, fresh = core.pass_interrupt(pcall(kernel.rebuilt, subject.name, subject, {}))
    if not ok then
      failures[#failures + 1] = tostring(fresh)
    elseif digest_of(fresh) ~= digest_of(subject) then
      subject.handle = fresh.handle
    end
  end
  return failures
end

---@return string[] digests of the kernels that exist
function kernel.live_digests()
  local digests = live_kernels()
  for i, subject in ipairs(digests) do
    digests[i] = digest_of(subject)
  end
  return digests
end

---@return fun(): string[] digests of the kernels made from now until it is called
function kernel.watch()
  local before = made_count
  return function()
    local digests = {}
    for digest, count in pairs(made) do
      digests[#digests + 1] = count > before and digest or nil
    end
    return digests
  end
end

return kernel
