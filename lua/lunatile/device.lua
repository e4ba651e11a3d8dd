-- The device, streams, events and graphs.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---The version of lunatile.
---@type string
lt.version = ffi.string(C.lt_version())

---@class lt.Device
---@field kind "cuda"|"sim"
---@field name string
---@field arch string
---@field capability integer
---@field index integer
---@field multiprocessors integer
---@field shared_per_block integer
---@field l2_bytes integer
---@field total_memory integer

local function numbers_of(struct, names)
  local fields = {}
  for name in names:gmatch "%S+" do
    fields[name] = tonumber(struct[name])
  end
  return fields
end

---The device that this process uses.
---@return lt.Device
function lt.device()
  local facts = C.lt_context_device(core.context())
  local fields =
    numbers_of(facts, "capability index multiprocessors shared_per_block l2_bytes total_memory")
  for _, name in ipairs { "kind", "name", "arch" } do
    fields[name] = ffi.string(facts[name])
  end
  return fields
end

---Memory in use, and counts of launches, compilations and hits in the disk cache.
---@return table<"live_bytes"|"peak_bytes"|"launches"|"compiles"|"disk_hits", integer>
function lt.counters()
  local counters = C.lt_context_counters(core.context())
  return numbers_of(counters, "live_bytes peak_bytes launches compiles disk_hits")
end

---Sets `peak_bytes` to `live_bytes`.
function lt.reset_peak()
  C.lt_reset_peak(core.context())
end

---Collects garbage, and hands idle memory back to the driver.
function lt.trim()
  collectgarbage()
  core.check("lt.trim", C.lt_trim(core.context()))
end

---Waits for all streams.
function lt.synchronize()
  core.check("lt.synchronize", C.lt_synchronize(core.context()))
end

---The current stream as a CUstream, for other libraries.
---@return ffi.cdata*
function lt.stream_handle()
  return C.lt_current_stream_handle(core.context())
end

-- Checks that a value is one of the library's handles.
local function handle_check(name)
  local pointer = ffi.typeof(("lt_%s *"):format(name))
  return function(operation, value)
    if not ffi.istype(pointer, value) then
      check.refuse(operation, name, ("the result of lt.%s"):format(name), value)
    end
    return value
  end
end

local check_event, check_graph = handle_check "event", handle_check "graph"
local check_stream = handle_check "stream"

---@class lt.Stream
local Stream = {}

---Calls `fn` with this stream as the current one, and returns its results.
---@param fn function
---@param ... any
---@return any ...
function Stream:run(fn, ...)
  check_stream("stream:run", self)
  check.type("stream:run", "fn", fn, "function")
  local previous = C.lt_stream_switch(core.context(), self)
  local function restore(...)
    C.lt_stream_switch(core.context(), previous)
    core.keep_alive(self)
    return core.rethrow(...)
  end
  return restore(pcall(fn, ...))
end

---Makes the host wait for the stream.
function Stream:synchronize()
  local stream = check_stream("stream:synchronize", self)
  core.check("stream:synchronize", C.lt_stream_synchronize(stream))
end

---Makes the stream wait for an event.
---@param event lt.Event
function Stream:wait(event)
  local stream = check_stream("stream:wait", self)
  core.check("stream:wait", C.lt_stream_wait(stream, check_event("stream:wait", event)))
end

---@class lt.Event
local Event = {}

---Marks the point that the current stream has been given work up to.
---@return lt.Event self
function Event:record()
  core.check("event:record", C.lt_event_record(check_event("event:record", self)))
  return self
end

---Makes the host wait for the mark.
function Event:synchronize()
  core.check("event:synchronize", C.lt_event_synchronize(check_event("event:synchronize", self)))
end

---Waits for both events, and gives the time between them.
---@param later lt.Event
---@return number
function Event:elapsed_us(later)
  local out = ffi.new "double[1]"
  local start, stop = check_event("event:elapsed_us", self), check_event("event:elapsed_us", later)
  core.check("event:elapsed_us", C.lt_event_elapsed(start, stop, out))
  return out[0]
end

---@class lt.Graph
local Graph = {}

---Runs the recorded work on the current stream.
function Graph:replay()
  core.check("graph:replay", C.lt_graph_replay(check_graph("graph:replay", self)))
end

ffi.metatype("lt_stream", { __index = Stream })
ffi.metatype("lt_event", { __index = Event })
ffi.metatype("lt_graph", { __index = Graph })

---A new stream.
---@return lt.Stream
function lt.stream()
  return core.create("lt.stream", "lt_stream", function(out)
    return C.lt_stream_create(core.context(), out)
  end)
end

---A new event.
---@return lt.Event
function lt.event()
  return core.create("lt.event", "lt_event", function(out)
    return C.lt_event_create(core.context(), out)
  end)
end

---@return any, any ...
local function finish_capture(ok, ...)
  if not ok then
    C.lt_graph_end(core.context(), nil)
    error((...), 0)
  end
  local out = ffi.new "lt_graph *[1]"
  core.check("lt.graph", C.lt_graph_end(core.context(), out))
  return ffi.gc(out[0], C.lt_graph_release), ...
end

---Records the work that `fn` queues, without running it.
---@param fn function
---@return lt.Graph, any ... what `fn` returned
function lt.graph(fn)
  check.type("lt.graph", "fn", fn, "function")
  core.check("lt.graph", C.lt_graph_begin(core.context()))
  return finish_capture(pcall(fn))
end
