-- A limit on the size of files kills a process at an exact byte of what it writes.

local ffi = require "ffi"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"

ffi.cdef "int open(const char *path, int flags, int mode); int close(int descriptor);"

local LIMIT = [[
  local ffi, FILE_SIZE, CORE_SIZE = require "ffi", 1, 4
  ffi.cdef "int setrlimit(int resource, const int64_t *limits);"
  ffi.C.setrlimit(CORE_SIZE, ffi.new "int64_t[2]")
  lt.synchronize()
  ffi.C.setrlimit(FILE_SIZE, ffi.new("int64_t[2]", %d))
]]

local function kill_at(bytes, code, ahead, environment)
  local command = helpers.command((ahead or "") .. LIMIT:format(bytes) .. code, environment)
  local result = helpers.shell(command .. "; kill -l $?")
  assert.equal("XFSZ\n", result.out, result.err)
end

local function count_files(folder)
  return tonumber(helpers.shell(("find %s -type f | wc -l"):format(folder)).out)
end

-- Elsewhere a killed process leaves its hidden draft.
local function has_unnamed_files(folder)
  local O_TMPFILE_WRONLY = jit.arch == "arm64" and 0x404001 or 0x410001
  local descriptor = ffi.C.open(folder, O_TMPFILE_WRONLY, 0)
  return descriptor >= 0 and ffi.C.close(descriptor) == 0
end

local function assert_no_litter(folder, count)
  if not has_unnamed_files(folder) then
    pending "the file system has no unnamed files"
  end
  assert.equal(count, count_files(folder))
end

describe("a process that is killed", function()
  for name, wrapped in pairs { ["x.npy"] = "%s", ["x.safetensors"] = "{ x = %s }" } do
    it("keeps the " .. name .. " that it was replacing, and leaves nothing else", function()
      local folder = helpers.temporary_folder()
      local path = helpers.write(folder .. "/" .. name, "the old file")
      for _, bytes in ipairs { 9, 40000 } do
        kill_at(bytes, ("lt.save(%q, %s)"):format(path, wrapped:format "lt.empty { 10000 }"))
        assert.equal("the old file", helpers.read(path))
      end
      assert_no_litter(folder, 1)
    end)
  end

  it("leaves nothing of the kernel that it was adding to the cache", function()
    local folder = helpers.temporary_folder()
    -- On the simulator, the launch makes one entry, and NVRTC's report then makes another.
    local environment = "LUNATILE_DEVICE=sim LUNATILE_CACHE=" .. folder
    local launch = 'local k = lt.kernel("__global__ void k() {}", "k") k { grid = 1, block = 1 } '
    local report = 'io.write(k:variants()[1].ptx:match "entry", " ", lt.counters().compiles)'
    kill_at(1000, report, launch, environment)
    assert.equal("entry 1", helpers.run(launch .. report, environment).out)
    assert_no_litter(folder, 2)
  end)

  for _, name in ipairs { "r.csv", "r.json" } do
    it("leaves whole rows in " .. name .. ", and a sweep then ends with them all", function()
      local folder = helpers.temporary_folder()
      local path = folder .. "/" .. name
      local code = ([[lt.sweep { axes = { n = { 1, 2, 3, 4, 5, 6 } }, out = %q, quiet = true,
        setup = function(point) return { median_us = 1000 + point.n } end }]]):format(path)
      local function count_rows()
        local rows = lt.read_results(path)
        for n, row in ipairs(rows) do
          assert.same({ n, 1000 + n, lt.version }, { row.n, row.median_us, row.lunatile })
        end
        return #rows
      end
      kill_at(500, code)
      assert.is_true(count_rows() < 6)
      assert.is_true(helpers.run(code).ok)
      assert.same({ 6, 1 }, { count_rows(), count_files(folder) })
    end)
  end
end)
