-- Loading and saving 512 MB, beside dd on the same file. Both read from the page cache, and both
-- wait until what they write is on the disk.

local bench = require "lunatile.lab.bench"
local lt = require "lunatile"
local support = require "support"
local system = require "lunatile.system"

local BYTES, ROUNDS = 2 ^ 29, 3

local function time_us(fn)
  local start = lt.clock_us()
  fn()
  return lt.clock_us() - start
end

local function run()
  system.with_folder(function(folder)
    local x = lt.randn { BYTES / 4 }
    local function setup(point)
      local path, saves = folder .. "/x." .. point.format, point.call == "lt.save"
      local function save()
        lt.save(path, point.format == "npy" and x or { x = x })
      end
      local dd = saves
          and system.quote("dd", "if=/dev/zero", "of=" .. folder .. "/plain", "conv=fsync")
        or system.quote("dd", "if=" .. path, "of=/dev/null")
      local ours, plain = {}, {}
      for round = 1, ROUNDS do
        ours[round] = time_us(saves and save or function()
          lt.load(path)
        end)
        plain[round] = time_us(function()
          assert(select(2, system.run(("%s bs=8M count=%d"):format(dd, BYTES / 2 ^ 23))) == 0)
        end)
      end
      local timing = bench.with_rates(bench.timing_of(ours), { bytes = BYTES })
      return timing, { columns = { dd_us = bench.timing_of(plain).median_us } }
    end
    support.sweep {
      name = "files",
      axes = { call = { "lt.save", "lt.load" }, format = { "npy", "safetensors" } },
      setup = setup,
    }
  end)
end

return { run = run }
