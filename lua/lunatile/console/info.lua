-- What is installed, and how to get what is not.

local lt = require "lunatile"
local system = require "lunatile.system"

local function line(name, format, ...)
  print(("%-9s %s"):format(name, format:format(...)))
end

---@return boolean usable
return function()
  print(("lunatile %s on %s"):format(lt.version, jit.version))
  local usable, device = pcall(lt.device)
  if usable then
    line("device", "%s: %s", device.kind, device.name)
    line("target", "%s, %d multiprocessors", device.arch, device.multiprocessors)
    line("memory", "%.1f GiB", device.total_memory / 2 ^ 30)
    line("L2", "%d MiB", device.l2_bytes / 2 ^ 20)
    line("shared", "%d KiB for a block", device.shared_per_block / 1024)
  else
    line("device", "unusable: %s", tostring(device):gsub("^.-lunatile: ", ""))
  end
  for _, name in ipairs { "driver", "NVRTC", "NCCL", "MPI", "cache" } do
    local found, why_not = system.probe(name:lower())
    line(name, "%s", found or ("missing: " .. why_not))
  end
  local gnuplot = system.run("gnuplot --version"):match "%d[%d.]*"
  line(
    "gnuplot",
    "%s",
    gnuplot or "missing: lt.plot needs it; on Debian: apt-get install gnuplot-nox"
  )
  return usable
end
