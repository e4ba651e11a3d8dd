-- What the benchmarks share: the hardware's floor, the peers, and tables.

local core = require "lunatile.core"
local ffi = require "ffi"
local json = require "dkjson"
local lt = require "lunatile"

local support = {}

---Prints the heading. The simulator's times say nothing, so it is refused.
---@param title string
function support.begin(title)
  local device = lt.device()
  if device.kind ~= "cuda" then
    io.stderr:write "lunatile: benchmarks need a GPU\n"
    os.exit(1)
  end
  print(("\n## %s (%s)"):format(title, device.name))
end

local READ = [[
extern "C" __global__ void read(const uint4* x, unsigned* out) {
  x += blockIdx.x * size_t(4 * blockDim.x) + threadIdx.x;
  unsigned bits = 0;
  for (int i = 0; i < 4; i++) {
    uint4 v = __ldg(x + i * blockDim.x);
    bits ^= v.x ^ v.y ^ v.z ^ v.w;
  }
  if (bits == 12345) *out = bits;
}]]

local read_rate

---The time to move that many bytes, at the rate at which a kernel that does nothing else reads.
---@param bytes number
---@return number
function support.floor_us(bytes)
  if not read_rate then
    local x, out = lt.randint(0, 2 ^ 31, { 2 ^ 29 }, "int32"), lt.empty({ 1 }, "int32")
    local read = lt.kernel(READ, "read")
    read_rate = lt.bench(function()
      read({ grid = 2 ^ 31 / (64 * 512), block = 512 }, x, out)
    end, { bytes = 2 ^ 31, warm = false, wall = false }).gb_per_s
    x:free()
    print(("\nRead rate: %.0f GB/s"):format(read_rate))
  end
  return bytes / read_rate / 1e3
end

---Gives the cases to a script of scripts/peers, and returns a table of times for each. They are
---empty if the peer cannot run.
---@param name string
---@param cases table[]
---@return table[]
function support.peers(name, cases)
  lt.trim()
  local request = os.tmpname()
  local file = assert(io.open(request, "w"))
  file:write(json.encode(cases) --[[@as string]])
  file:close()
  local peer =
    assert(io.popen(('python3 "$LUNATILE_SCRIPTS/peers/%s.py" <%s'):format(name, request)))
  local times = json.decode(peer:read "*a")
  peer:close()
  os.remove(request)
  if not times then
    io.stderr:write "lunatile: the peers did not run, so their columns are empty\n"
  end
  return setmetatable(times --[[@as table]] or {}, {
    __index = function()
      return {}
    end,
  })
end

---A new temporary folder, for tensors that a peer reads or writes.
---@return string
function support.make_folder()
  local command = assert(io.popen "mktemp -d")
  local folder = command:read "*l"
  command:close()
  return folder
end

---@param folder string
function support.remove_folder(folder)
  os.execute(("rm -r -- '%s'"):format((folder:gsub("'", "'\\''"))))
end

---@param path string
---@param x lt.Tensor
function support.write_floats(path, x)
  local floats, file = ffi.new("float[?]", x:numel()), assert(io.open(path, "wb"))
  core.check("write_floats", core.C.lt_read(x:to "float32", floats))
  file:write(ffi.string(floats, 4 * x:numel()))
  file:close()
end

---@param path string
---@param shape integer[]
---@return lt.Tensor?
function support.read_floats(path, shape)
  local file, x = io.open(path, "rb"), lt.empty(shape)
  if not file then
    return nil
  end
  local bytes = file:read "*a"
  file:close()
  assert(#bytes == 4 * x:numel(), path .. " has the wrong size")
  core.check("read_floats", core.C.lt_write(x, bytes))
  return x
end

local function cell(value)
  if type(value) == "number" then
    return (value >= 100 and "%.0f" or value >= 10 and "%.1f" or "%.2f"):format(value)
  end
  return value or ""
end

---Prints a row of a Markdown table.
---@param ... string|number|nil
function support.row(...)
  local cells = {}
  for i = 1, select("#", ...) do
    cells[i] = cell((select(i, ...)))
  end
  print("| " .. table.concat(cells, " | ") .. " |")
  io.stdout:flush()
end

---@param ... string
function support.header(...)
  print()
  support.row(...)
  print(("|---"):rep(select("#", ...)) .. "|")
end

return support
