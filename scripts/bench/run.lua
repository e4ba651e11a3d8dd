-- Runs one benchmark: its name, and the folder for its results if they are to be kept.

local name, out = ...
local lt = require "lunatile"
local system = require "lunatile.system"

if lt.device().kind ~= "cuda" then
  system.say "lunatile's benchmarks need a GPU"
  os.exit(1)
end
package.path = require("lunatile.location").scripts .. "/bench/?.lua;" .. package.path
local support = require "support"
support.out = out
if out then
  system.run("mkdir -p -- " .. system.quote(out))
end
require(name).run()
if support.failures > 0 then
  system.say("%d points failed", support.failures)
  os.exit(1)
end
