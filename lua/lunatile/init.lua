-- lunatile: CUDA kernels compiled at run time, specialised on measured alignment.

local check = require "lunatile.check"
local core = require "lunatile.core"
local create = require "lunatile.create"
local delta = require "lunatile.ops.delta"
local device = require "lunatile.device"
local explain = require "lunatile.explain"
local ffi = require "ffi"
local kernel = require "lunatile.kernel"
local sampling = require "lunatile.ops.sampling"

local operations = {
  mode = require "lunatile.ops.mode",
  matmul = require "lunatile.ops.matmul",
  sample = sampling.sample,
  verify = sampling.verify,
  ["delta.dplr"] = delta.dplr,
  ["delta.gated"] = delta.gated,
  ["delta.kda"] = delta.kda,
}

local lt = {
  version = ffi.string(core.C.lt_version()),
  null = check.null,
  is_tensor = check.is_tensor,

  device = device.device,
  counters = device.counters,
  reset_peak = device.reset_peak,
  trim = device.trim,
  synchronize = device.synchronize,
  stream = device.stream,
  event = device.event,
  graph = device.graph,

  tensor = create.tensor,
  empty = create.empty,
  zeros = create.zeros,
  ones = create.ones,
  full = create.full,
  arange = create.arange,
  rand = create.rand,
  randn = create.randn,
  randint = create.randint,
  seed = create.seed,
  where = require("lunatile.tensor").where,

  kernel = kernel.kernel,
  kernel_file = kernel.kernel_file,
  tensor_map = require("lunatile.tensor_map").create,
  bench = require "lunatile.bench",

  mode = operations.mode.run,
  matmul = operations.matmul.run,
  sample = sampling.sample.run,
  verify = sampling.verify.run,
  comm = { world = require("lunatile.comm").world },
  delta = { dplr = delta.dplr.run, gated = delta.gated.run, kda = delta.kda.run },
  reference = {
    mode = operations.mode.reference,
    matmul = operations.matmul.reference,
    sample = sampling.sample.reference,
    verify = sampling.verify.reference,
    distribution = sampling.distribution,
    delta = {
      dplr = delta.dplr.reference,
      gated = delta.gated.reference,
      kda = delta.kda.reference,
    },
  },
}

---What an operation would launch for these arguments. Nothing is compiled or run.
---@param operation string|function its name, or the function itself
---@param ... any
---@return lt.Plan
function lt.explain(operation, ...)
  for name, known in pairs(operations) do
    operation = operation == known.run and name or operation
  end
  return explain(check.choice("lt.explain", "operation", operation, operations).explain, ...)
end

return lt
