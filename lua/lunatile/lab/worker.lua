-- Runs a script in a process that is started again whenever a sweep loses the GPU.

local system = require "lunatile.system"

local VARIABLE, AGAIN = "LUNATILE_WORKER_FOLDER", 75

local worker = {}

-- Taken out of the environment, or a child process would share the journals.
local own_folder, sweeps = system.take_variable(VARIABLE), 0

---In a worker, the place for the journal of its next sweep, which outlasts the process.
---@return string?
function worker.next_journal()
  sweeps = sweeps + 1
  return own_folder and ("%s/%d"):format(own_folder, sweeps)
end

function worker.restart()
  system.say "a kernel faulted on the GPU, so a new process takes over"
  io.flush()
  os.exit(AGAIN)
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
    local status, journaled
    repeat
      local before = journaled
      os.remove(folder .. "/status")
      os.execute(command)
      status = tonumber(system.read_file(folder .. "/status")) or 130
      journaled = system.run(("cat %s/[0-9]* | wc -l"):format(system.quote(folder)))
    until status ~= AGAIN or journaled == before
    return status
  end)
end

return worker
