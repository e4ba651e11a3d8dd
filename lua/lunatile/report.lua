-- What the compiler says of a variant, as a Lua table.

local core = require "lunatile.core"
local ffi = require "ffi"

---@class lt.Report
---@field registers integer
---@field spills integer bytes stored and loaded
---@field stack integer bytes
---@field static_shared integer bytes
---@field ptx string
---@field cubin string
---@field [string] any

local code_readers = {
  ptx = function(report)
    return ffi.string(report.ptx)
  end,
  cubin = function(report)
    return ffi.string(report.cubin, report.cubin_size)
  end,
}

---Adds the report's figures to `entry`. The code is fetched when read, so that entries print short.
---@param operation string
---@param entry table
---@param fetch fun(report: ffi.cdata*): integer
---@return lt.Report
return function(operation, entry, fetch)
  ---@type any
  local report = ffi.new "lt_report"
  core.check(operation, fetch(report))
  entry.registers, entry.spills = report.registers, report.spill_bytes
  entry.stack, entry.static_shared = report.stack_bytes, report.shared_bytes
  return setmetatable(entry, {
    __index = function(_, key)
      local code = code_readers[key] and code_readers[key](report)
      core.keep_alive(fetch)
      return code
    end,
  })
end
