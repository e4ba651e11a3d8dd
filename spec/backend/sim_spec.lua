local helpers = require "spec.support.helpers"
local lt = require "lunatile"
require "lunatile.testing"

local it_on_sim = helpers.it_on_sim

-- Only thread 3 of block 1 runs the statement.
local function faults(part, statement, x)
  local k = helpers.kernel(
    "float* x",
    ("if (blockIdx.x == 1 && threadIdx.x == 3) { %s }"):format(statement)
  )
  local message =
    helpers.raises(part, k, { grid = 2, block = 32, shared = 64 }, x or lt.zeros { 10 })
  assert.matches("kernel k, block (1, 0, 0), thread (3, 0, 0)", message, 1, true)
  assert.equal(2, (lt.ones { 1 } * 2):item())
end

local function block_of(threads, body)
  local x = lt.zeros({ threads }, "int32")
  helpers.kernel("int* x", "int t = threadIdx.x;" .. body)({ grid = 1, block = threads }, x)
  return x
end

describe("the simulator names the kernel, block and thread of", function()
  it_on_sim("a misaligned access", function()
    faults("needs 16-byte alignment", "x[0] = (*(float4*)(x + 1)).x;")
    faults("needs 8-byte alignment", "*(float2*)x = make_float2(1, 2);", lt.zeros({ 4 }):aligned(4))
  end)

  it_on_sim("a false alignment hint", function()
    faults("false alignment hint", "*(float*)__builtin_assume_aligned(x + 1, 16) = 1;")
  end)

  it_on_sim("an access outside an allocation", function()
    faults("a write of 4 bytes at byte 40 of an allocation of 40 bytes", "x[10] = 1;")
    faults("a read of 4 bytes at byte -4", "x[0] = x[-1];")
    faults("a read of 16 bytes at byte 32", "float4 v = ((float4*)x)[2]; x[0] = v.x;")
    faults("outside every allocation", "*(int*)0 = 1;")
  end)

  it_on_sim("an access outside shared memory", function()
    faults("outside its __shared__ variable", "__shared__ int a[4], b[4]; int* p = a; p[4] = b[0];")
    faults("at byte 64 of dynamic shared memory", "extern __shared__ int s[]; s[16] = 1;")
    faults("index 4", "int local[4]; local[threadIdx.x + 1] = 1;")
  end)

  it_on_sim("a trap, a failed assertion and a division by zero", function()
    faults("__trap", "__trap();")
    faults("assertion failed", "assert(x[0] == 1);")
    faults("division by zero", "x[0] = 1 / int(x[1]);")
  end)

  it_on_sim("a wait that can never end", function()
    faults("polls memory", "while (*(volatile float*)x == 0) {}")
    faults("leaves out this lane", "__syncwarp(1);")
    helpers.raises(
      "can never complete",
      block_of,
      32,
      "if (t < 16) __syncthreads(); else __syncwarp();"
    )
    helpers.raises(
      "can never complete",
      block_of,
      64,
      "if (t < 32) __syncthreads();\nelse __syncthreads();"
    )
  end)
end)

describe("the simulator", function()
  it_on_sim("poisons fresh memory", function()
    lt.zeros({ 4 }):free()
    assert.allclose(lt.empty { 4 }, { 0 / 0, 0 / 0, 0 / 0, 0 / 0 })
    assert.allclose(lt.empty({ 2 ^ 24 }, "float16"):select(1, 2 ^ 24), 0 / 0)
    assert.equal(0x7ffb7ffb, block_of(1, "__shared__ int s; x[0] = s;"):item())
  end)

  it_on_sim("shows a missing barrier, the same way on every run", function()
    local body = "__shared__ int s[64]; s[t] = t; x[t] = s[63 - t];"
    assert.is_not.allclose(block_of(64, body), 63 - lt.arange(64))
    assert.allclose(block_of(64, body), block_of(64, body))
  end)

  it_on_sim("lets a thread poll for another", function()
    local body = "volatile int* v = x; if (t) while (!v[t - 1]) {} v[t] = t + 1;"
    assert.allclose(block_of(8, body), lt.arange(8) + 1)
  end)

  it_on_sim("refuses what it cannot run as the GPU would", function()
    helpers.raises("cannot run inline PTX", block_of, 1, 'asm volatile("exit;");')
    helpers.raises("too much shared data", block_of, 1, "__shared__ int s[20000]; x[0] = s[t];")
  end)
end)
