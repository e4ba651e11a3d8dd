-- The environment variables that scale the stress specs; docs/testing.md lists them.

local lt = require "lunatile"

local settings = {}

function settings.number(name, default)
  local text = os.getenv("LUNATILE_STRESS_" .. name)
  return text and assert(tonumber(text), "LUNATILE_STRESS_" .. name .. " is no number") or default
end

settings.on_gpu = lt.device().kind == "cuda"
settings.seed = settings.number("SEED", 1)
settings.large = settings.number("LARGE", settings.on_gpu and 1 or 0) == 1

return settings
