-- A prompt that prints what each expression gives, and waits for the rest of an open statement.

local core = require "lunatile.core"
local ffi = require "ffi"
local lt = require "lunatile"
local show = require "lunatile.console.show"
local system = require "lunatile.system"

ffi.cdef [[void *lunatile_signal(int number, void *handler) __asm__("signal");]]

local SIGINT = 2
local GREETING = "lunatile %s. The module is lt; help() lists it, and Ctrl-D leaves."
local LOST = [[
A kernel faulted on the GPU, which this process cannot use again. A restart keeps your history, and
loses all variables.
]]

local function read_plainly(prompt)
  io.stderr:write(prompt)
  return io.read()
end

-- A paste arrives as one piece, and is taken a line at a time.
local function line_reader(read)
  local queue = {}
  return function(prompt)
    local text = #queue == 0 and read(prompt)
    if text then
      for line in (text .. "\n"):gsub("\r\n?", "\n"):gmatch "(.-)\n" do
        queue[#queue + 1] = line
      end
    end
    return table.remove(queue, 1)
  end
end

-- An expression is passed to the chunk's argument, as a tail call would lose an error's line.
-- A local would end with its line, so a line that starts with one makes a global.
local function compile(source)
  local expression = loadstring("return " .. source, "=input")
  if expression then
    return loadstring("(...)(" .. source .. ")", "=input") or expression
  end
  local global = source:find "^%s*local%s" and loadstring(source:gsub("local", "", 1), "=input")
  if global then
    return global
  end
  return loadstring(source, "=input")
end

local function is_unfinished(source)
  local _, failure = loadstring(source)
  return failure ~= nil and failure:find "<eof>'?$" ~= nil
end

local function read_statement(next_line)
  local source = ""
  while true do
    local line = next_line(source == "" and "lt> " or "... ")
    if not line then
      return nil
    end
    source = source .. line .. "\n"
    local chunk, failure = compile(source)
    if chunk then
      return chunk
    elseif not (is_unfinished(source) or is_unfinished("return " .. source)) then
      error(failure, 0)
    end
  end
end

local function print_values(...)
  local texts = {}
  for i = 1, select("#", ...) do
    texts[i] = show((select(i, ...)))
  end
  if #texts > 0 then
    print(table.concat(texts, table.concat(texts):find "\n" and "\n" or "\t"))
  end
end

local reported = {}

-- A file that is gone is reported once, not at every line.
local function reload()
  local earlier = reported
  reported = {}
  for _, failure in ipairs(lt.reload()) do
    if not earlier[failure] then
      system.say("%s; the kernel stays as it was", failure)
    end
    reported[failure] = true
  end
end

-- Returns false at the end of input.
local function turn(next_line)
  local chunk = read_statement(next_line)
  if chunk then
    reload()
    jit.off(chunk, true) -- Ctrl-C cannot stop a compiled loop
    print_values(chunk(print_values))
  end
  return chunk ~= nil
end

local function offer_restart(ask, command)
  io.stderr:write(LOST)
  local answered, answer = pcall(ask, "Restart now? [Y/n] ")
  if answered and answer and not answer:find "^%s*[nN]" then
    system.execute(command)
  end
end

---@param command string[] what starts the prompt afresh
return function(command)
  _G.lt = lt
  function _G.help(subject)
    print(require("lunatile.console.help").text(subject))
  end
  local at_terminal = system.is_terminal(system.STDIN) and system.is_terminal(system.STDOUT)
  local read = at_terminal and require "lunatile.console.readline" or read_plainly
  local next_line = line_reader(read)
  if at_terminal then
    print(GREETING:format(lt.version))
  end
  -- LuaJIT's handler raises an error, and works once: a second Ctrl-C ends a process that is stuck.
  local on_interrupt = ffi.C.lunatile_signal(SIGINT, nil)
  repeat
    ffi.C.lunatile_signal(SIGINT, on_interrupt)
    local ok, result = pcall(turn, next_line)
    if not ok then
      next_line = line_reader(read) -- the rest of a paste is dropped
      local shown, text = pcall(show, result)
      text = shown and text or "an error whose value cannot be printed"
      local interrupted = core.is_interrupt(text)
      io.stderr:write(interrupted and "\ninterrupted" or text, "\n")
      if at_terminal and not interrupted and core.is_lost() then
        offer_restart(read, command)
      end
    end
  until ok and not result
  io.stderr:write "\n"
end
