-- Runs a script in a process that is started again whenever a sweep loses the GPU.

local system = require "lunatile.system"

local VARIABLE, INTERRUPTED = "LUNATILE_WORKER_FOLDER", 130

local worker = {}

-- Taken out of the environment, or a child process would share the journals.
local own_folder, sweeps = system.take_variable(VARIABLE), 0

---In a worker, the place for the journal of its next sweep, which outlasts the process.
---@return string?
function worker.next_journal()
  sweeps = sweeps + 1
  return own_folder and ("%s/%d"):format(own_folder, sweeps)
end

---Only for a worker that has just added to a journal, so that restarts come to an end.
function worker.restart()
  system.say "a kernel faulted on the GPU, so a new process takes over"
  system.replace_file("lt.sweep", own_folder .. "/again", "")
  io.flush()
  os.exit(1)
end

---@param words string[] the command
---@return integer status
function worker.supervise(words)
  return system.with_folder(function(folder)
    local command = ("%s=%s %s; echo $? >%s"):format(
      VARIABLE,
      system.quote(folder),
      system.quote(unpack(words)),
      system.quote(folder .. "/status")
    )
    repeat
      os.remove(folder .. "/status")
      os.execute(command)
    until not os.remove(folder .. "/again")
    return tonumber((system.read_file(folder .. "/status"))) or INTERRUPTED
  end)
end

return worker
