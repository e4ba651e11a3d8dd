-- Files, processes and the terminal.

local bit = require "bit"
local core = require "lunatile.core"
local ffi = require "ffi"

-- Under names of our own, which a user's declarations cannot clash with.
ffi.cdef [[
int lunatile_isatty(int descriptor) __asm__("isatty");
int lunatile_execvp(const char *file, const char *const *arguments) __asm__("execvp");
int lunatile_unsetenv(const char *name) __asm__("unsetenv");
]]

local C = core.C

local system = { STDIN = 0, STDOUT = 1, STDERR = 2 }

---@param descriptor integer
---@return boolean
function system.is_terminal(descriptor)
  return ffi.C.lunatile_isatty(descriptor) == 1
end

---@param format string
---@param ... any
function system.say(format, ...)
  io.stderr:write("lunatile: ", format:format(...), "\n")
end

---The words as a line for the shell, in which each stays text.
---@param ... string
---@return string
function system.quote(...)
  local words = { ... }
  for i, word in ipairs(words) do
    words[i] = "'" .. word:gsub("'", [['\'']]) .. "'"
  end
  return table.concat(words, " ")
end

---@param path string
---@return string? contents, string? why_not
function system.read_file(path)
  local file, why_not = io.open(path, "rb")
  if not file then
    return nil, why_not
  end
  local contents, failure = file:read "*a"
  file:close()
  return contents, failure and path .. ": " .. failure
end

---Whole or not at all.
---@param operation string
---@param path string
---@param contents string
function system.replace_file(operation, path, contents)
  core.check(operation, C.lt_replace_file(path, contents, #contents))
end

---Runs a line in the shell.
---@param command string
---@param input? string
---@return string output, integer status, string errors
function system.run(command, input)
  local given, errors = os.tmpname(), os.tmpname()
  local file = assert(io.open(given, "wb"))
  assert(file:write(input or ""))
  assert(file:close())
  local line = ("(%s\n) <%s 2>%s; printf ' %%s' $?"):format(command, given, errors)
  local process = assert(io.popen(line))
  local output, status = process:read("*a"):match "^(.*) (%d+)$"
  process:close()
  local said = system.read_file(errors) or ""
  os.remove(given)
  os.remove(errors)
  return output or "", tonumber(status) or 1, said
end

---Calls `fn` with a new folder, which is removed afterwards.
---@param fn fun(folder: string): any
---@return any
function system.with_folder(fn)
  local folder = assert(system.run("mktemp -d"):match "[^\n]+", "cannot make a temporary folder")
  local ok, result = pcall(fn, folder)
  system.run("rm -r -- " .. system.quote(folder))
  return core.rethrow(ok, result)
end

---Removes a variable from the environment, and gives its value.
---@param name string
---@return string?
function system.take_variable(name)
  local value = os.getenv(name)
  ffi.C.lunatile_unsetenv(name)
  return value
end

---Replaces this process.
---@param words string[]
function system.execute(words)
  io.flush()
  ---@type any
  local list = ffi.new("const char *[?]", #words + 1, words)
  list[#words] = nil -- LuaJIT leaves the rest of such an array uninitialised
  ffi.C.lunatile_execvp(words[1], list)
  error("cannot run " .. words[1], 0)
end

---@param text string
---@return string
function system.digest(text)
  return bit.tohex(C.lt_digest(text, #text), 16)
end

---@param component "driver"|"nvrtc"|"nccl"|"mpi"|"cache"
---@return string? version or the cache's folder
---@return string? why_not
function system.probe(component)
  local found = ffi.new "char[4096]"
  if C.lt_probe(C["LT_" .. component:upper()], found, 4096) ~= 0 then
    return nil, ffi.string(C.lt_last_error())
  end
  return ffi.string(found)
end

---In lower case, without its dot; empty if there is none.
---@param path string
---@return string
function system.extension(path)
  return (path:match "%.(%a+)$" or ""):lower()
end

return system
