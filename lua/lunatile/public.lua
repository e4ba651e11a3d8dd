-- The table that users get. Each module that modules.lua lists adds its names to it.

---@class lunatile
local lt = { comm = {}, delta = {}, reference = { delta = {} } }

return lt
