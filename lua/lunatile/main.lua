-- The lunatile command.

local USAGE = [[
usage: lunatile                    a Lua prompt, with the module as lt
       lunatile FILE.lua [ARG...]  run a script ("-" reads it from stdin)
       lunatile -e CODE            run a line, with the module as lt
       lunatile info               describe the device and the installation
       lunatile bench [--out FOLDER] [NAME...]
                                   run lunatile's benchmarks (%s)
       lunatile bench FILE.lua [ARG...]
                                   run a script whose sweeps go on after a GPU fault
       lunatile compare OLD NEW    compare two sweeps' results; status 1 if NEW is slower
       lunatile test [ARG...]      run busted under LuaJIT
]]

local BENCHMARKS = { "launch", "tensor", "files", "mode", "matmul", "delta", "sampling", "wide" }
local INTERPRETER, SELF = "luajit", arg[0]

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
  os.exit(require "lunatile.console.info"() and 0 or 1)
end

local function supervise(...)
  local status = require("lunatile.lab.worker").supervise { INTERPRETER, SELF, ... }
  if status ~= 0 then
    os.exit(status)
  end
end

function commands.bench(...)
  local names, known = { ... }, {}
  if names[1] and names[1]:find "%.lua$" then
    return supervise(...)
  end
  local out
  if names[1] == "--out" then
    out, names = names[2], { select(3, ...) }
    if not out then
      fail("--out needs a folder", 2)
    end
  end
  for _, name in ipairs(BENCHMARKS) do
    known[name] = true
  end
  for _, name in ipairs(names) do
    if not known[name] then
      local choices = table.concat(BENCHMARKS, ", ")
      fail(
        ("there is no benchmark '%s'; choose from %s, or give a .lua file"):format(name, choices),
        2
      )
    end
  end
  local folder = require("lunatile.location").scripts .. "/bench/"
  for _, name in ipairs(#names > 0 and names or BENCHMARKS) do
    supervise(folder .. "run.lua", name, out)
  end
end

function commands.compare(old, new, extra)
  if not new or extra then
    fail("compare needs two files of results\n" .. usage(), 2)
  end
  local ok, report, regressions = pcall(require "lunatile.lab.compare", old, new)
  if not ok then
    fail(tostring(report), 2)
  end
  print(report)
  os.exit(regressions > 0 and 1 or 0)
end

-- The busted command may start plain Lua, which has no FFI.
function commands.test(...)
  if not package.searchpath("busted.runner", package.path) then
    fail("busted is missing; on Debian: apt-get install lua-busted", 2)
  end
  _G.arg = { [0] = "lunatile test", ... }
  require "busted.runner" { standalone = false }
end

local first = ...
if not first then
  require "lunatile.console.repl" { INTERPRETER, SELF }
elseif commands[first] then
  commands[first](select(2, ...))
elseif first:find "^%-." then
  fail(("unknown option '%s'\n%s"):format(first, usage()), 2)
else
  run_file(...)
end
