-- Softmax of each row of a contiguous float32 or bfloat16 matrix.

local lt = require "lunatile"

local SOURCE = debug.getinfo(1, "S").source:match "^@(.-)[^/]*$" .. "softmax.cu"
local NAMES = { float32 = "softmax<float>", bfloat16 = "softmax<__nv_bfloat16>" }

local softmax = {}

---@param dtype string
---@param items integer the elements that a thread keeps in registers: a multiple of 8
---@return lt.Kernel
function softmax.kernel(dtype, items)
  local name = NAMES[dtype] or error("softmax: expected float32 or bfloat16, got " .. dtype, 2)
  return lt.kernel_file(SOURCE, name, { defines = { ITEMS = items } })
end

---The fewest threads that hold a row. Short rows share a block.
---@param rows integer
---@param n integer
---@param items integer
---@return lt.Launch
function softmax.launch(rows, n, items)
  local threads = n <= 16 * items and 16 or math.min(32 * math.ceil(n / items / 32), 1024)
  local together = threads <= 32 and 128 / threads or 1
  return { grid = math.max(math.ceil(rows / together), 1), block = { threads, together } }
end

---@param x lt.Tensor
---@return lt.Tensor
function softmax.reference(x)
  local column = { x.shape[1], 1 }
  local exps = (x - x:max(2):view(column)):exp()
  return exps / exps:sum(2):view(column)
end

---Gives a function that writes the softmax of x to y, in the fastest way for such tensors.
---@param x lt.Tensor
---@param y lt.Tensor
---@return fun(x: lt.Tensor, y: lt.Tensor) run, lt.Tuned best
function softmax.tuned(x, y)
  local rows, n = unpack(x.shape)
  local best = lt.autotune {
    kernel = softmax.kernel(x.dtype, 8),
    arguments = { x, y, rows, n },
    defines = { ITEMS = { 8, 16, 32 } },
    launch = function(defines)
      return softmax.launch(rows, n, defines.ITEMS)
    end,
    outputs = { y },
    reference = function(input)
      return softmax.reference(input:to "float32")
    end,
    tolerance = { atol = 1e-12 }, -- the default would pass zeros for a long row
    bench = { samples = 10 },
  }
  return function(input, output)
    best.kernel(best.launch, input, output, rows, n)
  end, best
end

return softmax
