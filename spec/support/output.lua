-- The busted output handler behind scripts/test. It prints failures and a line for each file, and
-- appends each event to the record named by -Xoutput as it happens, so that a crash loses nothing.
-- A record's lines are "started NAME", "passed", "failed NAME", "skipped NAME: REASON", "finished".

local busted = require "busted"
local pretty = require "pl.pretty"

return function(options)
  local full_name = require("busted.outputHandlers.base")().getFullName
  -- busted splits the option at commas.
  local record = assert(io.open(table.concat(options.arguments, ","), "a"))
  local file_start, file_failed, skip_reason

  local function note(line)
    record:write(line:gsub("%s+", " "), "\n")
    record:flush()
  end

  -- One write for each report, because several processes share the terminal.
  local function show(text)
    io.stdout:write(text .. "\n")
    io.stdout:flush()
  end

  local function on(event, listener)
    busted.subscribe(event, function(...)
      listener(...)
      return nil, true -- lets the event reach busted's own listeners
    end)
  end

  -- Also called for what goes wrong outside a spec: a hook, a file that does not load.
  local function fail(element, _, message, trace)
    local name = full_name(element)
    name = name ~= "" and name or "loading the specs"
    local text = type(message) == "table" and pretty.write(message) or tostring(message)
    local traceback = options.verbose and trace and trace.traceback or ""
    file_failed = true
    note("failed " .. name)
    show(("\nFAILED %s\n%s%s\n"):format(name, text, traceback))
  end

  local function subscribe()
    on({ "failure" }, fail)
    on({ "error" }, fail)
    on({ "pending" }, function(_, _, message)
      skip_reason = message and message:gsub("^.-:%d+: ", "")
    end)
    on({ "test", "start" }, function(element)
      skip_reason = nil
      note("started " .. full_name(element))
    end)
    on({ "test", "end" }, function(element, _, status)
      if status == "success" then
        note "passed"
      elseif status == "pending" then
        note(("skipped %s: %s"):format(full_name(element), skip_reason or "pending"))
      end
    end)
    on({ "file", "start" }, function()
      file_start, file_failed = busted.monotime(), false
    end)
    on({ "file", "end" }, function(file)
      local seconds = busted.monotime() - file_start
      show(("%-4s %6.1f s  %s"):format(file_failed and "FAIL" or "ok", seconds, file.name))
    end)
    on({ "exit" }, function()
      note "finished"
    end)
  end

  return { subscribe = subscribe }
end
