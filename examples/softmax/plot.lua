-- Plots the sweep, on the terminal or to a file:  lunatile plot.lua RESULTS.csv [OUT.svg]

local lt = require "lunatile"

lt.plot(lt.read_results(arg[1] or "softmax.csv"), {
  x = "n",
  y = "gb_per_s",
  by = { "dtype", "align" },
  x_label = "row length",
  y_label = "GB/s",
  out = arg[2],
})
