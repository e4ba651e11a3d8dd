-- cuBLAS as a peer, in this process and on lunatile's stream, so that the two can take turns.

local ffi = require "ffi"
local lt = require "lunatile"

ffi.cdef [[
int cublasCreate_v2(void **handle);
int cublasSetStream_v2(void *handle, void *stream);
int cublasSetWorkspace_v2(void *handle, void *workspace, size_t bytes);
int cublasGemmEx(void *handle, int transa, int transb, int m, int n, int k, const float *alpha,
                 const void *a, int atype, int lda, const void *b, int btype, int ldb,
                 const float *beta, void *c, int ctype, int ldc, int compute, int algorithm);
]]

---@type any
local library = ffi.load "cublas"
local TYPES = { float32 = 0, float16 = 2, bfloat16 = 14 }
local COMPUTE = { full = 68, tf32 = 77 }
local DEFAULT_ALGORITHM = -1
local one, zero = ffi.new("float[1]", 1), ffi.new "float[1]"

-- NVIDIA recommends 32 MiB for Hopper.
local workspace = lt.empty({ 2 ^ 25 }, "uint8")
local handle = ffi.new "void *[1]"
assert(library.cublasCreate_v2(handle) == 0, "cuBLAS did not start")
assert(library.cublasSetStream_v2(handle[0], lt.stream_handle()) == 0)

-- cuBLAS is column-major, so it is given the transposed product.
local function operand(x)
  local turned = x.strides[2] ~= 1
  return turned and 1 or 0, math.max(x.strides[turned and 2 or 1], x.shape[turned and 1 or 2])
end

---A function that computes c = a b. It cannot be captured in a graph.
---@param a any
---@param b any
---@param c any row-major
---@param precision? "full"|"tf32"
---@return function
return function(a, b, c, precision)
  local turn_a, pitch_a = operand(a)
  local turn_b, pitch_b = operand(b)
  local m, k, n, dtype, pitch_c = a.shape[1], a.shape[2], b.shape[2], TYPES[a.dtype], c.strides[1]
  assert(library.cublasSetWorkspace_v2(handle[0], (workspace --[[@as any]]).data, 2 ^ 25) == 0)
  return function()
    -- stylua: ignore
    local status = library.cublasGemmEx(handle[0], turn_b, turn_a, n, m, k, one, b.data, dtype,
      pitch_b, a.data, dtype, pitch_a, zero, c.data, dtype, pitch_c, COMPUTE[precision or "full"],
      DEFAULT_ALGORITHM)
    assert(status == 0, "cublasGemmEx failed")
  end
end
