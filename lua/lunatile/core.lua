-- The C library, the process's one context, and errors.

local ffi = require "ffi"
local location = require "lunatile.location"

ffi.cdef((require "lunatile.cdef"))

local core = {}

---@type any
local C = ffi.load(location.library)
core.C = C
-- A collected namespace unloads the code under the finalizers that still need it.
debug.getregistry()["lunatile.library"] = C

local own_folder = debug.getinfo(1, "S").source:match "^(.*/)"

---Raises at the first line outside this module.
---@param operation string
---@param format string
---@param ... any
function core.raise(operation, format, ...)
  local level = 2
  repeat
    level = level + 1
    local frame = debug.getinfo(level, "S")
  until not frame or (frame.what ~= "C" and frame.source:sub(1, #own_folder) ~= own_folder)
  error(operation .. ": " .. format:format(...), level)
end

---@param operation string
---@param status integer
function core.check(operation, status)
  if status ~= 0 then
    core.raise(operation, "%s", ffi.string(C.lt_last_error()))
  end
end

local context, counters
local collect_above, slack = math.huge, 0

---Opens the device at first use.
---@return ffi.cdata*
function core.context()
  if context then
    return context
  end
  local out = ffi.new "lt_context *[1]"
  core.check("lunatile", C.lt_context_create(nil, out))
  context, counters = out[0], C.lt_context_counters(out[0])
  local device = C.lt_context_device(context)
  slack = math.min(tonumber(device.total_memory) / 16, 2 ^ 30)
  collect_above = slack
  if device.fell_back then
    io.stderr:write "lunatile: no NVIDIA GPU found, so kernels run on the simulator\n"
  end
  return context
end

-- Twice, because a finalizer can leave more garbage behind.
local function collect()
  collectgarbage()
  collectgarbage()
  collect_above = tonumber(counters.live_bytes) + slack
end

---The collector cannot see device memory, so it is run whenever that has grown enough.
function core.collect_if_due()
  local live = counters and tonumber(counters.live_bytes) or 0
  if live > collect_above then
    collect()
  elseif live + slack < collect_above then
    collect_above = live + slack
  end
end

---Calls a C function that may allocate, again after a collection if memory ran out.
---@param operation string
---@param call function
---@param ... any
function core.call(operation, call, ...)
  core.collect_if_due()
  local status = call(...)
  if status == C.LT_ERROR_MEMORY then
    collect()
    status = call(...)
  end
  core.check(operation, status)
end

---Makes an object through a C function whose last parameter receives it.
---@param operation string
---@param name string the C type, which has a function NAME_release
---@param create fun(out: ffi.cdata*): integer
---@return any
function core.create(operation, name, create)
  local out = ffi.new(name .. " *[1]")
  core.call(operation, create, out)
  return ffi.gc(out[0], C[name .. "_release"])
end

---Whether a kernel has faulted on the GPU, which only a new process can then use.
---@return boolean
function core.is_lost()
  return context ~= nil and C.lt_context_is_lost(context)
end

---Takes what pcall returned, and gives the results or raises the error.
---@param ok boolean
---@param ... any
---@return any ...
function core.rethrow(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

---Whether an error's message is LuaJIT's for Ctrl-C.
---@param message string
---@return boolean
function core.is_interrupt(message)
  return message:find "interrupted!$" ~= nil
end

---Takes what pcall returned, and raises again if it caught Ctrl-C.
---@param ok boolean
---@param ... any
---@return boolean ok, any ...
function core.pass_interrupt(ok, ...)
  if not ok and core.is_interrupt(tostring((...))) then
    error((...), 0)
  end
  return ok, ...
end

---A use of its arguments. C holds only their addresses, which keep nothing alive.
function core.keep_alive(...) end -- luacheck: ignore 212

return core
