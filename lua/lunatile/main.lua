-- The lunatile command.

local USAGE = [[
usage: lunatile                    a Lua prompt, with the module as lt
       lunatile FILE.lua [ARG...]  run a script ("-" reads it from stdin)
       lunatile -e CODE            run a line, with the module as lt
       lunatile info               describe the device
       lunatile bench NAME...      run benchmarks (%s)
]]

local bench_folder = (os.getenv "LUNATILE_SCRIPTS" or "scripts") .. "/bench/"
local BENCHMARKS = { "launch", "mode", "matmul", "delta", "sampling" }

---@param message string
---@param status integer
local function fail(message, status)
  io.stderr:write("lunatile: ", message, "\n")
  os.exit(status) -- without finalizers, which could wait behind a collective
end

local function usage()
  return USAGE:format(table.concat(BENCHMARKS, ", "))
end

local function run(chunk, load_error, ...)
  local ok, failure = chunk ~= nil, load_error
  if chunk then
    ok, failure = xpcall(chunk, function(thrown)
      return debug.traceback(tostring(thrown), 2)
    end, ...)
  end
  if not ok then
    fail(failure, 1)
  end
end

local function run_file(path, ...)
  _G.arg = { [0] = path, ... }
  local chunk, load_error = loadfile(path ~= "-" and path or nil)
  run(chunk, load_error, ...)
end

local commands = {}

commands["-e"] = function(code, ...)
  if not code then
    fail("-e needs a line of code\n" .. usage(), 2)
  end
  _G.lt, _G.arg = require "lunatile", { [0] = "-e", ... }
  local chunk, load_error = loadstring(code, "=(command line)")
  run(chunk, load_error, ...)
end

commands["--help"] = function()
  io.write(usage())
end
commands["-h"] = commands["--help"]

commands["--version"] = function()
  print("lunatile " .. require("lunatile").version)
end

function commands.info()
  local lt = require "lunatile"
  local ok, device = pcall(lt.device)
  if not ok then
    fail(tostring(device):gsub("^.-lunatile: ", ""), 1)
  end
  print(("lunatile %s on %s"):format(lt.version, jit.version))
  print(("device    %s: %s"):format(device.kind, device.name))
  print(("target    %s, %d multiprocessors"):format(device.arch, device.multiprocessors))
  print(("memory    %.1f GiB"):format(device.total_memory / 2 ^ 30))
  print(("L2        %d MiB"):format(device.l2_bytes / 2 ^ 20))
  print(("shared    %d KiB for a block"):format(device.shared_per_block / 1024))
end

function commands.bench(...)
  local known, names = {}, select("#", ...) > 0 and { ... } or BENCHMARKS
  for _, name in ipairs(BENCHMARKS) do
    known[name] = true
  end
  for _, name in ipairs(names) do
    if not known[name] then
      fail(
        ("there is no benchmark '%s'; choose from %s"):format(name, table.concat(BENCHMARKS, ", ")),
        2
      )
    end
  end
  package.path = bench_folder .. "?.lua;" .. package.path
  for _, name in ipairs(names) do
    run_file(bench_folder .. name .. ".lua")
  end
end

local first = ...
if not first then
  require "lunatile.repl"()
elseif commands[first] then
  commands[first](select(2, ...))
elseif first:find "^%-." then
  fail(("unknown option '%s'\n%s"):format(first, usage()), 2)
else
  run_file(...)
end
